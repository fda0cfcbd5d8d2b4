"""`Events`: a stream as the user holds it, and the way in to graphs and histories."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from tide.api.graphs import Graph, History
from tide.errors import InputError
from tide.events.attributes import read_attributes
from tide.events.reading import read_table
from tide.events.slicing import collected, filtered
from tide.events.summary import suggest_every
from tide.events.values.ids import TEXT
from tide.graph.attributes import Attributes
from tide.graph.repeats import require_mode, without_repeats
from tide.graph.sampling import Sampling
from tide.graph.shuffle import shuffle_events
from tide.graph.stream import EventStream
from tide.graph.timeline import reported_times
from tide.graph.vertices import id_texts
from tide.graph.views import end_time
from tide.models import Model, Snapshot

if TYPE_CHECKING:
    import pandas as pd


def read(source: Any, *, attributes: Any = None, repeats: str = "auto", **options: Any) -> Events:
    """Read events from paths, globs, or a pandas, Polars, Arrow or Spark table.

    The options are those of `tide.events.reading.read_table`. A Spark DataFrame, or `spark=`, selects Spark.
    Rows that one file repeats from another count `once` or are `separate` events; by default Tide tells which.
    """
    also_read = [attributes, *options.pop("also_read", ())]
    require_mode(repeats)
    events = Events(without_repeats(read_table(source, also_read=also_read, **options), repeats))
    return events if attributes is None else events.with_attributes(attributes, options.get("encoding") or "utf-8")


@dataclass(frozen=True, eq=False, repr=False)
class Events(EventStream):
    """An immutable stream of events. Graphs and histories made from it share one keyed copy."""

    def __len__(self) -> int:
        return sum(self.table.parts.map(len).collect())

    def with_attributes(self, table: Any, encoding: str = "utf-8") -> Events:
        """With a table, or a file, of facts about vertices, to be joined onto results.

        Its ids are in a column named `vertex` or `id`, or else in its first.
        """
        facts = read_attributes(table, spark=self.engine.spark, encoding=encoding)
        return replace(self, attributes=Attributes.of(facts))

    def where(self, *tests: str | Sequence[str]) -> Events:
        """Just the events that pass all the tests of their `src`, `dst`, `time`, `weight`, `kind` or `op`.

        >>> import tide
        >>> events = tide.read({"src": [1, 2, 3], "dst": [2, 3, 1], "time": [1, 2, 3], "kind": ["RT", "MT", "RT"]})
        >>> events.where("kind=RT", "time>1").to_pandas().values.tolist()
        [[3, 1, 3, 'RT']]
        """
        each = [test for given in tests for test in ([given] if isinstance(given, str) else given)]
        return replace(self, table=filtered(self.table, each))

    def to_pandas(self) -> pd.DataFrame:
        """`src, dst, time`, and any `weight`, `kind` and `op`. On Spark this brings all the events to the driver.

        Times are datetimes in the events' zone, unless they are small numbers, which may be counters.
        """
        return collected(self.table).to_pandas()

    def subgraph(self, vertices: Any) -> Events:
        """Just the events that have all their ends among `vertices`."""
        wanted = id_texts(vertices)

        def among(table: pa.Table) -> pa.Table:
            src, dst = (pc.is_in(table[end].cast(TEXT), wanted) for end in ("src", "dst"))
            return table.filter(pc.and_(src, pc.or_(dst, table["dst"].is_null())))

        return replace(self, table=replace(self.table, parts=self.table.parts.map(among), latest=None))

    def shuffle(self, what: str = "times", *, seed: int = 0) -> Events:
        """A null model: the same events, with their `times` or their `targets` dealt out again at random."""
        return replace(self, table=shuffle_events(self.table, what, seed))

    def graph(
        self,
        model: Model | None = None,
        *,
        every: Any = None,
        at: Any = None,
        samples: int = 96,
        seed: int = 0,
        plan: str = "auto",
    ) -> Graph:
        """The graph of the events before `at`, by default the end of the last batch, under `Decay(0.8)`.

        A window or the snapshot needs no `every`: a batch length that suits the events is then taken.
        """
        every = self.batch_length([model]) if every is None else every
        sampling = Sampling.of(model, self.clock(every), samples, seed)
        asked = None if at is None else sampling.clock.parse(at, "--at")
        logs, census = self.survey(sampling.clock, asked)
        sampling, time = end_time(sampling, census, asked)
        return Graph(logs, census, sampling, (time,), self.traits, self.attributes, plan=plan)

    def history(
        self,
        model: Model | None = None,
        *,
        every: Any = None,
        start: Any = None,
        end: Any = None,
        samples: int = 96,
        seed: int = 0,
        plan: str = "auto",
    ) -> History:
        """The graphs at the batch ends from `start` to `end`, both included, but for those where nothing changed."""
        sampling = Sampling.of(model, self.clock(every), samples, seed)
        first = None if start is None else sampling.clock.parse(start, "--from")
        asked = None if end is None else sampling.clock.parse(end, "--to")
        if first is not None and asked is not None and first > asked:
            raise InputError(f"--from {start} is after --to {end}.")
        logs, census = self.survey(sampling.clock, asked)
        sampling, last = end_time(sampling, census, asked)
        times = tuple(reported_times(logs, census, sampling, first, last))
        return History(logs, census, sampling, times, self.traits, self.attributes, plan=plan)

    def plot(self, *, every: Any = None, **options: Any) -> Any:
        """An Altair picture of the network, as `Graph.plot` gives, above the number of events in each batch."""
        from tide.report.network_plots import plot_events

        every = suggest_every(self.table) if every is None else every
        return plot_events(self.graph(Snapshot(), every=every), **options)

    def __repr__(self) -> str:
        return f"<tide.Events: {len(self):,} {'directed' if self.traits.directed else 'undirected'} events>"

    def _repr_html_(self) -> str:
        from tide.report.display import events_html

        return events_html(self)
