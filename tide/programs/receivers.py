"""The part of a bulk set that edges lead into. Most accounts that mention others are never mentioned themselves."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from tide.analysis.lanes import Lanes, Values
from tide.graph.bulk import BulkSet
from tide.kernels import degrees, layout
from tide.kernels.lanes import AHEAD, rows
from tide.kernels.memory import aligned
from tide.kernels.warming import add_column

_WORTH_IT = 0.7  # the share of the vertices up to which the receivers are taken by themselves


@dataclass(frozen=True, eq=False)
class ReceivingSet(BulkSet):
    """The first rows of a `whole` set, for a program in which each of the other vertices sends the same `message`.

    The edges from those are gone, and `outside` is the weight that they had in each row and lane.
    """

    whole: BulkSet
    outside: np.ndarray
    message: float = 0.0

    @property
    def sizes(self) -> np.ndarray:
        return self.whole.sizes

    @property
    def weight_range(self) -> tuple[float, float]:
        return self.whole.weight_range

    def scaled(self, factor: float) -> BulkSet:
        if self.weight is None:
            return self
        return replace(
            self, weight=self.weight * factor, whole=self.whole.scaled(factor), outside=self.outside * factor
        )

    def from_outside(self, dtype: DTypeLike) -> np.ndarray:
        if not self.message:
            return super().from_outside(dtype)
        return np.multiply(
            self.outside, self.message, rows(len(self), dtype), dtype=np.result_type(dtype, self.outside)
        )


def receiving(bulk: BulkSet) -> BulkSet:
    """The vertices of a set that edges lead into, or the set itself if those are most of it."""
    count = bulk.aggregate.receiver_count
    if not 0 < count <= _WORTH_IT * len(bulk):
        return bulk
    indptr, size = np.zeros(count + 1, np.int64), len(bulk.mask)
    src, mask, dropped = aligned(size + AHEAD, np.uint32), aligned(size + 1, np.uint16), aligned(size, np.uint16)
    layout.keep_first_sources(bulk.indptr, bulk.src, bulk.mask, indptr, src, mask, dropped)
    src[indptr[-1] :][:AHEAD] = 0
    outside = rows(count, bulk.degree_type)
    degrees.sum_rows(bulk.indptr, dropped, bulk.weight, outside)
    weight = None if bulk.weight is None else bulk.weight[bulk.src[:size] < count]
    own_rows = indptr, src[: indptr[-1] + AHEAD], mask[: indptr[-1]], weight, bulk.present[:count]
    return ReceivingSet(bulk.aggregate, bulk.index, bulk.direction, *own_rows, bulk, outside)


def hearing(bulk: Lanes[Values], message: float) -> Lanes[Values]:
    """The same lanes, in which any vertices that have been left out send this message."""
    return replace(bulk, message=message) if isinstance(bulk, ReceivingSet) else bulk


def padded(values: np.ndarray, count: int) -> np.ndarray:
    """Values of the first vertices, followed by zeros for the others."""
    if len(values) == count:
        return values
    whole = rows(count, values.dtype)
    whole[: len(values)], whole[len(values) :] = values, 0
    return whole


def plus_column(values: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Like `padded`, with each vertex's item of a column added to all its lanes."""
    whole = rows(len(column), values.dtype)
    add_column(values, column.ravel().astype(values.dtype), whole)
    return whole
