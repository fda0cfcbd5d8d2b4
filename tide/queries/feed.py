"""What a vertex sees: the newest events by those whom it follows."""

import re
import struct
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tide.checks import require_count
from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.graph.vertices import NOBODY
from tide.graph.views import View
from tide.kernels.feeds import merge_newest
from tide.queries import dispatch
from tide.queries.index import Index, Kinds

_CURSOR = struct.Struct(">qQ")  # an event's time and key, which no later event or deletion changes
_EPOCH, _SPAN = datetime(1970, 1, 1, tzinfo=UTC), np.dtype("m8[us]")
Place = tuple[int, int] | None


def feed(graph: View, vertex: Any, k: int = 10, *, follows: Any = None, kinds: Any = None, cursor: Any = None) -> Any:
    """The k newest events, of the `kinds`, whose `src` the vertex has an edge to, of a kind in `follows`.

    Both the event and the edge are those of the graph, so under `Snapshot()` following never fades. Under decay an
    event's `share` is that of the samples that hold both. `cursor` is where an earlier page ended.

    One vertex gives a `Page`. Several, with one cursor or one each, give a pandas DataFrame with `vertex` and each
    row's `cursor` too. On Spark it is always a Spark DataFrame.

    >>> import tide
    >>> events = tide.read({"src": ["me", "a", "a", "b"], "dst": ["a", "x", "y", "z"], "time": [1, 2, 3, 4]})
    >>> graph = events.graph(tide.Snapshot(), every=1)
    >>> page = tide.feed(graph, "me", 1)
    >>> [post.dst for post in page], [post.dst for post in tide.feed(graph, "me", cursor=page.cursor)]
    (['y'], ['x'])
    """
    dispatch.require_graph(graph, "feed")
    if graph.engine.spark or graph.sampling.unsampled or dispatch.several(vertex) or dispatch.several(cursor):
        return find_feeds(graph, vertex, k, follows, kinds, cursor).frame()
    require_count(k, "--top", most=np.inf)
    index, ids = Index.of(graph.aggregate), dispatch.texts(vertex)
    follows, kinds = dispatch.as_kinds(follows), dispatch.as_kinds(kinds)
    code, named = index.code(ids[0]), (follows or ()) + (kinds or ())
    if not index.present[code] or not set(named).issubset(index.kinds):
        dispatch.askable(graph, [ids], named)
    found = _Feeds.of(index, follows, kinds).read(index, code, int(k) + 1, _place(cursor))
    return Page(index, found[0, :k], found[1, :k], more=found.shape[1] > k)


def prepare_feeds(graph: View, *, follows: Kinds = None, kinds: Kinds = None) -> None:
    """Build all that the first read of a feed in this process would, so that no reader waits for it."""
    find_feeds(graph, [], 1, follows, kinds, None)
    index = Index.of(graph.aggregate)
    for vertex in index.id_list(index.ends[:1, 0]):
        list(feed(graph, vertex, follows=follows, kinds=kinds))
    if not index.traits.directed:
        _ = index.order


def find_feeds(graph: View, vertex: Any, k: int, follows: Any, kinds: Any, cursor: Any) -> dispatch.Answer:
    require_count(k, "--top", most=np.inf)
    follows, kinds = dispatch.as_kinds(follows), dispatch.as_kinds(kinds)
    places = [_place(each) for each in (cursor if dispatch.several(cursor) else [cursor])]
    named = (follows or ()) + (kinds or ())
    return dispatch.ask(graph, partial(_answer, int(k), follows, kinds), [dispatch.texts(vertex)], named, places)


class Post(NamedTuple):
    """An event in a feed. One that only adds a vertex has no `dst`."""

    src: Any
    dst: Any
    time: datetime | int
    weight: float | None
    kind: str | None
    share: float


