"""Driving a vertex program over blocks. A superstep is one job: every block hears, steps all its sets, and sends."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tide.engines import Parts
from tide.engines.user_errors import user_code
from tide.graph.aggregate import EdgelessAggregate
from tide.graph.vertices import Vertices
from tide.kernels.blocks import expand
from tide.kernels.lanes import identity, rows
from tide.partitioned import slow_vertices
from tide.partitioned.block import Changes, EdgeBlock, PartitionVertices, squeezed
from tide.partitioned.division import Division
from tide.partitioned.layout import groups
from tide.partitioned.sets import PartitionedSets, PartitionedValues
from tide.partitioned.sweeps import BlockRows, BlockSweeps, SetProgress, linked_weights
from tide.programs.iteration import Iteration
from tide.programs.program import Program, code_of, vertex_ids

_LOCAL_STEPS = {False: 2, True: 8}  # between exchanges, for a sum and for a program that settles exactly
_COMBINE = {"sum": np.add, "min": np.minimum, "max": np.maximum}


class Supersteps(Iteration[PartitionedValues]):
    """The `state` stays in the blocks, and `mass` and `pooled` have a row for each set."""

    def __init__(
        self,
        sets: PartitionedSets,
        program: Program,
        start: PartitionedValues | None = None,
        dtype: DTypeLike | None = None,
        lane_values: ArrayLike = 0.0,
    ) -> None:
        super().__init__(sets, program, dtype)
        self._sets, self._lane_values = sets, np.broadcast_to(lane_values, sets.sizes.shape)
        division, layout = sets.aggregate.division, sets.layout
        if "id" in code_of(program).facts and not division.traits.integer_ids:
            _check_ids(layout.members, division)
        self._fixed = layout.members.beside(layout.blocks, _given(program, sets))
        self._task = _Superstep(program, self.dtype, division, sets.changes, self._exact)
        self.mass, self._before = np.zeros(sets.sizes.shape), np.full(sets.sizes.shape, np.nan)
        self._inputs: list[Parts[Any]] = [] if start is None else [start.parts]
        self._step(self._before)

    def count_moving(self) -> int:
        return self._moving

    def settle_slow_vertices(self, change: float | None = None) -> None:
        """Nothing is left to do here, since each superstep settles them: see `slow_vertices`."""

    def copy_of_state(self) -> PartitionedValues:
        return self.state  # which nothing changes in place

    def _step(self, pooled: np.ndarray) -> float:
        sets = self._sets
        lanes = zip(sets.sizes, self.mass, self._before, pooled, self._lane_values, strict=True)
        progresses = tuple(SetProgress(self.allowed_change, *sums) for sums in lanes)
        task = replace(self._task, progresses=progresses, first=not self.steps)
        stepped = self._fixed.beside(*self._inputs).map_parts(task)
        home, messages = stepped.post(_report, f"{sets.description}, superstep {self.steps}")
        self.state = PartitionedValues(home.filter(lambda block: not isinstance(block, _Report)))
        self._inputs, self._before = [self.state.parts, messages], pooled
        self.mass, self.pooled = np.sum([report.sums for report in home.notes], axis=0).swapaxes(0, 1)
        self._moving = sum(report.moving for report in home.notes) // len(progresses)
        return max(report.change for report in home.notes)


@dataclass(frozen=True, eq=False)
class _Report:
    """A block's mass and pooled sum in each set, its greatest change, and how many of its rows moved in all sets."""

    sums: list[tuple[np.ndarray, np.ndarray]]
    change: float
    moving: int


def _report(block: object) -> _Report | None:
    return block if isinstance(block, _Report) else None


@dataclass(frozen=True, eq=False)
class _Message:
    """What one block tells another in one set: its ghosts' messages, its hubs' combined ones, and of slow vertices."""

    place: int
    ghosts: np.ndarray
    hubs: np.ndarray
    slowest: np.ndarray
    description: slow_vertices.Description | None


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
        degrees = rows(len(self.small), dtype)
        degrees[:] = self.small
        degrees.ravel()[self.places] = self.others
        return degrees


