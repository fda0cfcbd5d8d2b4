"""A bulk set in which many vertices receive nothing, as most accounts that mention others are never mentioned."""

import numpy as np

from tide.kernels import sweep as kernels
from tide.programs.sweeps import Sweeps


class SparseSweeps(Sweeps):
    """Those vertices go first, and then rest while the pooled sums stay as they are. That is sound only for a
    program whose update of such a vertex `settles_at_once`."""

    _rested: tuple[np.ndarray, np.ndarray] | None = None  # the pooled sums that they saw, and their own sums

    def _visit(self, mode: int) -> np.ndarray:
        pooled, pools = self._by_lane[kernels.POOLED, 0].copy(), "pooled" in self._reads
        if self._rested and not (pools and (self._rested[0] != pooled).any()):
            self._sums[:] = self._rested[1]
        else:
            theirs = kernels.UPDATE if mode == kernels.RESUME and not pools else mode
            self._call(theirs, self.bulk.non_receivers.copy(), np.inf)
            self._rested = (pooled, self._sums.copy()) if theirs == kernels.UPDATE else None
        visited = self.bulk.receivers.copy()
        return visited[: self._call(mode, visited, self.allowed_change)]
