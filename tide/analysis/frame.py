"""Running some algorithms on one aggregate graph, with a thread for each bulk set."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm
from tide.analysis.exact import exact_measures, rankings
from tide.analysis.tally import Form, Tally
from tide.analysis.warm import Warm
from tide.engines.spilling import require_memory
from tide.engines.threads import cores, in_threads
from tide.graph.aggregate import EDGE_BYTES, Aggregate, Direction
from tide.graph.bulk import BulkSet, count_lanes
from tide.graph.vertices import NOBODY
from tide.results.blocks import Measure

STATE_BYTES = 64  # of one vertex in one bulk set
_STATES_A_THREAD = 4  # an iteration's state, its messages and two kinds of degree


@dataclass(frozen=True)
class Step:
    """An algorithm as a task runs it, with what was worked out from the view."""

    algorithm: Algorithm
    bounds: tuple[float, float]
    whole: bool


def states_in_use(algorithms: Sequence[Algorithm], sets: float, threads: int) -> float:
    """How many states a task holds for each vertex. Warm ones are of half the size."""
    warm = sum(getattr(algorithm, "warm", False) for algorithm in algorithms)
    return min(threads, sets) * _STATES_A_THREAD + warm * sets / 2


def sizes(aggregate: Aggregate) -> Iterator[Measure]:
    """The `events` and `edges` of each time."""
    edges = [aggregate.edges]
    if not aggregate.sampling.sampled:
        lone = aggregate.edges < aggregate.events
        masks = (held.levels[held.piece.dst[held.rows] != NOBODY] if lone else held.levels for held in aggregate.held)
        edges = sum(map(count_lanes, masks), count_lanes(np.empty(0))).tolist()
    events = aggregate.log.count_before(np.minimum(aggregate.times, aggregate.sampling.before)).tolist()
    for time, read, held in zip(aggregate.times, events, edges, strict=False):
        yield Measure.exact(time, "events", read)
        yield Measure.exact(time, "edges", held)


@dataclass(frozen=True, eq=False)
class FrameAnalysis:
    """Each state in `warm`, which is by algorithm and set, is replaced as its set is done."""

    aggregate: Aggregate
    sets: range
    form: Form
    warm: dict[tuple[str, int], Warm]

    def blocks(self, steps: Sequence[Step]) -> Iterator[Any]:
        """As `Task` yields them. Whoever has the first set also tells what is about the whole frame."""
        if by_set := [step for step in steps if not step.whole]:
            yield from self._by_set(by_set)
        if self.sets[0] == 0:
            yield from sizes(self.aggregate)
            for step in steps:
                if step.whole:
                    yield from self._whole(step.algorithm)

    def _by_set(self, steps: Sequence[Step]) -> Iterator[Any]:
        aggregate, sets, algorithms = self.aggregate, self.sets, [step.algorithm for step in steps]
        states = states_in_use(algorithms, len(sets), cores())
        require_memory(aggregate.events * EDGE_BYTES + len(aggregate) * STATE_BYTES * states, "This analysis")
        wanted: set[Direction] = {algorithm.wanted_rows for algorithm in algorithms}
        direction = wanted.pop() if len(wanted) == 1 else "in"
        if len(sets) > 1:
            aggregate.layout(direction)

        def analyse(index: int) -> list[Any]:
            bulk = aggregate.bulk(index, direction)
            return [block for step in steps for block in self._one_set(step, bulk)]

        tallies: dict[str, Tally] = {}
        for blocks in in_threads(analyse, sets, len(sets)):
            while blocks:
                if not isinstance(block := blocks.pop(0), Tally):
                    yield block
                elif tallies.setdefault(block.algorithm.name, block) is not block:
                    tallies[block.algorithm.name].merge(block)
        if len(sets) < aggregate.sampling.sets:
            yield from tallies.values()
            return
        for blocks in in_threads(lambda tally: list(tally.finish()), tallies.values(), len(tallies)):
            yield from blocks

    def _one_set(self, step: Step, bulk: BulkSet) -> Iterator[Any]:
        """The values are summed at once, so that their memory serves the next algorithm."""
        aggregate, algorithm, key = self.aggregate, step.algorithm, (step.algorithm.name, bulk.index)
        outcome = algorithm.run(bulk, self.warm.pop(key).aligned(aggregate) if key in self.warm else None)
        if outcome.warm is not None:
            self.warm[key] = Warm.of(*key, aggregate.keys, outcome.warm)
        if not aggregate.sampling.sampled:
            yield from exact_measures(algorithm, aggregate.times, outcome.measures)
            if outcome.values is not None:
                yield rankings(algorithm, aggregate, bulk.present, outcome, self.form)
            return
        roster = self.form.roster(aggregate) if bulk.index == 0 else None
        tally = Tally(algorithm, aggregate.times[0], step.bounds, self.form, roster)
        tally.add(bulk.index, outcome)
        yield tally

    def _whole(self, algorithm: Algorithm) -> Iterator[Any]:
        aggregate, roster = self.aggregate, self.form.roster(self.aggregate)
        for time, (estimates, wanted, measures) in zip(aggregate.times, algorithm.whole(aggregate), strict=True):
            yield self.form.ranked(algorithm, time, estimates, roster if wanted is None else roster.where(wanted))
            yield from measures
