"""A Delta or Iceberg table as the source. The state keeps the version that it has read."""

from dataclasses import replace

from tide.errors import InputError
from tide.events.pushdown import since_filter
from tide.events.tables.base import Narrowed, VersionedTable, library_errors
from tide.job.schedule import Schedule
from tide.job.sources.intake import Intake
from tide.job.sources.source import Source
from tide.models.clock import EARLIEST
from tide.notices import notice
from tide.state.manifest import Manifest


def from_versioned(source: Source, before: Manifest, schedule: Schedule) -> Intake:
    """What was appended. After any other change, the table's rows inside the horizon, to replace the state's."""
    table = source.versioned_table()
    if not before.partitions:
        intake = Intake.of(source.read(table))
    elif table.identity != before.table:
        raise InputError(
            f"This state reads {before.table or 'no table'}, and the input is {table.identity}. A table must be the "
            "only source that its state ever has, and one that was made anew is another table: start a new state."
        )
    elif table.version == before.table_version:
        return Intake()
    else:
        with library_errors(table.label):
            appended = None if before.table_version is None else table.appended_since(before.table_version)
        intake = (
            Intake.of(source.read(appended, before.reading)) if appended else _again(source, table, before, schedule)
        )
    return intake.having(table=table.identity, table_version=table.version)


def _again(source: Source, table: VersionedTable, before: Manifest, schedule: Schedule) -> Intake:
    notice(f"{table.label} may have changed by more than appends, so its rows inside the horizon replace the state's.")
    assert before.reading is not None
    since, time, filters = schedule.horizon(before.floor), before.reading["columns"]["time"], []
    if since != EARLIEST and time in table.schema.names and not before.reading["clock"]:
        filters = since_filter(table.schema.field(time), since, schedule.clock.calendar, before.traits["time_unit"])
    events = source.read(Narrowed(table, filters), before.reading)
    return replace(Intake.of(events), table=events, replaces_from=since)  # even if no row is left
