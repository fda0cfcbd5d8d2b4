"""Places in a ranked table that are fair to ties: `rank` parts equal scores by id, which means nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.results import Ranked
from tide.analysis.scores import ScoreTables


def scorers(table: pa.Table, ascending: bool) -> pa.Table:
    """`vertex, mean, rank` of the rows that have a score, where `rank` is 1 more than the number that score better.

    A score of 0 is what an absent vertex has, so it earns no place, unless the least score is the best.
    """
    mean = table["mean"].to_numpy()
    rows = np.flatnonzero(np.isfinite(mean) & (ascending | (mean != 0)))
    mean = mean[rows]
    keys = mean if ascending else -mean
    return pa.table({"vertex": table["vertex"].take(rows), "mean": mean, "rank": keys.searchsorted(keys) + 1})


def rows_of(table: pa.Table, vertices: pa.ChunkedArray) -> pa.Table:
    """The table's row for each of the vertices, with nulls where it has none."""
    return table.take(pc.index_in(vertices, table["vertex"].combine_chunks()))


def where_held[T](scores: ScoreTables, times: Sequence[int], function: Callable[..., T]) -> T:
    """`function` of the `vertex, mean` tables of some times, called in one task so that they stay off the driver."""

    def address(block: Ranked) -> Iterator[tuple[int, Ranked]]:
        if block.time in times:
            yield 0, replace(block, table=block.table.select(["vertex", "mean", "rank"]))

    def call(_: int, blocks: Iterator[Ranked]) -> Iterator[T]:
        runs = sorted(blocks, key=lambda block: block.first_rank)
        yield function(*(pa.concat_tables(run.table for run in runs if run.time == time) for time in times))

    return scores.ranked().flat_map(address).exchange(1).map_parts(call).collect()[0]
