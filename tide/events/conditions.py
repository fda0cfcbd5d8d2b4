"""`--where`: comparing one column with a value or a list."""

import csv
import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.layout import Layout
from tide.events.values.arrays import flags, trimmed
from tide.events.values.dates import is_dated, parse_dates
from tide.events.values.epochs import UnitClues, instants
from tide.events.values.numbers import parse_numbers

_ORDERS = {"<": pc.less, "<=": pc.less_equal, ">": pc.greater, ">=": pc.greater_equal}
_PLAIN_NUMBER = re.compile(r"[-+]?(0|[1-9]\d{0,14})?(\.\d+)?")  # so not an id such as 007 or 1e5


@dataclass(frozen=True)
class Condition:
    column: str
    operator: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Condition:
        found = re.fullmatch(r"([^<>=!]+)(<=|>=|!=|==|<|>|=)(?![<>=])(.*)", text.strip())
        values = next(csv.reader([found[3].strip()], skipinitialspace=True), []) or [""] if found else []
        values = [re.sub(r"^'(.*)'$", r"\1", value.strip()) for value in values]
        several = any(re.search(r"(?i)( and | or |&|\|).*[<>=]", value) for value in values)
        if not found or several or (found[2] in _ORDERS and (len(values) != 1 or not values[0])):
            raise InputError(
                f"--where compares one column with a value or a list, as in rating<0 or kind=RT,MT, and may be "
                f"repeated. {text!r} is not like that."
            )
        return cls(found[1].strip(), found[2].replace("==", "="), tuple(values))

    def __str__(self) -> str:
        return f"{self.column}{self.operator}{','.join(self.values)}"

    def is_dated(self, timezone: str) -> bool:
        """Whether the values to compare with are dates."""
        return not parse_dates(pa.array(self.values), None, timezone).null_count

    def test(self, column: pa.Array, layout: Layout, timezone: str) -> tuple[np.ndarray, np.ndarray]:
        """Which values pass, and which cannot be compared. An empty one passes only `!=`, or `=` with no value."""
        text, wanted = trimmed(column), pa.array(self.values)
        numbers, dates = parse_numbers(wanted, "."), parse_dates(wanted, None, timezone)
        timed, ordering = self.column == layout.columns["time"], self.operator in _ORDERS
        if dates.null_count and timed and layout.time_format:
            dates = parse_dates(wanted, layout.time_format, timezone, layout.first_year)
        if not dates.null_count and (ordering or timed or is_dated(column)):
            values, wanted = _instants(column, layout, timezone, timed), dates
        elif ordering and numbers.null_count:
            raise InputError(f"--where {self} needs a number, or a date such as 2026-01-31, to compare with.")
        elif ordering or self._about_amounts(layout):
            values, wanted = parse_numbers(column, layout.decimal), numbers
            if values.type != wanted.type:
                values, wanted = (side.cast(pa.float64(), safe=False) for side in (values, wanted))
        else:
            values, wanted = text, pa.array([value or None for value in self.values], text.type)
            wanted = pc.utf8_lower(wanted) if pa.types.is_boolean(column.type) else wanted
        if ordering:
            return flags(_ORDERS[self.operator](values, wanted[0])), flags(values.is_null()) & flags(text.is_valid())
        return flags(pc.is_in(values, wanted)) == (self.operator == "="), np.zeros(len(column), bool)

    def _about_amounts(self, layout: Layout) -> bool:
        """Whether 1.0 is to equal 1. Among ids it is not."""
        ids = self.column in (layout.columns["src"], layout.columns["dst"])
        return not ids and all(value.strip("+-") and _PLAIN_NUMBER.fullmatch(value) for value in self.values)


def _instants(column: pa.Array, layout: Layout, timezone: str, timed: bool) -> pa.Array:
    if not timed or layout.dated:
        form = layout.time_format if timed or "%" not in str(layout.time_format) else None
        return parse_dates(column, form, timezone, layout.first_year)
    numbers = parse_numbers(column, layout.decimal)
    times = numbers.fill_null(0).to_numpy()
    unit = layout.time_unit or (UnitClues.of(times, str).unit if len(times) else "s")
    return pa.array(instants(times, unit, timezone), pa.timestamp("us", "UTC"), mask=flags(numbers.is_null()))
