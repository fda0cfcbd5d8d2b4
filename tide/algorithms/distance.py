"""Distance from sources, in hops or by weight, and the probability that there is a path."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm, Outcome
from tide.analysis.requirements import refuse_negative_weights, require
from tide.analysis.sources import as_sources, check_sources, source_lanes
from tide.api.scores import Scores, run_one
from tide.graph.aggregate import AGAINST, Direction
from tide.graph.bulk import BulkSet, count_lanes
from tide.graph.views import View
from tide.kernels import search
from tide.kernels.lanes import pack, rows, unpack
from tide.partitioned.distance import partitioned_distance
from tide.partitioned.protocol import PartitionedAlgorithm, PartitionedOutcome
from tide.partitioned.sets import PartitionedSets


def distance(graph: View, sources: Any, *, direction: Direction = "out", weight: bool = True) -> Scores:
    """The length of the shortest path from any of `sources`, nearest first. Weights, if there are any, are lengths.

    `reached` is the share of the samples that have such a path, and `mean` is over those: NaN if there are none.
    Paths go `out` of the sources, `in` to them, or along edges `both` ways.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "d"], "dst": ["b", "c", "a"], "time": [1, 1, 1]})
    >>> tide.distance(events.graph(every=1), "a").to_pandas()[["vertex", "mean", "reached"]].values.tolist()
    [['a', 0.0, 1.0], ['b', 1.0, 1.0], ['c', 2.0, 1.0], ['d', nan, 0.0]]
    """
    return run_one(graph, Distance(as_sources(sources), direction, weight))


@dataclass(frozen=True)
class Distance(PartitionedAlgorithm):
    name = "distance"
    from_sources = True
    ascending = True
    partial = "reached"

    sources: tuple[str, ...] = ()
    direction: Direction = "out"
    weight: bool = True

    def bind(self, view: View) -> Algorithm:
        require(self.direction in ("out", "in", "both"), self, "direction", "out, in or both")
        bound = replace(self, sources=as_sources(self.sources), weight=self.weight and view.traits.weighted)
        check_sources(bound, bound.sources, view)
        if bound.weight:
            refuse_negative_weights(self, view)
        return bound

    @property
    def wanted_rows(self) -> Direction:
        return AGAINST[self.direction] if self.weight else self.direction

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        start = source_lanes(bulk, self.sources)
        if self.weight:
            return _outcome(self._by_weight(bulk, start), unit=bulk.mean_weight)
        onward = bulk.along(self.direction)
        seen, hops = search.breadth_first(onward.indptr, onward.src, onward.mask, start)
        return _outcome(hops, seen)

    def run_partitioned(self, sets: PartitionedSets) -> PartitionedOutcome:
        sets = sets.along(AGAINST[self.direction])
        return partitioned_distance(sets if self.weight else sets.unweighted(), self.sources)

    def _by_weight(self, bulk: BulkSet, start: np.ndarray) -> np.ndarray:
        """Vector sweeps do the bulk of the work, and Dijkstra the long paths that they would take too many for."""
        lengths, dirty = rows(len(bulk), np.float64), np.empty_like(start)
        lengths[:] = np.inf
        sources = np.flatnonzero(start)
        lengths[sources] = np.where(unpack(start[sources]), 0, np.inf)
        back = bulk.along(self.wanted_rows)
        search.relax_widely(back.indptr, back.src, back.mask, back.weight, lengths, dirty)
        if dirty.any():
            onward = back.along(self.direction)
            search.relax_nearest_first(onward.indptr, onward.src, onward.mask, onward.weight, lengths, dirty)
        return lengths


def _outcome(distances: np.ndarray, seen: np.ndarray | None = None, unit: float = 1.0) -> Outcome[np.ndarray]:
    """From `[vertices, 16]` floats, which are changed. Those that count are in `seen`, by default the finite ones."""
    seen = pack(np.isfinite(distances)) if seen is None else seen
    search.blank(distances, seen)
    return Outcome(distances, {"reached": count_lanes(seen)}, unit=unit)
