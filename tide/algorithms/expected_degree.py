"""The degree that endlessly many samples would average to, which needs none."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tide.algorithms.degree import Degree
from tide.analysis.algorithm import require
from tide.analysis.running import run_one
from tide.analysis.scores import Scores
from tide.graph.aggregate import Aggregate
from tide.graph.expected import expected_log
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.results.estimates import Estimates

_NEGLIGIBLE = 1e-17  # below the rounding of a float64 sum


def expected_degree(graph: View, *, direction: str = "in", weight: bool = True) -> Scores:
    """The exact sum of `weight * f(age)` over each vertex's `in`, `out` or `both` events.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b"], "dst": ["c", "c"], "time": [0, 1]})
    >>> tide.expected_degree(events.graph(tide.Decay(0.5), every=1)).top(1)["mean"].tolist()
    [1.5]
    """
    return run_one(graph, ExpectedDegree(direction, weight=weight))


@dataclass(frozen=True)
class ExpectedDegree(Degree):
    name = "expected_degree"
    reads_log = True

    def bind(self, view: View) -> Any:
        require(not self.distinct, self, "distinct", "false")
        return super().bind(view)

    def needs_whole(self, view: View) -> bool:
        return view.sampling.sampled

    def for_blocks(self) -> Any:
        from tide.algorithms.block_degree import BlockExpectedDegree

        return BlockExpectedDegree(**vars(self))

    def whole(self, aggregate: Aggregate) -> Iterator[tuple[Estimates, None, list]]:
        direction = aggregate.traits.way(self.direction)
        totals = expected_totals(aggregate.log, aggregate.sampling, aggregate.times[0], direction, self.weight)
        yield Estimates.exact(totals[aggregate.codes]), None, []


def expected_totals(log: Log, sampling: Sampling, time: int, direction: str, weighted: bool) -> np.ndarray:
    """The expected degree under decay of each code in a log."""
    totals = np.zeros(len(log.vertices))
    for piece in log.pieces:  # one at a time, so that a long history needs no weight for all its events at once
        for part in expected_log(replace(log, pieces=(piece,)), sampling, time, weighted, _NEGLIGIBLE).pieces:
            for ends in {"in": [part.dst], "out": [part.src], "both": [part.src, part.dst]}[direction]:
                np.add.at(totals, ends, part.column("weight"))
    return totals
