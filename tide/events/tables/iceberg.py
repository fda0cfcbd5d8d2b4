"""An Iceberg table, through PyIceberg, whose scan applies positional deletes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING

import pyarrow as pa

from tide.engines.threads import in_threads
from tide.errors import InputError
from tide.events.pushdown import Filter
from tide.events.rows import PREVIEW_ROWS
from tide.events.table_formats import ICEBERG_METADATA
from tide.events.tables.base import LazyTable, VersionedTable, library_errors, missing_extra
from tide.files.base import Files
from tide.notices import notice

if TYPE_CHECKING:
    from pyiceberg.expressions import BooleanExpression
    from pyiceberg.table import DataScan, IncrementalAppendScan, Table

# PyIceberg's names for the settings of S3 that Tide's other readers take from the environment.
_S3_SETTINGS = {"AWS_ENDPOINT": "s3.endpoint", "AWS_ENDPOINT_URL": "s3.endpoint"}
_S3_SETTINGS |= {"AWS_DEFAULT_REGION": "s3.region", "AWS_REGION": "s3.region"}


class Iceberg(VersionedTable):
    """The current snapshot of a `Table`, or with `since` the rows that were appended after that snapshot."""

    def __init__(self, table: Table, since: int | None = None) -> None:
        self.label = f"The Iceberg table {table.location().removeprefix('file://')}"
        self.schema, self._table, self._since = table.schema().as_arrow(), table, since
        self.identity = f"the Iceberg table with the id {table.metadata.table_uuid}"
        self.version = table.metadata.current_snapshot_id

    @classmethod
    def at(cls, metadata: str) -> Iceberg:
        """The table as one of its `.metadata.json` files has it."""
        try:
            from pyiceberg.table import StaticTable
        except ImportError:
            raise missing_extra("an Iceberg table", "iceberg") from None
        settings = {setting: os.environ[name] for name, setting in _S3_SETTINGS.items() if name in os.environ}
        with library_errors(f"The Iceberg table {metadata}"):
            return cls(StaticTable.from_metadata(metadata, settings))

    @classmethod
    def named(cls, name: str) -> Iceberg:
        """`catalog.namespace.table`, in a catalog of `.pyiceberg.yaml` or the `PYICEBERG_CATALOG__` variables."""
        try:
            from pyiceberg.catalog import load_catalog
        except ImportError:
            raise missing_extra("an Iceberg table", "iceberg") from None
        if not re.fullmatch(r"[\w-]+(\.[\w-]+){2,}", name):
            raise InputError("An Iceberg table is named as in iceberg:catalog.namespace.table.")
        catalog, _, table = name.partition(".")
        with library_errors(f"The Iceberg table {name}"):
            return cls(load_catalog(catalog).load_table(table))

    def scan(self, columns: list[str], filters: Sequence[Filter]) -> Iterator[pa.Table]:
        return self._tables(self._scan(columns, filters))

    def head(self) -> pa.Table:
        tables = self._tables(self._scan(["*"], ()), PREVIEW_ROWS)
        return next(filter(len, tables), self.schema.empty_table())

    def partition_values(self, column: str) -> Sequence[str | None] | None:
        wanted, values = (self._table.schema().find_field(column).field_id, "identity"), set()
        fields = {
            number: [(field.source_id, str(field.transform)) for field in spec.fields]
            for number, spec in self._table.specs().items()
        }
        for file in (task.file for task in self._scan(["*"], ()).plan_files()):
            if wanted not in fields[file.spec_id]:
                return None
            values.add(file.partition[fields[file.spec_id].index(wanted)])
        return list(values)

    def appended_since(self, version: int) -> LazyTable | None:
        """A compaction is a snapshot of the operation `replace`. The chain of parents may end at an expired one."""
        snapshot = self._table.current_snapshot()
        while snapshot and snapshot.summary and snapshot.summary.operation.value in ("append", "replace"):
            if (parent := snapshot.parent_snapshot_id) == version:
                return Iceberg(self._table, version)
            snapshot = None if parent is None else self._table.snapshot_by_id(parent)
        return None

    def _scan(self, columns: list[str], filters: Sequence[Filter]) -> DataScan | IncrementalAppendScan:
        from pyiceberg.expressions import AlwaysTrue, And

        test = And(AlwaysTrue(), AlwaysTrue(), *map(_expression, filters))  # which takes two or more
        if self._since is None:
            return self._table.scan(test, tuple(columns))
        return self._table.incremental_append_scan(
            from_snapshot_id_exclusive=self._since, row_filter=test, selected_fields=tuple(columns)
        )

    def _tables(self, scan: DataScan | IncrementalAppendScan, limit: int | None = None) -> Iterator[pa.Table]:
        """File by file, since the library's own stream reads all the files at once."""
        from pyiceberg.io.pyarrow import ArrowScan

        reader = ArrowScan(scan.table_metadata, scan.io, scan.projection(), scan.row_filter, limit=limit)
        return in_threads(lambda task: reader.to_table([task]), scan.plan_files(), 1 if limit else None)


def current_metadata(files: Files, folder: str) -> str:
    """The path of a table's newest metadata file. Only a catalog is sure which is current, so doubt is refused."""
    entries = files.entries(f"{folder}/metadata")
    found = [(int(name[1] or name[2]), entry) for entry in entries if (name := ICEBERG_METADATA.fullmatch(entry.name))]
    number, newest = max(found)
    if newest.name.startswith("v"):  # of a table without a catalog, where making this file is the commit
        return newest.path
    if any(entry != newest and (other == number or entry.modified > newest.modified) for other, entry in found):
        raise InputError(
            f"{folder} is an Iceberg table whose folder does not show which metadata file is current, as after a "
            "commit that failed. Name it as iceberg:catalog.namespace.table, or give the path of that file."
        )
    notice(f"Reading {folder} as {newest.name} has it. Only its catalog knows whether that was committed.")
    return newest.path


def _expression(test: Filter) -> BooleanExpression:
    from pyiceberg import expressions

    values = [value.isoformat() if isinstance(value, date) else value for value in test.values]
    kinds = {"in": expressions.In, ">=": expressions.GreaterThanOrEqual, "<=": expressions.LessThanOrEqual}
    passes = kinds[test.operator](test.column, values if test.operator == "in" else values[0])
    return expressions.Or(expressions.IsNull(term=expressions.Reference(test.column)), passes)
