"""A bulk set: 16 lanes that an algorithm runs on in one pass over the edges."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from tide.graph.aggregate import Aggregate, Direction
from tide.kernels import degrees, layout, ranks
from tide.kernels.lanes import AHEAD, LANES, rows
from tide.kernels.memory import aligned
from tide.kernels.sampling import prefixes

EXACT_IN_FLOAT32 = 1 << 24


@dataclass(frozen=True, eq=False)
class BulkSet:
    """Row v, `indptr[v]..indptr[v + 1]`, has the edges into v: each one's source, mask of lanes and float64 weight.

    `src` is padded for prefetching. `present` has, for each vertex of the aggregate graph, the lanes that it is in.
    If there are `lane_scales`, an edge's weight in a lane is multiplied by that lane's.
    """

    aggregate: Aggregate
    index: int
    direction: Direction
    indptr: np.ndarray
    src: np.ndarray
    mask: np.ndarray
    weight: np.ndarray | None
    present: np.ndarray
    own_weights: bool = field(default=True, kw_only=True)  # False once an unsampled set has dropped them

    @classmethod
    def of(cls, aggregate: Aggregate, index: int = 0, direction: Direction = "in", own_weights: bool = True) -> BulkSet:
        """One of the bulk sets of an aggregate graph, whose masks are drawn from the keys of its events."""
        direction, sampling = aggregate.traits.way(direction), aggregate.sampling
        weights = aggregate.weights(direction, own_weights and aggregate.traits.weighted)
        all_indptr, edges = aggregate.layout(direction)
        size = len(edges) // 2
        indptr, src, mask = np.empty_like(all_indptr), aligned(size + AHEAD, np.uint32), aligned(size + 1, np.uint16)
        origin, scratch = np.empty(0 if weights is None else size + 1, np.uint32), np.empty(layout.BLOCK, np.uint32)
        salt = sampling.salts[index]
        layout.extract(all_indptr, edges, sampling.sampled, salt, prefixes(), indptr, src, mask, origin, scratch)
        src[indptr[-1] : indptr[-1] + AHEAD] = 0
        present = np.zeros(len(aggregate) + 1, np.uint16)
        layout.find_present(indptr, src, mask, present)
        count = indptr[-2]  # the last row has the events that only add a vertex
        weight = None if weights is None else weights[origin[:count]]
        rows = indptr[:-1], src[: count + AHEAD], mask[:count], weight
        return cls(aggregate, index, direction, *rows, present[:-1], own_weights=own_weights)

    def __len__(self) -> int:
        return len(self.present)

    @property
    def weighted(self) -> bool:
        return self.weight is not None

    @property
    def lane_scales(self) -> np.ndarray | None:
        return self.aggregate.sampling.lane_scales(self.aggregate.times)

    @property
    def dst(self) -> np.ndarray:
        """Each edge's row."""
        return np.repeat(np.arange(len(self), dtype=np.uint32), np.diff(self.indptr))

    @cached_property
    def sizes(self) -> np.ndarray:
        """How many vertices each lane has."""
        return count_lanes(self.present)

    @cached_property
    def receivers(self) -> np.ndarray:
        """The vertices whose row has an edge."""
        return np.flatnonzero(self.indptr[1:] != self.indptr[:-1]).astype(np.uint32)

    @cached_property
    def non_receivers(self) -> np.ndarray:
        return np.flatnonzero(self.indptr[1:] == self.indptr[:-1]).astype(np.uint32)

    @property
    def mean_weight(self) -> float:
        """The mean magnitude of an edge's weight."""
        return float(np.abs(self.weight).mean()) if self.weight is not None and len(self.weight) else 1.0

    @cached_property
    def weight_range(self) -> tuple[float, float]:
        """The least positive weight and the greatest, or ones if there is none."""
        if self.weight is None or not (most := self.weight.max(initial=0)):
            return 1.0, 1.0
        return float(self.weight.min(where=self.weight > 0, initial=most)), float(most)

    def scaled(self, factor: float) -> BulkSet:
        return self if self.weight is None else replace(self, weight=self.weight * factor)

    def along(self, direction: Direction) -> BulkSet:
        """The same lanes of the aggregate graph, with other edges in each row."""
        same = direction == self.direction or not self.aggregate.traits.directed
        return self if same else BulkSet.of(self.aggregate, self.index, direction, self.own_weights)

    def unweighted(self) -> BulkSet:
        """Without the events' own weights. Unsampled, each then weighs just its chance."""
        if self.aggregate.sampling.unsampled:
            had = self.own_weights and self.aggregate.traits.weighted
            return BulkSet.of(self.aggregate, self.index, self.direction, own_weights=False) if had else self
        return self if self.weight is None else replace(self, weight=None)

    def simple(self) -> BulkSet:
        """Without parallel edges or weights."""
        mask = np.empty_like(self.mask)
        layout.drop_parallel(self.indptr, self.src, self.mask, np.zeros(len(self), np.uint16), mask)
        return replace(self, mask=mask, weight=None)

    def combined(self, function: np.ufunc, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return combined(function, one, other)

    def transformed(self, values: np.ndarray, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """`function(values, present)`."""
        return function(values, self.present)

    def from_outside(self, dtype: DTypeLike) -> np.ndarray:
        """What each row receives besides the messages along its edges. It is empty if that is nothing."""
        return np.empty((0, LANES), dtype)

    def weights(self, dtype: DTypeLike) -> np.ndarray | None:
        return None if self.weight is None else self.weight.astype(dtype, copy=False)

    def in_degree(self) -> np.ndarray:
        """The weight of each vertex's row in each lane, as float32 where that is exact."""
        out = rows(len(self), self.degree_type)
        degrees.sum_rows(self.indptr, self.mask, self.weight, out)
        return self._scaled_by_lane(out)

    def received(self, sent: np.ndarray, count: int) -> np.ndarray:
        """What the first `count` vertices receive if each source sends its item of `sent` in all lanes."""
        out = rows(count, sent.dtype)
        degrees.sum_senders(self.indptr, self.src, self.mask, self.weights(sent.dtype), sent, out)
        return out

    def out_degree(self) -> np.ndarray:
        """Like `in_degree`, for the edges that each vertex is the source of."""
        if self.direction == "both":
            return self.in_degree()
        out = rows(len(self), self.degree_type, zeroed=True)
        degrees.sum_columns(self.src, self.mask, self.weight, out)
        return self._scaled_by_lane(out)

    def loop_degree(self) -> np.ndarray:
        """Like `in_degree`, for self-loops alone."""
        out = rows(len(self), self.degree_type, zeroed=True)
        degrees.sum_loops(self.indptr, self.src, self.mask, self.weight, out)
        return self._scaled_by_lane(out)

    def _scaled_by_lane(self, degrees: np.ndarray) -> np.ndarray:
        if (scales := self.lane_scales) is not None:
            degrees *= scales
        return degrees

    @property
    def degree_type(self) -> type:
        """float32 where that holds every degree exactly."""
        return np.float32 if self.weight is None and self.aggregate.degree_bound <= EXACT_IN_FLOAT32 else np.float64


def count_lanes(masks: np.ndarray) -> np.ndarray:
    """How many of the masks have each lane."""
    counts = np.zeros(LANES, np.int64)
    ranks.count_bits(np.ascontiguousarray(masks, np.uint16), counts)
    return counts


def combined(function: np.ufunc, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`Lanes.combined` of arrays, in memory from the pool."""
    return function(one, other.astype(one.dtype, copy=False), out=rows(len(one), one.dtype))
