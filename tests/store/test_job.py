"""The job without a state: its tables, what it prints, and what it refuses."""

import json
import re
import tomllib

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import ROOT, contents, dated, deliver, last_run, measure, table
from tests.streams import random_events

EVENTS = dated(random_events(batches=6))


@pytest.fixture
def source(tmp_path):
    return deliver(tmp_path, "events.csv", EVENTS)


def test_the_tables_are_those_of_the_python_functions(source, tmp_path):
    out = tmp_path / "out"
    assert tide_command("run", source, "--every", "1h", "--decay", 0.8, "--window", "2h", "--out", out).status == 0
    tables = {"degree", "katz", "changes", "summary"}
    assert {path.name for path in out.glob("[a-z]*")} == {*tables, "runs", "run.json", "latest.json", "report.html"}
    assert {path.name for path in (out / "katz").iterdir()} == {"date=2026-01-01", "date=2026-01-02"}
    assert not any(":" in name for name in contents(out))
    schema = pq.read_schema(next(out.glob("katz/*/*")))
    assert schema.names == ["time", "model", "vertex", "mean", "stderr", "low", "high", "rank"]
    assert (schema.field("time").type, schema.field("vertex").type) == (pa.timestamp("us", "UTC"), pa.string())

    degrees = table(out)
    for model in (tide.Decay(0.8), tide.Window("2h")):
        expected = tide.degree(tide.read(EVENTS).history(model, every="1h")).to_pandas().astype({"vertex": str})
        found = degrees[degrees["model"] == model.label].merge(expected, on=["time", "vertex"], how="outer")
        assert (found["mean_x"] == found["mean_y"]).all() and (found["high_x"] == found["high_y"]).all()
        assert (found["rank_x"] == found["rank_y"]).all()
    for _, rows in degrees.astype({"vertex": int}).groupby(["time", "model"]):
        ranks = rows.sort_values(["mean", "vertex"], ascending=[False, True])["rank"]
        assert ranks.tolist() == list(range(1, len(rows) + 1))
    assert measure(out, "events") == {time: (EVENTS["time"] < time).sum() for time in degrees["time"].unique()}
    assert list(measure(out, "complete").values()) == [1, 1, 1, 1, 1, 0]
    assert (last_run(out)["files"], last_run(out)["rows"], last_run(out)["times_published"]) == (1, 600, 6)


def test_models_with_different_columns_are_one_table(tmp_path):
    tide.Job(every=1, models=[tide.Decay(), tide.Window(1)], analyze="components", out=tmp_path).run(
        {"src": ["a", "b"], "dst": ["b", "c"], "time": [0, 4]}
    )
    assert len({pq.read_schema(path) for path in tmp_path.glob("components/*")}) == 1
    rows = table(tmp_path, "components")
    assert (rows["label"].isna() == (rows["model"] == "decay 0.8")).all()


def test_a_rerun_replaces_just_its_own_times(tmp_path):
    job = {"every": 1, "models": tide.Snapshot(), "analyze": "degree", "out": tmp_path}
    tide.Job(**job).run({"src": [1, 1, 1], "dst": [2, 2, 2], "time": [0, 1, 2]})
    tide.Job(**job, start=3, end=4, replace_history=True).run({"src": ["a", "a"], "dst": ["b", "b"], "time": [2, 3]})
    top = table(tmp_path).query("rank == 1")
    assert top[["time", "vertex", "mean"]].values.tolist() == [[1, "2", 1], [2, "2", 2], [3, "b", 1], [4, "b", 2]]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--seed", 1], "seed was 0 and is now 1"),
        (["--set", "degree.direction=out"], "degree.direction was in and is now out"),
        (["--no-self-loops"], "no-self-loops was False and is now True"),
    ],
)
def test_other_settings_need_overwrite(source, tmp_path, change, named):
    out = tmp_path / "out"
    command = ["run", source, "--every", "3h", "--analyze", "degree", "--out", out]
    tide_command(*command)
    (out / "notes.txt").write_text("mine")
    before, command = contents(out), [*command, *change, "--at", "2026-01-02"]
    done = tide_command(*command)
    assert done.status == 2 and named in done.err and contents(out) == before
    assert "deletes 3 published times of degree, changes, summary, from 2026-01-01T21:00" in done.err
    assert tide_command(*command, "--overwrite").status == 0
    assert table(out)["time"].nunique() == 1 and (out / "notes.txt").read_text() == "mine"


