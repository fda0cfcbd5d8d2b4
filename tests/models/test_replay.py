"""Every model against a plain replay, on random streams of additions and deletions."""

import math
from collections import Counter, defaultdict

import networkx as nx
import numpy as np
import pytest

import tide
from tests.models.replay import random_changes, surviving, table_of
from tests.streams import edge_rows

EVERY = 2


def by_age(chance):
    return lambda when, time: chance((time - 1) // EVERY - when // EVERY)


# Each model, with the chance that the graph at `time` holds an event of the time `when`.
MODELS = {
    tide.Snapshot(): lambda when, time: 1,
    tide.Window(1): lambda when, time: when >= time - 1,
    tide.Window(5): lambda when, time: when >= time - 5,
    tide.Decay(0.7): by_age(lambda age: 0.7**age),
    tide.Decay(half_life=5): by_age(lambda age: 0.5 ** (age * EVERY / 5)),
    tide.Decay(power=1.5): by_age(lambda age: (1 + age) ** -1.5),
    tide.Decay([1, 1, 0.3]): by_age(lambda age: [1, 1, 0.3, 0][min(age, 3)]),
    tide.Decay(lambda age: max(0, 0.9 - age / 8)): by_age(lambda age: max(0, 0.9 - age / 8)),
}
each_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: model.label)


def read(rows, directed):
    return tide.read(table_of(rows), undirected=not directed)


def check_edges(graph, rows, directed):
    """Only surviving events are held, each in as many of the 16 lanes as its chance says, rounded up or down."""
    edges = graph.edges
    lanes, held = graph.samples, defaultdict(list)
    for src, dst, when, mask in zip(*(edges[name] for name in ("src", "dst", "time", "mask")), strict=True):
        held[src, dst, when].append(int.from_bytes(mask, "little").bit_count())
    alive = Counter(event for event in surviving(rows, graph.time, directed) if event[1] is not None)
    assert held.keys() <= alive.keys()
    for event, copies in alive.items():
        share = lanes * MODELS[graph.model](event[2], graph.time)
        counts = held[event] + [0] * (copies - len(held[event]))
        assert len(counts) == copies and set(counts) <= {math.floor(share), math.ceil(share)}, event


def check_degrees(table, model, time, rows, directed):
    expected = Counter()
    for src, dst, when in surviving(rows, time, directed):
        if chance := MODELS[model](when, time):
            expected.update({src: chance * (dst is not None and not directed)})
            expected.update({} if dst is None else {dst: chance})
    found = {row["vertex"]: row["mean"] for row in table}
    assert found == pytest.approx({vertex: expected[vertex] for vertex in found})
    certain = {
        v for *ends, when in surviving(rows, time, directed) if MODELS[model](when, time) >= 1 / 16 for v in ends
    }
    assert certain - {None} <= found.keys() <= expected.keys()


@each_model
@pytest.mark.parametrize("seed", range(6))
def test_a_stream_that_is_shuffled_and_split_agrees_at_every_time(model, seed):
    rows, directed, rng = random_changes(seed), seed % 2 == 0, np.random.default_rng(seed)
    cuts = dict(zip(rng.choice(range(-4, 16), 5, replace=False), range(5), strict=True))
    stops = [*sorted(rng.choice(range(2, len(rows)), 4, replace=False)), len(rows)]
    graph, known = read(rows[:1], directed).graph(model, every=EVERY, at=-5, samples=16, seed=seed), 1
    for time in range(-4, 26):
        stop = stops.pop(0) if time in cuts else known
        graph = graph.advance(read(rows[known:stop], directed) if stop > known else None, at=time)
        known = stop
        check_edges(graph, rows[:known], directed)
        check_degrees(tide.expected_degree(graph).to_arrow().to_pylist(), model, time, rows[:known], directed)
        if time % 9 == 7:
            at_once = read(rows[:known][::-1], directed).graph(model, every=EVERY, at=time, samples=16, seed=seed)
            assert edge_rows(graph) == edge_rows(at_once)
    assert known == len(rows)


@each_model
@pytest.mark.parametrize("seed", range(6))
def test_a_history_agrees_at_every_time(model, seed):
    rows, directed = random_changes(seed, count=150, vertices=12, span=70), seed % 2 == 0
    history = read(rows, directed).history(model, every=EVERY, samples=16)
    scores = tide.expected_degree(history)
    table, summary = scores.to_arrow().to_pylist(), scores.summary.set_index(["measure", "time"])["mean"]
    for time in history.times:
        check_degrees([row for row in table if row["time"] == time], model, time, rows, directed)
        assert summary["events", time] == sum(row[2] < time for row in rows)
    check_edges(history[seed], rows, directed)
    assert summary["edges", history.times[seed]] == len(history[seed].edges)


@pytest.mark.parametrize("model", [tide.Snapshot(), tide.Window(5)], ids=repr)
@pytest.mark.parametrize("directed", [True, False])
def test_pagerank_of_each_time_is_that_of_the_replayed_graph(model, directed):
    rows = [row for row in random_changes(7, count=200, vertices=12, span=50) if row[0] != row[1]]
    for time, table in tide.pagerank(read(rows, directed).history(model, every=EVERY)).to_pandas().groupby("time"):
        graph = nx.MultiDiGraph() if directed else nx.MultiGraph()
        for src, dst, when in surviving(rows, time, directed):
            if MODELS[model](when, time):
                graph.add_node(src) if dst is None else graph.add_edge(src, dst)
        expected = nx.pagerank(graph, tol=1e-8, max_iter=500)
        assert table.set_index("vertex")["mean"].to_dict() == pytest.approx(expected, rel=1e-4, abs=1e-4 / len(graph))


def test_a_deletion_changes_no_other_event_s_samples():
    rows = random_changes(3, count=200)
    whole, added = (read(part, True).graph(every=EVERY, at=9) for part in (rows, [r for r in rows if "add" in r[3]]))
    alive = set(surviving(rows, 9))
    assert edge_rows(whole) == [edge for edge in edge_rows(added) if edge[:3] in alive] != edge_rows(added)


@each_model
@pytest.mark.parametrize("seed", range(4))
def test_a_range_reports_just_the_times_with_news(model, seed):
    rows = random_changes(seed, count=14, span=70)
    events, (start, end) = read(rows, True), ((None, 90), (9, 51))[seed % 2]

    def state(time):
        aggregate = events.graph(model, every=EVERY, at=time, samples=16).aggregate
        return [(held.rows.tolist(), aggregate.sampling.masks(held, 0).tolist()) for held in aggregate.held]

    busy = {(row[2] // EVERY + 1) * EVERY for row in rows}
    times = range(min(busy) if start is None else start + 1, end + 1, EVERY)
    expected = [time for time in times if time in busy or state(time) != state(time - EVERY)]
    assert events.history(model, every=EVERY, start=start, end=end, samples=16).times == expected
