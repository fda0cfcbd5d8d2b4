"""Reading the rows of a published table, whether its files hold one time each or a whole day."""

from __future__ import annotations

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from tide.files.base import Files
from tide.files.parquet import from_parquet
from tide.job.publishing.published import time_of
from tide.models.clock import EARLIEST, LATEST, Clock

_ATTEMPTS = 5  # a run may replace files between their being listed and being read


def read_published(
    files: Files,
    root: str,
    table: str,
    clock: Clock,
    start: int | None = None,
    end: int | None = None,
    vertex: str | int | None = None,
) -> pa.Table:
    """The rows of one table of the output folder `root`, in time order, and optionally just those of one vertex.

    `start` and `end` are the clock's integers, and both are included. The result has no columns if no file of the
    table lies between them.
    """
    first, last = EARLIEST if start is None else start, LATEST if end is None else end

    def read() -> pa.Table:
        paths = _paths(files, f"{root}/{table}", clock, first, last)
        found = [_rows(from_parquet(pa.BufferReader(files.read(path)), path), first, last, vertex) for path in paths]
        return pa.concat_tables(found, promote_options="permissive").sort_by("time") if found else pa.table({})

    for _ in range(_ATTEMPTS - 1):
        with suppress(FileNotFoundError):
            return read()
    return read()


def _paths(files: Files, folder: str, clock: Clock, first: int, last: int) -> list[str]:
    """The files that may have rows from `first` to `last`. The folders of other days are not listed."""
    entries = files.entries(folder)
    if clock.calendar:
        earliest = "" if first == EARLIEST else f"date={clock.value(first):%Y-%m-%d}"
        latest = "date=~" if last == LATEST else f"date={clock.value(last):%Y-%m-%d}"
        days = [entry for entry in entries if entry.is_folder and earliest <= entry.name <= latest]
        entries = [entry for day in days for entry in files.entries(day.path)]
    times = ((entry.path, time_of(entry.path.removeprefix(f"{folder}/"))) for entry in entries)
    return [path for path, time in times if time is not None and first <= time <= last]


def _rows(table: pa.Table, first: int, last: int, vertex: str | int | None) -> pa.Table:
    if vertex is not None:
        table = table.filter(pc.field("vertex") == str(vertex))
    times = table["time"].cast(pa.int64())
    return table.filter(pc.and_(pc.greater_equal(times, first), pc.less_equal(times, last)))
