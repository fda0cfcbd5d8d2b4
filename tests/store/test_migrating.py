"""A migrated state equals one that was built from the source, from the time that it names and no earlier."""

import json
from dataclasses import replace

import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import assert_same_scores, contents, deliver, table
from tests.streams import edge_rows, random_events

EVENTS = random_events(5, events=8000, batches=400)
OLD = EVENTS[EVENTS["time"] < 200]


def job_in(folder, models, **options):
    return tide.Job(every=1, models=models, analyze="pagerank", state=folder, **{"samples": 16} | options)


@pytest.mark.parametrize(
    ("old", "new", "samples", "at_once"),
    [
        (tide.Window(100), tide.Window(60), 16, True),
        (tide.Window(100), tide.Window(150), 16, False),
        (tide.Decay(0.9), tide.Decay(0.5), 48, True),
        (tide.Decay(0.5), tide.Decay(0.85), 16, False),
        (tide.Snapshot(), tide.Decay(0.95), 32, True),
    ],
)
def test_it_is_exact_from_the_time_that_it_names(tmp_path, old, new, samples, at_once):
    landing = deliver(tmp_path / "landing", "0.csv", OLD).parent
    job_in(tmp_path / "old", old).run(landing)
    before = contents(tmp_path / "old")
    done = tide.migrate(tmp_path / "old", tmp_path / "new", new, samples=samples)
    exact = done.exact_from[new.label]
    assert done.time == 200 and (exact <= 200) == at_once and contents(tmp_path / "old") == before

    job = job_in(tmp_path / "new", new, samples=samples)
    deliver(landing, "1.csv", EVENTS[EVENTS["time"] >= 200])
    deliver(landing, "again.csv", OLD)
    for end in sorted({max(200, exact - 1), max(200, exact), 400}):
        result = replace(job, end=end).run(landing)
        wanted = tide.read(EVENTS).graph(new, every=1, at=end, samples=samples)
        same = edge_rows(tide.open_graph(job.state)) == edge_rows(wanted)
        assert same == (end >= exact) or (same and isinstance(new, tide.Decay))
        assert result.latest[0]["summary"]["events"] == (EVENTS["time"] < end).sum()


def test_every_run_says_that_it_is_inexact_until_it_is_not(tmp_path, caplog):
    job_in(tmp_path / "old", tide.Window(50)).run(OLD)
    exact = tide.migrate(tmp_path / "old", tmp_path / "new", tide.Window(100)).exact_from["window 100"]
    for end, notices in ((201, 2), (exact - 1, 2), (exact, 0)):
        caplog.clear()
        job_in(tmp_path / "new", tide.Window(100), end=end).run(EVENTS[EVENTS["time"] >= 200], batch_id=0)
        tide.open_graph(tmp_path / "new")
        assert caplog.text.count("lacks them") == notices


def test_the_command_carries_a_job_on_and_keeps_what_was_forgotten(tmp_path):
    job_in(tmp_path / "old", tide.Decay(0.9), seed=4, out=tmp_path / "out", start=195).run(OLD)
    tide.forget(1, state=tmp_path / "old")
    command = "migrate", "--state", tmp_path / "old", "--to-state"
    done = tide_command(*command, tmp_path / "new", "--decay", 0.5, "--json")
    assert json.loads(done.out)["exact_from"] == {"decay 0.5": 198}
    assert "never exact" in tide_command(*command, tmp_path / "all", "--snapshot").out
    job_in(tmp_path / "new", tide.Decay(0.5), seed=4, out=tmp_path / "later").run(EVENTS.query("200 <= time < 205"))
    clean = EVENTS.query("time < 205 and src != 1 and dst != 1")
    job_in(tmp_path / "clean", tide.Decay(0.5), seed=4, out=tmp_path / "wanted", start=198).run(clean)
    assert_same_scores(table(tmp_path / "later", "pagerank"), table(tmp_path / "wanted", "pagerank"))

    before = contents(tmp_path)
    for arguments, cause in [
        ([tmp_path / "new"], "is in use"),
        ([tmp_path / "out"], "is in use"),
        ([tmp_path / "old/inside"], "is inside"),
        ([tmp_path / "other", "--every", 2], "batches of 1"),
        ([tmp_path / "other", "--window", "3d"], "must both have a unit"),
    ]:
        finished = tide_command(*command, *arguments)
        assert finished.status == 2 and cause in finished.err
    assert contents(tmp_path) == before


def test_a_second_migration_knows_what_the_first_lacked(tmp_path):
    job_in(tmp_path / "a", tide.Window(100)).run(OLD)
    first = tide.migrate(tmp_path / "a", tmp_path / "b", tide.Snapshot())
    second = tide.migrate(tmp_path / "b", tmp_path / "c", tide.Window(150))
    assert first.events_from == second.events_from == 97 and second.exact_from == {"window 150": 247}
