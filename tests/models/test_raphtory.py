"""Raphtory as a peer. It counts no parallel edges, so PageRank is compared on one event for each pair."""

import pandas as pd
import pytest

import tide

raphtory = pytest.importorskip("raphtory")
WEEK = 7 * 86_400


@pytest.fixture(scope="module")
def messages(data):
    frame = pd.read_csv(data / "CollegeMsg.txt.gz", sep=" ", names=["src", "dst", "time"])
    graph = raphtory.Graph()
    graph.load_edges(frame, time="time", src="src", dst="dst")
    return frame, graph


def by_id(state):
    return {node.id: value for node, value in state.items()}


@pytest.mark.parametrize("direction", ["in", "out"])
def test_windowed_degrees_agree(messages, direction):
    frame, theirs = messages
    history = tide.read(frame).history(tide.Window(4 * WEEK), every=WEEK)
    for time, table in tide.degree(history, direction=direction, distinct=True).to_pandas().groupby("time"):
        degrees = getattr(theirs.window(time - 4 * WEEK, time).nodes, f"{direction}_degree")()
        assert table.set_index("vertex")["mean"].to_dict() == by_id(degrees)
    assert len(history) == 28


def test_windowed_pagerank_agrees(messages):
    frame, theirs = messages
    for time in tide.read(frame).history(tide.Snapshot(), every=WEEK).times:
        latest = frame[frame["time"] < time].drop_duplicates(["src", "dst"], keep="last")
        ours = tide.pagerank(tide.read(latest).graph(tide.Window(4 * WEEK), every=WEEK, at=time)).to_pandas()
        window = theirs.window(time - 4 * WEEK, time).materialize()
        ranks = raphtory.algorithms.pagerank(window, iter_count=200, max_diff=1e-13)
        expected = {vertex: row["pagerank_score"] for vertex, row in by_id(ranks).items()}
        assert ours.set_index("vertex")["mean"].to_dict() == pytest.approx(expected, rel=1e-4, abs=1e-4 / len(ours))
