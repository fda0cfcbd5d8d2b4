"""Seeded orders that depend on neither the engine nor the way in which vertices are numbered."""

import numpy as np

from tide.kernels.hashing import GOLDEN, scramble

_ROUNDS, _LEAST_HALF = 6, 4  # with fewer bits in a half, some permutations would be likelier than others


def shuffled(keys: np.ndarray, *seeds: int) -> np.ndarray:
    """The positions of the keys, in an order that the seeds pick."""
    return np.argsort(scramble(keys ^ salt_of(*seeds)))


def permuted(places: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Where a seeded permutation of `range(size)` takes some places. No table of it is needed, so tasks can share it.

    It is a Feistel network on the next power of four, applied again until the result is in range.
    """
    half = np.uint64(max(_LEAST_HALF, -(-size.bit_length() // 2)))
    mask, salts = (np.uint64(1) << half) - np.uint64(1), scramble(salt_of(seed) + np.arange(_ROUNDS, dtype=np.uint64))
    result, pending = places.astype(np.uint64), np.arange(len(places))
    while len(pending):
        left, right = result[pending] >> half, result[pending] & mask
        for salt in salts:
            left, right = right, left ^ scramble(right + salt) & mask
        result[pending] = left << half | right
        pending = pending[result[pending] >= size]
    return result.astype(np.int64)


def salt_of(*seeds: int) -> np.ndarray:
    """A hash of whole numbers, as an array of one item."""
    salt = np.zeros(1, np.uint64)
    for seed in seeds:
        salt = scramble(salt + GOLDEN + np.uint64(seed % (1 << 64)))
    return salt
