"""The baseline: what a capable user would write with SciPy. Each sample starts cold, and stops at Tide's accuracy.

`python -m benchmarks.scipy_loop INPUT SECONDS ALPHA OUT` is the whole job as a script, on all cores.
"""

import sys
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

NAMES, TOL = ("degree", "katz", "pagerank"), 1e-4


def settle(step: Callable[[np.ndarray], np.ndarray], scores: np.ndarray, rate: float) -> np.ndarray:
    while True:
        before, scores = scores, step(scores)
        change = np.abs(scores - before) / np.maximum(scores, scores.mean() or 1)
        if change.max() * rate / (1 - rate) < TOL:
            return scores


def draw(chance: np.ndarray, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).random(len(chance), dtype=np.float32) < chance


def scores_of(times: Callable, degree: np.ndarray, out: np.ndarray, alpha: float) -> np.ndarray:
    """Degree, Katz and PageRank as three rows, given the product of a sample's matrix with a vector."""
    present, share = (degree + out > 0).astype(np.float32), 0.85 / np.maximum(out, 1)
    katz = settle(lambda x: alpha * times(x + 1), np.zeros(len(out), np.float32), 0.5)
    rank = settle(lambda x: present + times(x * share), present, 0.85)
    return np.stack([degree, katz, rank / rank.sum()])


def one_sample(src: np.ndarray, dst: np.ndarray, chance: np.ndarray, size: int, alpha: float, seed: int) -> np.ndarray:
    held = draw(chance, seed)
    matrix = csr_array((np.ones(held.sum(), np.float32), (dst[held], src[held])), shape=(size, size))
    return scores_of(matrix.__matmul__, matrix.sum(axis=1), matrix.sum(axis=0), alpha)


def report_time(end: int, events: np.ndarray, seconds: int, alpha: float, out: Path) -> None:
    import pandas as pd

    ids, ends = np.unique(events[:, :2], return_inverse=True)
    src, dst = ends.reshape(-1, 2).T.astype(np.int32, order="C")
    chance = (0.8 ** (end - 1 - events[:, 2] // seconds)).astype(np.float32)
    total, squares = np.zeros((2, 3, len(ids)))
    for seed in range(96):
        scores = one_sample(src, dst, chance, len(ids), alpha, seed)
        scores[1] /= alpha
        total += scores
        squares += scores * scores
    for name, mean, square in zip(NAMES, total / 96, squares / 96, strict=True):
        stderr = np.sqrt((square - mean**2).clip(0) / 95)
        table = pd.DataFrame({"time": end * seconds, "vertex": ids, "mean": mean, "stderr": stderr})
        table = table.sort_values("mean", ascending=False).assign(rank=np.arange(1, len(ids) + 1))
        table.to_parquet(out / f"{name}-{end}.parquet", index=False)


def main(path: str, seconds: int, summary: Path, out: Path) -> None:
    """It takes the alpha of each time from the `summary` of a run of Tide, and so is spared finding one."""
    import pandas as pd

    alphas = pd.read_parquet(summary).query("measure == 'katz.alpha'")
    alphas = dict(zip(alphas["time"].dt.as_unit("s").astype(int) // seconds, alphas["mean"], strict=True))
    events = pd.read_csv(path, sep=" ", header=None, usecols=[0, 1, 2]).to_numpy()
    batch = events[:, 2] // seconds
    out.mkdir(exist_ok=True)
    horizon = 42  # 0.8 ** 42 is below 1e-4
    work = [
        (b + 1, events[(batch <= b) & (batch > b - horizon)], seconds, alphas[b + 1], out) for b in np.unique(batch)
    ]
    with get_context("fork").Pool() as pool:  # which spares the workers their imports
        pool.starmap(report_time, work, chunksize=1)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
