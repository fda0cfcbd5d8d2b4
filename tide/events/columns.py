"""Which column is which: from the options, from the names, or from the conventions of the field."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from tide.errors import InputError
from tide.events.arrays import is_text, matches, trimmed
from tide.events.dates import DATE, is_dated
from tide.events.dialect import CLOCK
from tide.events.epochs import look_like_instants
from tide.events.names import role_of
from tide.events.numbers import parse_numbers
from tide.events.rows import SAMPLE_ROWS, Block, listed, match, missing_column, shown

OPS = {"add": 0, "delete": 1, "add_vertex": 2, "delete_vertex": 3, "1": 0, "+1": 0, "-1": 1, "1.0": 0, "-1.0": 1}


class Sample:
    """The first rows of a source, parsed a column at a time."""

    def __init__(self, block: Block) -> None:
        self.block, self.label = block, block.label
        self.names = [*block.names, *(name for name in block.beside if name not in block.names)]
        self.konect: Sequence[str] = getattr(getattr(block, "dialect", None), "konect", ())
        self._values: dict[str, pa.Array] = {}

    def resolve(self, column: str) -> str:
        """The name of a column that is given by name or by position."""
        if (found := match(column, self.names, self.label)) is not None:
            return found
        if column.isdecimal() and 1 <= int(column[:9]) <= len(self.block.names):
            return self.block.names[int(column) - 1]
        if below := [name for name in self.names if name.startswith(f"{column}.")]:
            raise InputError(f"{column!r} in {self.label} has fields of its own: name one, such as {shown(below[0])}.")
        if self.block.open_ended:
            return column
        raise missing_column(column, self.names, self.label)

    def values(self, name: str) -> pa.Array:
        """Those that are not empty."""
        if name not in self._values:
            column = self.block.rows([name]).columns[name][: 4 * SAMPLE_ROWS]
            self._values[name] = (trimmed(column) if is_text(column) else column).drop_null()
        return self._values[name]

    def share(self, name: str, pattern: str) -> float:
        values = self.values(name)
        return float(matches(trimmed(values), pattern).mean()) if len(values) else 0.0

    def numbers(self, name: str) -> np.ndarray | None:
        """None unless most are numbers."""
        values = self.values(name)
        found = values[:0] if pa.types.is_temporal(values.type) else parse_numbers(values, ".").drop_null()
        return found.to_numpy() if len(found) and 2 * len(found) >= len(values) else None

    def has_dates(self, name: str) -> bool:
        return is_dated(values := self.values(name)) or (is_text(values) and self.share(name, DATE) >= 0.5)

    def has_instants(self, name: str) -> bool:
        return self.has_dates(name) or ((numbers := self.numbers(name)) is not None and look_like_instants(numbers))

    def has_ops(self, name: str, words: bool = False) -> bool:
        """Whether some value is a word such as `delete`, or else, unless only `words` count, all are 1 or -1."""
        found = {value.lower() for value in trimmed(self.values(name)).unique().to_pylist()}
        return any(value[0].isalpha() for value in found & OPS.keys()) or (not words and found <= OPS.keys())

    def clock(self, time: str) -> list[str]:
        """The columns that carry on a date with its time of day."""
        after = self.names[self.names.index(time) + 1 :] if time in self.names else []
        if not after or not self.has_dates(time) or pa.types.is_timestamp(self.values(time).type):
            return []
        if self.share(time, r"\d:\d"):
            return []
        found = after[: next((i for i, name in enumerate(after[:3]) if self.share(name, CLOCK) < 0.9), 3)]
        return found or [name for name in self.names if role_of(name) == "time" and self.share(name, CLOCK) >= 0.9][:1]

    @cached_property
    def first_row(self) -> str:
        rows = self.block.parse([])
        return shown(rows.text(0)) if rows.count and rows.text(0) else ""


def choose_columns(sample: Sample, asked: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The column of each role, and the roles that were not asked for and are taken wherever a file has them."""
    columns = {role: sample.resolve(name) for role, name in asked.items() if name}
    columns = _by_name(sample, columns) if sample.block.named else _by_convention(sample, columns, asked)
    for one, other in (("src", "dst"), ("src", "time"), ("dst", "time")):
        if columns[one] == columns[other]:
            raise InputError(f"--{one} and --{other} are both the column {columns[one]!r}.")
    optional = []
    for role in ("kind", "op"):
        if role in asked or role in columns or any(name.startswith(f"{role}.") for name in sample.names):
            continue
        name = match(role, sample.names, sample.label)
        if name is None and role == "op":
            others = (name for name in sample.names if name.lower() in ("operation", "action"))
            name = next((n for n in others if sample.share(n, "(?i)^(add|delete)(_vertex)?$") == 1), None)
        if name is None or (name not in columns.values() and (role == "kind" or sample.has_ops(name))):
            columns[role] = name or role
            optional.append(role)
    return columns, optional


