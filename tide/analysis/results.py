"""Ranked tables and measures: what an analysis gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tide.analysis.estimates import Estimates
from tide.events.values.ids import TEXT
from tide.models import Clock


@dataclass(frozen=True, eq=False)
class Ranked:
    """One algorithm's ranked table at one time."""

    name: str
    time: int
    table: pa.Table

    @property
    def first_rank(self) -> int:
        """By block, a large table comes as several runs of consecutive ranks."""
        return self.table["rank"][0].as_py() if self.table.num_rows else 1

    def top(self, k: int) -> Ranked:
        """The rows ranked up to k."""
        return replace(self, table=head(self.table, k - self.first_rank + 1))

    def labelled(self, clock: Clock, model: str | None = None) -> pa.Table:
        """The table with a `time` column first, and then `model` if one is given."""
        rows, table = self.table.num_rows, self.table
        if model is not None:
            table = table.add_column(0, "model", pa.repeat(pa.scalar(model, TEXT), rows))
        return table.add_column(0, "time", pa.array(np.full(rows, self.time), clock.type))


@dataclass(frozen=True, eq=False)
class Rankings:
    """The ranked tables of several `times`, of so many rows each, as one. That is far cheaper than many small ones."""

    name: str
    times: tuple[int, ...]
    sizes: list[int]
    table: pa.Table

    @classmethod
    def of(cls, parts: Sequence[Ranked]) -> Rankings:
        """From the tables of one algorithm."""
        times, sizes = tuple(part.time for part in parts), [len(part.table) for part in parts]
        return cls(parts[0].name, times, sizes, pa.concat_tables(part.table for part in parts))

    @property
    def first_rank(self) -> int:
        return Ranked(self.name, self.times[0], self.table).first_rank

    def by_time(self) -> list[Ranked]:
        spans = zip(self.times, accumulate(self.sizes, initial=0), self.sizes, strict=False)
        return [Ranked(self.name, time, self.table.slice(start, size)) for time, start, size in spans]

    def top(self, k: int) -> Rankings:
        """The rows of each time that are ranked up to k."""
        return Rankings.of([ranked.top(k) for ranked in self.by_time()])

    def with_text_ids(self) -> Rankings:
        """The same rows in the same order, with the ids in `vertex` and `label` as text."""
        table = self.table
        for name in {"vertex", "label"} & set(table.column_names):
            table = table.set_column(table.column_names.index(name), name, table[name].cast(TEXT))
        return replace(self, table=table)


class Measure(NamedTuple):
    """One row of the summary."""

    time: int
    measure: str
    mean: float
    stderr: float
    low: float
    high: float

    @classmethod
    def exact(cls, time: int, measure: str, value: float) -> Measure:
        return cls(time, measure, float(value), 0.0, float(value), float(value))

    @classmethod
    def estimated(cls, time: int, measure: str, found: Estimates) -> Measure:
        """From estimates of one row."""
        return cls(time, measure, *(float(column[0]) for column in (found.mean, found.stderr, found.low, found.high)))


def summary_table(measures: list[Measure], clock: Clock, model: str) -> pa.Table:
    """`time, model, measure, mean, stderr, low, high`."""
    types = {"time": clock.type, "measure": TEXT}
    rows = sorted(measures, key=lambda row: row.time)
    columns = {
        name: pa.array([row[i] for row in rows], types.get(name, pa.float64()))
        for i, name in enumerate(Measure._fields)
    }
    return pa.table(columns).add_column(1, "model", pa.repeat(pa.scalar(model, TEXT), len(rows)))


def head(table: pa.Table, rows: int) -> pa.Table:
    """A copy of the first rows. A slice would keep, and pickle, all of the table's buffers."""
    return table[:rows].take(np.arange(min(rows, table.num_rows)))
