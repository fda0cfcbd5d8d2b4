"""Communities: NetworKit's Louvain on each sample, and once more on the edges that the samples keep inside them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from tide.algorithms.components import group_names
from tide.analysis.algorithm import SHARES, Algorithm, ConsensusAlgorithm, Outcome
from tide.analysis.estimates import Estimates, Moments
from tide.analysis.requirements import refuse_negative_weights, require
from tide.api.scores import Scores, run_one
from tide.engines.threads import in_threads, stop_if_abandoned
from tide.graph.bulk import BulkSet
from tide.graph.networkit import networkit_graph, networkit_threads
from tide.graph.pairs import Pairs
from tide.graph.views import View
from tide.kernels.lanes import LANES, unpack
from tide.kernels.pairs import condense, keep_inside, modularity
from tide.kernels.shuffling import shuffled

_ALL = (1 << LANES) - 1


def communities(graph: View, *, resolution: float = 1.0, weight: bool = True, seed: int = 0) -> Scores:
    """Each vertex's community, as the `label` of its member of highest degree, and the confidence in that.

    The confidence is the share of the samples that agree with the consensus. A higher `resolution` gives smaller
    communities. The summary has the samples' `count` and `modularity`, and the count in the `consensus`.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "x", "y"], "dst": ["c", "c", "z", "z"], "time": [1, 1, 1, 1]})
    >>> tide.communities(events.graph(every=1)).to_pandas()["label"].tolist()
    ['c', 'c', 'c', 'z', 'z', 'z']
    """
    return run_one(graph, Communities(resolution, weight, seed))


@dataclass(frozen=True, eq=False)
class _Evidence:
    """One set's communities, and the weight that each pair of vertices has inside them, as a sparse matrix."""

    groups: np.ndarray
    present: np.ndarray
    inside: Any
    degree: np.ndarray
    order: np.ndarray
    keys: np.ndarray
    ids: pa.Array


@dataclass(frozen=True)
class Communities(ConsensusAlgorithm):
    name = "communities"

    resolution: float = 1.0
    weight: bool = True
    seed: int = 0

    def bind(self, view: View) -> Algorithm:
        positive = isinstance(self.resolution, Real) and 0 < self.resolution < math.inf
        require(positive, self, "resolution", "a positive number")
        require(isinstance(self.seed, Integral), self, "seed", "a whole number")
        if self.weight:
            refuse_negative_weights(self, view)
        return replace(self, seed=int(self.seed))

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        from scipy.sparse import csr_array

        aggregate, size = bulk.aggregate, len(bulk)
        visits = shuffled(aggregate.keys, self.seed, bulk.index).astype(np.int32)
        places = np.argsort(visits).astype(np.uint32)
        pairs = Pairs.of(bulk if self.weight else bulk.unweighted(), places, directed=False)
        groups, present = np.zeros((size, LANES), np.uint32), bulk.present[visits]
        counts, quality = np.zeros((2, LANES))

        def split(lane: int) -> None:
            here = present & (1 << lane) != 0
            edges = pairs.merged(1 << lane, np.cumsum(here, dtype=np.int32) - 1)
            groups[here, lane] = found = self._louvain(int(here.sum()), *edges)
            counts[lane] = found.max(initial=-1) + 1
            quality[lane] = modularity(*edges, found, float(self.resolution))

        def degree(lanes: int) -> np.ndarray:
            low, high, weight = pairs.merged(lanes, visits)
            return np.bincount(low, weight, size) + np.bincount(high, weight, size)

        list(in_threads(split, range(aggregate.lanes)))
        measures = {"count": counts, "modularity": quality}
        if not aggregate.sampling.sampled:
            labels = np.zeros_like(groups)
            for lane in range(aggregate.lanes):
                labels[:, lane] = _leaders(
                    groups[places, lane], bulk.present >> lane, degree(1 << lane), aggregate.order
                )
            return Outcome(unpack(bulk.present).astype(np.float32), measures, labels=aggregate.labels(labels))
        kept = replace(pairs, mask=np.empty_like(pairs.mask))
        keep_inside(pairs.src, pairs.dst, pairs.mask, groups, kept.mask)
        low, high, weight = kept.merged(_ALL, visits)
        inside = csr_array((weight, (low, high)), shape=(size, size))
        vertices = aggregate.order, aggregate.keys, aggregate.ids
        evidence = _Evidence(groups[places], bulk.present, inside, degree(_ALL), *vertices)
        return Outcome(None, measures, evidence=evidence)

    def conclude(self, evidence: Sequence[_Evidence]) -> tuple[Estimates, dict[str, float]]:
        from scipy.sparse import triu

        first, size = evidence[0], len(evidence[0].keys)
        visits = shuffled(first.keys, self.seed, -1)
        inside = sum((one.inside for one in evidence[1:]), first.inside)[visits][:, visits]
        pairs = (triu(inside) + triu(inside.T, 1)).tocsr().sorted_indices().tocoo()
        consensus = np.empty(size, np.uint32)
        consensus[visits] = self._louvain(size, pairs.row, pairs.col, pairs.data)
        moments = Moments(size)
        for agreeing in in_threads(lambda one: _agreement(consensus, one), evidence):
            moments.add(agreeing)
        degree = np.sum([one.degree for one in evidence], axis=0)
        labels = _leaders(consensus, np.ones(size, np.uint16), degree, first.order)
        estimates = replace(moments.estimates(1.0, SHARES), columns={"label": first.ids.take(labels)})
        return estimates, {"consensus": len(np.unique(consensus))}

    def _louvain(self, size: int, low: np.ndarray, high: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Communities numbered from 0. On one thread PLM draws no random numbers: it visits the vertices in order."""
        from networkit.community import PLM

        stop_if_abandoned()
        if not len(weight):
            return np.arange(size)
        # Up to resolution 1, a leaf always gains by joining its neighbour, so that Louvain need not see it.
        numbers, low, high, weight = condense(low, high, weight, size, self.resolution <= 1)
        scaled = np.ldexp(weight, -np.frexp(weight.max())[1])  # PLM squares the total
        with networkit_threads(1):
            graph = networkit_graph(int(numbers.max()) + 1, low, high, scaled, directed=False)
            found = PLM(graph, refine=True, gamma=self.resolution, par="none").run().getPartition()
            found.compact(useTurbo=True)
        return np.fromiter(found.getVector(), np.int64)[numbers]


def _leaders(groups: np.ndarray, present: np.ndarray, degree: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The member of highest degree, and of those the least id, in the group of each vertex that has bit 0."""
    return group_names(np.ascontiguousarray(groups)[:, None], present, np.lexsort((order, -degree)))[:, 0]


def _agreement(consensus: np.ndarray, evidence: _Evidence) -> np.ndarray:
    """1 where a vertex's community in the lane and that in the consensus each overlap the other the most."""
    agreeing = np.zeros((len(consensus), LANES), np.float32)
    for lane in range(LANES):
        here = np.flatnonzero(evidence.present & (1 << lane))
        both = consensus[here].astype(np.int64) << 32 | evidence.groups[here, lane]
        cells, members, sizes = np.unique(both, return_inverse=True, return_counts=True)
        best = np.ones(len(cells), bool)
        for side in (cells >> 32, cells & 0xFFFFFFFF):
            most = np.zeros(len(consensus), np.int64)
            np.maximum.at(most, side, sizes)
            best &= sizes == most[side]
        agreeing[here, lane] = best[members]
    return agreeing
