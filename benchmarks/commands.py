"""Each command as a whole process, from a CSV file to its answer, beside a script that is written for just that."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from benchmarks.harness import SUBMIT, Row, timed_process
from benchmarks.scripts import BATCH, BATCHES, SHARES, TOP, WINDOW
from benchmarks.streams import heavy_tailed


def rows(large: bool) -> Iterator[Row]:
    for table, file in streams_as_files(large):
        yield from _commands(file, f"{len(table):,} events", table["src"][-1].as_py(), table["dst"][-2].as_py())


def streams_as_files(large: bool) -> Iterator[tuple[pa.Table, Path]]:
    """A small stream and a large one, each as a CSV file in a folder of its own."""
    for vertices, per_batch in [(5000, 1000), (1_000_000, 200_000)][: 1 + large]:
        table = heavy_tailed(vertices, per_batch, BATCHES, seed=21)
        table = table.set_column(2, "time", [np.arange(len(table)) * BATCH // per_batch])
        with TemporaryDirectory() as folder:
            csv.write_csv(table, file := Path(folder, "events.csv"))
            yield table, file


def _commands(file: Path, name: str, source: int, target: int) -> Iterator[Row]:
    every, out = ["--every", BATCH], file.parent
    windows = [*every, "--window", WINDOW * BATCH, "--analyze", "pagerank", "--top", TOP, "--overwrite"]
    asked = ["--vertex", target]
    # For each: its options, the script's arguments, and what the two must agree on.
    cases = {
        "run": ([*windows, "--out", out / "out"], [out], lambda rows: [row["mean"] for row in rows]),
        "tune": (
            [*every, "--decay", ",".join(map(str, SHARES))],
            [],
            lambda found: sorted(row["test"] for row in found["models"]),
        ),
        "explain": (
            [*every, *asked, "--analyze", "expected_degree", "--by", "source"],
            [target],
            lambda rows: [row["part"] for row in rows[:TOP]],
        ),
        "neighbors": (
            [*asked, "--hops", 2, "--direction", "in"],
            [target],
            lambda rows: sorted(int(row["neighbor"]) for row in rows),
        ),
        "path": (["--vertex", source, *asked], [source, target], lambda rows: [rows[0]["distance"]]),
        "feed": (["--vertex", source, "--top", TOP], [source], lambda rows: [row["time"] for row in rows]),
    }
    for command, (options, arguments, answer) in cases.items():
        theirs = timed_process(sys.executable, "-m", "benchmarks.scripts", command, file, *arguments, repeats=2)
        ours = {
            "command line": timed_process(sys.executable, "-m", "tide", command, file, *options, "--json", repeats=2)
        }
        if command == "run":
            ours["spark-submit"] = timed_process(*SUBMIT, file, *options, "--json")
        for interface, timing in ours.items():
            np.testing.assert_allclose(answer(json.loads(timing.result)), json.loads(theirs.result), rtol=2e-4)
            feature = "run: PageRank on windows" if command == "run" else command
            yield Row(feature, interface, name, timing, "a script", theirs.seconds)
