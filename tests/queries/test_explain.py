import gc
import weakref
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.queries.cases import events_of, graphs, records, vertices_of
from tests.streams import random_events

EVERYTHING = ["source", "kind", "age"]
ALL_HELD = [tide.Decay(0.7), tide.Window(3), tide.Snapshot()]  # every event is then in some sample


def arcs(graph, lane, direction="in"):
    """(sender, receiver, event) for the events of one sample. Both ways, a self-loop comes once."""
    ways = {"in": (1,), "out": (-1,), "both": (1, -1)}[direction if graph.traits.directed else "both"]
    events = [event for event in events_of(graph) if lane is None or lane in event.lanes]
    return [(*ends, event) for event in events for ends in {event[:2][::way] for way in ways}]


def chance(graph, event):
    return graph.model.p ** (graph.time - 1 - event.time) if graph.samples > 1 else 1


def assert_parts(scores, expected):
    """`expected` maps (vertex, source, kind, age) to a part."""
    found = scores.explain(vertices_of(scores.view), by=EVERYTHING)
    parts = {row[:4]: row[4] for row in records(found)}
    assert parts == pytest.approx(dict(expected), rel=1e-5, abs=1e-7)
    reported = scores.to_pandas().set_index("vertex")["mean"]
    totals = found.groupby("vertex")["part"].sum().reindex(reported.index, fill_value=0)
    np.testing.assert_allclose(totals, reported, rtol=1e-11)


@settings(max_examples=20)
@given(graphs(weighted=True, models=ALL_HELD), st.sampled_from(["in", "out", "both"]), st.booleans())
def test_a_degree_is_its_events(graph, direction, weight):
    expected, twice = Counter(), direction == "both" or not graph.traits.directed
    for source, vertex, event in arcs(graph, None, direction):
        part = chance(graph, event) * event.weight**weight * (1 + (twice and source == vertex))
        expected[vertex, source, event.kind, graph.time - 1 - event.time] += part
    assert_parts(tide.degree(graph, direction=direction, weight=weight), expected)


@settings(max_examples=15)
@given(graphs(models=ALL_HELD), st.sampled_from(["in", "out", "both"]))
def test_a_distinct_degree_counts_each_source_by_its_chance_of_an_edge(graph, direction):
    lanes, events, missing = {}, Counter(), {}
    for source, vertex, event in arcs(graph, None, direction):
        lanes[vertex, source] = lanes.get((vertex, source), set()) | event.lanes
        events[vertex, source] += 1
        missing[vertex, source] = missing.get((vertex, source), 1) * (1 - chance(graph, event))
    scores = tide.degree(graph, direction=direction, distinct=True)
    for vertex, source, part, _, count, share in records(scores.explain(vertices_of(graph))):
        assert part == pytest.approx(1 - missing[vertex, source])
        assert share == len(lanes.pop((vertex, source))) / graph.samples
        assert count == events[vertex, source]
    assert not lanes


