"""The log: every event that is still needed, keyed for sampling. On Spark each partition is one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.engines.spilling import Spill
from tide.events.table import Op
from tide.events.values.ids import TEXT
from tide.graph.pieces import Piece, stable_order
from tide.graph.vertices import NOBODY, Vertices, id_keys
from tide.kernels import hashing
from tide.kernels.memory import give_back_freed

_STRETCH = 1 << 22  # events that are keyed at once
_SMALL = 1 << 18  # neighbouring pieces are joined up to this size, since each costs some Python at every batch


@dataclass(frozen=True, eq=False)
class Log:
    """An immutable run of pieces, which may overlap in time. Extending it copies none of the large ones.

    Every partition has every deletion, and just one `counts_deletions`. `forgotten` events have been dropped.
    """

    directed: bool = True
    vertices: Vertices = field(default_factory=Vertices.empty)
    kinds: tuple[str, ...] = ("",)
    pieces: tuple[Piece, ...] = ()
    deletions: Piece = field(default_factory=Piece.empty)
    counts_deletions: bool = True
    forgotten: int = 0
    ids_in_use: int = 0  # when they were last counted

    def __len__(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def counted(self) -> tuple[Piece, ...]:
        """The pieces whose rows count as this partition's events."""
        return (*self.pieces, self.deletions) if self.counts_deletions else self.pieces

    def count_before(self, times: np.ndarray) -> np.ndarray:
        """How many events were ever read that are before each of the `times`."""
        return sum((piece.time.searchsorted(times) for piece in self.counted), np.full(len(times), self.forgotten))

    def before(self, time: int) -> tuple[Piece, ...]:
        """The pieces, cut to the events before `time`."""
        cut = (piece.take(slice(piece.time.searchsorted(time))) for piece in self.pieces)
        return tuple(filter(len, cut))

    def extend(self, tables: Iterable[pa.Table]) -> Log:
        """With the events of tables from `EventTable.timed` or `to_tables`, whose `key` column is taken as it is."""
        log, spill = self, Spill(sum(piece.nbytes for piece in self.pieces))
        for table in _stretches([table for table in tables if table.num_rows]):
            log = log._with(table, spill)
        if len(log) - len(self) > _STRETCH:
            give_back_freed()
        return log

    def _with(self, table: pa.Table, spill: Spill) -> Log:
        vertices, (src, dst) = self.vertices.extend([table["src"], table["dst"]])
        columns = {name: _writable(table[name]) for name in ("time", "weight", "key") if name in table.column_names}
        kinds = self.kinds
        if "kind" in table.column_names:
            kinds += tuple(kind for kind in pc.unique(table["kind"]).to_pylist() if kind not in set(self.kinds))
            columns["kind"] = pc.index_in(table["kind"], pa.array(kinds, TEXT)).to_numpy().astype(np.uint32)
        log = replace(self, vertices=vertices, kinds=kinds)
        piece, deletions = Piece(src, dst, **{"key": np.zeros(len(src), np.uint64)} | columns), Piece.empty()
        if "op" in table.column_names:
            deletes = np.isin(table["op"].to_numpy(), [Op.DELETE, Op.DELETE_VERTEX])
            piece, deletions = piece.take(~deletes), piece.take(deletes).sorted()
        piece = piece.sorted() if "key" in columns else log._keyed(piece.sorted())
        every_deletion = Piece.join([self.deletions, deletions])
        pieces = [old.deleted_by(deletions, self.directed) for old in self.pieces]
        piece = piece.deleted_by(every_deletion, self.directed)
        pieces.append(piece.to_disk(spill) if len(piece) > _SMALL else piece)
        return replace(log, pieces=_tidied(pieces), deletions=every_deletion)

    def thinned(self, needed: Callable[[Piece], Piece], deletions_from: int) -> Log:
        """With just the `needed` part of each piece, and without earlier deletions. Counts stay right."""
        deletions = self.deletions.take(self.deletions.time >= deletions_from)
        log = replace(self, pieces=_tidied(map(needed, self.pieces)), deletions=deletions)
        dropped = sum(map(len, self.counted)) - sum(map(len, log.counted))
        log = replace(log, forgotten=self.forgotten + dropped)
        return log._compacted() if dropped and len(log.vertices) > 2 * log.ids_in_use else log

    def _compacted(self) -> Log:
        """Without the ids that no event has. Waiting until the dictionary has doubled spreads the cost."""
        wanted = np.zeros(len(self.vertices), bool)
        for piece in (*self.pieces, self.deletions):
            wanted[piece.src] = wanted[piece.dst] = True
        if wanted.mean() > 0.9:
            return replace(self, ids_in_use=len(wanted))
        vertices, codes = self.vertices.only(wanted)
        pieces = tuple(piece.recoded(codes) for piece in self.pieces)
        deletions = self.deletions.recoded(codes)
        return replace(self, vertices=vertices, pieces=pieces, deletions=deletions, ids_in_use=len(vertices))

    @classmethod
    def merge(cls, logs: Sequence[Log]) -> Log:
        """One log of the partitions of one stream. Their order does not show in it."""
        if len(logs) == 1:
            return logs[0]
        logs = sorted(logs, key=lambda log: [piece.key[0] for piece in log.pieces[:1]])
        vertices, codes = Vertices.empty().extend([log.vertices.ids for log in logs])
        kinds = {kind: code for code, kind in enumerate(dict.fromkeys(kind for log in logs for kind in log.kinds))}
        pieces, deletions = [], Piece.empty()
        for log, recode in zip(logs, codes, strict=True):
            rekind = np.array([kinds[kind] for kind in log.kinds], np.uint32)
            for piece in log.pieces:
                pieces.append(replace(piece.recoded(recode), kind=None if piece.kind is None else rekind[piece.kind]))
            if log.counts_deletions:
                deletions = replace(log.deletions.recoded(recode), kind=None)
        pieces.sort(key=lambda piece: piece.time[0])
        forgotten = sum(log.forgotten for log in logs)
        return cls(logs[0].directed, vertices, tuple(kinds), _tidied(pieces), deletions, True, forgotten)

    def to_table(self, whole: Piece, rows: slice | np.ndarray = slice(None)) -> pa.Table:
        """Some events of one of the `counted` pieces, with their keys, in the form that `extend` takes."""
        piece = whole.take(rows)
        ids, lone = self.vertices.ids, piece.dst == NOBODY
        columns = {"src": ids.take(piece.src), "dst": ids.take(piece.dst), "time": piece.time}
        if piece.weight is not None:
            columns["weight"] = piece.weight
        if piece.kind is not None:
            columns["kind"] = pa.array(self.kinds, TEXT).take(piece.kind)
        of_pair, of_vertex = (Op.DELETE, Op.DELETE_VERTEX) if whole is self.deletions else (Op.ADD, Op.ADD_VERTEX)
        return pa.table(columns | {"op": np.where(lone, of_vertex, of_pair).astype(np.int8), "key": piece.key})

    def _keyed(self, piece: Piece) -> Piece:
        """Key each event by its fields and its copy number among equal events, the logged ones included."""
        if not len(piece):
            return piece
        span = int(piece.time[0]), int(piece.time[-1]) + 1
        earlier = Piece.join([old.take(old.between(*span)) for old in self.pieces])
        time, keys = piece.time, self._hash(piece)
        order: Any = slice(None)
        if len(earlier):
            time, keys = np.concatenate([earlier.time, time]), np.concatenate([self._hash(earlier), keys])
            order = stable_order(time)
        copies = np.zeros(len(keys), np.uint32)
        hashing.number_copies(time[order], keys[order], np.empty(4 * len(keys), np.int32), copies)
        if len(earlier):
            copies[order] = copies.copy()
        keys, copies = keys[len(earlier) :], copies[len(earlier) :]
        repeats = np.flatnonzero(copies)
        keys[repeats] = hashing.scramble(keys[repeats] + copies[repeats] * hashing.GOLDEN)
        return replace(piece, key=keys)

    def _hash(self, piece: Piece) -> np.ndarray:
        """A weight of 1 and an empty kind hash like none at all."""
        keys = np.zeros(len(piece), np.uint64)
        if piece.weight is not None:
            keys ^= hashing.scramble((piece.weight + 0.0).view(np.uint64) ^ np.float64(1).view(np.uint64))
        if piece.kind is not None:
            kinds = hashing.scramble(id_keys(pa.array(self.kinds, TEXT)) + hashing.GOLDEN)
            keys ^= (kinds ^ kinds[0])[piece.kind]
        hashing.event_keys(self.vertices.keys, piece.src, piece.dst, piece.time, self.directed, keys)
        return keys


