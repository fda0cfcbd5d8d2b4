"""How a score is a sum over a vertex's edges, which is what `explain` needs to know of an algorithm."""

from abc import abstractmethod
from dataclasses import dataclass

from tide.analysis.algorithm import Algorithm
from tide.graph.expected_degrees import DegreeDirection


@dataclass(frozen=True)
class Terms:
    """Each edge adds its weight, times what its source passes on if there is a `passed`."""

    direction: DegreeDirection
    weight: bool
    distinct: bool = False  # whether just one of a source's edges counts
    expected: bool = False  # whether an edge counts by its chance, and not by the samples that hold it
    passed: Algorithm | None = None  # gives each vertex's value in each sample
    least_passed: float = 0.0  # by a vertex that is in no sample
    walk: RandomWalk | None = None


@dataclass(frozen=True)
class RandomWalk:
    """A vertex passes on the share `damping` of its value, divided by its `out_weight`. The rest jumps to any of
    the `sources`, or to any vertex if there are none."""

    damping: float
    out_weight: Algorithm
    sources: tuple[str, ...]


class Explainable(Algorithm):
    """An algorithm whose scores `explain` can break down."""

    @abstractmethod
    def terms(self) -> Terms: ...
