"""A log gains partitions as it grows, and stays the log that one process would have."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tide
from tests.engines.comparing import Cluster, assert_same_analyses, on_cluster
from tests.streams import edge_rows, random_events
from tide.engines.spark.engine import SparkEngine
from tide.state.inspection import describe_state

EVENTS_A_PARTITION = 100


def partitions_for(_, events):
    return 1 + events // EVENTS_A_PARTITION


def deliveries(sizes, **options):
    """Each has deletions, and copies of rows from the one before it, which must be numbered after their equals."""
    rng, parts = np.random.default_rng(0), []
    for batch, size in enumerate(sizes):
        rows = random_events(events=size, vertices=60, **options).assign(time=batch)
        rows["op"] = rng.choice(["add", "delete"], size, p=[0.95, 0.05])
        parts.append(pd.concat([rows, *(earlier.query("op == 'add'")[:10] for earlier in parts[-1:])]))
    return parts


@pytest.mark.parametrize("model", [tide.Decay(0.9), tide.Window(4)], ids=repr)
@pytest.mark.parametrize(("text", "weighted"), [(False, False), (True, True)])
def test_a_graph_that_grows_a_hundredfold_gains_partitions_rarely(monkeypatch, model, text, weighted):
    monkeypatch.setattr(Cluster, "partitions_for", partitions_for)
    parts = deliveries([int(30 * 1.3**batch) for batch in range(15)], text=text, weighted=weighted)
    first, *later = (tide.read(part, weight="weight" if weighted else None, undirected=text) for part in parts)
    here, there = (events.graph(model, every=1, samples=16) for events in (first, on_cluster(first)))
    counts = {there.logs.count}
    for events in later:
        here, there = here.advance(events), there.advance(events)
        counts.add(there.logs.count)
        assert max(map(len, there.logs.collect())) < 2.5 * EVENTS_A_PARTITION
    assert len(counts) <= 1 + np.log2(max(counts)) and max(counts) >= 16
    assert edge_rows(there) == edge_rows(here)
    assert_same_analyses(here, there, ["degree", "pagerank"])


def test_a_state_on_spark_gains_partitions_in_the_run_that_brings_the_events(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(SparkEngine, "partitions_for", partitions_for)
    there = tide.Job(every=1, samples=16, analyze="degree", state=tmp_path / "there")
    here, counts = replace(there, state=tmp_path / "here"), []
    for number, part in enumerate(deliveries([120, 30, 300])):
        assert there.run(part, spark=spark, batch_id=number).latest == here.run(part, batch_id=number).latest
        counts.append(describe_state(there.state)["partitions"])
    assert counts == [2, 2, 5]
    assert edge_rows(tide.open_graph(there.state)) == edge_rows(tide.open_graph(here.state))


def test_a_graph_on_spark_gains_partitions(spark, monkeypatch):
    monkeypatch.setattr(SparkEngine, "partitions_for", partitions_for)
    first, second = deliveries([120, 300])
    graph = tide.read(first, spark=spark).graph(every=1, samples=16)
    grown = graph.advance(tide.read(second))
    assert (graph.rdd.getNumPartitions(), grown.rdd.getNumPartitions()) == (2, 5)
    assert edge_rows(grown) == edge_rows(tide.read(pd.concat([first, second])).graph(every=1, samples=16))
