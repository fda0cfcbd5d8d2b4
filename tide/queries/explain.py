"""Why a vertex has its score: the parts that add up to it, by source, kind and age."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.algorithms.degree import Degree
from tide.algorithms.katz import Katz
from tide.algorithms.pagerank import PageRank
from tide.analysis.scores import Scores
from tide.engines import Parts
from tide.errors import InputError
from tide.graph.attributes import Attributes
from tide.graph.pieces import stable_order
from tide.graph.vertices import TEXT
from tide.graph.views import Graph, History
from tide.queries import asking
from tide.queries.breakdown import Breakdown, break_down
from tide.queries.index import count_samples

BY = ("source", "kind", "age")
# For the scores that are still in use: the last time asked about, and a history's graph at it.
_kept: WeakKeyDictionary[Scores, tuple[Graph, Parts[Breakdown]]] = WeakKeyDictionary()


def explain(scores: Scores, vertex: Any, *, by: Any = "source", at: Any = None) -> Any:
    """What the degree, Katz or PageRank of one vertex, or of each of several, is made of.

    `by` is one or more of `source`, `kind` and `age`, in batches. The table has `vertex`, those columns, and `part`,
    `fraction`, `events` and `share`, largest part first, or youngest first by age alone. The parts add up to the
    score; `share` is that of the samples that hold any of a part's events. PageRank's random jump is a part of its
    own, marked in `jump`. `at` picks a time of a history, by default the last. It is a pandas DataFrame or, on Spark,
    a Spark one.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "a", "b"], "dst": ["c", "c", "c", "c"], "time": [1, 1, 1, 1]})
    >>> tide.degree(events.graph(every=1)).explain("c")[["source", "part", "fraction"]].values.tolist()
    [['a', 3.0, 0.75], ['b', 1.0, 0.25]]
    """
    return find_parts(scores, vertex, [by], at)[0].frame()


def find_parts(scores: Scores, vertex: Any, groupings: list[Any], at: Any = None) -> list[asking.Answer]:
    """An answer for each way of grouping the parts."""
    if not isinstance(scores, Scores):
        raise InputError(f"explain takes scores, as from tide.katz(graph), not {type(scores).__name__}.")
    require_explainable(scores.algorithm)
    groupings = list(map(as_grouping, groupings))
    graph, breakdowns = _kept.get(scores, (None, None))
    time = _time(scores, at)
    if graph is None or graph.moments[0] != time:
        view, breakdowns = scores.view, None
        graph = view[view.moments.index(time)] if isinstance(view, History) else view  # type: ignore[assignment]
    assert graph is not None
    (ids,) = asking.askable(graph, [asking.texts(vertex)], None)
    if breakdowns is None:
        _kept[scores] = graph, (breakdowns := break_down(graph, scores.algorithm))
    asked = pa.array(ids, TEXT).cast(graph.id_type)
    summers = max(1, min(len(ids), graph.engine.slots))

    def address(breakdown: Breakdown) -> Iterator[tuple[int, tuple[int, pa.Table]]]:
        for number, text in enumerate(ids):
            yield number * summers // len(ids), (number, breakdown.parts(text))

    parts, totals = breakdowns.flat_map(address).exchange(summers), _reported(scores, time, asked)
    exact = isinstance(scores.algorithm, Degree)
    sampled = graph.sampling.sampled and scores.name != "expected_degree"
    jumps = isinstance(scores.algorithm, PageRank)
    sums = [_Sum(by, asked, totals, exact, jumps, graph.samples * sampled, graph.attributes) for by in groupings]
    return [asking.Answer(parts.map_parts(each.tables), each.empty.schema) for each in sums]


def require_explainable(algorithm: Any) -> None:
    if not isinstance(algorithm, Degree | Katz | PageRank):
        raise InputError(f"explain is for degree, expected_degree, katz and pagerank, not {algorithm.name}.")


def as_grouping(by: Any) -> tuple[str, ...]:
    names = [name.strip() for name in by.split(",")] if isinstance(by, str) else asking.texts(by)
    if not names or not set(names) <= set(BY):
        raise InputError(f"--by must be one or more of source, kind and age, not {by!r}.")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class _Sum:
    """Adds up the parts of each asked vertex's events. `samples` is 0 where none are drawn."""

    by: tuple[str, ...]
    asked: pa.Array
    totals: np.ndarray
    exact: bool
    jumps: bool
    samples: int
    attributes: Attributes | None

    @property
    def empty(self) -> pa.Table:
        types = {"source": self.asked.type, "kind": TEXT, "age": pa.int64(), "part": pa.float64()}
        return self._table(0, pa.schema(types | {"events": pa.int64(), "mask 0": pa.uint64()}).empty_table())

    def tables(self, _: int, blocks: Iterator[tuple[int, pa.Table]]) -> Iterator[pa.Table]:
        arrived: dict[int, list[pa.Table]] = {}
        for number, table in blocks:
            arrived.setdefault(number, []).append(table)
        for number in sorted(arrived):
            yield self._table(number, pa.concat_tables(arrived[number]).combine_chunks())

    def _table(self, number: int, parts: pa.Table) -> pa.Table:
        group = np.zeros(len(parts), np.int64)
        for name in self.by:
            coded = parts[name].combine_chunks().dictionary_encode("encode")
            group = pa.array(group * len(coded.dictionary) + coded.indices.to_numpy()).dictionary_encode().indices
            group = group.to_numpy().astype(np.int64)
        order = stable_order(group)
        starts = np.flatnonzero(np.diff(group[order], prepend=-1))
        part, events = (np.add.reduceat(parts[name].to_numpy()[order], starts) for name in ("part", "events"))
        words = [parts[name].to_numpy() for name in parts.column_names if name.startswith("mask")]
        held = count_samples(np.stack([np.bitwise_or.reduceat(word[order], starts) for word in words], axis=1))
        total = part.sum()
        if total and not self.exact and not np.isnan(self.totals[number]):
            # The scores were solved again, to within `tol` of those that were reported.
            part, total = part * (self.totals[number] / total), self.totals[number]
        keys = parts.take(order[starts])
        jump = keys["source"].is_null().to_numpy()
        columns = {"vertex": self.asked.take(np.full(len(part), number)), **{name: keys[name] for name in self.by}}
        columns |= {"part": part, "fraction": pa.array(part / (total or np.nan), from_pandas=True), "events": events}
        columns["share"] = pa.array(held / (self.samples or 1), mask=jump)
        table = pa.table(columns | ({"jump": jump} if self.jumps else {}))
        largest = [] if self.by == ("age",) else [("part", "descending")]
        table = table.sort_by(largest + [(name, "ascending") for name in self.by])
        return asking.with_attributes(table, "source", self.attributes if "source" in self.by else None)


def _time(scores: Scores, at: Any) -> int:
    clock, moments = scores.view.clock, scores.view.moments
    time = moments[-1] if at is None else clock.parse(at, "at")
    if time not in moments:
        nearest = min(moments, key=lambda moment: abs(moment - time))
        raise InputError(f"There are no scores at {clock.show(time)}. The nearest are at {clock.show(nearest)}.")
    return time


def _reported(scores: Scores, time: int, asked: pa.Array) -> np.ndarray:
    """The scores of the asked vertices, or NaN where there is no row."""

    def look(block: Any) -> np.ndarray:
        rows = block.table.filter(pc.is_in(block.table["vertex"], asked.cast(block.table["vertex"].type)))
        return rows["mean"].take(pc.index_in(asked.cast(rows["vertex"].type), rows["vertex"])).to_numpy()

    found = scores.ranked().filter(lambda block: block.time == time).map(look).collect()
    return np.fmax.reduce([np.full(len(asked), np.nan), *found])