def _stretches(tables: list[pa.Table]) -> Iterator[pa.Table]:
    """The events in stretches of time of a bounded size, so that keying a long stream needs little memory."""
    total = sum(map(len, tables))
    if total <= _STRETCH:
        yield from [pa.concat_tables(tables)] if tables else []
        return
    spill, runs = Spill(), []
    for table in tables:
        for start in range(0, len(table), _STRETCH):
            run = table.slice(start, _STRETCH)
            time = run["time"].to_numpy()
            if (time[1:] < time[:-1]).any():
                run = spill(run.take(stable_order(time)))
            runs.append(run)
    step = -(-_STRETCH // 4096)
    cuts = np.unique(np.sort(np.concatenate([run["time"].to_numpy()[::step].copy() for run in runs]))[4096::4096])
    bounds = [[0, *run["time"].to_numpy().searchsorted(cuts), len(run)] for run in runs]
    for i in range(len(cuts) + 1):
        if parts := [run[at[i] : at[i + 1]] for run, at in zip(runs, bounds, strict=True) if at[i] < at[i + 1]]:
            yield pa.concat_tables(parts)


def _tidied(pieces: Iterable[Piece]) -> tuple[Piece, ...]:
    groups: list[list[Piece]] = []
    size = _SMALL
    for piece in filter(len, pieces):
        if size + len(piece) > _SMALL:
            groups.append([])
            size = 0
        groups[-1].append(piece)
        size += len(piece)
    return tuple(map(Piece.join, groups))


def _writable(column: pa.ChunkedArray) -> np.ndarray:
    """A copy where needed: the log must not change with the user's array, and kernels compile once for each type."""
    return np.require(column.to_numpy(), requirements="W")
