"""CSV for people who will open it in a spreadsheet."""

import os
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tide.errors import InputError
from tide.events.values.arrays import as_text, is_text, whole
from tide.files.writing import NO_READS, Content, Reads, Target

# A run whose algorithms give no table writes just the name of the first column.
_HEADER = re.compile(rb'\xef\xbb\xbf(?:"algorithm"\n|"[^\n]*,"mean","stderr","low","high","rank"[,\n])')
_RESULTS = Content("a CSV file of results", lambda target: bool(_HEADER.match(target.start())), compressible=True)
_IDS = ("vertex", "src", "dst", "label")
# What a spreadsheet would take for a number, a date or a truth value, and so change.
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_ALTERED = rf"(?i)^\s*(?:[\d.,(\p{{Sc}}]|(?:true|false)\s*$|{_MONTH}[-/ .]*\d)"
_SAFE_INTEGER = r"^(?:0|-?[1-9]\d{0,10})$"  # longer ones are shown as 1.23E+11, and saved that way
_HARMLESS = r"^-\d+(?:\.\d+)?$"  # a negative number, which a spreadsheet reads as just that
_FORMULA = r"^[\s\pZ]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}]|^['\t\r]"


def csv_target(path: Any, reads: Reads = NO_READS, option: str = "--csv") -> Target:
    """Where results may be written as CSV, or else a refusal. A path without a scheme is on this machine."""
    target = reads.file(path, option, _RESULTS, on_driver=True)
    if target.is_local and not os.path.isdir(os.path.dirname(target.path) or "."):
        raise InputError(f"{target.label} must be a file in a folder that exists.")
    return target


def write_csv(table: pa.Table, to: Any, for_programs: bool = False) -> None:
    """Write to a `Target`, a path or an open binary file, as UTF-8 with a byte-order mark.

    Text that a spreadsheet would run or alter gets an apostrophe before it. In a file `for_programs`, only what it
    would run does, so that ids such as 007 read back as they were.
    """
    if isinstance(to, str | os.PathLike):
        to = csv_target(to, option="The path")
    named = zip(table.column_names, table.columns, strict=True)
    columns = [without_formulas(whole(column)) if for_programs else _as_cells(name, column) for name, column in named]
    names = _guarded(pa.array(table.column_names, pa.string())).to_pylist()
    with to.writing() if isinstance(to, Target) else pa.output_stream(to) as file:
        file.write("\ufeff".encode())
        csv.write_csv(pa.table(columns, names), file)


def without_formulas(column: pa.Array) -> pa.Array:
    """Cells that programs will read, in which only text that a spreadsheet would run gets an apostrophe before it."""
    if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
        return column
    return _escaped(column if is_text(column) else as_text(column), _FORMULA, _HARMLESS)


def _as_cells(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_nested(kind):
        return _guarded(pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string()))
    textual = pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind)
    return _guarded(column.cast(pa.large_string())) if textual or name in _IDS else column


def _guarded(text: Any) -> Any:
    for code in (
        (*range(9), 11, 12, *range(14, 32), 127) if pc.any(pc.match_substring_regex(text, r"\p{Cc}")).as_py() else ()
    ):
        text = pc.replace_substring(text, chr(code), f"\\x{code:02x}")
    return _escaped(text, f"{_FORMULA}|{_ALTERED}", _SAFE_INTEGER)


def _escaped(text: pa.Array | pa.ChunkedArray, pattern: str, exception: str) -> pa.Array | pa.ChunkedArray:
    risky = pc.and_not(pc.match_substring_regex(text, pattern), pc.match_substring_regex(text, exception))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
