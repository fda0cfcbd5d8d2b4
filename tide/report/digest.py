"""All that a report says, in a size that grows neither with the graph nor with the number of runs."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from tide.errors import InputError
from tide.models import Clock
from tide.models.clock import EARLIEST
from tide.report.gathering import Gathering, Results
from tide.report.records import TOP, Change, Front, Moment, Ranking, Row
from tide.report.retention import kept_changes, kept_moments
from tide.report.stored import from_record, to_record
from tide.trends.changes import first_needed

__all__ = ["TOP", "Digest", "Ranking", "Row"]


@dataclass(frozen=True)
class Digest:
    """Scores are compared `look_back` batches apart. The `changes` come greatest first."""

    every: str
    timezone: str
    look_back: int
    moments: list[Moment]
    front: Front
    names: dict[str, str]
    health: dict[str, Any]
    source: str = ""
    simulated: bool = False
    changes: list[Change] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        results: Results,
        health: Mapping[str, Any] | None = None,
        *,
        source: str = "",
        simulated: bool = False,
        changes: pa.Table | None = None,
    ) -> Digest:
        """From each model's scores by algorithm. `health` is facts about the run, where a dict is a group of them.

        `changes` is the table of `find_changes` for the same times, which is worked out here if it is not given.
        """
        run = Gathering(results, changes)
        clock, facts = run.view.clock, dict(health or {})
        parts = run.look_back, run.moments(), run.front(), run.names(), facts
        return cls(str(clock.every), clock.timezone, *parts, source, simulated, run.changes())._thinned()

    @property
    def clock(self) -> Clock:
        return Clock.of(self.every, self.timezone)

    @property
    def model(self) -> str:
        """The main one: the first decay that was run, or else the first model."""
        return next(iter(self.front.models))

    @property
    def algorithm(self) -> str | None:
        """The main one: the first that ranks vertices."""
        return next(iter(self.front.tables[self.model]), None)

    @property
    def vertices(self) -> set[str]:
        """All that are mentioned."""
        front, found = self.front, {change.vertex for change in self.changes}
        parts: list[Front | Moment] = [front, *self.moments]
        for part in parts:
            found.update(
                *part.rankings.values(), part.backings, *(backing.largest for backing in part.backings.values())
            )
        rows = (row for tables in front.tables.values() for rows in tables.values() for row in rows)
        return found.union(front.drawn, (row.vertex for row in rows))

    def after(self, previous: Digest | None, ends: bool = False, whole_from: int = EARLIEST) -> Digest:
        """With the times of earlier runs, which this run's replace. If it `ends` the history, later ones go.

        The name of the input and the facts of the run are those of the run that reached further. A time keeps its
        changes if they rest on events before `whole_from`, which this run may lack.
        """
        if previous is None or (previous.clock, previous.model) != (self.clock, self.model):
            return self
        first, last = self.moments[0].time, self.moments[-1].time
        earlier = [moment for moment in previous.moments if not ends or moment.time <= last]
        front = self.front if ends and previous.front.time >= last else _headline(self, previous)

        def stands(time: int) -> bool:
            return not ends if time > last else time < first or first_needed(self.clock, time) < whole_from

        old = [change for change in previous.changes if stands(change.time)]
        known = {change.time for change in old}
        # A run of just the open batch has also tested the batch before, which an earlier headline knew better.
        new = [c for c in self.changes if c.time not in known and (c.time >= first or front is self.front)]
        newer = self if ends or last >= previous.moments[-1].time else previous
        names = previous.names | self.names
        return replace(newer, moments=earlier + self.moments, front=front, names=names, changes=old + new)._thinned()

    def to_json(self) -> str:
        """`_report.json`."""
        return json.dumps(to_record(vars(self)), separators=(",", ":"), default=str)

    @classmethod
    def from_json(cls, text: str | bytes) -> Digest:
        try:
            return cls(**from_record(json.loads(text)))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The stored digest of the report cannot be read: {error}.") from None

    def _thinned(self) -> Digest:
        moments = kept_moments(self.moments, self.clock, self.algorithm)
        kept = replace(self, moments=moments, changes=kept_changes(self.changes, [moment.time for moment in moments]))
        used = kept.vertices if self.names else ()
        return replace(kept, names={vertex: name for vertex, name in self.names.items() if vertex in used})


def _headline(new: Digest, previous: Digest) -> Front:
    """The later front, unless it is of an open batch and the other is of the last complete one before that."""
    earlier, later = (previous, new) if new.front.time >= previous.front.time else (new, previous)
    clock, time = later.clock, later.front.time
    adjoins = earlier.front.time < time and earlier.moments[-1].time >= clock.start(clock.batch(time - 1))
    alike = earlier is new or _contents(earlier.front) == _contents(later.front)
    return earlier.front if earlier.front.complete and not later.front.complete and adjoins and alike else later.front


def _contents(front: Front) -> list[tuple[str, list[str]]]:
    return [(model, list(tables)) for model, tables in front.tables.items()]
