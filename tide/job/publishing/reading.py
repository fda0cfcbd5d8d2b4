"""Reading the rows of a published table, whether its files hold one time each or a whole day."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import StateBusyError
from tide.files.base import Files
from tide.job.publishing.days import Day, read_rows, times_in
from tide.job.publishing.names import DAY_FILE, day_name, is_day_name, time_of
from tide.models.clock import EARLIEST, LATEST, Clock

_ATTEMPTS = 20  # a run may replace files between their being listed and being read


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
    found: dict[str, pa.Table] = {}
    for _ in range(_ATTEMPTS):
        paths = _paths(files, root, table, clock, first, last)
        if all(path in found for path in paths):
            tables = [found[path] for path in paths]
            return pa.concat_tables(tables, promote_options="permissive").sort_by("time") if tables else pa.table({})
        for path in paths:
            with suppress(FileNotFoundError):
                if path not in found:
                    found[path] = _rows(read_rows(files, path), first, last, vertex)
    raise StateBusyError(f"The files in {root}/{table} keep changing while they are read. Try again.")


def _paths(files: Files, root: str, table: str, clock: Clock, first: int, last: int) -> list[str]:
    """The files that may have rows from `first` to `last`. The folders of other days are not listed."""

    def wanted(name: str) -> bool:
        return (time := time_of(name)) is not None and first <= time <= last

    entries = files.entries(f"{root}/{table}")
    if not clock.calendar:
        return [entry.path for entry in entries if wanted(entry.name)]
    earliest = "" if first == EARLIEST else day_name(clock, first)
    latest = "date=~" if last == LATEST else day_name(clock, last)
    by_day: dict[str, list[str]] = {}
    for day in (entry for entry in entries if is_day_name(entry.name) and earliest <= entry.name <= latest):
        inside = files.entries(day.path)
        whole = [file.path for file in inside if file.name == DAY_FILE]
        by_day[day.name] = whole or [file.path for file in inside if wanted(f"{day.name}/{file.name}")]
    for waiting in Day.waiting(files, root):
        owner, _, name = waiting.name.partition("/")
        if owner == table and earliest <= name <= latest:
            by_day[name] = [waiting.waiting_path]
    return [path for paths in by_day.values() for path in paths]


def _rows(table: pa.Table, first: int, last: int, vertex: str | int | None) -> pa.Table:
    if vertex is not None:
        table = table.filter(pc.field("vertex") == str(vertex))
    times = times_in(table)
    return table.filter(pc.and_(pc.greater_equal(times, first), pc.less_equal(times, last)))
