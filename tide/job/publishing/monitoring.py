"""What alerts and dashboards read: a row in `runs/` for each run, and `latest.json`."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from tide import __version__
from tide.files.base import Files
from tide.files.parquet import to_parquet
from tide.job.publishing.days import times_in
from tide.job.publishing.names import RUNS, file_name
from tide.job.result import Results, latest_of
from tide.models import Clock
from tide.state.records import Record
from tide.state.settings import plain

RUN_CLOCK = Clock.of("1d")  # runs are filed by the day on which they started, in UTC
_COUNTS = ("files", "rows", "late_rows", "skipped_rows", "filtered_rows", "waiting_rows", "times_published", "changes")
_TIMES = ("newest_event", "first_time", "last_time", "backfill_from", "backfill_to", "started")
_RUN = pa.schema(
    {"time": RUN_CLOCK.type, "source": pa.string()}
    | dict.fromkeys(_COUNTS, pa.int64())
    | dict.fromkeys(_TIMES, pa.string())
    | {"seconds": pa.float64()}
)


def stage_run(files: Files, folder: str, record: Record, started: int) -> str:
    """Write the row of a run that `started` at some microsecond, and return the file's name."""
    name, row = file_name(RUNS, RUN_CLOCK, started), dict.fromkeys(_COUNTS, 0) | record | {"time": started}
    files.write(f"{folder}/{name}", to_parquet(pa.Table.from_pylist([row], _RUN)))
    return name


def next_latest(
    previous: Record | None, results: Results, changes: pa.Table | None, clock: Clock, rows: int, keeps_changes: bool
) -> Record:
    """`latest.json` after a run. What the run has nothing newer for stays as it was in the `previous` one.

    With `keeps_changes`, the run lacks events that the changes of the previous time were found from.
    """
    previous = previous or {"time": None, "models": [], "changes": []}
    models = {item["model"]: item for item in previous["models"]}
    new = latest_of(results, rows, complete=True)
    for item in new:
        known = models.get(item["model"], item)
        models[item["model"]] = item if clock.parse(item["time"]) >= clock.parse(known["time"]) else known
    time = max((item["time"] for item in models.values()), key=clock.parse, default=None)
    found = previous["changes"] if time == previous["time"] else []
    if changes is not None and any(item["time"] == time for item in new) and not (keeps_changes and found):
        own = changes.filter(pc.equal(times_in(changes), clock.parse(time))).drop_columns("time")
        found = plain([row | {"vertex": str(row["vertex"])} for row in own.to_pylist()])
    return {"tide": __version__, "time": time, "models": list(models.values()), "changes": found}


def json_text(record: Record) -> str:
    """As `run.json` and `latest.json` are written."""
    return json.dumps(record, indent=2) + "\n"
