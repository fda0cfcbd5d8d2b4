"""What has been published is replaced only by a run that knows as much, and nobody else's file is touched."""

import json
import shutil
from dataclasses import dataclass, replace

import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import assert_same_scores, contents, dated, deliver, measure, table
from tests.streams import random_events
from tide.catalog.names import resolve
from tide.state import records
from tide.state.manifest import Manifest
from tide.state.settings import algorithm_settings, changed_options

EVENTS = random_events(events=3000, vertices=500, batches=30)


def job_in(folder, **options):
    defaults = {"every": 1, "models": tide.Window(4), "analyze": "degree", "out": folder / "out"}
    return tide.Job(**defaults | options)


def since(time):
    return EVENTS[EVENTS["time"] >= time]


def until(time):
    return EVENTS[EVENTS["time"] < time]


def page(job):
    return (job.out / "report.html").read_text("utf-8").partition('id="health"')[0]


def refused(job, source, match):
    before = contents(job.out.parent)
    with pytest.raises(tide.InputError, match=match):
        job.run(source)
    assert contents(job.out.parent) == before


@pytest.mark.parametrize("times", ["counters", "dates"])
@pytest.mark.parametrize("model", [tide.Window, tide.Decay])
def test_a_backfill_needs_the_input_as_far_back_as_a_sample_reaches(tmp_path, model, times):
    as_read = dated if times == "dates" else lambda events: events
    every, length = ("1h", "4h") if times == "dates" else (1, 4)
    job = job_in(tmp_path, every=every, models=model(length if model is tide.Window else 0.05), samples=16)
    replace(job, state=tmp_path / "state").run(as_read(EVENTS))
    before, counts = table(job.out), measure(job.out, "events")
    needed = len(until(10)) - len(until(7 if model is tide.Window else 3))  # for the first time, which is 11
    with pytest.raises(tide.InputError, match=f"built on {needed} events that this input lacks") as refusal:
        job.run(as_read(since(10)))
    start = str(refusal.value).partition("start=")[2].partition(". ")[0].strip("'")
    assert replace(job, start=start).run(as_read(since(10))).record["times_published"] >= 10
    pd.testing.assert_frame_equal(table(job.out), before)
    assert measure(job.out, "events") == counts


def test_a_gap_in_the_input_is_refused_unless_replacing_is_asked_for(tmp_path):
    job, holed = job_in(tmp_path), EVENTS[EVENTS["time"] != 12]
    job.run(EVENTS)
    refused(replace(job, start=14, end=15), holed, "the batch that ends at 13.*replace_history=True")
    replace(job, replace_history=True).run(holed)
    job_in(tmp_path / "once").run(holed)
    pd.testing.assert_frame_equal(table(job.out), table(tmp_path / "once/out"))


@pytest.mark.parametrize("first", [20, 25])
def test_a_new_state_on_an_old_folder_needs_the_history(tmp_path, first):
    job = job_in(tmp_path, state=tmp_path / "state")
    job.run(until(25))
    shutil.rmtree(job.state)
    refused(job, since(first), "this input lacks")
    replace(job, start=25).run(since(20)[lambda rows: rows["time"] < 28])
    job.run(since(28))
    job_in(tmp_path / "once").run(EVENTS)
    pd.testing.assert_frame_equal(table(job.out), table(tmp_path / "once/out"))
    assert measure(job.out, "events") == measure(tmp_path / "once/out", "events")


def test_a_state_that_is_restored_from_a_copy_cannot_publish_less(tmp_path):
    job = job_in(tmp_path, state=tmp_path / "state")
    job.run(until(20))
    copy = shutil.copytree(job.state, tmp_path / "copy")
    job.run(since(20)[lambda rows: rows["time"] < 22])
    refused(replace(job, state=copy), since(22), "this input lacks")
    replace(job, state=copy).run(since(20))
    assert measure(job.out, "events")[30] == len(EVENTS)


@pytest.mark.parametrize("time", [12, 33])
def test_after_a_bad_row_is_removed_the_folder_is_as_if_it_had_never_been(tmp_path, time):
    job, clean = job_in(tmp_path), job_in(tmp_path / "clean")
    job.run(deliver(tmp_path, "first.csv", pd.concat([EVENTS, EVENTS[:1].assign(dst=999, time=time)])))
    for each in (job, clean):
        each.run(deliver(tmp_path, "mended.csv", EVENTS))
    pd.testing.assert_frame_equal(table(job.out), table(clean.out))
    assert page(job) == page(clean) and measure(job.out, "events") == measure(clean.out, "events")


def test_a_time_that_only_a_removed_row_had_is_not_left_stale(tmp_path):
    job, events = job_in(tmp_path, models=tide.Snapshot()), EVENTS[EVENTS["time"] != 12]
    job.run(pd.concat([events, EVENTS[:1].assign(time=12)]))
    job.run(events)
    assert measure(job.out, "events")[13] == len(until(12))


def test_the_page_bears_the_name_of_the_input_that_it_shows(tmp_path):
    job = job_in(tmp_path)
    job.run(deliver(tmp_path, "february.csv", since(15)))
    job.run(deliver(tmp_path, "january.csv", until(10)))
    assert "february.csv" in page(job) and "january.csv" not in page(job)


def test_an_older_export_of_the_same_stream_is_refused(tmp_path):
    job = job_in(tmp_path)
    job.run(EVENTS)
    refused(job, until(20), "To leave the later times as they are, give end=20")
    replace(job, end=20).run(until(20))
    assert max(measure(job.out, "events")) == 30


