"""Knowing the files of a Delta, Iceberg or Hudi table, or of a Spark streaming sink, among plain ones.

Such a folder keeps files that were replaced, deleted or never committed, and only its log says which ones count. A
sink's files are checked against its log. A table's are refused, since a table is read as a whole.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from tide.errors import InputError
from tide.events.stream_sinks import committed_names
from tide.files.base import Files
from tide.files.objects import ObjectFiles
from tide.files.paths import is_finished


@dataclass(frozen=True)
class TableFormat:
    name: str
    log: str  # the folder that marks the table's own
    way_on: str = ""
    entry: str | None = None  # a pattern for a file that the log must hold, where its name is a common one
    below: str = ".*"  # a pattern for the names of the folders that may lie between the table's own and its files

    def is_at(self, files: Files, folder: str) -> bool:
        # The folders above the input need not be open to the user. Any other failure must not hide a table.
        with suppress(*((PermissionError,) if isinstance(files, ObjectFiles) else (OSError,))):
            log = f"{folder}/{self.log}"
            if (found := files.find(log)) and found.is_folder:
                return not self.entry or any(re.fullmatch(self.entry, entry.name) for entry in files.entries(log))
        return False


ICEBERG_METADATA = re.compile(r"(?:v(\d+)|(\d+)-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?")
_BY_NAME = "give it as table:db.name if Spark's catalog has it, or in Python pass Tide"
_WHOLE = f"Give the table's own folder as the only input, and choose rows with --where. On Hadoop, {_BY_NAME}"
DELTA = TableFormat("a Delta table", "_delta_log", f"{_WHOLE} spark.read.format('delta').load(path).")
ICEBERG = TableFormat("an Iceberg table", "metadata", f"{_WHOLE} spark.table(name).", entry=ICEBERG_METADATA.pattern)
HUDI = TableFormat("a Hudi table", ".hoodie", f"On Spark, {_BY_NAME} spark.read.format('hudi').load(path).")
SINK = TableFormat("the sink of a Spark stream", "_spark_metadata", below=".+=.*")
FORMATS = (DELTA, ICEBERG, HUDI, SINK)
LOGS = frozenset(table.log for table in FORMATS)


@dataclass(frozen=True)
class TableCheck:
    """Looks for tables above the files of one input, and asks about each folder just once."""

    _asked: set[tuple[str, str]] = field(default_factory=set)
    _sinks: dict[str, set[str]] = field(default_factory=dict)  # by folder, the names of the committed files

    def uncommitted(self, files: Files, paths: Iterable[str], may_be_table: Callable[[str], bool] = bool) -> set[str]:
        """Those of the files at these whole paths that a sink's log does not list. One in a table is refused.

        Nothing is asked about the folders that fail `may_be_table`.
        """
        by_parent: dict[str, list[str]] = {}
        for path in paths:
            by_parent.setdefault(path.rpartition("/")[0], []).append(path)
        found = set()
        for parent, children in by_parent.items():
            for folder, between in _ancestors(parent):
                for table in FORMATS if may_be_table(folder or "/") else ():
                    if all(re.fullmatch(table.below, name) for name in between):
                        self._look(files, folder, table)
                        if table is SINK and (names := self._sinks.get(folder)) is not None:
                            found |= {path for path in children if path.rpartition("/")[2] not in names}
        return found

    def _look(self, files: Files, folder: str, table: TableFormat) -> None:
        if (folder, table.log) in self._asked:
            return
        self._asked.add((folder, table.log))
        if not table.is_at(files, folder):
            return
        if table is not SINK:
            raise InputError(
                f"{folder or '/'} is {table.name}: only its folder {table.log} says which of its files count, "
                f"so reading them as plain files could count rows twice. {table.way_on}"
            )
        self._sinks[folder] = committed_names(files, f"{folder}/{table.log}")


def _ancestors(folder: str) -> Iterator[tuple[str, list[str]]]:
    """A folder and those above it, each with the names that lead down again. No table's files are in a hidden one."""
    between: list[str] = []
    while True:
        yield folder, between
        folder, slash, name = folder.rpartition("/")
        if not slash or folder.endswith(":/") or not is_finished(name):
            return
        between = [name, *between]
