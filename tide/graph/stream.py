"""A stream of events with its keyed log, which is built when a graph first needs it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from tide.engines import Engine, Parts
from tide.errors import InputError
from tide.events.summary import TimeRange, suggest_every
from tide.events.table import EventTable, Traits
from tide.graph.attributes import Attributes
from tide.graph.log import Log
from tide.graph.pace import Pace
from tide.graph.partitions import extend_logs
from tide.graph.timeline import Census, now, paced, surveyed
from tide.models import Clock, Model, Snapshot, Window
from tide.models.clock import EARLIEST


@dataclass(frozen=True, eq=False, repr=False)
class EventStream:
    """The events as they were read, and any facts about their vertices. `tide.Events` adds the user's methods."""

    table: EventTable
    attributes: Attributes | None = None
    _logs: dict[bool, Parts[Log]] = field(default_factory=dict, init=False, repr=False)

    @property
    def engine(self) -> Engine:
        return self.table.parts.engine

    @property
    def traits(self) -> Traits:
        return self.table.traits

    def clock(self, every: Any) -> Clock:
        """The clock for a batch length. There is no default, but the refusal suggests one."""
        if every is None:
            raise InputError(f"--every, the batch length, is required. Try --every {suggest_every(self.table)}.")
        return Clock.of(every, self.traits.timezone)

    def batch_length(self, models: Sequence[Model | None]) -> str | None:
        """One that suits the events at a single time, or None if a model decays, and so depends on it."""
        if not all(isinstance(model, Window | Snapshot) for model in models):
            return None
        windows = [model.length for model in models if isinstance(model, Window)]
        if not windows:
            return suggest_every(self.table)
        span = TimeRange.of(self.table, calendar=bool(windows[0].unit))
        return span.every_within(min(window.steps for window in windows)) if span else str(windows[0])

    def survey(self, clock: Clock, asked: int | None) -> tuple[Parts[Log], Census]:
        """The keyed log, and its census for a graph at the time that was `asked` for."""
        if logs := self._logs.get(clock.calendar):
            present = now(clock)
            census = Census.total(logs.map(lambda log: Census.of(log, clock, present)).collect(), present)
        else:
            keyed = extend_logs(None, self.table.timed(clock.calendar), self.traits.directed, self.table.counts.events)
            logs, census = surveyed(keyed, clock, "keying the events")
            self._logs[clock.calendar] = logs
        pace = Pace().naming(self.table.places(clock.calendar))
        return logs, paced(logs, census, clock, pace, EARLIEST if asked is None else asked)
