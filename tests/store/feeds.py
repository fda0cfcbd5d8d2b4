"""Streams that arrive in parts, and what to compare after them."""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from tests.streams import random_events

ROOT = Path(__file__).parents[2]
THOROUGH = bool(os.environ.get("TIDE_THOROUGH"))
SUBMIT = ["env", f"PYTHONPATH={ROOT}", Path(sys.executable).with_name("spark-submit"), "--master", "local[2]"]
SUBMIT += ["--driver-java-options", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", "-c", "spark.ui.enabled=false"]
SUBMIT += ["-c", "spark.driver.host=127.0.0.1", "-c", "spark.hadoop.dfs.replication=1", ROOT / "jobs/report.py"]


def arrivals(runs, seed=0, delay=3, **stream):
    """A stream, and its parts: one for each batch, with a tenth of the events up to `delay` runs late."""
    events = random_events(seed, events=40 * runs, batches=runs, **stream)
    rng = np.random.default_rng(seed)
    when = (events["time"] + (rng.random(len(events)) < 0.1) * rng.integers(1, delay + 1, len(events))).clip(
        0, runs - 1
    )
    return events, [events[when == run] for run in range(runs)]


def dated(events):
    """The same events an hour a batch, in January 2026."""
    minutes = events["time"] * 60 + events.index % 60
    return events.assign(time=pd.Timestamp("2026-01-01 20:00", tz="UTC") + pd.to_timedelta(minutes, "min"))


def deliver(folder, name, events):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    events.to_parquet(path, index=False) if name.endswith(".parquet") else events.to_csv(path, index=False)
    return path


def table(out, name="degree"):
    """A table under --out, in an order that rounding cannot change."""
    frame = pd.read_parquet(out / name).drop(columns="date", errors="ignore")
    return frame.sort_values(["time", "model", "measure" if name == "summary" else "vertex"], ignore_index=True)


def measure(out, name):
    rows = table(out, "summary")
    return rows[rows["measure"] == name].set_index("time")["mean"].to_dict()


def last_run(out):
    return json.loads((out / "run.json").read_text())["last_run"]


def contents(folder):
    """Every file under a folder, with its bytes."""
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_scores(found, expected, tol=2e-4):
    """Each side is within 1e-4 of the truth, relative to its score or the mean score."""
    pd.testing.assert_frame_equal(found[["time", "model", "vertex"]], expected[["time", "model", "vertex"]])
    scale = np.maximum(expected["mean"], expected.groupby(["time", "model"])["mean"].transform("mean"))
    assert len(expected) and ((found["mean"] - expected["mean"]).abs() <= tol * scale).all()