def _by_name(sample: Sample, columns: dict[str, str]) -> dict[str, str]:
    def free() -> list[str]:
        clock = sample.clock(columns["time"]) if "time" in columns else []
        return [name for name in sample.names if name not in columns.values() and name not in clock]

    for role in ("time", "src", "dst"):
        if role in columns:
            continue
        found = [name for name in free() if role_of(name) == role]
        if role == "time":
            found = [name for name in found if len(found) == 1 or sample.share(name, CLOCK) < 0.9]
            found = found or [name for name in free() if role_of(name) is None and sample.has_dates(name)]
        elif len(found) > 1 or any(name.lower() in ("start", "end") for name in found):
            found = [name for name in found if name.lower() not in ("start", "end") or not sample.has_instants(name)]
        found = [name for name in found if name not in sample.block.beside] or found
        found = [name for name in found if name.lower() == role] or found
        if len(found) > 1:
            raise InputError(f"In {sample.label}, {' or '.join(map(shown, found))} could be the {role}: give --{role}.")
        columns |= {role: found[0]} if found else {}
    missing = [role for role in ("src", "dst", "time") if role not in columns]
    left = [name for name in free() if name.lower() not in ("weight", "kind", "op") and name not in sample.block.beside]
    if missing and len(left) == len(missing) and not any(role_of(name) for name in left):
        timed = "time" not in missing or sample.has_instants(left[-1])
        if timed and (len(missing) > 1 or missing == ["time"] or _overlap(sample, left[0], _other_end(columns))):
            return columns | dict(zip(missing, left, strict=True))
    if missing:
        options = " and ".join(f"--{role}" for role in missing)
        raise InputError(
            f"Cannot tell the {' and '.join(missing)} of {sample.label}: give {options}. {listed(sample.names)}"
        )
    return columns


def _other_end(columns: Mapping[str, str]) -> str:
    return columns.get("src") or columns["dst"]


def _by_convention(sample: Sample, columns: dict[str, str], asked: Mapping[str, str]) -> dict[str, str]:
    """SNAP's `src dst time`, KONECT's `src dst weight time`, Higgs's `src dst time kind` or `time src dst`."""
    names = [name for name in sample.block.names if len(sample.values(name))]
    names = names if len(names) >= 3 else list(sample.block.names)
    for name in [name for name in names if sample.has_dates(name)]:
        names = [other for other in names if other not in sample.clock(name)]
    if "time" not in columns:
        columns["time"] = _time_position(sample, names, columns)
    left = [name for name in names if name not in columns.values()]
    if names and names[0] != columns["time"] and len(left) > 2 and not {"src", "dst"} & columns.keys():
        _refuse_row_numbers(sample, left[0])
    for role in ("src", "dst"):
        if role not in columns:
            if not left:
                raise _unclear(sample, "does not have the three columns src, dst and time")
            columns[role] = left.pop(0)
    if ("dynamic" in sample.konect and left and "op" not in asked) or (len(left) == 1 and sample.has_ops(left[0], words=True) and "op" not in asked):
        columns["op"] = left[0]
    elif left == names[3:] and len(left) == 1 and sample.numbers(left[0]) is None and "kind" not in asked:
        columns["kind"] = left[0]
    return columns


def _time_position(sample: Sample, names: Sequence[str], columns: Mapping[str, str]) -> str:
    free = [name for name in names if name not in columns.values()]
    if sample.konect and len(names) == 3:
        raise _unclear(sample, "has no times, since the third column of a KONECT file is a weight")
    if sample.konect and len(names) > 3:
        return names[3]
    if len(names) < 3:
        raise _unclear(sample, "does not have the three columns src, dst and time")
    dated = [name for name in free if sample.has_dates(name)]
    usual = [name for name in free if name != names[1] or "dst" in columns]
    numeric = [name for name in usual if sample.numbers(name) is not None]
    found = dated or [name for name in numeric if sample.has_instants(name)]
    if not found or (not dated and found[0] == names[0] and "src" not in columns):
        found = _among_numbers(sample, names, found, numeric)
    if len(found) == 1:
        return found[0]
    raise _unclear(sample, f"could have its time in column {' or '.join(found)}" if found else "has no column of times")


def _among_numbers(sample: Sample, names: Sequence[str], instants: list[str], numeric: list[str]) -> list[str]:
    """Where times are small, or ids are as large as times, it is order and shared values that tell them apart."""
    first, second, third = names[:3]
    later = [name for name in instants if name != first] or [name for name in numeric if name != first]
    leading = sample.numbers(first) if first in numeric else None
    if leading is not None:
        if not later or (instants == [first] and not sample.has_instants(second)):
            return [first]
        ordered = _ascends(leading) and not all(_ascends(sample.numbers(name)) for name in later)
        if ordered and len(set(leading)) > 2 and not (leading % 20).any():  # SocioPatterns' sensors tick every 20 s
            return [first]
        if instants == [first] or (
            _overlap(sample, second, third) > 2 * _overlap(sample, first, second) + 0.1 and ordered
        ):
            return [first, *later]
    values = sample.numbers(later[0]) if len(later) == 1 and not instants else None
    if values is not None and values.dtype.kind == "f" and not _ascends(values):
        raise _unclear(sample, f"may have weights in column {later[0]}, and no times")
    return later


def _refuse_row_numbers(sample: Sample, name: str) -> None:
    numbers = sample.numbers(name)
    if numbers is not None and len(numbers) >= 8 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        raise _unclear(sample, f"may have row numbers in column {name}")


def _ascends(numbers: np.ndarray | None) -> bool:
    return numbers is not None and bool((numbers[1:] >= numbers[:-1]).all())


def _overlap(sample: Sample, one: str, other: str) -> float:
    """The share of two columns' values that both have."""
    a, b = (set(trimmed(sample.values(name)).to_pylist()) for name in (one, other))
    return len(a & b) / max(1, len(a | b))


def _unclear(sample: Sample, what: str) -> InputError:
    row = f" Its first row is {sample.first_row}." if sample.first_row else ""
    return InputError(
        f"{sample.label} has no header, and {what}: give --src, --dst and --time by position from 1.{row}"
    )
