"""What Tide needs of a table that another library reads."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from tide.engines import Engine, Parts
from tide.errors import InputError, TideError
from tide.events.formats.opening import Format
from tide.events.formats.typed import ArrowBlock, tops
from tide.events.pushdown import Filter
from tide.events.rows import BLOCK_ROWS, PREVIEW_ROWS, Chunk, mid_sentence
from tide.files.stores import without_secrets


class LazyTable(ABC):
    """A new kind of table sets `label` and `schema`, has a `scan`, and is listed in `finding.py`."""

    label: str  # for messages, as in "The Delta table s3://lake/mentions"
    schema: pa.Schema

    @abstractmethod
    def scan(self, columns: list[str], filters: Sequence[Filter]) -> Iterable[pa.Table]:
        """Some columns of the live rows, in any order. Rows that fail one of the filters may be left out."""

    def partition_values(self, column: str) -> Sequence[str | None] | None:
        """All the values of a text column, if they are known without reading rows."""
        return None

    def head(self) -> pa.Table:
        """Some rows, from which the layout is chosen."""
        first = next(_gathered(self.scan(self.schema.names, ()), PREVIEW_ROWS), None)
        return self.schema.empty_table() if first is None else first[:PREVIEW_ROWS]

    def engine(self, given: Engine) -> Engine:
        """Where the work on these rows runs, if the caller has chosen the `given` engine."""
        return given

    def preview(self) -> Chunk:
        with library_errors(self.label):
            return ArrowBlock(self.label, _without_views(self.head()))

    def blocks(self, engine: Engine, form: Format) -> Parts[Chunk]:
        """The rows, which are scanned each time that they are asked for. To Spark they pass through the driver."""

        def scanned(form: Format) -> Iterator[Chunk]:
            schema, first = _plain_schema(self.schema), 1
            with library_errors(self.label):
                filters = list(form.where.filters(schema, self.partition_values)) if form.where else []
                for table in _gathered(self.scan(tops(schema.names, form.wanted), filters), BLOCK_ROWS // 2):
                    yield ArrowBlock(self.label, _without_views(table), first)
                    first += len(table)

        return engine.distribute(list(scanned(form))) if engine.spark else engine.distribute([form]).flat_map(scanned)


class VersionedTable(LazyTable):
    """One version of a table that has a log."""

    identity: str  # its format and id, which stay when it is moved or renamed
    version: int | None  # None before anything is written

    @abstractmethod
    def appended_since(self, version: int) -> LazyTable | None:
        """The rows that an earlier version lacked, or None unless the log shows that nothing else has changed."""


class Narrowed(LazyTable):
    """A table with further filters."""

    def __init__(self, table: LazyTable, filters: Sequence[Filter]) -> None:
        self.label, self.schema, self._table, self._filters = table.label, table.schema, table, filters

    def scan(self, columns: list[str], filters: Sequence[Filter]) -> Iterable[pa.Table]:
        return self._table.scan(columns, [*self._filters, *filters])

    def partition_values(self, column: str) -> Sequence[str | None] | None:
        return self._table.partition_values(column)


@contextmanager
def library_errors(label: str) -> Iterator[None]:
    """A table that its library cannot read is bad input. Their errors have no common class."""
    try:
        yield
    except TideError, MemoryError:
        raise
    except Exception as error:
        why = without_secrets(error)[:500] or type(error).__name__
        raise InputError(f"Cannot read {mid_sentence(label)}: {why}.") from None


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(f"Reading {what} needs its library: install Tide with its `{extra}` extra.")


def _gathered(tables: Iterable[pa.Table], rows: int) -> Iterator[pa.Table]:
    """The same rows in tables of at least so many, but for the last, and of at most `BLOCK_ROWS` more."""
    held, count = [], 0
    for piece in (table.slice(at, BLOCK_ROWS) for table in tables for at in range(0, len(table), BLOCK_ROWS)):
        held.append(piece)
        if (count := count + len(piece)) >= rows:
            yield pa.concat_tables(held, promote_options="permissive")
            held, count = [], 0
    if held:
        yield pa.concat_tables(held, promote_options="permissive")


def _without_views(table: pa.Table) -> pa.Table:
    """Few of Arrow's functions take string views."""
    schema = _plain_schema(table.schema)
    return table if schema == table.schema else table.cast(schema)


def _plain_schema(schema: pa.Schema) -> pa.Schema:
    return pa.schema(map(_plain_field, schema))


def _plain_field(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(list(map(_plain_field, kind))))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return field.with_type((pa.list_ if pa.types.is_list(kind) else pa.large_list)(_plain_field(kind.value_field)))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(_plain_field(kind.key_field), _plain_field(kind.item_field)))
    return field.with_type({pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}.get(kind, kind))
