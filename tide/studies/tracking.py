"""Following communities through a history, by matching those of each time with those of the time before.

The method is in the manner of Greene, Doyle and Cunningham (2010). Under sampled decay members count by their
confidence, so that one who has all but faded neither holds a community together nor keeps it alive.
"""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.algorithms.communities import Communities
from tide.analysis.scores import ScoreTables
from tide.errors import InputError
from tide.queries.dispatch import to_pandas

if TYPE_CHECKING:
    import pandas as pd


def track(communities: ScoreTables, *, overlap: float = 0.3, min_size: float = 3, memory: int = 3) -> Tracks:
    """Give the communities of a history ids that last, and list their births, splits, merges and deaths.

    Communities of two consecutive times are related if they share at least `overlap` of the smaller one, and the most
    alike keep the id. Those below `min_size` are not followed. One that returns after at most `memory` times away gets
    its id back.

    >>> import tide
    >>> events = tide.read({"src": [1, 1, 2, 2], "dst": [2, 3, 1, 3], "time": [0, 0, 1, 1]})
    >>> tide.track(tide.communities(events.history(tide.Window(1), every=1))).communities
       time  community  label  members  size
    0     1          1      1        3   3.0
    1     2          1      2        3   3.0
    """
    if not (
        isinstance(communities, ScoreTables)
        and isinstance(communities.algorithm, Communities)
        and communities.view.is_history
    ):
        raise InputError("track takes the communities of a history, as from tide.communities(events.history(...)).")
    require_options(overlap, min_size, memory)
    table, view = communities.to_arrow(), communities.view
    vertices, labels = (pc.index_in(table[name], pc.unique(table["vertex"])).to_numpy() for name in ("vertex", "label"))
    times = table["time"].cast(pa.int64()).to_numpy()
    confidence = table["mean"].to_numpy() if view.sampling.sampled else np.ones(len(table))
    tracker, ids = _Tracker(overlap, memory), np.zeros(len(table), np.int64)
    found, changes = [], []
    for time in view.moments:
        start, stop = times.searchsorted([time, time + 1])
        groups = _groups(np.arange(start, stop), labels, confidence, min_size)
        present = [_Community(vertices[rows], confidence[rows], confidence[rows].sum()) for rows in groups]
        names, happened = tracker.step(present)
        for name, rows, community in zip(names, groups, present, strict=True):
            ids[rows] = name
            found.append((time, name, rows[0], len(rows), community.size))
        changes += [(time, *change) for change in happened]

    whole, clock = pa.int64(), view.clock.type
    listed = _table(sorted(found), time=clock, community=whole, label=whole, members=whole, size=pa.float64())
    return Tracks(
        table.add_column(2, "community", pa.array(ids, mask=ids == 0)),
        listed.set_column(2, "label", table["label"].take(listed["label"])),
        _table(changes, time=clock, change=pa.string(), community=whole, other=whole, size=pa.float64()),
    )


def require_options(overlap: float, min_size: float, memory: int) -> None:
    """Refuse options of `track` that make no sense."""
    if not (isinstance(overlap, Real) and 0 < overlap <= 1):
        raise InputError(f"overlap must be a share above 0 and at most 1, not {overlap!r}.")
    if not (isinstance(min_size, Real) and min_size > 0):
        raise InputError(f"min_size must be a positive number, not {min_size!r}.")
    if not (isinstance(memory, Integral) and memory >= 0):
        raise InputError(f"memory must be a whole number of times, 0 or more, not {memory!r}.")


@dataclass(frozen=True, eq=False, repr=False)
class Tracks:
    """Communities with ids that last. A `size` counts the members, and under sampled decay each by its confidence."""

    member_table: pa.Table
    community_table: pa.Table
    change_table: pa.Table

    @property
    def communities(self) -> pd.DataFrame:
        """`time, community, label, members, size`: each community at each time."""
        return to_pandas(self.community_table)

    @property
    def changes(self) -> pd.DataFrame:
        """`time, change, community, other, size`. A `split` is from the `other` community, and a `merge` into it."""
        return to_pandas(self.change_table)

    def to_arrow(self) -> pa.Table:
        """The table of the scores, with each vertex's `community`. That is null if it is too small to be followed."""
        return self.member_table

    def to_pandas(self) -> pd.DataFrame:
        """Like `to_arrow`."""
        return to_pandas(self.member_table)

    def __repr__(self) -> str:
        count = len(pc.unique(self.community_table["community"]))
        return f"<tide.Tracks: {count:,} communities, {len(self.change_table):,} changes>\n{self.changes.tail()}"


