"""The loops around a sweep when a graph is split into blocks: what is sent between them, and how much has changed."""

import numpy as np

from tide.kernels.compiling import kernel, reordering_kernel
from tide.kernels.lanes import LANES, gatherer, prefetch

COMBINES = ("sum", "min", "max")
_sum, _min, _max = (gatherer(combine, "scale") for combine in COMBINES)
_sum_plus, _min_plus, _max_plus = (gatherer(combine, "add") for combine in COMBINES)


@kernel
def mark(ends: np.ndarray, masks: np.ndarray, lanes: np.ndarray) -> None:
    """Add each edge's masks, one for each set, to the `lanes` of the vertex at one of its ends."""
    sets = masks.shape[1]
    for i in range(len(ends)):
        prefetch(lanes, np.int64(ends[min(i + 32, len(ends) - 1)]) * sets)
        for j in range(sets):
            lanes[ends[i], j] |= masks[i, j]


@kernel
def squeeze(values: np.ndarray, rows: np.ndarray, lanes: np.ndarray, flat: np.ndarray) -> np.int64:
    """List the values of just the `lanes` of each of the `rows`, and count them. `flat` needs one item to spare."""
    count = np.uint64(0)
    for i in range(len(rows)):
        row, mask = rows[i], lanes[i]
        for lane in range(LANES if mask else 0):
            flat[count] = values[row, lane]
            count += np.uint64(mask >> lane & 1)
    return np.int64(count)


@kernel
def expand(flat: np.ndarray, lanes: np.ndarray, values: np.ndarray) -> None:
    """The inverse of `squeeze`, with zeros in the other lanes."""
    count, zero = np.uint64(0), flat.dtype.type(0)
    for i in range(len(lanes)):
        mask = lanes[i]
        for lane in range(LANES):
            wanted, value = mask >> lane & 1, flat[count]
            values[i, lane] = value if wanted else zero
            count += np.uint64(wanted)


@kernel
def combine_rows(
    combine: int,
    add: bool,
    messages: np.ndarray,
    indptr: np.ndarray,
    src: np.ndarray,
    mask: np.ndarray,
    weight: np.ndarray | None,
    totals: np.ndarray,
) -> None:
    """What each row receives, by `COMBINES[combine]`. A weight is added to its message, or else scales it."""
    for row in range(len(totals)):
        start, stop = indptr[row], indptr[row + 1]
        if combine == 0 and not add:
            _sum(messages, src, mask, weight, start, stop, totals, row)
        elif combine == 1 and not add:
            _min(messages, src, mask, weight, start, stop, totals, row)
        elif not add:
            _max(messages, src, mask, weight, start, stop, totals, row)
        elif combine == 0:
            _sum_plus(messages, src, mask, weight, start, stop, totals, row)
        elif combine == 1:
            _min_plus(messages, src, mask, weight, start, stop, totals, row)
        else:
            _max_plus(messages, src, mask, weight, start, stop, totals, row)


@reordering_kernel
def measure_changes(old: np.ndarray, new: np.ndarray, floor: np.ndarray, changes: np.ndarray) -> None:
    """Each row's greatest change in any lane, relative to its new value or the lane's floor."""
    gaps = np.empty_like(floor)
    for row in range(len(changes)):
        for lane in range(len(floor)):
            a, b = old[row, lane], new[row, lane]
            gap = floor.dtype.type(abs(b - a)) / max(floor.dtype.type(abs(b)), floor[lane])
            gaps[lane] = floor.dtype.type(0) if a == b else gap if gap > 0 else floor.dtype.type(np.inf)
        worst = gaps[0]
        for lane in range(1, LANES):
            worst = max(worst, gaps[lane])
        changes[row] = worst
