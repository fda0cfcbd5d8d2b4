"""The `Lanes` of the by-block plan, through which an algorithm's own `run` leads all the blocks from the driver."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import methodcaller
from typing import Any

import numpy as np

from tide.engines import Parts
from tide.graph.aggregate import Direction
from tide.graph.bulk import combined
from tide.graph.log import Log
from tide.kernels.blocks import expand
from tide.kernels.lanes import rows
from tide.partitioned.block import Changes, squeezed
from tide.partitioned.division import Division
from tide.partitioned.layout import BlockLayout, lay_out


@dataclass(frozen=True, eq=False)
class PartitionedValues:
    """Values of all the vertices. Each partition has one list, with its block's rows for each set."""

    parts: Parts[list[np.ndarray]]

    def map(self, function: Callable[[np.ndarray, int], np.ndarray]) -> PartitionedValues:
        """Apply `function(rows, place)` to the rows of the set at each place."""
        return PartitionedValues(self.parts.map(lambda sets: [function(own, i) for i, own in enumerate(sets)]))

    def __add__(self, other: PartitionedValues | float) -> PartitionedValues:
        if not isinstance(other, PartitionedValues):
            return self.map(lambda own, _: own + other)
        return self.paired(other, np.add)

    def __mul__(self, by_lane: np.ndarray) -> PartitionedValues:
        return self.map(lambda own, place: own * by_lane[place])

    def __truediv__(self, by_lane: np.ndarray) -> PartitionedValues:
        return self.map(lambda own, place: own / by_lane[place])

    def paired(
        self, other: PartitionedValues, function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> PartitionedValues:
        return PartitionedValues(
            self.parts.beside(other.parts).map_parts(lambda _, two: [list(map(function, *two, strict=True))])
        )


class PartitionedFrame:
    """The aggregate graph of a division. Its blocks are laid out for a direction when that is first needed."""

    def __init__(self, logs: Parts[Log], division: Division, description: str) -> None:
        self.logs, self.division, self.description = logs, division, description
        self.sampling, self.times, self.traits = division.sampling, division.times, division.traits
        self._layouts: dict[Direction, BlockLayout] = {}

    @cached_property
    def without_weights(self) -> PartitionedFrame:
        division = replace(self.division, traits=replace(self.traits, weighted=False))
        return PartitionedFrame(self.logs, division, self.description)

    def layout(self, direction: Direction | None = None) -> BlockLayout:
        """That of a direction, or else any."""
        direction = self.traits.way(direction or next(iter(self._layouts), "in"))
        if direction not in self._layouts:
            self._layouts[direction] = lay_out(self.logs, self.division, direction, self.description)
        return self._layouts[direction]


@dataclass(frozen=True, eq=False)
class PartitionedSets:
    """Several bulk sets whose edges are in blocks. The `changes` are made to each block's sets when it reads them.

    `scale` is the factor by which those multiply the weights, or None without weights. `order` has each block's part
    of `Aggregate.order`, if a program needs it.
    """

    aggregate: PartitionedFrame
    description: str
    scale: float | None
    direction: Direction = "in"
    changes: Changes = ()
    order: Parts[np.ndarray] | None = field(default=None, kw_only=True)

    @property
    def layout(self) -> BlockLayout:
        return self.aggregate.layout(self.direction)

    def __len__(self) -> int:
        return sum(facts.vertices for facts in self.layout.facts)

    @property
    def weighted(self) -> bool:
        return self.scale is not None

    @property
    def sizes(self) -> np.ndarray:
        return np.sum([facts.sizes for facts in self.layout.facts], axis=0)

    @property
    def mean_weight(self) -> float:
        if self.scale is None:
            return 1.0
        weight, held = np.sum([(facts.weight, facts.held) for facts in self.layout.facts], axis=0)
        return float(np.where(held > 0, self.scale * weight / np.maximum(held, 1), 1).mean())

    @property
    def weight_range(self) -> tuple[float, float]:
        if self.scale is None:
            return 1.0, 1.0
        least, most = zip(*(facts.weight_range for facts in self.layout.facts), strict=True)
        return (self.scale * min(least), self.scale * max(most)) if max(most) else (1.0, 1.0)

    def along(self, direction: Direction) -> PartitionedSets:
        return replace(self, direction=direction)

    def scaled(self, factor: float) -> PartitionedSets:
        return self if self.scale is None else self._changed(self.scale * factor, "scaled", factor)

    def unweighted(self) -> PartitionedSets:
        frame = self.aggregate
        if frame.sampling.unsampled:  # whose blocks hold the product of weight and chance
            return replace(self, aggregate=frame.without_weights) if frame.traits.weighted else self
        return self._changed(None, "unweighted") if self.weighted else self

    def simple(self) -> PartitionedSets:
        return self._changed(None, "simple")  # parallel edges are always in one block

    def in_degree(self) -> PartitionedValues:
        return self._summed("in_degree")

    def out_degree(self) -> PartitionedValues:
        return self._summed("out_degree" if self.aggregate.traits.way(self.direction) != "both" else "in_degree")

    def loop_degree(self) -> PartitionedValues:
        return self._summed("loop_degree")

    def combined(self, function: np.ufunc, one: PartitionedValues, other: PartitionedValues) -> PartitionedValues:
        return one.paired(other, partial(combined, function))

    def transformed(
        self, values: PartitionedValues, function: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> PartitionedValues:
        pairs = self.layout.members.with_blocks(values.parts)
        return PartitionedValues(pairs.map(lambda pair: list(map(function, pair[1][0], pair[0].present, strict=True))))

    def _changed(self, scale: float | None, method: str, *arguments: float) -> PartitionedSets:
        return replace(self, scale=scale, changes=(*self.changes, methodcaller(method, *arguments)))

    def _summed(self, degree: str) -> PartitionedValues:
        layout, count = self.layout, partial(_count, self.aggregate.division, self.changes, degree)
        own, others = (
            layout.members.beside(layout.blocks).map_parts(count).post(None, f"degrees for {self.description}")
        )
        return PartitionedValues(layout.members.beside(own, others).map_parts(partial(_add_up, degree == "out_degree")))


def _count(division: Division, changes: Changes, degree: str, _: int, given: Iterator[Any]) -> Iterator[Any]:
    """A block's share of the degrees of its own vertices, and of those of its ghosts or the hubs."""
    members, block = given
    edgeless, own, totals = division.edgeless(members.vertices), len(members), []
    for place in range(len(division.sets)):
        bulk = block.unlinked(block.bulk(edgeless, members, division, place, changes))
        counts = getattr(bulk, degree)()
        totals.append(counts[:own].copy())
        for owner in range(division.count):
            if degree == "out_degree":
                ghosts, lanes = block.ghosts_of(owner, place)
                share = squeezed(counts, np.arange(ghosts.start, ghosts.stop, dtype=np.uint32), lanes)
            else:
                share = counts[own:][slice(*division.hub_starts[owner : owner + 2])].copy()
            yield owner, (members.index, place, share)
    yield None, totals


def _add_up(outward: bool, _: int, given: Iterator[Any]) -> Iterator[list[np.ndarray]]:
    members, totals = next(given), [own.copy() for own in next(given)]
    for sender, place, share in given:
        if outward:
            route = members.routes[sender]
            counts = rows(len(route.rows), share.dtype)
            expand(share, route.lanes[place], counts)
            totals[place][route.rows] += counts
        else:
            totals[place][members.hubs] += share
    yield totals
