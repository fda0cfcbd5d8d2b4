"""The expected graph by block.

It has many events that no lane holds, so it is never laid out. Each partition of the log multiplies its own events, and
the blocks add up what the partitions find for their vertices.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tide.analysis.algorithm import Outcome
from tide.analysis.estimates import Estimates
from tide.engines import Parts
from tide.graph.expected import ExpectedEdges
from tide.graph.expected_degrees import DegreeDirection, expected_degrees, expected_neighbours, pair_misses, rounded
from tide.graph.log import Log
from tide.graph.vertices import NOBODY, Vertices
from tide.partitioned.block import PartitionVertices
from tide.partitioned.division import Division
from tide.partitioned.layout import groups
from tide.partitioned.protocol import PartitionedOutcome
from tide.partitioned.sets import PartitionedFrame, PartitionedValues
from tide.programs.guide import Product, length_of

Share = tuple[np.ndarray, np.ndarray]  # the keys of some vertices, and a number for each


@dataclass(frozen=True, eq=False)
class PartitionedExpectedGraph:
    """A vector has, in each partition of the log, the items of that partition's codes."""

    frame: PartitionedFrame

    def summed(self, function: Callable[..., np.ndarray], *vectors: Parts[np.ndarray]) -> Product[Parts[np.ndarray]]:
        logs, division = self.frame.logs, self.frame.division

        def send(sender: int, given: Iterator[Any]) -> Iterator[tuple[int, tuple[int, Share]]]:
            log = next(given)
            shares = _shares(division, log, function(log, *given))
            return ((target, (sender, share)) for target, share in shares)

        def add_up(_: int, given: Iterator[tuple[int, Share]]) -> Iterator[tuple[Any, Share]]:
            senders, shares = zip(*given, strict=True)
            keys, places = np.unique(np.concatenate([keys for keys, _ in shares]), return_inverse=True)
            sums = np.bincount(places, np.concatenate([values for _, values in shares]), len(keys))
            yield None, (keys, sums)
            for sender, own in zip(senders, np.split(places, np.cumsum([len(k) for k, _ in shares])), strict=False):
                yield sender, (keys[own], sums[own])

        sums = logs.beside(*vectors).map_parts(send).exchange(division.count).map_parts(add_up)
        kept = sums.keep(_sizes, f"the expected graph for {self.frame.description}")
        answers = kept.filter(lambda pair: pair[0] is not None).exchange(logs.count)
        totals, lengths = zip(*kept.notes, strict=True)
        product = logs.with_blocks(answers).map(lambda given: _gathered(given[0].vertices, given[1]))
        return Product(product, math.fsum(totals), math.hypot(*lengths))

    def mapped(self, function: Callable[..., np.ndarray], *vectors: Parts[np.ndarray]) -> Parts[np.ndarray]:
        found = vectors[0].beside(*vectors[1:]).map_parts(lambda _, own: [function(*own)])
        return found.keep(description=f"the expected graph for {self.frame.description}")

    def in_lanes(self, vector: Parts[np.ndarray]) -> PartitionedValues:
        division = self.frame.division
        shares = self.frame.logs.with_blocks(vector).flat_map(lambda given: _shares(division, given[0], given[1][0]))
        pairs = self.frame.layout().members.with_blocks(shares.exchange(division.count))
        columns = pairs.map(lambda given: _gathered(given[0].vertices, given[1])[1:, None])
        columns = columns.keep(description=f"the expected graph for {self.frame.description}")
        return PartitionedValues(columns.map(lambda column: [column] * len(division.sets)))


def partitioned_degrees(
    frame: PartitionedFrame, edges: Callable[[Log, int], ExpectedEdges], direction: DegreeDirection, distinct: bool
) -> PartitionedOutcome:
    """The closed form of the degree at each of the frame's times, from the `edges` of a log at a time."""
    division = frame.division

    def send(log: Log) -> Iterator[tuple[int, tuple[int, Any]]]:
        for lane, time in enumerate(division.times):
            if distinct and direction != "net":
                misses = pair_misses(edges(log, time), direction)
                rows = groups(division.owners(np.array(misses["vertex"])), division.count)
                yield from ((target, (lane, misses.take(own))) for target, own in enumerate(rows))
            else:
                shares = _shares(division, log, expected_degrees(edges(log, time), direction))
                yield from ((target, (lane, share)) for target, share in shares)

    def add_up(given: tuple[PartitionVertices, list[tuple[int, Any]]]) -> list[Outcome[np.ndarray]]:
        vertices = given[0].vertices
        sums = np.zeros((len(vertices), len(division.times)))
        for lane in range(len(division.times)):
            shares = [share for own, share in given[1] if own == lane]
            if distinct:
                sums[:, lane] = expected_neighbours(shares, vertices)
            for keys, values in () if distinct else shares:
                sums[vertices.find_keys(keys), lane] += values
        if not division.sampling.sampled:
            return [Outcome(rounded(sums[1:]))]
        return [Outcome(None, estimates=Estimates.exact(rounded(sums[1:, 0])))] * len(division.sets)

    shares = frame.logs.flat_map(send).exchange(division.count)
    return PartitionedOutcome(frame.layout().members.with_blocks(shares).map(add_up))


def _shares(division: Division, log: Log, vector: np.ndarray) -> Iterator[tuple[int, Share]]:
    """A vector by code, for the blocks of its vertices."""
    keys, values = log.vertices.keys[1:], vector[1:]
    for target, own in enumerate(groups(division.owners(keys), division.count)):
        yield target, (keys[own], values[own])


def _gathered(vertices: Vertices, shares: Iterable[Share]) -> np.ndarray:
    """A vector by code, from shares that agree where they overlap."""
    vector = np.zeros(len(vertices))
    for keys, values in shares:
        vector[vertices.find_keys(keys)] = values
    vector[NOBODY] = 0
    return vector


def _sizes(pair: tuple[int | None, Share]) -> tuple[float, float] | None:
    target, (_, sums) = pair
    return (float(sums.sum()), length_of(sums)) if target is None else None
