"""Betweenness from a random choice of pivots. Each sample has its own, so the interval covers their noise too."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from tide.analysis.algorithm import Algorithm, Outcome
from tide.analysis.requirements import require
from tide.api.scores import Scores, run_one
from tide.engines.threads import in_threads, stop_if_abandoned
from tide.errors import InputError
from tide.graph.bulk import BulkSet
from tide.graph.lane import lanes_of
from tide.graph.views import View
from tide.kernels.brandes import add_dependencies
from tide.kernels.lanes import LANES
from tide.kernels.shuffling import shuffled

_SHARE = 64  # pivots that a thread takes at a time; fixed, so that sums round alike on any number of cores


def betweenness(graph: View, *, pivots: int | None = None, normalized: bool = True, seed: int = 0) -> Scores:
    """The share of the shortest paths, in hops, between other vertices that pass through each vertex.

    It is estimated without bias from the paths that start at `pivots` vertices: by default 16 in each sample, or
    1,024 under an exact model. With as many as there are vertices it is exact.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b"], "dst": ["b", "c"], "time": [1, 1]})
    >>> tide.betweenness(events.graph(every=1)).top(1)[["vertex", "mean"]].values.tolist()
    [['b', 0.5]]
    """
    return run_one(graph, Betweenness(pivots, normalized, seed))


@dataclass(frozen=True)
class Betweenness(Algorithm):
    name = "betweenness"

    pivots: int | None = None
    normalized: bool = True
    seed: int = 0

    def bind(self, view: View) -> Algorithm:
        pivots = (16 if view.sampling.sampled else 1024) if self.pivots is None else self.pivots
        require(isinstance(pivots, Integral) and pivots >= 2, self, "pivots", "a whole number from 2")
        require(isinstance(self.seed, Integral), self, "seed", "a whole number")
        return replace(self, pivots=int(pivots), seed=int(self.seed))

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        aggregate, lane_at = bulk.aggregate, lanes_of(bulk.unweighted())
        values, stderr = np.zeros((2, len(bulk), LANES))
        used, scales, unseen = np.zeros((3, LANES))

        def estimate(index: int) -> None:
            lane, sample = lane_at(index), (bulk.index * LANES + index) * aggregate.sampling.sampled
            pivots = shuffled(aggregate.keys[lane.numbers], self.seed, sample)[: self.pivots]
            size, used[index] = len(lane), len(pivots)
            if size < 3:
                return
            matrix, count = lane.to_scipy(), len(pivots)
            mean, square = _dependencies(matrix.indptr, matrix.indices.astype(np.uint32), pivots) / count
            scales[index] = size / ((size - 1) * (size - 2) if self.normalized else 1 if lane.directed else 2)
            values[lane.numbers, index] = scales[index] * mean
            variance = (square - mean * mean).clip(0) / (count - 1) * (1 - count / size)
            stderr[lane.numbers, index] = scales[index] * np.sqrt(variance)
            # Most of a small score comes from the rare pivot whose paths all pass through the vertex.
            unseen[index] = (square / np.where(mean > 0, mean, 1)).max() * (1 - count / size)

        list(in_threads(estimate, range(aggregate.lanes), aggregate.lanes))
        if not np.isfinite(values).all():
            raise InputError("betweenness cannot count the shortest paths: a pair of vertices has more than 1e308.")
        units = scales / np.maximum(used, 1) * (unseen + aggregate.sampling.sampled)
        if aggregate.sampling.sampled:
            return Outcome(values, {"pivots": used}, unit=float(units.mean()))
        return Outcome(values, {"pivots": used}, stderr=stderr, slack=units)


def _dependencies(indptr: np.ndarray, ends: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """Each vertex's total over the pivots, and that of the squares."""

    def share(first: int) -> np.ndarray:
        stop_if_abandoned()
        sums = np.zeros((2, len(indptr) - 1))
        add_dependencies(indptr, ends, pivots[first : first + _SHARE], *sums)
        return sums

    firsts = range(0, len(pivots), _SHARE)
    return sum(in_threads(share, firsts, len(firsts)), np.zeros((2, len(indptr) - 1)))
