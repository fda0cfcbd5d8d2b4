"""An output folder over a long life: few files, retention, and what monitoring reads."""

import itertools
import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest

import tide
from benchmarks.year import file_counts, simulate
from tests.commands import tide_command
from tests.store.feeds import contents, dated, deliver, last_run, table
from tests.store.killing import killed_after
from tests.streams import random_events
from tide.files.local import LocalFiles
from tide.job.publishing import days
from tide.job.publishing.reading import read_published
from tide.models import Clock

EVENTS = dated(random_events(1, events=1600, batches=80))  # from 20:00 on January 1 to 04:00 on January 5
CLOCK = Clock.of("1h")


def job_in(folder, **options):
    options = {"every": "1h", "models": tide.Window("2h"), "analyze": "degree", "state": folder / "state"} | options
    return tide.Job(out=folder / "out", **options)


def between(start, end):
    return EVENTS[(EVENTS["time"] >= f"2026-01-{start}Z") & (EVENTS["time"] < f"2026-01-{end}Z")]


def names(out, name="degree"):
    return sorted(str(path.relative_to(out / name)) for path in (out / name).rglob("*.parquet"))


def assert_counts(out, events):
    """Each published time has each vertex once, with its events of the two hours before."""
    rows = table(out)
    assert not rows.duplicated(["time", "vertex"]).any()
    for time, own in rows[rows["mean"] > 0].groupby("time"):
        recent = events[(events["time"] < time) & (events["time"] >= time - pd.Timedelta("2h"))]
        assert own.set_index("vertex")["mean"].to_dict() == recent["dst"].astype(str).value_counts().to_dict()
    return rows["time"].nunique()


def test_a_long_job_leaves_a_file_for_each_finished_day(tmp_path):
    simulate(tmp_path, [*range(20, 30), 100, *range(118, 125)], per_hour=20)
    counts = file_counts(tmp_path / "out")
    assert counts["degree"] == counts["katz"] == counts["summary"] == 5 + 5 and counts["runs"] <= 2


@pytest.mark.parametrize("timezone", ["UTC", "Asia/Tokyo"])
def test_a_backfill_replaces_just_its_times_inside_packed_days(tmp_path, timezone):
    job, extra = job_in(tmp_path), between("03 10:00", "03 11:00").assign(dst=99)
    job.run(EVENTS, timezone=timezone)
    files, events = names(job.out), pd.concat([EVENTS, extra])
    assert files[:3] == [f"date=2026-01-0{day + (timezone != 'UTC')}/day.parquet" for day in (1, 2, 3)]
    replace(job, state=None, start="2026-01-03T11:00Z", end="2026-01-03T12:00Z").run(events, timezone=timezone)
    assert assert_counts(job.out, events) == 80 and names(job.out) == files

    clock, rows = Clock.of("1h", timezone), table(job.out)
    first, last = pd.Timestamp("2026-01-03T12:00Z"), pd.Timestamp("2026-01-05T02:00Z")
    found = read_published(LocalFiles(), str(job.out), "degree", clock, clock.parse(first), clock.parse(last), 1)
    assert found["mean"].to_pylist() == rows.query("@first <= time <= @last and vertex == '1'")["mean"].tolist()


@pytest.mark.parametrize("stateful", [True, False])
def test_a_kill_while_a_day_is_packed_never_doubles_or_loses_a_row(tmp_path, stateful):
    job, events = job_in(tmp_path / "work", lateness=0), between("01 20:00", "02 02:00")
    job = job if stateful else replace(job, state=None, lateness=None)
    landing = deliver(tmp_path / "landing", "0.csv", between("01 20:00", "01 23:00")).parent
    job.run(landing)
    deliver(landing, "1.csv", between("01 23:00", "02 02:00"))
    job = job if stateful else replace(job, start="2026-01-02")
    (tmp_path / "work").rename(tmp_path / "start")
    waited = False
    for steps in itertools.count(20, 3):
        shutil.copytree(tmp_path / "start", tmp_path / "work")
        with killed_after(steps) as killed:
            job.run(landing)
        waited |= any(job.out.glob("_packing/degree*"))
        if names(job.out):
            assert not table(job.out).duplicated(["time", "vertex"]).any()
        rows = read_published(LocalFiles(), str(job.out), "degree", CLOCK, end=CLOCK.parse("2026-01-01T22:00"))
        assert len(rows["time"].unique()) == 2
        job.run(landing)
        assert assert_counts(job.out, events) == 6 and len(names(job.out)) == 4
        assert not pd.read_parquet(job.out / "runs").duplicated("time").any()
        shutil.rmtree(tmp_path / "work")
        if not killed:
            break
    assert waited


def test_a_backfill_that_publishes_while_its_day_is_packed_is_not_lost(tmp_path, monkeypatch):
    job, extra = job_in(tmp_path), between("01 20:00", "01 21:00").assign(dst=99)
    job.run(between("01 20:00", "02 00:00"))
    swap, events = days.Day._swapped_in, pd.concat([between("01 20:00", "02 05:00"), extra])

    def overtaken(day, *arguments):
        if day.name == "degree/date=2026-01-01":
            monkeypatch.undo()
            replace(job, state=None, end="2026-01-01T22:00").run(events)
        return swap(day, *arguments)

    monkeypatch.setattr(days.Day, "_swapped_in", overtaken)
    job.run(between("02 00:00", "02 05:00"))
    assert assert_counts(job.out, events) == 9 and names(job.out)[0] == "date=2026-01-01/day.parquet"


