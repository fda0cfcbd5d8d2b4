"""Walks from one or two vertices, in all samples at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from tide.graph.aggregate import AGAINST, Direction
from tide.kernels import walks
from tide.kernels.lanes import LANES
from tide.kernels.listing import AGGREGATE
from tide.queries.index import Index, Kinds

_FIRST_ROOM = 1 << 14  # rows of a trail, which grows whenever a walk needs more


class Walker:
    """The space that one thread's walks in a graph work in. Each leaves it clean, and so costs only what it touches."""

    def __init__(self, size: int, samples: int, words: int) -> None:
        self._size, self._samples, self._words = size, samples, words
        bits = (((1 << samples) - 1) << LANES).to_bytes(8 * words, "little")
        self._every_sample, self._with_aggregate = np.frombuffer(bits * 2, np.int64).reshape(2, words).copy()
        self._with_aggregate[0] |= int(AGGREGATE)
        self._distances = np.empty((samples + 2, 3), np.int64)
        self._scratch = *np.zeros((3, words), np.int64), np.zeros((2, 64 * words), np.int64)
        self._make_room(_FIRST_ROOM)

    @classmethod
    @contextmanager
    def of(cls, index: Index) -> Iterator[Walker]:
        """One that no other thread has. It is kept for the next question, unless this one is cut short."""
        idle: list[Walker] = index.memo("walkers", list)
        try:
            walker = idle.pop()
        except IndexError:
            walker = cls(len(index.vertices), index.samples, index.words)
        yield walker
        idle.append(walker)

    def near(self, index: Index, starts: np.ndarray, hops: int, direction: Direction, kinds: Kinds) -> np.ndarray:
        """As rows: the codes of those near all the starts, in how many samples, and their hops from each start."""
        links, hops = index.links(direction, kinds), min(int(hops), self._size)
        count = self._run(lambda: walks.near(links, starts, hops, self._every_sample, self._space, self._found))
        self._note(index, [direction] * len(starts))
        return self._found[: 2 + len(starts), :count]

    def search(self, index: Index, source: int, target: int, direction: Direction, kinds: Kinds) -> list[list[int]]:
        """Each distance between two vertices, how many samples have it, and the first lane that has it."""
        links, lanes = (index.links(direction, kinds), index.links(AGAINST[direction], kinds)), self._with_aggregate
        count = self._run(
            lambda: walks.search(links, source, target, lanes, self._space, self._scratch, self._distances)
        )
        self._note(index, [direction, AGAINST[direction]])
        return self._distances[:count].tolist()

    def likeliest(
        self, index: Index, distance: int, lane: int, direction: Direction, kinds: Kinds
    ) -> tuple[np.ndarray, int]:
        """The best path in one of the lanes that the last `search` gave, and how many samples hold it."""
        links = index.links(direction, kinds), index.links(AGAINST[direction], kinds)
        way = np.empty(distance + 1, np.uint32)
        return way, walks.likeliest(links, lane, self._space, (self._doubts, index.order), self._best, way)

    @cached_property
    def _best(self) -> np.ndarray:
        return np.zeros((self._size, walks.HELD + self._words), np.int64)

    @cached_property
    def _doubts(self) -> np.ndarray:
        """Links are independent, so the likeliest path has the least sum of these."""
        return np.rint(65536 * np.log(self._samples / np.arange(self._samples + 1).clip(1))).astype(np.int64)

    def _run(self, walk: Callable[[], int]) -> int:
        while (count := walk()) < 0:
            self._make_room(4 * self._space[1].shape[1])
        return count

    def _make_room(self, rows: int) -> None:
        marks = np.zeros((self._size, 1 + 2 * self._words), np.int64)
        self._space = marks, np.empty((2, rows, walks.MASK + self._words), np.int64), np.zeros((2, 2), np.int64)
        self._found = np.empty((4, min(rows, self._size) + 1), np.int64)

    def _note(self, index: Index, directions: list[Direction]) -> None:
        """A walk rests on the rows of the vertices that it has stepped from. Its start is fetched in any case."""
        _, trail, spans = self._space
        for side, direction in enumerate(directions if index.reads is not None else []):
            rows = trail[side, : spans[side, 0]]
            index.note(direction, np.append(rows[rows[:, walks.MASK :].any(axis=1), 0], trail[side, 0, walks.VERTEX]))
