"""Whatever is killed when, nothing is lost or counted twice, and no table is partial."""

import dataclasses
import os
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import ROOT, arrivals, assert_same_scores, contents, deliver, measure, table
from tests.store.killing import job_in
from tests.streams import edge_rows
from tide.files.local import LocalFiles
from tide.job.publishing.output import Output
from tide.state.inspection import describe_state
from tide.state.ledger import Ledger
from tide.state.opening import open_graph

EVENTS, PARTS = arrivals(4, delay=1)


@pytest.fixture
def started(tmp_path):
    """A folder where a job has read two files into `start`, and a third has landed."""
    for run in range(2):
        deliver(tmp_path / "landing", f"{run}.csv", PARTS[run])
    job_in(tmp_path / "start").run(tmp_path / "landing")
    deliver(tmp_path / "landing", "2.csv", PARTS[2])
    return tmp_path


def one_run(folder):
    job = dataclasses.replace(job_in(folder / "once"), state=None, lateness=None)
    job.run(folder / "landing")
    return job.out, edge_rows(tide.read(folder / "landing").graph(job.models[0], every=1, samples=16))


def assert_recovers(job, landing, expected):
    job.run(landing)
    assert edge_rows(open_graph(job.state, job.models[0])) == expected[1]
    assert_same_scores(table(job.out, "pagerank"), table(expected[0], "pagerank"))
    assert measure(job.out, "events") == measure(expected[0], "events")
    assert not (job.out / "_staging").exists()
    assert sum(map(len, contents(job.state / "data").values())) == describe_state(job.state)["bytes"]


@pytest.mark.parametrize("mode", ["steps", *(pytest.param(m, marks=pytest.mark.services) for m in ("moments", "full"))])
def test_a_run_that_is_cut_off_is_made_good_by_the_next(started, mode):
    subprocess.run([sys.executable, "-m", "tests.store.killing", started, mode], check=True, cwd=ROOT)
    expected, seen = one_run(started), set()
    for left in (started / "left").iterdir():
        scores = table(left / "out", "pagerank").groupby(["time", "model"])["mean"].sum()
        assert ((scores - 1).abs() < 1e-3).all() and (scores.groupby("time").size() == 2).all()  # whole or absent
        assert table(left / "out", "summary")["time"].max() <= scores.index[-1][0]
        seen.add((describe_state(left / "state")["commit"], scores.index[-1][0]))
        assert_recovers(job_in(left), started / "landing", expected)
    assert mode == "moments" or seen == {(1, 2), (2, 2), (2, 3)}  # before the commit, before the publish, and after


@pytest.mark.services
def test_a_disk_that_is_really_full(started):
    disk = started / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tide", disk], capture_output=True).returncode:
        pytest.skip("mounting a small file system is not allowed")
    try:
        expected, failures = one_run(started), 0
        for room in range(0, 4 << 20, 4096):
            shutil.copytree(started / "start", disk / "work")
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room))
            try:
                job_in(disk / "work").run(started / "landing")
            except OSError as error:
                assert "No space left" in str(error)
                assert contents(disk / "work") == contents(started / "start")
                failures += 1
            else:
                break
            (disk / "filler").unlink()
            if room < 100_000:
                assert_recovers(job_in(disk / "work"), started / "landing", expected)
            shutil.rmtree(disk / "work")
        assert failures > 10 and measure(disk / "work/out", "events") == measure(expected[0], "events")
    finally:
        subprocess.run(["umount", disk], check=True)


def meanwhile(monkeypatch, owner, name, others):
    """The first call of a method stalls until `others` has run."""
    original = getattr(owner, name)

    def stalled(*arguments):
        monkeypatch.setattr(owner, name, original)
        others()
        return original(*arguments)

    monkeypatch.setattr(owner, name, stalled)


@pytest.mark.parametrize("others", [1, 2])
@pytest.mark.parametrize("stall", ["verify", "attempt", "write", "draft", "commit"])
def test_a_run_that_stalls_cannot_commit_over_others(started, monkeypatch, stall, others):
    job, landing = job_in(started / "start"), started / "landing"

    def overtake():
        deliver(landing, "3.csv", PARTS[3])
        for _ in range(others):
            job.run(landing)

    meanwhile(monkeypatch, Ledger, stall, overtake)
    with pytest.raises(tide.StateBusyError):
        job.run(landing)
    assert describe_state(job.state)["commit"] == 1 + others
    assert_recovers(job, landing, one_run(started))


def test_a_run_that_stalls_while_it_publishes_cannot_put_back_older_tables(started, monkeypatch):
    job, landing, replace = job_in(started / "start"), started / "landing", LocalFiles.replace

    def stalled(files, source, target):
        if target.startswith(f"{job.out}/pagerank"):
            monkeypatch.setattr(LocalFiles, "replace", replace)
            deliver(landing, "3.csv", PARTS[3])
            job.run(landing)
        replace(files, source, target)

    monkeypatch.setattr(LocalFiles, "replace", stalled)
    job.run(landing)
    assert_same_scores(table(job.out, "pagerank"), table(one_run(started)[0], "pagerank"))


def test_the_run_that_loses_exits_with_3(started, monkeypatch):
    command = ("run", started / "landing", "--every", 1, "--analyze", "degree", "--state", started / "raced")
    meanwhile(monkeypatch, Ledger, "commit", lambda: tide_command(*command))
    done = tide_command(*command)
    assert done.status == 3 and "Another run" in done.err and not done.out
    assert describe_state(started / "raced")["events_read"] == sum(map(len, PARTS[:3]))


def test_what_killed_runs_left_long_ago_is_removed_even_if_this_run_fails(started):
    job = job_in(started / "start")
    litter = deliver(job.state / "data/00000002-0123456789ab", "events.parquet", EVENTS).parent
    os.utime(litter, (time.time() - 2 * 86400,) * 2)
    (started / "landing/3.csv").write_text("src,dst,time\n1,2,never\n")
    with pytest.raises(tide.InputError, match="never"):
        job.run(started / "landing")
    assert not litter.exists()
    (started / "landing/3.csv").unlink()
    assert_recovers(job, started / "landing", one_run(started))


def test_an_overwrite_that_is_cut_off_never_mixes_two_settings(started, monkeypatch):
    job, landing = dataclasses.replace(job_in(started / "start"), keep=2, overwrite=True), started / "landing"
    job = dataclasses.replace(job, options={"pagerank.damping": 0.5})
    publish = Output.publish

    def cut_off(output, name):
        if "-00000002-" in name:
            monkeypatch.setattr(Output, "discard", lambda *_: os.stat(""))
        publish(output, name)

    monkeypatch.setattr(Output, "publish", cut_off)
    with pytest.raises(FileNotFoundError):
        job.run(landing)
    monkeypatch.undo()
    job.run(landing)  # which follows the same plan again
    scores = pd.read_parquet(job.out / "pagerank")
    assert set(scores["rank"]) == {1, 2} and scores["time"].max() == 3
