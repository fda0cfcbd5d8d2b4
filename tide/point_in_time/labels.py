"""Reading labels: every row stays, in its place and with its own columns, or else the reading is refused."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.errors import InputError
from tide.events.detect.preview import Preview
from tide.events.formats.opening import Format
from tide.events.formats.typed import ArrowBlock
from tide.events.layout import Layout
from tide.events.rows import Chunk, Rows, shown
from tide.events.sources import open_source
from tide.events.values.arrays import as_text, cast_all, flags, is_text, matches, trimmed, whole
from tide.events.values.dates import parse_dates
from tide.events.values.epochs import UnitClues, instants
from tide.events.values.ids import TEXT, as_integers, parse_ids
from tide.events.values.numbers import parse_numbers
from tide.graph.vertices import id_keys
from tide.models.clock import LATEST
from tide.notices import inform
from tide.point_in_time.label_columns import LabelOptions, for_labels, label_layout, time_unit
from tide.point_in_time.past import Past
from tide.point_in_time.resolution import dating_period, period_starts
from tide.point_in_time.routing import ROW_BITS, Queries

_DECIMAL = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,3})?$"


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels' own columns, and the same rows as queries, in the same partitions. `last` is their latest time."""

    tables: Parts[pa.Table]
    schema: pa.Schema
    queries: Parts[Queries]
    pairs: bool
    last: int | None


class _Findings(NamedTuple):
    """What is sent back about a block: the types that its columns could have, and its extreme times."""

    schema: pa.Schema
    clues: UnitClues | None


class _Block(NamedTuple):
    table: pa.Table
    queries: Queries  # whose times are as they were read
    findings: _Findings


def read_labels(source: Any, options: LabelOptions, past: Past) -> Labels:
    """From any source that events can come from, on the engine of the `past`."""
    form = Format(options.encoding, headed=True)
    try:
        opened = open_source(source, past.source.engine.spark, form)
    except InputError as error:
        raise for_labels(str(error)) from None
    if opened.preview is None or not opened.preview.names:
        raise InputError(f"The labels have no rows or no header: {opened.label}.")
    preview, clock = Preview(opened.preview, options.time_format), past.clock
    layout = label_layout(preview, options, past, lambda: opened.blocks(form))
    convert = partial(_converted, layout=layout, timezone=clock.timezone, counters=not clock.calendar)

    def read(partition: int, chunks: Iterator[Chunk]) -> Iterator[_Block]:
        first = partition << ROW_BITS
        for chunk in chunks:
            block = convert(chunk, first)
            first += len(block.table)
            yield block

    kept = opened.blocks(form).map_parts(read).keep(lambda block: block.findings, "reading the labels")
    findings: Sequence[_Findings] = kept.notes or [convert(opened.preview, 0).findings]
    schema = _joint_schema([found.schema for found in findings])
    clues = [found.clues for found in findings if found.clues]
    total = UnitClues.total(clues) if clues else None
    unit = time_unit(layout, total, past) if total and clock.calendar and not layout.dated else None
    present = None if "time" in layout.columns else past.present

    period = dating_period(past) if total else None
    if period:
        inform(f"The events are dated in steps of {period.every}, so each label is taken at the start of its step.")

    def timed(times: np.ndarray) -> np.ndarray:
        if present is not None:
            return np.full(len(times), present)
        times = instants(times, unit, clock.timezone) if unit else times.astype(np.int64)
        return period_starts(times, period) if period else times

    last = present
    if total:
        earliest, last = (int(timed(np.array([end.value]))[0]) for end in (total.low, total.high))
        past.require_known(earliest, total.low.place)
        past.require_known(last, total.high.place)
    filled = kept.filter(lambda block: len(block.table))
    queries = filled.map(lambda block: replace(block.queries, time=timed(block.queries.time)))
    return Labels(
        filled.map(lambda block: _conformed(block.table, schema)), schema, queries, "src" in layout.columns, last
    )


