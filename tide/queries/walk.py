"""A breadth-first walk from one vertex, in all samples at once."""

from __future__ import annotations

import numpy as np

from tide.graph.aggregate import Direction
from tide.kernels import walks
from tide.kernels.lanes import LANES
from tide.queries.index import Index, Kinds


class Walk:
    """`levels[h]` has the vertices that are h hops away in some lane, and those lanes; `seen` has all of a vertex's.

    Its arrays of one item for each vertex are borrowed from the index, and `close` gives them back as zeros. So a
    walk costs what it touches, and threads may walk at once.
    """

    def __init__(self, index: Index, start: int, direction: Direction, kinds: Kinds, lanes: np.ndarray) -> None:
        self.index, self.direction, self.links = index, direction, index.links(direction, kinds)
        size = len(index.vertices)
        self.seen, self._places = index.borrow(
            Walk, lambda: (np.zeros((size, index.words), np.uint64), np.zeros(size, np.uint32))
        )
        self.seen[start] = lanes
        self.levels = [(np.array([start], np.uint32), lanes[None].copy())]
        index.note(direction, self.levels[0][0])

    def plan(self, alive: np.ndarray) -> int:
        """Make ready to step in the lanes `alive`, and say how many links that will take."""
        vertices, lanes = np.empty_like(self.levels[-1][0]), np.empty_like(self.levels[-1][1])
        count, self._work = walks.narrow(self.links[0], self.levels[-1], alive, (vertices, lanes))
        self._frontier = vertices[:count], lanes[:count]
        return self._work

    def step(self) -> int:
        """Take the planned step, and count the vertices of the new level."""
        self.index.note(self.direction, self._frontier[0])
        room = min(self._work, len(self.seen))
        vertices, lanes = np.empty(room, np.uint32), np.zeros((room, self.index.words), np.uint64)
        count = walks.step(self.links, self._frontier, self.seen, self._places, (vertices, lanes))
        self.levels.append((vertices[:count], lanes[:count]))
        return count

    def visited(self) -> np.ndarray:
        """The vertices of all the levels, in which one may come again."""
        return np.concatenate([vertices for vertices, _ in self.levels])

    def nearest(self) -> np.ndarray:
        """By code, the first level of each vertex that has been reached. No step may follow this."""
        for hops in reversed(range(len(self.levels))):
            self._places[self.levels[hops][0]] = hops
        return self._places

    def close(self) -> None:
        walks.clear(self.visited(), self.seen, self._places)
        self.index.give_back(Walk, (self.seen, self._places))


def every_sample(index: Index) -> np.ndarray:
    """The wide mask of all the samples, without the aggregate graph's bit."""
    return np.frombuffer((((1 << index.samples) - 1) << LANES).to_bytes(8 * index.words, "little"), np.uint64).copy()
