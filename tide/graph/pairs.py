"""A bulk set's edges in an order that depends on neither the engine nor the other times of a frame."""

from dataclasses import dataclass

import numpy as np

from tide.graph.bulk import BulkSet
from tide.kernels.pairs import merge_lane


@dataclass(frozen=True, eq=False)
class Pairs:
    """Edges sorted by `src`, `dst` and weight, so that sums of weights round alike."""

    src: np.ndarray
    dst: np.ndarray
    mask: np.ndarray
    weight: np.ndarray | None

    @classmethod
    def of(cls, bulk: BulkSet, places: np.ndarray, directed: bool) -> Pairs:
        """Each event once, with vertex v renumbered as `places[v]`. Unless `directed`, `src` is the lesser end."""
        src, dst, mask, weight = places[bulk.src[: len(bulk.mask)]], places[bulk.dst], bulk.mask, bulk.weight
        if bulk.direction == "both":
            once = np.flatnonzero(src <= dst)
            src, dst, mask, weight = src[once], dst[once], mask[once], None if weight is None else weight[once]
        if not directed:
            src, dst = np.minimum(src, dst), np.maximum(src, dst)
        keys = src.astype(np.int64) << 32 | dst
        order = np.argsort(keys) if weight is None else np.lexsort((weight, keys))
        return cls(src[order], dst[order], mask[order], None if weight is None else weight[order])

    def merged(self, lanes: int, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct pairs in a mask of `lanes`, as their int32 `numbers`, and their total weights, if not 0."""
        return merge_lane(self.src, self.dst, self.mask, self.weight, lanes, numbers)


def merge_parallel(
    src: np.ndarray, dst: np.ndarray, weight: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sorted edges as distinct pairs, each with the number or the weight of its edges."""
    first = np.ones(len(src) + 1, bool)
    first[1:-1] = (src[1:] != src[:-1]) | (dst[1:] != dst[:-1])
    cuts = np.flatnonzero(first)
    totals = (
        np.diff(cuts).astype(np.float64) if weight is None else np.add.reduceat(weight, cuts[:-1], dtype=np.float64)
    )
    return src[cuts[:-1]], dst[cuts[:-1]], totals
