"""Distance by block, as a program that passes on the least length that it has heard."""

import math
import sys

import numpy as np

from tide.analysis.algorithm import Outcome
from tide.kernels.lanes import unpack
from tide.kernels.sweep import Vertex
from tide.partitioned.protocol import PartitionedOutcome, in_blocks
from tide.partitioned.sets import PartitionedSets
from tide.programs.program import Program
from tide.programs.starting import iterate


class _Nearest(Program):
    """Pools the vertices that have been reached."""

    combine, edge, in_place = "min", "add", True

    sources: tuple[str, ...] = ()

    def initial(self, vertex: Vertex) -> float:
        return 0.0 if vertex.value else math.inf

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        return min(state, total)

    def pool(self, state: float, vertex: Vertex) -> float:
        return 1.0 if state < math.inf else 0.0


def partitioned_distance(sets: PartitionedSets, sources: tuple[str, ...]) -> PartitionedOutcome:
    """The length of the shortest path from any of the sources, or NaN, along the edges that the sets receive along."""
    iteration = iterate(sets, _Nearest(sources=sources), None, np.float64 if sets.weighted else np.float32)
    iteration.settle(sys.maxsize)
    lengths = sets.transformed(iteration.state, _reached)
    return in_blocks(Outcome(lengths, {"reached": iteration.pooled}, unit=sets.mean_weight))


def _reached(lengths: np.ndarray, present: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(lengths) & unpack(present), lengths, np.nan)
