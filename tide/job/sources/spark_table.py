"""A table in Spark's catalog as the source. It has no record of what is new, so it is read by time range."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.errors import InputError
from tide.events.pushdown import filtered_frame, since_filter
from tide.graph.log import Log
from tide.graph.repeats import Deliveries
from tide.job.schedule import Schedule
from tide.job.sources.intake import Intake
from tide.job.sources.source import Source
from tide.models import Clock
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
    """A row may be added at any time, so all that is inside the horizon is read again."""
    frame, clock = frame_of(source), schedule.clock
    if not before.partitions:
        return Intake.of(source.read(frame)).having(table=source.name)
    since = schedule.horizon(before.floor)
    frame = frame if since == EARLIEST else _narrowed(frame, before, clock.calendar, since)
    intake = Intake.of(source.read(frame, before.reading))
    return intake if intake.table is None else replace(intake, replaces_from=schedule.kept_from(before.floor))


def reread(
    logs: Parts[Log], tables: Parts[pa.Table], clock: Clock, horizon: int, recent: int
) -> tuple[Parts[Log], Parts[pa.Table]]:
    """What stays of the logs, and the rows of the table to add to them.

    The `recent` batches, which may be published again, are taken as the table has them now. Older ones back to the
    `horizon` gain the rows that came late, and lose none, since a table may drop its old partitions.
    """
    logs = logs.map(lambda log: _before(log, recent)).keep(lambda log: _counts(log, clock), "loading the state")
    older = tables.map(lambda table: table.filter((_times(table) >= horizon) & (_times(table) < recent)))
    stored = sum(logs.notes, Counter[int]())
    found = sum(older.map(lambda table: _by_batch(np.sort(_times(table)), clock)).collect(), Counter[int]())
    fresh = tables.map(lambda table: table.filter(_times(table) >= recent))
    changed = np.array(sorted(batch for batch, count in found.items() if count != stored[batch]), np.int64)
    if not len(changed):
        return logs, fresh
    bounds = np.column_stack([clock.starts(changed), clock.starts(changed + 1)]).ravel()
    suspect = older.map(lambda table: table.filter(bounds.searchsorted(_times(table), "right") % 2 == 1))
    deliveries = Deliveries.of(suspect, logs)
    return logs, deliveries.without_known(deliveries.spans).plus(fresh)


def _before(log: Log, time: int) -> Log:
    return replace(log, pieces=log.before(time), deletions=log.deletions.take(log.deletions.time < time))


def _counts(log: Log, clock: Clock) -> Counter[int]:
    return sum((_by_batch(piece.time, clock) for piece in log.counted), Counter())


def _by_batch(times: np.ndarray, clock: Clock) -> Counter[int]:
    starts, batches = clock.runs(times)
    return Counter(dict(zip(batches.tolist(), np.diff(starts).tolist(), strict=True)))


def _times(table: pa.Table) -> np.ndarray:
    return table["time"].to_numpy()


def _narrowed(frame: Any, before: Manifest, calendar: bool, since: int) -> Any:
    """With a filter that Spark can push down to files and partitions. It may let earlier rows through."""
    assert before.reading is not None
    name, unit = before.reading["columns"]["time"], before.traits["time_unit"]
    kind = _TYPES.get(dict(frame.dtypes).get(name, ""), pa.null())
    return filtered_frame(frame, since_filter(pa.field(name, kind), since, calendar, unit))
