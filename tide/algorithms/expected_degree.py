"""The degree that endlessly many samples would average to, which needs none."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tide.algorithms.degree import Degree
from tide.analysis.algorithm import Algorithm, FrameAlgorithm, TimeEstimates
from tide.analysis.estimates import Estimates
from tide.analysis.lanes import Frame
from tide.analysis.requirements import require
from tide.analysis.terms import Terms
from tide.api.scores import Scores, run_one
from tide.graph.aggregate import Aggregate, Direction
from tide.graph.expected import expected_totals
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.partitioned.degree import summed_by_vertex
from tide.partitioned.protocol import PartitionedAlgorithm, PartitionedOutcome, in_blocks
from tide.partitioned.sets import PartitionedSets


def expected_degree(graph: View, *, direction: Direction = "in", weight: bool = True) -> Scores:
    """The exact sum of `weight * f(age)` over each vertex's `in`, `out` or `both` events.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b"], "dst": ["c", "c"], "time": [0, 1]})
    >>> tide.expected_degree(events.graph(tide.Decay(0.5), every=1)).top(1)["mean"].tolist()
    [1.5]
    """
    return run_one(graph, ExpectedDegree(direction, weight=weight))


@dataclass(frozen=True)
class ExpectedDegree(Degree, FrameAlgorithm, PartitionedAlgorithm):
    name = "expected_degree"
    reads_log = True

    def bind(self, view: View) -> Algorithm:
        require(not self.distinct, self, "distinct", "false")
        return super().bind(view)

    def takes_frame(self, sampling: Sampling) -> bool:
        return sampling.sampled

    def run_frame(self, aggregate: Aggregate) -> Iterator[TimeEstimates]:
        yield TimeEstimates(Estimates.exact(self._totals(aggregate)(aggregate.log)[aggregate.codes]))

    def run_partitioned(self, sets: PartitionedSets) -> PartitionedOutcome:
        if sets.aggregate.sampling.sampled:
            return summed_by_vertex(sets, self._totals(sets.aggregate))
        return in_blocks(self.run(sets, None))

    def terms(self) -> Terms:
        return replace(super().terms(), expected=True)

    def _totals(self, frame: Frame) -> Callable[[Log], np.ndarray]:
        sampling, time, direction = frame.sampling, frame.times[0], frame.traits.way(self.direction)
        return lambda log: expected_totals(log, sampling, time, direction, self.weight)