@dataclass(frozen=True, eq=False)
class _Superstep:
    """The task of one block. The `first` takes no step: it only sends what the starting state does."""

    program: Program
    dtype: np.dtype
    division: Division
    changes: Changes
    exact: bool
    progresses: tuple[SetProgress, ...] = ()
    first: bool = True

    def __call__(self, _: int, blocks: Iterator[Any]) -> Iterator[tuple[int | None, Any]]:
        members, block, given = next(blocks), next(blocks), next(blocks)
        old, messages = list(next(blocks, [None] * len(self.progresses))), list(blocks)
        edgeless = self.division.edgeless(members.vertices)
        if "order" in given:
            edgeless.order = given["order"]
        states, sums, change, moving = [], [], 0.0, 0
        for place, progress in enumerate(self.progresses):
            heard, messages = ([one for one in messages if (one.place == place) == now] for now in (True, False))
            own_rows = self._own_rows(edgeless, members, block, given, place)
            start: Any = old.pop(0)
            with user_code():
                iteration = self._stepped(own_rows, members, block, start, heard, progress)
            changes = np.zeros(0) if self.first else iteration.changes(start)
            yield from self._messages(iteration, members, block, place, changes, heard)
            states.append(iteration.state)
            sums.append((iteration.mass, iteration.pooled))
            change = max(change, float(changes.max(initial=0)))
            moving += int(np.count_nonzero(changes > progress.limit))
        yield None, states
        yield None, _Report(sums, change, moving)

    @property
    def _free(self) -> bool:
        """Whether the result depends on neither the order nor the number of steps."""
        return self.program.in_place and self.program.steps is None

    def _own_rows(
        self, edgeless: EdgelessAggregate, members: PartitionVertices, block: EdgeBlock, given: dict, place: int
    ) -> BlockRows:
        bulk, real = block.bulk(edgeless, members, self.division, place, self.changes), np.result_type(self.dtype, "f4")
        weight = linked_weights(self.program, bulk.weight, len(bulk.mask), block.links, self.dtype)
        degrees = {name: sets[place].astype(real, copy=False) for name, sets in given.items() if name != "order"}
        edges = bulk.indptr[: len(members) + 1], bulk.src, bulk.mask, weight
        return BlockRows(edgeless, bulk.index, bulk.direction, *edges, members.present[place], degrees)

    def _stepped(
        self,
        own_rows: BlockRows,
        members: PartitionVertices,
        block: EdgeBlock,
        start: Any,
        heard: list[_Message],
        progress: SetProgress,
    ) -> BlockSweeps:
        program, inbox, state = self.program, rows(len(block), self.dtype), None
        if start is not None:
            state = rows(len(members), self.dtype)
            state[:] = start  # a cached block is never changed, since its task may run again
        if self.first:
            return BlockSweeps(program, own_rows, state, inbox, progress)
        assert state is not None
        links = inbox[len(members) :][slice(*self.division.hub_starts[members.index : members.index + 2])]
        links[:] = identity(program.combine, self.dtype)
        for sender, message in enumerate(heard):
            ghosts, lanes = block.ghosts_of(sender, message.place)
            expand(message.ghosts, lanes, inbox[ghosts])
            _COMBINE[program.combine](links, message.hubs, out=links)
        if told := [message.description for message in heard if message.description]:
            slow_vertices.solve(told, program, progress, self.division, own_rows, members, block, state, inbox)
        iteration = BlockSweeps(program, own_rows, state, inbox, progress)
        # While most sums still move, settling a block against old messages makes it overshoot, and costs supersteps.
        iteration.advance(_LOCAL_STEPS[self.exact] if self._free else 0, only_for_few=not self.exact)
        return iteration

    def _messages(
        self,
        iteration: BlockSweeps,
        members: PartitionVertices,
        block: EdgeBlock,
        place: int,
        changes: np.ndarray,
        heard: list[_Message],
    ) -> Iterator[tuple[int, _Message]]:
        division, bulk, slowest, description = self.division, iteration.bulk, members.keys[:0], None
        if self._free and not self.exact and not self.first:
            slowest = slow_vertices.slowest(members, changes, iteration.allowed_change, division.count)
            if len(named := np.concatenate([message.slowest for message in heard])):
                description = slow_vertices.describe(named, iteration, members, block, division)
        hubs = iteration.received(
            block.indptr[len(members) : block.ghost_starts[0] + 1], bulk.src, bulk.mask, bulk.weight
        )
        for target, route in enumerate(members.routes):
            ghosts = squeezed(iteration.messages, route.rows, route.lanes[place])
            theirs = hubs[slice(*division.hub_starts[target : target + 2])]
            yield target, _Message(place, ghosts, theirs, slowest, description)


def _given(program: Program, bulk: PartitionedSets) -> Parts[dict]:
    """What a program reads of each block's vertices that the block cannot work out for itself."""
    names: list[str] = [name for name in ("in_degree", "out_degree") if name in code_of(program).facts]
    inputs = [getattr(bulk, name)().map(lambda degrees, _: _Degrees.of(degrees)).parts for name in names]
    if bulk.order is not None:
        names, inputs = [*names, "order"], [*inputs, bulk.order]
    if not names:
        return bulk.layout.members.map(lambda _: {})
    given = inputs[0].beside(*inputs[1:]).map_parts(lambda _, blocks: [dict(zip(names, blocks, strict=True))])
    return given.keep(None, f"degrees for {bulk.description}")


def _check_ids(members: Parts[PartitionVertices], division: Division) -> None:
    """`vertex_ids` refuses two vertices that get one number, so bring together those that do."""

    def ids(vertices: Vertices) -> np.ndarray:
        return vertex_ids(division.edgeless(vertices))

    def address(members: PartitionVertices) -> Iterator[tuple[int, Any]]:
        targets = groups(ids(members.vertices) % division.count, division.count)
        return ((target, members.vertices.ids.take(own + 1)) for target, own in enumerate(targets))

    arrived = members.flat_map(address).exchange(division.count)
    arrived.map_parts(lambda _, texts: [len(ids(Vertices.empty().extend(list(texts))[0]))]).collect()
