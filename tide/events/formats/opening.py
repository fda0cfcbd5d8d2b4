"""From a file to blocks. Its first bytes say what it is, whatever its name."""

import codecs
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, repeat, takewhile
from pathlib import PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from tide.errors import InputError
from tide.events.companions import companions
from tide.events.files import File
from tide.events.formats import workbooks
from tide.events.formats.delimited import DelimitedBlock, last_row_end
from tide.events.formats.dialect import MOST_COLUMNS, Dialect, sniff
from tide.events.formats.graph_files import graph_table, is_xml
from tide.events.formats.jsonlines import JsonBlock
from tide.events.formats.lines import BOM, LONGEST, chunks, is_utf8, last_line_end, with_line_feeds
from tide.events.formats.typed import ArrowBlock, table_blocks, tops
from tide.events.pushdown import Where
from tide.events.rows import BLOCK_ROWS, PREVIEW_ROWS, Chunk, shown
from tide.files.paths import is_finished

MAGIC = 32  # bytes, from which a file's format is judged
HEAD = 1 << 16  # bytes, from which its dialect is
CHUNK = 1 << 21
_CODECS = {rb"\x1f\x8b": "gzip", rb"BZh[1-9](1AY&SY|\x17rE8P)": "bz2", rb"\x28\xb5\x2f\xfd|[P-_]\*M\x18": "zstd"}
_CODECS |= {rb'\x04"M\x18': "lz4"}
_OTHERS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "a zip archive or a workbook, compressed again",
    rb"\xfd7zXZ": "xz",
    rb"(?s).{257}ustar": "a tar archive",
    rb"Obj\x01": "Avro",
    rb"%%MatrixMarket": "a matrix without times",
    rb"SQLite format": "a database",
}

# The start of one JSON document over several lines: a bracket alone, or a first line that leaves an array open.
_SPREAD_OUT = re.compile(rb'\s*(\{[ \t\r]*\n|\[(.*[^]\s])?[ \t\r]*\n|\{.*(\[[ \t\r]*\n|[,{][ \t\r]*\n[ \t"]))')