def _converted(chunk: Chunk, first: int, layout: Layout, timezone: str, counters: bool) -> _Block:
    """A block whose labels are numbered from `first`."""
    own = [] if isinstance(chunk, ArrowBlock) else list(chunk.names)
    rows = chunk.rows([*own, *layout.columns.values()], chunk.beside)
    for bad in rows.bad:
        raise for_labels(f"{bad.place} {bad.problem}.")
    if rows.origin is not None:
        raise InputError(f"{chunk.label} has lists, but each label must be one row about one vertex or one pair.")
    ends = [role for role in layout.columns if role != "time"]
    keys = np.stack([_keys(rows, role, layout, chunk.typed) for role in ends])
    times, clues = np.zeros(len(rows), np.int64), None
    if "time" in layout.columns and len(rows):
        times = _times(rows, layout, timezone, counters)
        clues = UnitClues.of(times, rows.place)

    if isinstance(chunk, ArrowBlock):
        table = chunk.table.replace_schema_metadata()
    else:
        table = pa.table({name: rows.columns[name] for name in own})
    for name in chunk.beside:
        table = table if name in table.column_names else table.append_column(name, rows.columns[name])
    schema = table.schema
    if not (chunk.typed or chunk.open_ended):
        ids = {layout.columns[role] for role in ends}
        schema = pa.schema({name: _plain_type(whole(table[name]), name in ids) for name in table.column_names})
    return _Block(table, Queries(first + np.arange(len(rows)), keys, times), _Findings(schema, clues))


def _keys(rows: Rows, role: str, layout: Layout, typed: bool) -> np.ndarray:
    column = rows.columns[layout.columns[role]]
    ids, lost = parse_ids(column, typed, layout.floated)
    _refuse(rows, flags(ids.is_null()), column, f"has no {role}")
    if lost is not None:
        _refuse(rows, lost, column, f"has the {role} {{}}, a float that cannot stand for an id exactly")
    return id_keys(ids)


def _times(rows: Rows, layout: Layout, timezone: str, counters: bool) -> np.ndarray:
    """Microseconds since 1970 for dates, and otherwise the numbers as they are."""
    column = rows.columns[layout.columns["time"]]
    times = (
        parse_dates(column, layout.time_format, timezone).cast(pa.int64()) if layout.dated else parse_numbers(column)
    )
    if times.null_count:
        _refuse(rows, flags(trimmed(column).is_null()), column, "has no time")
        _refuse(rows, flags(times.is_null()), column, "has the time {}, which cannot be read (see --label-time-format)")
    values = times.to_numpy()
    if counters:
        wrong = (values % 1 != 0) | (values >= LATEST) | (values <= -LATEST)
        _refuse(rows, wrong, column, "has the time {}, which is no counter as the events' times are")
    return values


def _refuse(rows: Rows, wrong: np.ndarray, column: pa.Array, problem: str) -> None:
    for row in np.flatnonzero(wrong)[:1].tolist():
        raise InputError(f"{rows.place(row)} {problem.format(shown(as_text(column[row : row + 1])[0]))}.")


def _plain_type(text: pa.Array, ids: bool) -> pa.DataType:
    """The type of a column of delimited text: a number if all are plainly numbers, which 01234 is not."""
    values = trimmed(text).drop_null()
    if not len(values):
        return pa.null()
    if as_integers(values) is not None:
        return pa.int64()
    return pa.float64() if not ids and matches(values, _DECIMAL).all() and cast_all(values, pa.float64()) else TEXT


def _joint_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Every column of any block, with a type that holds all its values. That is text where nothing else does."""
    for schema in schemas:
        for name in (name for name in schema.names if schema.names.count(name) > 1):
            raise InputError(f"The labels have more than one column named {name!r}: rename all but one.")
    fields = []
    for name in dict.fromkeys(name for schema in schemas for name in schema.names):
        kinds = [pa.schema([schema.field(name).with_nullable(True)]) for schema in schemas if name in schema.names]
        try:
            field = pa.unify_schemas(kinds, promote_options="permissive").field(0)
        except pa.ArrowException:
            field = pa.field(name, TEXT)
        fields.append(field.with_type(TEXT) if pa.types.is_null(field.type) else field)
    return pa.schema(fields)


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    def column(field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name not in table.column_names:
            return pa.nulls(len(table), field.type)
        values = table[field.name]
        if values.type == field.type:
            return values
        if field.type == TEXT:
            return as_text(whole(values)).cast(TEXT)
        return (trimmed(whole(values)) if is_text(values) else values).cast(field.type, safe=False)

    return pa.table(list(map(column, schema)), schema=schema)
