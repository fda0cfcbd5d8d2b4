"""Seeded orders that depend on the vertices' keys alone, and so on neither the engine nor their numbers."""

import numpy as np

from tide.kernels.hashing import GOLDEN, scramble


def shuffled(keys: np.ndarray, *seeds: int) -> np.ndarray:
    """The positions of the keys, in an order that the seeds pick."""
    salt = np.zeros(1, np.uint64)
    for seed in seeds:
        salt = scramble(salt + GOLDEN + np.uint64(seed % (1 << 64)))
    return np.argsort(scramble(keys ^ salt))
