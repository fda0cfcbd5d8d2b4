"""Running one job under two plans or engines, and comparing all that it gives."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import tide
from tide.engines import LocalEngine

TOL = 1e-4
SPLIT = ["degree", "expected_degree", "katz", "pagerank", "components", "distance"]


@dataclass(frozen=True)
class Cluster(LocalEngine):
    """In this process, but partitioned and limited like a cluster."""

    slots: int = 3
    memory: float = 1e12
    partitions: int = 4


def on_cluster(events, **limits):
    parts = Cluster(**limits).distribute(events.table.parts.collect())
    return replace(events, table=replace(events.table, parts=parts))


def assert_same_tables(here, there):
    """Each side is within `tol` of the truth, relative to the score or the mean score."""
    keys = [name for name in ("time", "vertex") if name in here]
    assert list(here.columns) == list(there.columns)
    here, there = (frame.sort_values(keys, ignore_index=True) for frame in (here, there))
    scale = np.nan_to_num(here["mean"].abs().replace(np.inf, np.nan).mean())
    for column in here.columns.drop("rank"):
        if here[column].dtype.kind == "f":
            slack = 2 * TOL * (1 if column == "mean" else 5)
            np.testing.assert_allclose(there[column], here[column], slack, slack * scale, err_msg=column)
        else:
            pd.testing.assert_series_equal(there[column], here[column], check_dtype=False)


def assert_ranked(scores):
    table = scores.to_pandas()
    for _, rows in table.groupby("time") if "time" in table else [(None, table)]:
        assert rows["rank"].tolist() == list(range(1, len(rows) + 1))
        expected = rows.sort_values(["mean", "vertex"], ascending=[scores.algorithm.ascending, True])
        assert rows["vertex"].tolist() == expected["vertex"].tolist()


def assert_same_scores(here, there):
    assert_same_tables(here.to_pandas(), there.to_pandas())
    assert_ranked(there)
    here, there = (
        scores.summary.query("~measure.str.endswith('.iterations')").sort_values(["time", "measure"], ignore_index=True)
        for scores in (here, there)
    )
    pd.testing.assert_frame_equal(here, there)


def assert_same_analyses(here, there, algorithms, options=None):
    expected, found = (tide.analyze(view, algorithms, options) for view in (here, there))
    for name, scores in expected.items():
        assert_same_scores(scores, found[name])
    return found


def steps(scores):
    return scores.summary.query("measure.str.endswith('.iterations')")["mean"].max()
