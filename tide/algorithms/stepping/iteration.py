"""Driving a vertex program over one bulk set, and knowing when it has settled."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tide.engines.threads import cores, stop_if_abandoned
from tide.graph.bulk import BulkSet
from tide.kernels import sweep as kernels
from tide.kernels.folding import Edges
from tide.kernels.lanes import LANES, rows

if TYPE_CHECKING:
    from tide.algorithms.program import VertexProgram

WORTH_SHARING = 1 << 22  # edges in a bulk set, from which spare cores help with it
_MARGIN = 0.7  # of `tol`, which leaves room for rounding and for scaling the result
_FEW = 0.35  # the share of the vertices up to which the unsettled ones are iterated by themselves
_FEW_EDGES = 0.1  # of all
_LOCAL_PASSES = 4, 4, 8, 84  # those that still move are folded before each run of passes
_FOLDING_ROUNDS = 3  # a folded sum rounds differently from a full step's, so the last word must not be its
_PLAIN_STEPS = 3  # which are often enough, and several times as quick as steps out of order
_SPARSE = 0.7  # the share of the vertices with an edge in, below which the others are left to rest


def iterate(
    program: VertexProgram, bulk: BulkSet, start: Any = None, dtype: Any = None, lane_values: Any = 0.0
) -> Iteration:
    """An iteration in this task, or in supersteps if the bulk sets are split into blocks.

    The program sees each lane's item of `lane_values` as `vertex.lane_value`.
    """
    if not isinstance(bulk, BulkSet):
        from tide.algorithms.stepping.supersteps import Supersteps

        return Supersteps(program, bulk, start, dtype, lane_values)
    if program.in_place and (order := bulk.aggregate.along_chains(bulk.direction)) is not None:
        return Iteration(program, bulk, start, dtype, lane_values, order)
    if cores() > 1 and len(bulk.mask) >= WORTH_SHARING:
        from tide.algorithms.stepping.shared import SharedIteration

        return SharedIteration(program, bulk, start, dtype, lane_values)
    if program.settles_at_once and len(bulk.receivers) < _SPARSE * len(bulk):
        from tide.algorithms.stepping.sparse import SparseIteration

        return SparseIteration(program, bulk, start, dtype, lane_values)
    return Iteration(program, bulk, start, dtype, lane_values)


class Iteration:
    """The state of a program in all 16 lanes. `mass` and `pooled` are each lane's sums after the last step.

    Vertices are visited by number, and after the first few steps in the `order`, if one is given.
    """

    def __init__(
        self,
        program: VertexProgram,
        bulk: BulkSet,
        start: Any = None,
        dtype: Any = None,
        lane_values: Any = 0.0,
        order: Any = None,
    ) -> None:
        self.program, self.bulk = program, bulk
        dtype = np.dtype(dtype or program.precision(bulk))
        real: Any = np.dtype(np.float32 if dtype == np.float32 else np.float64)
        code, reads = program.code, program.code.reads
        options = program.options
        shape = program.combine, program.edge, program.pools
        self._sweep = kernels.compile_sweep(code.functions, tuple(options), *shape, code.cached)
        self._options = tuple(real.type(v) if isinstance(v, float) else v for v in options.values())
        self._edges = Edges.whole(bulk.indptr, bulk.src, bulk.mask, bulk.weights(dtype), dtype)
        self._folds = _FOLDING_ROUNDS if program.combine == "sum" and program.edge != "add" else 0
        # Built-in programs read self-loops only as a short cut, which is not worth a pass where they are rare.
        looped = "loops" in reads and (not code.cached or bulk.aggregate.has_many_loops)
        self._facts = (
            bulk.present,
            program.ids(bulk) if "id" in reads else np.empty(0, np.int64),
            bulk.in_degree().astype(real, copy=False) if "in_degree" in reads else np.empty((0, LANES), real),
            bulk.out_degree().astype(real, copy=False) if "out_degree" in reads else np.empty((0, LANES), real),
            np.array(program.values(bulk), real) if "value" in reads else np.empty(0, real),
            bulk.loop_degree().astype(real, copy=False) if looped else np.empty((0, LANES), real),
        )
        self._cells = rows(3 * kernels.GROUP, dtype, zeroed=True).reshape(3, -1)
        self._floats = rows((kernels.WORST + 1) * kernels.GROUP, real).reshape(-1, kernels.CELLS)
        self._floats[:] = np.nan  # so that a fact which was not seen to be read cannot pass for a right one
        self._floats[kernels.LOOPS] = 0
        self._grace = np.zeros(len(bulk) + 1, np.int8)
        self._ids = np.zeros(kernels.CELLS + kernels.GROUP, np.int64)
        self._sums = np.zeros((2, kernels.CELLS))
        self._by_lane = self._floats.reshape(-1, kernels.GROUP, LANES)
        self._by_lane[kernels.COUNT], self._by_lane[kernels.LANE_VALUE] = bulk.sizes, lane_values
        self._tiny, self._noise = float(np.finfo(real).tiny), 4 * float(np.finfo(real).eps)
        self._exact = dtype.kind == "i" or program.combine != "sum"
        self.state = rows(len(bulk), dtype, zeroed=True) if start is None else start.astype(dtype, copy=False)
        self._inbox = rows(len(bulk), dtype)
        self._outbox = self._inbox if program.in_place else rows(len(bulk), dtype)
        self._everyone = np.arange(len(bulk), dtype=np.uint32)
        self._order = self._everyone if order is None else order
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
        rate = self.program.contraction or max(0.5, self.ratio)
        return max(self._noise, _MARGIN * self.program.tol * (1 - rate) / rate if rate < 1 else 0.0)

    @property
    def settled(self) -> bool:
        return self.change <= self.allowed_change

    @property
    def few_move(self) -> bool:
        return len(self.moving) <= _FEW * len(self.bulk)

    @property
    def _full_steps_pay(self) -> bool:
        """They read memory in order, and so are the better buy while they halve a moving set that has many edges."""
        halved = 2 * len(self.moving) < len(self._moved)
        return halved and self._edges.count(self.moving) > _FEW_EDGES * len(self.bulk.mask)

    def copy_of_state(self) -> Any:
        copy = rows(len(self.state), self.state.dtype)
        copy[:] = self.state
        return copy

    def step(self, pooled: np.ndarray | None = None) -> None:
        """One step of every vertex, with the last step's pooled sums unless others are given."""
        before = self.change
        self._by_lane[kernels.POOLED] = self.pooled if pooled is None else pooled
        self._pass(kernels.UPDATE)
        self.steps, self.change = self.steps + 1, float(self._floats[kernels.WORST].max())
        self.ratio = self.change / before if 0 < before < math.inf else math.inf

    def settle_stragglers(self, change: float | None = None) -> None:
        """If few vertices still move, as in a small closed cycle, iterate just those. The next step checks them."""
        if not self.few_move or self._full_steps_pay:
            return
        if len(self._moved) <= 4 * len(self.moving) + 64:
            self._grace[self._moved] = kernels.GRACE
        few, edges = np.flatnonzero(self._grace).astype(np.uint32), self._edges
        self._folds -= 1
        for passes in _LOCAL_PASSES:
            if len(few):
                edges = edges.folded(few, self._grace, self._inbox) if self._folds >= 0 else edges
                few = few[: self._call(kernels.UPDATE, few, (change or self.allowed_change) / 2, passes, edges)]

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
        self._moved, self._grace[:] = self.moving, 0
        self.moving = self._visit(mode)
        self._inbox, self._outbox = self._outbox, self._inbox
        self.mass, self.pooled = self._sums.reshape(2, kernels.GROUP, LANES).sum(axis=1)

    def _visit(self, mode: int) -> np.ndarray:
        """Pass over the vertices once, and list those that moved."""
        visited = (self._everyone if self.steps < _PLAIN_STEPS else self._order).copy()
        return visited[: self._call(mode, visited, self.allowed_change)]

    def _call(self, mode: int, visited: np.ndarray, limit: float, passes: int = 1, edges: Edges | None = None) -> int:
        boxes, scratch = (self.state, self._inbox, self._outbox), (self._cells, self._floats, self._ids, self._sums)
        graph = tuple(edges or self._edges), self._facts
        return self._sweep(self._options, mode, *graph, *boxes, visited, self._grace, passes, limit, *scratch)
