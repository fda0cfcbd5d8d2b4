"""Paths whose steps follow one another in time."""

from dataclasses import dataclass

import numpy as np

from tide.graph.aggregate import AGAINST, Direction
from tide.kernels import journeys
from tide.kernels.lanes import LANES
from tide.queries.index import Index, Kinds

AGGREGATE_LANE = 0
_JUST_THE_AGGREGATE = np.array([AGGREGATE_LANE])


@dataclass(frozen=True)
class TimeRule:
    """Which events a path may take, and how one may follow another. Going `in` also goes back in time."""

    direction: Direction
    kinds: Kinds
    same_time: bool = False
    max_wait: int | None = None

    @property
    def gaps(self) -> tuple[int, int]:
        """The least and the greatest amount by which the time of a step may exceed that of the step before."""
        least, most = int(not self.same_time), journeys.UNLIMITED if self.max_wait is None else self.max_wait
        return (-most, -least) if self.direction == "in" else (least, most)


class Journeys:
    """Searches in one index under one rule, for one thread."""

    def __init__(self, index: Index, rule: TimeRule) -> None:
        self._index, self._direction, self._gaps = index, rule.direction, rule.gaps
        self._rows = index.events(rule.direction, rule.kinds)
        self._against = index.events(AGAINST[rule.direction], rule.kinds)
        self._events = index.ends, index.times, index.masks
        self._space: tuple[np.ndarray, ...] = ()

    def allows(self, way: np.ndarray) -> bool:
        """Whether the aggregate graph has events that visit these vertices in time order."""
        return self._count(way, _JUST_THE_AGGREGATE) > 0

    def samples_allowing(self, way: np.ndarray) -> int:
        """How many samples have events that visit these vertices in time order."""
        return self._count(way, np.arange(LANES, LANES + self._index.samples))

    def shortest(self, source: int, target: int, lane: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The vertices and the times of the shortest path in a lane of the wide masks, if there is one."""
        if not self._space:
            size, vertices = len(self._rows[1]) + 1, len(self._index.vertices)
            self._space = np.empty((size, 3), int), np.zeros(size, int), np.empty(size, int), np.zeros(vertices, int)
        sign, trail = -1 if self._direction == "in" else 1, self._space[0]
        row, stepped = journeys.search(self._rows, self._events, source, target, lane, self._gaps, sign, self._space)
        if self._index.reads is not None:
            self._index.note(self._direction, np.unique(trail[:stepped, journeys.VERTEX]))
        if not row:
            return None
        rows = [row]
        while rows[-1]:
            rows.append(trail[rows[-1], journeys.PARENT])
        steps = trail[rows[::-1]]
        return steps[:, journeys.VERTEX].astype(np.uint32), self._index.times[steps[1:, journeys.EVENT]]

    def _count(self, way: np.ndarray, lanes: np.ndarray) -> int:
        return journeys.count_in_order(self._rows, self._against, self._events, way, lanes, self._gaps)
