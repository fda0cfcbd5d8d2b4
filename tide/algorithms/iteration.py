"""Driving a vertex program over one bulk set, and knowing when it has settled."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tide.engines.threads import stop_if_abandoned
from tide.graph.bulk import BulkSet
from tide.kernels import sweep as kernels
from tide.kernels.lanes import LANES, rows

if TYPE_CHECKING:
    from tide.algorithms.program import VertexProgram

_MARGIN = 0.7  # of `tol`, which leaves room for rounding and for scaling the result
_FEW = 0.25  # the share of the vertices up to which the unsettled ones are iterated by themselves
_LOCAL_PASSES = 100


def iterate(program: VertexProgram, bulk: BulkSet, start: Any = None, dtype: Any = None) -> Iteration:
    """An iteration in this task, or in supersteps if the bulk sets are split into blocks."""
    if isinstance(bulk, BulkSet):
        return Iteration(program, bulk, start, dtype)
    from tide.algorithms.supersteps import Supersteps

    return Supersteps(program, bulk, start, dtype)


class Iteration:
    """The state of a program in all 16 lanes. `mass` and `pooled` are each lane's sums after the last step."""

    def __init__(
        self, program: VertexProgram, bulk: BulkSet, start: np.ndarray | None = None, dtype: Any = None
    ) -> None:
        self.program, self.bulk = program, bulk
        dtype = np.dtype(dtype or program.precision(bulk))
        real: Any = np.dtype(np.float32 if dtype == np.float32 else np.float64)
        functions = tuple(getattr(type(program), name) for name in ("initial", "message", "update", "pool"))
        reads = {name for function in functions for name in function.__code__.co_names}
        cached = all(function.__module__.startswith("tide.") for function in functions)
        self._sweep = kernels.compile_sweep(functions, tuple(program.options), program.combine, program.edge, cached)
        self._options = tuple(real.type(v) if isinstance(v, float) else v for v in program.options.values())
        self._edges = bulk.indptr, bulk.src, bulk.mask, bulk.weights(dtype)
        self._facts = (
            bulk.present,
            bulk.aggregate.order if "id" in reads else np.empty(0, np.uint32),
            bulk.in_degree().astype(real, copy=False) if "in_degree" in reads else np.empty((0, LANES), real),
            bulk.out_degree().astype(real, copy=False) if "out_degree" in reads else np.empty((0, LANES), real),
            np.array(program.values(bulk), real) if "value" in reads else np.empty(0, real),
        )
        self._cells = rows(3 * kernels.GROUP, dtype, zeroed=True).reshape(3, -1)
        self._floats = rows((kernels.WORST + 1) * kernels.GROUP, real).reshape(-1, kernels.CELLS)
        self._floats[:] = np.nan  # so that a fact which was not seen to be read cannot pass for a right one
        self._ids = np.zeros(kernels.CELLS, np.int64)
        self._sums = np.zeros((2, kernels.CELLS))
        self._by_lane = self._floats.reshape(-1, kernels.GROUP, LANES)
        self._by_lane[kernels.COUNT] = bulk.sizes
        self._tiny, self._noise = float(np.finfo(real).tiny), 4 * float(np.finfo(real).eps)
        self._exact = dtype.kind == "i" or program.combine != "sum"
        self.state = rows(len(bulk), dtype, zeroed=True) if start is None else start.astype(dtype, copy=False)
        self._inbox = rows(len(bulk), dtype)
        self._outbox = self._inbox if program.in_place else rows(len(bulk), dtype)
        self._everyone = np.arange(len(bulk), dtype=np.uint32)
        self.steps, self.change, self.ratio = 0, math.inf, math.inf
        self.mass, self.pooled, self.moving = np.zeros(LANES), np.zeros(LANES), self._everyone
        self._pass(kernels.INITIAL if start is None else kernels.RESUME)

    @property
    def overflowed(self) -> bool:
        return not self._exact and not np.isfinite(self.mass).all()

    @property
    def allowed_change(self) -> float:
        """The change in a step that leaves an error within `tol`: the error is r / (1 - r) times it, at rate r."""
        if self._exact:
            return 0.0
        rate = self.program.rate or max(0.5, self.ratio)
        return max(self._noise, _MARGIN * self.program.tol * (1 - rate) / rate if rate < 1 else 0.0)

    @property
    def settled(self) -> bool:
        return self.change <= self.allowed_change

    def step(self, pooled: np.ndarray | None = None) -> None:
        """One step of every vertex, with the last step's pooled sums unless others are given."""
        before = self.change
        self._by_lane[kernels.POOLED] = self.pooled if pooled is None else pooled
        self._pass(kernels.UPDATE)
        self.steps, self.change = self.steps + 1, float(self._floats[kernels.WORST].max())
        self.ratio = self.change / before if 0 < before < math.inf else math.inf

    def settle_stragglers(self) -> None:
        """If few vertices still move, as in a small closed cycle, iterate just those. The next step checks them."""
        if len(self.moving) <= _FEW * len(self.bulk):
            edges = self.bulk.indptr[self.moving + 1] - self.bulk.indptr[self.moving]
            few = self.moving if edges.sum() <= _FEW * len(self.bulk.mask) else self.moving[edges <= 4 * LANES]
            self._call(kernels.UPDATE, few, _LOCAL_PASSES, self.allowed_change / 4)

    def settle(self, most: int) -> bool:
        """Step until the state has settled, and say so; or until it overflows or has had `most` steps."""
        fixed = self.program.steps
        while self.steps < (most if fixed is None else fixed) and not self.overflowed:
            self.step()
            if self.settled and fixed is None:
                return not self.overflowed
        return False

    def _pass(self, mode: int) -> None:
        stop_if_abandoned()
        self._by_lane[kernels.FLOOR] = (
            1 if self._exact else np.maximum(self.mass / np.maximum(self.bulk.sizes, 1), self._tiny)
        )
        self._floats[kernels.WORST] = self._sums[:] = 0
        visited = self._everyone.copy()
        self.moving = visited[: self._call(mode, visited, 1, self.allowed_change / 2)]
        self._inbox, self._outbox = self._outbox, self._inbox
        self.mass, self.pooled = self._sums.reshape(2, kernels.GROUP, LANES).sum(axis=1)

    def _call(self, mode: int, visited: np.ndarray, passes: int, limit: float) -> int:
        boxes, scratch = (self.state, self._inbox, self._outbox), (self._cells, self._floats, self._ids, self._sums)
        return self._sweep(self._options, mode, self._edges, self._facts, *boxes, visited, passes, limit, *scratch)
