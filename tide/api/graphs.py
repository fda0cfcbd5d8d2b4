"""`Graph` and `History`: the samples at one time, and at many."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tide.api.sample import Sample
from tide.errors import InputError
from tide.graph.masked_frames import aggregate_graphframe
from tide.graph.partitions import extend_logs, with_room_for
from tide.graph.stream import EventStream
from tide.graph.timeline import paced, surveyed
from tide.graph.views import View, end_time, joint_traits
from tide.graph.whole import expected_edges, expected_ids, expected_lane, multigraph
from tide.models.clock import EARLIEST
from tide.trends.changes import first_needed

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Graph(View):
    """All the samples at one time."""

    @property
    def time(self) -> datetime | int:
        return self.clock.value(self.moments[0])

    @property
    def complete(self) -> bool:
        """False if the last batch may still grow."""
        return self.census.complete(self.clock, self.moments[0])

    @property
    def edges(self) -> Any:
        """The aggregate graph as `src, dst, time, mask`, in a pandas DataFrame or, on Spark, a Spark one.

        Sample i is bit `i % 8` of byte `i // 8` of `mask`. Events with a weight or a kind have those columns too.
        """
        tables, schema = self.edge_tables()
        if self.engine.spark:
            return self.engine.to_spark(tables, schema)
        return pa.concat_tables([schema.empty_table(), *tables.collect()]).to_pandas()

    @property
    def rdd(self) -> Any:
        """On Spark, the aggregate graph as an RDD of Arrow record batches, which have the columns of `edges`."""
        tables, _ = self.edge_tables()
        return self.engine.to_rdd(tables.flat_map(lambda table: table.to_batches()))

    @property
    def vertices(self) -> list[Any]:
        """The ids of the rows and columns of `to_scipy`, which are the nodes of `to_networkx`, in order."""
        return expected_ids(self, expected_edges(self)).to_pylist()

    def to_scipy(self) -> csr_array:
        """The expected adjacency matrix: item (i, j) is the sum of the `to_networkx` weights from i to j."""
        return expected_lane(self).to_scipy()

    def to_networkx(self, *, simple: bool = False) -> Any:
        """The expected graph as a MultiDiGraph or MultiGraph, whose nodes have any attributes.

        It has an edge for every event that a sample could hold, with its `time`, any `kind`, and its `chance` of being
        in one. Its `weight` is that chance, times any weight of the event, so weighted degrees equal those of `degree`.
        With `simple`, a DiGraph or Graph in which each `weight` is as in `to_scipy`.
        """
        if simple:
            lane = expected_lane(self)
            ids, graph = lane.ids, lane.to_networkx(simple)
        else:
            edges = expected_edges(self)
            ids = expected_ids(self, edges)
            graph = multigraph(ids, edges, self.traits.directed)
        for row in self.attributes.joined(pa.table({"vertex": ids})).to_pylist() if self.attributes else ():
            vertex = row.pop("vertex")
            graph.nodes[vertex].update({name: value for name, value in row.items() if value is not None})
        return graph

    def to_graphframe(self) -> Any:
        """The aggregate graph as a GraphFrame, whose edges have their masks."""
        return aggregate_graphframe(self)

    def sample(self, index: int = 0) -> Sample:
        """One sample graph."""
        if not 0 <= index < self.samples:
            raise InputError(f"There is no sample {index}: this graph has samples 0 to {self.samples - 1}.")
        return Sample(self, index)

    def advance(self, events: EventStream | None = None, *, at: Any = None) -> Graph:
        """A new graph that also has `events`, at `at` or else at the end of the last batch.

        Events older than the graph enter at their true age. Those that neither a later graph nor its `changes`
        need are dropped.
        """
        clock, logs, traits = self.clock, self.logs, self.traits
        asked = None if at is None else clock.parse(at, "at")
        if asked is not None and asked < self.moments[0]:
            raise InputError(f"A graph at {clock.show(self.moments[0])} cannot go back to {at}: use events.graph(at=).")
        sampling, time, attributes, pace = self.sampling, self.moments[0], self.attributes, self.census.pace
        newest = self.census.newest
        baseline = first_needed(clock, time if newest == EARLIEST else min(time, newest))
        logs = logs.map(lambda log: sampling.forget(log, time, baseline, deleted_from=baseline))
        if events is not None:
            traits, attributes = joint_traits(traits, events.traits), events.attributes or attributes
            logs = with_room_for(logs, int(self.census.counts.sum()) + events.table.counts.events, self.traits)
            logs = extend_logs(logs, self.engine.adopt(events.table.timed(clock.calendar)), traits.directed)
            pace = pace.naming(events.table.places(clock.calendar))
        logs, census = surveyed(logs, clock, "advancing the graph")
        census = paced(logs, census, clock, pace, time if asked is None else asked, newest, lasting=True)
        later, reached = end_time(sampling, census, asked, time)
        return Graph(logs, census, later, (reached,), traits, attributes, self.warm_starts, plan=self.plan)

    def plot(self, **options: Any) -> Any:
        """An Altair picture of the network among the `top=150` vertices, coloured by community or by `color`."""
        from tide.report.network_plots import plot_graph

        return plot_graph(self, **options)

    def _repr_html_(self) -> str:
        from tide.report.display import view_html

        return view_html(self)

    def __repr__(self) -> str:
        samples = f", {self.samples} samples" if self.sampling.sampled else ""
        return f"<tide.Graph at {self.clock.show(self.moments[0])}: {self.model.label}{samples}>"


@dataclass(frozen=True, eq=False, repr=False)
class History(View):
    """The graphs at a range of times."""

    is_history = True

    @property
    def times(self) -> list[datetime | int]:
        return [self.clock.value(time) for time in self.moments]

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, index: int) -> Graph:
        """The graph at one of the times. The last one starts warm from the algorithms run on the history."""
        shared = self.logs, self.census, self.sampling
        return Graph(*shared, (self.moments[index],), self.traits, self.attributes, self.warm_starts, plan=self.plan)

    def plot(self, **options: Any) -> Any:
        """An Altair chart of the events and the size of the graph over time."""
        from tide.report.plots import plot_history

        return plot_history(self, **options)

    def _repr_html_(self) -> str:
        from tide.report.display import view_html

        return view_html(self)

    def __repr__(self) -> str:
        first, last = (self.clock.show(self.moments[i]) for i in (0, -1))
        return f"<tide.History of {len(self):,} times from {first} to {last}: {self.model.label}>"
