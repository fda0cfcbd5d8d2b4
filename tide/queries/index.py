"""What questions are answered from: a graph's events in time order, listed by vertex as they are needed."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from tide.events.values.ids import TEXT
from tide.graph.aggregate import Aggregate, Direction, id_order
from tide.graph.pieces import Piece, stable_order
from tide.graph.sampling import Held
from tide.graph.vertices import NOBODY
from tide.kernels import hashing, listing
from tide.kernels.sampling import draw_masks

Kinds = tuple[str, ...] | None  # None is every kind
SRC, DST = 0, 1
SIDES = {"out": (SRC, SRC), "in": (DST, DST), "both": (SRC, DST)}  # the first and last end that a row's vertex may be
_FEW = 8


class Index:
    """The events of one aggregate graph, numbered by time and then by key, which is the same order on any engine.

    Vertices are the log's codes. `ends` and the wide `masks` (see `tide.kernels.listing`) are by event number, and
    `rows` has each event's row in `piece`. Where `reads` is a list, it hears which vertices' rows an answer rests on.
    """

    def __init__(self, aggregate: Aggregate) -> None:
        self.vertices, self.kinds = aggregate.log.vertices, aggregate.log.kinds
        self.sampling, self.time, self.traits = aggregate.sampling, aggregate.times[0], aggregate.traits
        self.samples = self.sampling.samples
        self.calendar = self.sampling.clock.calendar
        self.words = self.samples // 64 + 1
        held = _in_order(aggregate.held)
        self.piece, self.rows = held.piece, held.rows
        self.ends = np.stack([self.piece.src[self.rows], self.piece.dst[self.rows]], axis=1)
        self.masks = np.zeros((len(self.rows) * self.sampling.sampled, self.words), np.uint64)
        if self.sampling.sampled:
            self.masks[:, 0], keys = listing.AGGREGATE, self.piece.key[self.rows]
            for number, salt in enumerate(self.sampling.salts):
                in_set(self.masks, number)[:] = draw_masks(keys, held.levels, salt)
        self.reads: list[tuple[Direction, np.ndarray]] | None = None
        self._memo: dict[Hashable, Any] = {}
        self._codes: dict[str, int] = {}

    @classmethod
    def of(cls, aggregate: Aggregate) -> Index:
        """The index of an aggregate graph, which lives as long as that does."""
        return aggregate.memo("index", lambda: cls(aggregate))

    def memo[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something derived from this index. Two threads may both compute it, and then both get the same one."""
        return self._memo[key] if key in self._memo else self._memo.setdefault(key, compute())

    def note(self, direction: Direction, codes: np.ndarray) -> None:
        """Say that an answer rests on all the events in these vertices' rows."""
        if self.reads is not None:
            self.reads.append((self.traits.way(direction), codes))

    def events(self, direction: Direction, kinds: Kinds = None) -> tuple[np.ndarray, np.ndarray]:
        """`indptr, events`: the numbers of each vertex's events, newest first."""
        return self.memo(("events", self.traits.way(direction), kinds), lambda: self._events(direction, kinds))

    def links(self, direction: Direction, kinds: Kinds = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`indptr, others, masks`: each vertex's distinct neighbours, and the lanes that have an edge between them."""

        def compute() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = self._memo.get(("events", self.traits.way(direction), kinds)) or self._events(direction, kinds)
            size = len(rows[1])
            indptr, others = np.empty_like(rows[0]), np.empty(size, np.uint32)
            masks = np.zeros((size * self.sampling.sampled, self.words), np.uint64)
            places = np.full(len(self.vertices), -1)
            listing.merge_parallel(rows, self.ends, self.masks, places, (indptr, others, masks))
            return indptr, others[: indptr[-1]], masks[: indptr[-1]]

        return self.memo(("links", self.traits.way(direction), kinds), compute)

    def column(self, name: str, events: Any) -> np.ndarray:
        return self.piece.column(name, self.rows[events])

    def masks_of(self, events: np.ndarray) -> np.ndarray:
        """The wide masks of events, also in an exact graph."""
        return self.masks.take(events, axis=0) if self.sampling.sampled else np.full((len(events), 1), listing.EXACT)

    def code(self, text: str) -> int:
        """The code of one id, or `NOBODY`. It is `Vertices.find` without Arrow's calls, which outlast a feed."""
        if text in self._codes:
            return self._codes[text]
        data, key = text.encode(errors="replace"), np.empty(1, np.uint64)
        offsets = np.frombuffer(np.array([0, len(data)]).tobytes(), np.int64)
        hashing.text_keys(offsets, np.frombuffer(data, np.uint8), key)
        code = self.vertices.find_keys(key).item()
        return self._codes.setdefault(text, code) if code and str(self.ids[code].as_py()) == text else NOBODY

    def codes(self, texts: list[str]) -> np.ndarray:
        """The code of each id, or `NOBODY`."""
        if len(texts) > _FEW:
            return self.vertices.find(pa.array(texts, TEXT))
        return np.array([self.code(text) for text in texts], np.uint32)

    def id_list(self, codes: np.ndarray) -> list[Any]:
        """The ids of a few codes. An integer is its own key, which is far quicker to get than through Arrow."""
        if self.traits.integer_ids and np.count_nonzero(codes) == len(codes):
            return self.vertices.keys.take(codes).view(np.int64).tolist()
        return self.ids.take(codes).to_pylist()

    @cached_property
    def ids(self) -> pa.Array:
        """Each code's id, in the type that the user gave."""
        return self.vertices.ids.cast(pa.int64() if self.traits.integer_ids else TEXT)

    @cached_property
    def times(self) -> np.ndarray:
        """Each event's time."""
        return self.piece.time[self.rows]

    @cached_property
    def order(self) -> np.ndarray:
        """Numbers that sort as the codes' ids do."""
        return id_order(self.vertices, self.traits.integer_ids)

    @cached_property
    def present(self) -> np.ndarray:
        """Whether each code is a vertex of the aggregate graph."""
        present = np.zeros(len(self.vertices), bool)
        present[self.ends] = True
        present[NOBODY] = False
        return present

    def _events(self, direction: Direction, kinds: Kinds) -> tuple[np.ndarray, np.ndarray]:
        wanted = np.empty(0, bool)
        if kinds is not None:
            wanted = np.array([kind in kinds for kind in self.kinds])[self.column("kind", slice(None))]
        first, last = SIDES[self.traits.way(direction)]
        indptr = np.zeros(len(self.vertices) + 1, np.int64)
        listing.deal(self.ends, first, last, wanted, indptr[1:], np.empty(0, np.uint32))
        events = np.empty(np.cumsum(indptr, out=indptr)[-1], np.uint32)
        listing.deal(self.ends, first, last, wanted, indptr.copy(), events)
        return indptr, events


def in_set(masks: np.ndarray, number: int) -> np.ndarray:
    """A view of one bulk set's part of wide masks."""
    return masks.view(np.uint16)[:, 1 + number]


def count_samples(masks: np.ndarray) -> np.ndarray:
    """How many samples each wide mask has."""
    counts = np.empty(len(masks), np.int64)
    listing.count_samples(masks, counts)
    return counts


def _in_order(shares: list[Held]) -> Held:
    """All the held events, by time and then key, as rows of one piece, which need not itself be in order."""
    none = np.empty(0, np.uint32)
    levels = np.concatenate([none, *(held.levels for held in shares)])
    if len({held.piece for held in shares}) <= 1:
        piece = shares[0].piece if shares else Piece.empty()
        rows = np.concatenate([none, *(held.rows for held in shares)])
        time, key = piece.time[rows], piece.key[rows]
    else:
        names = {name for held in shares for name in held.piece.columns} - {"until"}
        piece = Piece(**{name: np.concatenate([h.piece.column(name, h.rows) for h in shares]) for name in names})
        rows, time, key = np.arange(len(piece), dtype=np.uint32), piece.time, piece.key
        if (time[1:] < time[:-1]).any():
            rows = stable_order(time).astype(np.uint32)
            time, key, levels = time[rows], key[rows], levels[rows]
    order = np.empty(len(rows), np.uint32)
    listing.order_ties(time, key, np.empty(len(rows) + 1, np.uint32), order)
    return Held(piece, rows, levels).where(order)
