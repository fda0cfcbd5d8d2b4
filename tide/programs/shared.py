"""One bulk set on several cores, for when there are more cores than sets."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from tide.engines.threads import cores, in_threads
from tide.kernels import sweep as kernels
from tide.kernels.lanes import rows
from tide.programs.sweeps import Sweeps

_STAGES = 8
_ROW_COST = 6  # in edges


class SharedSweeps(Sweeps):
    """A step runs in stages, each shared among the threads. A stage's messages are sent only when it ends, so that
    updating in place keeps most of its gain and the result does not depend on the threads' timing."""

    def _call(self, mode: int, visited: np.ndarray, limit: float, passes: int = 1) -> int:
        if passes > 1:  # over a few slow vertices
            return super()._call(mode, visited, limit, passes)
        in_place = self._inbox is self._outbox
        boxes = self.state, self._inbox, self._waiting if in_place else self._outbox

        def share(span: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            own, floats, sums = visited[slice(*span)], self._floats.copy(), np.zeros_like(self._sums)
            scratch = np.zeros_like(self._cells), floats, self._ids.copy(), sums
            moved = self._sweep(
                self._options, mode, self._edges, self._facts, *boxes, own, self._grace, 1, limit, *scratch
            )
            return own[:moved], floats[kernels.WORST], sums

        shares: list[tuple[np.ndarray, ...]] = []
        for cuts in self._cuts:
            shares += in_threads(share, pairwise(cuts))
            if in_place:
                list(in_threads(self._send, pairwise(cuts)))
        moved, worst, sums = zip(*shares, strict=True)
        self._floats[kernels.WORST], self._sums[:] = np.max(worst, axis=0), np.sum(sums, axis=0)
        visited[: sum(map(len, moved))] = np.concatenate(moved)
        return sum(map(len, moved))

    def _send(self, span: tuple[int, int]) -> None:
        self._inbox[slice(*span)] = self._waiting[slice(*span)]

    @cached_property
    def _waiting(self) -> np.ndarray:
        return rows(len(self.bulk), self._inbox.dtype)

    @cached_property
    def _cuts(self) -> list[list[int]]:
        """For each stage, the rows that divide it into equal shares of work."""
        work, width = self.bulk.indptr + _ROW_COST * np.arange(len(self.bulk) + 1), cores()
        cuts = work.searchsorted(np.linspace(0, work[-1], _STAGES * width + 1)).tolist()
        return [cuts[stage * width : (stage + 1) * width + 1] for stage in range(_STAGES)]
