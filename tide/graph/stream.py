"""`Events`: a stream as the user holds it, and the way in to graphs and histories."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import Engine, Parts
from tide.errors import InputError
from tide.events.attributes import read_attributes
from tide.events.ids import TEXT
from tide.events.reading import read_table
from tide.events.summary import suggest_every
from tide.events.table import EventTable, Traits
from tide.graph.attributes import Attributes
from tide.graph.log import Log, extend_logs
from tide.graph.pace import Pace
from tide.graph.repeats import require_mode, without_repeats
from tide.graph.sampling import Sampling
from tide.graph.timeline import Census, now, paced, reported_times, surveyed
from tide.graph.vertices import id_texts
from tide.graph.views import Graph, History, end_time
from tide.models import Clock, Model
from tide.models.clock import EARLIEST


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
class Events:
    """An immutable stream of events. Graphs and histories made from it share one keyed copy."""

    table: EventTable
    attributes: Attributes | None = None
    _logs: dict[bool, Parts[Log]] = field(default_factory=dict, init=False, repr=False)

    @property
    def engine(self) -> Engine:
        return self.table.parts.engine

    @property
    def traits(self) -> Traits:
        return self.table.traits

    def __len__(self) -> int:
        return sum(self.table.parts.map(len).collect())

    def with_attributes(self, table: Any, encoding: str = "utf-8") -> Events:
        """With a table, or a file, of facts about vertices, to be joined onto results.

        Its ids are in a column named `vertex` or `id`, or else in its first.
        """
        facts = read_attributes(table, spark=self.engine.spark, encoding=encoding)
        return replace(self, attributes=Attributes.of(facts))

    def subgraph(self, vertices: Any) -> Events:
        """Just the events that have all their ends among `vertices`."""
        wanted = id_texts(vertices)

        def among(table: pa.Table) -> pa.Table:
            src, dst = (pc.is_in(table[end].cast(TEXT), wanted) for end in ("src", "dst"))
            return table.filter(pc.and_(src, pc.or_(dst, table["dst"].is_null())))

        return replace(self, table=replace(self.table, parts=self.table.parts.map(among), latest=None))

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
        """The graph of the events before `at`, by default the end of the last batch, under `Decay(0.8)`."""
        sampling = Sampling.of(model, self.clock(every), samples, seed)
        asked = None if at is None else sampling.clock.parse(at, "--at")
        logs, census = self._survey(sampling.clock, asked)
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
        logs, census = self._survey(sampling.clock, asked)
        sampling, last = end_time(sampling, census, asked)
        times = tuple(reported_times(logs, census, sampling, first, last))
        return History(logs, census, sampling, times, self.traits, self.attributes, plan=plan)

    def __repr__(self) -> str:
        return f"<tide.Events: {len(self):,} {'directed' if self.traits.directed else 'undirected'} events>"

    def _repr_html_(self) -> str:
        from tide.report.display import describe

        return describe(self)

    def clock(self, every: Any) -> Clock:
        """The clock for a batch length. There is no default, but the refusal suggests one."""
        if every is None:
            raise InputError(f"--every, the batch length, is required. Try --every {suggest_every(self.table)}.")
        return Clock.of(every, self.traits.timezone)

    def _survey(self, clock: Clock, asked: int | None) -> tuple[Parts[Log], Census]:
        if logs := self._logs.get(clock.calendar):
            present = now(clock)
            census = Census.total(logs.map(lambda log: Census.of(log, clock, present)).collect(), present)
        else:
            keyed = extend_logs(None, self.table.timed(clock.calendar), self.traits.directed, self.table.counts.events)
            logs, census = surveyed(keyed, clock, "keying the events")
            self._logs[clock.calendar] = logs
        pace = Pace().naming(self.table.places(clock.calendar))
        return logs, paced(logs, census, clock, pace, EARLIEST if asked is None else asked)
