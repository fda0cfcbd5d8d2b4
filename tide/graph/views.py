"""`Graph` and `History`: a log seen through a model, at one time or at many."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tide.engines import Engine, Parts
from tide.errors import InputError
from tide.events.ids import TEXT
from tide.events.rows import mid_sentence
from tide.events.table import Traits
from tide.graph.aggregate import Aggregate
from tide.graph.attributes import Attributes
from tide.graph.edges import edge_schema, edge_tables
from tide.graph.log import Log, extend_logs
from tide.graph.sample import Sample
from tide.graph.sampling import Sampling
from tide.graph.timeline import Census, paced, surveyed
from tide.models import Clock, Model
from tide.models.clock import EARLIEST, LATEST
from tide.notices import notice

if TYPE_CHECKING:
    from tide.graph.stream import Events


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """What an algorithm runs on. `moments` are its times, as the clock's integers.

    Algorithms start warm from what is `inherited` from the graph before, and leave their own state in `produced`.
    """

    logs: Parts[Log]
    census: Census
    sampling: Sampling
    moments: tuple[int, ...]
    traits: Traits
    attributes: Attributes | None = None
    inherited: dict[Hashable, Any] = field(default_factory=dict)
    plan: str = field(default="auto", kw_only=True)  # on Spark: auto, set or block
    produced: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def engine(self) -> Engine:
        return self.logs.engine

    @property
    def model(self) -> Model:
        return self.sampling.model

    @property
    def clock(self) -> Clock:
        return self.sampling.clock

    @property
    def samples(self) -> int:
        """How many sample graphs there are at each time: 1 under an exact model."""
        return self.sampling.samples

    @property
    def id_type(self) -> pa.DataType:
        return pa.int64() if self.traits.integer_ids else TEXT

    def _repr_html_(self) -> str:
        from tide.report.display import describe

        return describe(self)

    def _handed_on(self) -> dict[Hashable, Any]:
        return self.inherited | self.produced


@dataclass(frozen=True, eq=False, repr=False)
class Graph(View):
    """All the samples at one time. Unless it is `asked_once`, the first question about a vertex builds an index."""

    asked_once: bool = field(default=False, kw_only=True)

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
        """On Spark, the RDD of the blocks that the aggregate graph is made from."""
        if not self.engine.spark:
            raise InputError("This graph is not on Spark: read its events from a Spark DataFrame, or with spark=.")
        return self.logs.rdd  # type: ignore[attr-defined]

    @cached_property
    def aggregate(self) -> Aggregate:
        """The aggregate graph in this process. On Spark, asking for it brings it to the driver."""
        sampling, time = self.sampling, self.moments[0]
        logs = self.logs.map(lambda log: sampling.cut(log, time)) if self.logs.count > 1 else self.logs
        return Aggregate(Log.merge(logs.collect()), sampling, self.moments, self.traits)

    def to_graphframe(self) -> Any:
        """The aggregate graph as a GraphFrame, whose edges have their masks."""
        from tide.graph.graphframes import aggregate_graphframe

        return aggregate_graphframe(self)

    def edge_tables(self) -> tuple[Parts[pa.Table], pa.Schema]:
        """`edges` as Arrow tables that stay where they are, and their schema."""
        sampling, moments, traits = self.sampling, self.moments, self.traits
        schema = edge_schema(self.id_type, self.clock, traits.weighted, traits.kinded)
        return self.logs.flat_map(lambda log: edge_tables(Aggregate(log, sampling, moments, traits), schema)), schema

    def sample(self, index: int = 0) -> Sample:
        """One sample graph."""
        if not 0 <= index < self.samples:
            raise InputError(f"There is no sample {index}: this graph has samples 0 to {self.samples - 1}.")
        return Sample(self, index)

    def advance(self, events: Events | None = None, *, at: Any = None) -> Graph:
        """A new graph that also has `events`, at `at` or else at the end of the last batch.

        Events older than the graph enter at their true age. Those that no later graph needs are dropped.
        """
        clock, logs, traits = self.clock, self.logs, self.traits
        asked = None if at is None else clock.parse(at, "at")
        if asked is not None and asked < self.moments[0]:
            raise InputError(f"A graph at {clock.show(self.moments[0])} cannot go back to {at}: use events.graph(at=).")
        sampling, time, attributes, pace = self.sampling, self.moments[0], self.attributes, self.census.pace
        logs = logs.map(lambda log: sampling.forget(log, time))
        if events is not None:
            traits, attributes = joint_traits(traits, events.traits), events.attributes or attributes
            logs = extend_logs(logs, self.engine.adopt(events.table.timed(clock.calendar)), traits.directed)
            pace = pace.naming(events.table.places(clock.calendar))
        logs, census = surveyed(logs, clock, "advancing the graph")
        census = paced(logs, census, clock, pace, time if asked is None else asked, self.census.newest)
        later, reached = end_time(sampling, census, asked, time)
        return Graph(logs, census, later, (reached,), traits, attributes, self._handed_on(), plan=self.plan)

    def __repr__(self) -> str:
        samples = f", {self.samples} samples" if self.sampling.sampled else ""
        return f"<tide.Graph at {self.clock.show(self.moments[0])}: {self.model.label}{samples}>"


@dataclass(frozen=True, eq=False, repr=False)
class History(View):
    """The graphs at a range of times."""

    @property
    def times(self) -> list[datetime | int]:
        return [self.clock.value(time) for time in self.moments]

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, index: int) -> Graph:
        """The graph at one of the times. The last one starts warm from the algorithms run on the history."""
        shared = self.logs, self.census, self.sampling
        return Graph(*shared, (self.moments[index],), self.traits, self.attributes, self._handed_on(), plan=self.plan)

    def plot(self, **options: Any) -> Any:
        """An Altair chart of the events and the size of the graph over time."""
        from tide.report.plots import plot_history

        return plot_history(self, **options)

    def __repr__(self) -> str:
        first, last = (self.clock.show(self.moments[i]) for i in (0, -1))
        return f"<tide.History of {len(self):,} times from {first} to {last}: {self.model.label}>"


def end_time(sampling: Sampling, census: Census, asked: int | None, least: int = EARLIEST) -> tuple[Sampling, int]:
    """The time that was asked for, or else the last time; and a sampling in which future events wait if they must."""
    if asked is not None:
        return replace(sampling, before=LATEST), asked
    time = least if census.newest < least else census.last_time(sampling.clock)
    if census.waiting:
        notice(_waiting(census, sampling.clock))
    return replace(sampling, before=max(census.now, least) if census.waiting else LATEST), time


def _waiting(census: Census, clock: Clock) -> str:
    strays = sum(census.pace.strays.values())
    reasons = [
        *(["far beyond all the others"] if strays else []),
        *(["in the future"] if census.waiting > strays else []),
    ]
    named = "; ".join(f"{mid_sentence(place)} has {clock.show(time)}" for time, place in census.pace.places)
    return (
        f"Events dated {' or '.join(reasons)} wait until their time, or until --to or --at reaches it: "
        f"{census.waiting:,}.{f' Among them, {named}.' if named else ''}"
    )


def joint_traits(old: Traits, new: Traits) -> Traits:
    if old.directed and not new.directed:
        raise InputError("These events are undirected, but the graph is directed.")
    if old.weighted != new.weighted:
        raise InputError(f"The graph has {'' if old.weighted else 'no '}weights, so new events must be read likewise.")
    integer_ids, kinded = old.integer_ids and new.integer_ids, old.kinded or new.kinded
    return replace(old, integer_ids=integer_ids, kinded=kinded, negative=old.negative or new.negative)
