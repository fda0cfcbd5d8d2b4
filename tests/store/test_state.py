"""Runs that carry on from a state give what one run over everything gives."""

import dataclasses
import time

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.store.feeds import arrivals, assert_same_scores, contents, dated, last_run, measure, table
from tests.streams import edge_rows, random_events
from tide.state.inspection import describe_state
from tide.state.opening import open_graph


def job_in(folder, **options):
    defaults = {"every": 1, "samples": 32, "analyze": "degree", "state": folder / "state", "out": folder / "out"}
    return tide.Job(**defaults | options)


def at(*times):
    return pd.DataFrame({"src": "a", "dst": [f"v{i}" for i in range(len(times))], "time": times})


@pytest.fixture(autouse=True)
def forgetting_soon(monkeypatch):
    """Store nothing for the sake of the changes, or these short streams would never be thinned."""
    monkeypatch.setattr("tide.job.schedule.first_needed", lambda clock, time: time)


def test_twenty_runs_with_late_events_equal_one_run(tmp_path):
    events, parts = arrivals(20, text=True)
    models = [tide.Decay(0.3), tide.Decay(0.2), tide.Window(3)]
    job = job_in(
        tmp_path, models=models, samples=16, analyze="degree,katz,pagerank", options={"katz.alpha": 0.02}, lateness=3
    )
    late = sum(job.run(part).record["late_rows"] for part in parts)
    dataclasses.replace(job, state=None, lateness=None, out=tmp_path / "once").run(events)

    for model in models:
        whole = tide.read(events).graph(model, every=1, samples=16)
        assert edge_rows(open_graph(job.state, model)) == edge_rows(whole)
    for name in ("degree", "katz", "pagerank"):
        assert_same_scores(table(job.out, name), table(tmp_path / "once", name))
    for name in ("events", "edges", "complete"):
        assert measure(job.out, name) == measure(tmp_path / "once", name)
    assert late == measure(job.out, "late")[20] == sum((p["time"] < run - 1).sum() for run, p in enumerate(parts)) > 0
    assert describe_state(job.state)["events_held"] < len(events) == describe_state(job.state)["events_read"]


@settings(max_examples=12)
@given(st.integers(0, 999), st.sampled_from([tide.Decay(0.4), tide.Window(2), tide.Snapshot()]), st.booleans())
def test_deletions_weights_and_kinds_survive_the_state(tmp_path_factory, seed, model, undirected):
    events, parts = arrivals(6, seed, delay=2, vertices=8, weighted=True)
    ops = pd.Series(["add"] * 16 + ["delete", "delete", "add_vertex", "delete_vertex"])
    events["op"] = ops.sample(len(events), replace=True, random_state=seed).to_numpy()
    events["kind"] = "k" + (events["src"] % 3).astype(str)
    events["dst"] = events["dst"].astype("Int64").mask(events["op"].str.endswith("vertex"))
    job = job_in(tmp_path_factory.mktemp("job"), models=model, out=None)
    reading = {"weight": "weight", "undirected": undirected}
    for part in parts:
        job.run(events.loc[part.index], **reading)
    whole = tide.read(events, **reading).graph(model, every=1, samples=32)
    assert edge_rows(open_graph(job.state)) == edge_rows(whole)


def test_a_pair_that_is_deleted_again_after_its_first_deletion_is_forgotten(tmp_path):
    job = job_in(tmp_path, models=tide.Window(3), lateness=0, out=None)
    for batch in range(12):
        job.run(at(batch, batch).assign(dst=["b", "c"], op=["add", "add" if batch % 5 else "delete"]))
    job.run(at(10).assign(dst="c", op="add"))  # which the deletion at 10 removes
    assert [edge[1:3] for edge in edge_rows(open_graph(job.state))] == [("b", 9), ("b", 10), ("b", 11), ("c", 11)]


def test_only_the_open_batch_and_those_within_lateness_are_published_again(tmp_path):
    job = job_in(tmp_path, models=tide.Snapshot())
    job.run(at(*range(10)))
    before = contents(job.out / "degree")
    record = job.run(at(2)).record
    changed = [name for name, data in sorted(contents(job.out / "degree").items()) if data != before[name]]
    assert [int(name.partition(".")[0]) for name in changed] == [8, 9, 10]
    assert (record["rows"], record["late_rows"], record["times_published"]) == (1, 1, 3)
    assert measure(job.out, "events") == {t: t + (t >= 8) for t in range(1, 11)}
    assert job.run(at(9)).record["times_published"] == 1


def test_missed_runs_are_caught_up_and_the_open_batch_is_closed(tmp_path):
    job = job_in(tmp_path, models=tide.Snapshot(), lateness=0)
    job.run(at(0, 1))
    assert measure(job.out, "complete") == {1: 1, 2: 0}
    job.run(at(*range(2, 9)))
    assert measure(job.out, "complete") == {t: int(t < 9) for t in range(1, 10)}


