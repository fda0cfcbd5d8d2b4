"""Blocks on Spark's executors, made by the same code as in this process."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby, islice, pairwise, starmap
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import Engine, Parts
from tide.engines.spark import reading as spark_reading
from tide.errors import InputError
from tide.events.files import File, unreadable
from tide.events.formats.delimited import DelimitedBlock
from tide.events.formats.dialect import Dialect
from tide.events.formats.lines import LONGEST, TextBlock, joined, with_line_feeds
from tide.events.formats.opening import (
    CHUNK,
    MAGIC,
    Format,
    columnar_format,
    compression,
    delimited_blocks,
    json_blocks,
    reporting,
)
from tide.events.formats.typed import ArrowBlock, tops
from tide.events.rows import BLOCK_ROWS, PREVIEW_ROWS, Chunk
from tide.events.values.arrays import whole
from tide.files.hadoop import HadoopFiles
from tide.files.paths import is_remote

SPLIT_ABOVE = 128 << 20  # bytes: a larger file is shared out among tasks, where its format allows
_WHOLE = (1 << 31) - 1024  # the most that Spark hands over in one piece
_CODECS = {".gz": "gzip", ".bz2": "bz2"}


def preview_blocks(engine: Engine, file: File, form: Format) -> Iterator[Chunk]:
    """The first few blocks of a file, in the driver."""
    if file.content is not None or not is_remote(file.path):
        yield from islice(form.blocks(file, preview=True), 100)
        return
    start = _read_range(engine, file, 0, CHUNK)
    kind = columnar_format(start[:MAGIC])
    if kind is None or len(start) >= file.size:
        yield from islice(form.blocks(replace(file, content=start), preview=True), 1)
    elif kind == "parquet" and file.size > SPLIT_ABOVE:
        table = spark_reading.head(spark_reading.parquet(engine.spark, file.path), PREVIEW_ROWS)
        yield _retyped(ArrowBlock(file.path, table, file=file.path), _nanosecond_columns(engine, file))
    else:
        yield from (
            _whole_files(engine, [file]).flat_map(lambda each: islice(form.blocks(each, preview=True), 1)).collect()
        )


def file_blocks(engine: Engine, files: Sequence[File], form: Format) -> Parts[Chunk]:
    collections, local, remote = [], list[File](), list[File]()
    for file in files:
        if file.content is not None:
            collections.append(engine.distribute(list(form.blocks(file))))
        elif file.size > SPLIT_ABOVE and (split := _split(engine, file, form)) is not None:
            collections.append(split)
        elif file.size or not is_remote(file.path):
            (remote if is_remote(file.path) else local).append(file)
    if remote:
        collections.append(_whole_files(engine, remote).flat_map(form.blocks))
    if local or not collections:
        count = max(1, min(len(local), max(2 * engine.slots, sum(file.size for file in local) // SPLIT_ABOVE)))
        groups = [local[len(local) * i // count : len(local) * (i + 1) // count] for i in range(count)]
        located = [[(file, os.path.abspath(file.path)) for file in group] for group in groups]
        collections.append(engine.distribute(located).flat_map(lambda group: _local_blocks(group, form)))
    return spark_reading.union(collections)


def frame_blocks(engine: Engine, frame: Any, label: str, file: str | None = None) -> Parts[Chunk]:
    def blocks(index: int, tables: Iterator[pa.Table]) -> Iterator[Chunk]:
        first = 1
        for table in tables:
            yield ArrowBlock(f"{label}, partition {index}", table, first, file=file)
            first += len(table)

    return spark_reading.tables(engine, frame, BLOCK_ROWS).map_parts(blocks)


def _local_blocks(group: Iterable[tuple[File, str]], form: Format) -> Iterator[Chunk]:
    """Executors have working folders of their own, so they open the absolute path. Messages keep the user's."""
    for file, path in group:
        for block in form.blocks(replace(file, path=path)):
            yield replace(block, label=file.path, file=file.path)


def _whole_files(engine: Engine, files: Sequence[File]) -> Parts[File]:
    for file in files:
        if file.size > _WHOLE:
            raise InputError(f"{file.path} is over 2 GB, and Spark cannot split it: store it in parts, or as Parquet.")
    contents = spark_reading.contents(engine, [file.path for file in files])
    return contents.map(lambda found: File(found[0], len(found[1]), content=found[1]))


