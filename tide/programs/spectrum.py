"""How fast walks multiply in a graph, which is its spectral radius, and its mean weight.

The radius is estimated by a fixed number of steps of power iteration from equal values. So the estimate moves smoothly
with the graph, and is the same whatever the engine, the plan, the seed or the batch before.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tide.analysis.lanes import Lanes, Values
from tide.kernels.sweep import Vertex
from tide.programs.program import Program
from tide.programs.starting import iterate

POWER_STEPS, _MEASURED = 10, 4  # the growth is that of the last few, so that cycles of two or four steps do not sway it


class Spectrum(NamedTuple):
    """Each is one number, or has an item for each lane."""

    radius: np.ndarray
    mean_weight: np.ndarray


class _Power(Program):
    """The state is scaled to length 1 as it is multiplied, so what is pooled is the square of a step's growth."""

    def initial(self, vertex: Vertex) -> float:
        return 1.0

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        return total / vertex.pooled**0.5 if vertex.pooled > 0 else total

    def pool(self, state: float, vertex: Vertex) -> float:
        return state * state


def lane_spectrum(bulk: Lanes[Values]) -> Spectrum:
    """That of each lane."""
    counted = bulk.unweighted()
    iteration = iterate(bulk, _Power(), dtype=np.float32 if counted is bulk else np.float64)
    growth, totals = [], []
    for _ in range(POWER_STEPS):
        iteration.step()
        growth.append(np.sqrt(iteration.pooled))
        totals.append(iteration.mass)
    if counted is bulk:
        return spectrum_from(growth, totals[0], totals[0])
    iteration = iterate(counted, _Power(), dtype=np.float64)
    iteration.step()
    return spectrum_from(growth, totals[0], iteration.mass)


def spectrum_from(growth: Sequence[ArrayLike], total: np.ndarray, count: np.ndarray) -> Spectrum:
    """From each step's growth, and the sums of the edges with and without their weights."""
    radius = np.prod(np.power(np.array(growth[-_MEASURED:]), 1 / _MEASURED), axis=0)
    return Spectrum(np.asarray(radius), np.where(total > 0, total, 1) / np.where(total > 0, count, 1))
