import json

import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import contents, dated, deliver
from tests.trends.rhythms import eventful
from tide.state.inspection import describe_state

EVENTS = eventful()


def published(out):
    return pd.read_parquet(out / "changes").drop(columns="date", errors="ignore").pipe(in_order)


def in_order(frame):
    return frame.astype({"vertex": str}).sort_values(["time", "vertex"], ignore_index=True)


def expected(events=EVENTS, every=1):
    return in_order(tide.changes(tide.read(events).history(every=every)))


def job(folder, **options):
    return tide.Job(**{"every": 1, "models": [tide.Window(2)], "analyze": "degree", "out": folder / "out"} | options)


def test_every_vertex_is_covered_whatever_is_kept_and_once_for_all_models(tmp_path):
    events = dated(EVENTS)
    result = job(tmp_path, every="1h", keep=1, models=[tide.Window("2h"), tide.Snapshot()]).run(events)
    pd.testing.assert_frame_equal(published(tmp_path / "out"), expected(events, "1h"))
    assert len(result.changes) == result.record["changes"] == len(expected()) > 10


@pytest.mark.parametrize("lateness", [0, 2])
def test_a_scheduled_run_under_a_short_window_gives_the_rows_of_a_history(tmp_path, lateness):
    scheduled = job(tmp_path, state=tmp_path / "state", lateness=lateness)
    for start in range(0, 60, 10):
        scheduled.run(EVENTS[EVENTS.time.between(start, start + 9)], batch_id=start)
    pd.testing.assert_frame_equal(published(tmp_path / "out"), expected())
    assert describe_state(tmp_path / "state")["events_held"] <= (EVENTS.time >= 21).sum()
    rows = pd.DataFrame(json.loads(tide_command("changes", "--state", tmp_path / "state", "--json").out))
    pd.testing.assert_frame_equal(in_order(rows), in_order(expected().query("time >= 57")))


def test_late_events_withdraw_a_lull(tmp_path):
    quiet = expected().query("change == 'lull'").iloc[0]
    events = EVENTS[EVENTS.time <= quiet.time]
    late = pd.DataFrame({"src": range(20), "dst": int(quiet.vertex), "time": quiet.time - 1})
    scheduled = job(tmp_path, state=tmp_path / "state")
    scheduled.run(events)
    assert quiet.time in set(published(tmp_path / "out").time)
    scheduled.run(late)
    assert quiet.time not in set(published(tmp_path / "out").time)
    pd.testing.assert_frame_equal(published(tmp_path / "out"), expected(pd.concat([events, late])))


@pytest.mark.parametrize("first", [0, 45])
def test_a_backfill_leaves_the_same_rows_even_with_just_the_input_of_its_window(tmp_path, first):
    job(tmp_path).run(EVENTS)
    job(tmp_path, start=49).run(EVENTS[EVENTS.time >= first])
    pd.testing.assert_frame_equal(published(tmp_path / "out"), expected())


def test_a_stream_without_changes_has_an_empty_table(tmp_path):
    job(tmp_path).run(EVENTS[EVENTS.time < 6])
    found = published(tmp_path / "out")
    assert found.empty and list(found) == list(expected())


def test_someone_elses_folder_is_left_alone(tmp_path):
    deliver(tmp_path / "out", "changes/mine.csv", EVENTS[:3])
    before = contents(tmp_path)
    with pytest.raises(tide.InputError, match="changes has files that Tide did not write"):
        job(tmp_path).run(EVENTS)
    assert contents(tmp_path) == before


def test_an_algorithm_may_not_be_named_changes(tmp_path):
    def changes(sample):
        return 1

    with pytest.raises(tide.InputError, match="cannot be named changes"):
        job(tmp_path, analyze=[changes]).run(EVENTS)


def test_the_command_prints_each_change_once_and_every_row_as_json(tmp_path):
    path = deliver(tmp_path, "events.csv", EVENTS)
    rows = pd.DataFrame(json.loads(tide_command("changes", path, "--every", 1, "--json").out))
    pd.testing.assert_frame_equal(in_order(rows), expected())
    lines = tide_command("changes", path, "--every", 1, "--top", 3).out.splitlines()
    kinds = expected().drop_duplicates("vertex").change.value_counts()
    assert lines[0].startswith(f"{kinds.surge} surges and {kinds.lull} lulls, 4 to 59")
    assert len(lines) == 6 and lines[-1].startswith(f"and {kinds.sum() - 3} smaller")
    assert "too early" in tide_command("changes", path, "--every", 30).out
    assert tide_command("changes").status == tide_command("changes", path, "--every", 1, "--fdr", 0).status == 2


def test_the_command_refuses_what_a_state_does_not_hold(tmp_path):
    job(tmp_path, state=tmp_path / "state", out=None, models=[tide.Window(2), tide.Decay()]).run(EVENTS)
    assert "1 lull" in tide_command("changes", "--state", tmp_path / "state").out
    assert "has batches of 1" in tide_command("changes", "--state", tmp_path / "state", "--every", 2).err
    assert "from 57 to 60" in tide_command("changes", "--state", tmp_path / "state", "--to", 20).err


@pytest.mark.parametrize(("model", "lateness"), [(tide.Window(50), 0), (tide.Decay(0.5), 4)])
def test_rising_from_a_state_is_that_of_a_history(tmp_path, model, lateness):
    job(tmp_path, state=tmp_path / "state", out=None, models=[model], lateness=lateness).run(EVENTS)
    stored, whole = (
        tide.degree(tide.open_graph(tmp_path / "state")),
        tide.degree(tide.read(EVENTS).history(model, every=1)),
    )
    for options in ({}, {"over": max(1, lateness)}):
        pd.testing.assert_frame_equal(stored.rising(**options), whole.rising(**options))
        pd.testing.assert_frame_equal(stored.falling(**options), whole.falling(**options))
    assert len(stored.rising()) and stored.rising().attrs == {"start": "58", "end": "59"}
    with pytest.raises(tide.InputError, match="reaches back"):
        stored.rising(over=9)


def test_on_spark(spark, tmp_path):
    events = EVENTS[EVENTS.time < 20]
    result = job(tmp_path, start=9, end=17).run(spark.createDataFrame(events))
    assert result.scores["window 2"]["degree"].view.logs.count > 1
    pd.testing.assert_frame_equal(published(tmp_path / "out"), expected(events).query("time <= 17"))
