"""Iterating a vertex program over one weighted graph, with a product of the graph and a vector for each step.

The program's own functions run in the same kernel as for a bulk set. It takes 16 consecutive vertices for the lanes of
one row, and that row has one edge, from the row of their totals.
"""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tide.graph.weighted import WeightedGraph
from tide.kernels import sweep as kernels
from tide.kernels.lanes import AHEAD, LANES, pack, rows
from tide.programs.program import Program
from tide.programs.sweeps import KernelIteration


class VectorSweeps(KernelIteration):
    """Steps are synchronous, and visit every vertex."""

    def __init__(
        self,
        graph: WeightedGraph,
        program: Program,
        start: np.ndarray | None = None,
        dtype: DTypeLike | None = None,
        lane_values: ArrayLike = 0.0,
    ) -> None:
        super().__init__(graph, program, dtype, lane_values)
        self._graph, count = graph, -(-len(graph) // LANES)
        present, ids, in_degree, out_degree, values, loops = (_in_rows(fact, count) for fact in self._facts)
        self._facts = pack(present != 0), ids.ravel(), in_degree, out_degree, values.ravel(), loops
        self._edges = (
            np.arange(count + 1),
            np.arange(count + AHEAD, dtype=np.uint32),
            np.full(count, 0xFFFF, "u2"),
            None,
            np.empty((0, LANES), self.dtype),
        )
        self._rows, self._totals = rows(count, self.dtype, zeroed=True), rows(count, self.dtype, zeroed=True)
        self.state = self._rows.reshape(-1, 1)[: len(graph)]
        self.state[:] = 0 if start is None else start
        self._sent = rows(1 + count, self.dtype, zeroed=True)  # the last item of the first row is for code 0
        self._pass(kernels.INITIAL if start is None else kernels.RESUME)

    def count_moving(self) -> int:
        return self._vertices  # they are not told apart

    def settle_slow_vertices(self, change: float | None = None) -> None:
        """Nothing is done, since there are no rows by which to reach the edges of a few vertices."""

    def copy_of_state(self) -> np.ndarray:
        return self.state  # which another iteration copies

    def _pass(self, mode: int) -> None:
        self._begin_pass()
        size, count = len(self.state), len(self._rows)
        if mode == kernels.UPDATE:
            self._totals.reshape(-1, 1)[:size] = self._graph.receive(self._sent.ravel()[LANES - 1 :])
        boxes, visits = (
            (self._rows, self._totals, self._sent[1:]),
            (np.arange(count, dtype="u4"), np.zeros(count, "i1")),
        )
        scratch = self._cells, self._floats, self._ids, self._sums
        self._sweep(self._options, mode, self._edges, self._facts, *boxes, *visits, 1, np.inf, *scratch)
        self.mass, self.pooled = self._sums.sum(axis=1, keepdims=True)


def _in_rows(values: np.ndarray, count: int) -> np.ndarray:
    """An item for each vertex, or none at all, as `count` rows of 16."""
    if not len(values):
        return values.reshape(0, LANES)
    return np.pad(values.ravel(), (0, count * LANES - len(values))).reshape(count, LANES)
