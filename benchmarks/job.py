"""The main job as a whole process: on 11 hours of real Twitter data, and on a small and a large simulated stream."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import SUBMIT, Row, public_data, timed_process
from benchmarks.scipy_loop import NAMES
from benchmarks.streams import heavy_tailed

SECONDS, START = 600, 1_767_225_600
EMPTY_JOB = [*SUBMIT[:-1], Path(__file__).with_name("empty_job.py")]
SPARK_LIMIT = 1.5  # the most time beyond an empty PySpark job, as a multiple of the time in process


def rows(large: bool) -> Iterator[Row]:
    if large and (data := public_data("sanremo/Sanremo2016_final-activity.txt.gz")):
        yield from _whole_job("Sanremo, 67 times", data, target=10)
    for size, batches in [(2000, 24), (200_000, 8)][: 1 + large]:
        events = heavy_tailed(size, size, batches, seed=20).to_pandas()
        with TemporaryDirectory() as folder:
            data = Path(folder, "events.txt")
            events.assign(time=START + events["time"] * SECONDS).to_csv(data, sep=" ", header=False, index=False)
            yield from _whole_job(f"{size:,} vertices and events a batch, {batches} times", data)


def _whole_job(name: str, data: Path, target: float | None = None) -> Iterator[Row]:
    with TemporaryDirectory() as scratch:
        here, there, theirs = (Path(scratch, name) for name in ("here", "spark", "scipy"))
        job = [data, "--every", f"{SECONDS}s", "--analyze", ",".join(NAMES), "--out"]
        local = timed_process(sys.executable, "-m", "tide", "run", *job, here, repeats=3)
        spark, empty = timed_process(*SUBMIT, *job, there, repeats=2), timed_process(*EMPTY_JOB, repeats=2)
        script = timed_process(sys.executable, "-m", "benchmarks.scipy_loop", data, SECONDS, here / "summary", theirs)
        for algorithm in NAMES:
            top = _last_top(here / algorithm)
            np.testing.assert_allclose(_last_top(there / algorithm)["mean"], top["mean"], rtol=2e-4)
            peer = pd.read_parquet(max(theirs.glob(f"{algorithm}-*"))).set_index("vertex").loc[top.index.astype(int)]
            gap, error = top["mean"].to_numpy() - peer["mean"], np.hypot(top["stderr"].to_numpy(), peer["stderr"])
            assert (gap.abs() <= 6 * error).mean() > 0.95, algorithm
    yield Row("whole job", "command line", name, local, "SciPy script", script.seconds, target)
    yield Row("whole job", "spark-submit", name, spark, "SciPy script", script.seconds)
    beyond, note = replace(spark, seconds=spark.seconds - empty.seconds), f"an empty job takes {empty.seconds:.1f} s"
    feature, least = "whole job, beyond an empty PySpark job", 1 / SPARK_LIMIT if target else None
    yield Row(feature, "spark-submit", name, beyond, "Tide in process", local.seconds, least, note)


def _last_top(folder: Path) -> pd.DataFrame:
    table = pd.read_parquet(folder, filters=[("rank", "<=", 100)])
    return table[table["time"] == table["time"].max()].set_index("vertex")
