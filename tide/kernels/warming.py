"""Carrying a state from one graph to the next: row by row, and as the upper halves of float32 values (bfloat16)."""

import numpy as np

from tide.kernels.compiling import kernel
from tide.kernels.lanes import LANES, copy_row, fill_row, prefetch, sum_row


@kernel
def narrow(bits: np.ndarray, halves: np.ndarray) -> None:
    for i in range(len(bits)):
        halves[i] = bits[i] >> 16


@kernel
def take_rows(old: np.ndarray, positions: np.ndarray, new: np.ndarray) -> None:
    """Row i of `new` is row `positions[i]` of `old`, or zeros if that is -1."""
    for i in range(len(positions)):
        prefetch(old, positions[min(i + 64, len(positions) - 1)] * LANES)
        if positions[i] < 0:
            fill_row(new, i, 0, 0)
        else:
            copy_row(old, positions[i], new, i)


@kernel
def widen(halves: np.ndarray, positions: np.ndarray, bits: np.ndarray) -> None:
    """Like `take_rows`, from halves to whole values."""
    lanes = halves.shape[1]
    for i in range(len(positions)):
        prefetch(halves, positions[min(i + 64, len(positions) - 1)] * LANES)
        row, scale = np.uint64(max(positions[i], 0)), np.uint32((positions[i] >= 0) << 16)
        for lane in range(lanes):
            bits[i, lane] = np.uint32(halves[row, lane]) * scale


@kernel
def add_column(values: np.ndarray, column: np.ndarray, out: np.ndarray) -> None:
    """Each row of `out` is its item of the `column`, plus its row of the `values` if there is one."""
    for i in range(len(out)):
        fill_row(out, i, 0xFFFF, column[i])
        if i < len(values):
            sum_row(values, i, 0xFFFF, out, i)
