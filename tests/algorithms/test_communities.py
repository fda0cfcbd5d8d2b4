import networkx as nx
import pandas as pd
import pytest

import tide
from tests.algorithms import oracles
from tests.streams import random_events

MODELS = pytest.mark.parametrize("model", [tide.Decay(0.9), tide.Snapshot()], ids=repr)


def graph_of(edges, model):
    return tide.read(pd.DataFrame(list(edges), columns=["src", "dst"]).assign(time=0)).graph(model, every=1)


@MODELS
def test_planted_communities_are_recovered(model):
    stream = tide.simulate(vertices=600, per_batch=1000, batches=24)
    scores = tide.communities(tide.read(stream.events).graph(model, every="1h", samples=32))
    table = scores.to_pandas().merge(stream.truth.to_pandas(), on="vertex")
    overlap = pd.crosstab(table["label"], table["community"])
    assert overlap.max(axis=0).sum() / len(table) > 0.97
    assert overlap.max(axis=1).sum() / len(table) > 0.97
    assert table["mean"].mean() > 0.9


@MODELS
@pytest.mark.parametrize("shape", [nx.star_graph(6), nx.path_graph(5)], ids=["star", "path"])
def test_symmetric_graphs_end_with_the_same_answer_each_time(model, shape):
    first, *others = (tide.communities(graph_of(shape.edges, model)).to_pandas() for _ in range(3))
    assert all(first.equals(other) for other in others)
    assert first["label"].nunique() == (1 if len(shape) == 7 else 2)


def test_a_vertex_between_two_cliques_is_the_one_in_doubt():
    rows = [(a + shift, b + shift, 5) for a, b in nx.complete_graph(6).edges for shift in (0, 10)]
    rows += [(99, other, 4) for other in (0, 1, 2, 10, 11, 12)] + [(3, 0, 5), (14, 13, 5), (15, 13, 5), (12, 13, 5)]
    graph = tide.read(pd.DataFrame(rows, columns=["src", "dst", "time"])).graph(tide.Decay(0.7), every=1)
    table = tide.communities(graph).to_pandas().set_index("vertex")
    doubtful, sure = table.loc[99], table.drop(99)
    assert 0.4 < doubtful["low"] < doubtful["high"] < 0.9
    assert (sure["mean"] == 1).all()
    assert sure["label"].to_dict() == {vertex: 0 if vertex < 10 else 13 for vertex in sure.index}


def test_modularity_is_networkx_s_and_as_good_as_its_louvain():
    graph = tide.read(random_events(weighted=True), weight="weight").graph(tide.Window(5), every=1)
    scores, lane = tide.communities(graph), nx.MultiGraph(list(oracles.lanes(graph)[0].edges(data=True)))
    quality = nx.community.modularity(lane, scores.to_pandas().groupby("label")["vertex"].agg(set))
    assert scores.summary.set_index("measure")["mean"]["communities.modularity"] == pytest.approx(quality)
    assert quality > 0.95 * nx.community.modularity(lane, nx.community.louvain_communities(lane, seed=0))


@pytest.mark.parametrize("algorithm", [tide.communities, lambda g, **seed: tide.betweenness(g, pivots=4, **seed)])
def test_only_the_seed_changes_a_seeded_result(algorithm):
    frame = random_events(text=True, weighted=True, vertices=200)
    frame["weight"] /= 3
    events, shuffled = (tide.read(rows, weight="weight") for rows in (frame, frame.sample(frac=1, random_state=0)))
    table = algorithm(events.graph(every=1, samples=32)).to_pandas()
    assert table.equals(algorithm(shuffled.graph(every=1, samples=32)).to_pandas())
    assert not table.equals(algorithm(events.graph(every=1, samples=32), seed=1).to_pandas())
    history = algorithm(events.history(tide.Window(5), every=1)).to_pandas()
    alone = algorithm(shuffled.graph(tide.Window(5), every=1, at=7)).to_pandas()
    assert history[history.pop("time") == 7].reset_index(drop=True).equals(alone)


def test_under_an_exact_model_seeds_are_different_runs_and_confidence_shows_it():
    ring = graph_of(nx.cycle_graph(60).edges, tide.Snapshot())  # which may be cut anywhere
    tables = [tide.communities(ring, seed=seed).to_pandas() for seed in range(5)]
    assert len({frozenset(table.groupby("label")["vertex"].agg(frozenset)) for table in tables}) == 5
    assert all(table["mean"].mean() < 0.9 and (table["low"] < table["high"]).all() for table in tables)
    cliques = graph_of(nx.ring_of_cliques(4, 6).edges, tide.Snapshot())
    assert (tide.communities(cliques).to_pandas()["mean"] == 1).all()


def test_intervals_cover_what_many_more_samples_give():
    events = tide.read(random_events(events=1500, vertices=300))
    many = tide.communities(events.graph(every=1, samples=1024, seed=99)).to_pandas().set_index("vertex")["mean"]
    covered, counts = [], []
    for seed in range(8):
        scores = tide.communities(events.graph(every=1, seed=seed))
        table = scores.to_pandas().set_index("vertex")
        covered += many.reindex(table.index, fill_value=0).between(table["low"], table["high"]).tolist()
        counts.append(scores.summary.set_index("measure").loc["communities.consensus"])
    assert sum(covered) / len(covered) >= 0.93
    counts = pd.DataFrame(counts)
    assert counts["mean"].nunique() > 1
    assert ((counts["low"] <= counts["mean"].mean()) & (counts["mean"].mean() <= counts["high"])).sum() >= 7
