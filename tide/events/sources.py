"""Whatever the user has, as a preview to choose the layout from and as blocks on an engine."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow as pa

from tide.engines import Engine, Parts, engine_for, is_connect
from tide.errors import InputError
from tide.events.companions import companions
from tide.events.files import File, list_files, prefetched
from tide.events.formats.dialect import Dialect, sniff
from tide.events.formats.opening import Format, is_json
from tide.events.formats.typed import ArrowBlock, columns_of, table_blocks, to_table, tops
from tide.events.layout import Layout
from tide.events.records import LABEL, Records, record_blocks, with_content
from tide.events.rows import PREVIEW_ROWS, Chunk
from tide.events.tables.finding import lazy_table
from tide.notices import inform


@dataclass(frozen=True)
class OpenedInput:
    label: str
    engine: Engine
    preview: Chunk | None  # the first rows; None if there is not even a header
    blocks: Callable[[Format], Parts[Chunk]]  # may be computed twice
    undirected: bool = False


def open_source(source: Any, spark: Any, form: Format, layout: Layout | None = None) -> OpenedInput:
    if isinstance(source, Records):
        return _records(source.parts, form, layout)
    if is_graphframe(source):
        source = source.edges
    if type(source).__module__.startswith("pyspark.pandas"):
        source = source.to_spark()
    if table := lazy_table(source, spark):
        engine = table.engine(engine_for(spark))
        return OpenedInput(table.label, engine, table.preview(), lambda chosen: table.blocks(engine, chosen))
    if type(source).__module__.startswith("pyspark.") and hasattr(source, "sparkSession"):
        return _spark_frame(source)
    if source is None:
        raise InputError("There is nothing to read: give a file, a folder or a glob, or - for standard input.")
    engine, paths = engine_for(spark), source if isinstance(source, list | tuple) else [source]
    if all(isinstance(path, str | os.PathLike | File) or hasattr(path, "readline") for path in paths):
        return _files(list_files(paths, spark), engine, form)
    return _memory(source, engine)


def is_graphframe(source: object) -> bool:
    """A DataFrame of Spark Connect has every attribute, as a column."""
    if is_connect(source):
        return False
    return hasattr(source, "vertices") and hasattr(getattr(source, "edges", None), "sparkSession")


def first_with_rows(blocks: Iterator[Chunk]) -> Chunk | None:
    """Or failing that the first, which may have a header."""
    first = None
    for block in blocks:
        rows = block.parse([])
        if rows.count:
            return block
        first = block if first is None or (rows.bad and not first.parse([]).bad) else first
    return first if first is not None and (first.named or first.parse([]).bad) else None


def _files(files: Sequence[File], engine: Engine, form: Format) -> OpenedInput:
    if passed := companions([file.path for file in files]):
        inform(f"Passed over the files that describe the data, such as {min(passed)}: {len(passed):,}.")
        files = [file for file in files if file.path not in passed]
    label = files[0].path if len(files) == 1 else f"{len(files):,} files"
    if engine.spark is not None:
        from tide.events.cluster import file_blocks, preview_blocks

        preview = first_with_rows(block for file in files for block in preview_blocks(engine, file, form))
        return OpenedInput(label, engine, preview, lambda chosen: file_blocks(engine, files, chosen))
    preview = first_with_rows(block for file in files for block in islice(form.blocks(file, preview=True), 100))
    fetched = engine.distribute(files).map_parts(lambda _, some: prefetched(some))
    return OpenedInput(label, engine, preview, lambda chosen: fetched.flat_map(chosen.blocks))


def _memory(source: Any, engine: Engine) -> OpenedInput:
    columns, label = columns_of(source), "The table"
    graph = hasattr(source, "is_directed")
    directed = source.is_directed() if graph else True
    undirected = not (all(directed) if isinstance(directed, list) else directed)

    def blocks(form: Format) -> Parts[Chunk]:
        return engine.distribute(list(table_blocks(to_table(columns, form.wanted), label, engine.slots, graph)))

    table = to_table(columns, rows=PREVIEW_ROWS)
    preview = ArrowBlock(label, table, whole_ids=graph) if len(table) or (columns and not graph) else None
    return OpenedInput(label, engine, preview, blocks, undirected)


def _spark_frame(frame: Any) -> OpenedInput:
    from tide.engines.spark import reading as spark_reading
    from tide.events.cluster import frame_blocks

    engine, label = engine_for(frame.sparkSession), "The DataFrame"
    spark_reading.require_bounded(frame)

    def blocks(form: Format) -> Parts[Chunk]:
        return frame_blocks(engine, spark_reading.select(frame, tops(frame.columns, form.wanted)), label)

    return OpenedInput(label, engine, ArrowBlock(label, spark_reading.head(frame, PREVIEW_ROWS)), blocks)


def _records(parts: Parts[pa.Table], form: Format, layout: Layout | None) -> OpenedInput:
    def first(_: int, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        found = islice(filter(len, map(with_content, tables)), 1)
        return (table.take(list(range(min(len(table), PREVIEW_ROWS)))) for table in found)

    heads = parts.map_parts(first).collect()
    head = pa.concat_tables(heads)[:PREVIEW_ROWS] if heads else None
    values = head["value"].cast(pa.large_binary()).to_pylist() if head else []
    dialect = None
    if layout and layout.delimiter and layout.width:
        header = tuple(layout.header) if layout.header else None
        dialect = Dialect(layout.delimiter, layout.width, header, comments=form.comments)
    elif not layout and (form.delimiter or not any(map(is_json, values))):
        text = b"\n".join(values).decode(errors="replace")
        dialect = replace(sniff(text, form.asked, form.delimiter, form.comments), skip=0)
    preview = next(record_blocks(head, dialect)) if head else None
    return OpenedInput(LABEL, parts.engine, preview, lambda _: parts.flat_map(lambda t: record_blocks(t, dialect)))