@settings(max_examples=15)
@given(graphs(weighted=True, models=ALL_HELD), st.sampled_from(["katz", "pagerank", "personal"]), st.booleans())
def test_katz_and_pagerank_are_what_the_sources_pass_on_in_each_sample(graph, name, weight):
    vertices, expected, every_arc = vertices_of(graph), Counter(), arcs(graph, None)
    mean_passed = Counter()
    for lane in range(graph.samples):
        held, network = [arc for arc in every_arc if lane in arc[2].lanes], nx.MultiDiGraph()
        network.add_weighted_edges_from((source, vertex, event.weight**weight) for source, vertex, event in held)
        nodes, matrix, shares = list(network), nx.to_numpy_array(network), {}
        if name == "katz":
            passed = 0.01 * np.linalg.solve(np.eye(len(nodes)) - 0.01 * matrix.T, np.ones(len(nodes)))
            mean_passed.update({node: (own - 0.01) / graph.samples for node, own in zip(nodes, passed, strict=True)})
            continue
        landing = np.array([name == "pagerank" or node == vertices[0] for node in nodes])
        out = np.where(matrix.any(axis=1), matrix.sum(axis=1), np.inf)
        rank = np.linalg.solve(np.eye(len(nodes)) - 0.85 * (matrix / out[:, None]).T, landing)
        passed = 0.85 * rank / (rank.sum() or 1) / out
        shares = {node: 1 / rank.sum() for node, lands in zip(nodes, landing, strict=True) if lands}
        for source, vertex, event in held:
            part = passed[nodes.index(source)] * event.weight**weight
            expected[vertex, source, event.kind, graph.time - 1 - event.time] += part / graph.samples
        expected.update({(node, None, None, None): jump / graph.samples for node, jump in shares.items()})
    for source, vertex, event in every_arc if name == "katz" else ():
        part = chance(graph, event) * event.weight**weight * (0.01 + mean_passed[source])
        expected[vertex, source, event.kind, graph.time - 1 - event.time] += part
    options = {"katz": {"alpha": 0.01}, "pagerank": {}, "personal": {"sources": vertices[0]}}[name]
    algorithm = tide.katz if name == "katz" else tide.pagerank
    scores = algorithm(graph, weight=weight, tol=1e-8, **options)
    if name == "katz" and graph.samples > 1:  # whose parts are scaled to the mean, which has less noise
        totals, means = Counter(), scores.to_pandas().set_index("vertex")["mean"]
        for key, part in expected.items():
            totals[key[0]] += part
        assert all(total == pytest.approx(means[vertex], rel=0.02) for vertex, total in totals.items())
        expected = {key: part * means[key[0]] / totals[key[0]] for key, part in expected.items()}
    assert_parts(scores, expected)


def test_an_expected_degree_has_the_events_that_no_sample_holds():
    events = tide.read({"src": ["a", "b"], "dst": ["c", "c"], "time": [0, 20], "weight": [2, 3]}, weight="weight")
    found = tide.expected_degree(events.graph(tide.Decay(0.5), every=1)).explain("c", by=["source", "age"])
    assert [row[1:4] for row in records(found)] == [("b", 0, 3), ("a", 20, 2 * 0.5**20)]


@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)], ids=repr)
@pytest.mark.parametrize("algorithm", [tide.katz, tide.pagerank])
def test_parts_add_up_to_what_a_history_reported_at_each_time(model, algorithm):
    scores = algorithm(tide.read(random_events()).history(model, every=2))
    reported = scores.to_pandas().query("vertex == 1")
    for time, mean in zip(reported["time"], reported["mean"], strict=True):
        for by in ("source", "age"):
            found = scores.explain(1, by=by, at=time)
            assert (found["part"].sum(), found["fraction"].sum()) == pytest.approx((mean, 1), rel=1e-12)
    assert scores.explain(1)["part"].sum() == pytest.approx(mean, rel=1e-12)
    with pytest.raises(tide.InputError, match=r"no scores at 99\. The nearest are at 12"):
        scores.explain(1, at=99)


def test_ages_follow_the_calendar():
    times = ["2026-03-28T00:30:00+01:00", "2026-03-29T23:30:00+02:00", "2026-03-30T00:30:00+02:00"]
    events = tide.read(
        {"src": ["a"] * 3, "dst": ["b"] * 3, "time": pd.to_datetime(times, utc=True)}, timezone="Europe/Rome"
    )
    assert tide.degree(events.graph(tide.Snapshot(), every="1d")).explain("b", by="age")["age"].tolist() == [0, 1, 2]


def test_what_is_kept_goes_with_the_scores():
    graph = tide.read(random_events()).graph(every=1)
    tide.katz(graph).explain(1), tide.feed(graph, 1), tide.path(graph, 1, 2)
    gone = weakref.ref(graph.aggregate)
    graph = graph.advance()
    gc.collect()
    assert gone() is None


def test_the_sender_of_a_fifth_of_a_top_sanremo_score_comes_first(data):
    source = data / "sanremo/Sanremo2016_final-activity.txt.gz"
    scores = tide.degree(tide.read(source).graph(tide.Snapshot(), every="1h"))
    largest = scores.explain(scores.top(100)).groupby("vertex").head(1).nlargest(1, "fraction").iloc[0]
    senders = pd.read_csv(source, sep=" ", header=None).set_index(1).loc[largest["vertex"], 0].value_counts(True)
    assert (largest["source"], largest["fraction"]) == (senders.index[0], pytest.approx(senders.iloc[0]))
    assert 0.2 < largest["fraction"] < 0.25
