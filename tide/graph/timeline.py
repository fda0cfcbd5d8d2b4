"""Which times to report."""

import time as wall
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from tide.engines import Parts
from tide.errors import InputError
from tide.graph.log import Log
from tide.graph.pace import RECENT, Pace
from tide.graph.sampling import Sampling
from tide.graph.vertices import Vertices
from tide.kernels.hashing import GOLDEN, scramble
from tide.models import Clock, Snapshot, Window
from tide.models.clock import EARLIEST, LATEST

MOST_TIMES = 1_000_000
_SKETCH = 256
_NAMED = 10  # rows that wait
_sketches: WeakKeyDictionary[Vertices, np.ndarray] = WeakKeyDictionary()  # every view takes a census


def now(clock: Clock) -> int:
    """The time from which events are dated in the future. Counters have none."""
    return wall.time_ns() // 1000 + 1 if clock.calendar else LATEST


@dataclass(frozen=True, eq=False)
class Census:
    """What the driver knows of a log: the batches that have events and how many, and a few totals.

    `newest` is the last event before `now`, or `EARLIEST`; the `waiting` ones are later. Strays, which the
    `pace` knows of, wait too. `weight` is the sum of the
    absolute weights of the `added` events. `sketch` has the least hashes of the ids.
    """

    batches: np.ndarray
    counts: np.ndarray
    now: int
    newest: int
    waiting: int
    weight: float
    added: int
    sketch: np.ndarray
    pace: Pace = field(default_factory=Pace)

    @classmethod
    def of(cls, log: Log, clock: Clock, now: int) -> Census:
        parts, sketch = [], _sketch(log.vertices)
        for piece in log.counted:
            starts, batches = piece.runs(clock)
            due = int(piece.time.searchsorted(now))
            newest = int(piece.time[due - 1]) if due else EARLIEST
            added = 0 if piece is log.deletions else len(piece)
            weight = piece.total_weight if added else 0
            parts.append(cls(batches, np.diff(starts), now, newest, len(piece) - due, weight, added, sketch))
        return cls.total(parts, now)

    @classmethod
    def total(cls, parts: Sequence[Census], now: int) -> Census:
        none = np.empty(0, np.int64)
        batches, where = np.unique(np.concatenate([none, *(part.batches for part in parts)]), return_inverse=True)
        counts = np.bincount(where, np.concatenate([none, *(part.counts for part in parts)])).astype(np.int64)
        newest = max((part.newest for part in parts), default=EARLIEST)
        waiting, weight, added = (sum(getattr(part, name) for part in parts) for name in ("waiting", "weight", "added"))
        sketch = np.unique(np.concatenate([np.empty(0, np.uint64), *(part.sketch for part in parts)]))[:_SKETCH]
        return cls(batches, counts, now, newest, waiting, weight, added, sketch)

    @property
    def vertices(self) -> int:
        """About how many ids the log has, from the least of their hashes."""
        if len(self.sketch) < _SKETCH:
            return len(self.sketch)
        return int((_SKETCH - 1) * 2.0**64 / float(self.sketch[-1]))

    @property
    def mean_weight(self) -> float:
        """Rounded, so that the order of the sum, and so the engine, does not show. It is 1 if there is none."""
        return float(f"{self.weight / self.added:.10g}") if self.weight else 1.0

    def last_time(self, clock: Clock) -> int:
        """The end of the batch that holds the newest event."""
        if self.newest == EARLIEST and self.waiting:
            raise InputError("Every event is dated in the future: check --time-unit, or reach them with --at or --to.")
        if self.newest == EARLIEST:
            raise InputError("There are no events.")
        return clock.start(clock.batch(self.newest) + 1)

    def complete(self, clock: Clock, time: int) -> bool:
        """Whether `time` ends a batch that is over: one that a later event has been seen after."""
        return time <= self.newest and clock.start(clock.batch(time)) == time


def surveyed(logs: Parts[Log], clock: Clock, description: str) -> tuple[Parts[Log], Census]:
    """The logs, computed and kept, and their census."""
    present = now(clock)
    kept = logs.keep(lambda log: Census.of(log, clock, present), description)
    return kept, Census.total(kept.notes, present)


