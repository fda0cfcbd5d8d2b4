"""Filters that a table's own reader can apply, so that it skips files.

`--where` trims text, and reads dates and numbers in many forms, which no such reader does. So a filter lets through
every row that the condition might, and the condition is still applied to those.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from typing import Any

import pyarrow as pa

from tide.events.conditions import Condition
from tide.events.layout import Layout
from tide.events.rows import match
from tide.events.values.arrays import flags, is_text, trimmed
from tide.events.values.dates import is_dated, parse_dates
from tide.events.values.numbers import PER_SECOND, parse_numbers

Value = int | float | str | date
PartitionValues = Callable[[str], Sequence[str | None] | None]  # all that a column has, if its table knows them


@dataclass(frozen=True)
class Filter:
    """Passes the rows whose `column` is null, and those where it is `>=` or `<=` the one value, or `in` the values."""

    column: str
    operator: str
    values: tuple[Value, ...]

    def applied(self, column: Any, is_null: Any) -> Any:
        """The test as an expression of PyArrow or of Spark, given theirs for the column and for its being null."""
        if self.operator == "in":
            return is_null | column.isin(list(self.values)) if self.values else is_null
        return is_null | (column >= self.values[0] if self.operator == ">=" else column <= self.values[0])


@dataclass(frozen=True)
class Where:
    """The conditions of a reading, with what gives them their meaning."""

    conditions: Sequence[Condition]
    layout: Layout
    timezone: str

    def filters(self, schema: pa.Schema, partition_values: PartitionValues) -> Iterator[Filter]:
        """Those for a table of this schema. Text is filtered only where it partitions the table."""
        for condition in self.conditions:
            if (name := match(condition.column, schema.names, "The table")) is None:
                continue
            field = schema.field(name)
            if not is_text(field):
                yield from self._ranges(condition, field)
            elif (known := partition_values(name)) is not None:
                values = pa.array(known, pa.large_string()).drop_null()
                passed, unreadable = condition.test(values, self.layout, self.timezone)
                kept = values.filter(passed | unreadable | flags(trimmed(values).is_null()))
                yield Filter(name, "in", tuple(kept.to_pylist()))

    def _ranges(self, condition: Condition, field: pa.Field) -> Iterator[Filter]:
        wanted, sides = pa.array(condition.values), {"<": ["<="], ">": [">="], "=": [">=", "<="], "!": []}
        dates, numbers = parse_dates(wanted, None, self.timezone), parse_numbers(wanted, ".")
        for side in sides[condition.operator[0]]:
            outermost = min if side == ">=" else max
            if not dates.null_count and is_dated(field):
                yield from time_filter(field, side, outermost(dates.cast(pa.int64()).to_pylist()))
            elif dates.null_count and not numbers.null_count and not self.layout.time_format:
                yield from _number_filter(field, side, outermost(numbers.to_pylist()))


def time_filter(field: pa.Field, side: str, time: int, unit: str | None = None) -> list[Filter]:
    """A filter, if there can be one, for the rows on one `side` of a time in microseconds. Epochs need their `unit`."""
    outwards = -1 if side == ">=" else 1
    if not is_dated(field):
        return _number_filter(field, side, time * PER_SECOND[unit] // 10**6 + outwards) if unit in PER_SECOND else []
    with suppress(OverflowError):
        moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=time + outwards)
        if getattr(field.type, "tz", None) is None:  # its values may be meant in any zone
            moment = (moment + timedelta(days=2 * outwards)).replace(tzinfo=None)
        if 1700 < moment.year < 2200:  # which nanoseconds can hold
            return [Filter(field.name, side, (moment.date() if pa.types.is_date(field.type) else moment,))]
    return []


def since_filter(field: pa.Field, since: int, calendar: bool, unit: str | None) -> list[Filter]:
    """A filter, if there can be one, for the rows from a time of the batch clock on."""
    return time_filter(field, ">=", since, unit) if calendar else _number_filter(field, ">=", since)


def filtered_frame(frame: Any, filters: Sequence[Filter]) -> Any:
    """A Spark DataFrame, of classic Spark or of Connect, with the filters."""
    columns = [frame["`" + one.column.replace("`", "``") + "`"] for one in filters]
    tests = [one.applied(column, column.isNull()) for one, column in zip(filters, columns, strict=True)]
    return frame.where(reduce(operator.and_, tests)) if tests else frame


def _number_filter(field: pa.Field, side: str, value: float) -> list[Filter]:
    """There is none unless the column's type holds the value exactly."""
    if pa.types.is_signed_integer(field.type) or pa.types.is_float64(field.type):
        with suppress(pa.ArrowException, OverflowError):
            return [Filter(field.name, side, (pa.scalar(value).cast(field.type).as_py(),))]
    return []
