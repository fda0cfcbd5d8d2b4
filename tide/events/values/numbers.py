"""Numbers from text, with either decimal mark and with digits in groups."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.events.values.arrays import as_text, cast_all, is_text, matches, trimmed, without

PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_GAP = "[ '\u2019\u00a0\u202f]"
_GROUPS = {".": ",", ",": r"\."}


def _pattern(mark: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{_GROUPS[mark]}|{_GAP})\d{{3}})+"
    return rf"^[-+]?(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?$"


NUMBER = f"{_pattern('.')}|{_pattern(',')}"


def parse_numbers(column: pa.Array, decimal: str | None = None) -> pa.Array:
    """int64 if all are whole and fit, or else float64. What is no finite number is null.

    With no `decimal` mark given, `1,5` is 1.5 and `1.234` is what it is to Python, but `1,234` is not read.
    """
    if pa.types.is_duration(column.type):
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), PER_SECOND[column.type.unit])
    if pa.types.is_integer(column.type) and (found := cast_all(column, pa.int64())) is not None:
        return found
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return _finite(column.cast(pa.float64(), safe=False))
    text, decimal = as_text(column), decimal if is_text(column) else "."
    if (found := cast_all(text, pa.int64())) is not None:
        return found
    if decimal != "," and (found := cast_all(text, pa.float64())) is not None:
        return _finite(found)
    text = pc.replace_substring(trimmed(text), "\u2212", "-")
    point, comma = matches(text, _pattern(".")), matches(text, _pattern(","))
    if decimal is None:
        unclear = point & comma & matches(text, ",")
        point, comma = point & ~unclear, comma & ~unclear
    by_comma = comma & ~point if decimal != "," else comma
    plain = pc.replace_substring(text, ",", "")
    if by_comma.any():
        plain = pc.if_else(by_comma, pc.replace_substring(pc.replace_substring(text, ".", ""), ",", "."), plain)
    plain = pc.replace_substring_regex(without(plain, ~(point | comma)), rf"^\+|{_GAP}", "")
    found = cast_all(plain, pa.int64())
    return _finite(plain.cast(pa.float64())) if found is None else found


def decimal_clues(column: pa.Array) -> set[str]:
    """The marks that some value must have as its decimal mark, and `?,` or `?.` where one could be either."""
    if not is_text(column) or cast_all(column, pa.int64()) is not None:
        return set()
    text = trimmed(column)
    point, comma = matches(text, _pattern(".")), matches(text, _pattern(","))
    clues = {".": point & ~comma, ",": comma & ~point}
    clues |= {f"?{mark}": point & comma & matches(text, f"[{mark}]") for mark in ".,"}
    return {clue for clue, rows in clues.items() if rows.any()}


def _finite(numbers: pa.Array) -> pa.Array:
    return without(numbers, ~np.isfinite(numbers.to_numpy(zero_copy_only=False)))
