"""Delimited text. Arrow splits the fields; lines that it would misread or miscount are put in order for it first."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tide.events.arrays import flags, matches, null_if_empty, whole
from tide.events.dialect import Dialect
from tide.events.lines import BOM, TextBlock, count_lines, count_of, cut, is_utf8, joined, last_line_end
from tide.events.rows import BadRow, Rows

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

    @property
    def _marks(self) -> str:
        return "" if self.dialect.comments == "none" else self.dialect.comments or "#%"

    def _as_it_is(self, positions: Sequence[int]) -> pa.Table | None:
        """The fields, if each line is just one plain row, as in most blocks."""
        data, delimiter = self.data, self.dialect.delimiter
        if not is_utf8(data) or (b"\xef" in data and BOM in data):
            return None
        if any(mark.encode() in data for mark in self._marks) and self._starting(self._marks).any():
            return None
        if b'"' in data:
            last = data[last_line_end(data[:-1]) :]
            if b' "' in data or _quoted_lines(cut(last, np.array([0, len(last)])), self.dialect)[-1]:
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
            inside = _quoted_lines(text, self.dialect)
            if self.places is not None:  # each line is a record of its own
                inside = matches(text, _opening(self.dialect))
                bad += [self.bad(line, "opens a quote that is never closed") for line in np.flatnonzero(inside)]
                text, lines = text.filter(~inside), lines[~inside]
            elif inside.any():
                text, lines = self._rejoined(text, inside, bad)
        blank = rf"^[\s\pZ\x1a{re.escape(delimiter)}]*$"
        wanted = ~matches(text, f"{blank}|{_comment(self.dialect)}")
        text, lines = pc.utf8_rtrim(text.filter(wanted), "\r\n"), lines[wanted]
        marked = matches(text, rf"^[ \t]*[{self._marks}]") if self._marks else np.zeros(len(text), bool)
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

    def _rejoined(self, text: pa.Array, inside: np.ndarray, bad: list[BadRow]) -> tuple[pa.Array, np.ndarray]:
        """Rows whose quotes span lines, each in one piece, and their first lines."""
        lines = np.flatnonzero(np.concatenate([[True], ~inside[:-1]]))
        starts = np.concatenate([[0], np.cumsum(pc.binary_length(text).to_numpy())])
        rows = cut(joined(text), np.append(starts[lines], starts[-1]))
        # A stray quote would swallow the rows down to the next one, so a field that spans lines must end as fields do.
        sound = f"^{_field(self.dialect, strict=True)}(?:{_gap(self.dialect)}{_field(self.dialect, strict=True)})*\\s*$"
        broken = inside[lines] & ~matches(rows, sound)
        for row in np.flatnonzero(broken):
            bad.append(BadRow(self.place(lines[row]), "opens a quote that is never closed", rows[row].as_py()))
        return rows.filter(~broken), lines[~broken]


def last_row_end(data: bytes, dialect: Dialect) -> int:
    """Where the last line ends that does not end inside quotes."""
    end = last_line_end(data)
    if b'"' not in data or (count_of('"', data) - data.count(b'"', end)) % 2 == 0:
        return end
    starts = DelimitedBlock("", data[:end], 1, None, dialect).starts
    closed = np.flatnonzero(~_quoted_lines(cut(data, starts), dialect))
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


def _gap(dialect: Dialect) -> str:
    return r"[ \t]" if dialect.delimiter == " " else re.escape(dialect.delimiter)


def _field(dialect: Dialect, strict: bool = False) -> str:
    """As Arrow reads one: a quote counts only at the start."""
    other = r" \t" if dialect.delimiter == " " else re.escape(dialect.delimiter)
    after = " *" if strict else f'(?:[^"{other}][^{other}]*)?'
    return f'(?: *"{_INSIDE}"{after}| *(?:[^" {other}][^{other}]*)?)'


def _comment(dialect: Dialect) -> str:
    if dialect.comments == "none":
        return "$^"
    return rf"^[ \t]*[{dialect.comments}]" if dialect.comments else r"^[ \t]*[#%](?:[^\pL\pN]|$)"


def _opening(dialect: Dialect) -> str:
    return f'^(?:{_field(dialect)}{_gap(dialect)})* *"{_INSIDE}$'


def _quoted_lines(lines: pa.Array, dialect: Dialect) -> np.ndarray:
    """Which lines end inside quotes."""
    opens = matches(lines, _opening(dialect)) & ~matches(lines, _comment(dialect))
    if not opens.any():
        return opens
    reopened = pc.binary_join_element_wise(pa.scalar('"', lines.type), lines, pa.scalar("", lines.type))
    stays, inside, after = matches(reopened, _opening(dialect)), np.zeros(len(lines), bool), 0
    closes = np.append(np.flatnonzero(~stays), len(lines))
    for line in np.flatnonzero(opens):
        if line >= after:
            after = closes[closes.searchsorted(line, "right")] + 1
            inside[line : after - 1] = True
    return inside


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
