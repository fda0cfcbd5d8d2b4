"""A landing folder: each finished file counts once, and one that changes is refused by name."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import arrivals, contents, dated, deliver, last_run, measure, table
from tide.state.inspection import describe_state
from tide.state.opening import open_graph

EVENTS, PARTS = arrivals(4)


@pytest.fixture
def landing(tmp_path):
    (tmp_path / "landing").mkdir()
    return tmp_path / "landing"


def run(landing, *options, source=None):
    """Give how the command ended, and how many events the state has read."""
    state = landing.parent / "state"
    done = tide_command("run", source or landing, "--every", 1, "--analyze", "degree", "--state", state, *options)
    return done, describe_state(state)["events_read"] if state.exists() else 0


def rows(parts):
    return sum(map(len, PARTS[:parts]))


def test_only_new_and_finished_files_are_read(landing, monkeypatch):
    done, count = run(landing)
    assert (done.status, count) == (0, 0)
    deliver(landing, "0.csv", PARTS[0])
    (landing / "_SUCCESS").touch()
    (landing / "slow.csv").touch()
    for name in ("1.csv.tmp", ".1.csv", "1.csv._COPYING_", "_temporary/1.csv"):
        deliver(landing, name, PARTS[1])
    assert run(landing)[1] == run(landing)[1] == rows(1)
    (landing / "1.csv.tmp").rename(landing / "1.csv")
    deliver(landing, "slow.csv", PARTS[2])  # which was empty when it was first seen
    assert run(landing)[1] == rows(3)
    monkeypatch.chdir(landing)
    (landing.parent / "link").symlink_to(landing)
    for spelling in (".", "*.csv", "../link", "*.json"):
        done, count = run(landing, source=spelling)
        assert (done.status, count) == (0, rows(3))


def test_folders_are_columns_and_times_may_be_int96(landing, tmp_path):
    events, job = dated(EVENTS), tide.Job(every="1h", analyze="degree", state=tmp_path / "state")
    for kind, part in (("RT", events[:100]), ("MT", events[100:])):
        (folder := landing / f"dt=2026-01-02/kind={kind}").mkdir(parents=True)
        pq.write_table(pa.table(part), folder / "part-0.parquet", use_deprecated_int96_timestamps=True)
        job.run(landing, where="dt=2026-01-02")
    edges = open_graph(job.state).edges
    assert edges["kind"].value_counts().to_dict() == {"RT": 100, "MT": 60}
    assert sorted(edges["time"]) == sorted(events["time"])


def test_later_files_are_read_as_the_first_were_and_the_output_stays_one_table(landing, tmp_path):
    job = tide.Job(every="1d", models=tide.Snapshot(), analyze="degree", state=tmp_path / "s", out=tmp_path / "out")
    (landing / "0.csv").write_text("src,dst,time\n1,7,30/03/2024\n1,,30/03/2024\n")
    job.run(landing)
    assert [last_run(job.out)[name] for name in ("files", "rows", "skipped_rows")] == [1, 1, 1]
    (landing / "1.csv").write_text("src,dst,time\nann,7,03/04/2024\n")
    job.run(landing)
    top = table(job.out).query("rank == 1")
    assert top[["vertex", "mean"]].values.tolist() == [["7", 1], ["7", 2]]
    assert top["time"].max() == pd.Timestamp("2024-04-04", tz="UTC")


@pytest.mark.parametrize("change", ["grown", "cut", "same size and time"])
def test_a_file_that_changes_is_refused_by_name(landing, change):
    path = deliver(landing, "0.csv", PARTS[0])
    run(landing)
    text, facts = path.read_text(), path.stat()
    path.write_text({"grown": text + "1,2,0\n", "cut": text[:-4]}.get(change, text[:-2] + "1\n"))
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    deliver(landing, "1.csv", PARTS[1])
    done, count = run(landing)
    assert done.status == 2 and str(path) in done.err.splitlines()[-1] and count == rows(1)
    path.write_text(text)  # only touched now
    assert run(landing)[1] == rows(2)


@pytest.mark.parametrize("steps", ["at once", "deleted first", "written first", "some of them", "moved"])
def test_a_compacted_folder_counts_once(landing, steps):
    paths = [deliver(landing, f"dt=1/{i}.csv", PARTS[i]) for i in range(3)]
    run(landing)
    merged = 2 if steps == "some of them" else 3
    for path in paths[:merged] if steps != "written first" else ():
        path.unlink()
    if steps == "deleted first":
        assert run(landing)[0].status == 0
    name = "archive/all.parquet" if steps == "moved" else "dt=1/all.parquet"
    compacted = deliver(landing, name, pd.concat(PARTS[:merged]).sample(frac=1, random_state=0))
    deliver(landing, "dt=2/3.csv", PARTS[3])
    done, count = run(landing)
    assert done.status == 0 and f"{compacted} repeats" in done.err and count == run(landing)[1] == rows(4)


def test_old_files_may_be_deleted_and_their_names_used_again(landing):
    for i, part in enumerate(PARTS):
        shutil.rmtree(landing)
        deliver(landing, f"{i % 2}.csv", part)
        assert run(landing)[1] == rows(i + 1)
    (landing / "1.csv").unlink()
    run(landing)
    deliver(landing, "1.csv", PARTS[3])
    done, count = run(landing)
    assert done.status == 0 and count == rows(4)


def test_deleted_files_are_forgotten_with_their_events(landing):
    for batch in range(12):
        shutil.rmtree(landing)
        deliver(landing, f"{batch}.csv", EVENTS.assign(time=batch))
        run(landing, "--window", 1)
    assert describe_state(landing.parent / "state")["files_tracked"] <= 4


def test_a_bad_file_stops_the_run_and_loses_nothing(landing, tmp_path):
    deliver(landing, "0.csv", PARTS[0])
    run(landing, "--out", tmp_path / "out")
    deliver(landing, "1.csv", PARTS[1])
    (landing / "2.csv").write_text("src,dst,time\n1,2,soon\n")
    before = contents(tmp_path)
    done, _ = run(landing, "--out", tmp_path / "out")
    assert done.status == 2 and "2.csv" in done.err and contents(tmp_path) == before
    assert "Give --out" in run(landing, "--mark-read", landing / "2.csv")[0].err
    assert run(landing, "--out", tmp_path / "out", "--mark-read", landing / "2.csv")[1] == rows(2)


def test_follow_reports_each_batch_and_stops_on_sigterm(landing, tmp_path):
    out, state = tmp_path / "out", tmp_path / "state"
    command = [sys.executable, "-m", "tide", "run", landing, "--every", "1", "--analyze", "degree", "--top", "1"]
    command += ["--state", state, "--out", out, "--follow", "--poll", "50ms"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            for i in range(2):
                deliver(landing, f"{i}.csv.tmp", PARTS[i]).rename(landing / f"{i}.csv")
                assert any(f"at {i + 1}" in line for line in follower.stdout)
            time.sleep(0.3)
            follower.send_signal(signal.SIGTERM)
            assert follower.wait(60) == 0
        finally:
            follower.kill()
    assert measure(out, "events")[2] == rows(2) and describe_state(state)["commit"] == 2  # idle polls commit nothing