def _split(engine: Engine, file: File, form: Format) -> Parts[Chunk] | None:
    """A large file shared among tasks, or None if only one can read it rightly."""
    remote, located = is_remote(file.path), os.path.abspath(file.path)
    magic = _read_range(engine, file, 0, MAGIC) if remote else b"".join(_stretch(located, 0, MAGIC))
    count = max(engine.slots, -(-file.size // SPLIT_ABOVE))
    if (kind := columnar_format(magic)) == "parquet" and remote:
        frame = spark_reading.parquet(engine.spark, file.path)
        frame = spark_reading.select(frame, tops(frame.columns, form.wanted))
        blocks = frame_blocks(engine, frame, file.path, file.path)
        return blocks.map(partial(_retyped, types=_nanosecond_columns(engine, file)))
    if kind == "parquet":
        shares = engine.distribute([replace(form, share=(index, count)) for index in range(count)])
        return shares.flat_map(lambda share: _local_blocks([(file, located)], share))
    # Spark goes by the name of a file to unpack it, and is called on for that only where there is no other way.
    codec, by_name = compression(magic), _CODECS.get(os.path.splitext(file.path)[1]) if remote else None
    if kind or codec != by_name or (codec == "gzip" and file.size <= _WHOLE) or form.encoding != "utf-8":
        return None
    preview = next(preview_blocks(engine, file, form), None)
    if not isinstance(preview, TextBlock) or b"\n" not in preview.data:
        return None
    dialect = preview.dialect if isinstance(preview, DelimitedBlock) else None
    if dialect and b'"' in preview.data and (file.size <= _WHOLE or preview.parse([]).lines is not None):
        return None  # quotes may span lines, and so splits
    from_byte = partial(_text_blocks, form, dialect, file.path)
    if remote:
        tables = spark_reading.tables(engine, spark_reading.lines(engine.spark, file.path), BLOCK_ROWS // 8)
        return tables.map_parts(lambda _, some: chain.from_iterable(starmap(from_byte, _by_split(some))))
    stretches = engine.distribute(list(pairwise(_line_starts(located, file.size, count))))
    return stretches.flat_map(lambda ends: from_byte(ends[0], _stretch(located, *ends)))


def _nanosecond_columns(engine: Engine, file: File) -> dict[str, pa.DataType]:
    """The types of a remote Parquet file's columns that hold times in nanoseconds, which Spark gives as integers."""
    from pyarrow import parquet

    def tail(size: int) -> bytes:
        return _read_range(engine, file, file.size - size, size)

    footer = tail(8 + int.from_bytes(tail(8)[:4], "little"))
    with reporting(file.path):
        schema = parquet.ParquetFile(pa.BufferReader(footer), coerce_int96_timestamp_unit="us").schema_arrow
    return {field.name: field.type for field in schema if "timestamp[ns" in str(field.type)}


def _retyped(block: Chunk, types: dict[str, pa.DataType]) -> Chunk:
    """A block of Arrow columns, with some of them cast."""
    assert isinstance(block, ArrowBlock)
    schema = pa.schema(field.with_type(types.get(field.name, field.type)) for field in block.table.schema)
    return replace(block, table=block.table.cast(schema)) if types else block


def _text_blocks(
    form: Format, dialect: Dialect | None, path: str, start: int, pieces: Iterable[bytes]
) -> Iterator[Chunk]:
    """No task knows how many lines come before its own, so they are counted from its first byte."""
    if start == 0:
        return form.text_blocks(pieces, path, path)
    label, pieces = f"{path} after byte {start:,}", with_line_feeds(pieces)
    return delimited_blocks(pieces, label, path, dialect) if dialect else json_blocks(pieces, label, path)


def _line_starts(path: str, size: int, count: int) -> list[int]:
    """Where to cut a local file into about `count` stretches of whole lines."""
    starts = {0, size}
    with reporting(path), open(path, "rb") as file:
        for index in range(1, count):
            file.seek(size * index // count)
            if file.readline(LONGEST).endswith(b"\n"):
                starts.add(min(size, file.tell()))
    return sorted(starts)


def _stretch(path: str, start: int, stop: int) -> Iterator[bytes]:
    with reporting(path), open(path, "rb") as file:
        file.seek(start)
        for at in range(start, stop, CHUNK):
            yield file.read(min(CHUNK, stop - at))


def _by_split(tables: Iterator[pa.Table]) -> Iterator[tuple[int, Iterator[bytes]]]:
    """The first byte and the text of each of Spark's splits, of which a task may have several."""
    runs = (table.filter(pc.field("start") == start) for table in tables for start in pc.unique(table["start"]))
    for start, run in groupby(runs, lambda table: table["start"][0].as_py()):
        yield start, map(_text, run)


def _text(table: pa.Table) -> bytes:
    lines = whole(table["line"]).cast(pa.large_binary())
    ended = pc.binary_join_element_wise(lines, *(pa.scalar(end, lines.type) for end in (b"", b"\n")))
    return joined(ended.view(pa.large_string())).tobytes()


def _read_range(engine: Engine, file: File, start: int, size: int) -> bytes:
    with unreadable(file.path):
        return HadoopFiles(engine.spark, file.path).read_range(file.path, start, size)
