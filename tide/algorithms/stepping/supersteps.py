"""Driving a vertex program over blocks. A superstep is one job: every block hears, steps all its sets, and sends."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tide.algorithms.blame import user_code
from tide.algorithms.program import VertexProgram
from tide.algorithms.stepping import stragglers
from tide.algorithms.stepping.excerpts import BlockIteration, Excerpt, Standing, linked_weights
from tide.algorithms.stepping.iteration import Iteration
from tide.analysis.blocks.block import Block, Changes, Roll, squeezed
from tide.analysis.blocks.division import Division, Residents
from tide.analysis.blocks.layout import groups
from tide.analysis.blocks.sets import BlockSets, Scattered
from tide.analysis.warm import Warm
from tide.engines import Parts
from tide.graph.bulk import BulkSet
from tide.graph.vertices import Vertices
from tide.kernels.blocks import expand
from tide.kernels.lanes import LANES, identity, rows

_LOCAL_STEPS = {False: 2, True: 8}  # between exchanges, for a sum and for a program that settles exactly
_COMBINE = {"sum": np.add, "min": np.minimum, "max": np.maximum}


class Supersteps(Iteration):
    """As `Iteration`, with a row of `mass` and `pooled` for each set, and a `state` that stays in the blocks."""

    def __init__(
        self,
        program: VertexProgram,
        bulk: Any,
        start: Scattered | None = None,
        dtype: Any = None,
        lane_values: Any = 0.0,
    ) -> None:
        self._lane_values = np.broadcast_to(lane_values, bulk.sizes.shape)
        self.program, self.bulk, self._sets = program, bulk, bulk
        dtype = np.dtype(dtype or program.precision(bulk))
        self._exact = dtype.kind == "i" or program.combine != "sum"
        self._noise = 4 * float(np.finfo(np.float32 if dtype == np.float32 else np.float64).eps)
        self.steps, self.change, self.ratio = 0, math.inf, math.inf
        division, layout = bulk.aggregate.division, bulk.layout
        if "id" in program.code.reads and bulk.order is None and not division.traits.integer_ids:
            _check_ids(program, layout.rolls, division)
        self._fixed = layout.rolls.beside(layout.blocks, _given(program, bulk))
        self._task = _Superstep(program, dtype, division, bulk.changes, self._exact)
        self.mass, self._before = np.zeros((len(division.sets), LANES)), np.full((len(division.sets), LANES), np.nan)
        self._run(self._before, [] if start is None else [start.parts])

    def copy_of_state(self) -> Any:
        return self.state  # which nothing changes in place

    def step(self, pooled: np.ndarray | None = None) -> None:
        self.steps, before = self.steps + 1, self.change
        self.change = self._run(self.pooled if pooled is None else pooled, self._inputs)
        self.ratio = self.change / before if 0 < before < math.inf else math.inf

    def settle_stragglers(self, change: float | None = None) -> None:
        """Every superstep does."""

    def _run(self, pooled: np.ndarray, inputs: list[Parts[Any]]) -> float:
        bulk: BlockSets = self._sets
        lanes: Any = zip(bulk.sizes, self.mass, self._before, pooled, self._lane_values, strict=True)
        standings = tuple(Standing(self.allowed_change, *sums) for sums in lanes)
        task = replace(self._task, standings=standings, first=not self.steps)
        home, letters = (
            self._fixed.beside(*inputs).map_parts(task).post(_report, f"{bulk.description}, superstep {self.steps}")
        )
        states = home.filter(lambda block: not isinstance(block, _Report))
        self._inputs, self._before = [states, letters], pooled
        self.state: Any = Scattered(states, task.dtype)
        self.mass, self.pooled = np.sum([report.sums for report in home.notes], axis=0).swapaxes(0, 1)
        self.moving: Any = range(sum(report.moving for report in home.notes) // len(standings))
        return max(report.change for report in home.notes)


@dataclass(frozen=True, eq=False)
class _Report:
    """A block's mass and pooled sum in each set, its greatest change, and how many of its rows moved in all sets."""

    sums: list[tuple[np.ndarray, np.ndarray]]
    change: float
    moving: int


def _report(block: Any) -> _Report | None:
    return block if isinstance(block, _Report) else None


@dataclass(frozen=True, eq=False)
class _Letter:
    """What one block tells another in one set: its ghosts' messages, its hubs' combined ones, and of stragglers."""

    place: int
    ghosts: np.ndarray
    hubs: np.ndarray
    slowest: np.ndarray
    description: stragglers.Description | None


@dataclass(frozen=True, eq=False)
class _Degrees:
    """Degrees are read at every superstep, and most are small whole numbers. The others are listed apart."""

    small: np.ndarray
    places: np.ndarray
    others: np.ndarray

    @classmethod
    def of(cls, degrees: np.ndarray) -> _Degrees | np.ndarray:
        with np.errstate(invalid="ignore"):
            small = degrees.astype(np.uint8)
        places = np.flatnonzero(small != degrees)
        return cls(small, places, degrees.ravel()[places]) if len(places) < degrees.size / 8 else degrees

    def astype(self, dtype: Any, copy: bool) -> np.ndarray:
        degrees = self.small.astype(dtype)
        degrees.ravel()[self.places] = self.others
        return degrees


