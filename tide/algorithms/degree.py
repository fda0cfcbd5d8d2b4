"""Degree, from the same lane-wise sums that vertex programs see."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm, Outcome, require
from tide.analysis.running import run_one
from tide.analysis.scores import Scores
from tide.graph.bulk import BulkSet
from tide.graph.views import View


def degree(graph: View, *, direction: str = "in", distinct: bool = False, weight: bool = True) -> Scores:
    """The number, or the weight, of each vertex's `in`, `out` or `both` edges; with `distinct`, of its neighbours.

    As in NetworkX, a self-loop counts twice for `both` and in an undirected graph.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b"], "dst": ["c", "c", "c"], "time": [1, 1, 1]})
    >>> tide.degree(events.graph(every=1)).top(1)[["vertex", "mean"]].values.tolist()
    [['c', 3.0]]
    """
    return run_one(graph, Degree(direction, distinct, weight))


@dataclass(frozen=True)
class Degree(Algorithm):
    name = "degree"

    direction: Any = "in"
    distinct: bool = False
    weight: bool = True

    def bind(self, view: View) -> Algorithm:
        require(self.direction in ("in", "out", "both"), self, "direction", "in, out or both")
        return replace(self, weight=self.weight and view.traits.weighted and not self.distinct)

    def bounds(self, view: View) -> tuple[float, float]:
        return -math.inf if self.weight and view.traits.negative else 0.0, math.inf

    def for_blocks(self) -> Algorithm:
        return self

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        if self.distinct:
            return Outcome(bulk.along(self.direction).simple().in_degree())
        bulk = bulk if self.weight else bulk.unweighted()
        if not bulk.aggregate.traits.directed:
            values = bulk.in_degree() + bulk.loop_degree()
        elif self.direction == "both":
            values = bulk.in_degree() + bulk.out_degree()
        else:
            values = bulk.in_degree() if self.direction == "in" else bulk.out_degree()
        return Outcome(values, unit=bulk.mean_weight)
