"""What an output folder holds, and whether a run with some settings may add to it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.engines import Engine, Parts
from tide.errors import InputError, TideError
from tide.files.base import Entry, Files, Named
from tide.files.writing import START, is_report, not_ours
from tide.graph.erasure import Erased
from tide.job.publishing.days import read_rows, times_in
from tide.job.publishing.names import (
    CHANGES,
    DIGEST,
    ERASED,
    LATEST_JSON,
    PAGE,
    RUN,
    RUNS,
    is_day_file,
    is_table_file,
    time_of,
)
from tide.models import Clock
from tide.notices import notice
from tide.report.digest import Digest
from tide.state.records import Record, run_from
from tide.state.settings import changed_options, differences

_SUMMARY = pa.schema({"time": pa.int64(), "model": pa.string(), "measure": pa.string(), "mean": pa.float64()})
_LITTER = re.compile(r"\..*\.crc|\.DS_Store|Thumbs\.db")  # which systems leave beside files, and nobody misses


def erased_in(files: Files, root: str) -> Erased:
    """The vertices that have been erased from an output folder."""
    stored = files.read_json(f"{root}/{ERASED}")
    return Erased(tuple(stored["hashes"])) if stored else Erased()


@dataclass(frozen=True)
class Published:
    """An output folder as a run finds it. `record` is its `run.json`, or None if nothing has been published there."""

    files: Files
    root: str
    record: Record | None

    @classmethod
    def at(cls, files: Files, root: str) -> Published:
        """Refuse a folder in which someone else's file has a name that Tide writes to."""
        stored = files.read_json(f"{root}/{RUN}")
        if stored is not None and not (isinstance(stored, dict) and "analyze" in stored.get("settings", ())):
            raise not_ours(f"{root}/{RUN}")
        if files.find(f"{root}/{PAGE}") and not is_report(files.read_start(f"{root}/{PAGE}", START)):
            raise not_ours(f"{root}/{PAGE}", "a report")
        if stored is None and files.find(f"{root}/{DIGEST}"):
            raise not_ours(f"{root}/{DIGEST}")
        return cls(files, root, stored and run_from(stored, f"{root}/{RUN}"))

    @property
    def settings(self) -> Record:
        return self.record["settings"] if self.record else {}

    @property
    def packed_until(self) -> str:
        """The name of the first day that may still have a file for each time. It is empty if any may."""
        return self.record.get("packed_until", "") if self.record else ""

    @property
    def analyze(self) -> Record:
        """The settings of every algorithm that has a table here, by name."""
        return self.record["settings"]["analyze"] if self.record else {}

    @property
    def tables(self) -> list[str]:
        """The folders that have the rows of published times."""
        names = dict.fromkeys([*self.analyze, *[CHANGES] * self.has_changes, "summary"])
        return [name for name in names if "/" not in name] if self.record else []

    @property
    def has_changes(self) -> bool:
        """Whether the folder has the table of changes. One from an earlier Tide has not."""
        return self.record is not None and "changes" in self.record["last_run"]

    @property
    def state(self) -> Record | None:
        """The `name` and the last `commit` of the state that publishes here, if one is known to."""
        return self.record["state"] if self.record else None

    def paths(self, table: str) -> list[str]:
        """The paths inside the folder of a table's files."""
        return [f"{table}/{name}" for name, _ in self._walk(f"{self.root}/{table}") if is_table_file(name)]

    def times(self, table: str = "summary") -> dict[int, str]:
        """The times that a table has, in order, each with the path of its own file or of its day's."""
        return dict(sorted((time, path) for path in self.paths(table) for time in self._times_of(path)))

    def existing(self, paths: Sequence[str]) -> list[str]:
        """Those of the paths of some times that are there, by themselves or in the file of their day."""
        folders = dict.fromkeys(path.rpartition("/")[0] for path in paths)
        names = (f"{name}/{entry.name}" for name in folders for entry in self.files.entries(f"{self.root}/{name}"))
        found = {(name.partition("/")[0], time) for name in names for time in self._times_of(name)}
        return [path for path in paths if (path.partition("/")[0], time_of(path.partition("/")[2])) in found]

    def latest(self) -> Record | None:
        """`latest.json`, unless it is missing. Someone else's file of that name is refused."""
        with suppress(TideError):
            stored = self.files.read_json(f"{self.root}/{LATEST_JSON}")
            if stored is None or (isinstance(stored, dict) and {"tide", "time", "models", "changes"} <= stored.keys()):
                return stored
        raise not_ours(f"{self.root}/{LATEST_JSON}")

    def read(self, paths: Sequence[str], engine: Engine) -> Parts[Named]:
        """The tables in some of the folder's files."""
        count = min(len(paths), engine.slots)
        return self.files.read_tables(engine, self.root, [paths[i::count] for i in range(count)])

    def summaries(self, paths: Sequence[str], engine: Engine) -> pa.Table:
        """`time, model, measure, mean` of the summaries in some files, with times as the clock's integers."""
        tables = self.read(list(dict.fromkeys(paths)), engine).map(
            lambda named: named[1].select(_SUMMARY.names).cast(_SUMMARY)
        )
        return pa.concat_tables([_SUMMARY.empty_table(), *tables.collect()])

    def digest(self) -> Digest | None:
        """What the page keeps of earlier runs, unless that is missing or damaged."""
        try:
            return Digest.from_json(self.files.read(f"{self.root}/{DIGEST}"))
        except FileNotFoundError:
            return None
        except InputError:
            notice(f"{self.root}/{DIGEST} cannot be read, so {PAGE} starts again from this run.")
            return None

    def changes(self, settings: Record, algorithms: Sequence[Algorithm]) -> list[str]:
        """What keeps a run's tables from standing beside these, in words. Which algorithms run, and `keep`, do not."""
        if self.record is None:
            return []
        free = {"analyze": None, "keep": None}
        known = [algorithm for algorithm in algorithms if algorithm.name in self.analyze]
        options = [change for one in known for change in changed_options(self.analyze[one.name], one)]
        for name in {CHANGES, RUNS} & self.analyze.keys():
            options.append(f"an algorithm there is named {name}, which is now the name of a table of Tide's own")
        return differences(self.record["settings"] | free, settings | free) + options

    def refuse_taken(self, tables: Sequence[str]) -> None:
        """Refuse to start a table in a folder that is in use."""
        has_runs = RUNS in self.analyze or "packed_until" in (self.record or {})  # which came in together
        if has_runs or all(is_day_file(name) for name, _ in self._walk(f"{self.root}/{RUNS}")):
            tables = [table for table in tables if table != RUNS]
        for table in sorted(set(tables) - set(self.tables)):
            if self.files.entries(f"{self.root}/{table}"):
                raise InputError(f"{self.root}/{table} has files that Tide did not write: give --out another folder.")

    def removable(self, tables: Sequence[str]) -> list[str]:
        """Those of the tables that are there, unless removing one would take someone else's file with it."""
        for table in tables:
            for name, entry in self._walk(f"{self.root}/{table}"):
                if not is_table_file(name) and not _LITTER.fullmatch(entry.name):
                    raise not_ours(entry.path, "a table")
        return [table for table in tables if self.files.entries(f"{self.root}/{table}")]

    def extent(self) -> str:
        """How much has been published, in words."""
        assert self.record is not None
        times, settings = list(self.times()), self.record["settings"]
        clock = Clock.of(settings["every"], settings["timezone"])
        span = f", from {clock.show(times[0])} to {clock.show(times[-1])}" if times else ""
        return f"{len(times):,} published time{'s' * (len(times) != 1)} of {', '.join(self.tables)}{span}"

    def _times_of(self, path: str) -> list[int]:
        """The times that a file has, by its path inside the folder."""
        name = path.partition("/")[2]
        if is_day_file(name):
            return times_in(read_rows(self.files, f"{self.root}/{path}")).unique().to_pylist()
        return [] if (time := time_of(name)) is None else [time]

    def _walk(self, folder: str) -> Iterator[tuple[str, Entry]]:
        return ((entry.path[len(folder) + 1 :], entry) for entry in self.files.walk(folder))
