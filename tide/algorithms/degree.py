"""Degree. Under decay its mean has a closed form, and each sample's own comes from the sums that programs see."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from tide.analysis.algorithm import (
    NON_NEGATIVE,
    UNBOUNDED,
    Algorithm,
    FrameAlgorithm,
    LaneAlgorithm,
    Outcome,
    TimeEstimates,
)
from tide.analysis.estimates import Estimates
from tide.analysis.lanes import Lanes, Values
from tide.analysis.requirements import require
from tide.analysis.terms import Explainable, Terms
from tide.api.scores import Scores, run_one
from tide.errors import InputError
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.expected import ExpectedEdges
from tide.graph.expected_degrees import DegreeDirection, expected_degrees, expected_neighbours, pair_misses, rounded
from tide.graph.log import Log
from tide.graph.sampling import NEGLIGIBLE, Sampling
from tide.graph.views import View
from tide.models.decay import FAINT
from tide.partitioned.expected import partitioned_degrees
from tide.partitioned.protocol import PartitionedAlgorithm, PartitionedOutcome, in_blocks
from tide.partitioned.sets import PartitionedSets


def degree(graph: View, *, direction: DegreeDirection = "in", distinct: bool = False, weight: bool = True) -> Scores:
    """The number, or the weight, of each vertex's `in`, `out` or `both` edges; with `distinct`, of its neighbours.

    `net` is `in` less `out`. Under decay the mean is exact: the sum of `weight * f(age)`, or with `distinct` the sum
    over the neighbours of the chance of an edge.

    As in NetworkX, a self-loop counts twice for `both` and in an undirected graph.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b"], "dst": ["c", "c", "c"], "time": [1, 1, 1]})
    >>> tide.degree(events.graph(every=1)).top(1)[["vertex", "mean"]].values.tolist()
    [['c', 3.0]]
    """
    return run_one(graph, Degree(direction, distinct, weight))


@dataclass(frozen=True)
class Degree(LaneAlgorithm, FrameAlgorithm, PartitionedAlgorithm, Explainable):
    name = "degree"
    reads_log = takes_strengths = True
    has_samples: ClassVar[bool] = True

    direction: DegreeDirection = "in"
    distinct: bool = False
    weight: bool = True

    def bind(self, view: View) -> Algorithm:
        require(self.direction in ("in", "out", "both", "net"), self, "direction", "in, out, both or net")
        if self.direction == "net" and (self.distinct or not view.traits.directed):
            raise InputError(f"{self.name}.direction=net needs directed events, and cannot be distinct.")
        return replace(self, weight=self.weight and view.traits.weighted and not self.distinct)

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        if self.distinct and self.direction != "net":
            return Outcome(bulk.along(self.direction).simple().in_degree())
        bulk = bulk if self.weight else bulk.unweighted()
        if not bulk.aggregate.traits.directed:
            values = bulk.in_degree() + bulk.loop_degree()
        elif self.direction == "both":
            values = bulk.in_degree() + bulk.out_degree()
        elif self.direction == "net":
            values = bulk.combined(np.subtract, bulk.in_degree(), bulk.out_degree())
        else:
            values = bulk.in_degree() if self.direction == "in" else bulk.out_degree()
        signed = self.direction == "net" or (bulk.weighted and bulk.aggregate.traits.negative)
        return Outcome(values, bounds=UNBOUNDED if signed else NON_NEGATIVE, unit=bulk.mean_weight)

    def takes_frame(self, sampling: Sampling) -> bool:
        return sampling.sampled or (sampling.unsampled and self.distinct)

    def run_frame(self, aggregate: Aggregate) -> Iterator[TimeEstimates]:
        log, sampling = aggregate.log, aggregate.sampling
        present = None if sampling.sampled else BulkSet.of(aggregate).present
        for lane, time in enumerate(aggregate.times):
            edges = self._edges(sampling, log, time)
            if self.distinct and self.direction != "net":
                totals = expected_neighbours([pair_misses(edges, self.direction)], log.vertices)
            else:
                totals = expected_degrees(edges, self.direction)
            listed = None if present is None else present & (1 << lane) != 0
            yield TimeEstimates(Estimates.exact(rounded(totals[aggregate.codes])), listed=listed)

    def run_partitioned(self, sets: PartitionedSets) -> PartitionedOutcome:
        frame = sets.aggregate
        if not self.takes_frame(frame.sampling):
            return in_blocks(self.run(sets, None))
        return partitioned_degrees(frame, partial(self._edges, frame.sampling), self.direction, self.distinct)

    def terms(self) -> Terms:
        return Terms(self.direction, self.weight, self.distinct, expected=True)

    def _edges(self, sampling: Sampling, log: Log, time: int) -> ExpectedEdges:
        return ExpectedEdges(log, sampling, time, NEGLIGIBLE if sampling.sampled else FAINT, self.weight)
