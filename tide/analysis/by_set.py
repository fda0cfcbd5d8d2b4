"""The by-set plan: each task gets the whole aggregate graph, some of the bulk sets and some of the times."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.analysis.tally import Form, Tally
from tide.analysis.task import Step, Task
from tide.analysis.warm import Warm
from tide.engines import Parts
from tide.graph.log import Log
from tide.graph.views import Graph, View
from tide.notices import progress
from tide.results.blocks import Measure, Ranked

Sink = Callable[[Ranked], Ranked | None]


@dataclass(frozen=True, eq=False)
class Start:
    """What a run hands on: the algorithm as it was run, and `blocks` among which are its `Warm` states.

    Set i is in partition `i % blocks.count` if they are `routed`.
    """

    algorithm: Algorithm
    blocks: Parts[Any]
    routed: bool = False


@dataclass(frozen=True, eq=False)
class Heading:
    """What the driver hears of a table."""

    name: str
    schema: pa.Schema


@dataclass(frozen=True, eq=False)
class Run:
    """The blocks that have the `Ranked` tables, the small blocks, and where the warm states are."""

    blocks: Parts[Any]
    notes: list[Any]
    warm: Parts[Any]
    routed: bool


def run_by_set(
    view: View, algorithms: Sequence[Algorithm], starts: Sequence[Start], form: Form, sink: Sink | None
) -> Run:
    tasks = _tasks(view, algorithms, form)
    groups = view.sampling.sets // len(tasks[0].sets)
    inputs = _shipped(view, tasks, any(algorithm.reads_log for algorithm in algorithms))
    inputs = inputs.beside(*_warm(starts, len(tasks), groups))
    local = not view.engine.spark
    built = view.aggregate if local and isinstance(view, Graph) else None
    names = ", ".join(algorithm.name for algorithm in algorithms)

    def work(index: int, blocks: Iterator[Any]) -> Iterator[Any]:
        task, given = tasks[index], list(blocks)
        log, warm = Log.merge([b for b in given if isinstance(b, Log)]), [b for b in given if isinstance(b, Warm)]
        del given
        with progress(f"{names} under {task.sampling.model.label}", len(task.frames) if local else 0) as tick:
            yield from _sunk(task.run(log, warm, built, tick), sink if groups == 1 else None)

    description = f"{names} up to {view.clock.show(view.moments[-1])}"
    done = inputs.map_parts(work).keep(_small, description)
    if groups == 1:
        return Run(done, list(done.notes), done, len(tasks) == 1)
    merged = _merged(done, algorithms, view.moments).map_parts(lambda _, blocks: _sunk(blocks, sink))
    merged = merged.keep(_small, f"ranking {description}")
    return Run(merged, [*done.notes, *merged.notes], done, len(tasks) == groups)


def _tasks(view: View, algorithms: Sequence[Algorithm], form: Form) -> list[Task]:
    """Split by time first, which repeats no work, and then by set."""
    sampling, slots = view.sampling, view.engine.slots
    steps = tuple(Step(algorithm, algorithm.bounds(view), algorithm.needs_whole(view)) for algorithm in algorithms)
    frames = sampling.frames(view.moments)
    stretches = max(1, min(slots, len(frames) // 2))
    groups = max(n for n in range(1, max(1, slots // stretches) + 1) if sampling.sets % n == 0)
    cuts = np.linspace(0, len(frames), stretches + 1).astype(int)
    return [
        Task(steps, sampling, view.traits, form, frames[a:b], range(group, sampling.sets, groups), b == len(frames))
        for a, b in pairwise(cuts)
        for group in range(groups)
    ]


def _shipped(view: View, tasks: Sequence[Task], everything: bool) -> Parts[Any]:
    """For each task, the part of each log that its times need."""
    if view.logs.count == len(tasks) == 1:
        return view.logs
    sampling, spans = view.sampling, [(task.frames[0][0], task.frames[-1][-1]) for task in tasks]

    def address(log: Log) -> Iterator[tuple[int, Log]]:
        for first, last in dict.fromkeys(spans):
            part = replace(log, pieces=log.before(last), ids_in_use=0)
            part = part if everything else sampling.forget(part, first, first)
            yield from ((index, part) for index, span in enumerate(spans) if span == (first, last))

    return view.logs.flat_map(address).exchange(len(tasks))


def _warm(starts: Sequence[Start], tasks: int, groups: int) -> Iterator[Parts[Warm]]:
    """The warm states, in the partitions of the tasks that have the first times."""
    for blocks, routed in dict.fromkeys((start.blocks, start.routed) for start in starts):
        names = {start.algorithm.name for start in starts if start.blocks is blocks}
        warm = blocks.flat_map(lambda block, names=names: [block] * (isinstance(block, Warm) and block.name in names))
        in_place = routed and blocks.count == tasks == groups
        yield warm if in_place else warm.map(lambda state: (state.index % groups, state)).exchange(tasks)


def _merged(blocks: Parts[Any], algorithms: Sequence[Algorithm], times: Sequence[int]) -> Parts[Any]:
    """Bring together the tallies of each algorithm and time, and finish them."""
    names, places, count = [a.name for a in algorithms], {time: i for i, time in enumerate(times)}, blocks.count

    def address(block: Any) -> Iterator[tuple[int, Any]]:
        if isinstance(block, Tally):
            yield (places[block.time] * len(names) + names.index(block.algorithm.name)) % count, block
        elif isinstance(block, Ranked):
            yield places[block.time] % count, block

    def finish(_: int, arrived: Iterator[Any]) -> Iterator[Any]:
        tallies: dict[tuple[str, int], list[Tally]] = {}
        for block in arrived:
            if isinstance(block, Tally):
                tallies.setdefault((block.algorithm.name, block.time), []).append(block)
            else:
                yield block
        for parts in tallies.values():
            yield from reduce(Tally.merge, parts).finish()

    return blocks.flat_map(address).exchange(count).map_parts(finish)


def _sunk(blocks: Iterator[Any], sink: Sink | None) -> Iterator[Any]:
    for block in blocks:
        if (block := sink(block) if sink and isinstance(block, Ranked) else block) is not None:
            yield block


def _small(block: Any) -> Any:
    if isinstance(block, Ranked):
        return Heading(block.name, block.table.schema)
    return block if isinstance(block, Measure | Algorithm) else None
