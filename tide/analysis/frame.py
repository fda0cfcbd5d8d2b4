"""Running some algorithms on one aggregate graph, with a thread for each bulk set."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm, FrameAlgorithm, LaneAlgorithm
from tide.analysis.frame_result import FrameResult
from tide.analysis.ranking import SortedVertices, TableOptions, rankings
from tide.analysis.results import Measure
from tide.engines.spilling import require_memory
from tide.engines.threads import cores, in_threads
from tide.graph.aggregate import EDGE_BYTES, Aggregate, Direction
from tide.graph.bulk import BulkSet, count_lanes
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY
from tide.graph.warm import WarmState, WarmStates
from tide.graph.weighted import WeightedGraph

STATE_BYTES = 64  # of one vertex in one bulk set
_STATES_A_THREAD = 4  # an iteration's state, its messages and two kinds of degree


def states_in_use(algorithms: Sequence[Algorithm], sets: float, threads: int) -> float:
    """How many states a task holds for each vertex. Warm ones are of half the size."""
    warm = sum(algorithm.warm for algorithm in algorithms)
    return min(threads, sets) * _STATES_A_THREAD + warm * sets / 2


def sizes(aggregate: Aggregate) -> Iterator[Measure]:
    """The `events` and `edges` of each time."""
    edges = [aggregate.edges]
    if not aggregate.sampling.sampled:
        lone = aggregate.edges < aggregate.events
        masks = (held.levels[held.piece.dst[held.rows] != NOBODY] if lone else held.levels for held in aggregate.held)
        edges = sum(map(count_lanes, masks), count_lanes(np.empty(0))).tolist()
    return _size_measures(aggregate.log, aggregate.sampling, aggregate.times, edges)


def analyse_frame(
    aggregate: Aggregate, sets: range, algorithms: Sequence[Algorithm], options: TableOptions, warm: WarmStates
) -> FrameResult:
    """Run the algorithms on some of the bulk sets. Each state in `warm` is replaced as its set is done.

    Whoever has the first set also gives what is about the whole frame. With all the sets, the result is finished.
    """
    sampling = aggregate.sampling
    whole = [one for one in algorithms if isinstance(one, FrameAlgorithm) and one.takes_frame(sampling)]
    whole = [one for one in whole if not (options.samples and one.has_samples and sampling.sampled)]
    by_set = [one for one in algorithms if one not in whole]
    result = _analyse_sets(aggregate, sets, by_set, options, warm) if by_set else FrameResult()
    if len(sets) == sampling.sets:
        result = result.finished()
    if sets[0] == 0:
        result.measures += sizes(aggregate)
        for algorithm in whole:
            for time, found in zip(aggregate.times, algorithm.run_frame(aggregate), strict=True):
                listed = None if found.listed is None else found.listed.astype(np.uint16)
                vertices = SortedVertices.of(aggregate).first_by(found.precedence)
                table = rankings(algorithm, (time,), found.estimates, vertices, options, listed)
                result.add(FrameResult([table], [*found.measures]))
    return result


def _analyse_sets(
    aggregate: Aggregate, sets: range, algorithms: Sequence[Algorithm], options: TableOptions, warm: WarmStates
) -> FrameResult:
    states = states_in_use(algorithms, len(sets), cores())
    require_memory(aggregate.events * EDGE_BYTES + len(aggregate) * STATE_BYTES * states, "This analysis")
    wanted: set[Direction] = {algorithm.wanted_rows for algorithm in algorithms}
    direction = wanted.pop() if len(wanted) == 1 else "in"
    if len(sets) > 1:
        aggregate.layout(direction)
    for algorithm in algorithms:
        algorithm.prepare(aggregate)

    def run_set(index: int) -> list[FrameResult]:
        bulk = BulkSet.of(aggregate, index, direction)
        return [_analyse_set(algorithm, bulk, options, warm) for algorithm in algorithms]

    result = FrameResult()
    for results in in_threads(run_set, sets, len(sets)):
        while results:
            result.add(results.pop(0))
    return result


def analyse_weighted(
    graph: WeightedGraph, algorithms: Sequence[LaneAlgorithm], options: TableOptions, warm: WarmStates
) -> FrameResult:
    """As `analyse_frame`, for one time under an unsampled decay."""
    aggregate, result = graph.aggregate, FrameResult()
    for algorithm in algorithms:
        result.add(_analyse_set(algorithm, graph, options, warm))
    result.measures += _size_measures(graph.edges.log, aggregate.sampling, aggregate.times, [graph.edge_count])
    return result


def _analyse_set(algorithm: Algorithm, bulk: Any, options: TableOptions, warm: WarmStates) -> FrameResult:
    """The values are summed at once, so that their memory serves the next algorithm."""
    aggregate, key = bulk.aggregate, (algorithm.name, bulk.index)
    outcome = algorithm.run(bulk, warm.pop(key).aligned(aggregate, len(bulk.sizes)) if key in warm else None)
    if outcome.warm is not None:
        warm[key] = WarmState.of(*key, aggregate.first_keys(len(outcome.warm)), outcome.warm)
    return FrameResult.of(algorithm, aggregate, bulk.index, bulk.present, outcome, options)


def _size_measures(log: Log, sampling: Sampling, times: tuple[int, ...], edges: list[int]) -> Iterator[Measure]:
    events = log.count_before(np.minimum(times, sampling.before)).tolist()
    for time, read, held in zip(times, events, edges, strict=False):
        yield Measure.exact(time, "events", read)
        yield Measure.exact(time, "edges", held)
