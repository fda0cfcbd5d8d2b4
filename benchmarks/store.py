"""What a state costs: over a long run of batches, and at the size of the steady step."""

import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow.parquet as pq

import tide
from benchmarks.harness import Row, Timing, timed
from benchmarks.streams import heavy_tailed
from tide.job import stored_state
from tide.job.publishing import reporting

ALGORITHMS = "degree,katz,pagerank"


def rows(large):
    with TemporaryDirectory() as folder:
        yield _many_runs(Path(folder), *((20_000, 10_000) if large else (2_000, 1_000)))
    with TemporaryDirectory() as folder:
        yield _steady(Path(folder), 1_000_000 if large else 50_000)


def _many_runs(folder, vertices, per_batch):
    """A file lands before each run, and none is deleted. Each figure is the median of nine runs."""
    events, seconds, sizes = heavy_tailed(vertices, per_batch, 304), [0], [0]
    job = tide.Job(every=1, analyze=ALGORITHMS, keep=1000, state=folder / "state", out=folder / "out")
    (folder / "landing").mkdir()
    for run in range(304):
        pq.write_table(events.slice(run * per_batch, per_batch), folder / f"landing/{run:03d}.parquet")
        done = timed(lambda: job.run(folder / "landing"))
        seconds.append(done.seconds)
        sizes.append(sum(path.stat().st_size for path in job.state.rglob("*") if path.is_file()))
    again = replace(job, state=None, out=None).run(folder / "landing")
    _assert_same(done.result, again)

    (early, late), (small, big) = ([median(each[run - 4 : run + 5]) for run in (60, 300)] for each in (seconds, sizes))
    stream = f"{per_batch:,} events a run, {vertices:,} vertices"
    note = f"the state is {big / 1e6:.2f} MB, {big / small:.2f}x that at run 60"
    return Row("run 300 with a state", "Job.run", stream, Timing(late, done.megabytes), "run 60", early, 1 / 1.2, note)


def _steady(folder, size):
    """One more batch after 30. All but the analysis counts against the state, reading and keying the batch too."""
    events, spent = heavy_tailed(size, size, 32), []
    job = tide.Job(every=1, analyze=ALGORITHMS, state=folder)
    job.run(events.slice(0, 30 * size))
    job.run(events.slice(30 * size, size))  # so that the kernels of a warm start are compiled
    analyse, load_warm = reporting.analysed, stored_state.load_warm

    def timed_analysis(*arguments, **options):
        began = time.perf_counter()
        scores = analyse(*arguments, **options)
        spent.append(time.perf_counter() - began)
        return scores

    def load_at_once(*arguments):
        """The analysis would otherwise read the warm states as it starts."""
        starts = load_warm(*arguments)
        blocks = next(iter(starts.values())).states.keep()
        return {lineage: replace(start, states=blocks) for lineage, start in starts.items()}

    with patch.object(reporting, "analysed", timed_analysis), patch.object(stored_state, "load_warm", load_at_once):
        whole = timed(lambda: job.run(events.slice(31 * size)))
    top = whole.result.latest[0]["top"]["degree"][0]
    times = events["time"].to_numpy()[events["dst"].to_numpy() == int(top["vertex"])]
    np.testing.assert_allclose(top["mean"], (0.8 ** (31 - times)).sum(), rtol=1e-2)

    stored = sum(path.stat().st_size for path in folder.rglob("*.parquet")) / 1e6
    stream, rest = f"32 batches of {size:,} events", Timing(whole.seconds - sum(spent), whole.megabytes)
    return Row("load and save the state", "Job.run", stream, rest, "the analysis", sum(spent), 1, f"{stored:,.0f} MB")


def _assert_same(found, expected):
    for name in ALGORITHMS.split(","):
        means = ([row["mean"] for row in result.latest[0]["top"][name]] for result in (found, expected))
        np.testing.assert_allclose(*means, rtol=2e-4)
