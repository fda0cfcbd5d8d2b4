"""Degrees and the counts of pairs, at each label's own time."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa

from tide.engines.threads import in_threads
from tide.graph.log import Log
from tide.graph.pieces import stable_order
from tide.graph.vertices import Vertices
from tide.point_in_time.columns import PAIR, REVERSE, Columns
from tide.point_in_time.edges import Edges
from tide.point_in_time.routing import Answers, Queries
from tide.point_in_time.sums import Groups, Summation

_SIDES = {"in": ["dst"], "out": ["src"], "both": ["dst", "src"]}  # the ends of events that a degree counts
_STRETCH = 1 << 18  # events whose pairs a thread looks up at once


def counts(
    events: Log | Sequence[pa.Table], queries: Sequence[Queries], columns: Columns, directed: bool
) -> Iterator[Answers]:
    """The answers to the queries about each end. The `events` include all those of the vertices that they are about."""
    if not queries:
        return
    if isinstance(events, Log):
        edges = Edges.of_log(events, max(int(block.time[-1]) for block in queries))
    else:
        edges = Edges.of_tables(events, numbered(list(queries[0].ends))[0])
    if columns.degrees:
        yield from _degrees(edges, queries, columns)
    if columns.pairs and queries[0].end == 0:
        yield from _pair_counts(edges, queries[0], columns, directed)


def _degrees(edges: Edges, queries: Sequence[Queries], columns: Columns) -> Iterator[Answers]:
    """The queries about both ends go together, so that each vertex's events are summed once."""
    times = np.concatenate([block.time for block in queries])
    order = stable_order(times)
    summation = Summation.of(edges, times[order], columns.models, columns.clock)
    vertices = edges.vertices.find_keys(np.concatenate([block.ends[block.end] for block in queries])[order])
    ends = np.repeat([block.end for block in queries], [len(block.time) for block in queries])[order]

    needed = sorted({side for degree in columns.degrees.values() for side in _SIDES[degree.direction]})
    grouped = in_threads(lambda side: Groups.of(getattr(edges, side), len(edges.vertices)), needed)
    by_side, asked_at = dict(zip(needed, grouped, strict=True)), np.arange(len(times))
    for name, (direction, weight) in columns.degrees.items():
        sums = reduce(np.add, (summation.sums(by_side[side], vertices, asked_at, weight) for side in _SIDES[direction]))
        for block in queries:
            yield Answers(columns.of_end(name, block.end), block.labels, sums.compress(ends == block.end, axis=0))


def _pair_counts(edges: Edges, queries: Queries, columns: Columns, directed: bool) -> Iterator[Answers]:
    """The sums of the events from `src` to `dst`, and of those back. Undirected events have just the one sum."""
    src, dst = (edges.vertices.find_keys(keys) for keys in queries.ends)
    ways = {PAIR: (src, dst), REVERSE: (dst, src)} if directed else {PAIR: (src, dst)}
    numbering, asked = numbered([pair_keys(*ends, directed) for ends in ways.values()])

    numbers = np.empty_like(edges.src)

    def find(start: int) -> None:
        rows = slice(start, start + _STRETCH)
        numbers[rows] = numbering.find_keys(pair_keys(edges.src[rows], edges.dst[rows], directed))

    list(in_threads(find, range(0, len(numbers), _STRETCH)))
    events = Groups.of(numbers, len(numbering))
    summation = Summation.of(edges, queries.time, columns.models, columns.clock)
    for name, keys in zip(ways, asked, strict=True):
        yield Answers(name, queries.labels, summation.sums(events, keys, np.arange(len(keys))))


def pair_keys(src: np.ndarray, dst: np.ndarray, directed: bool) -> np.ndarray:
    """One uint64 for each pair of codes. Unless they are `directed`, it is the same either way round."""
    first, second = (src, dst) if directed else (np.minimum(src, dst), np.maximum(src, dst))
    return first.astype(np.uint64) << np.uint64(32) | second


def numbered(keys: Sequence[np.ndarray]) -> tuple[Vertices, list[np.ndarray]]:
    """A dictionary that numbers the distinct keys from 1, and the number of each key."""
    return Vertices.empty().extend([pa.array(some.view(np.int64)) for some in keys])
