"""`_repr_html_` and `plot()`, without a kernel."""

import json

import pandas as pd
import pytest

import tide
from tests.report.pages import HOSTILE, mentions, story, text_of


def rows(chart):
    """All the data of a chart, which is checked against Vega-Lite's schema and must be strict JSON."""
    spec = json.loads(json.dumps(chart.to_dict(), allow_nan=False))
    return pd.concat(map(pd.DataFrame, spec["datasets"].values()), ignore_index=True)


@pytest.fixture(scope="module")
def events():
    return tide.read(story())


def test_summaries(events):
    history = events.history(tide.Window(2), every=1)
    assert f"{len(story()):,} directed events among 129 vertices Time: 0 to 12" in text_of(events._repr_html_())
    assert "History of 13 times Time: 1 to 13 (the last batch is incomplete)" in text_of(history._repr_html_())
    assert text_of(history[0]._repr_html_()).endswith("Model: window 2, batches of 1, exact Edges: 120")
    assert "1burst120 2comet80" in text_of(tide.degree(history)._repr_html_())
    sampled = text_of(tide.katz(events.graph(every=1), alpha=0.01)._repr_html_())
    assert "alpha: 0.01" in sampled
    assert "simulation error" in sampled


def test_intervals_are_shown_just_where_there_are_any(events):
    random = tide.spread(events.graph(tide.Snapshot(), every=1), "fan0", probability=0.1)
    exact = tide.expected_degree(events.graph(every=1))
    for scores, wanted in ((random, True), (exact, False)):
        assert ("simulation error" in scores._repr_html_()) == wanted
        assert ("simulation error" in scores.plot().to_json()) == wanted


def test_summaries_of_nothing(events):
    assert text_of(events.subgraph(["nobody"])._repr_html_()) == "0 directed events"
    empty = tide.degree(events.graph(tide.Window(1), every=1, at=50))
    assert "Degree" in empty._repr_html_()
    assert empty.plot().to_dict()["title"]["text"] == "Degree"


def test_hostile_ids_stay_text():
    events = tide.read(mentions({vertex: [2, 1] for vertex in HOSTILE}))
    scores = tide.degree(events.history(every=1))
    for html in (events._repr_html_(), scores._repr_html_()):
        assert HOSTILE[0] in text_of(html)
        assert "<script" not in html
        assert "<img" not in html
    plain = tide.degree(tide.read(story()).history(every=1)).plot().to_html()
    assert scores.plot().to_html().count("</script") == plain.count("</script")


def test_a_graphs_plot_has_its_top_rows(events):
    scores = tide.degree(events.graph(every=1))
    columns = ["vertex", "mean", "low", "high"]
    assert rows(scores.plot(top=3))[columns].values.tolist() == scores.top(3)[columns].values.tolist()


def test_a_historys_plot_follows_vertices_from_before_they_led(events):
    scores = tide.degree(events.history(tide.Window(1), every=1))
    comet = rows(scores.plot(top=2)).query("vertex == 'comet'")
    assert comet["mean"].tolist() == [0] * 6 + [40] * 7
    assert rows(scores.plot(vertices="fading", y="rank"))["rank"].dropna().tolist() == [1] * 6


def test_plots_use_display_names_and_keep_namesakes_apart(events):
    people = pd.DataFrame({"id": ["comet", "steady0", "steady1"], "name": ["Halley", "Sam", "Sam"]})
    chart = tide.degree(events.with_attributes(people).graph(every=1)).plot(top=4)
    assert rows(chart)["vertex"].tolist() == ["Halley", "burst", "Sam (steady0)", "Sam (steady1)"]


def test_components_plot_their_measures(events):
    scores = tide.components(events.history(every=1))
    assert set(rows(scores.plot())["measure"]) == {"components.count", "components.giant"}
    wanted = scores.summary.query("measure == 'components.giant'")["mean"]
    assert rows(scores.plot(measure="giant"))["mean"].tolist() == wanted.tolist()


def test_unreached_vertices_have_no_distance_in_a_plot(events):
    scores = tide.distance(events.history(every=1), sources="fan39")
    assert rows(scores.plot(vertices=["comet"]))["mean"].isna().tolist() == [True] * 6 + [False] * 7


def test_a_history_plots_its_events_and_edges():
    history = tide.read(mentions({"a": [3, 5, 2]})).history(tide.Snapshot(), every=1)
    assert rows(history.plot())["count"].tolist() == [3, 5, 2, 3, 8, 10]


def test_times_are_drawn_in_the_zone_of_the_events():
    frame = pd.DataFrame({"src": "a", "dst": "b", "time": pd.to_datetime(["2026-01-01T10:30Z", "2026-01-01T11:30Z"])})
    drawn = rows(tide.read(frame, timezone="Asia/Tokyo").history(every="1h").plot())
    assert pd.Timestamp(drawn["time"][0], unit="ms") == pd.Timestamp("2026-01-01T20:00")


@pytest.mark.parametrize(
    ("decay", "options", "age", "chance"),
    [
        (tide.Decay(0.5), {}, 2, 0.25),
        (tide.Decay(0.5), {"every": "10min"}, 20, 0.25),
        (tide.Decay(half_life="3d"), {}, 6, 0.25),
        (tide.Decay(half_life="3d"), {"every": "12h"}, 72, 0.5),
        (tide.Decay(power=1), {"batches": 9}, 9, 0.1),
        (tide.Decay(lambda age: 1.0), {}, 100, 1),
    ],
)
def test_a_decay_plots_its_chance(decay, options, age, chance):
    assert rows(decay.plot(**options)).query("abs(age - @age) < 1e-9")["chance"].item() == pytest.approx(chance)


@pytest.mark.parametrize("options", [{"y": "size"}, {"top": 0}, {"measure": "girth"}])
def test_bad_plot_options_are_refused(events, options):
    with pytest.raises(tide.InputError):
        tide.degree(events.graph(every=1)).plot(**options)
