"""The job on a real NameNode and DataNode. TIDE_THOROUGH=1 recovers from every step, and kills at more moments."""

import dataclasses
import os
import random
import signal
import subprocess
import time

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import SUBMIT, THOROUGH, arrivals, assert_same_scores, dated, measure, table
from tests.store.hdfs import running_hdfs
from tests.store.test_forgetting import NAME, stream, traces
from tests.streams import edge_rows
from tide.files.locating import locate
from tide.state.inspection import describe_state
from tide.state.ledger import Ledger
from tide.state.opening import open_graph

pytestmark = pytest.mark.services
EVENTS, PARTS = arrivals(3, delay=1, text=True)
EVENTS = dated(EVENTS)


def job_at(root):
    return tide.Job(every="1h", samples=16, analyze="pagerank", state=f"{root}/state", out=f"{root}/out")


class Site:
    """A job that has read the first two parts of a stream on HDFS, with the third landed."""

    def __init__(self, url, spark, local):
        self.url, self.spark, self.local, self.landing = url, spark, local, f"{url}/landing"
        self.files = locate(url, spark)[0]
        self.system, self.path = self.files._system, self.files._path
        for number, part in enumerate(PARTS):
            if number == 2:
                job_at(f"{url}/start").run(self.landing, spark=spark)
            self.files.write(f"{self.landing}/dt={number}/0.csv", EVENTS.loc[part.index].to_csv(index=False).encode())
        self.files.write(f"{self.landing}/dt=2/1.csv._COPYING_", b"src,dst,ti")
        dataclasses.replace(job_at(local), state=None).run(EVENTS)

    def copy(self, source, name):
        settings, target = self.files._settings, f"{self.url}/{name}"
        self.files._api.FileUtil.copy(self.system, self.path(source), self.system, self.path(target), False, settings)
        return target

    def fetched(self, folder):
        target = self.local / f"fetched-{time.time_ns()}"
        self.system.copyToLocalFile(False, self.path(folder), self.path(f"file:{target}"), True)
        return target

    def assert_whole(self, root):
        totals = table(self.fetched(f"{root}/out"), "pagerank").groupby("time")["mean"].sum()
        assert len(totals) >= 2 and ((totals - 1).abs() < 1e-3).all()

    def assert_recovers(self, root):
        job_at(root).run(self.landing, spark=self.spark)
        here = self.fetched(root)  # which also shows that this process reads what Spark's writer wrote
        assert edge_rows(open_graph(here / "state")) == edge_rows(tide.read(EVENTS).graph(every="1h", samples=16))
        assert_same_scores(table(here / "out", "pagerank"), table(self.local / "out", "pagerank"))
        assert measure(here / "out", "events") == measure(self.local / "out", "events")
        assert not (here / "out/_staging").exists()
        return here


@pytest.fixture(scope="module")
def site(spark, tmp_path_factory):
    if "TIDE_HDFS_JARS" not in os.environ:
        pytest.skip("TIDE_HDFS_JARS names no folder with the jars of HDFS's servers")
    with running_hdfs(os.environ["TIDE_HDFS_JARS"], tmp_path_factory.mktemp("hdfs")) as url:
        yield Site(url, spark, tmp_path_factory.mktemp("local"))


def test_moves_never_nest_or_fail_in_silence(site):
    files, root = site.files, f"{site.url}/moves"
    for name in ("a/x", "b/x", "c"):
        files.write(f"{root}/{name}", name.encode())
    for source, target in (("a", "b"), ("a/x", "c")):
        with pytest.raises(FileExistsError):
            files.claim(f"{root}/{source}", f"{root}/{target}")
    with pytest.raises(FileNotFoundError):
        files.replace(f"{root}/missing", f"{root}/c")
    files.replace(f"{root}/a/x", f"{root}/c")
    assert files.read(f"{root}/c") == b"a/x" and [entry.name for entry in files.entries(f"{root}/b")] == ["x"]


