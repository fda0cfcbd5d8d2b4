"""A table in Spark's catalog as the source. It has no record of what is new, so it is read by time range."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from tide.errors import InputError
from tide.models.lengths import DAY
from tide.store.intake import Intake
from tide.store.manifest import Manifest
from tide.store.schedule import Schedule
from tide.store.sources import Source

_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def frame_of(source: Source) -> Any:
    name, catalog = source.name.removeprefix("table:"), source.spark.catalog
    if not (re.fullmatch(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`)){0,2}", name) and catalog.tableExists(name)):
        raise InputError(
            f"Spark's catalog has no table {name!r}. For a Hive metastore, set spark.sql.catalogImplementation=hive."
        )
    catalog.refreshTable(name)  # Spark remembers a table's files
    return source.spark.table(name)


def from_catalog(source: Source, before: Manifest, schedule: Schedule) -> Intake:
    """The batches that may be published again are read again, in place of what the state has of them."""
    frame, clock = frame_of(source), schedule.clock
    if not before.partitions:
        return Intake.of(source.read(frame)).having(table=source.name)
    since = schedule.kept_from(before.floor)
    intake = Intake.of(source.read(_narrowed(frame, before, clock.calendar, since), before.reading))
    return intake if intake.table is None else replace(intake, replaces_from=since)


def _narrowed(frame: Any, before: Manifest, calendar: bool, since: int) -> Any:
    """With a filter that Spark can push down to files and partitions. It may let earlier rows through."""
    assert before.reading is not None
    name, unit = before.reading["columns"]["time"], before.traits["time_unit"]
    kind = dict(frame.dtypes).get(name, "")

    least: Any
    if kind == "timestamp":
        least = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=since)
    elif kind in ("timestamp_ntz", "date"):  # which have no zone
        least = date(1970, 1, 1) + timedelta(days=since // DAY - 2)
    elif kind in ("int", "bigint", "double") and (not calendar or unit in _NANOSECONDS):
        least = since * 1000 // _NANOSECONDS[unit] - 1 if calendar else since
    else:
        return frame
    time = frame[f"`{name}`"]
    return frame.where((time >= least) | time.isNull())
