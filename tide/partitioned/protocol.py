"""How an algorithm runs by block.

A `LaneAlgorithm` runs as it is. Any other must be a `PartitionedAlgorithm`, which brings a method for blocks.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from tide.analysis.algorithm import Algorithm, FrameAlgorithm, LaneAlgorithm, Measures, Outcome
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


def run_partitioned(
    algorithm: Algorithm, sets: PartitionedSets, warm: PartitionedValues | None, samples: bool
) -> PartitionedOutcome:
    """Run an algorithm that `runs_by_block`. With `samples`, each sample's own values are wanted."""
    by_sample = (
        samples and sets.aggregate.sampling.sampled and isinstance(algorithm, FrameAlgorithm) and algorithm.has_samples
    )
    if isinstance(algorithm, PartitionedAlgorithm) and not by_sample:
        return algorithm.run_partitioned(sets)
    assert isinstance(algorithm, LaneAlgorithm)
    return in_blocks(algorithm.run(sets, warm))


def in_blocks(outcome: Outcome[PartitionedValues]) -> PartitionedOutcome:
    """An outcome that the driver holds, as those of the blocks."""
    spread = {name: values for name in ("values", "adjusted", "warm") if (values := getattr(outcome, name))}
    first, *others = distinct = list(dict.fromkeys(spread.values()))
    places, bounds, unit = (
        {name: distinct.index(values) for name, values in spread.items()},
        outcome.bounds,
        outcome.unit,
    )

    def outcomes(_: int, blocks: Iterator[list[np.ndarray]]) -> Iterator[list[Outcome[np.ndarray]]]:
        by_set: list[Any] = [{name: own[place] for name, place in places.items()} for own in zip(*blocks, strict=True)]
        yield [Outcome(**arrays, bounds=bounds, unit=unit) for arrays in by_set]

    parts = first.parts.beside(*(values.parts for values in others))
    return PartitionedOutcome(parts.map_parts(outcomes), outcome.measures)
