"""The part of a bulk set that edges lead into. Most accounts that mention others are never mentioned themselves."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from tide.analysis.lanes import Lanes, Values
from tide.graph.bulk import BulkSet
from tide.kernels.folding import EdgeRows
from tide.kernels.lanes import rows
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

    def edges(self, dtype: DTypeLike) -> EdgeRows:
        edges = super().edges(dtype)
        if not self.message:
            return edges
        return edges._replace(
            folded=np.multiply(
                self.outside, self.message, out=rows(len(self), dtype), dtype=np.result_type(dtype, self.outside)
            )
        )


def receiving(bulk: BulkSet) -> BulkSet:
    """The vertices of a set that edges lead into, or the set itself if those are most of it."""
    count = bulk.aggregate.receiver_count
    if not 0 < count <= _WORTH_IT * len(bulk):
        return bulk
    indptr, src, mask, weight, outside = bulk.edges(bulk.degree_type).among(np.arange(count, dtype=np.uint32), None)
    own_rows = indptr, src, mask, weight, bulk.present[:count]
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
