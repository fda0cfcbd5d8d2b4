"""Degree, from the same lane-wise sums that vertex programs see."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tide.analysis.algorithm import NON_NEGATIVE, UNBOUNDED, Algorithm, LaneAlgorithm, Outcome
from tide.analysis.lanes import Lanes, Values
from tide.analysis.requirements import require
from tide.analysis.terms import Explainable, Terms
from tide.api.scores import Scores, run_one
from tide.graph.aggregate import Direction
from tide.graph.views import View


def degree(graph: View, *, direction: Direction = "in", distinct: bool = False, weight: bool = True) -> Scores:
    """The number, or the weight, of each vertex's `in`, `out` or `both` edges; with `distinct`, of its neighbours.

    As in NetworkX, a self-loop counts twice for `both` and in an undirected graph.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b"], "dst": ["c", "c", "c"], "time": [1, 1, 1]})
    >>> tide.degree(events.graph(every=1)).top(1)[["vertex", "mean"]].values.tolist()
    [['c', 3.0]]
    """
    return run_one(graph, Degree(direction, distinct, weight))


@dataclass(frozen=True)
class Degree(LaneAlgorithm, Explainable):
    name = "degree"

    direction: Direction = "in"
    distinct: bool = False
    weight: bool = True

    def bind(self, view: View) -> Algorithm:
        require(self.direction in ("in", "out", "both"), self, "direction", "in, out or both")
        return replace(self, weight=self.weight and view.traits.weighted and not self.distinct)

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        if self.distinct:
            return Outcome(bulk.along(self.direction).simple().in_degree())
        bulk = bulk if self.weight else bulk.unweighted()
        if not bulk.aggregate.traits.directed:
            values = bulk.in_degree() + bulk.loop_degree()
        elif self.direction == "both":
            values = bulk.in_degree() + bulk.out_degree()
        else:
            values = bulk.in_degree() if self.direction == "in" else bulk.out_degree()
        signed = bulk.weighted and bulk.aggregate.traits.negative
        return Outcome(values, bounds=UNBOUNDED if signed else NON_NEGATIVE, unit=bulk.mean_weight)

    def terms(self) -> Terms:
        return Terms(self.direction, self.weight, self.distinct)
