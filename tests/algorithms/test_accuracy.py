"""Katz and PageRank are within `tol` in every lane, warm or cold, and intervals cover what they should."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import diags_array

import tide
from tests.streams import random_events
from tide.algorithms.pagerank import PageRank
from tide.engines import threads
from tide.graph import warm
from tide.graph.bulk import BulkSet
from tide.programs import receivers, starting
from tide.programs.sparse import SparseSweeps

SANREMO = "sanremo/Sanremo2016_final-activity.txt.gz"


def converged(matrix, name, alpha):
    """The scores of one sample, by more float64 steps than they can need."""
    out = matrix.sum(axis=1)
    share = diags_array(np.divide(0.85, out, out=np.zeros(len(out)), where=out > 0))
    step, scores = (alpha * matrix.T if name == "katz" else matrix.T @ share).tocsr(), np.ones(len(out))
    for _ in range(220):
        scores = 1 + step @ scores
    return scores - 1 if name == "katz" else scores / scores.sum()


def worst_error(graph, scores, lanes):
    found, errors = scores.samples(), []
    for lane in lanes:
        sample = graph.sample(lane)
        alpha = None
        if scores.name == "katz":
            alpha = scores.algorithm.run(BulkSet.of(graph.aggregate, lane // 16), None).measures["alpha"][lane % 16]
        exact = converged(sample.to_scipy(), scores.name, alpha)
        exact /= alpha if alpha and scores.algorithm.alpha is None else 1
        errors.append(np.max(np.abs(found[lane][sample.vertices] - exact) / np.maximum(exact, exact.mean())))
        assert (found[lane].drop(sample.vertices) == 0).all()
    return max(errors)


def iterations(scores):
    return scores.summary.set_index("measure")["mean"][f"{scores.name}.iterations"]


@pytest.mark.parametrize("algorithm", [tide.katz, tide.pagerank])
@pytest.mark.parametrize(
    ("weighted", "undirected", "tol"),
    [(False, False, 1e-4), (True, False, 1e-4), (True, True, 1e-2), (False, True, 1e-9)],
)
def test_every_lane_is_within_tol_cold_and_warm(algorithm, weighted, undirected, tol):
    frame = random_events(3, 900, 300, weighted=weighted)
    options = {"undirected": undirected, "weight": "weight" if weighted else None}
    graph = tide.read(frame[frame.time < 11], **options).graph(every=1, samples=32)
    assert worst_error(graph, algorithm(graph, tol=tol), range(32)) <= tol
    graph = graph.advance(tide.read(frame[frame.time == 11], **options))
    assert graph.inherited
    assert worst_error(graph, algorithm(graph, tol=tol), range(32)) <= tol


@pytest.mark.parametrize(
    ("name", "every"), [(SANREMO, "1h"), ("sx-mathoverflow.txt.gz", "1w"), ("CollegeMsg.txt.gz", "1d")]
)
def test_real_data_is_within_tol(data, name, every):
    history = tide.read(data / name).history(every=every, samples=16)
    graph = history[5]
    for time in history.times[6:8]:
        for scores in tide.analyze(graph, ["katz", "pagerank"]).values():
            assert worst_error(graph, scores, [0, 9]) <= 1e-4
        graph = graph.advance(at=time)


@pytest.mark.parametrize("algorithm", [tide.katz, tide.pagerank])
@pytest.mark.parametrize("halved", [False, True])
def test_a_warm_start_saves_steps_unasked(algorithm, halved, monkeypatch):
    monkeypatch.setattr(warm, "_LARGE", 0 if halved else warm._LARGE)
    events = tide.read(random_events(1, 20_000, 100), undirected=True)
    graph = events.graph(tide.Decay(0.999), every=1)
    algorithm(graph)
    later, cold = graph.advance(at=13), events.graph(tide.Decay(0.999), every=1, at=13)
    assert iterations(algorithm(later)) < iterations(algorithm(cold))
    assert worst_error(later, algorithm(later), [5]) <= 1e-4


@pytest.mark.parametrize("ring", [False, True])
def test_a_long_chain_takes_few_steps_and_is_within_tol(ring):
    src = np.random.default_rng(0).integers(0, 3000, 60_000)
    frame = pd.DataFrame({"src": src, "dst": (src + 1) % (3000 if ring else 3001), "time": np.arange(60_000) // 3000})
    graph = tide.read(frame).graph(every=1, samples=16)
    for scores in tide.analyze(graph, ["katz", "pagerank"]).values():
        assert worst_error(graph, scores, [0, 15]) <= 1e-4
    assert iterations(scores) <= 10


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("tol", [1e-4, 4e-5, 1e-10])
def test_hubs_in_closed_cycles_settle_within_tol(weight, tol):
    """Only the cycles go on moving, so their other edges are folded into constants."""
    fans, hubs = np.arange(10, 60_010), np.arange(6)
    frame = pd.DataFrame({"src": np.append(fans, hubs), "dst": np.append(fans % 5, [1, 0, 3, 4, 2, 5]), "time": 0})
    graph = tide.read(frame.assign(weight=1 + frame.index % 3), weight=weight).graph(tide.Snapshot(), every=1)
    scores = tide.pagerank(graph, tol=tol)
    assert worst_error(graph, scores, [0]) <= tol
    assert iterations(scores) <= 8


def test_asking_twice_gives_the_same_answer():
    graph = tide.read(random_events()).graph(every=1)
    pd.testing.assert_frame_equal(tide.pagerank(graph).to_pandas(), tide.pagerank(graph).to_pandas(), check_exact=True)


def coverage(estimated, truth):
    estimated = estimated.to_pandas().set_index("vertex")
    truth = truth.to_pandas().set_index("vertex")["mean"].reindex(estimated.index, fill_value=0)
    return ((estimated["low"] <= truth) & (truth <= estimated["high"])).mean()


@pytest.mark.parametrize(
    ("name", "every"), [(None, "1h"), (SANREMO, "10min"), ("sx-mathoverflow.txt.gz", "1w"), ("CollegeMsg.txt.gz", "1d")]
)
def test_intervals_cover(request, name, every):
    events = tide.read(request.getfixturevalue("data") / name if name else tide.simulate(5000, 500).events)
    truths = tide.analyze(events.graph(every=every, samples=2048, seed=1), ["katz", "pagerank"])
    for samples in (16, 32, 96):
        graph = events.graph(every=every, samples=samples)
        shares = [
            coverage(tide.katz(graph), truths["katz"]),
            coverage(tide.pagerank(graph), truths["pagerank"]),
        ]
        assert min(shares) >= 0.93


def test_standard_errors_are_not_needlessly_large():
    graph = tide.read(tide.simulate().events).graph(every="1h")
    top = tide.map_samples(graph, lambda matrix: matrix.sum(axis=0), library="scipy").top(200).set_index("vertex")
    errors = top["mean"] - tide.expected_degree(graph).to_pandas().set_index("vertex")["mean"][top.index]
    assert 0.7 < np.sqrt((errors**2).mean() / (top["stderr"] ** 2).mean()) < 1.3


@pytest.mark.parametrize("algorithm", [tide.katz, tide.pagerank])
def test_a_set_that_is_shared_among_threads_is_within_tol_and_repeatable(algorithm, monkeypatch):
    monkeypatch.setattr(starting, "WORTH_SHARING", 0)
    algorithm = partial(algorithm, alpha=0.002) if algorithm is tide.katz else algorithm
    graph, cores = tide.read(random_events(5, 3000, 700)).graph(every=1, samples=16), threads.allowed.set(3)
    try:
        assert (
            type(starting.iterate(BulkSet.of(graph.aggregate), tide.pagerank(graph).algorithm)).__name__
            == "SharedSweeps"
        )
        assert worst_error(graph, algorithm(graph), range(16)) <= 1e-4
        assert algorithm(graph).to_arrow() == algorithm(graph).to_arrow()
    finally:
        threads.allowed.reset(cores)


def test_vertices_that_receive_nothing_rest_and_chains_are_visited_in_order():
    fans = tide.read({"src": range(1, 100), "dst": [0] * 99, "time": [0] * 99}).graph(tide.Snapshot(), every=1)
    chain = tide.read({"src": range(999), "dst": range(1, 1000), "time": [0] * 999}).graph(tide.Snapshot(), every=1)
    assert isinstance(starting.iterate(BulkSet.of(fans.aggregate), PageRank()), SparseSweeps)
    assert fans.aggregate.along_chains("in") is None
    assert sorted(chain.aggregate.along_chains("in")) == list(range(1000))


def fans_and_cycles(weighted):
    """Most vertices only send. The hubs that they send to are in small closed cycles, in which ranks settle slowly."""
    rng = np.random.default_rng(11)
    hubs = rng.integers(0, 12, 300)
    fans = pd.DataFrame({"src": rng.integers(100, 1500, 4000), "dst": rng.zipf(1.5, 4000) % 60})
    frame = pd.concat([fans, pd.DataFrame({"src": hubs, "dst": hubs ^ 1})], ignore_index=True)
    frame["time"] = rng.integers(0, 12, len(frame))
    return frame.assign(weight=rng.integers(1, 40, len(frame)) / 8) if weighted else frame


@pytest.mark.parametrize("algorithm", [tide.katz, partial(tide.katz, alpha=0.004), tide.pagerank])
@pytest.mark.parametrize(("weighted", "tol"), [(False, 1e-4), (True, 1e-4), (True, 1e-9)])
def test_leaving_out_senders_keeps_every_lane_within_tol(algorithm, weighted, tol):
    frame, weight = fans_and_cycles(weighted), "weight" if weighted else None
    graph = tide.read(frame[frame.time < 11], weight=weight).graph(every=1, samples=16)
    assert isinstance(receivers.receiving(BulkSet.of(graph.aggregate)), receivers.ReceivingSet)
    assert worst_error(graph, algorithm(graph, tol=tol), range(16)) <= tol
    graph = graph.advance(tide.read(frame[frame.time == 11], weight=weight))
    assert worst_error(graph, algorithm(graph, tol=tol), range(16)) <= tol


@pytest.mark.parametrize("weighted", [False, True])
def test_leaving_out_senders_changes_neither_the_mean_of_katz_nor_its_error(weighted, monkeypatch):
    """Under a steep decay many vertices that receive in the expected graph do so in no sample."""
    events = tide.read(fans_and_cycles(weighted), weight="weight" if weighted else None)

    def scores():
        found = tide.katz(events.graph(tide.Decay(0.4), every=1, samples=32), tol=1e-9)
        return found.to_pandas().sort_values("vertex")[["mean", "stderr"]]

    part = scores()
    monkeypatch.setattr(receivers, "_WORTH_IT", 0)
    np.testing.assert_allclose(part, scores(), rtol=1e-5, atol=1e-5)
