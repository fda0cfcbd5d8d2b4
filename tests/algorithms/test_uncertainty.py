"""Intervals of partial and pivoted results, rank uncertainty, and accuracy on demand."""

import numpy as np
import pytest

import tide
from tests.algorithms import oracles
from tests.streams import random_events


@pytest.fixture(scope="module")
def events():
    return tide.read(random_events())


def table(scores):
    return scores.to_pandas().set_index("vertex")


def summary(scores):
    return scores.summary.set_index("measure")["mean"]


def coverage(tables, truth):
    rows = [found.dropna() for found in tables]
    return np.mean(np.concatenate([truth[t.index].between(t["low"], t["high"]) for t in rows]))


@pytest.mark.parametrize(
    "algorithm",
    [tide.components, tide.core, tide.triangles, tide.betweenness, tide.katz, lambda graph: tide.distance(graph, 7)],
)
def test_intervals_cover_what_many_samples_give(events, algorithm):
    truth = table(algorithm(events.graph(tide.Decay(0.7), every=1, samples=4096, seed=99)))["mean"]
    widths = []
    for samples in (16, 32, 48, 96):
        graphs = (events.graph(tide.Decay(0.7), every=1, samples=samples, seed=seed) for seed in range(15))
        tables = [table(algorithm(graph)) for graph in graphs]
        assert coverage(tables, truth) > 0.93
        widths.append(np.mean([(found["high"] - found["low"]).mean() for found in tables]))
    assert widths == sorted(widths, reverse=True)


def test_betweenness_from_pivots_is_unbiased_and_says_its_error_under_an_exact_model():
    rng = np.random.default_rng(0)
    edges = {"src": rng.integers(0, 200, 900), "dst": rng.integers(0, 200, 900), "time": [0] * 900}
    graph = tide.read(edges).graph(tide.Snapshot(), every=1)
    truth = table(tide.betweenness(graph))["mean"]
    tables = [table(tide.betweenness(graph, pivots=100, seed=seed)) for seed in range(20)]
    assert np.mean([found["mean"].sum() for found in tables]) == pytest.approx(truth.sum(), rel=0.02)
    assert coverage(tables, truth) > 0.93
    counts = table(tide.betweenness(graph, normalized=False))["mean"].to_dict()
    assert counts == pytest.approx(
        oracles.nx.betweenness_centrality(oracles.nx.DiGraph(oracles.lanes(graph)[0]), normalized=False)
    )


def test_equal_counts_tie_exactly_and_rank_by_vertex(events):
    found = tide.core(tide.read(random_events(vertices=300)).graph(every=1, samples=112)).to_pandas()
    keys = list(zip(-np.rint(found["mean"] * 112), found["vertex"], strict=True))
    assert keys == sorted(keys)


def test_top_probability_fills_k_places_and_follows_the_order_of_the_scores(events):
    graph = events.graph(every=1)
    assert table(tide.top_probability(tide.katz(graph), k=5))["mean"].sum() == pytest.approx(5)
    assert table(tide.top_probability(tide.distance(graph, 0), k=1))["mean"].nlargest(1).to_dict() == {0: 1}
    with pytest.raises(tide.InputError, match="communities does not give"):
        tide.top_probability(graph, tide.communities)


@pytest.mark.parametrize("algorithm", [tide.components, tide.core])
def test_refining_meets_the_error_with_the_samples_that_a_larger_graph_has(events, algorithm):
    scores = tide.refine(events.graph(every=1, samples=16), algorithm, error=0.02, k=8)
    used, found = int(summary(scores)["refine.samples"]), table(scores)
    assert 16 < used < 1024
    assert (found["high"] <= 1.02 * found["mean"])[:8].all()
    wanted = table(algorithm(events.graph(every=1, samples=used))).loc[found.index]
    np.testing.assert_allclose(found[["mean", "low", "high"]], wanted[["mean", "low", "high"]])


def test_refining_an_exact_mean_takes_no_more_samples(events):
    graph = events.graph(every=1, samples=16)
    scores = tide.refine(graph, tide.degree, error=1e-9)
    assert summary(scores)[["refine.samples", "refine.met"]].tolist() == [16, 1]
    assert table(scores).equals(table(tide.degree(graph)))


def test_refining_analyses_no_sample_twice_and_says_when_the_cap_stops_it(events, caplog):
    seen = []

    def counted(sample):
        seen.append(1)
        return sample.in_degree

    scores = tide.refine(events.graph(every=1, samples=16), counted, error=1e-6, max_samples=80)
    assert summary(scores)[["refine.samples", "refine.met"]].tolist() == [80, 0]
    assert len(seen) == 80
    assert "raise refine.max_samples" in caplog.text


@pytest.mark.parametrize("model", [tide.Decay(0.95), tide.Window(6)], ids=repr)
@pytest.mark.parametrize("wrapper", [tide.refine, tide.top_probability])
def test_katz_inside_another_has_the_alpha_of_each_time(events, model, wrapper):
    history = events.history(model, every=1, samples=16)
    scores = wrapper(history, tide.katz, k=2)
    alphas = summary(scores)[f"{scores.name}.alpha"]
    assert len(alphas) == len(history)
    assert alphas.tolist() == pytest.approx(summary(tide.katz(history))["katz.alpha"].tolist(), rel=0.02)
    assert alphas.iloc[-1] < alphas.iloc[0]
