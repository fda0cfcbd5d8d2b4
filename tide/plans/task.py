"""What one task does: some bulk sets, through a run of times, keeping its warm state from each to the next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import cast

import numpy as np

from tide.analysis.algorithm import Algorithm, FrameAlgorithm, LaneAlgorithm
from tide.analysis.frame import analyse_frame, analyse_weighted
from tide.analysis.frame_result import FrameResult
from tide.analysis.ranking import TableOptions
from tide.engines.threads import cores, side_by_side
from tide.events.table import Traits
from tide.graph.aggregate import Aggregate
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.warm import WarmState, WarmStates
from tide.graph.weighted import WeightedGraph

_TINY = 100_000  # an exact frame of fewer events is mostly Python, for which threads would only contend
_FEW_TIMES, _BEYOND_CACHE = 2, 1 << 18  # the second is in vertices, whose 16 lanes no longer fit the cache
_SMALL = 4_000_000  # events in the largest frame of which each thread may have one of its own


@dataclass(frozen=True, eq=False)
class Task:
    """It yields the result of each frame and then, if it `ends` the view, its warm states."""

    algorithms: tuple[Algorithm, ...]
    sampling: Sampling
    traits: Traits
    options: TableOptions
    frames: Sequence[tuple[int, ...]]
    sets: range
    ends: bool

    def run(
        self, log: Log, warm: WarmStates, built: Aggregate | None = None, tick: Callable[[], None] | None = None
    ) -> Iterator[FrameResult | WarmState]:
        """Threads take a bulk set each. Small frames have too much Python around their sets, so there each thread
        takes a stretch of the times. The states in `warm` are used up."""
        small = (0 if self.sampling.sampled else _TINY) <= self._largest_frame(log) <= _SMALL
        stretches = min(cores(), self.sampling.most_stretches(len(self.frames))) if small else 1
        if stretches <= 1:
            walks = [self._walk(log, self.frames, warm, self.ends, built)]
        else:
            cuts = np.linspace(0, len(self.frames), stretches + 1).astype(int)
            walks = [
                self._walk(log, self.frames[a:b], warm if a == 0 else {}, self.ends and b == len(self.frames), None)
                for a, b in pairwise(cuts)
            ]
        for blocks in side_by_side(walks):
            yield from blocks
            if tick:
                tick()

    def _largest_frame(self, log: Log) -> int:
        """A bound on it, from the events inside the horizon at a few times."""
        frames = [*self.frames[:: 1 + len(self.frames) // 16], self.frames[-1]]
        spans = [(self.sampling.model.horizon(self.sampling.clock, times[0]), times[-1]) for times in frames]
        starts, stops = np.transpose(spans)
        return int((log.count_before(stops) - log.count_before(starts)).max())

    def _walk(
        self, log: Log, frames: Sequence[tuple[int, ...]], warm: WarmStates, ends: bool, built: Aggregate | None
    ) -> Iterator[list[FrameResult | WarmState]]:
        """What each frame gives, in turn."""
        for times in frames:
            if self._suits_vectors(log, times):
                result = FrameResult()
                for time in times:
                    graph = WeightedGraph.of(log, self.sampling, time, self.traits)
                    result.add(
                        analyse_weighted(graph, cast(Sequence[LaneAlgorithm], self.algorithms), self.options, warm)
                    )
            else:
                aggregate = built if built is not None else Aggregate(log, self.sampling, times, self.traits)
                result = analyse_frame(aggregate, self.sets, self.algorithms, self.options, warm)
                del aggregate
            yield [result, *(warm.values() if ends and times == frames[-1] else ())]

    def _suits_vectors(self, log: Log, times: tuple[int, ...]) -> bool:
        """Whether an unsampled frame is better taken one time after another than laid out with a lane for each."""
        sampling, vertices = self.sampling, len(log.vertices)
        if not sampling.unsampled or (len(times) > _FEW_TIMES and vertices < _BEYOND_CACHE):
            return False
        by_frame = any(isinstance(one, FrameAlgorithm) and one.takes_frame(sampling) for one in self.algorithms)
        before, after = log.count_before(np.array([sampling.reach(times[0]), times[0]]))
        in_lanes = all(isinstance(one, LaneAlgorithm) for one in self.algorithms)
        return in_lanes and not by_frame and after - before >= vertices / 4  # a vector has all the vertices of the log
