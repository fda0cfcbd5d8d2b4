"""The aggregate graph: the union of all lanes, with each edge stored once."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from threading import Lock
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from tide.engines.spilling import require_memory
from tide.engines.threads import in_threads
from tide.events.table import Traits
from tide.events.values.ids import TEXT
from tide.graph.log import Log
from tide.graph.sampling import Held, Sampling
from tide.graph.vertices import NOBODY, Vertices, id_texts
from tide.kernels import layout
from tide.kernels.chains import chain_depths
from tide.kernels.hashing import scramble
from tide.kernels.lanes import LANES
from tide.kernels.memory import aligned

# Which edges a vertex's row has: those into it, those out of it, or both with self-loops once.
Direction = Literal["in", "out", "both"]
AGAINST: dict[str, Direction] = {"in": "out", "out": "in", "both": "both"}
EDGE_BYTES = 8 + 16 + 6  # in the selection, the layout and one bulk set
_LONG_CHAIN, _HOPS_A_PASS = 8, 128  # the first is the mean depth from which the order pays
_SHARE = 1 << 20  # edges in one thread's share of the work


class Aggregate:
    """The lanes of one frame: the samples at one time, or the exact graphs at up to 16 times.

    It is a pure function of its arguments. Vertices are numbered from 0: first those that an edge leads into, and
    among those the busiest sources first, so that the state that is read most stays in cache. The numbering depends on
    the graph alone, and not on the order of the log.
    """

    def __init__(self, log: Log, sampling: Sampling, times: tuple[int, ...], traits: Traits) -> None:
        self.log, self.sampling, self.times, self.traits = log, sampling, times, traits
        self._memo: dict[Hashable, Any] = {}
        self._locks: dict[Hashable, Lock] = {}
        start = sampling.reach(times[0])
        pieces = [piece for piece in log.pieces if piece.time[-1] >= start and piece.time[0] < times[-1]]
        self._width = None if len(pieces) > 1 and len(log) > _SHARE else 1
        selected = in_threads(lambda piece: sampling.select(piece, times), pieces, self._width)
        self.held: list[Held] = []
        for held in selected:
            self.held += [held.where(slice(i, i + _SHARE)) for i in range(0, len(held.rows), _SHARE)]
            require_memory(self.events * EDGE_BYTES, "The aggregate graph")
        self._width = None if len(self.held) > 1 and self.events > _SHARE else 1

    @property
    def events(self) -> int:
        """How many events some lane holds, with those that only add a vertex."""
        return sum(len(held.rows) for held in self.held)

    @property
    def edges(self) -> int:
        return self.events - int(self._counts[1][NOBODY])

    @property
    def lanes(self) -> int:
        """How many lanes of a bulk set are in use."""
        return LANES if self.sampling.sampled else len(self.times)

    @cached_property
    def codes(self) -> np.ndarray:
        """Each vertex's code in the log."""
        sent, received = self._counts
        if 0 < 64 * self.events < len(sent):  # a small window of a long history must not pay for all its ids
            some = [end[held.rows] for held in self.held for end in (held.piece.src, held.piece.dst)]
            ends = np.sort(np.concatenate(some))
            codes = ends[np.diff(ends, prepend=NOBODY) != 0].astype(np.int64)
        else:
            codes = np.flatnonzero((sent[1:] | received[1:]) != 0) + 1
        reads = sent[codes] if self.traits.directed else sent[codes] + received[codes]
        tier = np.uint64(32) - np.frexp(reads)[1].astype(np.uint64)
        if self.traits.directed:
            tier |= (received[codes] == 0).astype(np.uint64) << np.uint64(6)
        # Rows of one length come together, so that the ends of their loops are predicted.
        length = np.minimum(received[codes], 127).astype(np.uint64)
        noise = scramble(self.log.vertices.keys[codes]) >> np.uint64(14)
        return codes[np.argsort(tier << np.uint64(57) | length << np.uint64(50) | noise)]

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def receiver_count(self) -> int:
        """No edge leads into a vertex with this number or a higher one."""
        return int(np.count_nonzero(self._counts[1][1:])) if self.traits.directed else len(self)

    @cached_property
    def numbers(self) -> np.ndarray:
        """Each code's vertex number, and `len(self)` for those that are not in this graph."""
        numbers = np.full(len(self.log.vertices), len(self), np.uint32)
        numbers[self.codes] = np.arange(len(self), dtype=np.uint32)
        return numbers

    @cached_property
    def keys(self) -> np.ndarray:
        """Each vertex's key, which names it across times and engines."""
        return self.log.vertices.keys[self.codes]

    def first_keys(self, count: int) -> np.ndarray:
        """Those of the first vertices, as one array for all who ask, so that it is matched and stored once."""
        return self.keys if count == len(self) else self.memo(("first keys", count), lambda: self.keys[:count])

    @cached_property
    def ids(self) -> pa.Array:
        """Each vertex's id, in the type that the user gave."""
        return self.ids_of(self.codes)

    @cached_property
    def order(self) -> np.ndarray:
        """Numbers that sort as the vertices' ids do."""
        return id_order(self.log.vertices, self.traits.integer_ids)[self.codes]

    def ids_of(self, codes: np.ndarray) -> pa.Array:
        """The ids of codes in the log, in the type that the user gave."""
        return self.log.vertices.ids.take(codes).cast(pa.int64() if self.traits.integer_ids else TEXT)

    def labels(self, numbers: np.ndarray) -> pa.DictionaryArray:
        """Vertex numbers, row after row, as a column of ids."""
        return pa.DictionaryArray.from_arrays(numbers.ravel(), self.ids, safe=False)

    def find(self, ids: Any) -> np.ndarray:
        """The numbers of one or several of the user's ids, with `len(self)` for any that is not in this graph."""
        return self.numbers[self.log.vertices.find(id_texts(ids))]

    def memo[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Something derived from this graph, computed once however many threads ask."""
        with self._locks.setdefault(key, Lock()):
            if key not in self._memo:
                self._memo[key] = compute()
            return self._memo[key]

    def layout(self, direction: Direction = "in") -> tuple[np.ndarray, np.ndarray]:
        """The rows of all lanes, which bulk sets are drawn from. Asking for it first builds it on all the cores."""
        direction = self.traits.way(direction)
        return self.memo(("layout", direction), lambda: self._layout(direction))

    def weights(self, direction: Direction, own: bool) -> np.ndarray | None:
        """`Sampling.weights` of the events, in the order of the rows of all lanes."""
        if not (own or self.sampling.unsampled):
            return None

        def compute() -> np.ndarray:
            indptr, arcs = self._arcs(direction)
            weights = np.empty(indptr[-1])
            for held, _, slots in arcs:
                weights[slots] = self.sampling.weights(held, self.times[-1], own)
            return weights

        return self.memo(("weights", direction, own), compute)

    def along_chains(self, direction: Direction) -> np.ndarray | None:
        """If the graph is mostly long chains: its vertices, in an order in which one pass carries news far along them.

        Neighbours on a chain come far apart, since a sweep updates small groups of vertices at once.
        """

        def compute() -> np.ndarray | None:
            depths = np.full(len(self), -1, np.int32)
            chain_depths(*self.layout(direction), depths, np.empty_like(depths))
            if depths.sum(dtype=np.int64) <= _LONG_CHAIN * len(self):
                return None
            return np.lexsort((depths, depths % min(_HOPS_A_PASS, 1 + len(self) // 32))).astype(np.uint32)

        return self.memo(("chains", direction), compute)

    @cached_property
    def has_many_loops(self) -> bool:
        """Whether self-loops are worth treating apart, going by a sample of the events."""
        some = [held.where(slice(None, None, 1 + self.events // 8192)) for held in self.held]
        loops = sum(np.count_nonzero(held.piece.src[held.rows] == held.piece.dst[held.rows]) for held in some)
        return bool(500 * loops > sum(len(held.rows) for held in some))

    @cached_property
    def degree_bound(self) -> int:
        """A bound on any vertex's degree."""
        return int((self._counts[0][self.codes] + self._counts[1][self.codes]).max(initial=0))

    @cached_property
    def _counts(self) -> tuple[np.ndarray, ...]:
        return tuple(
            in_threads(lambda end: self._count((held, end) for held in self.held), ("src", "dst"), self._width)
        )

    def _count(self, ends: Iterable[tuple[Held, str]]) -> np.ndarray:
        counts = np.zeros(len(self.log.vertices), np.uint32)
        for held, end in ends:
            layout.count_ends(getattr(held.piece, end), held.rows, counts)
        return counts

    def _arcs(self, direction: Direction) -> tuple[np.ndarray, Iterator[tuple[Held, str, np.ndarray]]]:
        """The rows' starts, and for each share of the events: the end that is not the row's, and their slots."""
        plain = direction == "in" or (direction == "out" and self.edges == self.events)  # one arc for each event
        ends = []
        for held in self.held:
            if plain:
                ends.append((held, "dst" if direction == "in" else "src"))
                continue
            src, dst = held.piece.src[held.rows], held.piece.dst[held.rows]
            ends.append((held if direction == "both" else held.where(dst == NOBODY), "dst"))
            ends.append((held.where((dst != NOBODY) & ((src != dst) | (direction == "out"))), "src"))
        counts = self._counts[direction == "in"] if plain else self._count(ends)
        rows = np.append(self.codes, NOBODY)
        indptr = np.concatenate([[0], np.cumsum(counts[rows], dtype=np.int64)])
        cursors = np.empty(len(counts), np.uint32)
        cursors[rows] = indptr[:-1]

        def assign(held: Held, end: str) -> tuple[Held, str, np.ndarray]:
            slots = np.empty(len(held.rows), np.uint32)
            layout.assign_slots(getattr(held.piece, end), held.rows, cursors, slots)
            return held, "src" if end == "dst" else "dst", slots

        return indptr, (assign(held, end) for held, end in ends)

    def _layout(self, direction: Direction) -> tuple[np.ndarray, np.ndarray]:
        indptr, arcs = self._arcs(direction)
        edges, numbers = aligned(2 * indptr[-1], np.uint64), self.numbers

        def place(arc: tuple[Held, str, np.ndarray]) -> None:
            held, end, slots = arc
            layout.place(getattr(held.piece, end), held.piece.key, held.rows, held.levels, slots, numbers, edges)

        list(in_threads(place, arcs, self._width))
        return indptr, edges


class EdgelessAggregate(Aggregate):
    """Some vertices of a frame, numbered as they are listed, for code that only looks them up and ranks them."""

    has_many_loops = False

    def __init__(
        self, vertices: Vertices, sampling: Sampling, times: tuple[int, ...], traits: Traits, degree_bound: int = 0
    ) -> None:
        super().__init__(Log(traits.directed, vertices), sampling, times, traits)
        self.codes, self.degree_bound = np.arange(1, len(vertices)), degree_bound


def id_order(vertices: Vertices, integer_ids: bool) -> np.ndarray:
    """Each code's place when ids are sorted in the type that the user gets them in."""
    return vertices.order if integer_ids else vertices.text_order
