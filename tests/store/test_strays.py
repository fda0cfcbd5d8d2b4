"""A few rows far beyond all the others wait, and real traffic does not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tide
from tests.store.feeds import contents, deliver, measure, table
from tests.streams import edge_rows, random_events
from tide.graph.pace import Pace
from tide.state.inspection import describe_state

START = pd.Timestamp("2025-01-05", tz="UTC")


def hour(number, rows=40):
    events = random_events(number, events=rows, vertices=200)
    return events.assign(time=START + pd.Timedelta(hours=number) + pd.to_timedelta(events.index % 3600, "s"))


def mistyped(events, *dates):
    wrong = events[: len(dates)].assign(time=pd.to_datetime(dates, utc=True))
    return pd.concat([events[:7], wrong, events[7:]])


def job_in(folder, **options):
    return tide.Job(**{"every": "1h", "samples": 16, "analyze": "degree", "out": folder / "out"} | options)


@pytest.mark.parametrize("dates", [["2025-11-05"], ["2025-01-06"], ["2025-03-05", "2025-11-05", "2026-01-05"]])
def test_mistyped_dates_wait_by_name_and_later_rows_count(tmp_path, caplog, dates):
    job, once = job_in(tmp_path, state=tmp_path / "state"), job_in(tmp_path / "once")
    for number in range(6):
        deliver(tmp_path / "landing", f"{number}.csv", mistyped(hour(number), *dates) if number == 2 else hour(number))
        caplog.clear()
        record = job.run(tmp_path / "landing").record
    assert (record["waiting_rows"], record["late_rows"]) == (len(dates), 0)
    assert all(f"2.csv, line {9 + i} has {date}" in caplog.text for i, date in enumerate(dates))
    once.run(pd.concat(map(hour, range(6))))
    pd.testing.assert_frame_equal(table(job.out), table(once.out))
    assert measure(job.out, "complete") == measure(once.out, "complete")
    assert tide.open_graph(job.state).advance().time == START + pd.Timedelta(hours=6)


@pytest.mark.parametrize("runs_before", [0, 1])
@pytest.mark.parametrize("wrong", [21, 39])
def test_much_of_a_delivery_may_be_mistyped(tmp_path, runs_before, wrong):
    job, once = job_in(tmp_path, state=tmp_path / "state"), job_in(tmp_path / "once")
    start, slipped = pd.concat(map(hour, range(8))), mistyped(hour(8), *["2025-02-05 08:30"] * wrong)
    parts = [start, slipped] if runs_before else [pd.concat([start, slipped])]
    assert [job.run(part).record["waiting_rows"] for part in (*parts, hour(9))][-2:] == [wrong, wrong]
    once.run(pd.concat(map(hour, range(10))))
    pd.testing.assert_frame_equal(table(job.out), table(once.out))
    assert tide.read(start).graph(every="1h").advance(tide.read(slipped)).time == START + pd.Timedelta(hours=9)


@pytest.mark.parametrize(("rows", "waiting"), [(30, [30, 0]), (40, [0, 0])])
def test_after_an_outage_inside_a_delivery_a_thin_batch_waits_for_one_more(tmp_path, rows, waiting):
    job, once = job_in(tmp_path, state=tmp_path / "state"), job_in(tmp_path / "once")
    parts = [pd.concat([*map(hour, range(8)), hour(30, rows)]), hour(31)]
    assert [job.run(part).record["waiting_rows"] for part in parts] == waiting
    once.run(pd.concat(parts))
    pd.testing.assert_frame_equal(table(job.out), table(once.out))


def test_without_a_state_too_and_at_reaches_them():
    events = pd.concat(map(hour, range(4)))
    clean, slipped = tide.read(events), tide.read(mistyped(events, "2025-11-05"))
    assert edge_rows(slipped.graph(every="1h")) == edge_rows(clean.graph(every="1h"))
    assert slipped.history(every="1h").times == clean.history(every="1h").times
    assert len(slipped.graph(every="1h", at="2025-11-05T01:00").edges) == 1
    graph = clean.graph(every="1h").advance(tide.read(mistyped(hour(4), "2025-11-05"))).advance(tide.read(hour(5)))
    assert graph.time == START + pd.Timedelta(hours=6)


def test_a_stray_waits_until_the_stream_really_reaches_it(tmp_path):
    job = job_in(tmp_path, state=tmp_path / "state")
    parts = [mistyped(hour(0), "2025-01-05 08:30"), *map(hour, range(1, 10))]
    records = [job.run(part).record for part in parts]
    assert [record["waiting_rows"] for record in records] == [1] * 8 + [0] * 2
    assert list(measure(job.out, "events").values()) == [40 * (i + 1) + (i >= 8) for i in range(10)]


@pytest.mark.parametrize("model", [tide.Decay(), tide.Window("1h")])
@pytest.mark.parametrize(("rows", "delay"), [(40, 0), (1, 2)])
def test_traffic_after_an_outage_goes_on_by_itself(tmp_path, model, rows, delay):
    job = job_in(tmp_path, models=model, state=tmp_path / "state", out=None)
    for number in range(4):
        job.run(hour(number))
    waiting = [job.run(hour(number, rows)).record["waiting_rows"] for number in (3000, 3500, 4000, 4500)]
    assert waiting == [*range(1, delay + 1), *[0] * (4 - delay)]
    assert pd.Timestamp(describe_state(job.state)["time"]) == START + pd.Timedelta(hours=4501)


@pytest.mark.parametrize("seed", range(20))
def test_a_sparse_stream_hardly_ever_waits(seed):
    rng, pace, waited = np.random.default_rng(seed), Pace(), 0
    for batch in np.cumsum(1 + rng.exponential(300, 100).astype(int)).tolist():
        pace = pace.after({**pace.recent, **pace.strays, batch: int(rng.integers(1, 4))})
        waited += bool(pace.strays)
    assert waited <= 2 and not pace.strays


def test_a_counter_that_leaps_waits_until_to_reaches_it(tmp_path):
    job, events = job_in(tmp_path, every=1, state=tmp_path / "state"), random_events(batches=3)
    assert job.run(pd.concat([events, events[:1].assign(time=10**6)])).record["last_time"] == "3"
    replace(job, end=10**6 + 1).run(events[:0])
    assert len(tide.open_graph(job.state).edges) == 1


def test_a_mistyped_to_is_refused(tmp_path):
    job = job_in(tmp_path, state=tmp_path / "state")
    job.run(hour(0))
    before = contents(tmp_path)
    with pytest.raises(tide.InputError, match="7,297 batches beyond"):
        replace(job, end="2025-11-05T02:00").run(hour(1))
    assert contents(tmp_path) == before
    assert replace(job, end="2025-01-07").run(hour(1)).record["times_published"] > 20  # a quiet day is no leap


@pytest.mark.parametrize("every", ["10min", "1h", "1d", "1w"])
@pytest.mark.parametrize("name", ["CollegeMsg.txt.gz", "soc-sign-bitcoinotc.csv.gz", "out.radoslaw_email"])
def test_real_streams_have_no_strays(data, name, every):
    assert tide.read(data / name).graph(every=every).census.waiting == 0