@dataclass(frozen=True, eq=False, repr=False)
class Page:
    """One page of a feed, newest first. It is no DataFrame, since making one takes longer than finding the events.

    Iterate over it for `Post`s, or ask for a column by name, or for the table.
    """

    index: Index
    events: np.ndarray
    counts: np.ndarray  # of the samples that show each event
    more: bool = False

    @property
    def cursor(self) -> str | None:
        """Where the next page starts, also once the graph has advanced. None if this page is the last."""
        return _cursors(self.index, self.events[-1:])[0] if self.more else None

    @property
    def cursors(self) -> list[str]:
        """For each event, the cursor of the page that starts after it."""
        return _cursors(self.index, self.events)

    def __len__(self) -> int:
        return len(self.events)

    def __iter__(self) -> Iterator[Post]:
        index, piece, rows = self.index, self.index.piece, self.index.rows.take(self.events)
        ids, times = iter(index.id_list(self._ends().ravel())), piece.time.take(rows)
        moments = map(_EPOCH.__add__, times.view(_SPAN).tolist()) if index.calendar else times.tolist()
        weights = piece.column("weight", rows).tolist() if index.traits.weighted else repeat(None)
        kinds = (
            map(index.kinds.__getitem__, piece.column("kind", rows).tolist()) if index.traits.kinded else repeat(None)
        )
        shares = (self.counts / index.samples).tolist() if index.samples > 1 else repeat(1.0)
        return map(tuple.__new__, repeat(Post), zip(ids, ids, moments, weights, kinds, shares, strict=False))

    def __getitem__(self, column: str) -> Any:
        return self.to_pandas()[column]

    def to_arrow(self) -> pa.Table:
        """`src, dst, time`, `weight` and `kind` if events have them, and `share`."""
        index, (src, dst) = self.index, self._ends().T
        time = pa.array(index.column("time", self.events), index.sampling.clock.type)
        columns = {"src": index.ids.take(src), "dst": index.ids.take(dst), "time": time}
        if index.traits.weighted:
            columns["weight"] = index.column("weight", self.events)
        if index.traits.kinded:
            columns["kind"] = pa.array(index.kinds, TEXT).take(index.column("kind", self.events))
        return pa.table(columns | {"share": self.counts / index.samples})

    def to_pandas(self) -> Any:
        return dispatch.to_pandas(self.to_arrow())

    def _ends(self) -> np.ndarray:
        ends = self.index.ends.take(self.events, axis=0)
        if not self.index.traits.directed:
            swapped = (self.index.order[ends[:, 0]] > self.index.order[ends[:, 1]]) & (ends[:, 1] != NOBODY)
            ends[swapped] = ends[swapped, ::-1]
        return ends

    def _repr_html_(self) -> str:
        return self.to_pandas()._repr_html_()

    def __repr__(self) -> str:
        return f"<tide feed page, cursor={self.cursor!r}>\n{self.to_pandas()}"


class _Feeds:
    """Each vertex's own events, whom it follows and, once it has read its feed, the order of their newest events.

    That order is kept with the index, and so until the graph advances. A write never touches a follower.
    """

    def __init__(self, index: Index, follows: Kinds, kinds: Kinds) -> None:
        self.rows, self.links = index.events("out", kinds), index.links("out", follows)
        indptr, events = self.rows
        self.newest = np.full(len(indptr) - 1, -1)
        self.newest[np.diff(indptr) > 0] = events[indptr[:-1][np.diff(indptr) > 0]]
        self.followed: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, index: Index, follows: Kinds, kinds: Kinds) -> _Feeds:
        return index.memo(("feeds", follows, kinds), lambda: cls(index, follows, kinds))

    def read(self, index: Index, reader: int, k: int, place: Place) -> np.ndarray:
        """As two rows: the numbers of the first k events after a place, and how many samples show each."""
        followed = self.followed.get(reader)
        if followed is None:
            others = self.links[1][self.links[0][reader] : self.links[0][reader + 1]]
            index.note("out", others)
            newest = self.newest[others]
            followed = self.followed[reader] = newest.argsort()[::-1][: np.count_nonzero(newest >= 0)].astype(np.uint32)
        below, piece = len(index.rows), index.piece
        if place is not None:
            below = bisect_left(index.rows, place, key=lambda row: (piece.time.item(row), piece.key.item(row)))
        page = np.empty((2, min(k, below)), np.int64)
        return page[:, : merge_newest(self.rows, index.masks, self.links, reader, followed, below, page)]


def _answer(k: int, follows: Kinds, kinds: Kinds, index: Index, readers: np.ndarray, places: list[Place]) -> pa.Table:
    feeds = _Feeds.of(index, follows, kinds)
    index.note("out", readers)
    pages = [feeds.read(index, code, k, place).copy() for code, place in zip(readers.tolist(), places, strict=True)]
    events, counts = np.concatenate([np.empty((2, 0), np.int64), *pages], axis=1)
    vertex = index.ids.take(readers.repeat(np.array([page.shape[1] for page in pages], np.int64)))
    table = Page(index, events, counts).to_arrow().add_column(0, "vertex", vertex)
    return table.append_column("cursor", pa.array(_cursors(index, events), TEXT))


def _cursors(index: Index, events: np.ndarray) -> list[str]:
    pairs = np.stack([index.column("time", events).view(np.uint64), index.column("key", events)], axis=1)
    return pairs.astype(">u8").tobytes().hex(" ", _CURSOR.size).split()


def _place(cursor: Any) -> Place:
    if cursor is None:
        return None
    if not (isinstance(cursor, str) and re.fullmatch("[0-9a-f]{32}", cursor)):
        raise InputError(f"--cursor must be one that an earlier page of a feed gave, not {cursor!r}.")
    return _CURSOR.unpack(bytes.fromhex(cursor))
