"""The by-set plan: each task gets the whole aggregate graph, some of the bulk sets and some of the times."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from tide.analysis.algorithm import Algorithm
from tide.analysis.frame import Step
from tide.analysis.handover import Run, Sink, Start, is_warm, joined, small, sunk
from tide.analysis.plans import Size, stretched
from tide.analysis.tally import Form, Tally
from tide.analysis.task import Task
from tide.analysis.warm import Warm
from tide.engines import Parts
from tide.graph.log import Log
from tide.graph.views import Graph, View
from tide.notices import progress
from tide.results.blocks import Ranked

_MUCH = 1 / 3  # a task that needs this share of the log reads it all, which is quicker than being sent its part


def run_by_set(
    view: View,
    algorithms: Sequence[Algorithm],
    starts: Sequence[Start],
    form: Form,
    sink: Sink | None,
    stretches: int,
    groups: int,
) -> dict[str, Run]:
    """Each task takes one of `stretches` of the times and one of `groups` of the sets."""
    tasks = _tasks(view, algorithms, form, stretches, groups)
    inputs = _shipped(view, algorithms, tasks, list(_warm(starts, len(tasks), groups)))
    local = not view.engine.spark
    built = view.aggregate if local and len(tasks) == 1 and isinstance(view, Graph) else None
    names = ", ".join(algorithm.name for algorithm in algorithms)

    def work(index: int, blocks: Iterator[Any]) -> Iterator[Any]:
        task, given = tasks[index], list(blocks)
        log = Log.merge([block for block in given if isinstance(block, Log)])
        warm = joined(block for block in given if isinstance(block, Warm))
        del given
        with progress(f"{names} under {task.sampling.model.label}", len(task.frames) if local else 0) as tick:
            yield from sunk(task.run(log, map(warm.pop, list(warm)), built, tick), sink if groups == 1 else None)

    description = f"{names} up to {view.clock.show(view.moments[-1])}"
    done, warm = inputs.map_parts(work).split(lambda block: isinstance(block, Warm), 2, small, description)
    notes = list(done.notes)
    if groups > 1:
        done = _merged(done, algorithms, view.moments).map_parts(lambda _, blocks: sunk(blocks, sink))
        done = done.keep(small, f"ranks of {description}")
        notes += done.notes
    return {algorithm.name: Run(done, notes, Start(algorithm, warm, stretches == 1)) for algorithm in algorithms}


def _tasks(view: View, algorithms: Sequence[Algorithm], form: Form, stretches: int, groups: int) -> list[Task]:
    sampling = view.sampling
    steps = tuple(Step(algorithm, algorithm.bounds(view), algorithm.needs_whole(view)) for algorithm in algorithms)
    return [
        Task(steps, sampling, view.traits, form, frames, range(group, sampling.sets, groups), number == stretches)
        for number, frames in enumerate(stretched(sampling.frames(view.moments), stretches), 1)
        for group in range(groups)
    ]


def _shipped(view: View, algorithms: Sequence[Algorithm], tasks: list[Task], warm: list[Parts[Warm]]) -> Parts[Any]:
    """For each task, its warm states and the part of each log that its times need."""
    if view.logs.count == len(tasks) == 1:
        return view.logs.beside(*warm)
    sampling, spans = view.sampling, [(task.frames[0][0], task.frames[-1][-1]) for task in tasks]
    everything = any(algorithm.reads_log for algorithm in algorithms)

    def needed(log: Log, first: int, last: int) -> Log:
        part = replace(log, pieces=log.before(last), ids_in_use=0)
        return part if everything else sampling.cut(part, first)

    def cut(index: int, blocks: Iterator[Any]) -> Iterator[Any]:
        return (needed(block, *spans[index]) if isinstance(block, Log) else block for block in blocks)

    def address(log: Log) -> Iterator[tuple[int, Log]]:
        for span in dict.fromkeys(spans):
            part = needed(log, *span)
            yield from ((index, part) for index, own in enumerate(spans) if own == span)

    if Size(view, algorithms).events(len(set(spans))) >= _MUCH * view.census.added:
        return view.logs.shared(len(tasks), *warm).map_parts(cut)
    return view.logs.flat_map(address).exchange(len(tasks)).beside(*warm)


def _warm(starts: Sequence[Start], tasks: int, groups: int) -> Iterator[Parts[Warm]]:
    """The warm states, in the partitions of the tasks that have the first times."""
    for blocks, routed in dict.fromkeys((start.blocks, start.routed) for start in starts):
        names = {start.algorithm.name for start in starts if start.blocks is blocks}
        warm = blocks.filter(partial(is_warm, names))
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
        for first, *others in tallies.values():
            total = deepcopy(first, {id(fixed): fixed for fixed in (first.form, first.roster)})  # merging changes it
            yield from reduce(Tally.merge, others, total).finish()

    return blocks.flat_map(address).exchange(count).map_parts(finish)
