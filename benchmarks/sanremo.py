"""The main job as a whole process, on 11 hours of real Twitter data in batches of 10 minutes."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.harness import Row, public_data, timed_process
from benchmarks.scipy_loop import NAMES


def last_top(folder: Path) -> pd.DataFrame:
    table = pd.read_parquet(folder, filters=[("rank", "<=", 100)])
    return table[table["time"] == table["time"].max()].set_index("vertex")


def rows(large: bool) -> Iterator[Row]:
    if not (large and (data := public_data("sanremo/Sanremo2016_final-activity.txt.gz"))):
        return
    with TemporaryDirectory() as scratch:
        here, there, theirs = (Path(scratch, name) for name in ("here", "spark", "scipy"))
        job = [data, "--every", "10min", "--analyze", ",".join(NAMES), "--out"]
        local = timed_process(sys.executable, "-m", "tide", "run", *job, here, repeats=3)
        submit = (
            Path(sys.executable).with_name("spark-submit"),
            "--master",
            "local[2]",
            "--conf",
            "spark.ui.enabled=false",
        )
        spark = timed_process(*submit, Path(__file__).parents[1] / "jobs/report.py", *job, there)
        alpha = pd.read_parquet(here / "summary").query("measure == 'katz.alpha'")["mean"].max()
        script = timed_process(sys.executable, "-m", "benchmarks.scipy_loop", data, 600, alpha, theirs)
        for name in NAMES:
            top = last_top(here / name)
            np.testing.assert_allclose(last_top(there / name)["mean"], top["mean"], rtol=2e-4)
            peer = pd.read_parquet(max(theirs.glob(f"{name}-*"))).set_index("vertex").loc[top.index.astype(int)]
            gap, error = top["mean"].to_numpy() - peer["mean"], np.hypot(top["stderr"].to_numpy(), peer["stderr"])
            assert (gap.abs() <= 6 * error).mean() > 0.95, name
    yield Row("whole job", "command line", "Sanremo, 67 times", local, "SciPy script", script.seconds, 8)
    yield Row("whole job", "spark-submit", "Sanremo, 67 times", spark, "SciPy script", script.seconds)
