"""How a delimited file is laid out, judged from its first lines: the delimiter, and the header if it has one."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from tide.events.column_names import role_of
from tide.events.layout import DELIMITERS
from tide.events.values.dates import DATE
from tide.events.values.ids import FLOATED
from tide.events.values.numbers import NUMBER

CLOCK = r"(?i)^(?:\d\d?:\d\d\S*(?: ?[ap]m)?(?: ?(?:utc|gmt|[-+]\d\d:?\d\d))?|[ap]m|utc|gmt|z|[-+]\d\d:?\d\d)$"
_NUMBER, _DATE = re.compile(NUMBER), re.compile(DATE)
_LONG = re.compile(r'[^"\t;|, ]{1000,}')
_FLOATED, _FRACTION = re.compile(FLOATED), re.compile(r"-?\d+\.0*[1-9]")
_OPEN_ENDED = re.compile(r"(?i)feat(ure)?s|list_of|embedding|vector")  # a last name that stands for many columns
_ROWS = 60
MOST_COLUMNS = 10_000


@dataclass(frozen=True)
class Dialect:
    delimiter: str  # a space stands for any run of spaces and tabs
    width: int
    header: tuple[str, ...] | None = None
    skip: int = 0  # lines down to the end of the header
    konect: tuple[str, ...] = ()  # the words of a first line such as "% asym positive"
    comments: str | None = None  # the option
    floated: frozenset[str] = frozenset()  # the columns, in lower case, whose first values are all the likes of 7.0
    fractional: frozenset[str] = frozenset()  # and those that have the likes of 7.5

    @property
    def marks(self) -> str:
        """What a comment may start with."""
        return _marks(self.comments)


class _Row(NamedTuple):
    cells: list[str]
    end: int  # the number of its last line
    comment: bool


def sniff(
    head: str,
    asked: Collection[str],
    delimiter: str | None,
    comments: str | None,
    width: int | None = None,
    headed: bool = False,
) -> Dialect:
    """The dialect of a file that starts with `head`.

    Names that were `asked` for help to tell the header. A file that is `headed` may have any names, and two columns.
    """
    lines, skip = head.split("\n"), 0
    if stated := re.fullmatch(r'"?sep=([,;|\t])"?\r?', lines[0]):  # Excel's
        lines[0], delimiter, skip = "", stated[1], 1
    if fields := re.match(r"(?i)(?:#.*\n)*?#fields:?([ \t])(.+)", head):
        named = _distinct(fields[2].split())  # as in the logs of Zeek and of web servers
        return Dialect(fields[1], len(named), named, head.count("\n", 0, fields.end()) + 1, comments="#")
    konect = re.match(r"% *((?:sym|asym|bip)\b.*)", lines[0])
    words, delimiter = (tuple(konect[1].split()), delimiter or " ") if konect else ((), delimiter)
    choices: dict[str, list[_Row]] = {}
    for mark in dict.fromkeys(
        [*(delimiter or ""), *(mark for mark in DELIMITERS.values() if mark in head or mark in ", ")]
    ):
        choices[mark] = list(islice(_rows(lines, mark, comments), _ROWS))
        if mark == delimiter and any(len(row.cells) > 1 for row in choices[mark]):
            break
    if delimiter is None or len(choices) > 1:
        delimiter = _best({mark: _body(rows) for mark, rows in choices.items()}, 2 if headed else 3)
    rows = choices[delimiter]
    header = (
        _first_heading(rows) if headed else _header(rows, {name.casefold() for name in asked if not name.isdecimal()})
    )
    if header is None:
        body = _body(rows)
        return _with_floats(Dialect(delimiter, width or _usual_width(body), None, skip, words, comments), body)
    body = _body([row for row in rows if row.end > header.end])
    names = _fitted(header.cells, body)
    return _with_floats(Dialect(delimiter, len(names), names, header.end, words, comments), body)


def _with_floats(dialect: Dialect, body: Sequence[list[str]]) -> Dialect:
    names = [name.casefold() for name in dialect.header or map(str, range(1, dialect.width + 1))]
    cells = zip(*(row for row in body if len(row) == dialect.width), strict=True)
    columns = {name: list(filter(None, column)) for name, column in zip(names, cells, strict=False)}
    floated = {name for name, column in columns.items() if all(map(_FLOATED.match, column))}
    fractional = {name for name, column in columns.items() if any(map(_FRACTION.match, column))}
    return replace(dialect, floated=frozenset(floated), fractional=frozenset(fractional))


def _body(rows: Sequence[_Row]) -> list[list[str]]:
    return [row.cells for row in rows if not row.comment]


def _first_heading(rows: Sequence[_Row]) -> _Row | None:
    least = min(2, _usual_width(_body(rows)))
    first = next((row for row in rows if not row.comment and sum(map(bool, row.cells)) >= least), None)
    return first if first and not _is_value(first.cells[0]) else None


def _rows(lines: Sequence[str], delimiter: str, comments: str | None) -> Iterator[_Row]:
    """The rows that are not blank. Of the comments, just those that come right before a row."""
    number, remarks = 0, [""]

    def feed() -> Iterator[str]:
        nonlocal number
        for number, line in enumerate(lines, 1):
            line = line.replace("\t", " ").strip() if delimiter == " " else line.rstrip("\r")
            if line.count(delimiter) >= MOST_COLUMNS:
                return  # it is not the delimiter, or the file is refused
            if _is_comment(line, delimiter, comments):
                remarks[:] = line.lstrip("#% \t"), str(number)
            else:
                yield line if len(line) < 10_000 else _LONG.sub("...", line)  # `csv` refuses long fields

    with suppress(csv.Error):  # the rows so far will do, and the parser proper names the fault
        for cells in csv.reader(feed(), delimiter=delimiter, skipinitialspace=True):
            if any(cell.strip() for cell in cells):
                if remarks[0]:
                    named = remarks[0].split() if delimiter == " " else remarks[0].split(delimiter)
                    yield _Row([cell.strip() for cell in named], int(remarks[1]), True)
                    remarks[:] = [""]
                yield _Row([cell.strip() for cell in cells], number, False)


def _is_comment(line: str, delimiter: str, comments: str | None) -> bool:
    """Without the option, a line such as `#metoo,ann,17` may be a row."""
    text = line.lstrip()
    if not text.startswith(tuple(_marks(comments))):
        return False
    cells = text.split(delimiter)
    return bool(comments) or not text[1:2].isalnum() or len(cells) < 3 or not any(map(_is_value, cells[1:]))


def _marks(comments: str | None) -> str:
    return "" if comments == "none" else comments or "#%"


def _is_value(cell: str) -> bool:
    return len(cell) < 80 and bool(_NUMBER.match(cell.strip()) or _DATE.match(cell.strip()))


def _usual_width(rows: Sequence[list[str]]) -> int:
    """The commonest. Of equals, the widest, since titles and cut-off rows are short."""
    return max(((count, width) for width, count in Counter(map(len, rows)).items()), default=(0, 1))[1]


def _best(choices: dict[str, list[list[str]]], least: int) -> str:
    """The delimiter that gives the most even rows, of at `least` so many fields, with the most numbers and dates."""

    def score(mark: str) -> tuple[bool, bool, float, int]:
        rows, width = choices[mark], _usual_width(choices[mark])
        usual = [row for row in rows if len(row) == width]
        values = max((sum(map(_is_value, row)) for row in usual[-5:]), default=0)
        return width >= least, width >= 2, len(usual) / max(1, len(rows)), values

    scores = {mark: score(mark) for mark in choices}
    mark = max((mark for mark in choices if mark != " "), key=scores.__getitem__)
    ours, spaced = scores[mark], scores[" "]
    if ours[:2] != spaced[:2]:
        return mark if ours[:2] > spaced[:2] else " "
    # Values hold spaces far more often than they hold other delimiters, so spaces must make a clear case.
    words = [word for row in choices[" "][-5:] for word in row]
    if mark == "\t":
        numeric = spaced[3] > ours[3] and all(map(_NUMBER.match, words))
        return " " if spaced[2] > ours[2] or (spaced[2] == ours[2] and numeric) else mark
    inside_numbers = all(_NUMBER.match(word) and word[-1] != mark != word[0] for word in words if mark in word)
    return " " if spaced[2] >= ours[2] and spaced[3] and (inside_numbers or (least > 2 and not ours[3])) else mark


def _header(rows: Sequence[_Row], asked: set[str]) -> _Row | None:
    """The row that names the columns. Only what lies above every row of data can be it, or be dropped as a title."""
    width = _usual_width(body := _body(rows))
    late = [row for row in body[len(body) // 2 :] if len(row) == width]
    valued = [i for i in range(width) if 2 * sum(_is_value(row[i]) for row in late) > len(late)]

    def known(row: _Row) -> int:
        return sum(role_of(cell) is not None or cell.casefold() in asked for cell in row.cells)

    def is_data(row: _Row) -> bool:
        shaped = bool(valued) and len(row.cells) == width and all(_is_value(row.cells[i]) for i in valued)
        return shaped and not row.comment and sum(map(bool, row.cells)) > 1

    above = rows[: next((index for index, row in enumerate(rows) if is_data(row)), len(rows))]
    named = [row for row in above if known(row) >= 2 and not any(_is_value(cell) for cell in row.cells if row.comment)]
    if named := [row for row in named if not row.comment or len(row.cells) == width]:
        return max(named, key=lambda row: (not row.comment, abs(len(row.cells) - width) <= 1, known(row)))
    for row in reversed(above if valued else above[:1]):
        words = [cell for cell in row.cells if cell]
        least = 3 if _OPEN_ENDED.search(row.cells[-1]) else max(2, width - 1)
        if not row.comment and len(words) >= least and not any(map(_is_value, words)):
            below = {cell for other in rows if other.end > row.end and other.cells != row.cells for cell in other.cells}
            if known(row) or (valued and below.isdisjoint(words)):
                return row
    if (
        len(body) > 1
        and body[0] == list(map(str, range(width)))
        and any(_DATE.match(cell) or re.fullmatch(r"\d{9,}(\.\d*)?", cell) for cell in body[1][2:])
    ):
        return next(row for row in rows if not row.comment)  # what pandas writes for columns that have no names
    return None


def _fitted(names: list[str], below: Sequence[list[str]]) -> tuple[str, ...]:
    """The header at the width of the rows, if they differ by empty fields, a time of day, or a list of features."""
    width, names = _usual_width(below) if below else len(names), list(names)
    usual = [row for row in below if len(row) == width]
    while len(names) > width and not names[-1]:
        names.pop()
    for index in range(1, width):
        timed = all(re.match(CLOCK, row[index]) for row in usual)
        if len(names) < width and index <= len(names) and timed:
            names.insert(index, "")
    if _OPEN_ENDED.search(names[-1]) or not any(cell for row in usual for cell in row[len(names) :]):
        names += [""] * (width - len(names))
    return _distinct(names)


def _distinct(names: Sequence[str]) -> tuple[str, ...]:
    """Names that tell the columns apart: one that is missing or repeated is made from its position."""
    counts = Counter(names)
    return tuple(
        str(position) if not name else name if counts[name] == 1 else f"{name} (column {position})"
        for position, name in enumerate(names, 1)
    )
