"""HITS, by the Lanczos method on each sample.

Sparse samples often have rival hubs of nearly one size, on which power iteration takes thousands of steps. Lanczos from
the same uniform start has the same limit, also where they tie, as ARPACK, which restarts at random, does not. That
limit depends on the start, so it is never warm.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tide.analysis.algorithm import SHARES, Algorithm, Outcome
from tide.analysis.requirements import refuse_negative_weights, require, require_tol
from tide.api.scores import Scores, run_one
from tide.engines.threads import in_threads, stop_if_abandoned
from tide.errors import ConvergenceError
from tide.graph.bulk import BulkSet
from tide.graph.lane import lanes_of
from tide.graph.views import View
from tide.kernels.lanes import LANES

_GAP = 1e-3  # the error is the residual over the relative gap to the next eigenvalue, which may be as small as this
_BASIS = 1 << 24  # numbers that a basis may hold
_MOST_STEPS = 20_000


def hits(graph: View, *, side: str = "authority", weight: bool = True, tol: float = 1e-4) -> Scores:
    """An `authority` is pointed to by good hubs, and a `hub` points to good authorities. Each side sums to 1.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "b"], "dst": ["x", "x", "y"], "time": [1, 1, 1]})
    >>> tide.hits(events.graph(every=1)).top(2)["mean"].round(3).tolist()
    [0.618, 0.382]
    """
    return run_one(graph, Hits(side, weight, tol))


@dataclass(frozen=True)
class Hits(Algorithm):
    name = "hits"
    takes_strengths = True

    side: str = "authority"
    weight: bool = True
    tol: float = 1e-4

    def bind(self, view: View) -> Algorithm:
        require(self.side in ("authority", "hub"), self, "side", "authority or hub")
        require_tol(self, self.tol)
        if self.weight:
            refuse_negative_weights(self, view)
        return replace(self, weight=self.weight and view.traits.weighted)

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        lane_at = lanes_of(bulk if self.weight else bulk.unweighted())
        values, steps = np.zeros((len(bulk), LANES)), np.zeros(LANES)

        def solve(index: int) -> None:
            lane = lane_at(index)
            matrix = lane.to_scipy()
            if not matrix.data.any():
                return
            matrix.data /= matrix.data.max()
            scores, steps[index] = _authorities(matrix, self.tol)
            scores = matrix @ scores if self.side == "hub" else scores
            values[lane.numbers, index] = scores / scores.sum()

        list(in_threads(solve, range(bulk.aggregate.lanes)))
        return Outcome(values, {"iterations": steps}, bounds=SHARES, unit=1 / max(1, bulk.sizes.mean()))


def _authorities(matrix: Any, tol: float) -> tuple[np.ndarray, int]:
    """What the authorities of uniform hubs tend to, and the steps it took."""
    from scipy.linalg import eigh_tridiagonal

    size, back, steps = matrix.shape[0], matrix.T, 0
    limit, vector = max(tol * _GAP / size, 1e-14), back @ np.ones(size)
    basis = np.empty((min(size, max(16, min(256, _BASIS // size))), size))
    while steps < _MOST_STEPS:
        diagonal, beside = np.empty((2, len(basis)))
        basis[0] = vector / _norm(vector)
        for count in range(1, len(basis) + 1):
            stop_if_abandoned()
            known, image, steps = basis[:count], back @ (matrix @ basis[count - 1]), steps + 1
            diagonal[count - 1] = np.einsum("i,i", image, known[-1])
            for rows in (known[-2:], known):  # the recurrence, and then what rounding has let back in
                image -= np.einsum("k,ki", np.einsum("ki,i", rows, image), rows)
            beside[count - 1] = _norm(image)
            top = count - 1, count - 1
            (value,), mix = eigh_tridiagonal(diagonal[:count], beside[: count - 1], select="i", select_range=top)
            if (done := beside[count - 1] * abs(mix[-1, 0]) <= limit * value) or count == len(basis):
                break
            basis[count] = image / beside[count - 1]
        vector = np.einsum("k,ki", mix[:, 0] * np.sign(mix[0, 0]), known)
        if done:
            return np.where(vector > 100 * limit, vector, 0), steps
    raise ConvergenceError(f"HITS does not converge in {steps:,} steps: loosen --tol.")


def _norm(vector: np.ndarray) -> float:
    return float(np.sqrt(np.einsum("i,i", vector, vector)))  # einsum starts no BLAS threads beside the task's own
