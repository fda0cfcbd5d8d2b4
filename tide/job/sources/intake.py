"""What is new in a source, given what a state has read."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from tide.errors import InputError
from tide.events.table import EventTable
from tide.job.sources.redelivery import sketches
from tide.job.sources.source import Source
from tide.state.consumed import Consumed, Sketch
from tide.state.manifest import Manifest
from tide.state.records import layout_record


@dataclass(frozen=True)
class Intake:
    """New events, if there are any, and the `progress` to commit with them, as fields of the manifest.

    If `replaces_from` is a time, the events stand in for all that the state has from then on. `consumed` is the
    record of the files, if that has changed. If the events may have been read before, `arrived` has their `sketches`,
    and `known` is the record to compare them with. They are `retried` if they come under a batch id that has been seen.
    """

    table: EventTable | None = None
    progress: dict[str, Any] = field(default_factory=dict)
    health: dict[str, Any] = field(default_factory=dict)
    consumed: dict[str, Consumed] | None = None
    replaces_from: int | None = None
    arrived: dict[str, tuple[Sketch, set[int]]] = field(default_factory=dict)
    known: dict[str, Consumed] = field(default_factory=dict)
    retried: bool = False

    @classmethod
    def of(cls, table: EventTable, files: int = 0) -> Intake:
        counts = table.counts
        health = {"files": files, "skipped_rows": counts.empty + counts.bad}
        health |= {"filtered_rows": counts.filtered + counts.self_loops}
        progress = {} if table.layout is None else {"reading": layout_record(table.layout)}
        return cls(table if counts.events or any(table.parts.map(len).collect()) else None, progress, health)

    def having(self, **progress: Any) -> Intake:
        return replace(self, progress=self.progress | progress)


def from_memory(source: Source, before: Manifest, known: dict[str, Consumed], calendar: bool) -> Intake:
    """A table has no name to be known by, so it is recorded by its rows."""
    intake = Intake.of(source.read(source.given, before.reading))
    if intake.table is None:
        return intake
    arrived = sketches(intake.table.timed(calendar), known)
    record = {
        f"{name} of commit {before.number + 1}": Consumed.of_table(sketch) for name, (sketch, _) in arrived.items()
    }
    return replace(intake, consumed=known | record, arrived=arrived, known=known)


def with_batch(seen: list[Any], batch_id: Any) -> list[Any]:
    """The ids that have been seen, and this one. Integers are kept as runs, so that a stream's take no more room."""
    if isinstance(batch_id, str):
        return seen if batch_id in seen else [*seen, batch_id]
    if not isinstance(batch_id, Integral):
        raise InputError(f"A batch_id is a whole number or a text, not {batch_id!r}.")
    runs: list[list[int]] = []
    for first, last in sorted([*(run for run in seen if isinstance(run, list)), [int(batch_id)] * 2]):
        if runs and first <= runs[-1][1] + 1:
            runs[-1][1] = max(runs[-1][1], last)
        else:
            runs.append([first, last])
    return [*runs, *(name for name in seen if isinstance(name, str))]
