"""Vertex programs in the style of Pregel: written for one graph, and run on 16 lanes at once."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from tide.algorithms.iteration import Iteration
from tide.analysis.algorithm import Algorithm, Outcome, require
from tide.errors import ConvergenceError
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels.sweep import Vertex


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, kw_only=True)
class VertexProgram(Algorithm):
    """Subclass this, with options as annotated attributes, and write `initial`, `message` and `update` on numbers.

    Numba compiles them, and inside them `self` has just the options that are numbers. Each step, every vertex sends
    its `message` along its edges, and `update` gets the `combine` of those that arrive. Steps are synchronous and
    start cold, unless the program says that `in_place` or `warm` is sound, as they are for a contraction.
    """

    combine: ClassVar[str] = "sum"  # or "min" or "max"
    edge: ClassVar[str] = "scale"  # an edge's weight "scale"s its message, is "add"ed to it, or is "ignore"d
    direction: ClassVar[Any] = "in"  # the edges that a vertex receives along: "in", "out" or "both"
    dtype: ClassVar[type] = float  # or int
    in_place: ClassVar[bool] = False
    warm: ClassVar[bool] = False
    steps: ClassVar[int | None] = None  # run just so many steps, settled or not

    tol: float = 1e-4
    max_steps: int = 1000

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and cls.__base__ is VertexProgram:
            cls.name = cls.__name__.lower()
        dataclass(frozen=True, kw_only=True)(cls)

    def initial(self, vertex: Vertex) -> Any:
        """A vertex's state before the first step."""
        return 0

    def message(self, state: Any, vertex: Vertex) -> Any:
        """What a vertex sends."""
        return state

    def update(self, state: Any, total: Any, vertex: Vertex) -> Any:
        """A vertex's next state, from the combined messages: 0, infinity or minus infinity if there are none."""
        return total

    def pool(self, state: Any, vertex: Vertex) -> Any:
        """What a vertex adds to the sum over its graph that the next step sees as `vertex.pooled`."""
        return 0

    def values(self, bulk: BulkSet) -> np.ndarray:
        """One number for each vertex of `bulk.aggregate`, which the program sees as `vertex.value`."""
        return np.zeros(len(bulk))

    @property
    def rate(self) -> float | None:
        """The factor by which a step is known to shrink the error. Without one it is measured."""
        return None

    def precision(self, bulk: BulkSet) -> type:
        """float32 fills one cache line with a vertex's lanes, but has only so many digits."""
        if self.dtype is int:
            return np.int64
        return np.float32 if self.tol * (1 - (self.rate or 0.5)) >= 5e-6 else np.float64

    @property
    def options(self) -> dict[str, Any]:
        """The options that compiled code sees."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in given.items() if isinstance(value, Real)}

    def bind(self, view: View, previous: Algorithm | None) -> Algorithm:
        require(isinstance(self.tol, Real) and 1e-13 <= self.tol < 1, self, "tol", "a number from 1e-13 to below 1")
        require(isinstance(self.max_steps, int) and self.max_steps > 0, self, "max_steps", "a positive whole number")
        require(self.combine in ("sum", "min", "max"), self, "combine", "sum, min or max")
        require(self.edge in ("scale", "add", "ignore"), self, "edge", "scale, add or ignore")
        require(self.direction in ("in", "out", "both"), self, "direction", "in, out or both")
        return self

    def bounds(self, view: View) -> tuple[float, float]:
        return -math.inf, math.inf

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        bulk = bulk.along(self.direction)
        iteration = Iteration(self, bulk.unweighted() if self.edge == "ignore" else bulk, warm if self.warm else None)
        self.finish(iteration)
        return Outcome(iteration.state, {"iterations": iteration.steps}, warm=iteration.state if self.warm else None)

    def finish(self, iteration: Iteration) -> None:
        """Iterate to the end, or say that there is none."""
        if not iteration.settle(self.max_steps) and self.steps is None:
            how = (
                "its state is no longer finite"
                if iteration.overflowed
                else f"it still changes by {iteration.change:.3g}"
            )
            raise ConvergenceError(f"{self.name} does not converge: after {iteration.steps} steps {how}.")
