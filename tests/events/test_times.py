import json
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.events.reads import T, read_rows, rows_of
from tide import InputError
from tide.events.reading import read_table
from tide.events.summary import suggest_every

MIDNIGHT = T - 34_200


def events(times):
    return {"src": [1] * len(times), "dst": [2] * len(times), "time": times}


def instants(times, **options):
    return [row[2] for row in read_rows(events(times), **options)]


@pytest.mark.parametrize(
    "time",
    [
        *(T * 10**digits for digits in (0, 3, 6, 9)),
        *(float(T), T * 1000.0, str(T), f" {T}.0", "1.7066934e9", 20240131093000, 202401310930),
        *("2024-01-31T09:30:00Z", "2024-01-31 09:30", "2024-01-31T11:00:00.000000000+01:30", "2024/1/31 9:30:00"),
        *("2024-01-31 09:30:00 UTC", "2024-01-31 04:30:00-05", "2024-01-31 09:30:00,000", "20240131T093000Z"),
        *("31/01/2024 09:30", "31.1.24 9:30", "1/31/24 9:30 AM", "01-31-2024 09:30:00", "31/Jan/2024:02:30:00 -0700"),
        *("Wed Jan 31 09:30:00 +0000 2024", "Wed, 31 Jan 2024 01:30:00 -0800 (PST)", "January 31st, 2024 at 9:30am"),
        *(datetime(2024, 1, 31, 9, 30), pd.Timestamp(T, unit="s", tz="Asia/Tokyo")),
    ],
)
def test_spellings_of_one_instant(time):
    assert instants([time]) == [T]


@pytest.mark.parametrize(
    "day", [date(2024, 1, 31), 20240131, "20240131", "2024-01-31", "31-Jan-24", "1/31/24 12:00 AM"]
)
def test_spellings_of_one_day(day):
    assert instants([day]) == [MIDNIGHT]
    assert instants([day], timezone="Europe/Rome") == [MIDNIGHT - 3600]


@pytest.mark.parametrize("pattern", ["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %b %Y %H:%M:%S.%f %z", "%c"])
def test_dates_agree_with_strftime(pattern):
    seconds = np.random.default_rng(0).integers(0, 3 * 10**9, 300).tolist()
    texts = [datetime.fromtimestamp(second, UTC).strftime(pattern) for second in seconds]
    assert instants(texts, first_year=1970) == seconds
    assert instants(texts, time_format=pattern, first_year=1970) == seconds


def test_a_zone_applies_only_to_times_without_one():
    times = ["2024-01-31 10:30", "2024-01-31T09:30Z", "2024-07-01 02:00:00.25", "2024-10-27 02:30", "2024-03-31 02:30"]
    expected = [T, T, 1719792000.25, 1729989000, 1711846800]
    assert instants(times, timezone="Europe/Rome") == expected
    assert instants([T], timezone="Europe/Rome") == [T]
    assert instants([datetime(2024, 1, 31, 10, 30), datetime.fromtimestamp(T, UTC)], timezone="Europe/Rome") == [T, T]


def test_other_types_of_time():
    assert instants(pd.period_range("2024-01-31", periods=1, freq="D")) == [MIDNIGHT]
    assert read_rows({"u": [1], "v": [2], "year": [1971]}, time="year") == [("1", "2", 365 * 86_400)]
    assert instants([timedelta(minutes=2)]) == [120]
    assert instants([45322 + 9.5 / 24], time_unit="excel") == [T]
    assert instants([T * 10**9 + 1999]) == [T + 1e-6]
    assert read_rows({"u": [1], "v": [2], "time_ms": [1500]}) == [("1", "2", 1.5)]
    assert read_rows({"u": [1], "v": [2], "date": [datetime(2024, 1, 31)], "time": ["09:30"]}) == [("1", "2", T)]


@pytest.mark.parametrize(("last", "expected"), [("13/04/2024", date(2024, 4, 3)), ("03/14/2024", date(2024, 3, 4))])
def test_the_last_row_can_tell_day_from_month(file, small_chunks, last, expected):
    rows = read_rows(file("a,b,03/04/2024\n" * 200 + f"a,b,{last}\n"))
    assert datetime.fromtimestamp(rows[0][2], UTC).date() == expected


@pytest.mark.parametrize("times", [["03/04/2024"], ["13/04/2024", "04/13/2024"], ["24/01/30"] * 2000 + ["24/01/31"]])
def test_the_order_of_a_date_is_never_guessed(times):
    with pytest.raises(InputError, match="time_format="):
        read_table(events(times))


@pytest.mark.parametrize("pattern", [None, "%Y-%m-%d"])
@pytest.mark.parametrize("time", ["2023-02-29", "2024-13-01", "2024-01-31 25:00", "2024-01-31 09:30 EST", "now", None])
def test_times_that_do_not_exist(time, pattern):
    with pytest.raises(InputError, match="row 2 has the time"):
        read_table(events(["2024-01-31", time]), time_format=pattern)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ([T, T * 1000], "row 1 has the time 1706693400, which looks like seconds"),
        ([T, 9 * 10**10], "row 2 .* centuries away"),
        ([20240131, 20240201, 20240231], "row 3 has the time 20240231, which is no date"),
    ],
)
def test_numbers_that_are_no_instants_are_still_counters(times, message):
    table = read_table(events(times))
    assert [row[2] for row in rows_of(table, calendar=False)] == times
    with pytest.raises(InputError, match=message):
        table.timed(calendar=True)


@pytest.mark.parametrize("text", ["u,v,date\n1,2,45322\n", "u,v,time\n1,2,45322.3958\n", "u,v,t\n1,2,1.70669E+12\n"])
def test_times_that_went_through_a_spreadsheet_are_asked_about(file, text):
    with pytest.raises(InputError, match=r"spreadsheet.*time_unit="):
        read_rows(file(text))
    assert read_rows(file("u,v,time\n1,2,45322\n")) == [("1", "2", 45322)]


def test_times_that_would_overflow():
    with pytest.raises(InputError, match="centuries away"):
        instants([2**62], time_unit="s")
    with pytest.raises(InputError, match="row 1 has the time"):
        instants(pa.array([2**62], pa.timestamp("s")))


def test_a_time_of_1970_does_not_change_the_unit():
    assert instants([0, T * 1000]) == [0, T]


def test_the_first_reading_fixes_the_later_ones(file):
    record = json.loads(
        json.dumps(read_table(file("from;to;date;w\na;b;13/04/2024;1,5\n"), weight="w").layout.to_dict())
    )
    later = file("w;date;to;from\n1,234;03/04/2024;b;a\n")
    assert read_rows(later, layout=record) == [("a", "b", datetime(2024, 4, 3, tzinfo=UTC).timestamp(), 1.234)]
    for options in ({"src": "to"}, {"time_format": "month-first"}):
        with pytest.raises(InputError, match="the first run took"):
            read_table(later, layout=record, **options)
    in_ms = read_table(events([T * 1000])).layout
    assert instants([5000], layout=in_ms) == [5]
    with pytest.raises(InputError, match="looks like seconds"):
        instants([T], layout=in_ms)


@pytest.mark.parametrize(
    ("times", "every"),
    [
        (np.arange(T, T + 11 * 3600), "10min"),
        (np.append(np.arange(T, T + 86_400 * 5, 100), 0), "1h"),
        ([20240101 + day for day in range(20)], "1d"),
        (np.arange(30), "1"),
        (np.arange(15_000), "100"),
        ([], "1d"),
    ],
)
def test_suggested_batch_lengths(times, every):
    assert suggest_every(read_table(events(times))) == every
