"""Vertex programs in the style of Pregel: written for one graph, and run on 16 lanes at once."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, ClassVar, dataclass_transform

import numpy as np

from tide.algorithms.blame import user_code
from tide.algorithms.code import Code, check_types
from tide.algorithms.sources import as_sources, check_sources, source_lanes
from tide.algorithms.stepping.iteration import Iteration, iterate
from tide.analysis.algorithm import Algorithm, Outcome, require, require_tol
from tide.analysis.running import run_one
from tide.analysis.scores import Scores
from tide.errors import ConvergenceError, InputError
from tide.graph.bulk import BulkSet
from tide.graph.log import Log
from tide.graph.views import View
from tide.kernels.lanes import unpack
from tide.kernels.sweep import Vertex

_FAR = 1 << 62  # an integer infinity, with room to add to it
_WHOLE = 1 << 53  # a float64 holds every integer below this
_STEPS = 1000


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, kw_only=True)
class VertexProgram(Algorithm):
    """Subclass this, with options as annotated attributes, and write `initial`, `message` and `update` on numbers.

    Numba compiles them, and inside them `self` has just the attributes that are numbers. Each step, every vertex sends
    its `message` along its edges, and `update` gets the `combine` of those that arrive. Steps are synchronous and
    start cold, unless the program says that `in_place` or `warm` is sound, as they are for a contraction.
    """

    combine: ClassVar[str] = "sum"  # or "min" or "max"
    direction: ClassVar[Any] = "in"  # the edges that a vertex receives along: "in", "out" or "both"
    dtype: ClassVar[type] = float  # or int
    in_place: ClassVar[bool] = False
    warm: ClassVar[bool] = False
    settles_at_once: ClassVar[bool] = False  # whether one update is final for a vertex that receives nothing
    steps: ClassVar[int | None] = None  # run just so many steps, settled or not

    tol: float = 1e-4
    max_steps: int = _STEPS

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls) and not (cls.__module__.startswith("tide.") and hasattr(cls, "name")):
            cls.name = cls.__name__.lower()
        dataclass(frozen=True, kw_only=True)(cls)

    def __call__(self, graph: View) -> Scores:
        """Run the program on a graph or a history."""
        return run_one(graph, self)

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
        """One number for each vertex of `bulk.aggregate`, seen as `vertex.value`: by default, 1 for the `sources`."""
        return source_lanes(bulk, getattr(self, "sources", ())) != 0

    def ids(self, bulk: BulkSet) -> np.ndarray:
        """Each `vertex.id`: an integer id itself, and for text a hash that a float holds exactly."""
        aggregate = bulk.aggregate
        return aggregate.memo("vertex.id", lambda: _numeric_ids(aggregate.keys, aggregate.traits.integer_ids))

    @property
    def wanted_rows(self) -> Any:
        return self.direction

    @property
    def edge(self) -> str:
        """Whether an edge's weight is to "scale" its message, to "add" to it, or is one to "ignore"."""
        return "scale" if self.combine == "sum" else "ignore"

    @property
    def pools(self) -> bool:
        return type(self).pool is not VertexProgram.pool

    @property
    def infinity(self) -> float:
        """The minimum of no messages. An integer one leaves room to add to it."""
        return _FAR if self.dtype is int else math.inf

    @property
    def contraction(self) -> float | None:
        """The factor by which a step is known to shrink the error. Without one it is measured."""
        return None

    def precision(self, bulk: BulkSet) -> type:
        """float32 fills one cache line with a vertex's lanes, but has only so many digits, and too small a range for
        some weights."""
        if self.dtype is int:
            return np.int64
        if "id" in self.code.reads or (self.contraction is None and self.max_steps > _STEPS):
            return np.float64
        if not _weights_fit_float32(bulk):
            return np.float64
        return np.float32 if self.tol * (1 - (self.contraction or 0.5)) >= 5e-6 else np.float64

    @property
    def code(self) -> Code:
        """The four functions, with what they read as it is now."""
        return Code.of(type(self))

    @property
    def options(self) -> dict[str, Any]:
        """What compiled code sees of `self`."""
        read = (name for name in sorted(self.code.reads - {"options", "lineage"}) if hasattr(type(self), name))
        names = [*(field.name for field in fields(self)), *read]
        given = {name: getattr(self, name) for name in names if not name.startswith("_")}
        return {name: value for name, value in given.items() if isinstance(value, Real)}

    @property
    def lineage(self) -> Hashable:
        constants = [(name, value) for name, value in self.options.items() if name not in vars(self)]
        shape = self.combine, self.edge, self.direction, self.dtype.__name__
        return super().lineage, self.code.digest, *shape, *constants

    def for_blocks(self) -> Algorithm | None:
        return self if type(self).run is VertexProgram.run else None

    def bind(self, view: View) -> Algorithm:
        require_tol(self)
        require(isinstance(self.max_steps, int) and self.max_steps > 0, self, "max_steps", "a positive whole number")
        require(self.steps is None or (isinstance(self.steps, int) and self.steps >= 0), self, "steps", "a count")
        require(self.combine in ("sum", "min", "max"), self, "combine", "sum, min or max")
        require(self.edge in ("scale", "add", "ignore"), self, "edge", "scale, add or ignore")
        require(self.direction in ("in", "out", "both"), self, "direction", "in, out or both")
        require(self.dtype in (float, int), self, "dtype", "float or int")
        check_types(type(self).__name__, self.code, self.options, self.dtype)
        if (
            self.dtype is int
            and self.edge != "ignore"
            and view.traits.weighted
            and any(view.logs.map(_has_fractions).collect())
        ):
            raise InputError(
                f"{self.name} has an integer state, but weights are not whole: set edge = 'ignore', or dtype = float."
            )
        if "value" in self.code.reads and type(self).values is VertexProgram.values:
            check_sources(self, as_sources(getattr(self, "sources", ())), view)
        return self

    def bounds(self, view: View) -> tuple[float, float]:
        return -math.inf, math.inf

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        bulk = bulk.along(self.direction)
        bulk = bulk.unweighted() if self.edge == "ignore" else bulk
        with user_code():
            iteration = iterate(self, bulk, warm if self.warm else None)
            self.finish(iteration)
        values = self.shown(iteration.state, bulk.present) if isinstance(bulk, BulkSet) else iteration.state
        # What one event adds is not known, so a float state's mean size stands for it.
        sizes = (iteration.mass / np.maximum(bulk.sizes, 1))[np.isfinite(iteration.mass)]
        unit = float(sizes.mean()) if self.dtype is float and sizes.size else 1.0
        return Outcome(values, {"iterations": iteration.steps}, warm=iteration.state if self.warm else None, unit=unit)

    def shown(self, values: np.ndarray, present: np.ndarray) -> np.ndarray:
        """Rows of the final state as values: an integer infinity as a real one, or as NaN if the result is partial."""
        if self.dtype is int:
            values = values.astype(np.float64)
            if np.abs(values).max(initial=0) >= (_FAR if self.combine == "sum" else 1.5 * _FAR):
                raise InputError(f"{self.name} overflows its integer state. For no value at all, use self.infinity.")
            values = np.where(np.abs(values) < _FAR - _WHOLE, values, np.copysign(np.inf, values))
        if self.partial:
            values = np.where(np.isfinite(values) & unpack(present), values, np.nan)
        return values

    def finish(self, iteration: Iteration) -> None:
        """Iterate to the end, or say that there is none.

        A measured rate is too low in the step in which a fast part of the graph comes to rest, so it must hold twice.
        """
        settled, steps = iteration.settle(self.max_steps), -1
        while settled and iteration.change and self.contraction is None and iteration.steps != steps + 1:
            steps = iteration.steps
            settled = iteration.settle(self.max_steps + 1)
        if iteration.overflowed:
            raise ConvergenceError(
                f"{self.name} does not converge: after {iteration.steps} steps its state is no longer finite."
            )
        if not settled and self.steps is None:
            raise ConvergenceError(
                f"{self.name} does not converge: after {iteration.steps} steps it still changes by "
                f"{iteration.change:.3g}. If it is just slow, raise {self.name}.max_steps."
            )


def _weights_fit_float32(bulk: BulkSet) -> bool:
    """Whether they leave room for sums and products. Weights of both signs cancel, so they need more digits anyway."""
    if bulk.weight is None:
        return True
    least, most = bulk.weight_range
    return least >= 1e-25 and most <= 1e25 and not bulk.aggregate.traits.negative


def _has_fractions(log: Log) -> bool:
    weights = (piece.column("weight") for piece in log.pieces)
    return any(((weight != np.rint(weight)) | (np.abs(weight) > _WHOLE)).any() for weight in weights)


def _numeric_ids(keys: np.ndarray, integers: bool) -> np.ndarray:
    ids = keys.view(np.int64)
    if integers and np.abs(ids.astype(float)).max(initial=0) >= _FAR - _WHOLE:
        raise InputError("vertex.id cannot hold integer ids of 2^62 or more: read them as text.")
    ids = ids if integers else np.where((ids > -_WHOLE) & (ids < _WHOLE), ids, ids >> 10)
    if not np.diff(np.sort(ids)).all():
        raise InputError("Two ids have the same hash, so vertex.id cannot tell them apart: use integer ids.")
    return ids
