"""Refusing the files of a Delta, Iceberg or Hudi table, or of a Spark streaming sink.

Such a folder keeps files that were replaced, deleted or never committed, and only its log says which ones count.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from tide.errors import InputError
from tide.files.base import Files
from tide.files.paths import is_finished


@dataclass(frozen=True)
class TableFormat:
    name: str
    log: str  # the folder that marks the table's own
    way_on: str
    entry: str | None = None  # a pattern for a file that the log must hold, where its name is a common one
    below: str = ".*"  # a pattern for the names of the folders that may lie between the table's own and its files

    def is_at(self, files: Files, folder: str) -> bool:
        with suppress(OSError):  # the folders above the input need not be open to the user
            log = f"{folder}/{self.log}"
            if (found := files.find(log)) and found.is_folder:
                return not self.entry or any(re.fullmatch(self.entry, entry.name) for entry in files.entries(log))
        return False


_BY_NAME = "Give it as table:db.name if Spark's catalog has it, or in Python pass Tide"
FORMATS = (
    TableFormat(
        "a Delta table",
        "_delta_log",
        f"{_BY_NAME} spark.read.format('delta').load(path) or deltalake.DeltaTable(path).to_pyarrow_table().",
    ),
    TableFormat(
        "an Iceberg table",
        "metadata",
        f"{_BY_NAME} spark.table(name) or PyIceberg's table.scan().to_arrow().",
        entry=r"(v\d+|\d+-[0-9a-f-]{36})(\.gz)?\.metadata\.json(\.gz)?",
    ),
    TableFormat("a Hudi table", ".hoodie", f"{_BY_NAME} spark.read.format('hudi').load(path)."),
    TableFormat(
        "the sink of a Spark stream",
        "_spark_metadata",
        "In Python, pass Tide spark.read.load(path, format=...) of the whole folder, or each batch with foreachBatch.",
        below=".+=.*",
    ),
)
LOGS = frozenset(table.log for table in FORMATS)


@dataclass(frozen=True)
class TableCheck:
    """Looks for tables above the files of one input, and asks about each folder just once."""

    _asked: set[tuple[str, str]] = field(default_factory=set)

    def refuse(self, files: Files, paths: Iterable[str], deepest: int | None = None) -> None:
        """Refuse if a table holds one of the files at these whole paths.

        With `deepest`, a folder whose path has more slashes than that is known to be no table's own.
        """
        for parent in dict.fromkeys(path.rpartition("/")[0] for path in paths):
            for folder, between in _ancestors(parent):
                if deepest is None or folder.count("/") <= deepest:
                    self._refuse_at(files, folder, between)

    def _refuse_at(self, files: Files, folder: str, between: list[str]) -> None:
        for table in FORMATS:
            if (folder, table.log) not in self._asked and all(re.fullmatch(table.below, name) for name in between):
                self._asked.add((folder, table.log))
                if table.is_at(files, folder):
                    raise InputError(
                        f"{folder or '/'} is {table.name}: only its folder {table.log} says which of its files count, "
                        f"so reading them as plain files could count rows twice. {table.way_on}"
                    )


def _ancestors(folder: str) -> Iterator[tuple[str, list[str]]]:
    """A folder and those above it, each with the names that lead down again. No table's files are in a hidden one."""
    between: list[str] = []
    while True:
        yield folder, between
        folder, slash, name = folder.rpartition("/")
        if not slash or folder.endswith(":/") or not is_finished(name):
            return
        between = [name, *between]
