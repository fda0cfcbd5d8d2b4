"""How far something spreads along time-respecting paths, in one pass over the events in time order."""

from __future__ import annotations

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
from tide.graph.pieces import Piece, stable_order
from tide.graph.sampling import Held
from tide.graph.views import View
from tide.kernels import sampling as draws
from tide.kernels.hashing import scramble
from tide.kernels.lanes import unpack
from tide.kernels.spread import cascade
from tide.models.clock import EARLIEST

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
) -> Scores:
    """Each vertex's probability of being reached from `sources` by events that follow one another in time.

    Each step is strictly later than the one before, unless `same_time`. `arrival` is the earliest time at which a
    vertex is reached in any cascade, and is null for the sources. Going `backward` finds who could have reached the
    sources, and `arrival` is then the latest time to set out. A vertex in `stop` is reached but passes nothing on.
    Only events from `start` on are followed, and each transmits with `probability`, whatever its weight. There is a
    cascade for each of the graph's `samples=`, under a window or the snapshot too.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "c"], "dst": ["b", "c", "d"], "time": [1, 3, 2]})
    >>> tide.spread(events.graph(tide.Snapshot(), every=1), "a").to_pandas()[["vertex", "mean", "arrival"]]
      vertex  mean  arrival
    0      a   1.0      NaN
    1      b   1.0      1.0
    2      c   1.0      3.0
    3      d   0.0      NaN
    """
    return run_one(graph, Spread(as_sources(sources), direction, same_time, probability, as_sources(stop), start))


@dataclass(frozen=True)
class Spread(FrameAlgorithm):
    name = "spread"

    sources: tuple[Any, ...] = ()
    direction: str = "forward"
    same_time: bool = False
    probability: float = 1.0
    stop: tuple[Any, ...] = ()
    start: Any = ""

    def bind(self, view: View) -> Algorithm:
        bound = replace(self, sources=as_sources(self.sources), stop=as_sources(self.stop))
        require(self.direction in _FORWARD + _BACKWARD, self, "direction", "forward or backward")
        require(isinstance(self.probability, Real) and 0 <= self.probability <= 1, self, "probability", "from 0 to 1")
        if self.start not in (None, ""):
            view.clock.parse(self.start, "spread.start")
        check_sources(self, bound.sources, view)
        return bound

    def run_frame(self, aggregate: Aggregate) -> Iterator[TimeEstimates]:
        held, clock, size = _in_time_order(aggregate), aggregate.sampling.clock, len(aggregate)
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
            estimates, count = self._cascades(aggregate, arcs, roots, lane)
            wanted = None if present is None else present & (1 << lane) != 0
            yield TimeEstimates(estimates, [Measure.estimated(time, "spread.reached", count)], wanted)

    def _cascades(self, aggregate: Aggregate, arcs: _Arcs, roots: _Arcs, lane: int) -> tuple[Estimates, Estimates]:
        """At one of the frame's times: each vertex's chance and arrival, and how many are reached."""
        sampling, size = aggregate.sampling, len(aggregate)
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
            cascade(arcs.tail, arcs.head, arcs.time, mask, bool(self.same_time), reached, first)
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
        return replace(chances, columns={"arrival": pa.array(times, sampling.clock.type, mask=never)}), count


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


def _in_time_order(aggregate: Aggregate) -> Held:
    """All the events that some lane holds, with just their ends, times and keys."""
    if len(aggregate.held) == 1:
        return aggregate.held[0]
    piece, levels = Piece.empty(), np.empty(0, np.uint32)
    if shares := aggregate.held:
        columns = ([held.piece.column(name, held.rows) for held in shares] for name in ("src", "dst", "time", "key"))
        piece, levels = Piece(*map(np.concatenate, columns)), np.concatenate([held.levels for held in shares])
    order = stable_order(piece.time)
    return Held(piece.take(order), np.arange(len(piece)), levels[order])