def paced(
    logs: Parts[Log],
    census: Census,
    clock: Clock,
    earlier: Pace,
    reached: int,
    newest: int = EARLIEST,
    lasting: bool = False,
) -> Census:
    """The census in which strays wait, given the `earlier` pace of the stream and the time that it has `reached`.

    The `newest` event until then may have been dropped from the log. A `lasting` step forward cannot be undone.
    """
    due = census.batches.searchsorted(clock.batch(census.newest), "right") if census.newest > EARLIEST else 0
    last = slice(max(0, due - 2 * RECENT), due)
    counts = dict(zip(census.batches[last].tolist(), census.counts[last].tolist(), strict=True))
    pace = earlier.after(counts, None if reached == EARLIEST else clock.batch(reached - 1), lasting)
    if pace.strays:
        start, waiting = clock.start(min(pace.strays)), census.counts[census.batches >= min(pace.strays)].sum()
        census = replace(census, newest=max(logs.map(partial(_last_before, start)).collect()), waiting=int(waiting))
    newest = max(census.newest, newest)
    waits = (place for place in earlier.places if census.waiting and place[0] > newest)
    return replace(census, newest=newest, pace=replace(pace, places=tuple(sorted(set(waits))[:_NAMED])))


def _last_before(time: int, log: Log) -> int:
    earlier = (piece.time[: piece.time.searchsorted(time)] for piece in log.counted)
    return max((int(times[-1]) for times in earlier if len(times)), default=EARLIEST)


def _sketch(vertices: Vertices) -> np.ndarray:
    if vertices not in _sketches:
        hashes = scramble(vertices.keys[1:] + GOLDEN)
        _sketches[vertices] = np.partition(hashes, _SKETCH)[:_SKETCH].copy() if len(hashes) > _SKETCH else hashes
    return _sketches[vertices]


def reported_times(logs: Parts[Log], census: Census, sampling: Sampling, start: int | None, end: int) -> list[int]:
    """The batch ends from `start` to `end` that have new events, or another graph than the one before."""
    clock = sampling.clock
    last = clock.batch(end) - 1
    first = int(census.batches.min(initial=last)) if start is None else clock.batch(start - 1)
    if first > last:
        asked = f"by {clock.show(end)}" if start is None else f"from {clock.show(start)} to {clock.show(end)}"
        raise InputError(f"No batch of {clock.every} ends {asked}. Use --at for one time.")
    busy = census.batches[(census.batches >= first) & (census.batches <= last)]
    _refuse_too_many(len(busy), clock)
    bounds = np.concatenate([[first - 1], busy, [last + 1]])
    gaps = [(int(bounds[i]), int(bounds[i + 1]) - 1) for i in np.flatnonzero(np.diff(bounds) > 1)]
    batches = set(busy.tolist())
    if gaps and not isinstance(sampling.model, Snapshot):
        steady = isinstance(sampling.model, Window) and not clock.varies(sampling.model.length)
        for found in logs.map(lambda log: (_departures if steady else _changes)(log, sampling, gaps)).collect():
            batches.update(found)
    _refuse_too_many(len(batches), clock)
    return [clock.start(batch + 1) for batch in sorted(batches or [last])]


def _departures(log: Log, sampling: Sampling, gaps: list[tuple[int, int]]) -> list[int]:
    """The batches, from the first gap to the last, in which an event leaves a window that is always equally long."""
    assert isinstance(sampling.model, Window)
    clock, length, found = sampling.clock, sampling.model.length.steps, set()
    start, stop = clock.start(gaps[0][0] + 1) - length, clock.start(gaps[-1][1] + 1) - length
    for piece in log.pieces:
        rows = piece.between(start, min(stop, sampling.before))
        starts, batches = clock.runs(piece.time[rows] + length)
        if piece.until is not None and len(batches):
            batches = batches[np.maximum.reduceat(piece.until[rows], starts[:-1]) >= clock.starts(batches)]
        _refuse_too_many(len(batches), clock)
        found.update(batches.tolist())
    return list(found)


def _changes(log: Log, sampling: Sampling, gaps: list[tuple[int, int]]) -> list[int]:
    """The empty batches in which the graph changes. In a gap it only loses, so a still stretch has equal ends."""

    def mass(batch: int) -> float:
        time = sampling.clock.start(batch + 1)
        return sum(sampling.mass(piece, time) for piece in log.pieces)

    found = []
    stretches = [(low, mass(low), high, mass(high)) for low, high in gaps]
    while stretches:
        low, before, high, after = stretches.pop()
        if before != after and high - low == 1:
            found.append(high)
            _refuse_too_many(len(found), sampling.clock)
        elif before != after:
            middle = (low + high) // 2
            between = mass(middle)
            stretches += [(low, before, middle, between), (middle, between, high, after)]
    return found


def _refuse_too_many(count: int, clock: Clock) -> None:
    if count > MOST_TIMES:
        raise InputError(
            f"The range has more than {MOST_TIMES:,} times of {clock.every}, which is the limit: "
            "use a longer --every, or narrow it with --from and --to."
        )