@dataclass(frozen=True, eq=False)
class _Superstep:
    """The task of one block. The `first` takes no step: it only sends what the starting state does."""

    program: VertexProgram
    dtype: np.dtype
    division: Division
    changes: Changes
    exact: bool
    standings: tuple[Standing, ...] = ()
    first: bool = True

    def __call__(self, _: int, blocks: Iterator[Any]) -> Iterator[tuple[int | None, Any]]:
        roll, block, given = next(blocks), next(blocks), next(blocks)
        old, letters = list(next(blocks, [None] * len(self.standings))), list(blocks)
        residents = Residents(roll.vertices, self.division, given.get("order"))
        states, sums, change, moving = [], [], 0.0, 0
        for place, standing in enumerate(self.standings):
            heard, letters = ([one for one in letters if (one.place == place) == now] for now in (True, False))
            excerpt = self._excerpt(residents, roll, block, given, place)
            start: Any = old.pop(0)
            start = start.aligned(residents) if isinstance(start, Warm) else start
            with user_code():
                iteration = self._stepped(excerpt, roll, block, start, heard, standing)
            changes = np.zeros(0) if self.first else iteration.changes(start)
            yield from self._letters(iteration, roll, block, place, changes, heard)
            states.append(iteration.state)
            sums.append((iteration.mass, iteration.pooled))
            change = max(change, float(changes.max(initial=0)))
            moving += int(np.count_nonzero(changes > standing.limit))
        yield None, states
        yield None, _Report(sums, change, moving)

    @property
    def _free(self) -> bool:
        """Whether the result depends on neither the order nor the number of steps."""
        return self.program.in_place and self.program.steps is None

    def _excerpt(self, residents: Residents, roll: Roll, block: Block, given: dict, place: int) -> Excerpt:
        bulk, real = block.bulk(residents, roll, self.division, place, self.changes), np.result_type(self.dtype, "f4")
        weight = linked_weights(self.program, bulk.weight, len(bulk.mask), block.links, self.dtype)
        degrees = {name: sets[place].astype(real, copy=False) for name, sets in given.items() if name != "order"}
        edges = bulk.indptr[: len(roll) + 1], bulk.src, bulk.mask, weight
        return Excerpt(residents, bulk.index, bulk.direction, *edges, roll.present[place], degrees)

    def _stepped(
        self, excerpt: Excerpt, roll: Roll, block: Block, start: Any, heard: list[_Letter], standing: Standing
    ) -> BlockIteration:
        program, inbox, state = self.program, rows(len(block), self.dtype), None
        if start is not None:
            state = rows(len(roll), self.dtype)
            state[:] = start  # a cached block is never changed, since its task may run again
        if self.first:
            return BlockIteration(program, excerpt, state, inbox, standing)
        assert state is not None
        links = inbox[len(roll) :][slice(*self.division.hub_starts[roll.index : roll.index + 2])]
        links[:] = identity(program.combine, self.dtype)
        for sender, letter in enumerate(heard):
            ghosts, lanes = block.ghosts_of(sender, letter.place)
            expand(letter.ghosts, lanes, inbox[ghosts])
            _COMBINE[program.combine](links, letter.hubs, out=links)
        if told := [letter.description for letter in heard if letter.description]:
            stragglers.solve(told, program, standing, self.division, excerpt, roll, block, state, inbox)
        iteration = BlockIteration(program, excerpt, state, inbox, standing)
        iteration.advance(_LOCAL_STEPS[self.exact] if self._free else 0)
        return iteration

    def _letters(
        self, iteration: BlockIteration, roll: Roll, block: Block, place: int, changes: np.ndarray, heard: list[_Letter]
    ) -> Iterator[tuple[int, _Letter]]:
        division, bulk, slowest, description = self.division, iteration.bulk, roll.keys[:0], None
        if self._free and not self.exact and not self.first:
            slowest = stragglers.slowest(roll, changes, iteration.allowed_change, division.count)
            if len(named := np.concatenate([letter.slowest for letter in heard])):
                description = stragglers.describe(named, iteration, roll, block, division)
        hubs = iteration.received(block.indptr[len(roll) : block.ghost_starts[0] + 1], bulk.src, bulk.mask, bulk.weight)
        for target, route in enumerate(roll.routes):
            ghosts = squeezed(iteration.messages, route.rows, route.lanes[place])
            theirs = hubs[slice(*division.hub_starts[target : target + 2])]
            yield target, _Letter(place, ghosts, theirs, slowest, description)


def _given(program: VertexProgram, bulk: BlockSets) -> Parts[dict]:
    """What a program reads of each block's vertices that the block cannot work out for itself."""
    names: list[str] = [name for name in ("in_degree", "out_degree") if name in program.code.reads]
    inputs = [getattr(bulk, name)().map(lambda degrees, _: _Degrees.of(degrees)).parts for name in names]
    if bulk.order is not None:
        names, inputs = [*names, "order"], [*inputs, bulk.order]
    if not names:
        return bulk.layout.rolls.map(lambda _: {})
    given = inputs[0].beside(*inputs[1:]).map_parts(lambda _, blocks: [dict(zip(names, blocks, strict=True))])
    return given.keep(None, f"degrees for {bulk.description}")


def _check_ids(program: VertexProgram, rolls: Parts[Roll], division: Division) -> None:
    """`ids` refuses two vertices that get one number, so bring together those that do."""

    def ids(vertices: Vertices) -> np.ndarray:
        none = np.empty(0)
        return program.ids(BulkSet(Residents(vertices, division), 0, "in", none, none, none, None, vertices.keys[1:]))

    def address(roll: Roll) -> Iterator[tuple[int, Any]]:
        targets = groups(ids(roll.vertices) % division.count, division.count)
        return ((target, roll.vertices.ids.take(own + 1)) for target, own in enumerate(targets))

    arrived = rolls.flat_map(address).exchange(division.count)
    arrived.map_parts(lambda _, texts: [len(ids(Vertices.empty().extend(list(texts))[0]))]).collect()
