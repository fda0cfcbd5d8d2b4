"""Input, state and output in a real S3 server, without Spark."""

import dataclasses
import gzip
import itertools
import os
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow.fs
import pytest

import tide
from tests.commands import tide_command
from tests.store import s3
from tests.store.feeds import THOROUGH, arrivals, assert_same_scores, contents, dated, measure, table
from tests.store.test_commit import meanwhile
from tests.store.test_forgetting import NAME, stream, traces
from tests.streams import edge_rows
from tide.files import objects
from tide.files.objects import ObjectFiles
from tide.state import ledger
from tide.state.inspection import describe_state

pytestmark = [pytest.mark.services, pytest.mark.skipif(not s3.weed(), reason="TIDE_SEAWEEDFS names no server")]
EVENTS, PARTS = arrivals(4, delay=1)


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with s3.server(tmp_path_factory.mktemp("s3")) as port:
        yield port


@pytest.fixture
def relay(port, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    with s3.Relay(port) as relay:
        for name, value in s3.settings(relay.port).items():
            monkeypatch.setenv(name, value)
        yield relay


class Site:
    """A new folder in the bucket, which the test reaches past the relay and with another client."""

    def __init__(self, client, scratch):
        self.client, self.scratch, self.key = client, scratch, f"{s3.BUCKET}/{secrets.token_hex(4)}"
        self.url = f"s3://{self.key}"

    def put(self, name, data):
        with self.client.open_output_stream(f"{self.key}/{name}", compression=None) as file:
            file.write(data.to_csv(index=False).encode() if isinstance(data, pd.DataFrame) else data)

    def names(self):
        found = self.client.get_file_info(pyarrow.fs.FileSelector(self.key, recursive=True))
        return [one.path[len(self.key) + 1 :] for one in found if one.is_file]

    def fetched(self):
        folder = self.scratch / secrets.token_hex(4)
        for name in self.names():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(self.client.open_input_stream(f"{self.key}/{name}", compression=None).read())
        return folder

    def job(self, **options):
        options = {"every": 1, "models": tide.Decay(0.5), "samples": 16, "analyze": "pagerank", "lateness": 1} | options
        return tide.Job(state=f"{self.url}/state", out=f"{self.url}/out", **options)

    def run(self, **options):
        return self.job(**options).run(f"{self.url}/landing")

    def assert_equals_one_run(self, events, **options):
        here, once = self.fetched(), self.scratch / "once"
        if not once.exists():
            dataclasses.replace(self.job(**options), state=None, lateness=None, out=once).run(events)
        assert_same_scores(table(here / "out", "pagerank"), table(once, "pagerank"))
        assert measure(here / "out", "events") == measure(once, "events")
        assert not (here / "out/_staging").exists()
        assert sum(map(len, contents(here / "state/data").values())) == describe_state(here / "state")["bytes"]


@pytest.fixture
def site(relay, port, tmp_path):
    return Site(s3.arrow_client(port), tmp_path)


@pytest.fixture
def started(site):
    """A job has read two files, and a third has landed."""
    site.put("landing/0.csv", PARTS[0])
    site.put("landing/1.csv", PARTS[1])
    site.run()
    site.put("landing/2.csv", PARTS[2])
    return site


def test_twenty_runs_equal_one_and_the_last_makes_no_more_requests_than_the_fifth(site, relay):
    events = dated(arrivals(20)[0]).sort_values("time")
    options, counts = {"every": "1h", "lateness": "1h", "models": [tide.Snapshot(), tide.Decay(0.5)]}, []
    # Each run names a folder of its own, so earlier files have to be looked for.
    for run, (_, hour) in enumerate(events.groupby(events["time"].dt.floor("h"))):
        site.put(f"landing/{run}/events.csv", hour)
        relay.requests.clear()
        site.job(**options).run(f"{site.url}/landing/{run}")
        counts.append(len(relay.requests))
    site.assert_equals_one_run(events, **options)
    stored = tide.open_graph(f"{site.url}/state", tide.Decay(0.5))
    assert edge_rows(stored) == edge_rows(tide.read(events).graph(tide.Decay(0.5), every="1h", samples=16))
    assert len(counts) == 20 and max(counts[10:]) <= counts[4], counts
    assert not any(s3.SECRET.encode() in data or s3.KEY.encode() in data for data in contents(site.fetched()).values())


@pytest.mark.parametrize("options", [{}, {"overwrite": True, "options": {"pagerank.damping": 0.5}, "lateness": 9}])
def test_a_run_that_is_cut_off_at_any_request_is_made_good_by_the_next(started, relay, options):
    """From some change on the store hears nothing more, as after SIGKILL. TIDE_THOROUGH=1 tries every change."""
    if options:  # the state must be able to publish every time again
        started = Site(started.client, started.scratch)
        started.put("landing/0.csv", PARTS[0])
        started.run(lateness=9)
        started.put("landing/1.csv", PARTS[1])
    files, seen, events = contents(started.fetched()), set(), pd.concat(PARTS[: 2 if options else 3])
    for step in itertools.count(8 if options else 0, 1 if THOROUGH else 3):  # the first requests only stage files
        site, changes, cut = started, itertools.count(), []
        site.client.delete_dir(site.key)
        for name, data in files.items():
            site.put(name, data)

        def fault(method, _, forward, step=step, changes=changes, cut=cut):
            if cut or (method not in ("GET", "HEAD") and next(changes) >= step):
                cut.append(method)
                return 403
            return forward()

        relay.fault = fault
        try:
            site.run(**options)
        except OSError, tide.TideError:
            assert cut
        relay.fault = None
        seen.add(max(name for name in site.names() if "manifests" in name)[-6:])
        site.run(**options)
        site.assert_equals_one_run(events, **options)
        if not cut:
            break
    assert seen == {"1.json", "2.json"} and step > 20


def test_of_runs_that_commit_at_once_exactly_one_does(started, relay):
    together = threading.Barrier(3, timeout=120)

    def fault(method, path, forward):
        if method == "PUT" and path.endswith("manifests/00000002.json"):
            together.wait()
        return forward()

    relay.fault = fault
    with ThreadPoolExecutor(3) as pool:
        runs = [pool.submit(started.run) for _ in range(3)]
    assert sorted(type(run.exception()).__name__ for run in runs) == ["NoneType", "StateBusyError", "StateBusyError"]
    started.assert_equals_one_run(pd.concat(PARTS[:3]))


@pytest.mark.parametrize("others", [1, 2])
def test_a_run_that_stalls_with_its_draft_in_hand_cannot_commit_over_others(started, monkeypatch, others):
    def overtake():
        started.put("landing/3.csv", PARTS[3])
        for _ in range(others):
            started.run()

    draft = ledger.Ledger.draft

    def drafted(*arguments):
        draft(*arguments)
        monkeypatch.setattr(ledger.Ledger, "draft", draft)
        meanwhile(monkeypatch, ObjectFiles, "_create", overtake)

    monkeypatch.setattr(ledger.Ledger, "draft", drafted)
    with pytest.raises(tide.StateBusyError):
        started.run()
    assert describe_state(f"{started.url}/state")["commit"] == 1 + others
    started.assert_equals_one_run(EVENTS)


def test_a_commit_whose_answer_is_lost_stands(started, relay):
    def fault(method, path, forward):
        status = forward()
        return 503 if method == "PUT" and "/manifests/" in path and status == 200 else status

    relay.fault = fault
    assert started.run().record["rows"] == len(PARTS[2])
    assert sum(method == "PUT" and "/manifests/00000002" in path for method, path in relay.requests) == 2
    started.assert_equals_one_run(pd.concat(PARTS[:3]))


def test_a_store_without_conditional_writes_is_refused_before_anything_is_read(site, relay):
    site.put("landing/0.csv", PARTS[0])
    relay.fault = lambda _method, _path, forward: 200 if (status := forward()) == 412 else status
    with pytest.raises(tide.InputError, match="needs conditional writes"):
        site.run()
    assert not any("0.csv" in path for _, path in relay.requests)
    dataclasses.replace(site.job(), state=None, lateness=None).run(f"{site.url}/landing")
    assert "out/report.html" in site.names()


def test_folders_globs_and_formats_are_read_as_on_disk(site, monkeypatch):
    monkeypatch.setattr(objects, "_READ_AHEAD", 1 << 12)
    rng = np.random.default_rng(0)
    large = pd.DataFrame(rng.integers(0, 10**6, (30_000, 4)), columns=["src", "dst", "time", "other"])
    site.put("in/kind=a%20b/0.csv", large[:20_000])
    site.put("in/kind=é/1.csv.gz", gzip.compress(PARTS[1].to_csv(index=False).encode()))
    site.put("in/kind=c/2.parquet", large[20_000:].to_parquet(row_group_size=3000))
    for name in ("in/_SUCCESS", "in/_temporary/3.csv", "in/4.csv.tmp", "input/5.csv"):
        site.put(name, b"src,dst,time\nnot,read,ever\n")
    site.client.create_dir(f"{site.key}/in/empty")
    here = site.fetched()
    for source in ("in", "in/", "in/*/*.csv*", "in/**/*.parquet", "in/kind=c/2.parquet"):
        found, expected = (
            tide.read(f"{root}/{source}", kind="kind").table.parts.collect() for root in (site.url, here)
        )
        assert pyarrow.concat_tables(found).equals(pyarrow.concat_tables(expected))
    with pytest.raises(tide.InputError, match="No file or folder matches"):
        tide.read(f"{site.url}/i")


def test_the_rules_for_files_that_were_read_and_for_writing_hold(started):
    with pytest.raises(tide.InputError, match="never writes where it reads"):
        tide.Job(every=1, out=f"{started.url}/landing/out").run(f"{started.url}/landing")
    started.put("landing/1.csv", PARTS[1].rename(columns={"src": "dst", "dst": "src"}))  # of the same size
    with pytest.raises(tide.InputError, match=r"1\.csv has changed"):
        started.run()


def test_the_command_line_works_and_shows_no_secret(started, monkeypatch):
    command = ("run", f"{started.url}/landing", "--every", 1, "--csv", f"{started.url}/top.csv")
    assert tide_command(*command).status == 0 and "top.csv" in started.names()
    assert tide_command("inspect", "--state", f"{started.url}/state").status == 0
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    for refused in (tide_command(*command), tide_command("run", "s3://me:wrong-secret@lake/in", "--every", 1)):
        assert refused.status and "wrong-secret" not in refused.err and s3.KEY not in refused.err


def test_tables_in_the_store_are_read_by_their_logs(site, port):
    from deltalake import DeltaTable, write_deltalake
    from pyiceberg.catalog.sql import SqlCatalog

    rows, settings = pyarrow.table(EVENTS.reset_index(drop=True)), {"s3.region": "us-east-1"}
    job = tide.Job(every=1, models=tide.Snapshot(), analyze="degree", state=f"{site.url}/state")
    for _ in range(2):
        write_deltalake(f"{site.url}/lake/delta", rows, mode="append")
        assert job.run(f"{site.url}/lake/delta").record["rows"] == len(rows)
    DeltaTable(f"{site.url}/lake/delta").optimize.compact()
    assert len(tide.read(f"{site.url}/lake/delta")) == 2 * len(rows)
    for source in ("lake", "lake/delta/*.parquet"):
        with pytest.raises(tide.InputError, match="is a Delta table"):
            tide.read(f"{site.url}/{source}")
    settings["s3.endpoint"] = f"http://127.0.0.1:{port}"
    catalog = SqlCatalog("lake", uri=f"sqlite:///{site.scratch}/catalog.db", warehouse=site.url, **settings)
    catalog.create_namespace("db")
    (iceberg := catalog.create_table("db.events", rows.schema)).append(rows)
    assert len(tide.read(iceberg.location())) == len(rows)


def test_a_user_who_may_see_only_their_own_folder_can_read_it(started, relay):
    def fault(method, path, forward):
        return forward() if "landing/" in unquote(path) else 403

    relay.fault = fault
    assert len(tide.read(f"{started.url}/landing")) == sum(map(len, PARTS[:3]))
    relay.fault = None
    with pytest.raises(tide.InputError, match="NoSuchBucket"):
        tide.read("s3://no-such-bucket/landing")


def test_days_are_packed_and_a_vertex_is_erased(site):
    events, options = stream(NAME, 10), {"every": "1h", "lateness": "1h"}
    for number, (_, part) in enumerate(events.groupby(events["time"].dt.floor("3h"))):
        site.put(f"landing/{number}.csv", part)
        site.run(**options)
    site.assert_equals_one_run(events, **options)
    assert [name for name in site.names() if "pagerank/date=2026-01-01" in name] == [
        "out/pagerank/date=2026-01-01/day.parquet"
    ]
    assert tide.forget(NAME, state=f"{site.url}/state").files
    assert tide.migrate(f"{site.url}/state", f"{site.url}/new", tide.Snapshot()).events_from is None
    assert {name.partition("/")[0] for name in traces(site.fetched(), NAME)} == {"landing"}