def test_algorithms_and_keep_may_change_and_history_stays(tmp_path):
    job, once = job_in(tmp_path, state=tmp_path / "state"), job_in(tmp_path / "once", analyze="degree,pagerank")
    once.run(EVENTS)
    job.run(until(10))
    replace(job, analyze="degree,pagerank").run(EVENTS[:0])
    assert set(table(job.out, "pagerank")["time"]) == {10}
    replace(job, analyze="degree,pagerank", keep=3, overwrite=True).run(since(10)[lambda rows: rows["time"] < 20])
    replace(job, analyze="pagerank").run(since(20))

    degrees = table(job.out).groupby("time")["rank"].max()
    assert degrees.index.tolist() == [*range(1, 20)]  # the last time that it had was open, and has changed since
    assert (degrees.loc[:9] > 3).all() and (degrees.loc[10:] == 3).all()
    assert_same_scores(*(table(each.out, "pagerank").query("time >= 20").reset_index() for each in (job, once)))
    assert list(json.loads((job.out / "run.json").read_text())["settings"]["analyze"]) == ["degree", "pagerank"]

    backfill = replace(job, state=None, analyze="pagerank", start=1, end=19)
    refused(backfill, EVENTS, "also has degree at these times")
    replace(backfill, analyze="degree,pagerank").run(EVENTS)
    assert_same_scores(table(job.out, "pagerank"), table(once.out, "pagerank"))


@pytest.mark.parametrize("name", ["degree/notes.txt", "degree/old/mine.parquet", "report.html"])
def test_overwrite_takes_nobody_elses_file(tmp_path, name):
    job = job_in(tmp_path)
    job.run(until(3))
    deliver(job.out, name, EVENTS)
    refused(replace(job, overwrite=True), until(3), f"{name} exists and is not")


@pytest.mark.parametrize("name", ["report.html", "_report.json", "run.json"])
def test_a_first_run_takes_nobody_elses_file(tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text('{"mine": true}')
    refused(job_in(tmp_path), until(3), f"{name} exists and is not")


def test_the_csv_is_never_the_input_and_comes_after_the_commit(tmp_path, monkeypatch):
    source = deliver(tmp_path, "events.csv", until(3))
    refused(job_in(tmp_path, csv=source), source, "never writes where it reads")
    job = job_in(tmp_path, csv=tmp_path / "top.csv", state=tmp_path / "state")
    with monkeypatch.context() as patch:
        patch.setattr("tide.state.ledger.Ledger.commit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            job.run(source)
    assert not job.csv.exists()
    job.run(source)
    assert len(pd.read_csv(job.csv)) == len(table(job.out))


def test_attributes_are_read_in_the_encoding_that_is_given(tmp_path):
    source = deliver(tmp_path, "events.csv", pd.DataFrame({"src": ["a"], "dst": ["b"], "time": [1]}))
    (names := tmp_path / "names.csv").write_bytes("id,name\nb,Zoë\n".encode("cp1252"))
    done = tide_command("run", source, "--every", 1, "--attributes", names, "--encoding", "cp1252", "--json")
    assert json.loads(done.out)[0]["name"] == "Zoë"


def test_a_new_field_of_the_manifest_does_not_change_what_is_stored(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Later(Manifest):
        novelty: int = 0

    job = job_in(tmp_path, state=tmp_path / "state")
    job.run(until(3))
    monkeypatch.setattr(records, "Manifest", Later)
    job.run(since(3))
    assert "novelty" not in next(job.state.glob("manifests/*")).read_text()
    assert measure(job.out, "events")[30] == len(EVENTS)


def test_a_new_option_counts_as_a_change_only_when_it_is_used():
    class Walk(tide.VertexProgram):
        length: int = 3

    stored = algorithm_settings(Walk())
    del stored["length"]
    assert changed_options(stored | {"retired": 1}, Walk()) == []
    assert changed_options(stored, Walk(length=4)) == ["walk.length was 3 and is now 4"]


def test_the_options_of_an_inner_algorithm_are_compared_too():
    (first,), (second,) = (resolve("refine", {"refine.of": "pagerank", "pagerank.damping": d}) for d in (0.5, 0.6))
    assert changed_options(algorithm_settings(first), first) == []
    assert changed_options(algorithm_settings(first), second) == ["refine.of.damping was 0.5 and is now 0.6"]


@pytest.mark.parametrize("model", [tide.Window(4), tide.Decay(0.8), tide.Snapshot()])
def test_a_run_on_the_next_file_alone_is_refused(tmp_path, model):
    job = job_in(tmp_path, models=model, samples=16)
    job.run(until(15))
    refused(job, since(15), "this input lacks.*one file at a time, run it with state=")


def test_a_run_on_the_file_before_is_refused_unless_it_leaves_the_later_times(tmp_path):
    job = job_in(tmp_path)
    job.run(since(15))
    refused(job, until(15), "still count at 16.*give end=15")
    assert replace(job, end=15).run(until(15)).record["times_published"] == 15


@pytest.mark.parametrize(("length", "step"), [(1, 10), (4, 10), (12, 5)])
def test_runs_follow_each_other_if_each_has_the_input_that_it_needs(tmp_path, length, step):
    job, once = (job_in(folder, models=tide.Window(length)) for folder in (tmp_path, tmp_path / "once"))
    for first in range(15, 30, step):
        needed = EVENTS[EVENTS["time"].between(first + 1 - length, first + step - 1)]
        replace(job, start=first + 1).run(needed)
    replace(once, start=16).run(EVENTS)
    pd.testing.assert_frame_equal(table(job.out), table(once.out))
