"""Vertex programs in the style of Pregel: written for one graph, and run on 16 lanes at once."""

import math
from dataclasses import dataclass, fields
from numbers import Real
from typing import ClassVar, dataclass_transform

import numpy as np

from tide.analysis.lanes import Lanes, Values
from tide.analysis.sources import source_lanes
from tide.errors import InputError
from tide.graph.aggregate import Aggregate, Direction
from tide.graph.bulk import BulkSet
from tide.graph.weighted import WeightedGraph
from tide.kernels.sweep import Vertex
from tide.programs.code import Code

FAR = 1 << 62  # an integer infinity, with room to add to it
WHOLE = 1 << 53  # a float64 holds every integer below this
_STEPS = 1000


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, kw_only=True)
class Program:
    """What a sweep needs to know: four functions of numbers, and how their messages travel and combine."""

    combine: ClassVar[str] = "sum"  # or "min" or "max"
    direction: ClassVar[Direction] = "in"  # the edges that a vertex receives along: "in", "out" or "both"
    dtype: ClassVar[type] = float  # or int
    in_place: ClassVar[bool] = False
    warm: ClassVar[bool] = False
    settles_at_once: ClassVar[bool] = False  # whether one update is final for a vertex that receives nothing
    steps: ClassVar[int | None] = None  # run just so many steps, settled or not

    tol: float = 1e-4
    max_steps: int = _STEPS

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True)(cls)

    def initial(self, vertex: Vertex) -> float:
        """A vertex's state before the first step."""
        return 0

    def message(self, state: float, vertex: Vertex) -> float:
        """What a vertex sends."""
        return state

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        """A vertex's next state, from the combined messages: 0, infinity or minus infinity if there are none."""
        return total

    def pool(self, state: float, vertex: Vertex) -> float:
        """What a vertex adds to the sum over its graph that the next step sees as `vertex.pooled`."""
        return 0

    def values(self, bulk: BulkSet | WeightedGraph) -> np.ndarray:
        """One number for each vertex of `bulk.aggregate`, seen as `vertex.value`: by default, 1 for the `sources`."""
        return source_lanes(bulk, getattr(self, "sources", ())) != 0

    @property
    def edge(self) -> str:
        """Whether an edge's weight is to "scale" its message, to "add" to it, or is one to "ignore"."""
        return "scale" if self.combine == "sum" else "ignore"

    @property
    def infinity(self) -> float:
        """The minimum of no messages. An integer one leaves room to add to it."""
        return FAR if self.dtype is int else math.inf

    @property
    def contraction(self) -> float | None:
        """The factor by which a step is known to shrink the error. Without one it is measured."""
        return None


def code_of(program: Program) -> Code:
    """A program's four functions, with what they read as it is now."""
    return Code.of(type(program))


def options_of(program: Program) -> dict[str, Real]:
    """What compiled code sees of `self`: the options, and the other attributes that it reads, that are numbers."""
    read = (name for name in sorted(code_of(program).names - {"warm_key"}) if hasattr(type(program), name))
    names = [*(option.name for option in fields(program)), *read]
    given = {name: getattr(program, name) for name in names if not name.startswith("_")}
    return {name: value for name, value in given.items() if isinstance(value, Real)}


def state_type(program: Program, bulk: Lanes[Values]) -> type:
    """float32 fills one cache line with a vertex's lanes, but has only so many digits, and too small a range for some
    weights. Weights of both signs cancel, so they need more digits too."""
    if program.dtype is int:
        return np.int64
    if "id" in code_of(program).facts or (program.contraction is None and program.max_steps > _STEPS):
        return np.float64
    least, most = bulk.weight_range
    if bulk.weighted and (least < 1e-25 or most > 1e25 or bulk.aggregate.traits.negative):
        return np.float64
    return np.float32 if program.tol * (1 - (program.contraction or 0.5)) >= 5e-6 else np.float64


def vertex_ids(aggregate: Aggregate) -> np.ndarray:
    """Each `vertex.id`: an integer id itself, and for text a hash that a float holds exactly."""

    def compute() -> np.ndarray:
        ids, integers = aggregate.keys.view(np.int64), aggregate.traits.integer_ids
        if integers and np.abs(ids.astype(float)).max(initial=0) >= FAR - WHOLE:
            raise InputError("vertex.id cannot hold integer ids of 2^62 or more: read them as text.")
        ids = ids if integers else np.where((ids > -WHOLE) & (ids < WHOLE), ids, ids >> 10)
        if not np.diff(np.sort(ids)).all():
            raise InputError("Two ids have the same hash, so vertex.id cannot tell them apart: use integer ids.")
        return ids

    return aggregate.memo("vertex.id", compute)
