"""Stepping a vertex program, and knowing when it has settled. `Sweeps` and `Supersteps` take the steps."""

import math
from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import DTypeLike

from tide.analysis.lanes import Lanes, Values, VertexValues
from tide.programs.program import Program, state_type

_MARGIN = 0.7  # of `tol`, which leaves room for rounding and for scaling the result
_FEW = 0.35  # the share of the vertices up to which the unsettled ones are iterated by themselves


class Iteration[Values: VertexValues](ABC):
    """A program on its way to its final `state`."""

    state: Values
    mass: np.ndarray  # each lane's sum of the magnitudes of its states, after the last step
    pooled: np.ndarray  # each lane's sum of `Program.pool`, after the last step

    def __init__(self, bulk: Lanes[Values], program: Program, dtype: DTypeLike | None) -> None:
        self.program, self.dtype, self._vertices = program, np.dtype(dtype or state_type(program, bulk)), len(bulk)
        self.real: type[np.floating] = np.float32 if self.dtype == np.float32 else np.float64
        self._exact = self.dtype.kind == "i" or program.combine != "sum"  # whether it comes to rest exactly
        self._noise = 4 * float(np.finfo(self.real).eps)
        self.steps, self.change = 0, math.inf
        self._ratios: list[float] = []  # of the last changes, each to the one before

    @abstractmethod
    def _step(self, pooled: np.ndarray) -> float:
        """Update every vertex, and return the greatest relative change."""

    @abstractmethod
    def count_moving(self) -> int:
        """How many vertices changed by more than `allowed_change` in the last step."""

    @abstractmethod
    def settle_slow_vertices(self, change: float | None = None) -> None:
        """If few vertices still move, as in a small closed cycle, iterate just those. The next step checks them."""

    @abstractmethod
    def copy_of_state(self) -> Values:
        """The state, for another iteration to start from."""

    def step(self, pooled: np.ndarray | None = None) -> None:
        """Take one step of every vertex, with the last step's pooled sums unless others are given."""
        self.steps, before = self.steps + 1, self.change
        self.change = self._step(self.pooled if pooled is None else pooled)
        self._ratios = [*self._ratios[-1:], self.change / before] if 0 < before < math.inf else []

    def settle(self, most: int) -> bool:
        """Step until the state has settled, and say so; or until it overflows or has had `most` steps."""
        fixed = self.program.steps
        while self.steps < (most if fixed is None else fixed) and not self.overflowed:
            self.step()
            if self.settled and fixed is None:
                return not self.overflowed
        return False

    @property
    def overflowed(self) -> bool:
        return not self._exact and not np.isfinite(self.mass).all()

    @property
    def ratio(self) -> float:
        """How fast the changes shrink: the worse of the last two steps, which differ much round a cycle of two."""
        return max(self._ratios, default=math.inf)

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
        return self.count_moving() <= _FEW * self._vertices
