"""Choosing between the plans, from what the driver knows of the graph's size and of the executors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tide.analysis.algorithm import Algorithm
from tide.analysis.frame import STATE_BYTES, states_in_use
from tide.errors import InputError
from tide.graph.sampling import NEGLIGIBLE
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.models import Decay
from tide.notices import inform
from tide.partitioned.plan import WAVE
from tide.partitioned.protocol import reads_both_ways, runs_by_block

# A task's peak bytes, as docs/sizing.md measures them. A weight adds a share to each figure for events and edges.
_EVENT, _EDGE, _VERTEX, _WEIGHT = 36, 34, 500, 0.6
_BLOCK_EDGE, _BLOCK_STATES = 80, 5
_LARGEST_BLOCK = 4 << 30  # in a task, which keeps what it stores far below 2 GB
_SPARE_CORES = 16  # blocks take about so many times the work of sets
_WORTH_A_CORE = 1_000_000  # edges
_PROBES = 16


@dataclass(frozen=True)
class Plan:
    """The algorithms that run in `blocks`; and the others, on `stretches` of the times by `groups` of the sets."""

    by_block: frozenset[str]
    blocks: int
    stretches: int
    groups: int


def require_plan(plan: str) -> None:
    if plan not in ("auto", "set", "block"):
        raise InputError(f"--plan must be auto, set or block, not {plan!r}.")


def choose(view: View, algorithms: Sequence[Algorithm]) -> Plan:
    """Say what was chosen, or that an algorithm cannot fit."""
    require_plan(view.plan)
    engine, size = view.engine, Size(view, algorithms)
    memory, slots = engine.memory, engine.slots
    if math.isinf(memory) and view.plan != "block":
        return Plan(frozenset(), 0, *split(view))
    stretches, groups = size.fitting_split(memory)
    needed, blocks = size.by_set(stretches, groups), size.fitting_blocks(memory)
    spare = slots >= _SPARE_CORES * stretches * groups and size.edges >= _WORTH_A_CORE * _SPARE_CORES
    wanted = view.plan == "block" or (view.plan == "auto" and (needed > memory or spare))
    by_block = [algorithm.name for algorithm in algorithms if wanted and runs_by_block(algorithm)]
    by_set = [algorithm.name for algorithm in algorithms if algorithm.name not in by_block]
    figures = f"about {size.edges:,.0f} edges need {needed / 1e9:.2g} GB in one task, which has {memory / 1e9:.2g} GB"
    if by_set and needed > memory and view.plan != "set":
        raise InputError(
            f"{' and '.join(by_set)} cannot be split into blocks, and will not fit: {figures}. Give tasks more memory "
            "(spark.executor.pyspark.memory, or spark.task.cpus), use a shorter half-life or window, or try --plan set."
        )
    chosen = [f"{', '.join(by_block)} by block, in {blocks} blocks"] * bool(by_block)
    chosen += [f"{', '.join(by_set)} by set, in {stretches * groups} tasks"] * bool(by_set)
    inform(f"Plan: {'; '.join(chosen)}, {slots} at a time ({figures}).")
    return Plan(frozenset(by_block), blocks, stretches, groups)


def split(view: View, stretches: int = 1) -> tuple[int, int]:
    """Fill the slots by time first, which repeats no work, and then by set. There are at least `stretches`."""
    slots, sets = view.engine.slots, view.sampling.sets
    stretches = max(stretches, min(slots, view.sampling.most_stretches(len(view.sampling.frames(view.moments)))))
    return stretches, max(n for n in range(1, max(1, slots // stretches) + 1) if sets % n == 0)


def stretched(frames: Sequence[tuple[int, ...]], stretches: int) -> list[Sequence[tuple[int, ...]]]:
    return [frames[a:b] for a, b in pairwise(np.linspace(0, len(frames), stretches + 1).astype(int))]


class Size:
    """Estimates of the largest aggregate graph of a view, and of the bytes that a task needs for it."""

    def __init__(self, view: View, algorithms: Sequence[Algorithm]) -> None:
        self.view, self.algorithms, self.frames = view, algorithms, view.sampling.frames(view.moments)
        self._per_edge = 1 + _WEIGHT * view.traits.weighted

    @cached_property
    def edges(self) -> float:
        census, clock, frames = self.view.census, self.view.clock, self.frames
        busiest = [clock.start(int(batch) + 1) for batch in census.batches[np.argsort(census.counts)[-_PROBES:]]]
        places = np.searchsorted([times[-1] for times in frames], busiest).clip(max=len(frames) - 1)
        places = np.union1d(places, np.linspace(0, len(frames) - 1, _PROBES).astype(int))
        return max(self._held(frames[place]) for place in places)

    @property
    def vertices(self) -> float:
        return min(self.view.census.vertices, 2 * self.edges)

    def events(self, stretches: int) -> float:
        """The most that one task needs of the log."""
        census, clock = self.view.census, self.view.clock
        batches, before = census.batches, np.append(0, np.cumsum(census.counts))
        ends = [(frames[0][-1], frames[-1][-1]) for frames in stretched(self.frames, stretches)]
        first, last = before[batches.searchsorted([[clock.batch(time - 1) for time in two] for two in ends], "right")].T
        model = self.view.model
        if isinstance(model, Decay) and model.sampled and any(one.reads_log for one in self.algorithms):
            age = model.age_below(NEGLIGIBLE, clock)
            oldest = [
                0 if age is None else before[batches.searchsorted(clock.batch(time - 1) - age)] for time, _ in ends
            ]
            return (last - oldest).max()
        return self.edges + (last - first).max()

    def by_set(self, stretches: int, groups: int) -> float:
        view = self.view
        states = states_in_use(self.algorithms, view.sampling.sets / groups, view.engine.threads)
        edges = self._per_edge * (_EVENT * self.events(stretches) + _EDGE * self.edges * (2 - view.traits.directed))
        return edges + self.vertices * (_VERTEX + STATE_BYTES * states)

    def by_block(self, blocks: int) -> float:
        both = not self.view.traits.directed or any(map(reads_both_ways, self.algorithms))
        edges, sets = self.edges * (1 + both) / blocks, min(WAVE, self.view.sampling.sets)
        ghosts = min(self.vertices, edges / 2)
        states = STATE_BYTES * (sets * _BLOCK_STATES * self.vertices / blocks + (1 + sets / 2) * ghosts)
        return max(self._per_edge * _BLOCK_EDGE * edges, self._per_edge * (4 + 2 * sets) * edges + states)

    def fitting_split(self, memory: float) -> tuple[int, int]:
        """More stretches than slots, if that is what it takes for a task to hold the events of one."""
        first = found = split(self.view)
        while self.by_set(*found) > memory and found[0] < len(self.frames):
            found = split(self.view, min(2 * found[0], len(self.frames)))
        return found if self.by_set(*found) <= memory else first

    def fitting_blocks(self, memory: float) -> int:
        """As few as fit and fill the slots, since each block that reads a vertex is sent its state."""
        slots = self.view.engine.slots
        blocks = max(2, min(slots, max(4, int(self.edges / _WORTH_A_CORE))))
        while self.by_block(blocks) > min(memory, _LARGEST_BLOCK) and blocks < self.edges / _WORTH_A_CORE * 16:
            blocks += 1 if blocks < slots else slots
        return blocks

    def _held(self, times: tuple[int, ...]) -> float:
        """The expected events in some lane of a frame."""
        sampling, clock, census = self.view.sampling, self.view.clock, self.view.census
        newest, reach = clock.batch(times[-1] - 1), sampling.reach(times[0])
        oldest = clock.batch(max(reach, clock.start(int(census.batches.min(initial=newest)))))
        inside = slice(*census.batches.searchsorted([oldest, newest + 1]))
        if not (isinstance(sampling.model, Decay) and sampling.sampled):
            return float(census.counts[inside].sum())
        in_set = np.minimum(1, LANES * sampling.model.chance(newest - census.batches[inside], clock))
        return float(census.counts[inside] @ (1 - (1 - in_set) ** sampling.sets))
