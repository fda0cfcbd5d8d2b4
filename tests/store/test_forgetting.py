"""`forget` leaves no trace of an id, and later runs are those of input that never had it."""

import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import assert_same_scores, contents, dated, deliver, table
from tests.store.killing import killed_after
from tests.streams import edge_rows, random_events
from tide.graph.erasure import Erased
from tide.graph.vertices import id_keys
from tide.state.erasing import rows_without

NAME, NUMBER = "a-private-person", 7_310_448_812_345


def stream(person, batches=16):
    """Hours from 20:00 on, in which the person has the least id, leads, and has a surge."""
    events = random_events(3, events=40 * batches, batches=batches, text=isinstance(person, str))
    fans = pd.DataFrame({"src": events["src"].unique()}).assign(dst=events["dst"].mode()[0], time=batches - 6)
    events = pd.concat([events, *[fans] * 3], ignore_index=True)
    ends = events[["src", "dst"]]
    others = ends if isinstance(person, str) else ends + person + 1
    return dated(events.assign(**others.mask(ends == fans["dst"][0], person)))


def without(events, person):
    return events[(events["src"] != person) & (events["dst"] != person)]


def job_in(folder, **options):
    options = {"models": [tide.Decay(0.8), tide.Window("3h")], "analyze": "pagerank,components"} | options
    return tide.Job(every="1h", samples=16, state=folder / "state", out=folder / "out", **options)


def traces(folder, person):
    """The files that have the id or its key, in their bytes or, since Parquet compresses, in their values."""
    key = id_keys(pa.array([str(person)]))
    found = []
    for name, data in contents(folder).items():
        if name.endswith(".parquet"):
            data += repr(pq.ParquetFile(folder / name).read().to_pydict()).encode()
        if any(mark in data for mark in (str(person).encode(), key.tobytes(), str(key.view(np.int64)[0]).encode())):
            found.append(name)
    return found


@pytest.mark.parametrize("person", [NAME, NUMBER])
def test_no_trace_is_left_and_later_runs_never_had_it(tmp_path, person):
    events, cut = stream(person), pd.Timestamp("2026-01-02 07:30", tz="UTC")
    early, late = events[events["time"] < cut], events[events["time"] >= cut]
    facts = pd.DataFrame({"id": [person], "name": ["Pat Private"]})
    job, clean = job_in(tmp_path / "job"), job_in(tmp_path / "clean")
    job.run(deliver(tmp_path / "landing", "0.csv", early).parent, attributes=facts)
    had, before = traces(tmp_path / "job", person), table(job.out, "pagerank")
    for part in ("manifests", "warm", "changes", "day.parquet", "Z.parquet", "_report", "report.html", "latest.json"):
        assert any(part in name for name in had), part

    done = tide.forget(person, state=job.state)
    assert done.events == len(early) - len(without(early, person))
    assert traces(tmp_path / "job", person) == traces(tmp_path / "job", "Pat Private") == []
    after, others = table(job.out, "pagerank"), before[before["vertex"] != str(person)].reset_index(drop=True)
    pd.testing.assert_frame_equal(after.drop(columns="rank"), others.drop(columns="rank"))
    assert (after["rank"] == others.groupby(["time", "model"])["rank"].rank()).all()

    deliver(tmp_path / "landing", "1.csv", late)
    deliver(tmp_path / "landing", "again.csv", early)
    deliver(tmp_path / "landing", "own.csv", late[late["dst"] == person].assign(time=cut))
    result = job.run(tmp_path / "landing", attributes=facts)
    assert result.record["rows"] == len(without(late, person)) and result.record["late_rows"] == 0
    assert traces(tmp_path / "job", person) == []
    clean.run(without(events, person), attributes=facts)
    for label in ("decay 0.8", "window 3h"):
        assert edge_rows(tide.open_graph(job.state, label)) == edge_rows(tide.open_graph(clean.state, label))
    for name in ("pagerank", "components"):
        found, wanted = (
            table(one.out, name).query(f"time > {cut.isoformat()!r}").reset_index(drop=True) for one in (job, clean)
        )
        assert_same_scores(found, wanted)


def test_a_kill_at_any_step_leaves_all_or_nothing_once_the_job_has_run(tmp_path):
    events, start = stream(NAME, 8), tmp_path / "start"
    options = {"models": tide.Window("3h"), "analyze": "degree"}
    job, outcomes = job_in(tmp_path / "work", **options), set()
    job.run(events, batch_id=0)
    before = table(job.out)
    (tmp_path / "work").rename(start)
    for steps in itertools.count(0, 5):
        shutil.copytree(start, tmp_path / "work")
        with killed_after(steps) as killed:
            tide.forget(NAME, state=job.state)
        job.run(events, batch_id=0)
        outcomes.add(erased := not traces(tmp_path / "work", NAME))
        if not erased:
            pd.testing.assert_frame_equal(table(job.out), before)
            tide.forget(NAME, state=job.state)
        assert not traces(tmp_path / "work", NAME) and not table(job.out).duplicated(["time", "vertex"]).any()
        assert table(job.out)["time"].nunique() == before["time"].nunique()
        shutil.rmtree(tmp_path / "work")
        if not killed:
            break
    assert outcomes == {False, True}


