"""Means with their simulation error: how far they may be from what endlessly many samples would give."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tide.kernels.lanes import LANES
from tide.kernels.moments import absorb

_T_FEW = (12.706205, 4.302653, 3.182446, 2.776445)  # Student's t at 97.5%, for 1 to 4 degrees of freedom


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays with an item for each row. `columns` are further ones, as NumPy or Arrow arrays."""

    mean: np.ndarray
    stderr: np.ndarray
    low: np.ndarray
    high: np.ndarray
    columns: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def exact(cls, values: np.ndarray, columns: dict[str, Any] | None = None) -> Estimates:
        values = np.asarray(values, np.float64)
        return cls(values, np.zeros(len(values)), values, values, columns or {})


class Moments:
    """The mean of each row over the sets so far, and its sums of squares between their means and within them."""

    def __init__(self, rows: int) -> None:
        self.sets = 0
        self.mean, self.between, self.within = np.zeros((3, rows))

    def add(self, values: np.ndarray) -> None:
        """Take in one set's `[rows, 16]` values."""
        self.sets += 1
        floats = values if values.dtype == np.float32 else values.astype(np.float64, copy=False)
        absorb(np.ascontiguousarray(floats), self.sets, self.mean, self.between, self.within)

    def merge(self, other: Moments) -> None:
        """Take in other sets of the same rows."""
        sets, step = self.sets + other.sets, other.mean - self.mean
        self.mean = self.mean + step * (other.sets / sets)
        self.between = self.between + other.between + step * step * (self.sets * other.sets / sets)
        self.sets, self.within = sets, self.within + other.within

    def estimates(self, unit: float, bounds: tuple[float, float]) -> Estimates:
        """95% intervals from the spread of the set means, or of the lanes if there is one set.

        That alone is too narrow where the sets happen to agree. So the error is at least a quarter of what
        independent lanes would give, and the interval is wider by what one unseen event, worth `unit`, would add.
        """
        count = self.sets * LANES
        variance = (self.within + LANES * self.between) / ((count - 1) * count)
        if self.sets > 1:
            variance = np.maximum(self.between / ((self.sets - 1) * self.sets), variance / 16)
        stderr = np.sqrt(variance)
        reach = student_t(self.sets - 1 or LANES - 1) * stderr + unit / count
        return Estimates(self.mean, stderr, (self.mean - reach).clip(*bounds), (self.mean + reach).clip(*bounds))


def student_t(freedom: int) -> float:
    """The 97.5% point, by Fisher's expansion, which is right to four figures and spares importing SciPy."""
    if freedom <= len(_T_FEW):
        return _T_FEW[freedom - 1]
    return float(np.polyval([1.589531, 2.555850, 2.822499, 2.372271, 1.959964], 1 / freedom))
