"""Communities: Louvain on each sample, and once more on the edges that the samples keep inside their communities.

An exact graph has one sample, but Louvain's answer depends on the order in which it visits the vertices. So 16 runs in
different orders stand in for the samples.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from tide.algorithms.components import group_names
from tide.analysis.algorithm import SHARES, Algorithm, ConsensusAlgorithm, FrameAlgorithm, Outcome, TimeEstimates
from tide.analysis.estimates import Estimates, Moments, student_t
from tide.analysis.requirements import refuse_negative_weights, require
from tide.analysis.results import Measure
from tide.api.scores import Scores, run_one
from tide.engines.threads import in_threads, stop_if_abandoned
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.pairs import Pairs
from tide.graph.pieces import stable_order
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.kernels.louvain import louvain
from tide.kernels.pairs import agreement, keep_inside, modularity
from tide.kernels.shuffling import salt_of, shuffled

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_ALL = (1 << LANES) - 1
_QUARTERS = (0x000F, 0x00F0, 0x0F00, 0xF000)
_Edges = tuple[np.ndarray, np.ndarray, np.ndarray]  # distinct pairs, and their weights


def communities(graph: View, *, resolution: float = 1.0, weight: bool = True, seed: int = 0) -> Scores:
    """Each vertex's community, as the `label` of its member of highest degree, and the confidence in that.

    The confidence is the share of the samples that agree with the consensus, or under an exact model the share of 16
    runs. A higher `resolution` gives smaller communities. The summary has the `count` and the `modularity`, and under
    decay, where those are the samples', the count in the `consensus`. `tide.track` follows them through a history.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "x", "y"], "dst": ["c", "c", "z", "z"], "time": [1, 1, 1, 1]})
    >>> tide.communities(events.graph(every=1)).to_pandas()["label"].tolist()
    ['c', 'c', 'c', 'z', 'z', 'z']
    """
    return run_one(graph, Communities(resolution, weight, seed))


@dataclass(frozen=True, eq=False)
class _Evidence:
    """The communities of 16 lanes. Vertices are in a seeded order, in which vertex v of the graph is at `places[v]`."""

    groups: np.ndarray  # [16, vertices]
    present: np.ndarray
    inside: list[csr_array]  # for each quarter of the lanes, the weight that each pair has inside their communities
    degree: np.ndarray
    places: np.ndarray
    order: np.ndarray  # numbers that sort as the ids do
    ids: pa.Array


@dataclass(frozen=True)
class Communities(ConsensusAlgorithm, FrameAlgorithm):
    name = "communities"
    takes_strengths = True
    forms_groups = True

    resolution: float = 1.0
    weight: bool = True
    seed: int = 0

    def bind(self, view: View) -> Algorithm:
        positive = isinstance(self.resolution, Real) and 0 < self.resolution < math.inf
        require(positive, self, "resolution", "a positive number")
        require(isinstance(self.seed, Integral), self, "seed", "a whole number")
        if self.weight:
            refuse_negative_weights(self, view)
        return replace(self, resolution=float(self.resolution), seed=int(self.seed))

    def takes_frame(self, sampling: Sampling) -> bool:
        return not sampling.sampled

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        visits, pairs = self._pairs(bulk)
        present = bulk.present[visits]
        groups, (counts, quality) = np.zeros((LANES, len(bulk)), np.uint32), np.zeros((2, LANES))

        def split(lane: int) -> None:
            here = present & (1 << lane) != 0
            edges = pairs.merged(1 << lane, np.cumsum(here, dtype=np.int32) - 1)
            groups[lane, here] = found = self._louvain(int(here.sum()), edges, bulk.index * LANES + lane)
            counts[lane], quality[lane] = (
                int(found.max(initial=0)) + here.any(),
                modularity(*edges, found, self.resolution),
            )

        list(in_threads(split, range(LANES)))
        evidence = _evidence(bulk.aggregate, visits, pairs, groups, present)
        return Outcome(None, {"count": counts, "modularity": quality}, evidence=evidence)

    def conclude(self, evidence: Sequence[_Evidence]) -> tuple[Estimates, dict[str, Estimates]]:
        estimates, _, count = self._consensus(evidence)
        return _reordered(estimates, evidence[0].places), {"consensus": count}

    def run_frame(self, aggregate: Aggregate) -> Iterator[TimeEstimates]:
        bulk = BulkSet.of(aggregate)
        visits, pairs = self._pairs(bulk)

        def at_time(lane: int) -> TimeEstimates:
            listed, time = bulk.present & (1 << lane) != 0, aggregate.times[lane]
            here = listed[visits]
            size, edges = int(here.sum()), pairs.merged(1 << lane, np.cumsum(here, dtype=np.int32) - 1)
            groups = np.stack(list(in_threads(lambda run: self._louvain(size, edges, run), range(LANES))))
            everywhere = Pairs(edges[0], edges[1], np.full(len(edges[0]), _ALL, np.uint16), edges[2])
            evidence = _evidence(aggregate, visits[here], everywhere, groups, np.full(size, _ALL, np.uint16))
            estimates, consensus, count = self._consensus([evidence])
            measures = [
                Measure.estimated(time, "communities.count", count),
                Measure.exact(time, "communities.modularity", modularity(*edges, consensus, self.resolution)),
            ]
            return TimeEstimates(_reordered(estimates, evidence.places), measures, listed)

        return in_threads(at_time, range(aggregate.lanes), aggregate.lanes)

    def _pairs(self, bulk: BulkSet) -> tuple[np.ndarray, Pairs]:
        """The vertices in an order that depends on their ids and the seed alone, and the edges between their places."""
        visits = bulk.aggregate.memo(("visits", self.seed), lambda: shuffled(bulk.aggregate.keys, self.seed))
        places = np.empty(len(visits), np.uint32)
        places[visits] = np.arange(len(visits))
        return visits, Pairs.of(bulk if self.weight else bulk.unweighted(), places, directed=False)

    def _consensus(self, evidence: Sequence[_Evidence]) -> tuple[Estimates, np.ndarray, Estimates]:
        """The confidences with their labels, each vertex's community, and how many communities there are.

        Other samples would give another consensus, and so change the confidence of whole communities at once. The
        intervals allow for that, going by the consensus of each quarter of the samples.
        """
        first, size = evidence[0], len(evidence[0].present)
        quarters = [sum(parts[1:], parts[0]) for parts in zip(*(one.inside for one in evidence), strict=True)]

        def solve(job: tuple[int, csr_array]) -> tuple[np.ndarray, Estimates]:
            number, inside = job[0], job[1].tocoo()
            groups = self._louvain(size, (inside.row, inside.col, inside.data), -1 - number)
            return groups, _confidence(groups, evidence)

        (consensus, estimates), *rivals = in_threads(solve, enumerate([sum(quarters[1:], quarters[0]), *quarters]))
        shifts = np.array([rival.mean - estimates.mean for _, rival in rivals])
        stderr = np.hypot(estimates.stderr, np.sqrt((shifts**2).mean(axis=0)))
        low = np.min([estimates.low, *(rival.low for _, rival in rivals)], axis=0)
        high = np.max([estimates.high, *(rival.high for _, rival in rivals)], axis=0)
        degree = np.sum([one.degree for one in evidence], axis=0)
        leaders = group_names(consensus[:, None], np.ones(size, np.uint16), np.lexsort((first.order, -degree)))[:, 0]

        seen = np.bitwise_or.reduce([one.present for one in evidence])
        counts = [
            len(np.unique(groups[seen & lanes != 0])) for (groups, _), lanes in zip(rivals, _QUARTERS, strict=True)
        ]
        count, error = np.array([len(np.unique(consensus))], float), np.std(counts, ddof=1, keepdims=True)
        reach = student_t(len(counts) - 1) * error
        number = Estimates(count, error, (count - reach).clip(min(size, 1)), count + reach)
        return Estimates(estimates.mean, stderr, low, high, {"label": first.ids.take(leaders)}), consensus, number

    def _louvain(self, size: int, edges: _Edges, run: int) -> np.ndarray:
        stop_if_abandoned()
        return louvain(size, *edges, self.resolution, salt_of(self.seed, run)[0])


def _evidence(
    aggregate: Aggregate, visits: np.ndarray, pairs: Pairs, groups: np.ndarray, present: np.ndarray
) -> _Evidence:
    """From the communities of the vertices in `visits`. Any others are given the place after the last."""
    from scipy.sparse import csr_array

    size, kept = len(visits), replace(pairs, mask=np.empty_like(pairs.mask))
    keep_inside(pairs.src, pairs.dst, pairs.mask, np.ascontiguousarray(groups.T), kept.mask)
    numbers, places = np.arange(size, dtype=np.int32), np.full(len(aggregate), size)
    places[visits] = numbers
    quarters = (kept.merged(lanes, numbers) for lanes in _QUARTERS)
    inside = [csr_array((weight, (low, high)), shape=(size, size)) for low, high, weight in quarters]
    low, high, weight = pairs.merged(_ALL, numbers)
    degree = np.bincount(low, weight, size) + np.bincount(high, weight, size)
    return _Evidence(groups, present, inside, degree, places, aggregate.order[visits], aggregate.ids.take(visits))


def _confidence(consensus: np.ndarray, evidence: Sequence[_Evidence]) -> Estimates:
    """The share of the lanes that agree with a consensus on each vertex."""
    moments, members = Moments(len(consensus)), stable_order(consensus)
    for one in evidence:
        agreeing = np.zeros((len(consensus), LANES), np.float32)
        agreement(consensus, members, one.groups, one.present, agreeing)
        moments.add(agreeing)
    return moments.estimates(1.0, SHARES)


def _reordered(estimates: Estimates, places: np.ndarray) -> Estimates:
    """The items at some places, with blanks for the place after the last."""
    mean, stderr, low, high = (
        np.append(one, 0.0)[places] for one in (estimates.mean, estimates.stderr, estimates.low, estimates.high)
    )
    labels = estimates.columns["label"].take(pa.array(places, mask=places == len(estimates.mean)))
    return Estimates(mean, stderr, low, high, {"label": labels})