@dataclass(frozen=True)
class Format:
    """What is known of the files before they are opened. Executors get a copy."""

    encoding: str = "utf-8"
    delimiter: str | None = None
    comments: str | None = None
    width: int | None = None  # of rows under no header
    wanted: Collection[str] | None = None  # columns; None is all
    asked: Collection[str] = ()  # names that a header is likely to have
    headed: bool = False  # whether there is a header, whatever its names
    share: tuple[int, int] = (0, 1)  # of the row groups of a Parquet file: which to read, of how many
    sheet: str | None = None  # of a workbook
    drops_ends: bool = False  # whether an edge of a graph file that has an end time is just an event at its start
    where: Where | None = None  # for a table whose own reader can skip rows

    def blocks(self, file: File, preview: bool = False) -> Iterator[Chunk]:
        """The blocks of a file. For a `preview` they are small."""
        with reporting(file.path), file.open() as raw:
            for block in self._blocks(raw, file.path, PREVIEW_ROWS if preview else BLOCK_ROWS):
                yield replace(block, file=file.path)

    def _blocks(self, raw: pa.NativeFile, label: str, size: int, zipped: bool = False) -> Iterator[Chunk]:
        magic = raw.read(MAGIC)
        raw.seek(0)
        kind = columnar_format(magic)
        if kind == "zip":
            with ZipFile(raw) as archive:
                if set(workbooks.PARTS).isdisjoint(archive.namelist()):
                    if zipped:
                        raise InputError(f"{label} is a zip archive inside another: unpack it.")
                    members = _data_members(archive, label)
                    for member in members:
                        name = member.filename if len(members) > 1 else None
                        with pa.PythonFile(archive.open(member), "r") as inner:
                            for block in self._blocks(inner, f"{label}/{member.filename}", size, zipped=True):
                                yield replace(block, member=name)
                    return
            raw.seek(0)
        if kind in ("zip", "workbook"):
            text = workbooks.sheet_as_csv(raw, label, self.sheet)
            pieces = (text[start : start + CHUNK] for start in range(0, len(text), CHUNK))
            yield from replace(self, encoding="utf-8", delimiter=",").text_blocks(pieces, label, label)
        elif kind in ("parquet", "orc", "arrow"):
            yield from self._columnar(label, raw, kind, size)
        else:
            stream = pa.input_stream(raw, compression=compression(magic))
            yield from self.text_blocks(
                takewhile(len, map(stream.read, chain([HEAD, HEAD], repeat(CHUNK)))), label, label
            )

    def text_blocks(self, pieces: Iterable[bytes], label: str, file: str) -> Iterator[Chunk]:
        """The blocks of a text, from its first byte."""
        pieces = iter(pieces)
        start = next(pieces, b"")
        if is_xml(start):
            table = graph_table(chain([start], pieces), label, nodes=self.headed, drops_ends=self.drops_ends)
            return table_blocks(table, label, whole_ids=True) if len(table) else iter(())
        for pattern, what in _OTHERS.items():
            if re.match(pattern, start):
                raise InputError(
                    f"{label} is {what}, which Tide does not read: unpack it, or save its events as CSV or Parquet."
                )
        pieces = with_line_feeds(self._as_utf8(chain([start], pieces)))
        head = b""
        for piece in pieces:
            head += piece
            if len(head) > LONGEST or b"\0" in head or (len(head) >= HEAD - 1 and _has_rows(head)):
                break
        head = head.removeprefix(BOM)
        if len(head) <= LONGEST and not is_utf8(head.partition(b"\n")[0]):
            raise InputError(f"{label} is not UTF-8 text. If it is text, give its --encoding, as in cp1252 or utf-16.")
        if is_json(head):
            return json_blocks(chain([head], pieces), label, file, _SPREAD_OUT.match(head))
        dialect = self._dialect(head, label)
        body = b"".join(head.split(b"\n", dialect.skip)[dialect.skip :])
        return delimited_blocks(chain([body], pieces), label, file, dialect, dialect.skip + 1)

    def _dialect(self, head: bytes, label: str) -> Dialect:
        whole = head[: last_line_end(head)] if len(head) >= HEAD - 4 else head
        top = whole.partition(b"\n")[0] if b'"' not in whole[:HEAD] else b""
        if max(map(top.count, (b",", b";", b"\t", b"|"))) >= MOST_COLUMNS:
            raise InputError(f"{label} has more than {MOST_COLUMNS:,} columns, which is the limit.")
        return sniff(whole.decode(errors="replace"), self.asked, self.delimiter, self.comments, self.width, self.headed)

    def _as_utf8(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        if codecs.lookup(self.encoding).name in ("utf-8", "utf-8-sig"):
            return pieces
        return (text.encode() for text in codecs.iterdecode(pieces, self.encoding))

    def _columnar(self, label: str, raw: pa.NativeFile, kind: str, size: int) -> Iterator[Chunk]:
        first = 1
        if kind == "parquet":
            from pyarrow import parquet

            reader = parquet.ParquetFile(raw, coerce_int96_timestamp_unit="us")
            schema, instants = reader.schema_arrow, {c.path for c in reader.schema if c.physical_type == "INT96"}
            low, high = (reader.num_row_groups * (self.share[0] + end) // self.share[1] for end in (0, 1))
            first += sum(reader.metadata.row_group(group).num_rows for group in range(low))
            batches = reader.iter_batches(size, range(low, high), tops(schema.names, self.wanted)) if low < high else ()
        elif kind == "orc":
            from pyarrow import orc

            reader = orc.ORCFile(raw)
            schema, instants = reader.schema, set()
            batches = (reader.read_stripe(i, tops(schema.names, self.wanted)) for i in range(reader.nstripes))
        else:
            reader = pa.ipc.open_file(raw)
            schema, instants = reader.schema, set()
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for table in (pa.Table.from_batches([batch]) for batch in batches):
            for name in instants.intersection(table.column_names):  # Spark's own times are in UTC, and do not say so
                table = table.set_column(
                    table.column_names.index(name), name, table[name].cast(pa.timestamp("us", "UTC"))
                )
            table.validate(full=True)
            for start in range(0, len(table), size):
                yield ArrowBlock(label, table.slice(start, size), first + start, schema)
            first += len(table)
        if first == 1:
            yield ArrowBlock(label, schema.empty_table())


def columnar_format(magic: bytes) -> str | None:
    """The format of a file that is not lines of text, and so cannot be read from a part of its bytes."""
    if magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "zip" if magic.startswith(b"PK") else "workbook"
    if is_xml(magic):
        return "xml"
    # Text can start with the same letters, but no control code comes after them.
    found = re.match(rb"(?s)(PAR1|ORC|ARROW1)(.*[\x00-\x08\x0e-\x1f]|\Z)", magic)
    return found and {b"PAR1": "parquet", b"ORC": "orc", b"ARROW1": "arrow"}[found[1]]


def compression(magic: bytes) -> str | None:
    return next((codec for pattern, codec in _CODECS.items() if re.match(pattern, magic)), None)


def is_json(head: bytes) -> bool:
    """Whether it starts as JSON does, or most of its first lines do."""
    lines = head[:HEAD].split(b"\n", 9)
    records = sum(line.startswith(b'{"') for line in lines)
    return 2 * records > len(lines) or bool(re.match(rb'\s*(\{\s*["}]|\[\s*(\{|\]\s*$))', head))


def json_blocks(pieces: Iterable[bytes], label: str, file: str, spread_out: Any = False) -> Iterator[Chunk]:
    """A document that is `spread_out` over lines is read as one line."""
    if spread_out:
        pieces = (piece.replace(b"\n", b" ") for piece in pieces)
    for data, first in chunks(pieces, label, 1, last_line_end):
        yield JsonBlock(label, data, first, None, file=file)


def delimited_blocks(
    pieces: Iterable[bytes], label: str, file: str, dialect: Dialect, first: int = 1
) -> Iterator[Chunk]:
    found = False
    for data, line in chunks(pieces, label, first, partial(last_row_end, dialect=dialect)):
        found = True
        yield DelimitedBlock(label, data, line, None, dialect, file=file)
    if not found and dialect.header:
        yield DelimitedBlock(label, b"", first, None, dialect, file=file)


def _data_members(archive: ZipFile, label: str) -> list[ZipInfo]:
    """The files of an archive that hold events. None may be a copy of another, or of another sort."""
    members = [each for each in archive.infolist() if not each.is_dir()]
    members = [each for each in members if all(map(is_finished, PurePosixPath(each.filename).parts))]
    passed = companions([each.filename for each in members])
    members = sorted((each for each in members if each.filename not in passed), key=lambda each: each.filename)
    if any(each.flag_bits & 1 for each in members):
        raise InputError(f"{label} is locked with a password: unpack it.")
    if len({PurePosixPath(each.filename).suffix.lower() for each in members}) > 1 or (
        len({(each.CRC, each.file_size) for each in members}) < len(members)
    ):
        names = ", ".join(shown(each.filename) for each in members[:10])
        raise InputError(
            f"{label} holds copies, or files of several sorts ({names}): unpack it, and name those to read."
        )
    return members


def _has_rows(head: bytes) -> bool:
    """Whether there is enough to judge by, below any long opening comment."""
    rows = sum(1 for _ in islice(re.finditer(rb"\n[^#%\r\n]", head), 10))
    return rows == 10 or (len(head) > CHUNK and b"\n" in head)


@contextmanager
def reporting(label: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{label} is not text in the --encoding that was given: {error}.") from None
    except (OSError, EOFError, NotImplementedError, BadZipFile, zlib.error, pa.ArrowException) as error:
        if isinstance(error, MemoryError):
            raise
        damaged = "" if getattr(error, "errno", None) else ", which may be cut off or damaged"
        raise InputError(f"Cannot read {label}{damaged}: {' '.join(str(error).split())!a}") from None
