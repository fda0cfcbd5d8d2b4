"""What the analysis of a frame gives under either plan, and the one way to it from an algorithm's outcome."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import Algorithm, Outcome
from tide.analysis.estimates import Estimates
from tide.analysis.ranking import SortedVertices, TableOptions, rankings
from tide.analysis.results import Measure, Rankings
from tide.analysis.tally import Tally
from tide.engines.threads import in_threads
from tide.graph.aggregate import Aggregate

Sink = Callable[[Rankings], Rankings]  # is called where a table is finished, and returns what is kept of it


class ResultSummary(NamedTuple):
    """The small part of a result, which goes to the driver: its measures, and the schema of each table."""

    measures: list[Measure]
    schemas: dict[str, pa.Schema]


@dataclass(eq=False)
class FrameResult:
    """Finished tables and measures, and the tallies that still wait for other bulk sets."""

    tables: list[Rankings] = field(default_factory=list)
    measures: list[Measure] = field(default_factory=list)
    tallies: dict[tuple[str, int], Tally] = field(default_factory=dict)  # by algorithm and time

    @classmethod
    def of(
        cls,
        algorithm: Algorithm,
        aggregate: Aggregate,
        index: int,
        present: np.ndarray,
        outcome: Outcome[np.ndarray],
        options: TableOptions,
    ) -> FrameResult:
        """From the outcome of set `index`. Under an exact model each lane is a time, so the result is finished."""
        times = aggregate.times
        if aggregate.sampling.sampled:
            tally = Tally(algorithm, times[0], options, SortedVertices.of(aggregate) if index == 0 else None)
            tally.add(index, outcome)
            return cls(tallies={(algorithm.name, times[0]): tally})
        measures = [
            Measure.exact(time, f"{algorithm.name}.{name}", value)
            for name, values in outcome.measures.items()
            for time, value in zip(times, np.resize(values, len(times)).tolist(), strict=True)
            if not math.isnan(value)
        ]
        if outcome.values is None:
            return cls(measures=measures)
        estimates = _of_exact_lanes(algorithm, outcome.values, outcome, options)
        return cls([rankings(algorithm, times, estimates, SortedVertices.of(aggregate), options, present)], measures)

    def add(self, other: FrameResult) -> None:
        """Take in another result, whose tallies this one may then change."""
        self.tables += other.tables
        self.measures += other.measures
        for key, tally in other.tallies.items():
            if self.tallies.setdefault(key, tally) is not tally:
                self.tallies[key].merge(tally)

    def copy(self) -> FrameResult:
        """One that can be added to, as a result that an engine holds must not be."""
        return FrameResult([*self.tables], [*self.measures], {key: one.copy() for key, one in self.tallies.items()})

    def finished(self) -> FrameResult:
        """The result with its tallies turned into tables and measures, once they have all the sets."""
        result = FrameResult([*self.tables], [*self.measures])
        for tables, measures in in_threads(Tally.finish, self.tallies.values(), max(1, len(self.tallies))):
            result.add(FrameResult(tables, measures))
        return result

    def through(self, sink: Sink | None) -> FrameResult:
        """The result with what the sink keeps of each table."""
        return replace(self, tables=list(map(sink, self.tables))) if sink else self

    def summary(self) -> ResultSummary:
        return ResultSummary(self.measures, {rankings.name: rankings.table.schema for rankings in self.tables})

    def spilled(self, spill: Callable[[pa.Table], pa.Table]) -> FrameResult:
        return replace(self, tables=[replace(rankings, table=spill(rankings.table)) for rankings in self.tables])


def _of_exact_lanes(
    algorithm: Algorithm, values: np.ndarray, outcome: Outcome[np.ndarray], options: TableOptions
) -> Estimates:
    estimates = (
        Estimates.exact(values) if outcome.stderr is None else Estimates.normal(values, outcome.stderr, outcome.slack)
    )
    columns = {} if outcome.labels is None else {"label": outcome.labels}
    if algorithm.partial:
        columns[algorithm.partial] = pa.array(1.0 - np.isnan(values).ravel())
    if options.samples:
        columns["samples"] = pa.FixedSizeListArray.from_arrays(values.ravel().astype(np.float64), 1)
    return replace(estimates, columns=columns)
