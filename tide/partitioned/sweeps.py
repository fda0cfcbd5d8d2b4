"""An iteration of some rows whose edges also read messages from elsewhere."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tide.graph.bulk import BulkSet
from tide.kernels import blocks, sweep
from tide.kernels.lanes import rows
from tide.programs.program import Program
from tide.programs.sweeps import Sweeps


@dataclass(frozen=True, eq=False)
class SetProgress:
    """Where the whole iteration stands in one set: the change that is small enough, and its lanes' sizes and sums.

    The last step was taken with the pooled sums `before`, and the next is taken with `pooled`.
    """

    limit: float
    sizes: np.ndarray
    mass: np.ndarray
    before: np.ndarray
    pooled: np.ndarray
    lane_values: np.ndarray


@dataclass(frozen=True, eq=False)
class BlockRows(BulkSet):
    """Rows of a bulk set. Their `degrees` are given, since their edges are not all here."""

    degrees: dict[str, np.ndarray]

    def in_degree(self) -> np.ndarray:
        return self.degrees["in_degree"]

    def out_degree(self) -> np.ndarray:
        return self.degrees["out_degree"]


class BlockSweeps(Sweeps):
    """The rows of `inbox` beyond the block's own hold what was heard from elsewhere."""

    _full_steps_pay = False  # there are just a few between supersteps, which cost far more

    def __init__(
        self, program: Program, own_rows: BlockRows, start: np.ndarray | None, inbox: np.ndarray, progress: SetProgress
    ) -> None:
        self._given, self._progress = inbox, progress
        super().__init__(own_rows, program, start, inbox.dtype, progress.lane_values)

    @property
    def allowed_change(self) -> float:
        return self._progress.limit

    @property
    def messages(self) -> np.ndarray:
        """What the rows send after the last step."""
        return self._inbox

    def advance(self, extra: int, only_for_few: bool = False) -> None:
        """Take a step, and up to `extra` more while they change something; or, `only_for_few`, just a few rows."""
        self.step(self._progress.pooled)
        for _ in range(extra):
            if self.settled or self.overflowed or (only_for_few and not self.few_move):
                return
            self.settle_slow_vertices()
            self.step(self._progress.pooled)

    def changes(self, old: np.ndarray) -> np.ndarray:
        """Each row's change from an older state, in the terms of `change`."""
        changes = np.empty(len(old), self._by_lane.dtype)
        blocks.measure_changes(old, self.state, self._by_lane[sweep.FLOOR, 0], changes)
        return changes

    def received(self, indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, weight: Any) -> np.ndarray:
        """What other rows would receive now."""
        totals, program = rows(len(indptr) - 1, self.state.dtype), self.program
        how = blocks.COMBINES.index(program.combine), program.edge == "add"
        blocks.combine_rows(*how, self._inbox, indptr, src, mask, weight, totals)
        return totals

    def _pass(self, mode: int) -> None:
        if mode != sweep.UPDATE:  # the first pass, whose messages the first step reads
            self._outbox = self._given
            self._inbox = self._given if self.program.in_place else self._inbox
            self._by_lane[sweep.COUNT], self._by_lane[sweep.POOLED] = self._progress.sizes, self._progress.before
        self.mass = self._progress.mass
        super()._pass(mode)


def linked_weights(program: Program, weight: Any, count: int, links: np.ndarray, dtype: Any) -> Any:
    """The weights of `count` edges, among which the `links` must pass their messages on unchanged."""
    if weight is None and program.edge != "add":
        return None
    weight = np.ones(count, dtype) if weight is None else weight.astype(dtype)
    weight[links] = program.edge != "add"
    return weight
