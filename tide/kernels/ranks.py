"""Ranking each lane by itself, with one plain sort of integers for a lane.

A key is a value's float64 bits, turned so that keys sort best first, with the lowest `bits` given to its place in the
order of ids. A float32 or a count has nothing in those bits, so the sorted keys alone give the whole table.
"""

import numpy as np

from tide.kernels.compiling import kernel

_SIGN = np.uint64(1 << 63)
_NAN = np.uint64(0x7FF8 << 48)  # sorts after infinity


@kernel
def pack_keys(
    values: np.ndarray,
    present: np.ndarray,
    numbers: np.ndarray,
    sign: float,
    bits: int,
    cursors: np.ndarray,
    keys: np.ndarray,
) -> bool:
    """Write, from each lane's cursor on, the keys of the `numbers` that it has. Returns whether no digit was lost."""
    low, lost = np.uint64((1 << bits) - 1), np.uint64(0)
    for place in range(len(numbers)):
        vertex = numbers[place]
        for lane in range(len(cursors)):
            if present[vertex] >> lane & 1:
                value = sign * values[vertex, lane] + 0.0
                word = np.float64(value).view(np.uint64) if value == value else _NAN
                lost |= word & low
                word ^= np.uint64(np.int64(word) >> 63) | _SIGN
                keys[np.uint64(cursors[lane])] = word & ~low | np.uint64(place)
                cursors[lane] += 1
    return lost == 0


@kernel
def unpack_keys(keys: np.ndarray, sign: float, bits: int, items: np.ndarray, values: np.ndarray) -> None:
    """Write each key's value, and replace the key with the one of `items` that is at its place."""
    low = np.uint64((1 << bits) - 1)
    for i in range(len(keys)):
        word = keys[i] ^ (np.uint64(np.int64(~keys[i]) >> 63) | _SIGN)
        keys[i], values[i] = items[keys[i] & low], sign * np.uint64(word & ~low).view(np.float64) + 0.0


@kernel
def count_bits(masks: np.ndarray, counts: np.ndarray) -> None:
    """Add to each lane's count the masks that have it. Blocks are short enough to be counted in 16 bits."""
    for start in range(0, len(masks), 4096):
        block = masks[start : start + 4096]
        for lane in range(len(counts)):
            bit, count = np.uint16(1 << lane), np.uint16(0)
            for i in range(len(block)):
                count = np.uint16(count + np.uint16(block[i] & bit != 0))
            counts[lane] += count
