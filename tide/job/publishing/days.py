"""One file for each table and finished day, in place of one for each time.

No file system changes several files at once, so a day's file waits in `_packing/` while the files that it stands for
are removed, and then moves in. Readers never find a row twice, and whichever run comes next finishes the move.
"""

import secrets
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from tide.engines.threads import in_threads
from tide.errors import TideError
from tide.files.base import Entry, Files
from tide.files.parquet import from_parquet, to_parquet
from tide.job.publishing.names import DAY_FILE, time_of
from tide.notices import notice

PACKING = "_packing"
MOST_BYTES = 128 << 20  # of a day that is packed, which is done in memory. The files of a larger one are not small


def read_rows(files: Files, path: str) -> pa.Table:
    """The table in a file. A missing one raises `FileNotFoundError`."""
    return from_parquet(pa.BufferReader(files.read(path)), path)


def times_in(table: pa.Table) -> pa.ChunkedArray:
    """The time of each row, as the clock's integer."""
    return table["time"].cast(pa.int64())


def split_by_time(table: pa.Table) -> dict[int, pa.Table]:
    """The rows of each time of a table that is in time order, without copies."""
    runs = pc.run_end_encode(times_in(table).combine_chunks())
    spans = pairwise([0, *runs.run_ends.to_pylist()])
    return {time: table[start:stop] for time, (start, stop) in zip(runs.values.to_pylist(), spans, strict=True)}


def joined_rows(day: pa.Table | None, by_time: dict[int, pa.Table], removed: Collection[int] = ()) -> pa.Table:
    """The rows of a day's file, in which the times that have a table of their own are replaced, and `removed` go."""
    kept = {} if day is None else {time: rows for time, rows in split_by_time(day).items() if time not in removed}
    tables = [rows for _, rows in sorted((kept | by_time).items())]
    return pa.concat_tables(tables if day is None else [day[:0], *tables], promote_options="permissive")


@dataclass(frozen=True)
class Day:
    """One day of one table. `name` is its folder inside the output, such as `katz/date=2026-01-31`."""

    files: Files
    root: str
    name: str

    @classmethod
    def waiting(cls, files: Files, root: str) -> list[Day]:
        """The days whose file is complete, but has yet to move in."""
        names = (
            entry.name.removesuffix(".parquet").rpartition("-date=") for entry in files.entries(f"{root}/{PACKING}")
        )
        return [cls(files, root, f"{table}/date={date}") for table, _, date in names if table]

    @property
    def path(self) -> str:
        """Of the day's file."""
        return f"{self.root}/{self.name}/{DAY_FILE}"

    @property
    def waiting_path(self) -> str:
        return f"{self.root}/{PACKING}/{self.name.replace('/', '-')}.parquet"

    def is_packed(self) -> bool:
        return bool(self.files.find(self.waiting_path) or self.files.find(self.path))

    def time_of(self, path: str) -> int | None:
        """The time of a file that is, or is to be, in the day's folder."""
        return time_of(f"{self.name.partition('/')[2]}/{path.rpartition('/')[2]}")

    def finish(self) -> None:
        """Move the day's file in, if it is waiting."""
        single = [entry.path for entry in self._entries() if entry.name != DAY_FILE]
        if not self.files.find(self.waiting_path):
            return
        for path in single:
            self.files.remove(path)
        with suppress(FileNotFoundError):  # another run has been quicker
            self.files.replace(self.waiting_path, self.path)
        self.files.prune(f"{self.root}/{PACKING}")

    def pack(self, plan: str, staged: Sequence[str], removed: Sequence[str], at_once: bool = False) -> bool:
        """Make the day one file, with the `staged` files and without the times of the `removed` ones.

        It is done only for as long as the file `plan` is there, so that a run that stalls undoes no later one's work.
        The result is False if the day stays as it was, for being too large or, unless `at_once`, for having one time.
        """
        while self.files.find(plan):
            self.finish()
            entries = self._entries()
            packed = any(entry.name == DAY_FILE for entry in entries)
            sources = [*entries, *filter(None, map(self.files.find, staged))]
            few = len({entry.name for entry in sources}) < (1 if at_once else 2)
            if not packed and (few or sum(entry.size for entry in sources) > MOST_BYTES):
                return False
            try:
                rows = self._rows(sources, removed)
            except FileNotFoundError:
                continue  # another run is moving the files
            except TideError as error:
                if packed:
                    raise
                notice(f"{self.root}/{self.name} keeps a file for each time: {error}")
                return False
            if self._swapped_in(rows, entries, plan):
                break
        return True

    def _rows(self, sources: Sequence[Entry], removed: Sequence[str]) -> pa.Table:
        paths = {self.time_of(entry.path): entry.path for entry in sources}  # of two for one time, the staged one
        data = map(self.files.read, paths.values())  # on this thread, as a JVM's file system may need
        tables = in_threads(
            lambda pair: from_parquet(pa.BufferReader(pair[0]), pair[1]), zip(data, paths.values(), strict=True)
        )
        found = dict(zip(paths, tables, strict=True))
        day, by_time = found.get(None), {time: rows for time, rows in found.items() if time is not None}
        return joined_rows(day, by_time, [time for path in removed if (time := self.time_of(path)) is not None])

    def _swapped_in(self, rows: pa.Table, entries: list[Entry], plan: str) -> bool:
        """Put the rows in place of the `entries`, unless another run has changed those."""
        draft = f"{plan.rpartition('/')[0]}/day-{secrets.token_hex(6)}.parquet"
        with suppress(FileExistsError, FileNotFoundError):
            self.files.write(draft, to_parquet(rows))
            if self.files.find(plan) and not self.files.find(self.waiting_path) and self._entries() == entries:
                self.files.claim(draft, self.waiting_path)
                self.finish()
                return True
        self.files.remove(draft)
        return False

    def _entries(self) -> list[Entry]:
        """Tide's files in the day's folder."""
        entries = self.files.entries(f"{self.root}/{self.name}")
        return [entry for entry in entries if entry.name == DAY_FILE or self.time_of(entry.path) is not None]
