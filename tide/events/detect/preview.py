"""The first rows of a source, and what its columns look like in them."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tide.errors import InputError
from tide.events.column_names import role_of
from tide.events.formats.dialect import CLOCK
from tide.events.rows import PREVIEW_ROWS, Chunk, match, missing_column, shown
from tide.events.table import OPS, Op
from tide.events.values.arrays import as_text, is_text, matches, trimmed
from tide.events.values.cells import TIME_SET, TIMESTAMPS, time_lists
from tide.events.values.dates import DATE, is_dated, parse_dates
from tide.events.values.epochs import look_like_instants
from tide.events.values.numbers import parse_numbers

# With words that Tide does not take, so that they are refused, and no deletion is read as an addition.
_OP_WORDS = {op.name.lower() for op in Op} | {"insert", "remove", "removed", "deleted", "del", "+", "-"}
_YEAR, _MONTH = r"(?:1[5-9]|20)\d\d", r"(?:0?[1-9]|1[0-2])"
_MONTHS = {
    "%Y-%m": f"{_YEAR}-{_MONTH}",
    "%Y/%m": f"{_YEAR}/{_MONTH}",
    "%m/%Y": f"{_MONTH}/{_YEAR}",
    "%b %Y": f"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec) {_YEAR}",
    "%B %Y": f"(?i:(?:jan|febr)uary|march|april|may|june|july|august|(?:septem|octo|novem|decem)ber) {_YEAR}",
}


class Preview:
    """A block that is parsed a column at a time."""

    def __init__(self, block: Chunk, time_format: str | None = None) -> None:
        self.block, self.label, self._pattern = block, block.label, time_format if "%" in str(time_format) else None
        self.names = [*block.names, *(name for name in block.beside if name not in block.names)]
        self.konect: Sequence[str] = getattr(getattr(block, "dialect", None), "konect", ())
        self._values: dict[str, pa.Array] = {}
        self._time_sets: dict[str, pa.Array] = {}

    def resolve(self, column: str) -> str:
        """The name of a column that is given by name or by position."""
        if (found := match(column, self.names, self.label)) is not None:
            return found
        if column.isdecimal() and 1 <= int(column[:9]) <= len(self.block.names):
            return self.block.names[int(column) - 1]
        if below := [name for name in self.names if name.startswith(f"{column}.")]:
            raise InputError(f"{column!r} in {self.label} has fields of its own: name one, such as {shown(below[0])}.")
        if self.block.merging(column):
            return column
        raise missing_column(column, self.names, self.label)

    def values(self, name: str) -> pa.Array:
        """Those that are not empty. A set of times gives all that it holds."""
        if name not in self._values:
            column = self.block.rows([name]).columns[name][: 4 * PREVIEW_ROWS]
            values = (trimmed(column) if is_text(column) else column).drop_null()
            if is_text(values) and len(values) and matches(values, TIME_SET).all():
                self._time_sets[name] = values
                values = time_lists(values, TIMESTAMPS).flatten()
                values = values.filter(~matches(values, "(?i)inf|empty"))
            self._values[name] = values
        return self._values[name]

    def time_sets(self, name: str) -> pa.Array | None:
        """The cells of a column, if they are Gephi's sets of times."""
        self.values(name)
        return self._time_sets.get(name)

    def month_pattern(self, name: str) -> str | None:
        """The pattern of a column whose dates have no day."""
        first = "".join(as_text(self.values(name)[:1]).to_pylist())
        fitting = (pattern for pattern, shape in _MONTHS.items() if re.fullmatch(shape, first))
        return next((pattern for pattern in fitting if self.share(name, f"^{_MONTHS[pattern]}$") == 1), None)

    def share(self, name: str, pattern: str) -> float:
        values = self.values(name)
        return float(matches(trimmed(values), pattern).mean()) if len(values) else 0.0

    def numbers(self, name: str) -> np.ndarray | None:
        """None unless most are numbers."""
        values = self.values(name)
        found = values[:0] if is_dated(values) else parse_numbers(values, ".").drop_null()
        return found.to_numpy() if len(found) and 2 * len(found) >= len(values) else None

    def has_dates(self, name: str) -> bool:
        values = self.values(name)
        if self._pattern and 2 * parse_dates(values[:20], self._pattern, "UTC").null_count < len(values[:20]):
            return True
        return is_dated(values) or (
            is_text(values) and (self.share(name, DATE) >= 0.5 or bool(self.month_pattern(name)))
        )

    def has_instants(self, name: str) -> bool:
        return self.has_dates(name) or ((numbers := self.numbers(name)) is not None and look_like_instants(numbers))

    def has_ops(self, name: str, words: bool = False) -> bool:
        """Whether some value is a word such as `delete`, or else, unless only `words` count, all are 1 or -1."""
        found = {value.lower() for value in trimmed(self.values(name)).unique().to_pylist()}
        return bool(found & _OP_WORDS) or (not words and found <= OPS.keys())

    def clock(self, time: str) -> list[str]:
        """The columns that carry on a date with its time of day."""
        after = self.names[self.names.index(time) + 1 :] if time in self.names else []
        timed = r" .*[1-9Z+]" if pa.types.is_timestamp(self.values(time).type) else r"\d:\d"
        if len(self.names) < 4 or not self.has_dates(time) or self.share(time, timed):
            return []
        found = after[: next((i for i, name in enumerate(after[:3]) if self.share(name, CLOCK) < 0.9), 3)]
        return found or [name for name in self.names if role_of(name) == "time" and self.share(name, CLOCK) >= 0.9][:1]
