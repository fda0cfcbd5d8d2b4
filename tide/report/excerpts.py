"""Small parts of large things, cut where they lie, so that on Spark the driver gets nothing that grows with a graph."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.results import Ranked, head
from tide.analysis.scores import ScoreTables
from tide.checks import require_count
from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.graph.aggregate import Aggregate
from tide.graph.vertices import id_texts
from tide.graph.views import View


def tops_at(scores: ScoreTables, rows: int, times: Sequence[int]) -> dict[int, pa.Table]:
    """The first rows at each of some times."""
    wanted = set(times)
    blocks = scores.ranked().filter(lambda block: block.time in wanted)
    return _by_time(blocks.map(lambda block: block.top(rows)).collect())


def last_top(scores: ScoreTables, rows: int) -> pa.Table:
    """The first rows at the last time."""
    return tops_at(scores, rows, scores.view.moments[-1:])[scores.view.moments[-1]]


def bottom(scores: ScoreTables, rows: int) -> pa.Table:
    """The last rows of each time that have a score, the very last first."""
    require_count(rows, "The number of vertices", 0)
    if scores.cut:
        raise InputError("These scores keep only their top rows, as a job's do. For the bottom, run the algorithm.")

    def last(table: pa.Table) -> pa.Table:
        return table.take(np.flatnonzero(~np.isnan(table["mean"].to_numpy()))[::-1][:rows])

    def tail(block: Ranked) -> Ranked:
        return replace(block, table=last(block.table).sort_by("rank"))

    tables = _by_time(scores.ranked().map(tail).collect())
    blocks = [Ranked(scores.name, time, last(table)) for time, table in tables.items()]
    clock = scores.view.clock
    return pa.concat_tables(block.labelled(clock) if scores.view.is_history else block.table for block in blocks)


def has_groups(scores: ScoreTables) -> bool:
    """Whether the table says which group each vertex is in."""
    return scores.algorithm.forms_groups and scores.schema is not None and "label" in scores.schema.names


def largest_groups(scores: ScoreTables, groups: int, members: int) -> pa.Table:
    """`label, size, members` of the largest groups at the last time, with the first few members of each."""
    last = scores.view.moments[-1]

    def summarise(_: int, blocks: Iterator[Ranked]) -> Iterator[pa.Table]:
        table = _by_time(blocks)[last].select(["label", "vertex"])
        found = table.group_by("label", use_threads=False).aggregate([("vertex", "count"), ("vertex", "list")])
        found = head(found.sort_by([("vertex_count", "descending"), ("label", "ascending")]), groups)
        first = pc.list_slice(found["vertex_list"], 0, members + 1)
        rows = zip(found["label"].to_pylist(), first.to_pylist(), strict=True)
        named = [[label, *(vertex for vertex in some if vertex != label)][:members] for label, some in rows]
        yield pa.table({"label": found["label"], "size": found["vertex_count"], "members": named})

    blocks = scores.ranked().flat_map(lambda block: [(0, block)] if block.time == last else [])
    return blocks.exchange(1).map_parts(summarise).collect()[0]


def rows_about(scores: ScoreTables, vertices: Any) -> dict[int, pa.Table]:
    """The rows of some vertices at each time."""
    ids = id_texts(vertices)

    def theirs(block: Ranked) -> Ranked:
        return replace(block, table=block.table.filter(pc.is_in(block.table["vertex"].cast(TEXT), ids)))

    return _by_time(scores.ranked().map(theirs).collect())


def edge_counts(view: View, times: Sequence[int]) -> list[int]:
    """The size of the aggregate graph at each time."""
    sampling, traits = view.sampling, view.traits
    counts = view.logs.map(lambda log: [Aggregate(log, sampling, (time,), traits).edges for time in times])
    return np.sum(counts.collect(), axis=0).tolist()


def arrivals(view: View, times: Sequence[int]) -> list[int]:
    """How many events are in the batch that each time ends."""
    counts = dict(zip(view.census.batches.tolist(), view.census.counts.tolist(), strict=True))
    return [counts.get(view.clock.batch(time - 1), 0) for time in times]


def _by_time(blocks: Iterable[Ranked]) -> dict[int, pa.Table]:
    tables: dict[int, list[pa.Table]] = {}
    for block in sorted(blocks, key=lambda block: (block.time, block.first_rank)):
        tables.setdefault(block.time, []).append(block.table)
    return {time: pa.concat_tables(parts) for time, parts in tables.items()}