def test_files_that_are_not_tides_are_never_replaced(source, tmp_path):
    deliver(tmp_path / "out", "summary/mine.csv", EVENTS)
    done = tide_command("run", source, "--every", "1h", "--out", tmp_path / "out", "--overwrite")
    assert done.status == 2 and "did not write" in done.err and list(contents(tmp_path / "out")) == ["summary/mine.csv"]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ([], "--every"),
        (["--every", "1h", "--analyze", "degre"], "degre"),
        (["--every", "1h", "--keep", 0], "--keep"),
        (["--every", "1h", "--at", "noon"], "--at"),
        (["--every", "1h", "--at", "2026-01-02", "--to", "2026-01-03"], "--at"),
        (["--every", "1h", "--follow"], "--state"),
        (["--every", "1h", "--lateness", "1h"], "--state"),
        (["--every", "1h", "--plan", "fast"], "--plan"),
        (["--every", "1h", "--csv", "missing/folder.csv"], "--csv"),
        (["--every", "1h", "--decay", 0.1, "--snapshot", "--set", "katz.alpha=0.1"], "does not converge"),
    ],
)
def test_bad_options_leave_nothing(source, tmp_path, options, named):
    done = tide_command("run", source, *options, "--out", tmp_path / "out")
    assert done.status == 2 and named in done.err.splitlines()[-1] and not done.out
    assert list(tmp_path.iterdir()) == [source]


def test_output_inside_the_input_is_refused(source, tmp_path):
    done = tide_command("run", tmp_path, "--every", "1h", "--out", tmp_path / "out")
    assert done.status == 2 and "inside the input" in done.err


def test_the_top_is_printed_for_people_and_as_json(source, tmp_path):
    command = ("run", source, "--every", "1h", "--top", 3, "--analyze", "degree")
    expected = tide.degree(tide.read(EVENTS).graph(every="1h")).top(3)
    done = tide_command(*command)
    assert "half-life" in done.err and "incomplete" in done.out and "simulation error" not in done.out
    assert "simulation error" in tide_command(*command[:-1], "pagerank").out
    assert re.findall(r"^ +\d +(\d+) ", done.out, re.MULTILINE) == expected["vertex"].astype(str).tolist()
    rows = json.loads(tide_command(*command, "--json").out)
    assert [row["mean"] for row in rows] == expected["mean"].tolist()
    assert (rows[0]["time"], rows[0]["complete"]) == ("2026-01-02T02:00:00+00:00", False)


def test_ids_stay_text_in_the_terminal_and_the_csv(tmp_path):
    events = pd.DataFrame({"src": "=1+1", "dst": ["\x1b[31m", "[red]"], "time": 0})
    source, path = deliver(tmp_path, "events.parquet", events), tmp_path / "top.csv"
    done = tide_command("run", source, "--every", 1, "--snapshot", "--analyze", "degree", "--csv", path)
    assert "\x1b" not in done.out and "[red]" in done.out
    rows = pd.read_csv(path)
    assert rows[["algorithm", "vertex", "mean"]].values.tolist()[-1] == ["degree", "'=1+1", 0] and len(rows) == 3


def test_keep_and_the_default_with_weights(tmp_path):
    tide.Job(every=4, keep=2, out=tmp_path).run(random_events(weighted=True), weight="weight")
    for name in ("expected_degree", "pagerank"):
        assert table(tmp_path, name).groupby("time")["rank"].agg(set).tolist() == [{1, 2}] * 3


def test_an_empty_stretch_costs_no_files(tmp_path):
    events = pd.concat([EVENTS, EVENTS[:1].assign(time=pd.Timestamp(0, tz="UTC"))])
    tide.Job(every="1h", models=tide.Window("1h"), analyze="degree", out=tmp_path).run(events)
    assert table(tmp_path, "summary")["time"].nunique() == 2 + 6 and len(contents(tmp_path / "degree")) == 1 + 1 + 3


@pytest.mark.parametrize("config", sorted((ROOT / "conf").glob("*.toml")), ids=lambda p: p.name)
def test_the_config_files_work(config, tmp_path):
    settings = tomllib.loads(config.read_text())
    names = {role: settings.get(role, role) for role in ("src", "dst", "time")}
    deliver(tmp_path / "landing", "0.csv", EVENTS.rename(columns=names))
    here = ["--state", tmp_path / "state", "--out", tmp_path / "out", "--fail-if-stale", "9999d"]
    done = tide_command("run", tmp_path / "landing", "--config", config, *here, "--to", "2026-01-02")
    assert done.status == 0, done.err
    assert json.loads((tmp_path / "out/run.json").read_text())["settings"]["every"] == settings["every"]
    assert table(tmp_path / "out")["rank"].min() == 1
