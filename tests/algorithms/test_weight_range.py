"""Algorithms and queries are right over the whole range of weights, and a weight outside it is refused."""

import numpy as np
import pandas as pd
import pytest

import tide
from tests.algorithms import oracles
from tests.streams import random_events
from tide.events import conversion
from tide.trends.movers import movers

FRAME = random_events(events=300, vertices=30, weighted=True)  # its weights are from 1/8 to 39/8
UNITS = [2.0**-329, 2.0**-133, 2.0**100, 2.0**329]  # near 1e-99, 1e-40, 1e30 and 1e99, and they round nothing
each_unit = pytest.mark.parametrize("unit", UNITS, ids="{:.0e}".format)


class Received(tide.VertexProgram):
    steps = 1

    def message(self, state, vertex):
        return 1.0

    def update(self, state, total, vertex):
        return total


def distance(graph):
    return tide.distance(graph, FRAME["src"].mode()[0])


def received(graph):
    return tide.analyze(graph, [Received()])["received"]


PROPORTIONAL = [tide.degree, tide.expected_degree, tide.katz, distance, received]
SCALE_FREE = [tide.pagerank, tide.hits]


def events_in(unit):
    return tide.read(FRAME.assign(weight=FRAME["weight"] * unit), weight="weight")


def cycle(there, back):
    return {"src": ["a", "b"], "dst": ["b", "a"], "time": [1, 1], "weight": [there, back]}


def means(scores):
    return scores.to_pandas().set_index("vertex")["mean"].sort_index()


@each_unit
@pytest.mark.parametrize("algorithm", PROPORTIONAL + SCALE_FREE)
def test_scores_follow_the_unit_or_ignore_it(algorithm, unit):
    plain, scaled = (means(algorithm(events_in(each).graph(tide.Snapshot(), every=1))) for each in (1, unit))
    np.testing.assert_allclose(scaled / (unit if algorithm in PROPORTIONAL else 1), plain, rtol=2e-4)


@each_unit
@pytest.mark.parametrize("algorithm", [distance, received, *SCALE_FREE])
def test_intervals_have_the_size_of_the_spread_of_the_samples(algorithm, unit):
    scores = algorithm(events_in(unit).graph(tide.Decay(0.7), every=1, samples=16))
    samples, table = scores.samples(), scores.to_pandas().set_index("vertex")
    samples = samples.dropna().loc[lambda lanes: lanes.min(axis=1) < lanes.max(axis=1)]
    table, size = table.loc[samples.index], unit if algorithm in PROPORTIONAL else 1
    assert len(table) > 3
    np.testing.assert_allclose(table["stderr"] / size, (samples / size).sem(axis=1), rtol=1e-4)
    assert ((table["low"] < table["mean"]) & (table["mean"] < table["high"]) & np.isfinite(table["high"])).all()


@each_unit
def test_communities_ignore_the_unit(unit):
    plain, scaled = (tide.communities(events_in(each).graph(tide.Snapshot(), every=1)) for each in (1, unit))
    pd.testing.assert_frame_equal(scaled.to_pandas(), plain.to_pandas())
    pd.testing.assert_frame_equal(scaled.summary, plain.summary)


@each_unit
@pytest.mark.parametrize("algorithm", [tide.degree, tide.katz, tide.pagerank])
def test_the_parts_of_a_score_add_up(algorithm, unit):
    scores = algorithm(events_in(unit).graph(tide.Decay(0.7), every=1, samples=16))
    top = next(scores.top(1).itertuples())
    parts = scores.explain(top.vertex)
    assert parts["part"].sum() / top.mean == pytest.approx(1)
    assert parts["fraction"].sum() == pytest.approx(1)


@each_unit
def test_studies_ignore_the_unit(unit):
    def studied(events):
        history = tide.degree(events.history(tide.Window(4), every=1))
        tuned = tide.tune(events, every=1, models=[tide.Decay(0.5), tide.Window(2)], top=5)
        return movers(history, rising=True)["vertex"].tolist(), repr(tuned)

    assert studied(events_in(unit)) == studied(events_in(1))


def test_both_ends_of_the_range_in_one_graph():
    rows = [("a", "b", 1e100), ("b", "a", 1e-100), ("b", "c", 3e-100), ("c", "a", 1e-40), ("c", "d", 1e30)]
    frame = pd.DataFrame(rows, columns=["src", "dst", "weight"]).assign(time=0)
    graph = tide.read(frame, weight="weight").graph(tide.Snapshot(), every=1)
    wanted = pd.Series(oracles.pagerank(oracles.multigraph(frame.itertuples(), True))).sort_index()
    np.testing.assert_allclose(means(tide.pagerank(graph)), wanted, rtol=1e-4)
    assert means(tide.distance(graph, "b")).tolist() == [1e-100, 0, 3e-100, 1e30]
    assert means(tide.hits(graph)).tolist() == pytest.approx([0, 1, 0, 0])


def test_katz_in_a_window_whose_weights_are_far_below_the_mean():
    events = tide.read({"src": ["a", "a"], "dst": ["b", "b"], "time": [0, 1], "w": [1e30, 1e-40]}, weight="w")
    scores = tide.katz(events.history(tide.Window(1), every=1), alpha=1e-31).to_pandas()
    np.testing.assert_allclose(scores.query("vertex == 'b'")["mean"], [0.1, 1e-71], rtol=1e-4)


def test_a_program_sums_large_negative_weights():
    graph = tide.read(cycle(-1e60, -1e60), weight="weight").graph(tide.Snapshot(), every=1)
    assert means(received(graph)).tolist() == [-1e60, -1e60]


@pytest.mark.parametrize("weight", ["1e-320", "9e-101", "-1e-200", "1.1e100", "1e200", "-1e308"])
def test_a_weight_out_of_range_is_a_bad_row(weight, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where the skipped rows are recorded
    path = tmp_path / "paid.csv"
    path.write_text(f"src,dst,time,amount\na,b,1,0\na,b,1,1e100\nb,a,1,{weight}\nb,a,1,-1e-100\n")
    with pytest.raises(tide.InputError, match=r"paid.csv, line 4 has the weight .*1e-100 to 1e\+100"):
        tide.read(path, weight="amount")
    assert len(tide.read(path, weight="amount", skip_bad_rows=True)) == 3


@pytest.mark.parametrize("weights", [(1e-320, 1e-320), (1e200, 1e200), (1e308, 1), (1, 1e-320)])
def test_a_state_with_weights_out_of_range_is_refused(weights, tmp_path, monkeypatch):
    with monkeypatch.context() as unchecked:
        unchecked.setattr(conversion, "SMALLEST_WEIGHT", 0)
        unchecked.setattr(conversion, "LARGEST_WEIGHT", np.inf)
        unchecked.setattr("tide.plans.running.refuse_extreme_weights", lambda least, most: None)
        tide.Job(every=1, analyze="components", state=tmp_path).run(cycle(*weights), weight="weight")
    with pytest.raises(tide.InputError, match="Start a new state"):
        tide.analyze(tide.open_graph(tmp_path), ["katz", "pagerank"])


@pytest.mark.services
def test_both_ends_of_the_range_by_block(spark):
    events = tide.read(cycle(1e100, 1e-100), weight="weight", spark=spark)
    found = tide.analyze(events.graph(tide.Snapshot(), every=1, plan="block"), [Received(), "pagerank"])
    assert means(found["received"]).tolist() == [1e-100, 1e100]
    assert means(found["pagerank"]).tolist() == pytest.approx([0.5, 0.5], rel=1e-4)
