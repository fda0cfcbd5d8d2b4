"""Iterating a vertex program over one bulk set in this task, with one sweep of the kernel for each step."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tide.engines.threads import stop_if_abandoned
from tide.graph.bulk import BulkSet
from tide.graph.weighted import WeightedGraph
from tide.kernels import sweep as kernels
from tide.kernels.lanes import LANES, rows
from tide.programs.iteration import Iteration
from tide.programs.program import Program, code_of, options_of, vertex_ids

_FEW_EDGES = 0.1  # of all
_LOCAL_PASSES = 100  # the most that the slow vertices get between two full steps
_PLAIN_STEPS = 3  # which are often enough, and several times as quick as steps out of order


class KernelIteration(Iteration[np.ndarray]):
    """An iteration in this task: the program's compiled sweep, and the arrays that it works in."""

    def __init__(
        self, bulk: BulkSet | WeightedGraph, program: Program, dtype: DTypeLike | None, lane_values: ArrayLike
    ) -> None:
        super().__init__(bulk, program, dtype)
        code, options, real = code_of(program), options_of(program), self.real
        self._reads = reads = code.facts
        shape = program.combine, program.edge, type(program).pool is not Program.pool
        self._sweep = kernels.compile_sweep(code.functions, tuple(options), *shape, frozenset(reads), code.cached)
        self._options = tuple(real(v) if isinstance(v, float) else v for v in options.values())
        # Built-in programs read self-loops only as a short cut, which is not worth a pass where they are rare.
        looped = "loops" in reads and (not code.cached or bulk.aggregate.has_many_loops)
        self._facts: tuple[np.ndarray, ...] = (
            bulk.present,
            vertex_ids(bulk.aggregate) if "id" in reads else np.empty(0, np.int64),
            bulk.in_degree().astype(real, copy=False) if "in_degree" in reads else np.empty((0, LANES), real),
            bulk.out_degree().astype(real, copy=False) if "out_degree" in reads else np.empty((0, LANES), real),
            np.array(program.values(bulk), real) if "value" in reads else np.empty(0, real),
            bulk.loop_degree().astype(real, copy=False) if looped else np.empty((0, LANES), real),
        )
        self._cells = rows(3 * kernels.GROUP, self.dtype, zeroed=True).reshape(3, -1)
        self._floats = rows((kernels.WORST + 1) * kernels.GROUP, real).reshape(-1, kernels.CELLS)
        self._floats[:] = np.nan  # so that a fact which was not seen to be read cannot pass for a right one
        self._floats[kernels.LOOPS] = self._floats[kernels.SCALE] = 0
        self._ids = np.zeros(kernels.CELLS + kernels.GROUP, np.int64)
        self._sums = np.zeros((2, kernels.CELLS))
        self._by_lane = self._floats.reshape(-1, kernels.GROUP, LANES)
        self._by_lane[kernels.COUNT], self._by_lane[kernels.LANE_VALUE] = bulk.sizes, lane_values
        self._sizes, self._tiny = np.maximum(bulk.sizes, 1), float(np.finfo(real).tiny)
        self.mass, self.pooled = np.zeros((2, len(bulk.sizes)))

    @abstractmethod
    def _pass(self, mode: int) -> None:
        """Pass over all the vertices once, after `_begin_pass`."""

    def _step(self, pooled: np.ndarray) -> float:
        self._by_lane[kernels.POOLED] = pooled
        self._pass(kernels.UPDATE)
        return float(self._floats[kernels.WORST].max())

    def _begin_pass(self) -> None:
        stop_if_abandoned()
        self._by_lane[kernels.FLOOR] = 1 if self._exact else np.maximum(self.mass / self._sizes, self._tiny)
        self._floats[kernels.WORST] = self._sums[:] = 0


class Sweeps(KernelIteration):
    """Vertices are visited by number, and after the first few steps in the `order`, if one is given."""

    def __init__(
        self,
        bulk: BulkSet,
        program: Program,
        start: np.ndarray | None = None,
        dtype: DTypeLike | None = None,
        lane_values: ArrayLike = 0.0,
        order: np.ndarray | None = None,
    ) -> None:
        super().__init__(bulk, program, dtype, lane_values)
        self.bulk, dtype = bulk, self.dtype
        self._edges = bulk.indptr, bulk.src, bulk.mask, bulk.weights(dtype), bulk.from_outside(dtype)
        if (scales := bulk.lane_scales) is not None:
            self._by_lane[kernels.SCALE] = scales
        self._grace = np.zeros(len(bulk) + 1, np.int8)
        if start is not None and start.shape[1] == LANES:
            self.state = start.astype(dtype, copy=False)
        else:
            self.state = rows(len(bulk), dtype)
            self.state[:] = 0 if start is None else start
        self._inbox = rows(len(bulk), dtype)
        self._outbox = self._inbox if program.in_place else rows(len(bulk), dtype)
        self._everyone = np.arange(len(bulk), dtype=np.uint32)
        self._order = self._everyone if order is None else order
        self.moving = self._everyone
        self._pass(kernels.INITIAL if start is None else kernels.RESUME)

    @property
    def _full_steps_pay(self) -> bool:
        """They read memory in order, and so are the better buy while they halve a moving set that has many edges."""
        halved = 2 * len(self.moving) < len(self._moved)
        indptr = self.bulk.indptr
        return halved and (indptr[1:][self.moving] - indptr[self.moving]).sum() > _FEW_EDGES * len(self.bulk.mask)

    def count_moving(self) -> int:
        return len(self.moving)

    def copy_of_state(self) -> np.ndarray:
        copy = rows(len(self.state), self.state.dtype)
        copy[:] = self.state
        return copy

    def settle_slow_vertices(self, change: float | None = None) -> None:
        if not self.few_move or self._full_steps_pay:
            return
        if len(self._moved) <= 4 * len(self.moving) + 64:
            self._grace[self._moved] = kernels.GRACE
        slow = np.flatnonzero(self._grace).astype(np.uint32)
        self._call(kernels.UPDATE, slow, (change or self.allowed_change) / 2, _LOCAL_PASSES)

    def _pass(self, mode: int) -> None:
        self._begin_pass()
        self._moved, self._grace[:] = self.moving, 0
        self.moving = self._visit(mode)
        self._inbox, self._outbox = self._outbox, self._inbox
        self.mass, self.pooled = self._sums.reshape(2, kernels.GROUP, LANES).sum(axis=1)

    def _visit(self, mode: int) -> np.ndarray:
        """Pass over the vertices once, and list those that moved."""
        visited = (self._everyone if self.steps <= _PLAIN_STEPS else self._order).copy()
        return visited[: self._call(mode, visited, self.allowed_change)]

    def _call(self, mode: int, visited: np.ndarray, limit: float, passes: int = 1) -> int:
        boxes, scratch = (self.state, self._inbox, self._outbox), (self._cells, self._floats, self._ids, self._sums)
        graph = self._edges, self._facts
        return self._sweep(self._options, mode, *graph, *boxes, visited, self._grace, passes, limit, *scratch)
