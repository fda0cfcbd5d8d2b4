"""Graphs on which scores commonly go wrong."""

import itertools
import re

import numpy as np
import pytest

import tide
from tests.streams import random_events

COMPLETE = list(itertools.permutations(range(20), 2))


def snapshot(pairs, copies=1, **columns):
    src, dst = np.repeat(np.array(pairs), copies, axis=0).T
    events = tide.read(
        {"src": src, "dst": dst, "time": np.zeros(len(src), int), **columns}, weight=next(iter(columns), None)
    )
    return events.graph(tide.Snapshot(), every=1)


def means(scores):
    return scores.to_pandas().set_index("vertex")["mean"].sort_index()


def alphas(scores):
    return scores.summary.query("measure == 'katz.alpha'")["mean"].unique().tolist()


def test_katz_on_a_complete_graph():
    scores = tide.katz(snapshot(COMPLETE))
    assert alphas(scores) == [pytest.approx(0.4 / 19)]
    assert means(scores).to_numpy() == pytest.approx(19 / 0.6, rel=1e-4)


@pytest.mark.parametrize("alpha", [0.1, 1 / 19, 1e30])
def test_too_large_an_alpha_is_refused_with_one_that_works(alpha):
    with pytest.raises(tide.ConvergenceError) as refusal:
        tide.katz(snapshot(COMPLETE), alpha=alpha)
    named = float(re.search(r"katz\.alpha=(\S+)", str(refusal.value))[1])
    assert means(tide.katz(snapshot(COMPLETE), alpha=named))[0] == pytest.approx(1 / (1 - 19 * named) - 1, rel=1e-4)


@pytest.mark.parametrize("rate", [0.9, 0.995])
def test_an_alpha_near_the_limit_is_still_within_tol(rate):
    assert means(tide.katz(snapshot(COMPLETE), alpha=rate / 19)).to_numpy() == pytest.approx(
        rate / (1 - rate), rel=1e-4
    )


def test_katz_on_a_heavy_cycle():
    scores = tide.katz(snapshot([(0, 1), (1, 0)], 5000))
    (alpha,) = alphas(scores)
    assert 0.25 <= 5000 * alpha <= 0.5
    assert means(scores).to_numpy() == pytest.approx(5000 / (1 - 5000 * alpha), rel=1e-4)


def test_katz_on_a_heavy_path_is_finite_and_right():
    scores = tide.katz(snapshot([(i, i + 1) for i in range(59)], 100))
    exact = (np.cumsum((100 * alphas(scores)[0]) ** np.arange(60.0)) - 1) / alphas(scores)[0]
    assert np.isfinite(means(scores)).all()
    assert means(scores).to_numpy() == pytest.approx(exact, rel=1e-4, abs=1e-4 * exact.mean())


def test_katz_on_a_short_path():
    assert means(tide.katz(snapshot([(0, 1), (1, 2)]), alpha=0.5)).tolist() == [0, 0.5, 0.75]


def test_pagerank_is_as_accurate_on_three_million_vertices():
    firsts = np.arange(0, 3_000_000, 3)
    pairs = np.concatenate([np.c_[firsts, firsts + 1], np.c_[firsts + 1, firsts + 2], np.c_[firsts + 2, firsts + 1]])
    cycle = (1 + 2 * 0.85) / (1 - 0.85**2)
    exact = np.array([1, cycle, 1 + 0.85 * cycle])
    found = means(tide.pagerank(snapshot(pairs))).to_numpy().reshape(-1, 3)
    assert np.abs(found * 1e6 / (exact / exact.sum()) - 1).max() <= 1e-4


def test_a_hub_of_twenty_million_edges():
    edges, senders = 20_000_001, 1000
    src = np.arange(edges, dtype=np.int32) % senders + 1
    events = tide.read({"src": src, "dst": np.zeros(edges, np.int32), "time": np.arange(edges)})
    found = tide.analyze(events.graph(tide.Snapshot(), every=edges), "degree,katz,pagerank", {"katz.alpha": 0.1})
    assert means(found["degree"])[0] == edges
    assert means(found["katz"])[0] == pytest.approx(0.1 * edges, rel=1e-4)
    assert means(found["pagerank"])[0] == pytest.approx((1 + 0.85 * senders) / (1 + 1.85 * senders), rel=1e-4)


@pytest.mark.parametrize("algorithm", [tide.katz, tide.pagerank])
def test_a_vertex_that_leaves_and_returns(algorithm):
    events = tide.read({"src": [1, 2, 3, 4, 3, 1], "dst": [2, 1, 4, 3, 1, 4], "time": [0, 0, 50, 50, 51, 51]})
    warm = algorithm(events.history(tide.Decay(0.3), every=1)).to_pandas().query("time == 52").set_index("vertex")
    cold = means(algorithm(events.graph(tide.Decay(0.3), every=1)))
    assert warm["mean"].sort_index().to_numpy() == pytest.approx(cold.to_numpy(), rel=2e-4, abs=1e-6)


