"""A view: a log seen through a model, at one time or at many. `Graph` and `History` are views."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import pyarrow as pa

from tide.engines import Engine, Parts
from tide.errors import InputError
from tide.events.rows import mid_sentence
from tide.events.table import Traits
from tide.events.values.ids import TEXT
from tide.graph.aggregate import Aggregate
from tide.graph.attributes import Attributes
from tide.graph.edges import edge_schema, edge_tables
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.timeline import Census
from tide.graph.warm import WarmStart
from tide.models import Clock, Model
from tide.models.clock import EARLIEST, LATEST
from tide.notices import notice


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """What an algorithm runs on. `moments` are its times, as the clock's integers.

    Algorithms start warm from what is `inherited` from the graph before, and leave their own state in `produced`.
    Unless it is `asked_once`, the first question about a vertex builds an index.
    """

    is_history: ClassVar[bool] = False  # whether its tables have a `time` column

    logs: Parts[Log]
    census: Census
    sampling: Sampling
    moments: tuple[int, ...]
    traits: Traits
    attributes: Attributes | None = None
    inherited: dict[Hashable, WarmStart] = field(default_factory=dict)
    plan: str = field(default="auto", kw_only=True)  # on Spark: auto, set or block
    asked_once: bool = field(default=False, kw_only=True)
    produced: dict[Hashable, WarmStart] = field(default_factory=dict, init=False)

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

    @property
    def warm_starts(self) -> dict[Hashable, WarmStart]:
        """What the next graph inherits."""
        return self.inherited | self.produced

    @cached_property
    def aggregate(self) -> Aggregate:
        """The aggregate graph of the last time, in this process. On Spark, asking for it brings it to the driver."""
        sampling, time, on_spark = self.sampling, self.moments[-1], bool(self.engine.spark)
        logs = (
            self.logs.map(lambda log: sampling.cut(log, time, closed_forms=not on_spark))
            if self.logs.count > 1
            else self.logs
        )
        return Aggregate(Log.merge(logs.collect()), sampling, (time,), self.traits)

    def at(self, time: int) -> View:
        """The view of just one of the times."""
        if self.moments == (time,):
            return self
        return View(self.logs, self.census, self.sampling, (time,), self.traits, self.attributes, plan=self.plan)

    def edge_tables(self) -> tuple[Parts[pa.Table], pa.Schema]:
        """The edges of the last time with their masks, as Arrow tables that stay where they are, and their schema."""
        sampling, times, traits = self.sampling, self.moments[-1:], self.traits
        schema = edge_schema(self.id_type, self.clock, traits.weighted, traits.kinded)
        return self.logs.flat_map(lambda log: edge_tables(Aggregate(log, sampling, times, traits), schema)), schema

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "aggregate"}  # which is built again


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
