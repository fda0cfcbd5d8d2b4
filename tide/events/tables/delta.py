"""A Delta table, through delta-rs, whose scan applies deletion vectors and column mapping."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from tide.engines.threads import in_threads
from tide.errors import InputError
from tide.events.pushdown import Filter, Value
from tide.events.rows import BLOCK_ROWS
from tide.events.tables.base import LazyTable, VersionedTable, library_errors, missing_extra
from tide.events.values.dates import parse_dates

if TYPE_CHECKING:
    from deltalake import DeltaTable
    from deltalake.fs._base_handler import BaseDeltaStorageHandler

Action = dict[str, Any]  # a line of a commit in the log


class Delta(VersionedTable):
    """The version that the `DeltaTable` has loaded."""

    def __init__(self, table: DeltaTable) -> None:
        self.label = f"The Delta table {table.table_uri.removeprefix('file://').rstrip('/')}"
        self.schema, self._table = pa.schema(table.schema().to_arrow()), table
        self.identity, self.version = f"the Delta table with the id {table.metadata().id}", table.version()

    @classmethod
    def at(cls, path: str) -> Delta:
        """The latest version at a path, or at `uc://catalog.schema.table`."""
        try:
            from deltalake import DeltaTable
        except ImportError:
            raise missing_extra(f"the Delta table {path}", "delta") from None
        with library_errors(f"The Delta table {path}"):
            return cls(DeltaTable(path))

    def scan(self, columns: list[str], filters: Sequence[Filter]) -> Iterator[pa.Table]:
        predicate = " AND ".join(map(_sql, filters)) or None
        settings = {"datafusion.execution.batch_size": str(BLOCK_ROWS // 8)}
        settings["datafusion.execution.parquet.schema_force_view_types"] = "false"
        batches = pa.RecordBatchReader.from_stream(self._table.scan(columns, predicate, settings))
        return (pa.Table.from_batches([batch]) for batch in batches)

    def partition_values(self, column: str) -> Sequence[str | None] | None:
        if column not in self._table.metadata().partition_columns or self._maps_columns:
            return None
        return list({partition[column] for partition in self._table.partitions()})

    def appended_since(self, version: int) -> LazyTable | None:
        """A compaction marks the files that it adds and removes as no change of data."""
        from deltalake.fs import DeltaStorageHandler

        assert self.version is not None
        if version > self.version:
            raise InputError(
                f"{self.label} is at version {self.version}, and this state has read version {version}. Open the "
                "table again, or if it was put back from a copy, start a new state."
            )
        # The library has no public way to its storage that keeps the caller's options.
        storage = DeltaStorageHandler.from_table(self._table._table, self._table._storage_options)
        try:
            commits = list(in_threads(lambda number: _commit(storage, number), range(version + 1, self.version + 1)))
            actions = [action for commit in commits for action in commit]
            removed = [action["remove"] for action in actions if "remove" in action]
            added = [action["add"] for action in actions if "add" in action and action["add"]["dataChange"]]
            if any(file["dataChange"] for file in removed) or any("metaData" in action for action in actions):
                return None
            if added and (
                self._maps_columns or any(file.get("deletionVector") or ":/" in file["path"] for file in added)
            ):
                return None  # only the library's scan reads such files rightly
            for path in {file["path"] for file in added} & {file["path"] for file in removed}:
                storage.open_input_file(unquote(path)).close()
        except FileNotFoundError:  # the log has been cleaned up, or compacted files have been vacuumed
            return None
        return _AddedFiles(self, storage, added)

    @property
    def _maps_columns(self) -> bool:
        return self._table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none"


class _AddedFiles(LazyTable):
    """The files of some `add` actions, with the values of their partitions."""

    def __init__(self, table: Delta, storage: BaseDeltaStorageHandler, added: list[Action]) -> None:
        self.label, self.schema, self._storage, self._added = table.label, table.schema, storage, added

    def scan(self, columns: list[str], filters: Sequence[Filter]) -> Iterator[pa.Table]:
        return in_threads(lambda file: self._read(file, columns), self._added)

    def _read(self, file: Action, columns: list[str]) -> pa.Table:
        with self._storage.open_input_file(unquote(file["path"])) as stream:
            reader = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", pre_buffer=False)
            table = reader.read([name for name in columns if name in reader.schema_arrow.names], use_threads=False)
        for name in columns:
            if name not in table.column_names:
                value = _partition_value(file["partitionValues"].get(name), self.schema.field(name).type)
                table = table.append_column(name, pa.repeat(value, len(table)))
        return table.select(columns).cast(pa.schema(map(self.schema.field, columns)))


def _commit(storage: BaseDeltaStorageHandler, version: int) -> list[Action]:
    with storage.open_input_file(f"_delta_log/{version:020d}.json") as file:
        return [json.loads(line) for line in file.read().splitlines() if line.strip()]


def _partition_value(text: str | None, kind: pa.DataType) -> pa.Scalar:
    if not text:
        return pa.scalar(None, kind)
    return (parse_dates(pa.array([text]), None, "UTC")[0] if pa.types.is_timestamp(kind) else pa.scalar(text)).cast(
        kind
    )


def _sql(test: Filter) -> str:
    column, values = '"' + test.column.replace('"', '""') + '"', ", ".join(map(_literal, test.values))
    return f"({column} IS NULL OR {column} {test.operator} ({values}))" if values else f"{column} IS NULL"


def _literal(value: Value) -> str:
    text = value.isoformat() if isinstance(value, date) else value
    return "'" + text.replace("'", "''") + "'" if isinstance(text, str) else repr(text)
