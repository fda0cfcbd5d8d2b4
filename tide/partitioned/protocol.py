"""How an algorithm runs by block.

A `LaneAlgorithm` runs as it is. Any other must be a `PartitionedAlgorithm`, which brings a method for blocks.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from tide.analysis.algorithm import Algorithm, LaneAlgorithm, Measures, Outcome
from tide.engines import Parts
from tide.partitioned.sets import PartitionedSets, PartitionedValues


@dataclass(frozen=True, eq=False)
class PartitionedOutcome:
    """Each partition of `outcomes` has one list, with its block's outcome in each set. `measures` have a row for each
    set, or are one number for all."""

    outcomes: Parts[list[Outcome[np.ndarray]]]
    measures: Measures = field(default_factory=dict)


class PartitionedAlgorithm(Algorithm):
    """An algorithm that has another method for a graph in blocks."""

    both_ways: ClassVar[bool] = False  # whether that method holds each edge in both directions

    @abstractmethod
    def run_partitioned(self, sets: PartitionedSets) -> PartitionedOutcome:
        """Lead the blocks through the analysis of some sets."""


def runs_by_block(algorithm: Algorithm) -> bool:
    return isinstance(algorithm, LaneAlgorithm | PartitionedAlgorithm)


def reads_both_ways(algorithm: Algorithm) -> bool:
    """Whether its blocks hold each edge twice."""
    return algorithm.wanted_rows == "both" or (isinstance(algorithm, PartitionedAlgorithm) and algorithm.both_ways)


def run_partitioned(algorithm: Algorithm, sets: PartitionedSets, warm: PartitionedValues | None) -> PartitionedOutcome:
    """Run an algorithm that `runs_by_block`."""
    if isinstance(algorithm, PartitionedAlgorithm):
        return algorithm.run_partitioned(sets)
    assert isinstance(algorithm, LaneAlgorithm)
    return in_blocks(algorithm.run(sets, warm))


def in_blocks(outcome: Outcome[PartitionedValues]) -> PartitionedOutcome:
    """An outcome that the driver holds, as those of the blocks."""
    assert outcome.values is not None
    bounds, unit, keeps_warm, parts = outcome.bounds, outcome.unit, outcome.warm is not None, outcome.values.parts
    if outcome.warm is not None and outcome.warm is not outcome.values:
        parts = parts.beside(outcome.warm.parts)

    def outcomes(_: int, blocks: Iterator[list[np.ndarray]]) -> Iterator[list[Outcome[np.ndarray]]]:
        values = next(blocks)
        pairs = zip(values, next(blocks, values), strict=True)
        yield [Outcome(own, bounds=bounds, unit=unit, warm=warm if keeps_warm else None) for own, warm in pairs]

    return PartitionedOutcome(parts.map_parts(outcomes), outcome.measures)
