"""The `Lanes` of one time under an unsampled decay: a single lane, whose edges are read from the log as it lies."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tide.errors import InputError
from tide.events.table import Traits
from tide.graph.aggregate import AGAINST, Direction, EdgelessAggregate
from tide.graph.expected import ExpectedEdges
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.kernels.lanes import LANES
from tide.models.decay import FAINT


@dataclass(frozen=True, eq=False)
class WeightedGraph:
    """Its `aggregate` has every vertex of the log, vertex v being code v + 1. Values are `[vertices, 1]`.

    That costs no layout, and a state of one number for each vertex stays in the cache where one of 16 would not.
    """

    aggregate: EdgelessAggregate
    edges: ExpectedEdges
    present: np.ndarray
    edge_count: int
    direction: Direction = "in"
    scale: float = 1.0

    index = 0
    weighted = True
    mean_weight = 1.0  # which only intervals need

    @classmethod
    def of(cls, log: Log, sampling: Sampling, time: int, traits: Traits) -> WeightedGraph:
        edges = ExpectedEdges(log, sampling, time, FAINT, traits.weighted)
        present, count = edges.ends()
        aggregate = EdgelessAggregate(log.vertices, sampling, (time,), traits)
        return cls(aggregate, edges, present[1:].astype(np.uint16), count)

    def __len__(self) -> int:
        return len(self.present)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([np.count_nonzero(self.present)])

    @property
    def weight_range(self) -> tuple[float, float]:
        least, most = self.edges.weight_range()
        return self.scale * least, self.scale * most

    def along(self, direction: Direction) -> WeightedGraph:
        return replace(self, direction=direction)

    def scaled(self, factor: float) -> WeightedGraph:
        return replace(self, scale=self.scale * factor)

    def unweighted(self) -> WeightedGraph:
        """With each event weighing just its chance."""
        if not self.edges.weighted:
            return self
        edges = ExpectedEdges(self.edges.log, self.aggregate.sampling, self.edges.time, FAINT, weighted=False)
        return replace(self, edges=edges)

    def simple(self) -> WeightedGraph:
        raise InputError("An unsampled graph has no form without weights.")

    def receive(self, vector: np.ndarray | None) -> np.ndarray:
        """What each vertex receives of a vector by code, or of ones."""
        return self._by_vertex(self.edges.multiply(vector, self.direction))

    def in_degree(self) -> np.ndarray:
        return self.receive(None)

    def out_degree(self) -> np.ndarray:
        return self.along(AGAINST[self.direction]).receive(None)

    def loop_degree(self) -> np.ndarray:
        loops = np.zeros(len(self) + 1)
        for piece, chances in self.edges.edges():
            rows = np.flatnonzero(piece.src == piece.dst)
            np.add.at(
                loops, piece.src[rows], chances[rows] * (piece.column("weight", rows) if self.edges.weighted else 1)
            )
        return self._by_vertex(loops)

    def combined(self, function: np.ufunc, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return function(one, other)

    def transformed(self, values: np.ndarray, function: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        return function(np.repeat(values, LANES, axis=1), self.present)[:, :1]

    def _by_vertex(self, by_code: np.ndarray) -> np.ndarray:
        if self.scale != 1:
            by_code *= self.scale
        return by_code[1:, None]
