"""The by-set plan: each task gets the whole aggregate graph, some of the bulk sets and some of the times."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tide.analysis.algorithm import Algorithm
from tide.analysis.frame_result import FrameResult, Sink
from tide.analysis.ranking import TableOptions
from tide.analysis.scores import ScoreTables
from tide.engines import Parts
from tide.graph.log import Log
from tide.graph.views import View
from tide.graph.warm import WarmStart, WarmState, joined_states, states_of
from tide.notices import progress
from tide.plans.choice import Size, stretched
from tide.plans.task import Task

_MUCH = 1 / 3  # a task that needs this share of the log reads it all, which is quicker than being sent its part


def run_by_set(
    view: View,
    algorithms: Sequence[Algorithm],
    starts: Mapping[str, WarmStart],
    options: TableOptions,
    sink: Sink | None,
    stretches: int,
    groups: int,
) -> dict[str, tuple[ScoreTables, WarmStart]]:
    """Each task takes one of `stretches` of the times and one of `groups` of the sets."""
    sampling, names = view.sampling, [algorithm.name for algorithm in algorithms]
    tasks = [
        Task(tuple(algorithms), sampling, view.traits, options, frames, sets, ends=number == stretches)
        for number, frames in enumerate(stretched(sampling.frames(view.moments), stretches), 1)
        for sets in (range(group, sampling.sets, groups) for group in range(groups))
    ]
    given = _routed([starts[name] for name in names if name in starts], len(tasks), groups)
    local = not view.engine.spark
    built = view.aggregate if local and len(tasks) == 1 and not (view.is_history or sampling.unsampled) else None

    def work(index: int, blocks: Iterator[Log | WarmState]) -> Iterator[FrameResult | WarmState]:
        task, given = tasks[index], list(blocks)
        log = Log.merge([block for block in given if isinstance(block, Log)])
        warm = joined_states(block for block in given if isinstance(block, WarmState))
        del given
        with progress(f"{', '.join(names)} under {sampling.model.label}", len(task.frames) if local else 0) as tick:
            for block in task.run(log, warm, built, tick):
                yield block.through(sink) if groups == 1 and isinstance(block, FrameResult) else block

    description = f"{', '.join(names)} up to {view.clock.show(view.moments[-1])}"
    done = _shipped(view, algorithms, tasks, list(given)).map_parts(work)
    results, warm = done.split_by_type(FrameResult, WarmState, FrameResult.summary, description)
    summaries = [*results.notes]
    if groups > 1:
        finished = _merged(results, names, view.moments).map(lambda result: result.through(sink))
        results = finished.keep(FrameResult.summary, f"ranks of {description}")
        summaries += results.notes
    tables = results.flat_map(lambda result: result.tables)
    return {
        one.name: (ScoreTables.of(view, one, tables, summaries), WarmStart(one.name, warm, routed=stretches == 1))
        for one in algorithms
    }


def _shipped(
    view: View, algorithms: Sequence[Algorithm], tasks: list[Task], warm: list[Parts[WarmState]]
) -> Parts[Log | WarmState]:
    """For each task, its warm states and the part of each log that its times need."""
    if view.logs.count == len(tasks) == 1:
        return view.logs.beside(*warm)
    sampling, spans = view.sampling, [(task.frames[0][0], task.frames[-1][-1]) for task in tasks]
    closed_forms = any(algorithm.reads_log for algorithm in algorithms)

    def needed(log: Log, first: int, last: int) -> Log:
        part = replace(log, pieces=log.before(last), ids_in_use=0)
        return sampling.cut(part, first, closed_forms)

    def cut(index: int, blocks: Iterator[Log | WarmState]) -> Iterator[Log | WarmState]:
        return (needed(block, *spans[index]) if isinstance(block, Log) else block for block in blocks)

    def address(log: Log) -> Iterator[tuple[int, Log]]:
        for span in dict.fromkeys(spans):
            part = needed(log, *span)
            yield from ((index, part) for index, own in enumerate(spans) if own == span)

    if Size(view, algorithms).events(len(set(spans))) >= _MUCH * view.census.added:
        return view.logs.shared(len(tasks), *warm).map_parts(cut)
    return view.logs.flat_map(address).exchange(len(tasks)).beside(*warm)


def _routed(starts: Sequence[WarmStart], tasks: int, groups: int) -> Iterator[Parts[WarmState]]:
    """The warm states, in the partitions of the tasks that have the first times."""
    for states, routed in dict.fromkeys((start.states, start.routed) for start in starts):
        warm = states_of({start.name for start in starts if start.states is states}, states)
        in_place = routed and states.count == tasks == groups
        yield warm if in_place else warm.map(lambda state: (state.index % groups, state)).exchange(tasks)


def _merged(results: Parts[FrameResult], names: Sequence[str], times: Sequence[int]) -> Parts[FrameResult]:
    """Bring together the tallies of each algorithm and time, and finish them. The measures so far are left out."""
    places, count = {time: place for place, time in enumerate(times)}, results.count

    def address(result: FrameResult) -> Iterator[tuple[int, FrameResult]]:
        for (name, time), tally in result.tallies.items():
            yield (places[time] * len(names) + names.index(name)) % count, FrameResult(tallies={(name, time): tally})
        for table in result.tables:
            yield places[table.times[0]] % count, FrameResult([table])

    def finish(_: int, arrived: Iterator[FrameResult]) -> Iterator[FrameResult]:
        totals: dict[tuple[tuple[str, int], ...], FrameResult] = {}
        for result in arrived:
            if (key := tuple(result.tallies)) in totals:
                totals[key].add(result)
            else:
                totals[key] = result.copy()
        return (totals.pop(key).finished() for key in list(totals))

    return results.flat_map(address).exchange(count).map_parts(finish)
