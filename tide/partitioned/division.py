"""How the by-block plan divides a frame.

A vertex belongs to the block that its hash falls in. An edge goes to the block of the vertex that it leads into,
unless that is a *hub*, one of the busiest few, and busier than its source. Then the edge stays with its source, whose
block sends the hub one combined message. So no celebrity makes a block large, or makes it read many vertices.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tide.analysis.frame import sizes
from tide.analysis.results import Measure
from tide.engines import Parts
from tide.events.table import Traits
from tide.graph.aggregate import Aggregate, EdgelessAggregate
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY, Vertices
from tide.kernels.hashing import scramble
from tide.kernels.layout import count_ends

_HUBS = 4096  # or 16 for each block, if that is more
_HUB_EDGES = 16  # for each block: with fewer, combining a hub's messages would save nothing


@dataclass(frozen=True, eq=False)
class Division:
    """A frame's bulk `sets` in `count` blocks. `hubs` are keys, and like all lists of vertices here, in hash order."""

    sampling: Sampling
    times: tuple[int, ...]
    traits: Traits
    sets: range
    count: int
    hubs: np.ndarray
    hub_degrees: np.ndarray
    degree_bound: int

    @property
    def weighted(self) -> bool:
        """Whether edges have weights, their own or their chances."""
        return self.traits.weighted or self.sampling.unsampled

    @property
    def has_last_set(self) -> bool:
        return self.sets.stop == self.sampling.sets

    def edgeless(self, vertices: Vertices) -> EdgelessAggregate:
        """The frame with just these vertices."""
        return EdgelessAggregate(vertices, self.sampling, self.times, self.traits, self.degree_bound)

    def owners(self, keys: np.ndarray) -> np.ndarray:
        return owners(keys, self.count)

    def starts(self, keys: np.ndarray) -> np.ndarray:
        """Where each block's vertices start in a list of keys, and its end."""
        return self.owners(keys).searchsorted(np.arange(self.count + 1))

    @cached_property
    def hub_starts(self) -> np.ndarray:
        return self.starts(self.hubs)


def owners(keys: np.ndarray, count: int) -> np.ndarray:
    """The block of each key. It rises with the hash, so a list in hash order is grouped by block."""
    return ((scramble(keys) >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.int32)


def locate(hashes: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the `keys` are in a sorted list of hashes, and where."""
    return matches(hashes, scramble(keys))


def matches(listed: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The positions in `wanted` of the values that are in a sorted list, and their positions in that list."""
    places = listed.searchsorted(wanted)
    found = np.flatnonzero(places < len(listed))
    found = found[listed[places[found]] == wanted[found]]
    return found, places[found]


def divide(
    logs: Parts[Log], sampling: Sampling, times: tuple[int, ...], traits: Traits, count: int, description: str
) -> tuple[Division, list[Measure]]:
    """Find the hubs, and count the events and the edges. Partitions are random, so each sees the same hubs."""
    most = max(_HUBS, 16 * count)

    def survey(log: Log) -> tuple[np.ndarray, np.ndarray, list[Measure]]:
        aggregate, degrees = Aggregate(log, sampling, times, traits), np.zeros(len(log.vertices), np.uint32)
        for held in aggregate.held:
            count_ends(held.piece.src, held.rows, degrees)
            count_ends(held.piece.dst, held.rows, degrees)
        degrees[NOBODY] = 0
        busiest = np.argpartition(degrees, -min(most, len(degrees)))[-most:]
        return log.vertices.keys[busiest], degrees[busiest], list(sizes(aggregate))

    keys, counts, measures = zip(*logs.map(survey).keep(lambda found: found, description).notes, strict=True)
    candidates, where = np.unique(np.concatenate(keys), return_inverse=True)
    degrees = np.bincount(where, np.concatenate(counts)).astype(np.int64)
    hubs = np.argsort(-degrees, kind="stable")[:most]
    hubs = hubs[degrees[hubs] >= _HUB_EDGES * count]
    hubs = hubs[np.argsort(scramble(candidates[hubs]))]
    bound = sum(int(found.max()) for found in counts)
    totals: Counter[tuple[int, str]] = Counter()
    for measure in (measure for found in measures for measure in found):
        totals[measure.time, measure.measure] += int(measure.mean)
    division = Division(sampling, times, traits, range(sampling.sets), count, candidates[hubs], degrees[hubs], bound)
    return division, [Measure.exact(time, name, size) for (time, name), size in totals.items()]