def test_a_backfill_a_new_state_and_a_restored_state_do_not_bring_it_back(tmp_path):
    events, job = stream(NAME), job_in(tmp_path / "job")
    job.run(events, batch_id=0)
    shutil.copytree(job.state, tmp_path / "copy")
    assert tide_command("forget", "--vertex", NAME, "--state", job.state, "--out", job.out).status == 0
    replace(job, state=None, replace_history=True).run(events)
    job_in(tmp_path / "clean").run(without(events, NAME))
    assert_same_scores(table(job.out, "pagerank"), table(tmp_path / "clean/out", "pagerank"))
    replace(job, state=tmp_path / "job/new").run(events)
    shutil.rmtree(job.state)
    (tmp_path / "copy").rename(job.state)
    job.run(events, batch_id=0)
    replace(job, out=tmp_path / "job/other").run(events, batch_id=0)
    replace(job, out=tmp_path / "job/other", state=None, overwrite=True).run(events)
    assert traces(tmp_path / "job", NAME) == []


def test_a_folder_without_a_state_and_options_that_name_the_vertex(tmp_path):
    job = replace(job_in(tmp_path, analyze="distance", options={"distance.sources": f"{NAME},v2"}), state=None)
    job.run(stream(NAME))
    assert tide.forget([NAME, "nobody"], out=job.out).files and traces(tmp_path, NAME) == []
    assert json.loads((job.out / "run.json").read_text())["settings"]["analyze"]["distance"]["sources"] == ["v2"]


def test_the_only_vertices_can_be_erased(tmp_path):
    job = tide.Job(every=1, samples=16, state=tmp_path / "state", out=tmp_path / "out")
    job.run({"src": [NAME], "dst": ["b"], "time": [0], "op": ["add"]})
    job.run({"src": [NAME], "dst": [None], "time": [1], "op": ["delete_vertex"]})
    assert tide.forget([NAME, "b"], state=job.state).events == 2 and traces(tmp_path, NAME) == []
    job.run({"src": ["c", NAME], "dst": ["d", "d"], "time": [2, 2], "op": ["add", "add"]})
    assert table(job.out).set_index("vertex")["mean"].to_dict() == {"c": 0, "d": 1}


def test_groups_take_the_name_of_another_member():
    rows = {"time": [1] * 5 + [2] * 2, "vertex": ["1", "10", "9", "3", "4", "10", "1"]}
    rows |= {"rank": [1, 2, 3, 4, 5, 1, 2], "label": ["1", "1", "1", "3", "3", "1", "1"]}
    left = rows_without(pa.table(rows), Erased.of(pa.array([1]))).to_pydict()
    assert (left["rank"], left["label"]) == ([1, 2, 3, 4, 1], ["9", "9", "3", "3", "10"])


def test_the_stored_hashes_never_change():
    assert Erased.of(pa.array(["7", "alice"])).hashes == ("491c4def449f1384", "e4dd5c57a5547360")


def test_wrong_folders_are_refused_and_left_alone(tmp_path):
    job = job_in(tmp_path, analyze="degree")
    job.run(stream(NAME, 8))
    before = contents(tmp_path)
    for options, cause in [
        ((), "Give --state, --out or both"),
        (("--state", tmp_path / "none"), "There is no state"),
        (("--out", tmp_path / "none"), "published nothing"),
        (("--state", job.state, "--out", tmp_path / "none"), "This state publishes to"),
    ]:
        finished = tide_command("forget", "--vertex", NAME, *options)
        assert finished.status == 2 and cause in finished.err
    assert contents(tmp_path) == before


def test_on_spark_a_state_loses_the_vertex_and_is_migrated(tmp_path, spark):
    events, job = stream(NAME, 8), job_in(tmp_path, models=tide.Window("3h"), analyze="degree")
    job.run(events, spark=spark)
    tide.forget(NAME, state=job.state, spark=spark)
    tide.migrate(job.state, tmp_path / "new", tide.Decay(0.5), spark=spark)
    assert traces(tmp_path, NAME) == [] and (job.out / "degree/date=2026-01-01/day.parquet").exists()
    assert spark.read.parquet(str(job.out / "degree")).count() == len(table(job.out))
    assert spark.read.parquet(str(job.out / "runs")).first()["rows"] == len(events)
    wanted = tide.read(without(events, NAME)).graph(tide.Decay(0.5), every="1h", samples=96)
    assert edge_rows(tide.open_graph(tmp_path / "new")) == edge_rows(wanted)
