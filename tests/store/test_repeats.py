"""Rows that are delivered again count once, and rows that repeat by chance are separate events."""

import io

import numpy as np
import pandas as pd
import pytest

import tide
from tests.events.forms import zipped
from tests.store.feeds import contents, dated, deliver
from tests.streams import edge_rows, random_events
from tide.graph import repeats
from tide.state.inspection import describe_state

FINE = dated(random_events(events=900, vertices=300, batches=9)).sort_values("time", ignore_index=True)
FINE = pd.concat([FINE, FINE[::50]]).sort_values("time", ignore_index=True, kind="stable")  # with chance repeats
COARSE = random_events(events=900, vertices=12, batches=9).sort_values("time", ignore_index=True)
SHAPES = {
    "a copy": lambda rows: [rows, rows],
    "cumulative": lambda rows: [rows[:300], rows[:600], rows],
    "overlapping": lambda rows: [rows[:400], rows[250:700], rows[550:]],
    "a part again": lambda rows: [rows, rows[200:500]],
    "shuffled": lambda rows: [rows[:450], rows[450:], rows.sample(frac=1, random_state=0)],
}


def graph_of(source, **options):
    events = tide.read(source, **options)
    return edge_rows(events.graph(every=1 if events.traits.time_unit else "1h", samples=16))


def run_in_turn(parts, folder, way, **options):
    """The graph after some deliveries: as files read together, as files read by a state, or as tables."""
    job = tide.Job(1 if parts[0]["time"].dtype == np.int64 else "1h", samples=16, analyze="degree", state=folder / "s")
    for number, part in enumerate(parts):
        deliver(folder / "landing", f"{number}.{['csv', 'csv.gz', 'parquet'][number % 3]}", part)
        if way != "together":
            job.run(folder / "landing" if way == "files" else part, **options)
    return graph_of(folder / "landing", **options) if way == "together" else edge_rows(tide.open_graph(job.state))


WAYS = pytest.mark.parametrize("way", ["together", "files", "tables"])


@WAYS
@pytest.mark.parametrize("times", ["fine", "coarse"])
@pytest.mark.parametrize("shape", SHAPES)
def test_rows_that_come_again_count_once(tmp_path, shape, times, way):
    rows = FINE if times == "fine" else COARSE
    assert run_in_turn(SHAPES[shape](rows), tmp_path, way) == graph_of(rows)


@WAYS
@pytest.mark.parametrize("shards", [2, 5])
@pytest.mark.parametrize("times", ["fine", "coarse", "three vertices"])
def test_shards_that_share_rows_by_chance_lose_none(tmp_path, times, shards, way):
    rows = {"fine": FINE, "coarse": COARSE}.get(times, random_events(events=900, vertices=3, batches=9))
    assert run_in_turn([rows[i::shards] for i in range(shards)], tmp_path, way) == graph_of(rows)


@WAYS
def test_one_row_that_ends_a_file_and_starts_the_next_is_two_events(tmp_path, way):
    parts = [FINE[:401], FINE[400:]]
    assert run_in_turn(parts, tmp_path, way) == graph_of(pd.concat(parts))


@WAYS
def test_where_it_cannot_be_told_both_are_named_and_the_user_says(tmp_path, way):
    parts = [FINE[1:2], FINE[1:2]]
    with pytest.raises(tide.InputError, match=r"(1.csv.gz|the table) has rows that \S*(0.csv|the table of commit 1)"):
        run_in_turn(parts, tmp_path, way)
    for mode, count in (("once", 1), ("separate", 2)):
        assert len(run_in_turn(parts, tmp_path / mode, way, repeats=mode)) == count


def test_weights_kinds_and_deletions_are_part_of_a_row(tmp_path):
    rows = FINE.assign(weight=1.0, kind="a", op="add")
    other = [rows.assign(weight=2.0), rows.assign(kind="b"), rows[:100].assign(op="delete")]
    parts = [rows, *other, rows, other[2]]
    expected = graph_of(pd.concat([rows, *other]), weight="weight")
    assert run_in_turn(parts, tmp_path, "files", weight="weight") == expected
    assert describe_state(tmp_path / "s")["events_read"] == 3 * len(rows) + 100


def test_an_export_that_reaches_past_the_horizon_counts_once(tmp_path, caplog):
    job = tide.Job("1h", tide.Window("1h"), "degree", state=tmp_path / "s", lateness=0)
    for name, rows in {"a.csv": FINE[:200], "b.csv": FINE[:700], "c.csv": FINE[50:250], "d.csv": FINE}.items():
        deliver(tmp_path / "landing", name, rows)
        job.run(tmp_path / "landing")
    assert describe_state(job.state)["events_read"] == len(FINE)
    assert "b.csv repeats " + str(tmp_path / "landing/a.csv") in caplog.text


def test_a_file_that_grows_is_refused_unless_it_is_to_count_once(tmp_path):
    job, path = tide.Job("1h", analyze="degree", samples=16, state=tmp_path / "s"), tmp_path / "export.csv"
    job.run(deliver(tmp_path, path.name, FINE[:400]))
    deliver(tmp_path, path.name, FINE)
    before = contents(tmp_path)
    with pytest.raises(tide.InputError, match="repeats='once'"):
        job.run(path)
    assert contents(tmp_path) == before
    job.run(path, repeats="once")
    assert edge_rows(tide.open_graph(job.state)) == graph_of(FINE)


def test_large_files_are_compared_by_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr(repeats, "_SAMPLE", 1)
    rows = dated(random_events(events=30_000, vertices=3000, batches=9)).sort_values("time")
    assert run_in_turn([rows[:20_000], rows[10_000:]], tmp_path, "together") == graph_of(rows)


@pytest.mark.parametrize("name", ["CollegeMsg.txt.gz", "collegemsg.csv.gz"])
@pytest.mark.parametrize("unit", ["s", "h", "D"])
def test_real_messages_in_shards_and_in_overlapping_exports(data, tmp_path, name, unit):
    rows = tide.read(data / name).graph(tide.Snapshot(), every="1d").edges[["src", "dst", "time"]]
    rows = rows.assign(time=rows["time"].dt.floor(unit)).sort_values(["time", "src", "dst"])
    for folder, parts in {"shards": [rows[::2], rows[1::2]], "exports": [rows[:40_000], rows[30_000:]]}.items():
        for number, part in enumerate(parts):
            deliver(tmp_path / folder, f"{number}.parquet", part)
        assert len(tide.read(tmp_path / folder)) == len(rows)


def test_overlapping_files_in_an_archive_count_once(tmp_path):
    events = random_events(events=3000, vertices=2000, batches=60).sort_values("time")
    parts = {"a/1.csv": events[:200], "b/2.csv": events[100:400]}
    archive = zipped({name: rows.to_csv(index=False) for name, rows in parts.items()})
    (landing := tmp_path / "landing").mkdir()
    (landing / "both.zip").write_bytes(archive)
    assert len(tide.read(landing)) == 400 and len(tide.read(landing, repeats="separate")) == 500
    assert tide.Job(models=tide.Snapshot(), analyze="degree").run(io.BytesIO(archive)).record["rows"] == 400

    job = tide.Job(every=1, models=tide.Window(2), analyze="degree", state=tmp_path / "state")
    assert job.run(landing).record["rows"] == 400
    deliver(landing, "rest.csv", events[400:])
    assert job.run(landing).record["rows"] == 2600
    for name in ("both.zip", "copy.zip"):  # written over itself, and copied once its events have been dropped
        (landing / name).write_bytes(archive)
        assert job.run(landing).record["rows"] == 0
