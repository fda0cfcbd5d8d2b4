"""One algorithm's ranked tables and measures over a view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.analysis.frame_result import ResultSummary
from tide.analysis.results import Measure, Ranked, Rankings, summary_table
from tide.engines import Parts
from tide.errors import InputError
from tide.graph.views import View

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class ScoreTables:
    """The tables stay where they were made until they are asked for. `tide.Scores` adds the user's shorthands."""

    view: View
    algorithm: Algorithm
    tables: Parts[Rankings]  # of all the algorithms that ran together
    schema: pa.Schema | None  # None if there are only measures
    all_measures: list[Measure]  # of those algorithms too
    cut: bool = False  # whether the tables may have only their first rows
    in_runs: bool = False  # whether the table of one time may be in several pieces, as it is by block

    @classmethod
    def of(cls, view: View, algorithm: Algorithm, tables: Parts[Rankings], summaries: Sequence[ResultSummary]) -> Self:
        schema = next((found.schemas[algorithm.name] for found in summaries if algorithm.name in found.schemas), None)
        return cls(view, algorithm, tables, schema, [measure for found in summaries for measure in found.measures])

    @property
    def name(self) -> str:
        return self.algorithm.name

    @cached_property
    def measures(self) -> list[Measure]:
        """The rows of the summary."""
        view, found = self.view, self.all_measures
        own = [row for row in found if row.measure.startswith(f"{self.name}.") or "." not in row.measure]
        return own + [Measure.exact(time, "complete", view.census.complete(view.clock, time)) for time in view.moments]

    @property
    def summary(self) -> pd.DataFrame:
        """`time, model, measure, mean, stderr, low, high`: the size of the graph, and the algorithm's own measures."""
        return summary_table(self.measures, self.view.clock, self.view.model.label).to_pandas()

    def ranked(self, top: int | None = None) -> Parts[Ranked]:
        """The table of each time, or its first rows, left where it is."""
        tables = self._tables().flat_map(Rankings.by_time)
        return tables if top is None else tables.map(lambda block: block.top(top))

    def top(self, k: int = 10) -> pd.DataFrame:
        """The first k vertices, of each time if there are several."""
        if k < 0:
            raise InputError(f"The top needs a number of vertices, not {k}.")
        return self.to_arrow(k).to_pandas()

    def to_arrow(self, top: int | None = None) -> pa.Table:
        """The table, or the `top` rows of each time."""
        tables = self._tables() if top is None else self._tables().map(lambda rankings: rankings.top(top))
        blocks = sorted(tables.collect(), key=lambda rankings: (rankings.times[0], rankings.first_rank))
        table = pa.concat_tables(block.table for block in blocks)
        if not self.view.is_history:
            return table
        times, sizes = ([item for block in blocks for item in getattr(block, name)] for name in ("times", "sizes"))
        return table.add_column(0, "time", pa.array(np.repeat(times, sizes), self.view.clock.type))

    def to_pandas(self) -> pd.DataFrame:
        return self.to_arrow().to_pandas()

    def to_spark(self) -> Any:
        """A Spark DataFrame. On Spark it does not pass through the driver."""
        clock, ranked = self.view.clock, self.ranked()
        assert self.schema is not None
        if not self.view.is_history:
            return self.view.engine.to_spark(ranked.map(lambda block: block.table), self.schema)
        schema = self.schema.insert(0, pa.field("time", clock.type))
        return self.view.engine.to_spark(ranked.map(lambda block: block.labelled(clock)), schema)

    def _tables(self) -> Parts[Rankings]:
        if self.schema is None:
            raise InputError(f"{self.name} gives no value for each vertex: see its summary.")
        name = self.name
        return self.tables.filter(lambda rankings: rankings.name == name)

    def __repr__(self) -> str:
        title = f"<tide.Scores: {self.name} of {repr(self.view)[6:-1]}>"
        return title if self.schema is None or self.view.is_history else f"{title}\n{self.top(5)}"
