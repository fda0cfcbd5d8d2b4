"""What an algorithm may ask of the graph if it is to run under both plans."""

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np

from tide.events.table import Traits
from tide.graph.aggregate import Direction
from tide.graph.sampling import Sampling


class VertexValues(Protocol):
    """A number for each vertex in each lane: a `[vertices, 16]` array, or one that is spread over blocks."""

    def __add__(self, other: Any, /) -> Any:
        """Add other such values, or a number."""

    def __mul__(self, by_lane: np.ndarray, /) -> Any:
        """Multiply each lane by its own factor."""

    def __truediv__(self, by_lane: np.ndarray, /) -> Any:
        """Divide each lane by its own divisor."""


Values = TypeVar("Values", bound=VertexValues)


class Frame(Protocol):
    """The times that share an aggregate graph, and how their lanes are drawn."""

    sampling: Sampling
    times: tuple[int, ...]
    traits: Traits


class Lanes(Protocol[Values]):
    """One `BulkSet` in a task, or several `PartitionedSets` that the driver leads.

    What is one number for each lane, such as `sizes`, has a row for each set in the second case.
    """

    @property
    def aggregate(self) -> Frame: ...

    @property
    def weighted(self) -> bool: ...

    @property
    def sizes(self) -> np.ndarray:
        """How many vertices each lane has."""

    @property
    def mean_weight(self) -> float:
        """The mean magnitude of an edge's weight."""

    @property
    def weight_range(self) -> tuple[float, float]:
        """The least positive weight and the greatest."""

    def __len__(self) -> int:
        """How many vertices the aggregate graph has."""

    def along(self, direction: Direction) -> Lanes[Values]:
        """The same lanes, in which each vertex receives along its `in`, `out` or `both` edges."""

    def scaled(self, factor: float) -> Lanes[Values]:
        """The same lanes with every weight multiplied, if there are weights."""

    def unweighted(self) -> Lanes[Values]: ...

    def simple(self) -> Lanes[Values]:
        """The same lanes without parallel edges or weights."""

    def in_degree(self) -> Values:
        """The weight of the edges that each vertex receives along."""

    def out_degree(self) -> Values:
        """The weight of the edges that each vertex sends along."""

    def loop_degree(self) -> Values:
        """The weight of each vertex's self-loops."""

    def combined(self, function: np.ufunc, one: Values, other: Values) -> Values:
        """`function(one, other)` as new values in the number type of the first. The other may have one column."""

    def transformed(self, values: Values, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Values:
        """Apply `function(rows, present)` to the values where they are. `present` has each row's mask of lanes."""
