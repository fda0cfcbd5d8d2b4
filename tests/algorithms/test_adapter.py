"""Users' functions over the samples, and samples in other libraries."""

import math
import os
import threading
import traceback
from typing import NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tide
from tests.algorithms import oracles
from tests.streams import random_events
from tide.engines import processes
from tide.engines.threads import cores


@pytest.fixture(scope="module")
def graph():
    return tide.read(random_events(text=True, events=200)).graph(tide.Decay(0.6), every=1, samples=32)


def measure(scores, name):
    return scores.summary.set_index("measure").loc[name]


@pytest.mark.parametrize("undirected", [False, True])
def test_a_sample_is_the_same_graph_in_every_library(undirected):
    frame = random_events(text=True, weighted=True)
    frame.loc[::7, "weight"] = 0
    graph = tide.read(frame, weight="weight", undirected=undirected).graph(every=1, samples=32)
    sample, lane = graph.sample(19), oracles.lanes(graph)[19]
    matrix = nx.to_numpy_array(lane, sorted(lane))
    assert sample.vertices == sorted(lane)
    np.testing.assert_allclose(sample.to_scipy().toarray(), matrix)
    assert sample.to_scipy().nnz == nx.DiGraph(lane.to_directed()).number_of_edges()
    for simple in (False, True):
        ours, theirs = sample.to_networkx(simple=simple), sample.to_networkit(simple=simple)
        np.testing.assert_allclose(nx.to_numpy_array(ours), matrix)
        assert ours.number_of_edges() == theirs.numberOfEdges() == len(set(lane.edges()) if simple else lane.edges())
        assert [theirs.weightedDegree(i) for i in range(len(lane))] == pytest.approx(matrix.sum(axis=1))


@pytest.mark.parametrize(
    ("library", "function"),
    [
        ("networkx", lambda g: g.in_degree),
        ("networkx", lambda g: {vertex: count for vertex, count in g.in_degree if count}),
        ("networkx", lambda g: pd.Series(dict(g.in_degree))[::-1]),
        ("networkx", lambda g: (count for _, count in g.in_degree)),
        ("scipy", lambda matrix: matrix.sum(axis=0)),
        ("networkit", lambda g: [g.degreeIn(i) for i in g.iterNodes()]),
        ("networkit", lambda g: {i: g.degreeIn(i) for i in g.iterNodes()}),
    ],
)
def test_every_form_of_answer_gives_the_same_estimates(graph, library, function):
    ours, theirs = tide.map_samples(graph, function, library=library), tide.degree(graph).samples()
    pd.testing.assert_frame_equal(ours.samples(), theirs)
    np.testing.assert_allclose(ours.to_pandas()["mean"], theirs.mean(axis=1))


def test_a_set_is_the_probability_of_membership(graph):
    scores = tide.map_samples(graph, lambda g: set(oracles.giant(oracles.weak(g))), name="giant")
    assert scores.name == "giant"
    assert scores.to_pandas()["mean"].equals(tide.components(graph).to_pandas()["mean"])


def test_missing_values_can_be_left_out_of_the_mean(graph):
    ours = tide.map_samples(graph, lambda g: oracles.distance(g, ["v7"]), missing=math.nan).to_pandas()
    both = ours.merge(tide.distance(graph, "v7").to_pandas(), on="vertex")
    np.testing.assert_allclose(both[["mean_x", "defined"]], both[["mean_y", "reached"]])


def test_numbers_about_the_whole_graph_go_to_the_summary(graph):
    class Size(NamedTuple):
        nodes: int
        edges: int

    lanes = oracles.lanes(graph)
    density = measure(tide.map_samples(graph, nx.density), "density.value")
    assert density["mean"] == pytest.approx(np.mean([nx.density(lane) for lane in lanes]))
    assert density["low"] < density["mean"] < density["high"]
    sizes = tide.map_samples(graph, lambda g: Size(len(g), g.size()), name="size")
    assert measure(sizes, "size.edges")["mean"] == np.mean([lane.size() for lane in lanes])
    with pytest.raises(tide.InputError, match="see its summary"):
        sizes.top()


def test_a_function_that_fails_on_an_empty_sample_is_left_out_there():
    graph = tide.read({"src": [1], "dst": [2], "time": [0]}).graph(tide.Decay(0.5), every=1, at=2)
    assert measure(tide.map_samples(graph, nx.is_weakly_connected), "is_weakly_connected.value")["mean"] == 1
    assert measure(tide.map_samples(graph, nx.number_of_edges), "number_of_edges.value")["mean"] == 0.5


@pytest.mark.parametrize("answer", [None, "text", [1, 2], {"density": 0.5}, [{"v0"}], np.eye(3)], ids=repr)
def test_an_answer_that_is_not_understood_is_refused(graph, answer):
    with pytest.raises(tide.InputError, match=r"must return|no vertex"):
        tide.map_samples(graph, lambda _: answer)


@pytest.mark.parametrize("patience", [math.inf, -1], ids=["threads", "processes"])
def test_work_moves_to_processes_and_exceptions_keep_their_traceback(graph, monkeypatch, patience):
    monkeypatch.setattr(processes, "_PATIENCE", patience)
    here, lock = os.getpid(), threading.Lock()

    def broken(sample):
        return 1 / (len(sample) - len(sample))

    away = tide.map_samples(graph, lambda _: os.getpid() != here, name="away")
    assert measure(away, "away.value")["mean"] == (patience < 0 and cores() > 1)
    assert measure(tide.map_samples(graph, lambda _: lock.locked()), "function.value")["mean"] == 0
    with pytest.raises(ZeroDivisionError) as caught:
        tide.map_samples(graph, broken)
    assert "1 / (len(sample) - len(sample))" in "".join(traceback.format_exception(caught.value))
