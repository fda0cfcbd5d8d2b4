"""Delimited text. Arrow splits the fields; lines that it would misread or miscount are put in order for it first."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tide.events.formats.dialect import Dialect
from tide.events.formats.lines import BOM, TextBlock, count_lines, count_of, cut, is_utf8, joined, last_line_end
from tide.events.rows import BadRow, Rows
from tide.events.values.arrays import buffers, flags, matches, null_if_empty, whole

_INSIDE = '(?:[^"]|"")*'


@dataclass(frozen=True, eq=False)
class DelimitedBlock(TextBlock):
    dialect: Dialect

    @property
    def names(self) -> Sequence[str]:
        return self.dialect.header or [str(position + 1) for position in range(self.dialect.width)]

    @property
    def named(self) -> bool:
        return self.dialect.header is not None

    def is_floated(self, name: str, other: str) -> bool:
        return name.casefold() in self.dialect.floated and other.casefold() not in self.dialect.fractional

    def parse(self, names: Sequence[str]) -> Rows:
        positions = [self.names.index(name) for name in names]
        table = self._as_it_is(positions)
        table, lines, bad, marked = self._tidied(positions) if table is None else (table, None, [], None)
        starts = range(len(table)) if lines is None else lines
        unended = not self.data.endswith(b"\n") and len(table) and starts[-1] == count_lines(self.data) - 1
        return Rows(
            {name: whole(table[str(position)]) for name, position in zip(names, positions, strict=True)},
            len(table),
            lambda row: self.place(int(starts[row])),
            lambda row: self.line(int(starts[row])),
            bad=bad,
            lines=lines,
            marked=marked,
            unended=self.names[-1] if unended else None,
        )

    def _as_it_is(self, positions: Sequence[int]) -> pa.Table | None:
        """The fields, if each line is just one plain row, as in most blocks."""
        data, delimiter = self.data, self.dialect.delimiter
        if not is_utf8(data) or (b"\xef" in data and BOM in data):
            return None
        if any(mark.encode() in data for mark in self.dialect.marks) and self._starting(self.dialect.marks).any():
            return None
        if b'"' in data:
            last = data[last_line_end(data[:-1]) :]
            if b' "' in data or matches(cut(last, np.array([0, len(last)])), _opening(self.dialect))[0]:
                return None
        if spaced := delimiter == " ":
            if b"\t" in data and b" " in data:
                return None
            delimiter, positions = "\t" if b"\t" in data else " ", range(self.dialect.width)
        try:
            table = _split(data, delimiter, self.dialect.width, positions, None)
        except pa.ArrowInvalid:
            return None
        if spaced and any(null_if_empty(whole(column)).null_count for column in table.columns):
            return None
        return table if len(table) == count_lines(data) else None

    def _starting(self, marks: str) -> np.ndarray:
        return matches(cut(self.data, self.starts), rf"^[ \t]*[{marks}]")

    def _tidied(self, positions: Sequence[int]) -> tuple[pa.Table, np.ndarray, list[BadRow], np.ndarray]:
        """The fields, the line of each row, the rows that cannot be split, and those that may be comments."""
        text, bad = self.lines()
        delimiter, width = self.dialect.delimiter, self.dialect.width
        if BOM in self.data:  # from files that were joined end to end
            text = pc.utf8_ltrim(text, "\ufeff")
        lines = np.arange(len(text))
        if b'"' in self.data:
            inside, broken = _quoted_lines(text, self.dialect, single=self.places is not None)
            bad += [self.bad(line, "opens a quote that is never closed") for line in np.flatnonzero(broken).tolist()]
            lines = np.flatnonzero(np.concatenate([[True], ~inside[:-1]]))
            offsets, data = buffers(text)
            text = cut(data, np.append(offsets[lines], offsets[-1])).filter(~broken[lines])
            lines = lines[~broken[lines]]
        blank = rf"^[\s\pZ\x1a{re.escape(delimiter)}]*$"
        wanted = ~matches(text, f"{blank}|{_comment(self.dialect)}")
        text, lines = pc.utf8_rtrim(text.filter(wanted), "\r\n"), lines[wanted]
        marked = matches(text, rf"^[ \t]*[{self.dialect.marks}]") if self.dialect.marks else np.zeros(len(text), bool)
        ended = pc.binary_join_element_wise(
            _unpadded(text, delimiter), *(pa.scalar(end, text.type) for end in ("", "\n"))
        )
        uneven: list[csv.InvalidRow] = []
        table = _split(joined(ended), delimiter, width, positions, uneven)
        even = np.ones(len(lines), bool)
        for row in uneven:
            even[row.number - 1] = False
            if not marked[row.number - 1]:
                problem = f"has {row.actual_columns} field{'s' * (row.actual_columns > 1)} in place of {width}"
                bad.append(self.bad(lines[row.number - 1], problem))
        return table, lines[even], bad, marked[even]


def last_row_end(data: bytes, dialect: Dialect) -> int:
    """Where the last line ends that does not end inside quotes."""
    end = last_line_end(data)
    if b'"' not in data or (count_of('"', data) - data.count(b'"', end)) % 2 == 0:
        return end
    starts = DelimitedBlock("", data[:end], 1, None, dialect).starts
    closed = np.flatnonzero(~_quoted_lines(cut(data, starts), dialect, ended=False)[0])
    return int(starts[closed[-1] + 1]) if len(closed) else 0


def _split(
    data: bytes | np.ndarray, delimiter: str, width: int, positions: Sequence[int], uneven: list | None
) -> pa.Table:
    def note(row: csv.InvalidRow) -> str:
        assert uneven is not None
        uneven.append(row)
        return "skip"

    types = {str(position): pa.string() for position in positions or [0]}
    if not len(data):
        return pa.schema(types).empty_table()
    return csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))),
        csv.ParseOptions(
            delimiter=delimiter, newlines_in_values=True, invalid_row_handler=None if uneven is None else note
        ),
        csv.ConvertOptions(check_utf8=False, column_types=types, include_columns=list(types)),
    )


def _gaps(dialect: Dialect) -> str:
    """What parts fields, for a character class."""
    return r" \t" if dialect.delimiter == " " else re.escape(dialect.delimiter)


def _comment(dialect: Dialect) -> str:
    if not dialect.marks:
        return "^$"
    return rf"^[ \t]*[{dialect.comments}]" if dialect.comments else r"^[ \t]*[#%](?:[^\pL\pN]|$)"


def _opening(dialect: Dialect) -> str:
    """The pattern of a line that leaves a quote open. As for Arrow, a quote counts only at the start of a field."""
    gaps = _gaps(dialect)
    field = f' *(?:"{_INSIDE}" *)?(?:[^" {gaps}][^{gaps}]*)?'
    return f'^(?:{field}[{gaps}])* *"{_INSIDE}$'


def _quoted_lines(
    lines: pa.Array, dialect: Dialect, ended: bool = True, single: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Which lines end inside quotes, and which open one that is never properly closed.

    A stray quote would swallow the rows down to the next, so a field that spans lines must end as fields do. Unless the
    text has `ended`, one may yet be closed. Where each line is a `single` record, none can be.
    """
    inside, broken = np.zeros(len(lines), bool), np.zeros(len(lines), bool)
    quoted = np.flatnonzero(flags(pc.match_substring(lines, '"')))
    text = lines.take(quoted)
    opens = quoted[matches(text, _opening(dialect)) & ~matches(text, _comment(dialect))]
    if single or not len(opens):
        broken[opens] = True
        return inside, broken
    carried = pc.binary_join_element_wise(pa.scalar('"', text.type), text, pa.scalar("", text.type))
    stray = ~matches(carried, rf'^"{_INSIDE}(?:$|" *(?:[{_gaps(dialect)}\r\n]|$))')
    stopping = stray | ~matches(carried, _opening(dialect))
    found, after = quoted[stopping].searchsorted(opens, "right"), 0
    stops, faults = np.append(quoted[stopping], len(lines))[found], np.append(stray[stopping], ended)[found]
    for line, stop, fault in zip(opens.tolist(), stops.tolist(), faults.tolist(), strict=True):
        if line >= after and fault:
            broken[line] = True
        elif line >= after:
            inside[line:stop], after = True, stop + 1
    return inside, broken


def _unpadded(text: pa.Array, delimiter: str) -> pa.Array:
    """With one delimiter between fields, and no spaces before a quote."""
    if delimiter == " ":
        text = pc.ascii_trim_whitespace(text)
        plain = pc.binary_join(pc.ascii_split_whitespace(text), pa.scalar(" ", text.type))
        quoted, pattern, by = flags(pc.match_substring(text, '"')), rf'("{_INSIDE}"[^ \t]*|[^ \t]+)[ \t]*', r"\1 "
    else:
        plain, quoted = text, flags(pc.match_substring(text, ' "'))
        pattern, by = f' *("{_INSIDE}"[^{re.escape(delimiter)}]*)|([^{re.escape(delimiter)}]+)', r"\1\2"
    if not quoted.any():
        return plain
    return pc.replace_with_mask(
        plain, quoted, pc.utf8_rtrim(pc.replace_substring_regex(text.filter(quoted), pattern, by), " ")
    )
