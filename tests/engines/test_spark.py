import gc

import numpy as np
import pandas as pd
import pytest

import tide
from tests.streams import edge_rows, random_events


def assert_same_scores(here, there):
    keys = [name for name in ("time", "vertex") if name in here]
    here, there = (frame.sort_values(keys, ignore_index=True) for frame in (here, there))
    pd.testing.assert_frame_equal(here[keys], there[keys], check_dtype=False)
    for column in ("mean", "low", "high"):
        np.testing.assert_allclose(there[column], here[column], rtol=3e-4, atol=3e-4 * here["mean"].mean())


@pytest.mark.parametrize("text", [False, True])
def test_masks_do_not_depend_on_the_engine(spark, text):
    frame = random_events(text=text)
    frame["op"] = np.where(frame.index % 50 == 0, "delete", "add")
    first, second = frame[::2], frame[1::2]
    there = tide.read(first, spark=spark).graph(every=1).advance(tide.read(second))
    assert edge_rows(there) == edge_rows(tide.read(frame).graph(every=1))
    assert there.rdd.getNumPartitions() == 3


@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)], ids=repr)
@pytest.mark.parametrize("view", ["graph", "history"])
def test_scores_and_summaries_do_not_depend_on_the_engine(spark, model, view):
    frame, names = random_events(text=True, weighted=True), ["degree", "expected_degree", "katz", "pagerank"]
    here, there = (
        tide.analyze(getattr(tide.read(frame, weight="weight", spark=on), view)(model, every=1), names)
        for on in (None, spark)
    )
    for name in names:
        assert_same_scores(here[name].to_pandas(), there[name].to_pandas())
    here, there = (scores["katz"].summary.query("measure != 'katz.iterations'") for scores in (here, there))
    assert sorted(here.values.tolist()) == sorted(there.values.tolist())


def test_results_come_back_as_a_dataframe(spark):
    scores = tide.degree(tide.read(random_events(), spark=spark).history(every=4))
    frame = scores.to_spark()
    assert frame.columns == ["time", "vertex", "mean", "stderr", "low", "high", "rank"]
    assert_same_scores(scores.to_pandas(), pd.DataFrame(frame.collect(), columns=frame.columns))


def test_advancing_starts_warm_and_releases_its_caches(spark):
    def cached():
        gc.collect()
        return len(spark.sparkContext._jsc.getPersistentRDDs())

    graph = tide.read(random_events(), spark=spark).graph(tide.Decay(0.999), every=1)
    steps, sizes = [], []
    for time in range(12, 16):
        steps.append(tide.pagerank(graph).summary.set_index("measure")["mean"]["pagerank.iterations"])
        graph = graph.advance(tide.read({"src": [1], "dst": [2], "time": [time]}))
        sizes.append(cached())
    assert max(steps[1:]) < steps[0]
    assert sizes[1] == sizes[-1]
    assert graph.rdd.toDebugString().count(b"\n") < 6


def test_an_error_in_a_task_arrives_as_itself(spark):
    graph = tide.read({"src": [1, 2], "dst": [2, 1], "time": [0, 0]}, spark=spark).graph(every=1)
    with pytest.raises(tide.ConvergenceError, match=r"katz\.alpha="):
        tide.katz(graph, alpha=2)


def test_dataframes_and_rdds_outlive_what_made_them(spark):
    graph = tide.read(random_events(), spark=spark).graph(every=1)
    expected = len(edge_rows(graph)), len(tide.degree(graph).to_pandas()), 3
    derived = graph.edges.filter("time >= 0"), tide.degree(graph).to_spark().select("vertex"), graph.rdd.map(len)
    del graph
    gc.collect()
    spark.sparkContext._jvm.System.gc()
    tide.read(random_events(), spark=spark).graph(every=1)
    assert tuple(table.count() for table in derived) == expected
