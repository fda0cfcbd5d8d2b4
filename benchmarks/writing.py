"""The commands that write a file or rewrite a state, each as a whole process, beside what one would do without them."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from pyarrow import csv

import tide
from benchmarks.commands import streams_as_files
from benchmarks.harness import Row, Timing, timed_process
from benchmarks.scripts import BATCH, HALF_LIFE, WINDOW


def rows(large: bool) -> Iterator[Row]:
    for table, file in streams_as_files(large):
        labels, title = table.take(np.arange(0, len(table), 20)).select(["dst", "time"]), f"{len(table):,} events"
        csv.write_csv(labels.rename_columns(["vertex", "time"]), file.with_name("labels.csv"))
        yield from _files(file.parent, title)
        yield from _states(file.parent, title, table["dst"][-1].as_py())


def _files(folder: Path, title: str) -> Iterator[Row]:
    events, ours, theirs = (folder / name for name in ("events.csv", "ours.parquet", "theirs.parquet"))
    # For each: its options, and what the two files must agree on.
    cases = {
        "shuffle": ([], lambda table: np.sort(table[["src", "dst", "time"]].to_numpy(np.int64), axis=0)),
        "export": (
            ["--every", BATCH, "--window", WINDOW * BATCH],
            lambda table: np.sort(table[["src", "dst"]].to_numpy(np.int64), axis=0),
        ),
        "features": (
            ["--labels", folder / "labels.csv", "--every", 1, "--half-life", HALF_LIFE],
            lambda table: table.iloc[:, -1],
        ),
    }
    for command, (options, answer) in cases.items():
        timing = timed_process(sys.executable, "-m", "tide", command, events, *options, "--out", ours, repeats=2)
        script = timed_process(sys.executable, "-m", "benchmarks.scripts", command, events, theirs, repeats=2)
        np.testing.assert_allclose(answer(pd.read_parquet(ours)), answer(pd.read_parquet(theirs)), 1e-6, 1e-6)
        ours.unlink()
        yield Row(command, "command line", title, timing, "a script", script.seconds)


def _states(folder: Path, title: str, vertex: int) -> Iterator[Row]:
    """Without these two commands, one would build the state again from its input."""

    def run(*arguments: object) -> Timing:
        return timed_process(sys.executable, "-m", "tide", *arguments)

    def build(state: str, *model: object) -> float:
        options = "--every", BATCH, "--samples", 16, "--analyze", "degree", *model
        return run("run", folder / "events.csv", *options, "--state", folder / state).seconds

    def degrees(state: str) -> pd.Series:
        return tide.degree(tide.open_graph(folder / state)).to_pandas().set_index("vertex")["mean"]

    build("first")
    again = build("again", "--decay", 0.5)
    migrated = run("migrate", "--state", folder / "first", "--to-state", folder / "migrated", "--decay", 0.5)
    np.testing.assert_allclose(degrees("migrated")[:100], degrees("again")[:100], rtol=1e-5)
    yield Row("migrate", "command line", title, migrated, "building the state again", again)
    assert str(vertex) in degrees("again").index.astype(str)
    forgotten = run("forget", "--vertex", vertex, "--state", folder / "again")
    assert str(vertex) not in degrees("again").index.astype(str)
    yield Row("forget", "command line", title, forgotten, "building the state again", again)
