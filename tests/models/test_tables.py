"""The ranked tables of exact models, which are made 16 times at once."""

from dataclasses import dataclass

import numpy as np
import pytest

import tide
from tests.engines.comparing import on_cluster
from tests.streams import random_events
from tide.analysis.algorithm import Algorithm, Outcome
from tide.analysis.results import Rankings
from tide.engines.spark.packets import pickled
from tide.plans.running import run

AWKWARD = np.array([0.0, -0.0, 1, np.nextafter(1, 2), np.nextafter(1, 0), -1.1, 1e-320, 3e38, np.inf, -np.inf, np.nan])


@dataclass(frozen=True)
class Given(Algorithm):
    """Each vertex's value depends on its id and the time alone."""

    name = "given"
    ascending: bool = False
    dtype: type = np.float64

    def run(self, bulk, warm):
        times = np.resize(bulk.aggregate.times, 16)
        return Outcome(AWKWARD[bulk.aggregate.keys.astype(int)[:, None] * times % len(AWKWARD)].astype(self.dtype))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("ascending", [False, True])
@pytest.mark.parametrize(("keep", "text"), [(None, False), (7, True), (0, False)])
def test_rows_are_ordered_by_value_and_then_by_id(dtype, ascending, keep, text):
    frame = random_events(batches=20)
    history = tide.read(frame).history(tide.Window(2), every=1)
    table = run(history, [Given(ascending, dtype)], keep=keep, sink=Rankings.with_text_ids if text else None)[
        "given"
    ].to_pandas()
    for time in history.times:
        ids = np.unique(frame[frame["time"].between(time - 2, time - 1)][["src", "dst"]])
        values = AWKWARD[ids * time % len(AWKWARD)].astype(dtype)
        order, found = np.lexsort([ids, values if ascending else -values])[:keep], table[table["time"] == time]
        assert found["vertex"].tolist() == ids[order].astype(str if text else int).tolist()
        assert found["rank"].tolist() == list(range(1, len(order) + 1)) and not found["stderr"].any()
        for name in ("mean", "low", "high"):
            np.testing.assert_array_equal(found[name], values[order])


@pytest.mark.parametrize("text", [False, True])
def test_one_time_s_table_is_shipped_without_the_others(text):
    events = tide.read(random_events(events=20_000, vertices=3000, batches=16, text=text))
    for block in tide.components(events.history(tide.Snapshot(), every=1)).ranked().collect():
        assert len(pickled(block.table)) < 1.25 * block.table.nbytes + 32_768  # small buffers go whole


@pytest.mark.parametrize("plan", ["set", "block"])
@pytest.mark.parametrize("model", [tide.Decay(1), tide.Snapshot()], ids=repr)
def test_ties_put_integers_first_and_by_value_even_among_text(monkeypatch, plan, model):
    monkeypatch.setattr("tide.partitioned.sorting.RANGE", 2)
    ids = ["-3", "9", "10", "007", "1e3", "A", "b"]
    events = on_cluster(tide.read({"src": ids[::-1], "dst": ids[::-1], "time": [0] * len(ids)}))
    assert tide.degree(events.graph(model, every=1, samples=16, plan=plan)).to_pandas()["vertex"].tolist() == ids
