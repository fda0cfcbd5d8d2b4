"""The commands around the main job, config files and printing."""

import io
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pytest

import tide
from tests.commands import tide_command
from tide.cli import main
from tide.cli.printing import print_json, print_table


@pytest.fixture
def stream(tmp_path):
    path = tmp_path / "stream.csv"
    assert tide_command("generate", path, "--vertices", 100, "--per-batch", 50, "--batches", 6).status == 0
    return path


@pytest.mark.parametrize("name", ["s.csv", "s.csv.gz", "s.parquet"])
def test_generate_writes_the_seeded_stream(tmp_path, name):
    finished = tide_command(
        "generate", tmp_path / name, "--vertices", 80, "--per-batch", 30, "--batches", 4, "--seed", 3
    )
    assert "simulated" in finished.err
    written, made = (
        tide.read(source).graph(every="1h") for source in (tmp_path / name, tide.simulate(80, 30, 4, 3).events)
    )
    pd.testing.assert_frame_equal(written.edges, made.edges)
    assert not tide.simulate(80, 30, 4, 4).events.equals(tide.simulate(80, 30, 4, 3).events)


def test_the_simulation_has_its_planted_roles():
    simulation = tide.simulate()
    events = tide.read(simulation.events, attributes=simulation.truth)
    recent, ever = (
        tide.degree(events.graph(m, every="1h")).top(20)["role"] for m in (tide.Window("1h"), tide.Snapshot())
    )
    assert set(recent) == {"steady", "rising"}
    assert "dormant" in set(ever) and "rising" not in set(ever)


def test_demo(tmp_path):
    finished = tide_command("demo", "--out", tmp_path / "demo")
    assert finished.status == 0 and "Simulated" in finished.out and "half-life 3.11" in finished.err
    assert "simulated" in (tmp_path / "demo/report.html").read_text().lower()
    assert pd.read_parquet(tmp_path / "demo/katz")["time"].nunique() == 48


def test_export_has_each_samples_edges(stream, tmp_path):
    at = "2026-01-01T05:00"
    assert tide_command("export", stream, "--every", "1h", "--at", at, "--out", tmp_path / "g.parquet").status == 0
    exported, graph = pd.read_parquet(tmp_path / "g.parquet"), tide.read(stream).graph(every="1h", at=at)
    assert list(exported.columns[:4]) == ["src", "dst", "time", "mask"] and len(exported) == 250
    for i in (0, 13, 95):
        held = exported[[mask[i // 8] >> i % 8 & 1 == 1 for mask in exported["mask"]]]
        assert sorted(zip(held["src"], held["dst"], strict=True)) == sorted(graph.sample(i).to_networkx().edges())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "--every"),
        (["--every", "10m"], "10min"),
        (["--every", "0h"], "positive"),
        (["--every", "5"], "unit"),
        (["--every", "1h", "--decay", "1.5"], "at most 1"),
        (["--every", "1h", "--decay", "nan"], "at most 1"),
        (["--every", "1h", "--decay", "table:0.5/0.6"], "may not rise"),
        (["--every", "1h", "--half-life", "3"], "unit"),
        (["--every", "1h", "--samples", "0"], "--samples"),
        (["--every", "1h", "--at", "yesterday"], "yesterday"),
        (["--every", "1h", "--timezone", "Mars/Olympus"], "Mars"),
        (["--every", "1h", "--config", "absent.toml"], "absent.toml"),
    ],
)
@pytest.mark.parametrize("command", ["run", "export"])
def test_bad_options_give_one_message_and_no_output(stream, tmp_path, command, options, cause):
    finished = tide_command(command, stream, *options, "--out", tmp_path / "out")
    assert (finished.status, finished.out) == (2, "")
    assert cause in finished.err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["stream.csv"]


def test_options_override_a_config(stream, tmp_path):
    config = tmp_path / "job.toml"
    config.write_text(
        f'input = "{stream}"\nevery = "1h"\nhalf_life = ["2h", "4h"]\nanalyze = "katz"\ntop = 5\njson = true\n'
        "[set]\nkatz.alpha = 0.001\n"
    )
    from_config = tide_command("run", "--config", config, "--top", 2)
    typed = ["--every", "1h", "--half-life", "2h,4h", "--analyze", "katz", "--set", "katz.alpha=0.001", "--top", 2]
    assert from_config.out == tide_command("run", stream, *typed, "--json").out
    assert len(json.loads(from_config.out)) == 4
    config.write_text('evry = "1h"')
    assert "evry" in tide_command("run", stream, "--config", config).err


def test_ids_stay_text_in_the_terminal(capsys):
    print_table(pa.table({"vertex": ["[red]x", "\x1b[2J", "a\nb", "007"], "mean": [267.0, 23.81, 5.0, 0.0]}))
    assert capsys.readouterr().out.splitlines() == [
        "vertex    mean",
        "[red]x   267.0",
        "\\x1b[2J   23.8",
        "a\\nb       5.0",
        "007        0.0",
    ]


def test_json_is_strict(capsys):
    print_json([{"mean": float("nan")}])
    assert json.loads(capsys.readouterr().out) == [{"mean": None}]


def test_help_imports_nothing_heavy():
    shown = subprocess.run([sys.executable, "-X", "importtime", "-m", "tide", "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "demo" in shown.stdout and "typer" in imported
    assert not imported & {"numpy", "numba", "pyarrow", "pandas", "pyspark"}


def test_no_control_code_reaches_the_terminal(tmp_path):
    (path := tmp_path / "\x1b[2J\x9b.csv").write_text("src,dst,time\na,b,1\n")
    for source in (path, f"{path}.missing"):  # a notice, and an error
        said = tide_command("inspect", source).err
        assert "\\x1b[2J\\x9b.csv" in said and said.rstrip("\n").isprintable()
    with pytest.raises(tide.InputError, match=r"\\x1b"):
        tide.read(f"{path}.missing")


def test_an_id_that_stdout_cannot_encode_is_spelt_out(tmp_path, monkeypatch):
    (path := tmp_path / "events.csv").write_text("src,dst,time\nZoë,田中,1\n", "utf-8")
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(path), "--every", "1", "--analyze", "degree"])
    assert {"Zoë", "\\u7530\\u4e2d"} <= set(stdout.buffer.getvalue().decode("cp1252").split())
