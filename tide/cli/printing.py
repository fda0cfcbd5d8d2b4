"""Tables on stdout, for people or as JSON."""

from __future__ import annotations

import json
import math
import sys
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tide.errors import plain

if TYPE_CHECKING:
    import pyarrow as pa

Json = Annotated[bool, Option("--json", help="Print JSON.")]
_IDS = {"vertex", "src", "dst", "source", "target", "other", "neighbor", "label"}


def print_table(table: pa.Table, title: str | None = None) -> None:
    """Print aligned columns. No id is cut or wrapped, and none can pass for markup or a control code."""
    from rich.console import Console
    from rich.table import Table

    grid, columns = Table(box=None, pad_edge=False), []
    for name in table.column_names:
        values = table[name].to_pylist()
        style = _style([abs(v) for v in values if isinstance(v, float) and v and math.isfinite(v)])
        numeric = name not in _IDS and any(type(v) in (int, float) for v in values)
        grid.add_column(plain(name), justify="right" if numeric else "left", no_wrap=True)
        columns.append([format(v, style) if isinstance(v, float) else _cell(v) for v in values])
    for row in zip(*columns, strict=True):
        grid.add_row(*row)
    if title:
        print(plain(title))
    for line in Console(width=sys.maxsize, markup=False, emoji=False, highlight=False).render_lines(grid, pad=False):
        print("".join(segment.text for segment in line).rstrip())


def print_json(value: Any) -> None:
    """Print strict JSON: times are in ISO form, and NaN and infinities are null. A list has a line for each record."""
    if isinstance(value, list) and value:
        print("[", ",\n".join(f"  {_record(record)}" for record in value), "]", sep="\n")
    else:
        print(json.dumps(_finite(value), indent=2, default=_spelt))


def _style(sizes: list[float]) -> str:
    """One format for a column, so that its points line up: four figures of the largest, and two of the least."""
    if all(size.is_integer() and size < 1e12 for size in sizes):
        return ",.0f"
    places = max(0, 3 - math.floor(math.log10(max(sizes))), 1 - math.floor(math.log10(min(sizes))))
    return f",.{places}f" if places <= 8 and max(sizes) < 1e12 else ".3e"


def _cell(value: Any) -> str:
    return "" if value is None else plain(value.isoformat(" ") if hasattr(value, "hour") else str(value))


def _record(record: Any) -> str:
    try:
        return _ENCODER.encode(record)
    except ValueError:  # which is rare, and looking first would take longer than the encoding
        return _ENCODER.encode(_finite(record))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _spelt(value: Any) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)


_ENCODER = json.JSONEncoder(allow_nan=False, default=_spelt)
