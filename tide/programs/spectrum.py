"""How fast walks multiply in a graph, which is its spectral radius, and its mean weight.

The radius is estimated by a fixed number of steps of power iteration from equal values. So the estimate moves smoothly
with the graph, and is the same whatever the engine, the plan, the seed or the batch before.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tide.analysis.lanes import Lanes, Values
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.expected import expected_log
from tide.graph.log import Log
from tide.graph.sampling import LIKELY
from tide.kernels.products import add_product
from tide.kernels.sweep import Vertex
from tide.programs.program import Program
from tide.programs.starting import iterate

_STEPS, _MEASURED = 10, 4  # the growth is that of the last few, so that cycles of two or four steps do not sway it


class Spectrum(NamedTuple):
    """Each is one number, or has an item for each lane."""

    radius: np.ndarray
    mean_weight: np.ndarray


def spectrum(bulk: Lanes[Values]) -> Spectrum:
    """That of each lane under an exact model, and under decay that of the expected graph, which all samples share."""
    if bulk.aggregate.sampling.sampled:
        return expected_spectrum(bulk)
    return lane_spectrum(bulk, bulk.unweighted()) if bulk.weighted else lane_spectrum(bulk)


@singledispatch
def expected_spectrum(bulk: object) -> Spectrum:
    """That of the expected graph. The by-block plan registers its own kind of lanes."""
    raise TypeError(f"No spectrum is registered for {type(bulk).__name__}.")


@expected_spectrum.register(BulkSet)
def _in_this_task(bulk: BulkSet) -> Spectrum:
    return bulk.aggregate.memo(("spectrum", bulk.weighted), lambda: _of_events(bulk.aggregate, bulk.weighted))


class _Power(Program):
    """The state is scaled to length 1 as it is multiplied, so what is pooled is the square of a step's growth."""

    def initial(self, vertex: Vertex) -> float:
        return 1.0

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        return total / vertex.pooled**0.5 if vertex.pooled > 0 else total

    def pool(self, state: float, vertex: Vertex) -> float:
        return state * state


def lane_spectrum(bulk: Lanes[Values], counted: Lanes[Values] | None = None) -> Spectrum:
    """`counted` has the same edges without their own weights, if they have any."""
    iteration = iterate(bulk, _Power(), dtype=np.float32 if counted is None else np.float64)
    growth, totals = [], []
    for _ in range(_STEPS):
        iteration.step()
        growth.append(np.sqrt(iteration.pooled))
        totals.append(iteration.mass)
    if counted is None:
        return _spectrum(growth, totals[0], totals[0])
    iteration = iterate(counted, _Power(), dtype=np.float64)
    iteration.step()
    return _spectrum(growth, totals[0], iteration.mass)


def _of_events(aggregate: Aggregate, weighted: bool) -> Spectrum:
    """As `lane_spectrum` for one graph, which needs neither 16 lanes nor a layout, and so takes a fifth of the time."""

    def multiplied(events: Log, vector: np.ndarray) -> np.ndarray:
        product = np.zeros(len(vector))
        for piece in events.pieces:
            add_product(piece.src, piece.dst, piece.weight, events.directed, vector, product)
        return product

    log, sampling, time = aggregate.log, aggregate.sampling, aggregate.times[0]
    events, ones = expected_log(log, sampling, time, weighted, LIKELY), np.ones(len(log.vertices))
    vector, growth = multiplied(events, ones), []
    total = vector.sum()
    for _ in range(_STEPS - 1):
        vector = multiplied(events, vector / (_length(vector) or 1))
        growth.append(_length(vector))
    count = multiplied(expected_log(log, sampling, time, False, LIKELY), ones).sum() if weighted else total
    return _spectrum(growth, total, count)


def _length(vector: np.ndarray) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector))  # BLAS would start threads of its own


def _spectrum(growth: Sequence[ArrayLike], total: np.ndarray, count: np.ndarray) -> Spectrum:
    """From each step's growth, and the sums of the edges with and without their weights."""
    radius = np.prod(np.power(np.array(growth[-_MEASURED:]), 1 / _MEASURED), axis=0)
    return Spectrum(np.asarray(radius), np.where(total > 0, total, 1) / np.where(total > 0, count, 1))
