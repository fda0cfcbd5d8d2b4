"""Blocks of events with coded ends, in time order."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tide.engines.spilling import Spill
from tide.graph.vertices import NOBODY
from tide.models.clock import LATEST, Clock

# What stands in for a column that one piece has and another lacks.
DEFAULTS: dict[str, Any] = {"weight": np.float64(1), "kind": np.uint32(0), "until": np.int64(LATEST)}


@dataclass(frozen=True, eq=False)
class Piece:
    """Columns of one length, never changed in place. An event is in no graph later than its `until`."""

    src: np.ndarray
    dst: np.ndarray
    time: np.ndarray
    key: np.ndarray
    weight: np.ndarray | None = None
    kind: np.ndarray | None = None
    until: np.ndarray | None = None
    _memo: dict[str, tuple[Hashable, Any]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def empty(cls) -> Piece:
        return cls(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0, np.int64), np.empty(0, np.uint64))

    @classmethod
    def join(cls, pieces: Sequence[Piece]) -> Piece:
        """One piece of them all. Events of one time keep their order."""
        pieces = [piece for piece in pieces if len(piece)] or [cls.empty()]
        if len(pieces) == 1:
            return pieces[0]
        names = {name for piece in pieces for name in piece.columns}
        return cls(**{name: np.concatenate([piece.column(name) for piece in pieces]) for name in names}).sorted()

    def __len__(self) -> int:
        return len(self.time)

    def __reduce__(self) -> tuple:
        return Piece, (self.src, self.dst, self.time, self.key, self.weight, self.kind, self.until)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The columns that this piece has."""
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}

    @property
    def total_weight(self) -> float:
        """The sum of the absolute weights."""
        weight = self.weight
        return len(self) if weight is None else self.memo("weight", None, lambda: float(np.abs(weight).sum()))

    @property
    def weight_range(self) -> tuple[float, float]:
        """The least positive weight and the greatest."""
        weight = self.column("weight")
        return self.memo("range", None, lambda: (weight.min(where=weight > 0, initial=np.inf), weight.max(initial=0)))

    def column(self, name: str, rows: Any = slice(None)) -> np.ndarray:
        """Some rows of a column, or its default if the piece has none."""
        column = getattr(self, name)
        return (np.broadcast_to(DEFAULTS[name], len(self)) if column is None else column)[rows]

    def take(self, rows: Any) -> Piece:
        """The rows at a slice, at positions or under a mask."""
        return Piece(**{name: column[rows] for name, column in self.columns.items()})

    def between(self, start: int, stop: int) -> slice:
        """The rows whose time is in `[start, stop)`."""
        return slice(*self.time.searchsorted([start, stop]).tolist())

    def sorted(self) -> Piece:
        """In time order, stably."""
        if (self.time[1:] >= self.time[:-1]).all():
            return self
        return self.take(stable_order(self.time))

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for column in self.columns.values())

    def to_disk(self, spill: Spill) -> Piece:
        """This piece, or past the budget the same one mapped from disk."""
        return Piece(**{name: spill(column) for name, column in self.columns.items()})

    def recoded(self, codes: np.ndarray) -> Piece:
        """With the ends in another dictionary."""
        return replace(self, src=codes[self.src], dst=codes[self.dst])

    def memo[T](self, name: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Something derived from this piece, kept until it is asked for with another key."""
        entry = self._memo.get(name)
        if entry is None or entry[0] != key:
            entry = self._memo[name] = key, compute()
        return entry[1]

    def runs(self, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
        """`Clock.runs` of the times."""
        return self.memo("runs", clock, lambda: clock.runs(self.time))

    def deleted_by(self, deletions: Piece, directed: bool) -> Piece:
        """With `until` lowered to the first deletion, at or after each event, of its pair or of either end."""
        if not (len(self) and len(deletions)) or deletions.time[-1] < self.time[0]:
            return self
        until = self.column("until").copy()
        of_vertex = deletions.dst == NOBODY
        pairs, vertices = deletions.take(~of_vertex), deletions.take(of_vertex)
        _lower(until, self._pairs(directed), self.time, pairs._pairs(directed), pairs.time)
        for end in (self.src, self.dst):
            _lower(until, end, self.time, vertices.src, vertices.time)
        return self if (until == self.column("until")).all() else replace(self, until=until)

    def _pairs(self, directed: bool) -> np.ndarray:
        a, b = (self.src, self.dst) if directed else (np.minimum(self.src, self.dst), np.maximum(self.src, self.dst))
        return a.astype(np.uint64) << np.uint64(32) | b


def stable_order(values: np.ndarray) -> np.ndarray:
    """A stable argsort of integers. Sorting them packed with their positions is several times faster, if they fit."""
    if not len(values):
        return np.empty(0, np.int64)
    bits, gaps = len(values).bit_length(), values.astype(np.int64) - int(values.min())
    if int(gaps.max()).bit_length() + bits > 63:
        gaps //= np.gcd.reduce(gaps)  # as for whole seconds in microseconds
    if int(gaps.max()).bit_length() + bits > 63:
        return np.argsort(values, kind="stable")
    gaps <<= bits
    gaps |= np.arange(len(values))
    gaps.sort()
    gaps &= (1 << bits) - 1
    return gaps


def _lower(until: np.ndarray, what: np.ndarray, when: np.ndarray, deleted: np.ndarray, at: np.ndarray) -> None:
    """Lower `until[i]` to the first of the sorted times `at` that deletes `what[i]` and is not before `when[i]`."""
    if not len(deleted):
        return
    targets, group = np.unique(deleted, return_inverse=True)
    found = targets.searchsorted(what).clip(max=len(targets) - 1)
    rows = np.flatnonzero(targets[found] == what)
    size = len(at) + 1
    index = np.append(np.sort(group * size + np.arange(len(at))), len(targets) * size)
    hit, position = np.divmod(index[index.searchsorted(found[rows] * size + at.searchsorted(when[rows]))], size)
    rows, position = rows[hit == found[rows]], position[hit == found[rows]]
    until[rows] = np.minimum(until[rows], at[position])
