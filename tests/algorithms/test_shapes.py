"""Graphs on which the short cuts of the lane kernels do not apply, and the labels of components."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.algorithms import oracles
from tests.streams import random_events


def table(scores):
    return scores.to_pandas().set_index("vertex").sort_index()


@pytest.mark.parametrize("weighted", [False, True])
def test_a_long_chain_takes_no_step_for_each_link(weighted):
    ids = np.random.default_rng(0).permutation(100_000)
    chain = {"src": ids[:-1], "dst": ids[1:], "time": 0 * ids[1:], "weight": np.full(len(ids) - 1, 0.5)}
    graph = tide.read(chain, weight="weight").graph(every=1, samples=16)
    found = table(tide.distance(graph, ids[0], weight=weighted))["mean"][ids]
    np.testing.assert_array_equal(found, np.arange(len(ids)) * (0.5 if weighted else 1))
    assert (table(tide.components(graph))["mean"] == 1).all()


def test_distances_on_a_grid_whose_samples_differ():
    rng = np.random.default_rng(1)
    edges = pd.DataFrame(nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 150)).edges, columns=["src", "dst"])
    edges = edges.assign(time=rng.integers(0, 3, len(edges)), weight=rng.integers(0, 5, len(edges)) / 3)
    graph = tide.read(edges, weight="weight", undirected=True).graph(tide.Decay(0.93), every=1, samples=16)
    for weight in (False, True):
        found = tide.distance(graph, 0, weight=weight).samples()
        for index, lane in enumerate(oracles.lanes(graph)):
            assert found[index].dropna().to_dict() == pytest.approx(oracles.distance(lane, [0], weight=weight))


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(-2, 14), st.integers(-2, 14)), min_size=1, max_size=25))
def test_components_are_labelled_by_their_least_id(edges):
    graph = tide.read(pd.DataFrame(edges, columns=["src", "dst"]).assign(time=0)).graph(tide.Snapshot(), every=1)
    for algorithm, oracle in ((tide.components, oracles.weak), (tide.strong_components, oracles.strong)):
        scores, groups = algorithm(graph), oracle(nx.DiGraph(edges))
        assert table(scores)["label"].to_dict() == {vertex: min(group) for group in groups for vertex in group}
        assert set(table(scores).query("mean == 1").index) == set(oracles.giant(groups))
        summary = scores.summary.set_index("measure")["mean"]
        assert summary[[f"{scores.name}.count", f"{scores.name}.giant"]].tolist() == [
            len(groups),
            max(map(len, groups)),
        ]


@pytest.mark.parametrize(("sizes", "wanted"), [((3000, 3001), [0, 1]), ((40, 40), [0.5, 0.5])])
def test_hits_tells_near_rivals_apart_and_shares_a_tie(sizes, wanted):
    stars = {"src": np.arange(2, sum(sizes) + 2), "dst": np.repeat([0, 1], sizes), "time": [0] * sum(sizes)}
    found = table(tide.hits(tide.read(stars).graph(tide.Snapshot(), every=1)))["mean"]
    assert found[[0, 1]].tolist() == pytest.approx(wanted, abs=1e-8)


def test_hits_converges_on_a_long_path():
    path = tide.read({"src": range(999), "dst": range(1, 1000), "time": [0] * 999}, undirected=True)
    wanted = np.sin(np.pi * np.arange(1, 1001) / 1001)
    found = table(tide.hits(path.graph(tide.Snapshot(), every=1)))["mean"]
    np.testing.assert_allclose(found, wanted / wanted.sum(), atol=1e-7)


WEIGHED = pytest.mark.parametrize(
    "algorithm",
    [tide.hits, tide.communities, lambda graph, **options: tide.distance(graph, 7, **options)],
    ids=["hits", "communities", "distance"],
)


@WEIGHED
def test_a_negative_weight_is_refused_unless_weights_are_left_out(algorithm):
    events = tide.read({"src": [7, 8], "dst": [8, 9], "time": [0, 0], "w": [1, -2]}, weight="w")
    with pytest.raises(tide.InputError, match="not negative"):
        algorithm(events.graph(every=1))
    assert len(table(algorithm(events.graph(every=1), weight=False))) == 3


@WEIGHED
@pytest.mark.parametrize("unit", [2.0**-200, 2.0**200])
def test_the_unit_of_the_weights_does_not_matter(algorithm, unit):
    frame = random_events(weighted=True)
    frame.loc[::5, "weight"] = 0
    streams = (tide.read(frame.assign(weight=frame["weight"] * by), weight="weight") for by in (1, unit))
    plain, scaled = (algorithm(events.graph(tide.Window(4), every=1)) for events in streams)
    factor = unit if plain.name == "distance" else 1
    np.testing.assert_allclose(table(scaled)["mean"], table(plain)["mean"] * factor)
    assert table(scaled).filter(["rank", "label"]).equals(table(plain).filter(["rank", "label"]))
