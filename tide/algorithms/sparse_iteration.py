"""A bulk set in which many vertices receive nothing, as most accounts that mention others are never mentioned."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from tide.algorithms.iteration import Iteration
from tide.kernels import sweep as kernels


class SparseIteration(Iteration):
    """Those vertices go first, and then rest while the pooled sums stay as they are. That is sound only for a
    program whose update of such a vertex `settles_at_once`."""

    _rested: tuple[np.ndarray, np.ndarray] | None = None  # the pooled sums that they saw, and their own sums

    def _visit(self, mode: int) -> np.ndarray:
        (resting, fed), pooled = self._split, self._by_lane[kernels.POOLED, 0].copy()
        if self._rested and ("pooled" not in self.program.code.reads or (self._rested[0] == pooled).all()):
            self._sums[:] = self._rested[1]
        else:
            self._call(mode, resting.copy(), 1, np.inf)
            self._rested = (pooled, self._sums.copy()) if mode == kernels.UPDATE else None
        visited = fed.copy()
        return visited[: self._call(mode, visited, 1, self.allowed_change)]

    @cached_property
    def _split(self) -> tuple[np.ndarray, np.ndarray]:
        fed = self.bulk.indptr[1:] > self.bulk.indptr[:-1]
        return self._everyone[~fed], self._everyone[fed]
