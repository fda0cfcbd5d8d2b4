"""What one task does: some bulk sets, through a run of times, keeping its warm state from each to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from tide.analysis.algorithm import Algorithm
from tide.analysis.frame import analyse_frame
from tide.analysis.frame_result import FrameResult
from tide.analysis.ranking import TableOptions
from tide.engines.threads import cores, side_by_side
from tide.events.table import Traits
from tide.graph.aggregate import Aggregate
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.warm import WarmState, WarmStates

_TINY = 100_000  # an exact frame of fewer events is mostly Python, for which threads would only contend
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
            aggregate = built if built is not None else Aggregate(log, self.sampling, times, self.traits)
            result = analyse_frame(aggregate, self.sets, self.algorithms, self.options, warm)
            del aggregate
            yield [result, *(warm.values() if ends and times == frames[-1] else ())]
