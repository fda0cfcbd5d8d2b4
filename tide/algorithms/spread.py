"""How far something spreads along time-respecting paths, in one pass over the events in time order."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import SHARES, Algorithm, FrameAlgorithm, TimeEstimates
from tide.analysis.estimates import Estimates, Moments
from tide.analysis.requirements import require
from tide.analysis.results import Measure
from tide.analysis.sources import as_sources, check_sources
from tide.api.scores import Scores, run_one
from tide.engines.threads import in_threads
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.ordering import in_time_order
from tide.graph.sampling import Held
from tide.graph.views import View
from tide.kernels import sampling as draws
from tide.kernels.hashing import scramble
from tide.kernels.lanes import unpack
from tide.kernels.spread import cascade
from tide.models.clock import EARLIEST, LATEST, Clock
from tide.models.durations import LengthLike, duration

_FORWARD, _BACKWARD = ("forward", "forwards", "out"), ("backward", "backwards", "in")
_ALL_LANES = 0xFFFF


def spread(
    graph: View,
    sources: Any,
    *,
    direction: str = "forward",
    same_time: bool = False,
    probability: float = 1.0,
    stop: Any = (),
    start: Any = None,
    max_wait: LengthLike | None = None,
) -> Scores:
    """Each vertex's probability of being reached from `sources` by events that follow one another in time.

    Each step is strictly later than the one before, unless `same_time`. `arrival` is the earliest time at which a
    vertex is reached in any cascade, and is null for the sources. Going `backward` finds who could have reached the
    sources, and `arrival` is then the latest time to set out. A vertex in `stop` is reached but passes nothing on.
    Only events from `start` on are followed, and each transmits with `probability`, whatever its weight. There is a
    cascade for each of the graph's `samples=`, under a window or the snapshot too. With `max_wait`, a vertex other
    than a source passes on only for so long after each time that it is reached. Equal chances rank by arrival.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "c"], "dst": ["b", "c", "d"], "time": [1, 3, 2]})
    >>> tide.spread(events.graph(tide.Snapshot(), every=1), "a").to_pandas()[["vertex", "mean", "arrival"]]
      vertex  mean  arrival
    0      a   1.0      NaN
    1      b   1.0      1.0
    2      c   1.0      3.0
    3      d   0.0      NaN
    """
    options = direction, same_time, probability, as_sources(stop), start, "" if max_wait is None else max_wait
    return run_one(graph, Spread(as_sources(sources), *options))


@dataclass(frozen=True)
class Spread(FrameAlgorithm):
    name = "spread"
    from_sources = True

    sources: tuple[Any, ...] = ()
    direction: str = "forward"
    same_time: bool = False
    probability: float = 1.0
    stop: tuple[Any, ...] = ()
    start: Any = ""
    max_wait: LengthLike = ""

    def bind(self, view: View) -> Algorithm:
        bound = replace(self, sources=as_sources(self.sources), stop=as_sources(self.stop))
        require(self.direction in _FORWARD + _BACKWARD, self, "direction", "forward or backward")
        require(isinstance(self.probability, Real) and 0 <= self.probability <= 1, self, "probability", "from 0 to 1")
        if self.start not in (None, ""):
            view.clock.parse(self.start, "spread.start")
        self._longest_wait(view.clock)
        check_sources(self, bound.sources, view)
        return bound

    def run_frame(self, aggregate: Aggregate) -> Iterator[TimeEstimates]:
        held, clock, size = in_time_order(aggregate), aggregate.sampling.clock, len(aggregate)
        src, dst = (aggregate.numbers[getattr(held.piece, end)[held.rows]] for end in ("src", "dst"))
        seeds, stops = (np.isin(np.arange(size + 1), aggregate.find(ids)) for ids in (self.sources, self.stop))
        seeds[size] = stops[size] = False
        start = EARLIEST if self.start in (None, "") else clock.parse(self.start)
        rows = np.flatnonzero((dst != size) & (held.piece.time[held.rows] >= start))
        tail, head = src[rows], dst[rows]
        if not aggregate.traits.directed:
            tail, head = np.column_stack([tail, head]).ravel(), np.column_stack([head, tail]).ravel()
            rows = rows.repeat(2)
        if self.direction in _BACKWARD:
            rows, tail, head = rows[::-1], head[::-1], tail[::-1]
        passable = np.flatnonzero(~stops[tail] & (tail != head))
        arcs = _Arcs.of(held.where(rows[passable]), tail[passable], head[passable])
        # A source counts only in the lanes that it is in, so each of its events stands for it as a loop.
        ends = [np.flatnonzero(seeds[end]) for end in (src, dst)]
        own = np.concatenate([src[ends[0]], dst[ends[1]]])
        roots = _Arcs.of(held.where(np.concatenate(ends)), own, own)
        present = None if aggregate.sampling.sampled else BulkSet.of(aggregate).present
        for lane, time in enumerate(aggregate.times):
            estimates, count, first = self._cascades(aggregate, arcs, roots, lane)
            wanted = None if present is None else present & (1 << lane) != 0
            measures = [Measure.estimated(time, "spread.reached", count)]
            yield TimeEstimates(estimates, measures, wanted, precedence=np.where(seeds[:size], -1, first))

    def _longest_wait(self, clock: Clock) -> int | None:
        return None if self.max_wait in (None, "") else duration(self.max_wait, clock, "spread.max_wait")

    def _cascades(
        self, aggregate: Aggregate, arcs: _Arcs, roots: _Arcs, lane: int
    ) -> tuple[Estimates, Estimates, np.ndarray]:
        """At one time: each vertex's chance and arrival, how many are reached, and numbers that sort as arrivals do."""
        sampling, size = aggregate.sampling, len(aggregate)
        max_wait, rising = self._longest_wait(sampling.clock), -arcs.time if self.direction in _BACKWARD else arcs.time
        salts = draws.salts(sampling.seed, sampling.sets if sampling.sampled else sampling.asked_sets)
        chance = np.full(len(arcs.key) * (self.probability < 1), round(self.probability * draws.CERTAIN), np.uint32)

        def holding(events: _Arcs, salt: np.uint64) -> np.ndarray:
            if sampling.sampled:
                return draws.draw_masks(events.key, events.levels, salt)
            return (events.levels >> lane & 1).astype(np.uint16) * np.uint16(_ALL_LANES)

        def run(index: int) -> tuple[np.ndarray, np.ndarray]:
            reached, first = np.zeros(size, np.uint16), np.full(size, len(arcs.time))
            np.bitwise_or.at(reached, roots.tail, holding(roots, salts[index]))
            mask = holding(arcs, salts[index])
            if self.probability < 1:  # another salt, so that whether an event transmits says nothing of its presence
                mask &= draws.draw_masks(arcs.key, chance, scramble(~salts)[index])
            heard = None if max_wait is None else np.where(unpack(reached), LATEST, np.iinfo(np.int64).min)
            cascade(arcs.tail, arcs.head, rising, mask, bool(self.same_time), reached, first, heard, max_wait or 0)
            return reached, first

        if not sampling.sampled and self.probability == 1:
            reached, first = run(0)
            chances, count = Estimates.exact(reached != 0), Estimates.exact(np.array([np.count_nonzero(reached)]))
        else:
            each, total, first = Moments(size), Moments(1), np.full(size, len(arcs.time))
            for reached, firsts in in_threads(run, range(len(salts)), None if len(arcs.time) > 100_000 else 1):
                lanes = unpack(reached).astype(np.float32)
                each.add(lanes)
                total.add(lanes.sum(axis=0, dtype=np.float64, keepdims=True))
                np.minimum(first, firsts, out=first)
            chances, count = each.estimates(1.0, SHARES), total.estimates(0.0, (0.0, size))
        never = first == len(arcs.time)
        times = arcs.time.take(first, mode="clip") if len(arcs.time) else first
        return replace(chances, columns={"arrival": pa.array(times, sampling.clock.type, mask=never)}), count, first


@dataclass(frozen=True, eq=False)
class _Arcs:
    """Events as steps from `tail` to `head`, in the order in which a cascade meets them."""

    tail: np.ndarray
    head: np.ndarray
    time: np.ndarray
    key: np.ndarray
    levels: np.ndarray

    @classmethod
    def of(cls, held: Held, tail: np.ndarray, head: np.ndarray) -> _Arcs:
        return cls(tail, head, held.piece.time[held.rows], held.piece.key[held.rows], held.levels)
