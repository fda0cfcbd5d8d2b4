"""Whom a window and the snapshot miss, of those who lead under decay."""

from __future__ import annotations

from dataclasses import dataclass, replace
from html import escape
from inspect import isclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.api.events import Events
from tide.api.graphs import Graph
from tide.api.scores import Scores, run_one
from tide.catalog.names import resolve
from tide.checks import require_count
from tide.errors import InputError
from tide.models import Decay, Snapshot, Window
from tide.models.decay import HORIZON_CHANCE
from tide.trends.missed import MISSED, leaders_of, ranks_of, with_misses
from tide.trends.places import where_held

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_LIFE = 1 << 20  # batches


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The top vertices under `decay`, with their ranks under `window` and the snapshot. `missed` has the columns."""

    name: str
    decay: Decay
    window: Window
    time: Any
    table: pa.Table

    @property
    def dormant(self) -> pd.DataFrame:
        """Those that the window misses: they mattered, and have been quiet of late."""
        return self.table.filter(self.table["dormant"]).to_pandas()

    @property
    def rising_stars(self) -> pd.DataFrame:
        """Those that the snapshot misses: they matter now, but have little past."""
        return self.table.filter(self.table["rising_star"]).to_pandas()

    def to_arrow(self) -> pa.Table:
        return self.table

    def to_pandas(self) -> pd.DataFrame:
        return self.table.to_pandas()

    def __repr__(self) -> str:
        dormant, stars = (pc.sum(self.table[name], min_count=0).as_py() for name in MISSED.values())
        return (
            f"Of the top {len(self.table):,} by {self.name} under {self.decay.label} at {self.time}, "
            f"{self.window.label} misses {dormant:,} (dormant) and the snapshot misses {stars:,} (rising stars)."
        )

    def _repr_html_(self) -> str:
        either = self.table.filter(pc.or_(self.table["dormant"], self.table["rising_star"]))
        return f"<p>{escape(repr(self))}</p>{either.to_pandas().to_html(index=False, max_rows=20)}"


def compare(
    events: Events,
    algorithm: Any = "degree",
    *,
    every: Any,
    top: int = 100,
    decay: Any = None,
    window: Any = None,
    at: Any = None,
    samples: int = 96,
    seed: int = 0,
    **options: Any,
) -> Comparison:
    """Which of the `top` vertices under decay are not in the top under a window, and which not under the snapshot.

    `algorithm` is a function such as `tide.katz`, or its name, and `options` go to it. `decay` is a `Decay` or its p.
    The default `window` is an event's mean life under that decay, so that both are of one size: 5 batches at 0.8.

    >>> import tide
    >>> events = tide.read({"src": ["x"] * 9, "dst": list("aaaaabbbc"), "time": [0] * 5 + [8] * 3 + [9]})
    >>> tide.compare(events, tide.degree, every=1, top=1, window=1)
    Of the top 1 by degree under decay 0.8 at 10, window 1 misses 1 (dormant) and the snapshot misses 1 (rising stars).
    """
    if not isinstance(events, Events):
        raise InputError(f"compare takes events, as from tide.read, not {type(events).__name__}.")
    require_count(top, "top")
    decay = decay if isinstance(decay, Decay) else Decay(decay)
    graph = events.graph(decay, every=every, at=at, samples=samples, seed=seed)
    window = _of_equal_size(decay, graph) if window is None else window
    window = window if isinstance(window, Window) else Window(window)
    window.check(graph.clock)
    scores = _analysed(graph, algorithm, options)
    ascending = scores.algorithm.ascending
    leaders = leaders_of(scores.to_arrow(top), top, ascending)

    def ranks(model: Window | Snapshot) -> pa.ChunkedArray:
        other = replace(graph, sampling=replace(graph.sampling, model=model, sets=1))
        scores = _analysed(other, algorithm, options)
        return where_held(scores, graph.moments, lambda table: ranks_of(table, leaders, ascending))

    table = with_misses(leaders, {"window": ranks(window), "snapshot": ranks(Snapshot())}, top)
    table = events.attributes.joined(table) if events.attributes else table
    return Comparison(scores.name, decay, window, graph.time, table)


def _analysed(graph: Graph, algorithm: Any, options: dict[str, Any]) -> Scores:
    if callable(algorithm) and not isclass(algorithm):
        scores = algorithm(graph, **options)
        if not isinstance(scores, Scores):
            raise InputError(f"The algorithm must give scores, as tide.degree does, not {type(scores).__name__}.")
        return scores
    (found,) = resolve([algorithm])
    return run_one(graph, *resolve([found], {f"{found.name}.{name}": value for name, value in options.items()}))


def _of_equal_size(decay: Decay, graph: Graph) -> Window:
    horizon = decay.age_below(HORIZON_CHANCE, graph.clock)
    if horizon is None or horizon > _LONGEST_LIFE:
        raise InputError(f"Under {decay.label} events last too long for a window to match: give one with window=.")
    return Window(graph.clock.every * max(1, round(decay.chance(np.arange(horizon), graph.clock).sum())))