def test_large_days_and_other_peoples_files_stay_as_they_are(tmp_path, monkeypatch):
    job = job_in(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(days, "MOST_BYTES", 10_000)
        job.run(between("01 20:00", "03 05:00"))
    assert sum(name.startswith("date=2026-01-02") for name in names(job.out)) == 24
    (note := job.out / "degree/date=2026-01-02/_note.txt").write_text("mine")
    replace(job, retain="1d").run(between("03 05:00", "05 05:00"))
    assert note.exists() and assert_counts(job.out, EVENTS) == 24 + 5


def test_retain_drops_whole_days_from_the_tables_and_the_report(tmp_path):
    job = job_in(tmp_path, retain="1d")
    assert job.run(between("01 20:00", "03 05:00")).record["first_time"] == "2026-01-02T00:00:00+00:00"
    job.run(between("03 05:00", "05 05:00"))
    assert assert_counts(job.out, EVENTS) == 24 + 5 == table(job.out, "summary")["time"].nunique()
    assert "vertex" in pd.read_parquet(job.out / "changes") and not list(job.out.glob("*/date=2026-01-03"))
    assert json.loads((job.out / "_report.json").read_text())["moments"][0]["time"] == CLOCK.parse("2026-01-04")
    with pytest.raises(tide.InputError, match="must both have a unit"):
        replace(job, retain=5).run(EVENTS)


def test_retain_counts_steps_of_a_counter_and_spares_the_open_times(tmp_path):
    job, events = job_in(tmp_path, every=1, models=tide.Window(2), retain=1, lateness=3), random_events()
    job.run(events[events["time"] < 6])
    job.run(events[events["time"] >= 6])
    assert sorted(set(table(job.out)["time"])) == [9, 10, 11, 12]


def test_latest_has_the_last_complete_time_and_runs_has_every_run(tmp_path):
    job, surge = job_in(tmp_path), between("02 10:00", "02 11:00").iloc[[0] * 60].assign(src=range(100, 160), dst=1)
    records = [job.run(between("01 20:00", "01 20:30")).record]
    assert json.loads((job.out / "latest.json").read_text())["time"] is None
    events = pd.concat([between("01 20:00", "02 11:45"), surge])
    records += [job.run(pd.concat([between("01 20:30", "02 11:30"), surge])).record]
    records += [job.run(between("02 11:30", "02 11:45")).record]
    records += [replace(job, state=None, end="2026-01-02").run(events).record]
    latest = json.loads((job.out / "latest.json").read_text())
    assert latest["time"] == "2026-01-02T11:00:00+00:00"
    wanted = table(job.out).set_index("time").loc[pd.Timestamp(latest["time"])].nsmallest(10, "rank")
    assert [row["vertex"] for row in latest["models"][0]["top"]["degree"]] == wanted["vertex"].tolist()
    assert [(row["vertex"], row["change"]) for row in latest["changes"]] == [("1", "surge")]
    runs = pd.read_parquet(job.out / "runs").astype(object)
    for row, record in zip(runs.where(runs.notna(), None).to_dict("records"), records, strict=True):
        assert record.items() <= row.items()


@pytest.mark.parametrize("name", ["latest.json", "runs/mine.csv"])
def test_other_peoples_files_of_the_new_names_are_refused(tmp_path, name):
    deliver(tmp_path / "out", name, EVENTS[:1])
    before = contents(tmp_path)
    with pytest.raises(tide.InputError, match="Tide (wrote|did not write)"):
        job_in(tmp_path).run(EVENTS)
    assert contents(tmp_path) == before


def test_rows_that_come_too_late_name_the_backfill_that_mends_the_reports(tmp_path):
    late, out = between("02 03:00", "02 04:00").assign(dst=99), tmp_path / "out"
    settings = {"input": tmp_path / "landing", "state": tmp_path / "state", "out": out, "every": "1h", "window": "2h"}
    settings |= {"analyze": "degree", "lateness": "2h", "fail-if-stale": "1h"}
    (config := tmp_path / "job.toml").write_text("".join(f'{name} = "{value}"\n' for name, value in settings.items()))
    deliver(tmp_path / "landing", "0.csv", EVENTS)
    stale = tide_command("run", "--config", config)
    assert stale.status == 1 and "succeeded, and published 2026-01-01T21:00" in stale.err
    assert last_run(out)["backfill_from"] is None
    deliver(tmp_path / "landing", "1.csv", late)
    told = tide_command("run", "--config", config).err
    first, last = last_run(out)["backfill_from"], last_run(out)["backfill_to"]
    assert (first, last) == ("2026-01-02T04:00:00+00:00", "2026-01-05T01:00:00+00:00")
    assert f"--no-state --from {first} --to {last}" in told
    state = contents(tmp_path / "state")
    assert tide_command("run", "--config", config, "--no-state", "--from", first, "--to", last).status == 0
    assert assert_counts(out, pd.concat([EVENTS, late])) == 80 and contents(tmp_path / "state") == state