def test_a_state_reads_hidden_names_and_escaped_folders(site):
    root = f"{site.url}/odd 100%25"
    names = [f"{root}/hour=2026-01-01 10%3A00%3A00/{name}" for name in ("a.csv", "_b.csv", ".c.csv")]
    for name, part in zip(names, PARTS, strict=True):
        site.files.write(name, EVENTS.loc[part.index].to_csv(index=False).encode())
    for landed in (names[:2], names):
        dataclasses.replace(job_at(root), analyze="degree", out=None).run(landed, spark=site.spark)
    expected = tide.read(EVENTS).graph(every="1h", samples=16)
    assert edge_rows(open_graph(site.fetched(root) / "state")) == edge_rows(expected)


@pytest.mark.parametrize("option", ["out", "state"])
def test_a_file_system_that_cannot_rename_is_refused_before_anything_is_read(spark, tmp_path, option):
    session = spark.newSession()
    session.conf.set("fs.plain.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    session.conf.set(f"fs.viewfs.mounttable.{option}.linkFallback", tmp_path.as_uri())
    (tmp_path / "events.csv").write_text("src,dst,time\na,b,never\n")
    with pytest.raises(tide.InputError, match=rf"{option}= needs .*fs\.AbstractFileSystem\.plain\.impl"):
        tide.Job(every="1h", **{option: f"plain://{option}/tide"}).run(tmp_path / "events.csv", spark=session)
    assert not (tmp_path / "tide").exists()


def test_what_a_death_at_each_step_leaves_is_made_good(site, monkeypatch):
    """A snapshot before each change is just what a job that was killed there would leave."""
    root, steps = site.copy(f"{site.url}/start", "steps"), []
    site.system.allowSnapshot(site.path(root))

    def watched(change):
        def step(files, *arguments):
            steps.append(site.system.createSnapshot(site.path(root), f"step{len(steps)}").toString())
            return change(files, *arguments)

        return step

    for name in ("write", "replace", "claim", "remove"):
        monkeypatch.setattr(type(site.files), name, watched(getattr(type(site.files), name)))
    job_at(root).run(site.landing, spark=site.spark)
    monkeypatch.undo()

    here = site.assert_recovers(root)
    schema = pq.read_schema(next(here.glob("out/pagerank/*/*")))
    assert schema.field("time").type == pa.timestamp("us", "UTC")
    assert pd.read_parquet(here / "out/pagerank").groupby("time")["rank"].is_monotonic_increasing.all()
    assert site.spark.read.parquet(f"{root}/out/pagerank").count() == len(table(here / "out", "pagerank"))
    assert site.spark.conf.get("spark.sql.parquet.outputTimestampType") == "INT96"  # the caller's own

    commit = next(i for i, step in enumerate(steps) if site.files.find(f"{step}/state/manifests/00000002.json"))
    print(f"{len(steps)} steps, of which {commit} are before the commit")
    for number, step in enumerate(steps):
        if THOROUGH or number in (commit - 1, commit, commit + 2, len(steps) - 2):
            site.assert_whole(step)
            site.assert_recovers(site.copy(step, f"left-{number}"))


def test_days_are_packed_and_a_vertex_is_erased(site):
    root, events = f"{site.url}/erased", stream(NAME, 8)
    job = dataclasses.replace(job_at(root), models=[tide.Window("2h"), tide.Snapshot()], analyze="degree")
    job.run(events, spark=site.spark)
    before = table(site.fetched(f"{root}/out"))
    tide.forget(NAME, state=job.state, spark=site.spark)
    here = site.fetched(root)
    assert traces(here, NAME) == [] and (here / "out/degree/date=2026-01-01/day.parquet").exists()
    ranks = before[before["vertex"] != NAME].groupby(["time", "model"])["rank"].rank().tolist()
    assert table(here / "out")["rank"].tolist() == ranks
    assert site.spark.read.parquet(f"{root}/out/degree").count() == len(ranks)


def test_a_job_that_is_killed_at_a_random_moment(site):
    rng = random.Random(1)
    for attempt in range(6 if THOROUGH else 1):
        root = site.copy(f"{site.url}/start", f"killed-{attempt}")
        options = ["--every", "1h", "--samples", "16", "--analyze", "pagerank"]
        options += ["--state", f"{root}/state", "--out", f"{root}/out"]
        # The time of a whole run is not known, so the moment is counted from a sign of progress.
        sign = f"{root}/{['out/_staging', 'state/manifests/00000002.json'][attempt % 2]}"
        with subprocess.Popen([*SUBMIT, site.landing, *options], stderr=subprocess.DEVNULL, process_group=0) as job:
            while job.poll() is None and not site.files.find(sign):
                time.sleep(0.02)
            time.sleep(rng.uniform(0, [8, 0.3][attempt % 2]))
            assert job.poll() in (None, 0)
            if job.poll() is None:
                os.killpg(job.pid, signal.SIGKILL)
        site.assert_whole(root)
        site.assert_recovers(root)


def test_a_full_quota_fails_the_run_and_loses_nothing(site):
    root = site.copy(f"{site.url}/start", "full")
    unchanged, unlimited = 2**63 - 1, -1
    site.system.setQuota(site.path(f"{root}/state"), unchanged, 1)
    with pytest.raises(OSError, match=r"(?i)quota"):
        job_at(root).run(site.landing, spark=site.spark)
    assert describe_state(f"{root}/state", site.spark)["commit"] == 1
    site.system.setQuota(site.path(f"{root}/state"), unchanged, unlimited)
    site.assert_recovers(root)


def test_a_stalled_run_cannot_commit_over_two_others(site):
    ledger = Ledger.at(f"{site.copy(f'{site.url}/start', 'stalled')}/state", site.spark)

    def drafted():
        before = ledger.latest()
        attempt, manifest = ledger.attempt(before), dataclasses.replace(before, number=before.number + 1)
        ledger.draft(manifest, attempt)
        return manifest, attempt

    stalled = drafted()
    for _ in range(2):
        ledger.commit(*(other := drafted()))
        with pytest.raises(tide.StateBusyError):
            ledger.commit(*stalled)
        ledger.clean(other[0])
    with pytest.raises(tide.StateBusyError):
        ledger.commit(*stalled)
    assert [entry.name for entry in site.files.entries(f"{ledger.root}/manifests")] == ["00000003.json"]


def test_a_connector_whose_rename_is_not_atomic_is_refused_for_a_state(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("tide.files.hadoop.HadoopFiles.require_moves", lambda *_: None)  # as hadoop-aws would pass
    session = spark.newSession()  # in which s3a:// leads to this disk
    session.conf.set("fs.s3a.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    session.conf.set("fs.viewfs.mounttable.bucket.linkFallback", tmp_path.as_uri())
    (tmp_path / "events.csv").write_text("src,dst,time\na,b,never\n")
    with pytest.raises(tide.InputError, match=r"state=.* never replaces.*conditional write"):
        tide.Job(every="1h", state="s3a://bucket/tide").run(tmp_path / "events.csv", spark=session)
    assert not (tmp_path / "tide").exists()


def test_on_spark_a_path_in_s3_means_what_it_does_to_spark(spark, tmp_path):
    with pytest.raises(tide.InputError, match="no connector for s3://"):
        tide.read("s3://bucket/events", spark=spark)
    session = spark.newSession()
    session.conf.set("fs.s3.impl", "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme")
    session.conf.set("fs.viewfs.mounttable.bucket.linkFallback", tmp_path.as_uri())
    (tmp_path / "events.csv").write_text("src,dst,time\na,b,1\n")
    assert len(tide.read("s3://bucket/events.csv", spark=session)) == 1


def test_checkpoints_need_spark_and_a_folder_outside_the_input(spark, tmp_path, monkeypatch):
    (tmp_path / "events.csv").write_text("src,dst,time\na,b,1\n")
    command, folders = ("run", tmp_path, "--every", 1, "--analyze", "degree", "--checkpoint-dir"), []
    assert "is for classic Spark" in tide_command(*command, "elsewhere").err
    monkeypatch.setattr(spark.sparkContext, "setCheckpointDir", folders.append)  # the session is shared
    monkeypatch.setattr("tide.cli.run._session", lambda _: spark)
    assert "never writes where it reads" in tide_command(*command, tmp_path / "inside").err
    assert tide_command(*command, tmp_path / "_hidden").status == 0 and folders == [str(tmp_path / "_hidden")]
