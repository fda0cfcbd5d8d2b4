"""Cells that hold several values: lists of ids, and Gephi's sets of times."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.values.arrays import as_text, flags, is_text, matches, trimmed, used_bytes

LISTED = r"""^\[\s*(|['"].*['"]|-?\d+(\s*,\s*-?\d+)*)\s*\]$"""  # how Python and JSON write a list of ids
TIME_SET = r"^<(?:[\[(].*[\])]|empty)>$"
TIMESTAMPS, INTERVALS = "timestamps", "intervals"
_MARKS = ";,|"  # that may separate ids where the user has named none
_ADDRESSES = r"\w@[\w-]+\.[^@]*[,;|][^@]*\w@[\w-]+\."  # two mail addresses
_NAMED_ADDRESS = r'[^,;<>@"]+,[^,;<>@"]+<[^<>]*>'  # Lee, Ann <ann@example.org>
_NAME = r"^\p{Lu}[^,;|]*, \p{Lu}[^,;|]*$"  # Lee, Ann
_WORDS = r"^[\pL\pN_ ,.@#'-]+(?:;[\pL\pN_ ,.@#'-]+)+;?$"  # ann; bob


def listed_ids(text: pa.Array) -> pa.Array:
    """Lists from cells such as `['ann', 'bob']` or `[1, 2]`. Any other cell is one id."""
    text = trimmed(text)
    inner = pc.replace_substring_regex(text, r"""^\[\s*['"]?|['"]?\s*\]$""", "")
    lists = pc.if_else(
        matches(text, r"""^\[\s*['"]"""),
        pc.split_pattern_regex(inner, r"""['"]\s*,\s*['"]"""),
        pc.split_pattern_regex(inner, r"\s*,\s*"),
    )
    return pc.if_else(matches(text, LISTED), lists, pc.split_pattern(text, "\0"))


def split_ids(column: pa.Array, marks: str) -> pa.Array:
    """Lists from cells in which each of the `marks` separates ids, except inside double quotes.

    Mail addresses are separated by commas and semicolons alike, and keep the names that stand before them.

    >>> split_ids(pa.array(['Lee, Ann; Bo', 'Lee, Ann <a@x.org>, b@x.org']), ";").to_pylist()
    [['Lee, Ann', 'Bo'], ['Lee, Ann <a@x.org>', 'b@x.org']]
    """
    if not is_text(column):
        return column

    def cut(text: pa.Array, at: str) -> pa.Array:
        at = re.escape(at)
        return pc.replace_substring_regex(text, rf'({_NAMED_ADDRESS}|(?:"[^"]*"|[^{at}])*)(?:[{at}]|$)', "\\1\0")

    coded = column.dictionary_encode()
    cells = coded.dictionary
    ended = pc.if_else(matches(cells, _ADDRESSES), cut(cells, marks + ",;"), cut(cells, marks))
    return pc.split_pattern_regex(pc.utf8_trim(ended, "\0 \t\r\n"), r"\s*\x00[\s\x00]*").take(coded.indices)


def look_like_lists(ids: pa.Array, other_ids: pa.Array) -> np.ndarray | None:
    """Which ids may be several, or None if none may. `other_ids` are the other ends of the same rows.

    Those are mail addresses side by side, words between semicolons, and cells of which a part is an id by itself.
    A name such as "Lee, Ann" counts only if both its parts are.
    """
    if not is_text(ids):
        return None
    spelt = used_bytes(ids).tobytes()
    if not any(mark.encode() in spelt for mark in _MARKS):
        return None
    distinct = pc.unique(ids)
    cells = distinct.filter(matches(distinct, f"[{_MARKS}]"))
    parts = pc.split_pattern_regex(cells, rf"\s*[{_MARKS}]\s*")
    known = pa.concat_arrays([distinct, as_text(pc.unique(other_ids)).cast(ids.type)])
    alone = np.bincount(pc.list_parent_indices(parts), flags(pc.is_in(parts.flatten(), known)), len(cells))
    several = (alone > matches(cells, _NAME)) & ~matches(cells, r"^[\[({].*[\])}]$")
    several |= matches(cells, f"{_ADDRESSES}|{_WORDS}")
    return flags(pc.is_in(ids, cells.filter(several))) if several.any() else None


def ends_later(start: str | None, end: str | None) -> bool:
    """Whether an interval has an end that is not its start, and so says more than an event at its start does."""
    return bool(end) and end != start and not re.fullmatch(r"(?i)\+?inf(inity)?", end or "")


def has_ends(cell: str) -> bool:
    """Whether some interval of a set such as `<[1, 4]; [6, 9]>` `ends_later`."""
    return any(ends_later(start.strip(), end.strip()) for start, end in re.findall(r"([^<\[(;,]*),([^\])>;]*)", cell))


def ends_refusal(label: str) -> InputError:
    """An end may be that of a call, which still counts afterwards, or that of a tie, which does not."""
    return InputError(
        f"{label} has edges with end times, but an event has only one time. To read each interval as an event at its "
        f"start, which stays in the graph after its end, give --time-set {INTERVALS}. To remove edges when they end, "
        "give a table with a row of op `delete` for each end."
    )


def time_lists(column: pa.Array, form: str) -> pa.Array:
    """Lists from Gephi's `<[2020, 2021]>`: all of its `TIMESTAMPS`, or the start of each of its `INTERVALS`."""
    text = trimmed(column)
    if form == INTERVALS:
        text = pc.replace_substring_regex(text, r",[^;]*", "")
    return pc.split_pattern_regex(pc.utf8_trim(text, "<>[]() "), r"[\])]?\s*[,;]\s*[\[(]?")
