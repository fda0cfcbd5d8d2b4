"""HITS, by the Lanczos method on all 16 lanes at once.

Sparse samples often have rival hubs of nearly one size, on which power iteration takes thousands of steps. Lanczos from
the same uniform start has the same limit, also where they tie, as ARPACK, which restarts at random, does not. That
limit depends on the start, so it is never warm.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tide.analysis.algorithm import SHARES, Algorithm, Outcome
from tide.analysis.requirements import refuse_negative_weights, require, require_tol
from tide.api.scores import Scores, run_one
from tide.engines.threads import stop_if_abandoned
from tide.errors import ConvergenceError
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels.blocks import COMBINES, combine_rows
from tide.kernels.lanes import LANES, rows

Product = Callable[[np.ndarray], np.ndarray]  # of a matrix with a vector, in each lane
_GAP = 1e-3  # the error is the residual over the relative gap to the next eigenvalue, which may be as small as this
_ROUNDING = 4e-13  # times the root of the number of vertices: a residual that rounding may keep from falling further
_BASIS = 1 << 25  # numbers that a basis may hold; a longer one is worked out a second time
_MOST_STEPS = 100_000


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
        bulk = bulk if self.weight else bulk.unweighted()
        inward, outward = _Rows.pair(bulk, bulk.along("out") if self.weight else bulk.along("out").unweighted())
        start = bulk.in_degree()[inward.vertices].astype(np.float64)
        scale = 1 / np.where(start.any(axis=0), start.max(axis=0, initial=0), 1)  # so that no product overflows

        def authorities_after(authorities: np.ndarray) -> np.ndarray:
            return inward.gather(outward.gather(authorities * scale)) * scale

        limits = np.maximum(self.tol * _GAP / np.maximum(bulk.sizes, 1), 1e-14)
        scores, steps = _leading_vector(authorities_after, start * scale, limits)
        vertices, scores = (
            (outward.vertices, outward.gather(scores * scale)) if self.side == "hub" else (inward.vertices, scores)
        )
        values = rows(len(bulk), np.float64, zeroed=True)
        values[vertices] = scores / np.where(scores.any(axis=0), scores.sum(axis=0), 1)
        return Outcome(values, {"iterations": steps}, bounds=SHARES, unit=1 / max(1, bulk.sizes.mean()))


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows of just the `vertices` that have an edge. Sources are places among those of the opposite rows."""

    vertices: np.ndarray
    edges: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]

    @classmethod
    def pair(cls, one: BulkSet, opposite: BulkSet) -> tuple[_Rows, _Rows]:
        def compact(bulk: BulkSet, other: BulkSet) -> _Rows:
            places = np.zeros(len(bulk) + 1, np.uint32)
            places[other.receivers] = np.arange(len(other.receivers))
            indptr = bulk.indptr[np.append(bulk.receivers, len(bulk))]
            return cls(bulk.receivers, (indptr, places.take(bulk.src, mode="clip"), bulk.mask, bulk.weight))

        return compact(one, opposite), compact(opposite, one)

    def gather(self, values: np.ndarray) -> np.ndarray:
        totals = rows(len(self.vertices), np.float64)
        combine_rows(COMBINES.index("sum"), False, values, *self.edges, totals)
        return totals


def _leading_vector(matrix: Product, start: np.ndarray, limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In each lane: what `start` tends to under a symmetric matrix, and the steps that took.

    The residual is within the lane's limit, or as small as rounding allows.
    """
    from scipy.linalg import eigh_tridiagonal

    basis, diagonals, besides = [], [], []
    mixes: dict[int, np.ndarray] = {}  # of the basis: for each lane, that with the least residual so far
    residuals, busy, check = np.full(LANES, np.inf), set(range(LANES)), 3
    rounded = _ROUNDING * len(start) ** 0.5
    for steps, (vector, diagonal, beside) in enumerate(_lanczos(matrix, start), 1):
        basis += [vector] * (steps * start.size <= _BASIS)
        diagonals.append(diagonal)
        besides.append(beside)
        if steps < check:
            continue
        check = steps + 1 + steps // 6
        tridiagonals = np.transpose(diagonals), np.transpose(besides)[:, :-1]
        for lane in sorted(busy):
            (value,), mix = eigh_tridiagonal(
                *(part[lane] for part in tridiagonals), select="i", select_range=(steps - 1,) * 2
            )
            residual = beside[lane] * abs(mix[-1, 0]) / (value or 1)
            # Once rounding has stopped it, the residual rises again, as the basis finds the same vector once more.
            if residual <= limits[lane] or residuals[lane] <= min(residual, rounded):
                busy.remove(lane)
            if residual < residuals[lane]:
                residuals[lane], mixes[lane] = residual, mix[:, 0]
        if not busy:
            break
        if steps > _MOST_STEPS:
            raise ConvergenceError(f"HITS does not converge in {steps:,} steps: loosen --tol.")

    steps = max(map(len, mixes.values()))
    weights = np.stack([np.pad(mixes[lane], (0, steps - len(mixes[lane]))) for lane in range(LANES)], axis=1)
    vectors = basis if len(basis) >= steps else (vector for vector, _, _ in _lanczos(matrix, start))
    leading = np.zeros_like(start)
    for weight, vector in zip(weights, vectors, strict=False):
        leading += weight * vector
    leading *= np.sign(leading.sum(axis=0))
    leading[leading <= 100 * np.maximum(limits, residuals)] = 0
    return leading, np.array([len(mixes[lane]) for lane in range(LANES)])


def _lanczos(matrix: Product, start: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each vector of the basis, with its items of the tridiagonal matrix. A lane whose basis is whole gets zeros."""
    image, vector = start, np.zeros_like(start)
    beside = np.sqrt(_dots(image, image))
    while True:
        stop_if_abandoned()
        before, vector = vector, image / np.where(beside > 0, beside, np.inf)
        image = matrix(vector) - beside * before
        diagonal = _dots(image, vector)
        image -= diagonal * vector
        beside = np.sqrt(_dots(image, image))
        beside[beside <= 1e-14 * diagonal] = 0
        yield vector, diagonal, beside


def _dots(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", one, other)  # einsum starts no BLAS threads beside the task's own
