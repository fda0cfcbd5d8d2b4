"""Degrees and the counts of pairs, at each label's own time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from tide.engines.threads import in_threads
from tide.graph.log import Log
from tide.graph.vertices import NOBODY, Vertices
from tide.point_in_time.columns import PAIR, REVERSE, Columns
from tide.point_in_time.routing import Answers, Queries
from tide.point_in_time.sums import Edges, Groups, Summation

_STRETCH = 1 << 18  # events whose pairs a thread looks up at once


def counts(log: Log, queries: Sequence[Queries], columns: Columns) -> Iterator[Answers]:
    """The answers to the queries about each end. The log has all the events of the vertices that they are about."""
    if not queries:
        return
    edges = Edges.of(log, columns.clock, max(int(block.time[-1]) for block in queries))
    summations = [Summation.of(edges, block.time, columns.models, columns.clock) for block in queries]
    codes = [edges.vertices.find_keys(block.ends[block.end]) for block in queries]

    sides = {"in": ["dst"], "out": ["src"], "both": ["dst", "src"]}
    needed = sorted({side for degree in columns.degrees.values() for side in sides[degree.direction]})
    grouped = in_threads(lambda side: Groups.of(getattr(edges, side), len(edges.vertices)), needed)
    by_side = dict(zip(needed, grouped, strict=True))
    for block, summation, vertices in zip(queries, summations, codes, strict=True):
        asked_at = np.arange(len(vertices))
        for name, degree in columns.degrees.items():
            sums = [
                summation.sums(by_side[side], vertices, asked_at, degree.weight) for side in sides[degree.direction]
            ]
            yield Answers(columns.of_end(name, block.end), block.labels, sum(sums[1:], sums[0]))
    del by_side

    if columns.pairs and queries[0].end == 0:
        src, dst = codes[0], edges.vertices.find_keys(queries[0].ends[1])
        for name, values in _pair_counts(summations[0], src, dst, log.directed).items():
            yield Answers(name, queries[0].labels, values)


def _pair_counts(summation: Summation, src: np.ndarray, dst: np.ndarray, directed: bool) -> dict[str, np.ndarray]:
    """The sums of the events from `src` to `dst`, and of those back. Undirected events have just the one sum."""
    edges, ways = summation.edges, {PAIR: (src, dst), REVERSE: (dst, src)} if directed else {PAIR: (src, dst)}
    numbering, asked = numbered([pair_keys(*ends, directed) for ends in ways.values()])
    for keys in asked:
        keys[(src == NOBODY) | (dst == NOBODY)] = NOBODY

    def find(rows: slice) -> np.ndarray:
        return numbering.find_keys(pair_keys(edges.src[rows], edges.dst[rows], directed))

    stretches = (slice(start, start + _STRETCH) for start in range(0, len(edges.src) + 1, _STRETCH))
    events = Groups.of(np.concatenate(list(in_threads(find, stretches))), len(numbering))
    return {name: summation.sums(events, keys, np.arange(len(keys))) for name, keys in zip(ways, asked, strict=True)}


def pair_keys(src: np.ndarray, dst: np.ndarray, directed: bool) -> np.ndarray:
    """One uint64 for each pair of codes. Unless they are `directed`, it is the same either way round."""
    first, second = (src, dst) if directed else (np.minimum(src, dst), np.maximum(src, dst))
    return first.astype(np.uint64) << np.uint64(32) | second


def numbered(keys: Sequence[np.ndarray]) -> tuple[Vertices, list[np.ndarray]]:
    """A dictionary that numbers the distinct keys from 1, and the number of each key."""
    return Vertices.empty().extend([pa.array(some.view(np.int64)) for some in keys])
