"""Degrees of all 16 lanes at once."""

import numpy as np

from tide.kernels.compiling import kernel
from tide.kernels.lanes import AHEAD, LANES, add_to_row, gatherer, prefetch

_gather, _gather_items = gatherer("sum", "scale"), gatherer("sum", "scale", same_in_lanes=True)


@kernel
def sum_rows(indptr: np.ndarray, mask: np.ndarray, weight: np.ndarray | None, out: np.ndarray) -> None:
    """The weight of each vertex's incoming edges."""
    for row in range(len(out)):
        _gather(None, None, mask, weight, indptr[row], indptr[row + 1], out, row)


@kernel
def sum_senders(
    indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, weight: np.ndarray | None, sent: np.ndarray, out: np.ndarray
) -> None:
    """Like `sum_rows`, with each edge multiplied by its source's item of `sent`."""
    for row in range(len(out)):
        _gather_items(sent, src, mask, weight, indptr[row], indptr[row + 1], out, row)


@kernel
def sum_columns(src: np.ndarray, mask: np.ndarray, weight: np.ndarray | None, out: np.ndarray) -> None:
    """Add to `out` the weight of each vertex's outgoing edges."""
    for i in range(len(mask)):
        prefetch(out, src[i + AHEAD] * LANES)
        add_to_row(out, src[i], mask[i], 1 if weight is None else weight[i])


@kernel
def sum_loops(
    indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, weight: np.ndarray | None, out: np.ndarray
) -> None:
    """Add to `out` the weight of each vertex's self-loops."""
    for row in range(len(out)):
        for i in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            if src[i] == row:
                add_to_row(out, row, mask[i], 1 if weight is None else weight[i])
