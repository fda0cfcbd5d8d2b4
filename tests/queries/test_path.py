import math
from collections import Counter
from itertools import pairwise, product

import networkx as nx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.queries.cases import graphs, networks, records, vertices_of
from tests.streams import random_events


def check(graph, pairs, **options):
    aggregate, *samples = networks(graph, **options)
    lengths = [dict(nx.all_pairs_shortest_path_length(sample)) for sample in samples]
    found = records(tide.path(graph, pd.DataFrame(pairs), examples=True, **options))

    def likelihood(way):
        return math.prod(sum(sample.has_edge(*edge) for sample in samples) for edge in pairwise(way))

    for source, target in pairs:
        rows = [row[2:6] for row in found if row[:2] == (source, target)]
        distances = [each[source].get(target) for each in lengths]
        counts, places = Counter(distances), {distance: samples[distances.index(distance)] for distance in distances}
        if nx.has_path(aggregate, source, target):
            places[nx.shortest_path_length(aggregate, source, target)] = aggregate
        in_order = sorted(places, key=lambda distance: math.inf if distance is None else distance)
        assert [row[:2] for row in rows] == [(distance, counts[distance] / len(samples)) for distance in in_order]
        for distance, _, way, share in rows:
            if distance is None:
                assert way is None and share is None
                continue
            ways = list(nx.all_shortest_paths(places[distance], source, target))
            assert way in ways
            assert likelihood(way) == pytest.approx(max(map(likelihood, ways)), rel=1e-3)
            assert graph.sampling.sampled or way == min(ways)
            assert share == sum(nx.is_path(sample, way) for sample in samples) / len(samples)


@settings(max_examples=30)
@given(graphs(), st.sampled_from(["in", "out", "both"]), st.sampled_from([None, ["x"]]))
def test_paths_and_distances_are_those_of_networkx(graph, direction, kinds):
    check(graph, list(product(vertices_of(graph), repeat=2)), direction=direction, kinds=kinds)


def test_long_paths_in_a_sparse_graph_from_a_trail_that_must_grow(monkeypatch):
    monkeypatch.setattr("tide.queries.walk._FIRST_ROOM", 2)
    frame = random_events(events=500, vertices=60).assign(dst=lambda f: (f.src + f.index % 7 - 2) % 60)
    graph = tide.read(frame).graph(tide.Decay(0.9), every=1, samples=32)
    check(graph, list(product(vertices_of(graph)[::7], repeat=2)))


def test_the_aggregate_graph_may_have_a_path_that_no_sample_has():
    chain = {"src": range(12), "dst": range(1, 13), "time": [0] * 12}
    graph = tide.read(pd.DataFrame(chain)).graph(tide.Decay(0.25), every=1, at=2)
    assert records(tide.path(graph, 0, 12)) == [
        (0, 12, 12, 0, list(range(13)), 0, False),
        (0, 12, None, 1, None, None, None),
    ]