def test_a_time_that_no_longer_differs_from_the_one_before_is_not_left_stale(tmp_path):
    job = job_in(tmp_path, models=tide.Window(3), lateness=9, end=6)
    job.run(pd.concat([at(0), at(5)]).assign(op="add"))
    assert measure(job.out, "events") == {1: 1, 4: 1, 6: 2}
    job.run(at(1).assign(op="delete"))
    assert measure(job.out, "events") == {1: 1, 2: 2, 4: 2, 6: 3}


def test_a_batch_id_that_was_seen_is_ignored(tmp_path):
    job = job_in(tmp_path)
    for number in (0, 1, 1, 3, 0, "extra", 2, "extra", 3):
        job.run(at(1), batch_id=number)
    facts = describe_state(job.state)
    assert (facts["events_read"], facts["batch_ids"]) == (5, [[0, 3], "extra"])


@pytest.mark.parametrize("repeats", ["auto", "once", "separate"])
def test_new_rows_count_when_batch_ids_start_again(tmp_path, repeats):
    events, job = random_events(events=900, vertices=300, batches=6), job_in(tmp_path)
    parts = [events[events["time"] == batch] for batch in range(6)]
    for number, batch in [(0, 0), (1, 1), (0, 2), (0, 2), (1, 3), (0, 0), (2, 4), (2, 4), (1, 5)]:
        job.run(parts[batch], batch_id=number, repeats=repeats)
    job_in(tmp_path / "once", state=None).run(events)
    pd.testing.assert_frame_equal(table(job.out), table(tmp_path / "once/out"))


def test_a_stream_that_starts_again_from_its_first_row_adds_only_the_new_ones(tmp_path):
    events, job = random_events(events=900, vertices=300, batches=60), job_in(tmp_path, models=tide.Window(2))
    job.run(events[events["time"] < 55], batch_id=0)
    assert job.run(events[events["time"] < 55], batch_id=0).record["rows"] == 0
    job.run(events, batch_id=0)
    assert measure(job.out, "events")[60] == len(events)


def test_a_run_with_nothing_new_changes_no_result(tmp_path):
    job = job_in(tmp_path, analyze="degree,pagerank")
    first = job.run(random_events(), batch_id=1)
    before = {name: contents(job.out / name) for name in ("degree", "pagerank", "summary")}
    for again in (job.run(random_events(), batch_id=1), job.run(random_events()[:0], batch_id=2)):
        assert again.latest == first.latest and again.record["times_published"] == 0
    assert before == {name: contents(job.out / name) for name in before}
    assert (last_run(job.out)["rows"], last_run(job.out)["newest_event"]) == (0, "11")


def test_with_nothing_new_a_new_folder_is_filled_and_other_algorithms_are_shown(tmp_path):
    job, nothing = job_in(tmp_path, out=None), random_events()[:0]
    job.run(random_events())
    assert len(dataclasses.replace(job, analyze="pagerank", top=20).run(nothing).latest[0]["top"]["pagerank"]) == 20
    for keep in (None, 2):
        job_in(tmp_path, keep=keep, overwrite=True).run(nothing)
        assert table(tmp_path / "out").groupby("time")["rank"].max().to_dict().keys() == {10, 11, 12}


def test_with_to_later_events_wait(tmp_path):
    events, job = random_events(), job_in(tmp_path, end=5)
    job.run(events, batch_id=0)
    assert max(measure(job.out, "events")) == 5
    dataclasses.replace(job, end=None).run(events, batch_id=0)
    job_in(tmp_path / "once", state=None).run(events)
    pd.testing.assert_frame_equal(table(job.out), table(tmp_path / "once/out"))


@pytest.mark.parametrize("first_to", [None, 12])
def test_an_earlier_to_leaves_the_state_where_it_is_and_loses_nothing(tmp_path, first_to):
    events, job = random_events(), job_in(tmp_path, end=first_to)
    job.run(events, batch_id=0)
    before, cleared = contents(job.out / "degree"), dataclasses.replace(job, end=4)
    assert cleared.run(events, batch_id=0).record["times_published"] == 0
    assert cleared.run(at(12), batch_id=1).record["last_time"] in (None, "12")
    assert contents(job.out / "degree") == before and describe_state(job.state)["time"] == "12"
    dataclasses.replace(job, end=13).run(events, batch_id=0)
    assert measure(job.out, "events")[13] == len(events) + 1


