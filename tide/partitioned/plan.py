"""The by-block plan: each task has some of the vertices and edges, in all the bulk sets, and the driver leads them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm, Measures, Outcome
from tide.analysis.frame_result import FrameResult, ResultSummary, Sink
from tide.analysis.ranking import TableOptions
from tide.analysis.results import Measure, Ranked, Rankings
from tide.analysis.scores import ScoreTables
from tide.engines import Parts
from tide.graph.aggregate import Direction
from tide.graph.vertices import Vertices
from tide.graph.views import View
from tide.graph.warm import WarmStart, WarmState, joined_states, states_of
from tide.kernels.lanes import LANES, rows
from tide.partitioned.block import PartitionVertices
from tide.partitioned.division import Division, divide, owners
from tide.partitioned.layout import groups
from tide.partitioned.protocol import run_partitioned
from tide.partitioned.sets import PartitionedFrame, PartitionedSets, PartitionedValues
from tide.partitioned.sorting import Order, merged
from tide.partitioned.supersteps import Supersteps
from tide.programs.starting import iterate

WAVE = 8  # the bulk sets that share blocks and supersteps, so that memory does not grow with the samples


iterate.register(PartitionedSets, Supersteps)


def run_by_block(
    view: View,
    algorithms: Sequence[Algorithm],
    starts: Mapping[str, WarmStart],
    options: TableOptions,
    sink: Sink | None,
    count: int,
) -> dict[str, tuple[ScoreTables, WarmStart]]:
    """Divide each frame into `count` blocks, and run the algorithms on them one after another."""
    sampling, sizes = view.sampling, []
    inherited = {one.name: _divided(starts[one.name], count) for one in algorithms if one.name in starts}
    runs = [_BlockRun(view, algorithm, options, sink, inherited.get(algorithm.name)) for algorithm in algorithms]
    for times in sampling.frames(view.moments):
        graph = f"the graph at {view.clock.show(times[-1])}"
        division, measures = divide(view.logs, sampling, times, view.traits, count, f"hubs of {graph}")
        sizes += measures
        for first in range(0, sampling.sets, WAVE):
            frame = PartitionedFrame(view.logs, replace(division, sets=division.sets[first : first + WAVE]), graph)
            for run in runs:
                run.analyse(frame)
    return {run.algorithm.name: run.result(sizes) for run in runs}


@dataclass(eq=False)
class _BlockRun:
    """One algorithm on its way through the frames, and through the waves of sets in each."""

    view: View
    algorithm: Algorithm
    options: TableOptions
    sink: Sink | None
    inherited: Parts[WarmState] | None
    warm: dict[range, Parts[WarmState]] = field(default_factory=dict)  # what each wave left
    tables: list[Parts[FrameResult]] = field(default_factory=list)  # of each frame that is done
    summaries: list[ResultSummary] = field(default_factory=list)
    tallies: Parts[FrameResult] | None = None  # the blocks' own, from the earlier waves of this frame
    measured: FrameResult = field(default_factory=FrameResult)  # the measures of those waves

    def analyse(self, frame: PartitionedFrame) -> None:
        division, algorithm, sink = frame.division, self.algorithm, self.sink
        description = f"{algorithm.name} at {self.view.clock.show(frame.times[-1])}"
        sets = PartitionedSets(frame, description, 1.0 if division.weighted else None)
        states = self.warm.pop(division.sets, self.inherited) if algorithm.warm else None
        found = run_partitioned(algorithm, sets, _by_set(states, frame, algorithm.wanted_rows), self.options.samples)
        self._measure(division, found.measures)

        inputs = frame.layout().members.beside(found.outcomes, *([self.tallies] if self.tallies else []))
        done, order = (
            inputs.map_parts(partial(_tabulate, algorithm, division, self.options)),
            Order(algorithm.ascending),
        )
        results, warm = done.split_by_type(
            FrameResult, WarmState, lambda result: order.marks(_tables_in(result)), f"tables of {description}"
        )
        if algorithm.warm:
            self.warm[division.sets] = warm
        self.tallies = None if division.has_last_set else results
        if division.has_last_set:
            runs = merged(results.flat_map(_tables_in), results.notes, order, self.options.keep)
            ranked = runs.map(lambda run: FrameResult([Rankings.of([run])]).through(sink))
            self.tables.append(ranked.keep(FrameResult.summary, f"ranks of {description}"))
            self.summaries += [*self.tables[-1].notes, self.measured.finished().summary()]
            self.measured = FrameResult()

    def result(self, sizes: list[Measure]) -> tuple[ScoreTables, WarmStart]:
        tables = self.tables[0].beside(*self.tables[1:]).flat_map(lambda result: result.tables)
        scores = ScoreTables.of(self.view, self.algorithm, tables, [*self.summaries, ResultSummary(sizes, {})])
        first, *others = self.warm.values() or [self.view.engine.distribute([])]
        warm = WarmStart(self.algorithm.name, first.beside(*others), divided=bool(self.warm))
        return replace(scores, in_runs=True), warm

    def _measure(self, division: Division, measures: Measures) -> None:
        nobody, present = division.edgeless(Vertices.empty()), np.empty(0, np.uint16)
        for place, index in enumerate(division.sets):
            lanes = {name: np.broadcast_to(v, (len(division.sets), LANES))[place] for name, v in measures.items()}
            self.measured.add(
                FrameResult.of(self.algorithm, nobody, index, present, Outcome(None, lanes), self.options)
            )


def _tabulate(
    algorithm: Algorithm, division: Division, options: TableOptions, _: int, blocks: Iterator[Any]
) -> Iterator[FrameResult | WarmState]:
    """From a block's outcomes to its warm states and its own result, which is finished after the last set."""
    members: PartitionVertices = next(blocks)
    outcomes: list[Outcome[np.ndarray]] = next(blocks)
    aggregate, result = division.edgeless(members.vertices), next(blocks, FrameResult()).copy()
    for index, present, outcome in zip(division.sets, members.present, outcomes, strict=True):
        result.add(FrameResult.of(algorithm, aggregate, index, present, outcome, options))
        if outcome.warm is not None:
            yield WarmState.of(algorithm.name, index, members.keys, outcome.warm)
    yield result.finished() if division.has_last_set else result


def _tables_in(result: FrameResult) -> list[Ranked]:
    return [ranked for rankings in result.tables for ranked in rankings.by_time()]


def _divided(start: WarmStart, count: int) -> Parts[WarmState]:
    """An algorithm's warm states, with each vertex in the partition of its block."""
    states = states_of({start.name}, start.states)
    if start.divided and states.count == count:
        return states

    def address(warm: WarmState) -> Iterator[tuple[int, WarmState]]:
        for target, own in enumerate(groups(owners(warm.keys, count), count)):
            yield target, replace(warm, keys=warm.keys[own], state=warm.state[own])

    return states.flat_map(address).exchange(count)


def _by_set(states: Parts[WarmState] | None, frame: PartitionedFrame, direction: Direction) -> PartitionedValues | None:
    """Each block's warm state in each of the frame's sets, with zeros where it has none."""
    division = frame.division

    def align(given: tuple[PartitionVertices, list[WarmState]]) -> list[np.ndarray]:
        aggregate, wanted = (
            division.edgeless(given[0].vertices),
            (one for one in given[1] if one.index in division.sets),
        )
        found = {index: warm.aligned(aggregate) for (_, index), warm in joined_states(wanted).items()}
        return [found[i] if i in found else rows(len(aggregate), zeroed=True) for i in division.sets]

    return PartitionedValues(frame.layout(direction).members.with_blocks(states).map(align)) if states else None
