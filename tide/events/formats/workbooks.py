"""Excel and OpenDocument workbooks. A sheet is given as CSV, so that its header is found as any file's is."""

import csv
import io
from typing import BinaryIO

from tide.errors import InputError
from tide.events.rows import shown

PARTS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")  # one of which makes a zip archive a workbook


def sheet_as_csv(file: BinaryIO, label: str, sheet: str | None) -> bytes:
    """The sheet of that name, or else the only one that has cells. Lines are numbered as its rows are."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(file)
        names = [sheet] if sheet in book.sheet_names else book.sheet_names
        filled = [each for name in names if (each := book.get_sheet_by_name(name, load_merged_cells=False)).height]
    except CalamineError as error:
        raise InputError(f"Cannot read the workbook {label}, which may be damaged or locked: {error}") from None
    if sheet not in (None, *names) or len(filled) > 1:
        raise InputError(f"{label} has the sheets {', '.join(map(shown, names))}: give one of them as --sheet.")
    text = io.StringIO()
    for each in filled:
        csv.writer(text, lineterminator="\n").writerows(map(_spelt, row) for row in each.to_python(False))
    return text.getvalue().encode()


def _spelt(cell: object) -> object:
    """A spreadsheet keeps 15 digits, so a longer number is spelt in a way that is refused as an id."""
    if isinstance(cell, float | int) and abs(cell) >= 1e15:
        return f"{cell:.14E}"
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
