"""Expected degree by block. It is a sum over events, so each partition of the log sends its share to the blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from tide.analysis.algorithm import Outcome
from tide.analysis.estimates import Estimates
from tide.graph.log import Log
from tide.partitioned.block import PartitionVertices
from tide.partitioned.layout import groups
from tide.partitioned.protocol import PartitionedOutcome
from tide.partitioned.sets import PartitionedSets

Share = tuple[np.ndarray, np.ndarray]  # the keys of some vertices, and a number for each


def summed_by_vertex(sets: PartitionedSets, totals: Callable[[Log], np.ndarray]) -> PartitionedOutcome:
    """Exact estimates that are the sum, over the partitions of the log, of `totals` for each of its codes."""
    frame, division = sets.aggregate, sets.aggregate.division

    def address(log: Log) -> Iterator[tuple[int, Share]]:
        keys, found = log.vertices.keys[1:], totals(log)[1:]
        for target, own in enumerate(groups(division.owners(keys), division.count)):
            yield target, (keys[own], found[own])

    def add_up(given: tuple[PartitionVertices, list[Share]]) -> list[Outcome[np.ndarray]]:
        vertices, shares = given[0].vertices, given[1]
        sums = np.zeros(len(vertices))
        for keys, share in shares:
            sums[vertices.find_keys(keys)] += share
        return [Outcome(None, estimates=Estimates.exact(sums[1:]))] * len(division.sets)

    shares = frame.logs.flat_map(address).exchange(division.count)
    return PartitionedOutcome(frame.layout().members.with_blocks(shares).map(add_up))
