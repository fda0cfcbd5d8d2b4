"""The names of the files in an output folder."""

import re
from datetime import UTC, datetime, timedelta

from tide.models import Clock

PAGE, DIGEST, RUN, LATEST_JSON, ERASED = "report.html", "_report.json", "run.json", "latest.json", "_erased.json"
CHANGES = "changes"  # the table of surges and lulls
RUNS = "runs"  # the table with a row for each run
DAY_FILE = "day.parquet"  # has all the times of its `date=` folder
_TIME_FILE = re.compile(r"(?:(-?\d{11,})|date=[\d-]+/(\d{8}T\d{6})Z(?:\.(\d{6}))?)\.parquet")


def file_name(table: str, clock: Clock, time: int) -> str:
    """The path inside the folder of a table's file for one time. Names sort as their times do, and have no colon,
    which HDFS refuses."""
    moment = clock.value(time)
    if not isinstance(moment, datetime):
        return f"{table}/{time:012d}.parquet"
    fraction = f".{moment.microsecond:06d}" if moment.microsecond else ""
    return f"{table}/{day_name(clock, time)}/{moment.astimezone(UTC):%Y%m%dT%H%M%S}Z{fraction}.parquet"


def day_name(clock: Clock, time: int) -> str:
    """The name of the folder of a time's day, such as `date=2026-01-31`. Names sort as their days do."""
    return f"date={clock.show(time).partition('T')[0]}"


def is_day_name(name: str) -> bool:
    return bool(re.fullmatch(r"date=\d{4}-\d\d-\d\d", name))


def is_day_file(name: str) -> bool:
    """Whether a path inside a table's folder is that of a whole day."""
    day, _, file = name.partition("/")
    return file == DAY_FILE and is_day_name(day)


def time_of(name: str) -> int | None:
    """The time of a path inside a table's folder, or None if it is not Tide's name for the file of one time."""
    if not (found := _TIME_FILE.fullmatch(name)):
        return None
    if found[1]:
        return int(found[1])
    since_1970 = datetime.fromisoformat(found[2]) - datetime(1970, 1, 1)
    return since_1970 // timedelta(microseconds=1) + int(found[3] or 0)


def is_table_file(name: str) -> bool:
    """Whether a path inside a table's folder is one that Tide writes."""
    return is_day_file(name) or time_of(name) is not None
