"""A table that is read again gives the log its changes, but not the loss of the partitions that it has dropped."""

import pandas as pd
import pytest

import tide
from tide.graph.partitions import extend_logs
from tide.job.sources.rereading import reread
from tide.models import Clock

ROWS = pd.DataFrame({"src": range(100), "dst": 0, "time": range(100)})  # ten batches of ten
CLOCK, RECENT = Clock.of(10), 80
LATE = pd.DataFrame({"src": [500], "dst": 0, "time": 13})
UPDATED = ROWS.assign(dst=ROWS["src"].isin([5, 45, 95]).astype(int))


@pytest.mark.parametrize(
    ("now", "expected", "revised"),
    [
        (ROWS, ROWS, False),
        (UPDATED, UPDATED, True),
        (pd.concat([UPDATED, LATE.assign(time=44)]), pd.concat([UPDATED, LATE.assign(time=44)]), True),
        (ROWS.drop([42, 43]), ROWS.drop([42, 43]), True),
        (ROWS[:80], ROWS[:80], True),
        (ROWS[3:], ROWS, False),
        (ROWS[32:], ROWS, False),
        (pd.concat([ROWS[32:], LATE]), pd.concat([ROWS, LATE]), False),
    ],
    ids=["same", "updated", "and added", "deleted", "recent gone", "trimmed", "dropped", "dropped and late"],
)
def test_the_log_follows_the_table(now, expected, revised):
    logs, _ = tide.read(ROWS).survey(CLOCK, None)
    for changes in (revised, False):  # the second reading finds nothing new
        found = reread(logs, tide.read(now).table.timed(False), CLOCK, 0, RECENT)
        logs = extend_logs(found.logs, found.tables, True)
        rows = [row for log in logs.collect() for piece in log.pieces for row in log.to_table(piece).to_pylist()]
        held = sorted([int(row["src"]), int(row["dst"]), row["time"]] for row in rows)
        assert (held, found.revised) == (sorted(expected.values.tolist()), changes)
