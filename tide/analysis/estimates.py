"""Means with their simulation error: how far they may be from what endlessly many samples would give."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy.special import stdtrit

from tide.kernels.lanes import LANES
from tide.kernels.memory import aligned
from tide.kernels.tallies import absorb, absorb_defined, merge_moments, ratio_estimates

_Z = 1.959964  # the normal distribution at 97.5%
_FEW_SETS = 3


@dataclass(frozen=True, eq=False)
class Estimates:
    """Arrays with an item for each vertex, or under an exact model `[vertices, 16]` ones.

    `columns` are further ones, with their items in the same order, row after row.
    """

    mean: np.ndarray
    stderr: np.ndarray
    low: np.ndarray
    high: np.ndarray
    columns: dict[str, pa.Array] = field(default_factory=dict)

    @classmethod
    def exact(cls, values: np.ndarray) -> Estimates:
        """Values that have no error."""
        return cls(values, np.broadcast_to(0.0, values.shape), values, values)

    @property
    def is_exact(self) -> bool:
        return self.low is self.high

    @classmethod
    def normal(cls, values: np.ndarray, stderr: np.ndarray, slack: np.ndarray | float = 0.0) -> Estimates:
        """Values that are never negative, each with a known standard error, and that may be higher still by `slack`."""
        return cls(values, stderr, (values - _Z * stderr).clip(0), values + _Z * stderr + slack)


class Moments:
    """The total of each row over the sets so far, and its sums of squares between their means and within them.

    Totals of counts are exact, so equal means stay equal however the sets were shared out, and rank by vertex.
    """

    def __init__(self, rows: int) -> None:
        self.sets = 0
        self.total, self.between, self.within = aligned(3 * rows, np.float64).reshape(3, rows)

    @property
    def mean(self) -> np.ndarray:
        return self.total / (self.sets * LANES)

    def add(self, values: np.ndarray) -> None:
        """Take in one set's `[rows, 16]` values."""
        one = Moments(len(values)) if self.sets else self
        absorb(_floats(values), one.total, one.between, one.within)
        one.sets = 1
        if one is not self:
            self.merge(one)

    def merge(self, other: Moments) -> None:
        """Take in other sets of the same rows."""
        merge_moments(*((each.sets, each.total, each.between, each.within) for each in (self, other)))
        self.sets += other.sets

    def estimates(self, unit: float, bounds: tuple[float, float]) -> Estimates:
        """95% intervals from the spread of the set means, or of the lanes if there is one set.

        That alone is too narrow where the sets happen to agree. So the error is at least a quarter of what
        independent lanes would give, and the interval is wider by what one unseen event, worth `unit`, would add.
        """
        count = self.sets * LANES
        variance = free = (self.within + LANES * self.between) / ((count - 1) * count)
        if self.sets > 1:
            variance = np.maximum(self.between / ((self.sets - 1) * self.sets), free / 16)
        return _intervals(self.mean, variance, free, self.sets, unit / count, bounds)


class PartialMoments:
    """Like `Moments`, over just the lanes in which a row's value is not NaN. The mean is then a ratio of two sums."""

    def __init__(self, rows: int) -> None:
        self.sets = 0
        self.sums = np.zeros((6, rows))

    @property
    def share(self) -> np.ndarray:
        """Of the lanes, those that have a value."""
        return self.sums[0] / (self.sets * LANES)

    def add(self, values: np.ndarray) -> None:
        self.sets += 1
        absorb_defined(_floats(values), self.sums)

    def merge(self, other: PartialMoments) -> None:
        self.sets, self.sums = self.sets + other.sets, self.sums + other.sums

    def estimates(self, unit: float, bounds: tuple[float, float]) -> Estimates:
        """NaN for a row that has no value in any lane.

        The lanes that have one may be just a few, with no spread to go by. So the interval allows for an unseen lane
        that differs by two units.
        """
        mean, variance, free, count = np.empty((4, self.sums.shape[1]))
        ratio_estimates(self.sums, self.sets, mean, variance, free, count)
        return _intervals(mean, variance, free, self.sets, 2 * unit / count, bounds)


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)


def _intervals(
    mean: np.ndarray,
    variance: np.ndarray,
    free: np.ndarray,
    sets: int,
    slack: np.ndarray | float,
    bounds: tuple[float, float],
) -> Estimates:
    """`free` is the variance that independent lanes would give. Stratified ones do no worse, so it caps the interval
    where too few sets would make theirs very wide."""
    stderr = np.sqrt(variance)
    reach = student_t(sets - 1 or LANES - 1) * stderr
    if 1 < sets <= _FEW_SETS:
        most = np.sqrt(free)
        stderr, reach = np.minimum(stderr, most), np.minimum(reach, student_t(sets * LANES - 1) * most)
    reach += slack
    mean = mean.clip(*bounds)  # which adjusted values can leave
    return Estimates(mean, stderr, (mean - reach).clip(*bounds), (mean + reach).clip(*bounds))


def student_t(freedom: int) -> float:
    """The 97.5% point of Student's t distribution."""
    return float(stdtrit(freedom, 0.975))
