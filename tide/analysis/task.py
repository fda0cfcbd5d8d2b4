"""What one task does: some bulk sets, through a run of times, keeping its warm state from each to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm, Outcome
from tide.analysis.exact import exact_blocks
from tide.analysis.tally import Form, Tally
from tide.analysis.warm import Warm
from tide.engines.spilling import require_memory
from tide.engines.threads import cores, in_threads, side_by_side
from tide.events.table import Traits
from tide.graph.aggregate import EDGE_BYTES, Aggregate
from tide.graph.bulk import count_lanes
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.kernels.memory import give_back_freed, recycling
from tide.results.blocks import Measure

_TINY = 100_000  # an exact frame of fewer events is mostly Python, for which threads would only contend
_SMALL = 4_000_000  # events in the largest frame of which each thread may have one of its own


@dataclass(frozen=True)
class Step:
    """An algorithm as a task runs it, with what was worked out from the view."""

    algorithm: Algorithm
    bounds: tuple[float, float]
    whole: bool


@dataclass(frozen=True, eq=False)
class Task:
    """It yields `Ranked` and `Measure` blocks, or a `Tally` to be merged where it has only some of the sets; each
    `Algorithm` as it was run; and last, if it `ends` the view, its `Warm` states."""

    steps: tuple[Step, ...]
    sampling: Sampling
    traits: Traits
    form: Form
    frames: Sequence[tuple[int, ...]]
    sets: range
    ends: bool

    def run(
        self, log: Log, warm: Iterable[Warm], built: Aggregate | None = None, tick: Callable[[], None] | None = None
    ) -> Iterator[Any]:
        """Threads take a bulk set each. Small frames have too much Python around their sets, so there each thread
        takes a stretch of the times."""
        starts = {(state.name, state.index): state for state in warm}
        if len(log) > _SMALL:
            give_back_freed()
        small = (0 if self.sampling.sampled else _TINY) <= self._largest_frame(log) <= _SMALL
        stretches = min(cores(), len(self.frames) // 2) if small else 1
        if stretches <= 1:
            walks = [self._walk(log, self.frames, starts, self.ends, built)]
        else:
            cuts = np.linspace(0, len(self.frames), stretches + 1).astype(int)
            walks = [
                self._walk(log, self.frames[a:b], starts if a == 0 else {}, self.ends and b == len(self.frames), None)
                for a, b in pairwise(cuts)
            ]
        with recycling():
            for blocks in side_by_side(walks):
                yield from blocks
                if tick:
                    tick()

    def _largest_frame(self, log: Log) -> int:
        """A bound on it, from the events inside the horizon at a few times."""
        frames = [*self.frames[:: 1 + len(self.frames) // 16], self.frames[-1]]
        spans = [(self.sampling.model.horizon(self.sampling.clock, times[0]), times[-1]) for times in frames]
        return max(log.count_before(stop) - log.count_before(start) for start, stop in spans)

    def _walk(
        self, log: Log, frames: Sequence[tuple[int, ...]], warm: dict, ends: bool, built: Aggregate | None
    ) -> Iterator[list[Any]]:
        """The blocks of each frame in turn."""
        algorithms = [step.algorithm for step in self.steps]
        for times in frames:
            aggregate = built if built is not None else Aggregate(log, self.sampling, times, self.traits)
            blocks = list(self._frame(aggregate, algorithms, warm))
            del aggregate
            yield blocks + (list(warm.values()) if ends and times == frames[-1] else [])

    def _frame(self, aggregate: Aggregate, algorithms: list[Algorithm], warm: dict) -> Iterator[Any]:
        """Analyse one frame, and bring `algorithms` and `warm` up to date."""
        first, sampled, form = self.sets[0] == 0, self.sampling.sampled, self.form
        by_set = [i for i, step in enumerate(self.steps) if not step.whole]
        asked = list(algorithms)
        wanted = {asked[i].wanted_rows for i in by_set}
        direction = wanted.pop() if len(wanted) == 1 else "in"
        tallies = {i: Tally(asked[i], aggregate.times[0], self.steps[i].bounds, form, None) for i in by_set}

        def analyse(index: int) -> tuple[np.ndarray, list[Outcome]]:
            bulk, outcomes = aggregate.bulk(index, direction), []
            for algorithm in (asked[i] for i in by_set):
                start = warm.pop((algorithm.name, index), None)
                outcomes.append(algorithm.run(bulk, start.aligned(aggregate) if start else None))
                if (state := outcomes[-1].warm) is not None:
                    warm[algorithm.name, index] = Warm.of(algorithm.name, index, aggregate.keys, state)
            return bulk.present, outcomes

        sets = self.sets if by_set else range(0)
        working = min(cores(), len(sets)) * (2 + len(by_set))
        warmed = len(sets) * sum(getattr(asked[i], "warm", False) for i in by_set) / 2
        require_memory(aggregate.events * EDGE_BYTES + len(aggregate) * 64 * (working + warmed), "This analysis")
        if len(sets) > 1:
            aggregate.layout(direction)
        for index, (present, outcomes) in zip(sets, in_threads(analyse, sets, len(sets)), strict=True):
            for i in by_set:
                outcome = outcomes.pop(0)  # so that its memory is free for the sets that are still running
                algorithms[i] = algorithms[i].reconcile(outcome.revised or asked[i])
                if asked[i].tentative:
                    yield outcome.revised or asked[i]
                if sampled:
                    tallies[i].roster = form.roster(aggregate) if first else None
                    tallies[i].add(index, outcome)
                else:
                    yield from exact_blocks(asked[i], aggregate, present, outcome, form)
        if sampled and len(self.sets) < self.sampling.sets:
            yield from tallies.values()
        elif sampled:
            for blocks in in_threads(lambda tally: list(tally.finish()), tallies.values(), len(tallies)):
                yield from blocks
        if first:
            yield from self._sizes(aggregate)
            for step in self.steps:
                if step.whole:
                    yield from self._whole(step.algorithm, aggregate)

    def _whole(self, algorithm: Algorithm, aggregate: Aggregate) -> Iterator[Any]:
        roster = self.form.roster(aggregate)
        for time, (estimates, wanted, measures) in zip(aggregate.times, algorithm.whole(aggregate), strict=True):
            yield self.form.ranked(algorithm, time, estimates, roster if wanted is None else roster.where(wanted))
            yield from measures

    def _sizes(self, aggregate: Aggregate) -> Iterator[Measure]:
        edges: Any = [aggregate.edges]
        if not self.sampling.sampled:
            lone = aggregate.edges < aggregate.events
            masks = (held.levels[held.piece.dst[held.rows] != 0] if lone else held.levels for held in aggregate.held)
            edges = reduce(np.add, map(count_lanes, masks), count_lanes(np.empty(0))).tolist()
        for time, count in zip(aggregate.times, edges, strict=False):
            yield Measure.exact(time, "events", aggregate.log.count_before(min(time, self.sampling.before)))
            yield Measure.exact(time, "edges", count)
