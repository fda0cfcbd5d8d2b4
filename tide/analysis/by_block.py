"""The by-block plan: each task has some of the vertices and edges, in all the bulk sets, and the driver leads them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm, Outcome
from tide.analysis.blocks.division import Division, Residents, divide, owners
from tide.analysis.blocks.layout import groups
from tide.analysis.blocks.sets import BlockSets, DividedFrame, Scattered
from tide.analysis.blocks.sorting import Order, merged
from tide.analysis.exact import exact_measures, rankings
from tide.analysis.handover import Run, Sink, Start, is_warm, joined, small, sunk
from tide.analysis.tally import Form, Tally
from tide.analysis.warm import Warm
from tide.engines import Parts
from tide.events.ids import TEXT
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.results.blocks import Measure, Ranked, ranked_in
from tide.results.estimates import Estimates

WAVE = 8  # the bulk sets that share blocks and supersteps, so that memory does not grow with the samples


def run_by_block(
    view: View, algorithms: Sequence[Algorithm], starts: Sequence[Start], form: Form, sink: Sink | None, count: int
) -> dict[str, Run]:
    sampling, given = view.sampling, {start.algorithm.name: _divided(start, count) for start in starts}
    courses = [_Course(view, algorithm, form, sink, given.get(algorithm.name)) for algorithm in algorithms]
    sizes = []
    for times in sampling.frames(view.moments):
        graph = f"the graph at {view.clock.show(times[-1])}"
        division, measures = divide(view.logs, sampling, times, view.traits, count, f"hubs of {graph}")
        sizes += measures
        for first in range(0, sampling.sets, WAVE):
            frame = DividedFrame(view.logs, replace(division, sets=division.sets[first : first + WAVE]), graph)
            for course in courses:
                course.analyse(frame)
    nothing: Parts[Any] = view.engine.distribute([])
    return {course.algorithm.name: course.result(sizes, nothing) for course in courses}


@dataclass(eq=False)
class _Course:
    """One algorithm through the frames and their waves of sets. `warm` has the states that each wave left."""

    view: View
    algorithm: Algorithm
    form: Form
    sink: Sink | None
    inherited: Parts[Warm] | None
    warm: dict[range, Parts[Warm]] = field(default_factory=dict)
    tables: list[Parts[Ranked]] = field(default_factory=list)
    notes: list[Any] = field(default_factory=list)
    tallies: Parts[Tally] | None = None
    measures: Tally | None = None

    def analyse(self, frame: DividedFrame) -> None:
        division, asked = frame.division, self.algorithm
        description = f"{asked.name} at {self.view.clock.show(frame.times[-1])}"
        bulk: Any = BlockSets(frame, description, 1.0 if frame.traits.weighted else None)
        stand_in: Any = asked.for_blocks()
        outcome = stand_in.run(bulk, _start(self.warm.pop(division.sets, self.inherited), division.sets))
        self._measure(frame, outcome)

        arrays = list(dict.fromkeys(filter(None, (outcome.values, outcome.warm, *outcome.columns.values()))))
        places = {id(array): place for place, array in enumerate(arrays)}
        recipe = Outcome(
            places[id(outcome.values)],  # type: ignore[arg-type]
            columns={name: places[id(array)] for name, array in outcome.columns.items()},  # type: ignore[misc]
            warm=places.get(id(outcome.warm)),  # type: ignore[arg-type]
            unit=outcome.unit,
        )
        texts = asked.vertex_columns if self.form.text_ids else ()
        whole = asked.needs_whole(self.view)
        finishing = _Finishing(stand_in, asked.bounds(self.view), whole, self.form, division, recipe, texts)
        inputs = [array.parts for array in arrays] + ([self.tallies] if self.tallies else [])
        done, order = frame.layout().rolls.beside(*inputs).map_parts(finishing), Order(asked.ascending)
        results, warm = done.split(lambda block: isinstance(block, Warm), 2, order.marks, f"tables of {description}")
        if outcome.warm is not None:
            self.warm[division.sets] = warm
        self.tallies = None if finishing.last else results
        if finishing.last:
            sink = self.sink
            ranked = merged(results, order, self.form.keep).map_parts(lambda _, blocks: sunk(blocks, sink))
            self.tables.append(ranked.keep(small, f"ranks of {description}"))
            self.notes += self.tables[-1].notes

    def result(self, sizes: list[Measure], nothing: Parts[Any]) -> Run:
        first, *others = self.warm.values() or [nothing]
        start = Start(self.algorithm, first.beside(*others), divided=bool(self.warm))
        return Run(self.tables[0].beside(*self.tables[1:]), self.notes + sizes, start)

    def _measure(self, frame: DividedFrame, outcome: Outcome) -> None:
        sets, time = frame.division.sets, frame.times[0]
        if sets[0] == 0:
            self.measures = Tally(self.algorithm, time, (0, 0), self.form, None)
        assert self.measures
        for place, index in enumerate(sets):
            lanes = {name: np.broadcast_to(v, (len(sets), LANES))[place] for name, v in outcome.measures.items()}
            if frame.sampling.sampled:
                self.measures.add(index, Outcome(None, lanes))
            else:
                self.notes += exact_measures(self.algorithm, frame.times, lanes)
        if sets.stop == frame.sampling.sets:
            self.notes += self.measures.summary()


@dataclass(frozen=True, eq=False)
class _Finishing:
    """From a block's values to its warm states and its own ranked tables, or to a tally if more sets are to come.

    `recipe` has, in place of each array, its place among the block's inputs. Values that are `whole` are exact.
    """

    algorithm: Algorithm
    bounds: tuple[float, float]
    whole: bool
    form: Form
    division: Division
    recipe: Any
    texts: tuple[str, ...]

    @property
    def last(self) -> bool:
        return self.division.sets.stop == self.division.sampling.sets

    def __call__(self, _: int, blocks: Iterator[Any]) -> Iterator[Any]:
        (roll, *inputs), algorithm, recipe, time = blocks, self.algorithm, self.recipe, self.division.times[0]
        residents = Residents(roll.vertices, self.division)
        tally = Tally(algorithm, time, self.bounds, self.form, self.form.roster(residents) if self.last else None)
        if self.whole:
            if tally.roster:
                yield self.form.ranked(algorithm, time, Estimates.exact(inputs[recipe.values][0]), tally.roster)
            return
        for place, (index, present) in enumerate(zip(self.division.sets, roll.present, strict=True)):
            values = inputs[recipe.values][place]
            values = algorithm.shown(values, present) if hasattr(algorithm, "shown") else values
            columns = {name: inputs[where][place] for name, where in recipe.columns.items()}
            outcome = Outcome(values, columns=columns, unit=recipe.unit)
            if self.division.sampling.sampled:
                tally.add(index, outcome)
            else:
                yield from map(self._texts, ranked_in(rankings(algorithm, residents, present, outcome, self.form)))
            if recipe.warm is not None:
                yield Warm.of(algorithm.name, index, roll.keys, inputs[recipe.warm][place])
        if isinstance(inputs[-1], Tally):
            tally.merge(inputs[-1])
        yield from tally.finish() if self.last else [tally]

    def _texts(self, block: Any) -> Ranked:
        table = block.table
        for name in self.texts:
            table = table.set_column(table.column_names.index(name), name, table[name].cast(TEXT))
        return replace(block, table=table)


def _divided(start: Start, count: int) -> Parts[Warm]:
    """An algorithm's warm states, with each vertex in the partition of its block."""
    states = start.blocks.filter(partial(is_warm, {start.algorithm.name}))
    if start.divided and states.count == count:
        return states

    def address(warm: Warm) -> Iterator[tuple[int, Warm]]:
        for target, rows in enumerate(groups(owners(warm.keys, count), count)):
            yield target, replace(warm, keys=warm.keys[rows], state=warm.state[rows])

    return states.flat_map(address).exchange(count)


def _start(states: Parts[Warm] | None, sets: range) -> Scattered | None:
    def by_set(_: int, blocks: Iterator[Warm]) -> Iterator[list[Warm | None]]:
        found = {index: warm for (_, index), warm in joined(warm for warm in blocks if warm.index in sets).items()}
        yield [found.get(index) for index in sets]

    return Scattered(states.map_parts(by_set)) if states else None
