"""What every source is cut into: blocks, which give flat columns and can say where each row came from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tide.errors import InputError
from tide.events.files import folder_columns
from tide.events.values.nesting import alternatives

PREVIEW_ROWS = 1000  # from which the layout is chosen
BLOCK_ROWS = 1 << 19


class BadRow(NamedTuple):
    """A row that cannot be read. `problem` completes a sentence that starts with its `place`."""

    place: str
    problem: str
    row: str

    def refusal(self) -> InputError:
        row = f" The row is {shown(self.row)}." if self.row else ""
        return InputError(f"{self.place} {self.problem}.{row} Correct it, or set such rows aside with --skip-bad-rows.")


@dataclass(frozen=True, eq=False)
class Rows:
    """Flat columns of one length. Where a source row holds lists, `origin` gives the source row of each."""

    columns: dict[str, pa.Array]
    count: int  # of source rows, without those that are `bad`
    place: Callable[[int], str]  # of a source row, as in "mentions.csv, line 3"
    text: Callable[[int], str]
    origin: np.ndarray | None = None
    bad: Sequence[BadRow] = ()
    lines: np.ndarray | None = None  # of each source row in its block of text, unless each line is one
    marked: np.ndarray | None = None  # which start with # or %, and so may be comments
    unended: str | None = None  # the last column, if the file stops in it without a line end

    def __len__(self) -> int:
        return self.count if self.origin is None else len(self.origin)

    @property
    def sources(self) -> np.ndarray:
        return np.arange(self.count) if self.origin is None else self.origin

    def source_row(self, row: int | np.integer) -> int:
        return int(row if self.origin is None else self.origin[row])


@dataclass(frozen=True, eq=False)
class Chunk(ABC):
    """Some rows of a source, parsed only when they are asked for, so that threads and tasks share the work."""

    label: str  # of the source, for messages
    file: str | None = field(default=None, kw_only=True)
    member: str | None = field(default=None, kw_only=True)  # its name in the `file`, if that is an archive of several
    envelope: Mapping[str, pa.Array] = field(default_factory=dict, kw_only=True)  # facts about each line's message

    whole_ids: bool = field(default=False, kw_only=True)  # whether each id is known to be one vertex, as in a graph

    typed = False  # whether the source has types of its own, so that text is known to be text
    open_ended = False  # whether rows may have columns that are not among `names`

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The columns, with nested ones as dotted paths. Without a header they are 1, 2, 3 and so on."""

    @property
    def named(self) -> bool:
        return True

    def is_floated(self, name: str, other: str) -> bool:
        """Whether this block's own file shows that the ids in a column are integers written as `7.0`."""
        return False

    @property
    def delivery(self) -> str | None:
        """The name under which these rows are compared with others: their file's, or as if its archive were a folder.

        The archive is one folder whatever folders it has, so that it is known as a whole when it comes again.
        """
        return self.file if self.member is None else f"{self.file}/{self.member.replace('/', ':')}"

    @property
    def beside(self) -> dict[str, Any]:
        """Columns from outside the rows themselves."""
        return {**folder_columns(self.file or ""), **self.envelope}

    @abstractmethod
    def parse(self, names: Sequence[str]) -> Rows:
        """Some of the block's own columns."""

    def rows(self, required: Iterable[str], optional: Iterable[str] = ()) -> Rows:
        """The columns that are asked for, whatever their letter case here, under the names that were asked for."""
        own, extra, required = {}, {}, list(required)
        for name in dict.fromkeys([*required, *optional]):
            if (found := match(name, self.names, self.label)) is not None:
                own[name] = found
            elif (found := match(name, list(self.beside), self.label)) is not None:
                extra[name] = self.beside[found]
            elif (found := self.merging(name)) is not None:
                own[name] = found
            elif name in required:
                if not self.named and not (rows := self.parse([])).count:  # a file of comments lacks no column
                    return replace(rows, columns=dict.fromkeys(required, pa.nulls(0, pa.string())))
                raise missing_column(name, [*self.names, *self.beside], self.label)
        rows = self.parse(list(dict.fromkeys(own.values())))
        columns = {name: rows.columns[found] for name, found in own.items()}
        return replace(rows, columns=columns | {name: self.spread(value, rows) for name, value in extra.items()})

    def merging(self, name: str) -> str | None:
        """What `parse` takes for a name that is no column here: `to|cc` with those of its columns that there may be."""
        parts = (match(part, self.names, self.label) or part for part in alternatives(name))
        found = [part for part in parts if self.open_ended or part in self.names]
        if len(found) > 1 and not (self.typed or self.open_ended):
            raise InputError(f"{self.label} is delimited text, whose columns cannot be merged as in {shown(name)}.")
        return "|".join(found) or None

    def spread(self, value: str | pa.Array | None, rows: Rows) -> pa.Array:
        """A column from `beside`, with a value for each of the rows."""
        return pa.repeat(pa.scalar(value, pa.string()), len(rows))


def match(name: str, names: Sequence[str], label: str) -> str | None:
    """The one of `names` that is `name`, or failing that differs from it only in letter case or outer spaces."""
    found = [n for n in names if n == name] or [n for n in names if n.strip().casefold() == name.strip().casefold()]
    if len(found) > 1:
        raise InputError(f"{label} has {len(found)} columns named {name!r}: rename all but one.")
    return found[0] if found else None


def missing_column(name: str, names: Sequence[str], label: str) -> InputError:
    if names and all(own.isdecimal() for own in names) and not name.isdecimal():
        return InputError(f"{label} has no header, and so no column {name!r}: give a position from 1 to {len(names)}.")
    return InputError(f"{label} has no column {name!r}. {listed(names)}")


def mid_sentence(place: str) -> str:
    return "t" + place[1:] if place.startswith("The ") else place


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - 60} more" if len(names) > 60 else ""
    return f"Its columns are {', '.join(map(shown, names[:60]))}{more}."


def shown(value: object) -> str:
    """A user's value for a message: quoted, without control codes, and not too long."""
    text = str(value)
    return repr(text if len(text) <= 80 else text[:77] + "...")
