"""The scores of any algorithm, from the graph at the last batch end that is not after each label."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tide.analysis.results import Ranked, Rankings
from tide.engines import Parts
from tide.errors import InputError
from tide.graph.timeline import MOST_TIMES
from tide.graph.vertices import NOBODY, id_keys
from tide.plans.running import run
from tide.point_in_time.columns import Columns
from tide.point_in_time.counts import numbered
from tide.point_in_time.past import Past
from tide.point_in_time.routing import Answers, Queries, owners, rows_by_target


class _Scored(NamedTuple):
    """Some vertices' scores by one algorithm, at the start of a batch."""

    name: str
    time: int
    keys: np.ndarray
    values: np.ndarray


def batch_ends(past: Past, queries: Parts[Queries]) -> tuple[int, ...]:
    """The times that must be analysed: the starts of the batches that have a label, once there have been events."""
    clock, census = past.clock, past.survey[1]
    found = queries.filter(lambda block: block.end == 0).map(lambda block: clock.runs(block.time)[1][: MOST_TIMES + 1])
    batches = np.unique(np.concatenate([np.empty(0, np.int64), *found.collect()]))
    if len(batches) > MOST_TIMES:
        raise InputError(
            f"The labels are in more than {MOST_TIMES:,} batches of {clock.every}, which is the limit for features "
            "other than degrees and those of pairs: use a longer --every."
        )
    return tuple(clock.starts(batches[batches > census.batches[0]]).tolist()) if len(census.batches) else ()


def scores(past: Past, times: tuple[int, ...], queries: Parts[Queries], columns: Columns, model: int) -> Parts[Answers]:
    """The answers under one of the models, to queries that are at the owners of their vertices."""
    count, clock = queries.count, columns.clock
    found = run(past.history(columns.models[model], times), columns.by_batch, sink=_means)

    def address(ranked: Ranked) -> Iterator[tuple[int, _Scored]]:
        keys, values = id_keys(ranked.table["vertex"]), ranked.table["mean"].to_numpy()
        for target, rows in rows_by_target(owners(keys, count)):
            yield target, _Scored(ranked.name, ranked.time, keys[rows], values[rows])

    def look_up(_: int, blocks: Iterator[Queries | _Scored]) -> Iterator[Answers]:
        asked: list[Queries] = []
        for block in blocks:  # the queries come first
            if isinstance(block, Queries):
                asked.append(block)
                continue
            numbering, _numbers = numbered([block.keys])
            for some in asked:
                rows = slice(*some.time.searchsorted([block.time, clock.start(clock.batch(block.time) + 1)]))
                places = numbering.find_keys(some.ends[some.end, rows])
                known = places != NOBODY
                values = block.values[places[known] - 1, None]
                yield Answers(columns.of_end(block.name, some.end), some.labels[rows][known], values, model)

    for name, tables in found.items():
        if tables.schema is None:
            raise InputError(f"{name} gives no value for each vertex, so it cannot be a feature.")
    arrived = [tables.ranked().flat_map(address).exchange(count) for tables in found.values()]
    return queries.beside(*arrived).map_parts(look_up)


def _means(rankings: Rankings) -> Rankings:
    """Just the columns that features need, since the tables of all the times are held at once."""
    return replace(rankings, table=rankings.table.select(["vertex", "mean", "rank"]))
