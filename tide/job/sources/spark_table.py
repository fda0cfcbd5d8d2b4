"""A table in Spark's catalog as the source. It has no record of what is new, so it is read by time range."""

import re
from dataclasses import replace
from typing import Any

import pyarrow as pa

from tide.errors import InputError
from tide.events.pushdown import filtered_frame, since_filter
from tide.job.schedule import Schedule
from tide.job.sources.intake import Intake
from tide.job.sources.source import Source
from tide.models.clock import EARLIEST
from tide.state.manifest import Manifest

_TYPES = {"timestamp": pa.timestamp("us", "UTC"), "timestamp_ntz": pa.timestamp("us"), "date": pa.date32()}
_TYPES |= {"int": pa.int32(), "bigint": pa.int64(), "double": pa.float64()}


def frame_of(source: Source) -> Any:
    name, catalog = source.name.removeprefix("table:"), source.spark.catalog
    if not (re.fullmatch(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`)){0,2}", name) and catalog.tableExists(name)):
        raise InputError(
            f"Spark's catalog has no table {name!r}. For a Hive metastore, set spark.sql.catalogImplementation=hive."
        )
    catalog.refreshTable(name)  # Spark remembers a table's files
    return source.spark.table(name)


def from_catalog(source: Source, before: Manifest, schedule: Schedule) -> Intake:
    """A row may be added or changed at any time, so all that is inside the horizon is read again."""
    frame, clock = frame_of(source), schedule.clock
    if not before.partitions:
        return Intake.of(source.read(frame)).having(table=source.name)
    since = schedule.horizon(before.floor)
    frame = frame if since == EARLIEST else _narrowed(frame, before, clock.calendar, since)
    intake = Intake.of(source.read(frame, before.reading))
    return intake if intake.table is None else replace(intake, replaces_from=schedule.kept_from(before.floor))


def _narrowed(frame: Any, before: Manifest, calendar: bool, since: int) -> Any:
    """With a filter that Spark can push down to files and partitions. It may let earlier rows through."""
    assert before.reading is not None
    name, unit = before.reading["columns"]["time"], before.traits["time_unit"]
    kind = _TYPES.get(dict(frame.dtypes).get(name, ""), pa.null())
    return filtered_frame(frame, since_filter(pa.field(name, kind), since, calendar, unit))
