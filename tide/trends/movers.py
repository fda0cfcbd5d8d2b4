"""Who rises and who falls between two complete batches."""

from __future__ import annotations

from bisect import bisect_right
from functools import partial
from numbers import Integral
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.algorithm import Algorithm
from tide.analysis.scores import ScoreTables
from tide.checks import require_count
from tide.errors import InputError
from tide.graph.views import View
from tide.models.lengths import Length
from tide.trends.places import rows_of, scorers, where_held

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-12  # a share that moves by less than this part of itself has not moved


@runtime_checkable
class Remembering(Protocol):
    """A graph that can also be analysed at some earlier times, as that of a state can."""

    def history(self) -> View:
        """All those times."""

    def scores_at(self, times: tuple[int, ...], algorithm: Algorithm) -> ScoreTables:
        """An algorithm's scores at some of them."""


def movers(
    scores: ScoreTables,
    k: int = 10,
    *,
    rising: bool,
    by: str = "share",
    over: Any = None,
    start: Any = None,
    end: Any = None,
    among: int = 100,
) -> pd.DataFrame:
    """The k vertices that gained, or lost, most between two times of a history or a state. `changes` has the columns.

    The later time is the end of the last complete batch, or the last by `end`. The earlier one is a batch before
    that; or `over` before it, as a length or a number of batches; or the first from `start` on. Both are in `attrs`.

    >>> import tide
    >>> events = tide.read({"src": list("xxxxx"), "dst": list("aabbb"), "time": [0, 1, 1, 1, 2]})
    >>> tide.degree(events.history(tide.Snapshot(), every=1)).rising()[["vertex", "change"]].values.tolist()
    [['b', 0.5]]
    """
    view, ascending = scores.view, scores.algorithm.ascending
    _check(k, by, among, ascending)
    if isinstance(view, Remembering):
        times = _span(view.history(), over, start, end)
        scores = view.scores_at(times, scores.algorithm)
    else:
        times = _span(view, over, start, end)
    table = where_held(scores, times, partial(changes, k=k, rising=rising, by=by, among=among, ascending=ascending))
    frame = (view.attributes.joined(table) if view.attributes else table).to_pandas()
    frame.attrs.update(start=view.clock.show(times[0]), end=view.clock.show(times[1]))
    return frame


def changes(
    before: pa.Table,
    after: pa.Table,
    k: int = 10,
    *,
    rising: bool,
    by: str = "share",
    among: int = 100,
    ascending: bool = False,
    cut: int | None = None,
) -> pa.Table:
    """The k vertices that moved most between two tables of `vertex, mean` that are in rank order.

    The columns are `vertex, change, share_before, share_after, rank_before, rank_after, mean_before, mean_after`.
    `change` is the gain in share of the total; or `by` rank the places gained, by vertices that rise into or fall
    from the top `among`, since far down a single event is worth thousands of places. Equal scores share a rank. A
    vertex that enters or leaves has a share of 0 and no rank, and counts as just behind the longer table's last. A
    score that is negative at either time must itself have moved that way: distrust that is diluted is no rise.

    Of tables that were cut to their first `cut` rows, shares are of those rows. A vertex that is missing from one then
    has no share there, and `change` is the least that it can be.
    """
    _check(k, by, among, ascending)
    tables = [scorers(table, ascending) for table in (before, after)]
    lost = tables[0].filter(rows_of(tables[1], tables[0]["vertex"])["vertex"].is_null())
    vertices = pa.concat_tables([tables[1], lost])["vertex"]
    columns, scores, shares, ranks = {}, [], [], []
    for side, (name, table) in enumerate(zip(("before", "after"), tables, strict=True)):
        means, found = table["mean"].to_numpy(), rows_of(table, vertices)
        total = np.abs(means).sum() or 1.0
        truncated = cut is not None and 0 < cut <= len(table)
        absent = found["vertex"].is_null().to_numpy()
        # Past the end of a cut table lies anything from its last score down to 0: take what makes the move least.
        unseen = means[-1] if truncated and rising == (side == 0) else 0.0
        mean = found["mean"].fill_null(unseen).to_numpy()
        scores.append(mean)
        shares.append(mean / total)
        ranks.append(found["rank"].fill_null(max(map(len, tables)) + 1).to_numpy())
        columns[f"share_{name}"] = pa.array(shares[-1], mask=absent & truncated)
        columns[f"rank_{name}"] = found["rank"]
        columns[f"mean_{name}"] = pa.array(mean, mask=absent & (truncated or ascending))
    sign, best = (1, ranks[1]) if rising else (-1, ranks[0])
    possible = ascending | (np.minimum(*scores) >= 0) | (sign * (scores[1] - scores[0]) > 0)
    if by == "share":
        change = shares[1] - shares[0]
        rows = np.flatnonzero(possible & (sign * change > _ROUNDING * np.abs(shares[0])))
    else:
        change = ranks[0] - ranks[1]
        rows = np.flatnonzero(possible & (sign * change > 0) & (best <= max(among, k)))
    names = [f"{what}_{when}" for what in ("share", "rank", "mean") for when in ("before", "after")]
    table = pa.table({"vertex": vertices, "change": change} | {name: columns[name] for name in names}).take(rows)
    order = [("change", "descending" if rising else "ascending"), ("vertex", "ascending")]
    return table.take(pc.select_k_unstable(table, k, order)) if k and len(table) else table.take(rows[:0])


def _check(k: int, by: str, among: int, ascending: bool) -> None:
    require_count(k, "The number of vertices", least=0)
    require_count(among, "among")
    if by not in ("share", "rank"):
        raise InputError(f"Vertices rise and fall by 'share' or by 'rank', not by {by!r}.")
    if ascending and by == "share":
        raise InputError("Where the least score is the best, a share of the total means nothing: use by='rank'.")


def _span(view: View, over: Any, start: Any, end: Any) -> tuple[int, int]:
    """Two of the history's times. One that it leaves out has the graph of the time before."""
    if not view.is_history:
        raise InputError(
            "Rising and falling need scores over a history, as from events.history(every='1d'), or a state."
        )
    if over is not None and start is not None:
        raise InputError("Give just one of over and start.")
    clock = view.clock
    first = view.moments[0] if start is None else clock.parse(start, "start")
    last = view.moments[-1] if end is None else clock.parse(end, "end")
    times = [time for time in view.moments if first <= time <= last and view.census.complete(clock, time)]
    if len(times) < 2:
        raise InputError(
            f"Rising and falling need two complete batches, but the range has {len(times)}. "
            "A batch is complete once a later event has been seen."
        )
    if over is None:
        return times[-2 if start is None else 0], times[-1]
    if isinstance(over, Integral):
        require_count(over, "over")
        earlier = clock.start(clock.batch(times[-1]) - int(over))
    else:
        length = Length.parse(over, "over")
        clock.check(length, "over")
        earlier = clock.before(times[-1], length)
    if earlier < times[0]:
        raise InputError(f"over={over} reaches back before the history's first time, {clock.show(times[0])}.")
    return times[bisect_right(times, earlier) - 1], times[-1]
