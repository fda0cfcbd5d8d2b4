"""A result at a time depends on the events before it, the settings and the seed, and on nothing else."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.engines.comparing import assert_same_tables, on_cluster
from tests.store.feeds import table
from tests.streams import random_events
from tide.catalog.names import BUILT_IN

AT = 8
MODELS = [tide.Decay(0.6), tide.Window(3), tide.Snapshot()]


def stream(seed):
    """With a burst between two bots before the time that is asked about, and a larger one after it."""
    events = random_events(seed, events=300, vertices=25, text=True, weighted=True)
    events.loc[0, ["src", "time"]] = "v1", 0
    bursts = [{"src": ["x", "y"] * n, "dst": ["y", "x"] * n, "time": t, "weight": 9.0} for t, n in ((5, 9), (9, 200))]
    return pd.concat([events, *map(pd.DataFrame, bursts)], ignore_index=True)


def job_of(name, model):
    own = {"sources": "v1"} if name in ("distance", "spread") else {}
    own |= {"refine": {"of": "katz", "max_samples": 32}, "top_probability": {"of": "degree"}}.get(name, {})
    return tide.Job(1, model, name, {f"{name}.{option}": value for option, value in own.items()}, samples=16)


def by_every_route(frame, job, folder, spark=None):
    """The table at one time, as each way of getting there gives it."""

    def read(rows, **options):
        return tide.read(rows, weight="weight", **options)

    def analysed(view):
        (scores,) = tide.analyze(view, job.analyze, job.options).values()
        found = scores.to_pandas()
        return found[found.pop("time") == AT] if "time" in found else found

    def published(**options):
        rows = table(options["out"], job.analyze).query("time == @AT")
        return rows.drop(columns=["time", "model"])

    common, times = {"every": 1, "samples": 16}, frame["time"]
    clusters = [on_cluster(read(frame))] if spark is None else [read(frame, spark=spark)]
    yield analysed(read(frame[times < AT]).graph(job.models, at=AT, **common))
    for plan in ("set", "block"):
        yield analysed(clusters[0].history(job.models, start=AT - 1, end=AT + 2, plan=plan, **common))
    if spark is None:
        yield analysed(read(frame).graph(job.models, at=AT, **common))
        yield analysed(read(frame).history(job.models, **common))
        graph = read(frame[times < 6]).graph(job.models, **common)
        tide.analyze(graph, job.analyze, job.options)
        yield analysed(graph.advance(read(frame[times >= 6]), at=AT))
    scheduled = {"state": folder / "state", "out": folder / "scheduled"}
    for number, part in enumerate([times < 6, times.between(6, AT - 1), times >= AT]):
        replace(job, **scheduled).run(frame[part], weight="weight", batch_id=number, spark=spark)
    yield published(**scheduled)
    replace(job, out=scheduled["out"], start=AT, end=AT + 1).run(frame, weight="weight", spark=spark)
    yield published(**scheduled)


def assert_all_alike(tables):
    first, *others = tables
    assert len(first) > 10
    for other in others:
        assert_same_tables(first, other)


@pytest.mark.parametrize("name", BUILT_IN)
@settings(max_examples=3)
@given(seed=st.integers(0, 999), model=st.sampled_from(MODELS))
def test_every_route_gives_the_same_table(tmp_path_factory, name, seed, model):
    assert_all_alike(by_every_route(stream(seed), job_of(name, model), tmp_path_factory.mktemp("job")))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("seed", range(3))
def test_default_katz_under_each_model(tmp_path, model, seed):
    assert_all_alike(by_every_route(stream(seed), job_of("katz", model), tmp_path))


@pytest.mark.services
def test_default_katz_on_spark(tmp_path, spark):
    assert_all_alike(by_every_route(stream(0), job_of("katz", MODELS[0]), tmp_path, spark))


def alpha_of(scores):
    return scores.summary.query("measure == 'katz.alpha'").set_index("time")["mean"]


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)], ids=repr)
@pytest.mark.parametrize("events", [60, 3000])
def test_alpha_follows_the_radius_and_the_mean_weight_of_the_expected_graph(model, undirected, events):
    frame = random_events(1, events, vertices=200, weighted=True)
    ages = 11 - frame["time"]
    chance = 0.7**ages if isinstance(model, tide.Decay) else 1.0 * (ages < 3)
    matrix = np.zeros((200, 200))
    np.add.at(matrix, (frame["src"], frame["dst"]), chance * frame["weight"])
    matrix += undirected * (matrix.T - np.diag(matrix.diagonal()))
    expected = min(
        0.1 / np.average(frame["weight"], weights=chance), 0.4 / np.abs(np.linalg.eigvals(matrix)).max(initial=1e-9)
    )
    graph = tide.read(frame, weight="weight", undirected=undirected).graph(model, every=1)
    assert alpha_of(tide.katz(graph))[12] == pytest.approx(expected, rel=0.06)


def test_two_bots_leave_other_scores_in_interactions_and_are_forgotten():
    frame = random_events(events=4000, vertices=2000, batches=40)
    bots = pd.DataFrame({"src": [9001, 9002] * 200, "dst": [9002, 9001] * 200, "time": 5})
    calm, loud = (tide.katz(tide.read(rows).history(every=1)) for rows in (frame, pd.concat([frame, bots])))
    degrees = tide.degree(calm.view).to_pandas().set_index(["time", "vertex"])["mean"]
    calm_scores, loud_scores = (
        s.to_pandas().set_index(["time", "vertex"])["mean"][degrees.index] for s in (calm, loud)
    )
    assert (loud_scores >= degrees * 0.999 - 0.01).all() and (loud_scores <= calm_scores * 1.001 + 0.01).all()
    assert alpha_of(loud)[6] == pytest.approx(0.4 / 200, rel=1e-3)
    assert (alpha_of(loud).pct_change().loc[7:].abs() < 0.3).all()
    pd.testing.assert_series_equal(alpha_of(loud).loc[30:], alpha_of(calm).loc[30:], rtol=1e-6)


def test_a_sample_that_would_nearly_diverge_halves_its_own_alpha():
    """Each loop is there half the time, so alpha is 0.1. A sample with k of them scores k / (1 - k alpha)."""
    graph = tide.read({"src": [0] * 8, "dst": [0] * 8, "time": [0] * 8}).graph(
        tide.Decay(0.5), every=1, at=2, samples=1024
    )
    loops = tide.degree(graph).samples().loc[0]
    assert (loops == 8).any()
    np.testing.assert_allclose(
        tide.katz(graph).samples().loc[0], loops / (1 - loops * np.where(loops > 7, 0.05, 0.1)), 2e-4
    )
