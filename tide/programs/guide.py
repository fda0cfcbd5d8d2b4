"""What the expected graph tells of the walks in its samples: Katz's alpha, and a control variate.

Take two steps of Katz's iteration in a sample, from a guess that owes nothing to the sample. The mean of the result
over all samples has a closed form. So the sample's scores, less that result and plus its mean, still have the mean of
the scores, but little of their noise. The result is also a good start for the rest of the iteration.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, Protocol

import numpy as np

from tide.analysis.lanes import Frame, Values, VertexValues
from tide.graph.aggregate import Aggregate
from tide.graph.expected import ExpectedEdges
from tide.graph.log import Log
from tide.graph.sampling import NEGLIGIBLE
from tide.graph.vertices import NOBODY
from tide.models.decay import FAINT
from tide.programs.spectrum import POWER_STEPS, Spectrum, spectrum_from

_TERMS = 2  # the longest walks that the guess counts


class Product[Vector](NamedTuple):
    """A vector, with the sum of its items and its length."""

    vector: Vector
    total: float
    length: float


class ExpectedGraph[Vector, Lanewise](Protocol):
    """The logs of a frame, and vectors with an item for each of their vertices. A log sees a vector by its codes."""

    def summed(self, function: Callable[..., np.ndarray], *vectors: Vector) -> Product[Vector]:
        """The sum over the logs of `function(log, *vectors)`."""

    def mapped(self, function: Callable[..., np.ndarray], *vectors: Vector) -> Vector:
        """`function(*vectors)`, which works item by item."""

    def in_lanes(self, vector: Vector) -> Lanewise:
        """A vector as values of the lanes' vertices, with one column that stands for all lanes."""


@dataclass(frozen=True, eq=False)
class Guide[Values: VertexValues]:
    """A `guess` at the scores, and the mean that they are `expected` to have two steps after it."""

    alpha: float
    guess: Values
    expected: Values


def find_guide[Vector, Values: VertexValues](
    graph: ExpectedGraph[Vector, Values],
    frame: Frame,
    weighted: bool,
    rule: float | Callable[[Spectrum], np.ndarray],
) -> Guide[Values]:
    """For textbook scores if the `rule` is an alpha, and for scores in interactions if it is a way to choose one."""
    sampling, time = frame.sampling, frame.times[0]

    def walked(weighted: bool, length: float, log: Log, vector: np.ndarray | None = None) -> np.ndarray:
        product = ExpectedEdges(log, sampling, time, FAINT, weighted).multiply(vector)
        product /= length or 1
        return product

    walks = [last := graph.summed(partial(walked, weighted, 1.0))]
    lengths = [last.length]
    for _ in range((POWER_STEPS if callable(rule) else _TERMS) - 1):
        last = graph.summed(partial(walked, weighted, last.length), last.vector)
        walks, lengths = [*walks, last][:_TERMS], [*lengths, last.length]
    if callable(rule):
        count = graph.summed(partial(walked, False, 1.0)).total if weighted else walks[0].total
        first_step, alpha = 1.0, float(rule(spectrum_from(lengths, np.array(walks[0].total), np.array(count))))
    else:
        first_step = alpha = rule
    factors = first_step * np.cumprod([1.0, *(alpha * length for length in lengths[: _TERMS - 1])])
    guess = graph.mapped(
        lambda *own: reduce(np.add, map(np.multiply, factors, own, strict=True)), *(one.vector for one in walks)
    )

    def passed(scores: np.ndarray) -> np.ndarray:
        vector = first_step + alpha * scores
        vector[NOBODY] = 0
        return vector

    def step(log: Log, scores: np.ndarray, before: np.ndarray | None = None) -> np.ndarray:
        edges = ExpectedEdges(log, sampling, time, NEGLIGIBLE, weighted)
        received = edges.multiply(passed(scores))
        return received if before is None else received + alpha * edges.round_trips() * passed(before)

    expected = graph.summed(step, graph.summed(step, guess).vector, guess).vector
    return Guide(alpha, graph.in_lanes(guess), graph.in_lanes(expected))


def length_of(vector: np.ndarray) -> float:
    return math.sqrt(np.einsum("i,i", vector, vector))  # BLAS would start threads of its own


@dataclass(frozen=True, eq=False)
class LocalExpectedGraph:
    """That of an aggregate graph in this task, which has one log."""

    aggregate: Aggregate

    def summed(self, function: Callable[..., np.ndarray], *vectors: np.ndarray) -> Product[np.ndarray]:
        product = function(self.aggregate.log, *vectors)
        return Product(product, float(product.sum()), length_of(product))

    def mapped(self, function: Callable[..., np.ndarray], *vectors: np.ndarray) -> np.ndarray:
        return function(*vectors)

    def in_lanes(self, vector: np.ndarray) -> np.ndarray:
        return vector[self.aggregate.codes, None]