def test_only_the_degrees_take_negative_weights():
    graph = snapshot([(0, 1), (2, 1)], weight=[2.0, -5.0])
    assert means(tide.degree(graph))[1] == means(tide.expected_degree(graph))[1] == -3
    assert means(tide.katz(graph, weight=False))[1] == pytest.approx(2)
    for algorithm in (tide.katz, tide.pagerank):
        with pytest.raises(tide.InputError, match="row"):
            algorithm(graph)


def test_weights_of_any_unit_and_senders_of_nothing():
    pairs, weights = [(0, 1), (1, 2), (2, 0), (3, 0), (4, 0)], np.array([5e22, 3e21, 1, 0, 1e-30])
    katz = [means(tide.katz(snapshot(pairs, weight=weights * unit))).to_numpy() / unit for unit in (1, 1e-18, 1e70)]
    assert katz[0] == pytest.approx(katz[1], rel=1e-5) and katz[0] == pytest.approx(katz[2], rel=1e-5)
    like = snapshot([(0, 1), (1, 2), (2, 0), (3, 3), (4, 0)], weight=[1.0, 1, 1, 0, 1])
    expected = means(tide.pagerank(like)).to_numpy()
    assert means(tide.pagerank(snapshot(pairs, weight=weights))).to_numpy() == pytest.approx(expected, rel=2e-4)


def test_ethereum_by_value(data):
    graph = tide.read(data / "transactions_03300000_03399999_small.csv.gz", weight="value").graph(every="1h")
    found = tide.analyze(graph, ["katz", "pagerank"])
    assert np.isfinite(found["katz"].to_pandas()[["mean", "stderr", "high"]].to_numpy()).all()
    assert means(found["pagerank"]).sum() == pytest.approx(1, rel=1e-5)


def test_an_empty_window_gives_empty_tables():
    graph = tide.read(random_events()).graph(tide.Window(2), every=1, at=100)
    for scores in tide.analyze(graph, "degree,expected_degree,katz,pagerank").values():
        assert scores.to_pandas().empty
    assert graph.edges.empty


def test_one_event_and_none_yet():
    events = tide.read({"src": ["a"], "dst": ["b"], "time": [5]})
    assert means(tide.degree(events.graph(every=1))).to_dict() == {"a": 0, "b": 1}
    assert all(s.to_pandas().empty for s in tide.analyze(events.graph(every=1, at=5), "degree,katz,pagerank").values())


def test_ties_rank_by_vertex():
    table = tide.degree(snapshot([(10, 9), (9, 10), (2, 100), (100, 2)])).to_pandas()
    assert table[["vertex", "rank"]].values.tolist() == [[2, 1], [9, 2], [10, 3], [100, 4]]


@pytest.mark.parametrize("copies", [5, 10, 40, 640])
def test_alpha_is_the_same_cold_and_warm(copies):
    graph = snapshot([(0, 1), (1, 0), (2, 0)], copies)
    assert alphas(tide.katz(graph)) == alphas(tide.katz(graph.advance(at=2))) == [pytest.approx(0.4 / copies, rel=1e-5)]


def test_hits_converges_on_a_long_undirected_chain(monkeypatch):
    monkeypatch.setattr("tide.algorithms.hits._BASIS", 100_000)
    size = 1500
    events = tide.read({"src": range(size - 1), "dst": range(1, size), "time": [0] * (size - 1)}, undirected=True)
    found = tide.hits(events.graph(tide.Snapshot(), every=1)).to_pandas().sort_values("vertex")["mean"]
    wave = np.sin(np.pi * np.arange(1, size + 1) / (size + 1))
    np.testing.assert_allclose(found, wave / wave.sum(), atol=1e-4 / size)


def test_hits_stops_where_rounding_keeps_the_residual_from_falling():
    """On a large graph, or with a small tol, the residual that is asked for lies below the rounding of long sums."""
    from scipy.sparse.linalg import svds

    rng = np.random.default_rng(3)
    src, dst = (20_000 * rng.random((2, 200_000)) ** 4).astype(int)
    graph = tide.read({"src": src, "dst": dst, "time": src * 0}).graph(tide.Snapshot(), every=1)
    scores = tide.hits(graph, tol=1e-9)
    exact = np.abs(svds(graph.to_scipy().astype(float), 1, tol=0, rng=0)[2][0])
    found = scores.to_pandas().set_index("vertex")["mean"][graph.vertices]
    np.testing.assert_allclose(found, exact / exact.sum(), rtol=1e-7, atol=1e-7 / len(exact))
    assert scores.summary.set_index("measure")["mean"]["hits.iterations"] <= 12
