"""Small parts of large things, cut where they lie, so that on Spark the driver gets nothing that grows with a graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.results import Ranked
from tide.analysis.scores import ScoreTables
from tide.engines import Parts
from tide.events.values.ids import TEXT
from tide.graph.aggregate import Aggregate
from tide.graph.log import Log
from tide.graph.vertices import NOBODY, id_texts
from tide.graph.views import View
from tide.kernels.lanes import unpack


def last_tops(scores: ScoreTables, rows: int, times: int = 1) -> dict[int, pa.Table]:
    """The first rows of each of the last few times."""
    first = scores.view.moments[-times:][0]
    return _by_time(scores.ranked(rows).flat_map(lambda block: [block] if block.time >= first else []))


def rows_about(scores: ScoreTables, vertices: Any) -> dict[int, pa.Table]:
    """The rows of some vertices at each time."""
    ids = id_texts(vertices)

    def theirs(block: Ranked) -> Ranked:
        return replace(block, table=block.table.filter(pc.is_in(block.table["vertex"].cast(TEXT), ids)))

    return _by_time(scores.ranked().map(theirs))


def edge_counts(view: View, times: Sequence[int]) -> list[int]:
    """The size of the aggregate graph at each time."""
    sampling, traits = view.sampling, view.traits
    counts = view.logs.map(lambda log: [Aggregate(log, sampling, (time,), traits).edges for time in times])
    return np.sum(counts.collect(), axis=0).tolist()


def arrivals(view: View, times: Sequence[int]) -> list[int]:
    """How many events are in the batch that each time ends."""
    counts = dict(zip(view.census.batches.tolist(), view.census.counts.tolist(), strict=True))
    return [counts.get(view.clock.batch(time - 1), 0) for time in times]


def ties_among(view: View, vertices: Sequence[Any]) -> np.ndarray:
    """Item `[i, j]` is how many edges lead from vertex i to vertex j at the view's last time, in the mean sample."""
    sampling, time, ids, size = view.sampling, view.moments[-1], id_texts(vertices), len(vertices)

    def count(log: Log) -> np.ndarray:
        place, found = np.full(len(log.vertices), -1, np.int32), np.zeros((size, size))
        place[log.vertices.find(ids)] = np.arange(size)
        place[NOBODY] = -1
        for piece in log.pieces:
            piece = piece.take(piece.between(sampling.reach(time), time))
            piece = piece.take((place[piece.src] >= 0) & (place[piece.dst] >= 0))
            if not len(piece):
                continue
            held = sampling.select(piece, (time,))
            pairs = place[piece.src[held.rows]] * size + place[piece.dst[held.rows]]
            for index in range(sampling.sets):
                lanes = unpack(sampling.masks(held, index)).sum(axis=1)
                found += np.bincount(pairs, lanes, size * size).reshape(size, size)
        return found

    found = sum(view.logs.map(count).collect(), np.zeros((size, size))) / view.samples
    return found if view.traits.directed else np.triu(found) + np.tril(found, -1).T


def _by_time(blocks: Parts[Ranked]) -> dict[int, pa.Table]:
    tables: dict[int, list[pa.Table]] = {}
    for block in sorted(blocks.collect(), key=lambda block: (block.time, block.first_rank)):
        tables.setdefault(block.time, []).append(block.table)
    return {time: pa.concat_tables(parts) for time, parts in tables.items()}
