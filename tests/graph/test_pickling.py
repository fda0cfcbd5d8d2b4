"""Events, graphs and scores pickle in process, and carry on afterwards."""

import pickle

import networkx
import pandas as pd
import pytest

import tide
from tests.streams import random_events


def copied(value):
    return pickle.loads(pickle.dumps(value))


@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)], ids=repr)
@pytest.mark.parametrize("from_file", [False, True])
def test_a_copy_gives_the_same_answers(tmp_path, model, from_file):
    source = random_events(text=True)
    if from_file:
        source.to_csv(tmp_path / "events.csv", index=False)
        source = tmp_path / "events.csv"
    events = tide.read(source)
    graph = events.graph(model, every=1, samples=16)
    scores = tide.pagerank(graph)
    leader = scores.top(1)["vertex"][0]
    tide.neighbors(graph, leader)  # which builds an index

    pd.testing.assert_frame_equal(copied(events).graph(model, every=1, samples=16).edges, graph.edges)
    pd.testing.assert_frame_equal(copied(scores).to_pandas(), scores.to_pandas())
    pd.testing.assert_frame_equal(copied(scores).summary, scores.summary)
    pd.testing.assert_frame_equal(copied(scores).explain(leader), scores.explain(leader))
    later = [tide.pagerank(one.advance(at=graph.time + 1)) for one in (copied(graph), graph)]
    assert later[0].view.inherited
    pd.testing.assert_frame_equal(later[0].to_pandas(), later[1].to_pandas())


def test_a_history_and_the_scores_of_a_mapped_function_pickle():
    history = tide.read(random_events(batches=3)).history(every=1, samples=16)
    scores = tide.map_samples(history, networkx.in_degree_centrality)
    assert copied(history).times == history.times
    pd.testing.assert_frame_equal(copied(scores).samples(), scores.samples())
