from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import tide
from tide.models import Clock
from tide.models.lengths import Length

# Clocks here change at 02:00, at midnight, by half an hour, and by a whole day.
ZONES = ["UTC", "Europe/Rome", "America/Sao_Paulo", "America/Havana", "Australia/Lord_Howe", "Pacific/Apia"]
QUARTER_HOURS = pd.date_range("2011-01-01", "2012-01-05", freq="15min", tz="UTC", unit="us")


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("every", ["1d", "3d", "1w", "2w", "1mo", "3mo"])
def test_batches_are_those_of_the_local_date(zone, every):
    local, length = QUARTER_HOURS.tz_convert(zone).tz_localize(None), Length.parse(every, "")
    days = (local - pd.Timestamp("1970-01-01")).days
    count = {"d": days, "w": (days + 3) // 7, "mo": (local.year - 1970) * 12 + local.month - 1}[length.unit]
    clock = Clock.of(every, zone)
    starts, batches = clock.runs(QUARTER_HOURS.asi8)
    np.testing.assert_array_equal(np.repeat(batches, np.diff(starts)), count // int(length.amount))
    np.testing.assert_array_equal(clock.starts(batches[1:]), QUARTER_HOURS.asi8[starts[1:-1]])


@pytest.mark.parametrize("zone", ZONES)
@pytest.mark.parametrize("window", ["1d", "1mo"])
def test_a_window_s_start_never_moves_back(zone, window):
    offsets = QUARTER_HOURS.tz_convert(zone).tz_localize(None).asi8 - QUARTER_HOURS.asi8
    changes = np.flatnonzero(np.diff(offsets))
    days = [*(changes[:, None] // 96 + [-1, 0, 1, 2, 28, 29, 30, 31]).ravel(), *range(85, 92)]
    times = QUARTER_HOURS.asi8[np.isin(np.arange(len(offsets)) // 96, days)].tolist()
    clock, length = Clock.of("15min", zone), Length.parse(window, "")
    starts = [clock.before(time, length) for time in times]
    assert starts == sorted(starts)


@pytest.mark.parametrize("zone", ZONES[:-1])
def test_a_window_of_whole_batches_starts_with_a_batch(zone):
    clock, week = Clock.of("1d", zone), Length.parse("1w", "")
    batches = np.arange(41 * 365, 42 * 365 + 30)
    starts = [clock.before(clock.start(batch), week) for batch in batches.tolist()]
    assert starts == clock.starts(batches - 7).tolist() == clock.starts(batches, week).tolist()


@pytest.mark.parametrize(
    ("time", "window", "start"),
    [
        ("2026-03-29T12:00", "1d", "2026-03-28T12:00:00+01:00"),
        ("2026-03-29T12:00", "24h", "2026-03-28T11:00:00+01:00"),
        ("2026-03-30T02:30", "1d", "2026-03-29T03:00:00+02:00"),
        ("2026-03-28T09:00", "1mo", "2026-02-28T09:00:00+01:00"),
        ("2026-03-31T09:00", "1mo", "2026-03-01T00:00:00+01:00"),
    ],
)
def test_a_calendar_window_keeps_the_time_of_day_where_that_exists(time, window, start):
    clock = Clock.of("1h", "Europe/Rome")
    assert clock.show(clock.before(clock.parse(time), Length.parse(window, ""))) == start


def test_batches_before_1970_are_whole():
    for every, start in (("1h", "1969-07-20T20:00"), ("1w", "1969-07-14"), ("1mo", "1969-07-01")):
        clock = Clock.of(every)
        assert clock.start(clock.batch(clock.parse("1969-07-20T20:17"))) == clock.parse(start)


def test_one_instant_in_every_form():
    instant = datetime(2024, 1, 31, tzinfo=ZoneInfo("Asia/Tokyo"))
    forms = ["2024-01-31", "20240131", "2024-01-30T15:00Z", "2024-01-31 00:00", instant, instant.astimezone(UTC)]
    forms += [date(2024, 1, 31), np.datetime64("2024-01-31"), pd.Timestamp(instant), instant.timestamp()]
    clock = Clock.of("1d", "Asia/Tokyo")
    assert {clock.value(clock.parse(form)) for form in forms} == {instant}


@pytest.mark.parametrize("time", ["noon", "2024-13-01", "", 1e30, float("nan"), pd.NaT, np.datetime64("NaT", "s"), [1]])
@pytest.mark.parametrize("every", ["1d", 1])
def test_what_is_no_time_is_refused(every, time):
    with pytest.raises(tide.InputError, match="must be"):
        Clock.of(every).parse(time)


def test_lengths_in_every_form():
    forms = ["90min", "90 minutes", "1.5h", "5400s", " 90MIN ", timedelta(minutes=90), pd.Timedelta("1.5h")]
    assert {Length.parse(form, "").span for form in forms} == {5_400_000_000}


@pytest.mark.parametrize("every", ["1m", "0d", "-1h", "d", "1.5mo", 0.5, None, True, "9999999999w", timedelta(0)])
def test_what_is_no_batch_length_is_refused(every):
    with pytest.raises(tide.InputError, match="every="):
        Clock.of(every)


@pytest.mark.parametrize("zone", ["Mars/Olympus", "Europe", "", "../UTC"])
def test_an_unknown_zone_is_refused(zone):
    with pytest.raises(tide.InputError, match="time zone"):
        Clock.of("1d", zone)
