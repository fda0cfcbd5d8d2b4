"""Taking the edges of vertices that rest out of a bulk set's rows, and summing once what comes along them.

A hub in a small cycle takes as many passes as the cycle does. With its other edges folded away, each costs it little.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tide.kernels.compiling import kernel
from tide.kernels.lanes import AHEAD, LANES, gatherer, rows, sum_row
from tide.kernels.memory import aligned

_gather = gatherer("sum", "scale")


class EdgeRows(NamedTuple):
    """Rows of edges, as in a bulk set. Unless `folded` is empty, each vertex also receives its row of that."""

    indptr: np.ndarray
    src: np.ndarray
    mask: np.ndarray
    weight: np.ndarray | None
    folded: np.ndarray

    def count(self, vertices: np.ndarray) -> int:
        """How many edges lead into some vertices."""
        return int((self.indptr[1:][vertices] - self.indptr[vertices]).sum())

    def among(self, vertices: np.ndarray, messages: np.ndarray | None) -> EdgeRows:
        """Just the edges among some `vertices`, which are in order. Any other source sends its `messages`, or 1."""
        count, room = int(vertices[-1]) + 1, self.count(vertices) + 1
        kept = np.zeros(count + 1, np.uint16)  # the last item stands for all further sources
        kept[vertices] = 0xFFFF
        new = EdgeRows(
            np.empty(count + 1, np.int64),
            aligned(room + AHEAD, np.uint32),
            aligned(room, np.uint16),
            None if self.weight is None else aligned(room, self.weight.dtype),
            rows(count, self.folded.dtype),
        )
        _fold(*self, vertices, kept, messages, aligned(len(self.mask), np.uint16), *new)
        size = new.indptr[-1]
        new.src[size : size + AHEAD] = 0
        weight = None if new.weight is None else new.weight[:size]
        return new._replace(src=new.src[: size + AHEAD], mask=new.mask[:size], weight=weight)


def nothing_folded(dtype: DTypeLike) -> np.ndarray:
    return np.empty((0, LANES), dtype)


@kernel
def _fold(
    indptr: np.ndarray,
    src: np.ndarray,
    mask: np.ndarray,
    weight: np.ndarray | None,
    folded: np.ndarray,
    vertices: np.ndarray,
    kept: np.ndarray,
    messages: np.ndarray | None,
    dropped: np.ndarray,
    new_indptr: np.ndarray,
    new_src: np.ndarray,
    new_mask: np.ndarray,
    new_weight: np.ndarray,
    new_folded: np.ndarray,
) -> None:
    count, last, row = np.uint64(0), np.uint32(len(kept) - 1), 0
    for v in vertices:
        while row <= v:
            new_indptr[row] = count
            row += 1
        for i in range(np.uint64(indptr[v]), np.uint64(indptr[v + 1])):
            keep = kept[min(src[i], last)]
            new_src[count], new_mask[count], dropped[i] = src[i], mask[i], mask[i] & ~keep
            if weight is not None:
                new_weight[count] = weight[i]
            count += np.uint64(keep & 1)
        _gather(messages, src, dropped, weight, indptr[v], indptr[v + 1], new_folded, v)
        if len(folded):
            sum_row(folded, v, 0xFFFF, new_folded, v)
    new_indptr[row] = count
