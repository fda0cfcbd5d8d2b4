"""GraphFrames with its jar, in a Spark session of its own."""

import os
import subprocess
import sys

import numpy as np
import pytest

import tide
from tests.streams import edge_rows, random_events


@pytest.mark.services
@pytest.mark.skipif("TIDE_GRAPHFRAMES_JAR" not in os.environ, reason="TIDE_GRAPHFRAMES_JAR names no jar")
def test_graphframes():
    done = subprocess.run([sys.executable, "-m", "tests.algorithms.test_graphframes"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]


def check_conversions(graph, here):
    whole = graph.to_graphframe()
    assert sorted((e.src, e.dst, e.time, bytes(e.mask)) for e in whole.edges.collect()) == edge_rows(here)
    names = {row.id: row.name for row in whole.vertices.collect()}
    assert whole.vertices.count() == len(names) == len(here.aggregate)
    assert (names["v0"], names["v1"]) == ("zero", None)
    for source in (graph, here):
        frame, wanted = source.sample(11).to_graphframe(), here.sample(11).to_networkx()
        assert sorted(row.id for row in frame.vertices.collect()) == sorted(wanted)
        assert sorted((edge.src, edge.dst) for edge in frame.edges.collect()) == sorted(wanted.edges())


def check_mapping(events, graph, here):
    ours = tide.map_samples(graph, lambda sample: sample.inDegrees, library="graphframes").to_pandas()
    columns = ["vertex", "mean", "stderr", "rank", "name"]
    assert ours[columns].equals(tide.degree(here).to_pandas()[columns])

    history = events.history(tide.Window(4), every=1, start=11)
    ranks = tide.map_samples(history, lambda sample: sample.pageRank(0.15, tol=1e-4), library="graphframes")
    both = ranks.to_pandas().merge(tide.pagerank(history).to_pandas(), on=["time", "vertex"], how="outer")
    shares = both["mean_x"] / both.groupby("time")["mean_x"].transform("sum")
    np.testing.assert_allclose(shares, both["mean_y"], rtol=5e-3)

    sizes = tide.map_samples(history, lambda sample: sample.edges.count(), library="graphframes", name="size").summary
    assert sizes.query("measure == 'size.value'")["mean"].tolist() == sizes.query("measure == 'edges'")["mean"].tolist()
    with pytest.raises(tide.InputError, match="one new column"):
        tide.map_samples(graph, lambda sample: sample.edges, library="graphframes")


if __name__ == "__main__":
    from benchmarks.harness import local_spark

    settings = {"spark.jars": os.environ["TIDE_GRAPHFRAMES_JAR"], "spark.sql.shuffle.partitions": "1"}
    with local_spark(**settings | {"spark.driver.memory": "1g", "spark.tide.partitions": "2"}) as session:
        frame, attributes = random_events(text=True, events=60, vertices=20), {"id": ["v0"], "name": ["zero"]}
        streams = [tide.read(frame, attributes=attributes, spark=on) for on in (session, None)]
        graphs = [stream.graph(every=1, samples=16) for stream in streams]
        check_conversions(*graphs)
        check_mapping(streams[0], *graphs)
