"""Ranking across blocks: each block's sorted table is cut at the same marks, and the parts of each range are merged."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.ranking import integers_first, rank_lanes, spells_integer
from tide.analysis.results import Ranked, head
from tide.engines import Parts
from tide.graph.vertices import id_keys, id_texts

RANGE = 2_000_000  # rows that one task merges
_MARKS = 1024


@dataclass(frozen=True, eq=False)
class Marks:
    """What the driver hears of a block's table: its length, and evenly spaced rows of its sorting columns."""

    time: int
    rows: int
    sample: pa.Table


@dataclass(frozen=True)
class Order:
    """By `mean`, if that is `rising` or not, with NaN last; and then by `vertex`. For None it is by `vertex` alone."""

    rising: bool | None

    @property
    def columns(self) -> list[str]:
        return ["vertex"] if self.rising is None else ["mean", "vertex"]

    def marks(self, tables: Iterable[Ranked]) -> list[Marks]:
        found = []
        for ranked in tables:
            rows = ranked.table.num_rows
            spaced = np.linspace(0, rows, min(rows, _MARKS), endpoint=False).astype(np.int64)
            found.append(Marks(ranked.time, rows, ranked.table.select(self.columns).take(spaced)))
        return found

    def key(self, table: pa.Table, row: int) -> tuple:
        vertex = table["vertex"][row].as_py()
        if self.rising is None:
            return (vertex,)
        mean, text = table["mean"][row].as_py(), id_texts(vertex)
        tie = (0, int(vertex)) if spells_integer(text, id_keys(text))[0] else (1, vertex)
        return math.isnan(mean), 0 if math.isnan(mean) else mean if self.rising else -mean, tie

    def sorted(self, table: pa.Table) -> pa.Table:
        rows = pc.sort_indices(table["vertex"]).to_numpy().astype(np.int64)
        if self.rising is not None:
            if not pa.types.is_integer(table["vertex"].type):
                texts = table["vertex"].take(rows).combine_chunks()
                rows = rows[integers_first(texts, id_keys(texts))]
            means, present = np.array(table["mean"])[:, None], np.ones(len(rows), np.uint16)
            rows, _ = rank_lanes(means, present, rows, rows, np.array([len(rows)]), self.rising)
        return table.take(rows)


def merged(tables: Parts[Ranked], notes: Sequence[list[Marks]], order: Order, keep: int | None = None) -> Parts[Ranked]:
    """Runs of consecutive ranks, from one algorithm's sorted tables and their `Order.marks`."""
    count, heard = tables.count, defaultdict(list)
    for marks in chain.from_iterable(notes):
        heard[marks.time].append(marks)
    cuts = {time: _cuts(marks, order) for time, marks in heard.items()}
    firsts = {time: place for place, time in enumerate(sorted(cuts))}

    def cut(block: Ranked) -> Iterator[tuple[int, tuple[int, int, Ranked]]]:
        table = block.table
        ends = [bisect_left(range(len(table)), key, key=lambda row: order.key(table, row)) for key in cuts[block.time]]
        for number, (start, stop) in enumerate(pairwise([0, *ends, len(table)])):
            part = replace(block, table=table.take(np.arange(start, stop)) if ends else table)
            yield (firsts[block.time] + number) % count, (number, start, part)

    def merge(_: int, arrived: Iterator[tuple[int, int, Ranked]]) -> Iterator[Ranked]:
        ranges = defaultdict(list)
        for number, start, part in arrived:
            ranges[part.time, number].append((start, part))
        for time, number in sorted(ranges):
            starts, parts = zip(*ranges.pop((time, number)), strict=True)
            table, before = order.sorted(pa.concat_tables(part.table for part in parts)), sum(starts)
            table = table if keep is None else head(table, max(0, keep - before))
            ranks = pa.array(np.arange(before + 1, before + 1 + len(table)))
            if len(table) or not number:
                yield replace(parts[0], table=table.set_column(table.column_names.index("rank"), "rank", ranks))

    return tables.flat_map(cut).exchange(count).map_parts(merge)


def _cuts(marks: Sequence[Marks], order: Order) -> list[tuple]:
    """Vertices are in blocks at random, so any one block's quantiles are about those of all."""
    sample = max(marks, key=lambda found: found.rows).sample
    ranges = min(-(-sum(found.rows for found in marks) // RANGE), len(sample))
    return [order.key(sample, len(sample) * number // ranges) for number in range(1, ranges)]
