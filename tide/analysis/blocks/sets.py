"""Stand-ins for a bulk set and its `[vertices, 16]` arrays, so that an algorithm's own `run` can drive all the blocks.

It then runs on the driver, for several sets at once: what is one number for each lane has a row for each set.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from tide.analysis.blocks.block import Changes, squeezed
from tide.analysis.blocks.division import Division, Residents
from tide.analysis.blocks.layout import Layout, lay_out
from tide.engines import Parts
from tide.graph.aggregate import Direction
from tide.graph.expected import expected_log
from tide.graph.log import Log
from tide.graph.sampling import LIKELY
from tide.kernels.blocks import expand
from tide.kernels.lanes import rows
from tide.models import Snapshot


@dataclass(frozen=True, eq=False)
class Scattered:
    """Values of all the vertices. Each partition has one list, with its block's rows for each set."""

    parts: Parts[list[Any]]
    dtype: Any = None

    def map(self, function: Callable[[np.ndarray, int], Any]) -> Scattered:
        """Apply `function(rows, place)` to the rows of the set at each place."""
        return replace(self, parts=self.parts.map(lambda sets: [function(own, i) for i, own in enumerate(sets)]))

    def __add__(self, other: Scattered) -> Scattered:
        return replace(self, parts=self.parts.beside(other.parts).map_parts(lambda _, two: [list(map(np.add, *two))]))

    def __truediv__(self, by_lane: np.ndarray) -> Scattered:
        return self.map(lambda own, place: own / (by_lane[place] if np.ndim(by_lane) > 1 else by_lane))


class DividedFrame:
    """The aggregate graph of a division. Its blocks are laid out for a direction when that is first needed."""

    def __init__(self, logs: Parts[Log], division: Division, description: str) -> None:
        self.logs, self.division, self.description = logs, division, description
        self.sampling, self.times, self.traits = division.sampling, division.times, division.traits
        self._layouts: dict[Direction, Layout] = {}

    def layout(self, direction: Direction | None = None) -> Layout:
        """That of a direction, or else any."""
        direction = self.traits.way(direction or next(iter(self._layouts), "in"))
        if direction not in self._layouts:
            self._layouts[direction] = lay_out(self.logs, self.division, direction, self.description)
        return self._layouts[direction]


@dataclass(frozen=True, eq=False)
class BlockSets:
    """As `BulkSet`. `changes` are made to each block's sets, and `weight` is the factor that they scale weights by.

    `order` has each block's part of `Aggregate.order`, if a program needs it.
    """

    aggregate: DividedFrame
    description: str
    weight: float | None
    direction: Direction = "in"
    changes: Changes = ()
    order: Parts[np.ndarray] | None = field(default=None, kw_only=True)

    @property
    def layout(self) -> Layout:
        return self.aggregate.layout(self.direction)

    def __len__(self) -> int:
        return sum(facts.vertices for facts in self.layout.facts)

    @property
    def sizes(self) -> np.ndarray:
        return np.sum([facts.sizes for facts in self.layout.facts], axis=0)

    @property
    def mean_weight(self) -> float:
        if self.weight is None:
            return 1.0
        weight, held = np.sum([(facts.weight, facts.held) for facts in self.layout.facts], axis=0)
        return float(np.where(held > 0, self.weight * weight / np.maximum(held, 1), 1).mean())

    @property
    def weight_range(self) -> tuple[float, float]:
        if self.weight is None:
            return 1.0, 1.0
        least, most = zip(*(facts.weight_range for facts in self.layout.facts), strict=True)
        return (self.weight * min(least), self.weight * max(most)) if max(most) else (1.0, 1.0)

    def along(self, direction: Direction) -> BlockSets:
        return replace(self, direction=direction)

    def scaled(self, factor: float) -> BlockSets:
        return self if self.weight is None else self._changed(self.weight * factor, "scaled", factor)

    def unweighted(self) -> BlockSets:
        return self._changed(None, "unweighted")

    def simple(self) -> BlockSets:
        return self._changed(None, "simple")  # parallel edges are always in one block

    def expected(self, weighted: bool) -> BlockSets:
        """Under decay: the expected graph of the `LIKELY` events, in the first lane of one set."""
        frame, description = self.aggregate, f"the expected graph for {self.description}"
        logs = frame.logs.map(
            partial(expected_log, sampling=frame.sampling, time=frame.times[0], weighted=weighted, least=LIKELY)
        )
        sampling, traits = replace(frame.sampling, model=Snapshot(), sets=1), replace(frame.traits, weighted=True)
        division = replace(frame.division, sampling=sampling, traits=traits, sets=range(1))
        return BlockSets(DividedFrame(logs, division, description), description, 1.0)

    def in_degree(self) -> Scattered:
        return self._summed("in_degree")

    def out_degree(self) -> Scattered:
        return self._summed("out_degree" if self.aggregate.traits.way(self.direction) != "both" else "in_degree")

    def loop_degree(self) -> Scattered:
        return self._summed("loop_degree")

    def _changed(self, weight: float | None, method: str, *arguments: Any) -> BlockSets:
        return replace(self, weight=weight, changes=(*self.changes, methodcaller(method, *arguments)))

    def _summed(self, degree: str) -> Scattered:
        layout, count = self.layout, partial(_count, self.aggregate.division, self.changes, degree)
        own, others = layout.rolls.beside(layout.blocks).map_parts(count).post(None, f"degrees for {self.description}")
        return Scattered(layout.rolls.beside(own, others).map_parts(partial(_add_up, degree == "out_degree")))


def _count(division: Division, changes: Changes, degree: str, _: int, given: Iterator[Any]) -> Iterator[Any]:
    """A block's share of the degrees of its own vertices, and of those of its ghosts or the hubs."""
    roll, block = given
    residents, own, totals = Residents(roll.vertices, division), len(roll), []
    for place in range(len(division.sets)):
        bulk = block.unlinked(block.bulk(residents, roll, division, place, changes))
        counts = getattr(bulk, degree)()
        totals.append(counts[:own].copy())
        for owner in range(division.count):
            if degree == "out_degree":
                ghosts, lanes = block.ghosts_of(owner, place)
                share = squeezed(counts, np.arange(ghosts.start, ghosts.stop, dtype=np.uint32), lanes)
            else:
                share = counts[own:][slice(*division.hub_starts[owner : owner + 2])].copy()
            yield owner, (roll.index, place, share)
    yield None, totals


def _add_up(outward: bool, _: int, given: Iterator[Any]) -> Iterator[list[np.ndarray]]:
    roll, totals = next(given), [own.copy() for own in next(given)]
    for sender, place, share in given:
        if outward:
            route = roll.routes[sender]
            counts = rows(len(route.rows), share.dtype)
            expand(share, route.lanes[place], counts)
            totals[place][route.rows] += counts
        else:
            totals[place][roll.hubs] += share
    yield totals
