"""Every algorithm against NetworkX, lane by lane, on graphs with self-loops, parallel edges and empty lanes."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import tide
from tests.algorithms import oracles
from tests.streams import random_events
from tide.catalog.names import BUILT_IN

STREAMS = {
    "text ids": ({"text": True}, {}),
    "weighted": ({"weighted": True, "seed": 1}, {"weight": "weight"}),
    "undirected": ({"text": True, "weighted": True, "seed": 2}, {"weight": "weight", "undirected": True}),
    "sparse": ({"events": 60, "seed": 3}, {}),
}
NAMES = list(oracles.contracts([]))


@cache
def stream(name):
    shape, reading = STREAMS[name]
    frame = random_events(**{"events": 300, "vertices": 30, "batches": 20} | shape)
    frame = frame.assign(time=frame["time"] + 6 * (frame["time"] > 9))  # a gap, in which windows are empty
    sources = frame["src"].value_counts().index[[1, 6]].tolist()
    return frame, tide.read(frame, **reading), oracles.contracts(sources)


@cache
def sampled(name):
    graph = stream(name)[1].graph(tide.Decay(0.8), every=1, samples=32 if name == "sparse" else 16)
    return graph, oracles.lanes(graph)


def assert_matches(found, lane, oracle, missing, tol):
    wanted = pd.Series(oracle(lane) if len(lane) else {}, dtype=float).reindex(found.index, fill_value=missing)
    floor = np.nansum(wanted) / max(1, len(lane))
    np.testing.assert_allclose(found, wanted, rtol=tol, atol=tol * floor + 1e-14)


def test_no_algorithm_lacks_a_contract():
    tested_apart = {"expected_degree", "communities", "spread", "motifs", "refine"}  # no one lane decides these
    assert {name.split()[0] for name in NAMES} >= BUILT_IN.keys() - tested_apart


@pytest.mark.parametrize("shape", STREAMS)
@pytest.mark.parametrize("name", NAMES)
def test_each_sample_matches(name, shape):
    (graph, lanes), (algorithm, *oracle) = sampled(shape), stream(shape)[2][name]
    scores = algorithm(graph)
    samples, table = scores.samples(), scores.to_pandas().set_index("vertex")
    assert set(samples.index) == set().union(*lanes)
    for index, lane in enumerate(lanes):
        assert_matches(samples[index], lane, *oracle)
    noise = 4 * samples.sem(axis=1) + samples.to_numpy().max() / 50 if scores.name in ("degree", "katz") else 0
    gaps = (table["mean"] - samples.mean(axis=1)).abs() - noise  # those two means have less noise than their samples'
    assert (
        table["mean"].isna().equals(gaps[table.index].isna())
        and not (gaps[table.index] > 1e-9 * table["mean"].abs()).any()
    )
    assert not ((table["low"] > table["mean"] + 1e-7) | (table["high"] < table["mean"] - 1e-7)).any()


@pytest.mark.parametrize("shape", ["weighted", "undirected"])
@pytest.mark.parametrize("name", NAMES)
def test_each_window_matches(name, shape):
    frame, events, contracts = stream(shape)
    algorithm, *oracle = contracts[name]
    history = events.history(tide.Window(4), every=1)
    table = algorithm(history).to_pandas()
    assert len(history) > 16
    for time in history.times:
        lane = oracles.multigraph(frame[frame["time"].between(time - 4, time - 1)].itertuples(), events.traits.directed)
        found = table[table["time"] == time].set_index("vertex")
        assert set(found.index) == set(lane)
        assert_matches(found["mean"], lane, *oracle)
        assert (found["stderr"] == 0).all()


@pytest.mark.parametrize("model", [tide.Decay(0.5), tide.Window(2)], ids=repr)
@pytest.mark.parametrize("name", [*NAMES, "communities", "refine"])
def test_an_empty_graph_has_no_rows(name, model):
    _, events, contracts = stream("weighted")
    others = {"communities": tide.communities, "refine": lambda graph: tide.refine(graph, tide.degree)}
    table = (others.get(name) or contracts[name][0])(events.graph(model, every=1, at=500)).to_pandas()
    assert table.empty
    assert list(table.columns[:6]) == ["vertex", "mean", "stderr", "low", "high", "rank"]


@pytest.mark.parametrize("model", [tide.Decay(0.3), tide.Snapshot()], ids=repr)
def test_a_vertex_without_edges_is_a_vertex(model):
    events = tide.read({"src": ["a", "z"], "dst": ["b", None], "time": [0, 0], "op": ["add", "add_vertex"]})
    graph = events.graph(model, every=1)
    for name, (algorithm, *oracle) in oracles.contracts(["a"]).items():
        lane = oracles.nx.MultiDiGraph([("a", "b")])
        lane.add_node("z")
        found = algorithm(graph).to_pandas().set_index("vertex")["mean"]
        assert len(found) == 3, name
        assert_matches(found, lane, *oracle)
    assert tide.communities(graph).to_pandas()["label"].tolist() == ["a", "a", "z"]
