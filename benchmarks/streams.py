"""Seeded inputs."""

import numpy as np
import pyarrow as pa


def heavy_tailed(vertices: int, per_batch: int, batches: int, seed: int = 1) -> pa.Table:
    """`src, dst, time`, where the k-th busiest sender has weight (k + 10)^-0.7, and receiver (k + 10)^-0.95.

    With 1M vertices and 1M events a batch, this is the stream of the steady step. Times are batch numbers.
    """
    rng = np.random.default_rng(seed)
    ids = rng.permutation(vertices).astype(np.int32)

    def draw(slope: float) -> np.ndarray:
        weight = (np.arange(vertices) + 10.0) ** -slope
        bounds = np.cumsum(weight / weight.sum())
        return np.concatenate(
            [ids[bounds.searchsorted(rng.random(per_batch)).clip(0, vertices - 1)] for _ in range(batches)]
        )

    return pa.table({"src": draw(0.7), "dst": draw(0.95), "time": np.repeat(np.arange(batches), per_batch)})
