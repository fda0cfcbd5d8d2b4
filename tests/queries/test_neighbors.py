from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.queries.cases import graphs, networks, records, vertices_of
from tests.streams import random_events

options = st.fixed_dictionaries(
    {"direction": st.sampled_from(["in", "out", "both"]), "kinds": st.sampled_from([None, ["x"], ["x", "y"]])}
)


def reach(samples, vertex, hops):
    return [nx.single_source_shortest_path_length(sample, vertex, hops) for sample in samples]


def least(found, neighbor):
    return min(each[neighbor] for each in found if neighbor in each)


@settings(max_examples=30)
@given(graphs(), st.integers(1, 4), options)
def test_neighbors_are_those_of_networkx_in_each_sample(graph, hops, options):
    samples, vertices, expected = networks(graph, **options)[1:], vertices_of(graph), []
    for vertex in vertices:
        found = reach(samples, vertex, hops)
        near = set().union(*found) - {vertex}
        rows = [(vertex, n, least(found, n), sum(n in each for each in found) / len(samples)) for n in near]
        expected += sorted(rows, key=lambda row: (row[2], -row[3], row[1]))
    assert records(tide.neighbors(graph, vertices, hops, **options)) == expected


@settings(max_examples=20)
@given(graphs(), st.integers(1, 2), options)
def test_shared_neighbors_are_near_both_in_one_sample(graph, hops, options):
    samples, vertices = networks(graph, **options)[1:], vertices_of(graph)
    first, expected = vertices[0], []
    mine = reach(samples, first, hops)
    for other in vertices:
        theirs = reach(samples, other, hops)
        for n in set(vertices) - {first, other}:
            if count := sum(n in a and n in b for a, b in zip(mine, theirs, strict=True)):
                expected.append((first, other, n, least(mine, n), least(theirs, n), count / len(samples)))
    assert sorted(records(tide.neighbors(graph, first, hops, shared_with=vertices, **options))) == sorted(expected)


def test_threads_may_ask_one_graph_at_once():
    graph = tide.read(random_events(events=3000, vertices=300)).graph(every=1)
    vertices = vertices_of(graph)[:60]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda vertex: tide.neighbors(graph, vertex, 3), vertices))
    pd.testing.assert_frame_equal(pd.concat(found, ignore_index=True), tide.neighbors(graph, vertices, 3))


def test_a_walk_that_outgrows_its_space_starts_again(monkeypatch):
    events = tide.read(random_events())
    expected = tide.neighbors(events.graph(every=1), [1, 2], 2, shared_with=7)
    monkeypatch.setattr("tide.queries.walk._FIRST_ROOM", 2)
    pd.testing.assert_frame_equal(tide.neighbors(events.graph(every=1), [1, 2], 2, shared_with=7), expected)


def test_attributes_are_joined_without_hiding_a_column():
    names = {"id": ["b"], "name": ["Bea"], "hops": [7]}
    events = tide.read({"src": ["a", "a"], "dst": ["b", "c"], "time": [1, 1]}, attributes=names)
    found = tide.neighbors(events.graph(every=1), "a")
    assert list(found.columns) == ["vertex", "neighbor", "hops", "share", "name", "neighbor_hops"]
    assert records(found) == [("a", "b", 1, 1.0, "Bea", 7), ("a", "c", 1, 1.0, None, None)]


@pytest.mark.parametrize("given", [[], pd.DataFrame({"vertex": []})])
def test_no_vertices_give_an_empty_table(given):
    graph = tide.read(random_events()).graph(every=1)
    for found in tide.neighbors(graph, given), tide.path(graph, given, 1), tide.feed(graph, given):
        assert found.empty and "share" in found
    assert tide.katz(graph).explain(given).empty
