"""Text in chunks of whole lines."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from tide.errors import InputError
from tide.events.rows import BadRow, Chunk, Rows
from tide.events.values.arrays import used_bytes

LONGEST = 64 << 20  # bytes in a line, or in a row whose quotes span lines
BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True, eq=False)
class TextBlock(Chunk):
    """Whole lines of UTF-8. Each ends in a line feed, but for the last of a file."""

    data: bytes
    first: int  # the number of its first line
    places: pa.Array | None  # of each line, where it is not that of a file

    def place(self, line: int) -> str:
        return f"{self.label}, line {self.first + line}" if self.places is None else self.places[line].as_py()

    def line(self, line: int) -> str:
        return self.data[self.starts[line] : self.starts[line + 1]].decode(errors="backslashreplace").rstrip("\r\n")

    def bad(self, line: int, problem: str) -> BadRow:
        return BadRow(self.place(line), problem, self.line(line))

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each line starts, with the end as a last item."""
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8)[:-1] == ord("\n")) + 1
        return np.concatenate([[0], ends, [len(self.data)]]) if self.data else np.zeros(1, np.int64)

    def lines(self) -> tuple[pa.Array, list[BadRow]]:
        """Each line with its end. Those that are not text are blank here, and are given as bad rows."""
        lines = cut(self.data, self.starts)
        if is_utf8(self.data):
            return lines, []
        raw = lines.cast(pa.large_binary()).to_pylist()
        problem = "is not UTF-8 text (give its --encoding, as in cp1252 or utf-16)"
        bad = [self.bad(line, problem) for line, value in enumerate(raw) if not is_utf8(value)]
        return pa.array([value if is_utf8(value) else b"\n" for value in raw], pa.large_string()), bad

    def spread(self, value: str | pa.Array | None, rows: Rows) -> pa.Array:
        if not isinstance(value, pa.Array):
            return super().spread(value, rows)
        lines = np.arange(rows.count) if rows.lines is None else rows.lines
        return value.take(lines[rows.sources])


def is_utf8(data: bytes) -> bool:
    try:
        return b"\0" not in data and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False


def cut(data: bytes | np.ndarray, starts: np.ndarray) -> pa.Array:
    """The stretches of text between `starts`, without a copy."""
    return pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts.astype(np.int64)), pa.py_buffer(data))


def joined(lines: pa.Array) -> np.ndarray:
    """The bytes of lines that have their ends and no nulls."""
    return used_bytes(lines)


def count_of(mark: str, data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(mark)))  # several times faster than `bytes.count`


def count_lines(data: bytes) -> int:
    return count_of("\n", data) + (not data.endswith(b"\n") and bool(data))


def with_line_feeds(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """With a line feed for each carriage return that ends a line by itself."""
    held = b""
    for piece in pieces:
        piece = held + piece
        piece, held = (piece[:-1], b"\r") if piece.endswith(b"\r") else (piece, b"")
        if b"\r" in piece:
            data = np.frombuffer(piece, np.uint8)
            if piece.endswith(b"\r") or ((data[:-1] == ord("\r")) & (data[1:] != ord("\n"))).any():
                piece = re.sub(rb"\r(?!\n)", b"\n", piece)
        yield piece
    if held:
        yield b"\n"


def chunks(
    pieces: Iterable[bytes], label: str, first: int, last_end: Callable[[bytes], int]
) -> Iterator[tuple[bytes, int]]:
    """The text again, cut where `last_end` says the last whole row ends, with the number of each first line."""
    data, enough = b"", 1
    for piece in filter(None, pieces):
        if len(data) >= enough:
            end = last_end(data)
            if len(data) - end > LONGEST:
                line, limit = first + data.count(b"\n", 0, end), f"{LONGEST >> 20} MB, which is the limit"
                raise InputError(f"{label}, line {line} starts a row, or opens a quote, of more than {limit}.")
            if end:
                yield (chunk := data[:end]), first
                first += count_of("\n", chunk)
            data = data[end:]
            enough = 1 if end else min(2 * len(data), LONGEST + 1)  # so that a long row is not searched often
        data += piece
    if data:
        yield data, first


def last_line_end(data: bytes) -> int:
    return data.rfind(b"\n") + 1