class _Community(NamedTuple):
    members: np.ndarray
    confidence: np.ndarray
    size: float


class _Change(NamedTuple):
    change: str
    community: int
    other: int | None
    size: float


class _Link(NamedTuple):
    """What the community with an id has in common with the one at a position in the new time's list."""

    likeness: float  # the Jaccard index
    shared: float
    name: int
    position: int


class _Tracker:
    """The communities of the last time, and those that ended shortly before, by id."""

    def __init__(self, overlap: float, memory: int) -> None:
        self._overlap, self._memory, self._named = overlap, memory, 0
        self._living: dict[int, _Community] = {}
        self._ended: list[dict[int, _Community]] = []  # for each of the last times, newest first

    def step(self, new: list[_Community]) -> tuple[list[int], list[_Change]]:
        """The ids of the next time's communities, and what has changed."""
        old, links = self._living, _links(self._living, new)
        related = [
            link for link in links if link.shared >= self._overlap * min(old[link.name].size, new[link.position].size)
        ]
        returning = [link for ended in self._ended for link in _links(ended, new) if link.likeness >= self._overlap]
        names, self._living = [0] * len(new), {}
        for link in sorted(related + returning, key=lambda link: (-link.likeness, link.name, link.position)):
            if not names[link.position] and link.name not in self._living:
                names[link.position], self._living[link.name] = link.name, new[link.position]
        for position in (position for position, name in enumerate(names) if not name):
            self._named += 1
            names[position], self._living[self._named] = self._named, new[position]

        related.sort(key=lambda link: link.shared)  # so that the greatest is the last, and stays in these
        parents = {names[link.position]: link.name for link in related}
        heirs = {link.name: names[link.position] for link in related}
        ended = {name: community for name, community in old.items() if name not in self._living}
        changes = [
            _Change("split" if name in parents else "birth", name, parents.get(name), community.size)
            for name, community in self._living.items()
            if name not in old
        ]
        for name, community in ended.items():
            changes.append(_Change("merge" if name in heirs else "death", name, heirs.get(name), community.size))
        earlier = ({name: one for name, one in some.items() if name not in self._living} for some in self._ended)
        self._ended = [ended, *earlier][: self._memory]
        return names, sorted(changes, key=lambda change: change.community)


def _groups(rows: np.ndarray, labels: np.ndarray, confidence: np.ndarray, min_size: float) -> list[np.ndarray]:
    """The rows of each community of one time that is large enough, largest first."""
    _, firsts, numbers = np.unique(labels[rows], return_index=True, return_inverse=True)
    sizes, ends = np.bincount(numbers, confidence[rows]), np.append(0, np.cumsum(np.bincount(numbers)))
    rows = rows[np.argsort(numbers, kind="stable")]
    return [rows[ends[i] : ends[i + 1]] for i in np.lexsort((firsts, -sizes)) if sizes[i] >= min_size]


def _links(old: dict[int, _Community], new: list[_Community]) -> list[_Link]:
    """Between the communities of two times. A shared member counts by the lesser of its two confidences."""
    if not (old and new):
        return []
    names, (before, after) = list(old), (_joined(list(old.values())), _joined(new))
    _, earlier, later = np.intersect1d(before[0], after[0], assume_unique=True, return_indices=True)
    cells, numbers = np.unique(before[2][earlier] * len(new) + after[2][later], return_inverse=True)
    totals = np.bincount(numbers, np.minimum(before[1][earlier], after[1][later]))
    links = []
    for cell, shared in zip(cells.tolist(), totals.tolist(), strict=True):
        name, position = names[cell // len(new)], cell % len(new)
        links.append(_Link(shared / (old[name].size + new[position].size - shared), shared, name, position))
    return links


def _joined(communities: list[_Community]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All the members, their confidences, and the position of each one's community."""
    members, confidence, _ = zip(*communities, strict=True)
    return np.concatenate(members), np.concatenate(confidence), np.repeat(np.arange(len(members)), [*map(len, members)])


def _table(rows: list[tuple], **types: pa.DataType) -> pa.Table:
    return pa.table({name: pa.array([row[i] for row in rows], kind) for i, (name, kind) in enumerate(types.items())})
