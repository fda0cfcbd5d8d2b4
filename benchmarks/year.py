"""A year of hourly runs: how many files they leave, and whether the last runs are as quick as the hundredth.

The table's row makes the first 110 and the last 48 runs by the hour, and catches up on the rest a month at a time.
`python -m benchmarks.year` makes all 8,760.
"""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import tide
from benchmarks.harness import Row, Timing
from benchmarks.streams import heavy_tailed

START = pd.Timestamp("2025-01-01", tz="UTC")
TABLES = ("degree", "katz", "changes", "summary", "runs")


def rows(large: bool) -> Iterator[Row]:
    hours = 8760 if large else 240
    yield _row(hours, [*range(1, 111), *range(111, hours - 48, 720), *range(hours - 48, hours + 1)])


def simulate(folder: Path, ends: list[int], per_hour: int = 100) -> list[float]:
    """Deliver a file and run the job at each of the hours `ends`, and return the CPU seconds of the runs."""
    events = heavy_tailed(per_hour, per_hour, ends[-1], seed=21).to_pandas()
    hours, seconds = events["time"].to_numpy(), []
    events["time"] = START + pd.to_timedelta(hours * 60 + np.arange(len(hours)) % 60, "min")
    job = tide.Job(every="1h", samples=16, state=folder / "state", out=folder / "out")
    (folder / "landing").mkdir()
    for start, end in zip([0, *ends], ends, strict=False):
        events[(hours >= start) & (hours < end)].to_csv(path := folder / f"landing/{end}.csv", index=False)
        began = time.process_time()
        job.run(folder / "landing")
        seconds.append(time.process_time() - began)
        path.unlink()
    summary = pd.read_parquet(folder / "out/summary").query("measure == 'events'").sort_values("time")
    assert summary["mean"].tolist() == np.bincount(hours).cumsum().tolist()
    assert len(pd.read_parquet(folder / "out/runs")) == len(ends)
    return seconds


def file_counts(out: Path) -> dict[str, int]:
    return {name: len(list((out / name).rglob("*.parquet"))) for name in TABLES}


def _row(hours: int, ends: list[int]) -> Row:
    with TemporaryDirectory() as folder:
        seconds, counts = simulate(Path(folder), ends), file_counts(Path(folder, "out"))
    last, hundredth = Timing(median(seconds[-20:])), median(seconds[90:110])
    name, note = f"{hours:,} hours in {len(ends):,} runs", f"CPU time; at most {max(counts.values())} files in a table"
    return Row("last runs of a long job", "Python", name, last, "its runs 91 to 110", hundredth, note=note)


if __name__ == "__main__":
    print(_row(8760, list(range(1, 8761))))
