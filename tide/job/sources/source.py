"""The kinds of source that a job takes, and reading one."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tide.api.events import Events
from tide.errors import InputError
from tide.events.attributes import read_attributes
from tide.events.reading import read_table
from tide.events.table import EventTable
from tide.events.tables.base import VersionedTable
from tide.events.tables.finding import table_opener
from tide.files.paths import is_catalog_name, is_remote
from tide.files.writing import Reads
from tide.graph.attributes import Attributes
from tide.graph.repeats import without_repeats


@dataclass(frozen=True)
class Source:
    """What a job was given to read, with the options of `tide.read` and the settings of a Kafka client."""

    given: Any
    spark: Any
    reading: Mapping[str, Any]
    kafka: Mapping[str, Any] = field(repr=False)

    @cached_property
    def kind(self) -> str:
        """`kafka`, `table` in Spark's catalog, `versioned` table, `files`, or `memory` for what is read as given."""
        names = names_of(self.given)
        kinds = {next((k for k in ("kafka", "table") if name.startswith(f"{k}:")), "files") for name in names}
        if (kinds - {"files"} or any(map(is_catalog_name, names))) and len(names) > 1:
            raise InputError("A topic or a catalog's table must be the only input.")
        if kinds <= {"files"} and table_opener(self.given, self.spark):
            return "versioned"
        piped = any(name == "-" or Path(name).is_fifo() for name in names)
        return kinds.pop() if kinds and not piped else "memory"

    @property
    def name(self) -> str:
        return names_of(self.given)[0]

    @property
    def label(self) -> str:
        """A short name for the records, without any user name, password or query."""
        names = names_of(self.given)
        if not names:
            return type(self.given).__name__
        first = re.sub(r"(?<=://)[^/]*@|\?.*=.*", "", names[0])
        first = first if ":" in first or "*" in first else os.path.basename(os.path.abspath(first))
        return first + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")

    @property
    def reads(self) -> Reads:
        """The paths that the job reads, and so may not write to."""
        return Reads.of(self.given, self.reading.get("attributes"), spark=self.spark)

    def versioned_table(self) -> VersionedTable:
        """The Delta or Iceberg table as it is now."""
        if (opener := table_opener(self.given, self.spark)) is None:
            raise InputError(f"{self.label} is no longer a table.")
        return opener()

    def attributes(self) -> Attributes | None:
        if isinstance(self.given, Events):
            return self.given.attributes
        table = self.reading.get("attributes")
        if table is None:
            return None
        spark = self.spark if any(map(is_remote, names_of(table))) else None  # any other path is the driver's
        return Attributes.of(read_attributes(table, spark=spark, encoding=self.reading.get("encoding") or "utf-8"))

    @property
    def repeats(self) -> str:
        """What becomes of rows that were delivered before: see `tide.read`."""
        return self.reading.get("repeats") or "auto"

    def read_once(self, what: Any) -> EventTable:
        """Read all of the source's files or its table, without the rows that one file repeats from another."""
        return what.table if isinstance(what, Events) else without_repeats(self.read(what), self.repeats)

    def read(self, what: Any, layout: dict[str, Any] | None = None) -> EventTable:
        """Read some of the source, in the `layout` of what came before, and with any repeated rows."""
        if isinstance(what, Events):
            return what.table
        options = {name: value for name, value in self.reading.items() if name not in ("attributes", "repeats")}
        return read_table(what, spark=self.spark, layout=layout, also_read=self.reads.paths, **options)


def names_of(source: Any) -> list[str]:
    """The paths or URLs that a source is, or none if it is a table in memory."""
    paths = source if isinstance(source, list | tuple) else [source]
    return [os.fspath(path) for path in paths] if all(isinstance(path, str | os.PathLike) for path in paths) else []