def test_an_event_dated_2099_waits_and_ages_nothing(tmp_path):
    events, job = dated(random_events()), job_in(tmp_path, every="1h")
    job.run(events)
    edges = edge_rows(open_graph(job.state))
    record = job.run(events[:1].assign(time=pd.Timestamp("2099-01-01", tz="UTC"))).record
    assert (record["waiting_rows"], record["times_published"]) == (1, 0)
    assert edge_rows(open_graph(job.state)) == edges
    assert describe_state(job.state)["time"] == "2026-01-02T08:00:00+00:00"


def test_a_waiting_event_enters_when_its_time_comes(tmp_path, monkeypatch):
    events, job = at(*pd.to_datetime(["2026-01-01 10:10Z", "2026-01-01 10:50Z"])), job_in(tmp_path, every="1h")
    counts = []
    for wall in ("10:20", "10:30", "10:55"):
        monkeypatch.setattr(time, "time_ns", lambda wall=wall: pd.Timestamp(f"2026-01-01 {wall}Z").value)
        counts.append((job.run(events, batch_id=0).record["times_published"], *measure(job.out, "events").values()))
    assert counts == [(1, 1), (0, 1), (1, 2)]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"models": tide.Decay(0.5)}, "models was decay 0.8 and is now decay 0.5"),
        ({"seed": 3}, "seed was 0 and is now 3"),
        ({"samples": 64}, "samples was 32 and is now 64"),
        ({"every": 2}, "every was 1 and is now 2"),
    ],
)
def test_a_change_of_settings_is_refused_by_name(tmp_path, change, named):
    job_in(tmp_path).run(at(0))
    before = contents(tmp_path)
    with pytest.raises(tide.InputError, match=named):
        job_in(tmp_path, overwrite=True, **change).run(at(1))
    assert contents(tmp_path) == before


def test_a_decay_function_is_known_by_its_values(tmp_path):
    job = job_in(tmp_path, models=tide.Decay(lambda age: 0.5**age))
    job.run(at(0, 1))
    assert len(open_graph(job.state, tide.Decay(lambda age: 2.0**-age)).edges) == 2
    with pytest.raises(tide.InputError, match="chances"):
        dataclasses.replace(job, models=tide.Decay(lambda age: 0.6**age)).run(at(2))


def test_runs_start_warm(tmp_path):
    events = random_events(events=4000, vertices=300, batches=10)
    dense = pd.DataFrame({"src": [1, 2] * 30, "dst": [2, 1] * 30, "time": 0})
    job = job_in(tmp_path, models=tide.Snapshot(), analyze="katz,pagerank", lateness=0, out=None)
    cold = job.run(pd.concat([events, dense])).latest[0]["summary"]
    warm = job.run(events[events["time"] == 9][:1]).latest[0]["summary"]
    assert warm["pagerank.iterations"] < cold["pagerank.iterations"]


@pytest.mark.parametrize("model", [tide.Decay(0.3), tide.Window(4)])
def test_the_size_levels_off(tmp_path, model):
    job, sizes = job_in(tmp_path, models=model, out=None, samples=16), []
    for run in range(45):
        events = random_events(run, events=500, vertices=200)
        job.run(events.assign(time=run, src=events["src"] + 5 * run), batch_id=run)  # ids come and go
        sizes.append(sum(map(len, contents(job.state).values())))
    assert max(sizes[30:]) < 1.1 * max(sizes[15:30])
    assert len(contents(job.state)) < 8


@pytest.mark.parametrize("harm", ["remove", "cut", "flip"])
def test_a_damaged_file_is_an_error_that_names_it(tmp_path, harm):
    job = job_in(tmp_path, analyze="pagerank", samples=16)
    job.run(random_events())
    files = [*job.state.glob("data/*/*"), *(job.state.glob("manifests/*") if harm != "flip" else ())]
    for path in files:
        whole, before = path.read_bytes(), contents(job.out)
        middle = len(whole) // 3
        path.write_bytes(whole[:middle] + (b"" if harm == "cut" else b"\x55\xaa" + whole[middle + 2 :]))
        if harm == "remove":
            path.unlink()
        with pytest.raises(tide.TideError, match="manifests" if path.suffix == ".json" else path.name):
            job.run(at(12))
        assert contents(job.out) == before
        path.write_bytes(whole)
    assert len(files) >= 3 and job.run(at(12)).record["rows"] == 1


def test_a_dead_feed_fails_the_run_after_it_has_published(tmp_path):
    job, present = job_in(tmp_path, every="1h", fail_if_stale="2h"), pd.Timestamp.now("UTC")
    with pytest.raises(tide.TideError, match=r"stale.* is 3h old"):
        job.run(at(present - pd.Timedelta("3h")))
    assert last_run(job.out)["rows"] == 1
    assert job.run(at(present - pd.Timedelta("1h"))).record["rows"] == 1
