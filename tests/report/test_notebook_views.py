"""`_repr_html_` and `plot()`, without a kernel."""

import json

import altair as alt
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


def test_an_exact_measure_shows_no_rounding_error(events):
    assert "alpha: 0.1 Katz" in text_of(tide.katz(events.graph(every=1), alpha=0.1)._repr_html_())


def test_equal_scores_share_a_rank():
    scores = tide.degree(tide.read(mentions({"a": [2], "b": [2], "c": [1]})).graph(tide.Snapshot(), every=1))
    assert "=1a2 =1b2 3c1" in text_of(scores._repr_html_())


def test_refine_names_its_algorithm_and_its_samples(events):
    scores = tide.refine(events.graph(every=1, samples=16), tide.pagerank, error=1e-9, max_samples=48)
    for shown in (text_of(scores._repr_html_()), scores.plot().to_json()):
        assert "PageRank (refine" in shown and "48 samples" in shown and "16 samples" not in shown


@pytest.fixture(scope="module")
def cliques():
    """Three cliques, of 9, 6 and 4 members."""
    sizes = {"a": 9, "b": 6, "c": 4}
    pairs = [(f"{name}{i}", f"{name}{j}") for name, size in sizes.items() for i in range(size) for j in range(i)]
    frame = pd.DataFrame([*pairs, ("a1", "b1"), ("b2", "c1")], columns=["src", "dst"]).assign(time=0)
    people = pd.DataFrame({"id": ["a0", "b0", "c0"], "team": ["red", "red", "blue"], "age": [20.5, 30, None]})
    return tide.read(frame, attributes=people)


def test_communities_show_their_sizes_and_members(cliques):
    scores = tide.communities(cliques.graph(every=1))
    assert "a19a1, a0, a2, a3, a4, a5, … b16b1, b0, b2, b3, b4, b5 c14c1, c0, c2, c3" in text_of(scores._repr_html_())
    assert rows(scores.plot()).values.tolist() == [["a1", 9], ["b1", 6], ["c1", 4]]


def dots(chart):
    return rows(chart).dropna(subset="area").set_index("vertex")


def test_a_picture_draws_communities_together_in_one_colour(cliques):
    drawn = dots(cliques.graph(every=1).plot())
    groups = drawn.groupby(drawn.index.str[0])
    assert len(drawn) == 19 and groups["color"].nunique().tolist() == [1, 1, 1] and drawn["color"].nunique() == 3
    points = (drawn["x"] + 1j * drawn["y"]).to_numpy()
    centres = (groups["x"].mean() + 1j * groups["y"].mean()).to_numpy()
    assert abs(points[:, None] - centres).argmin(axis=1).tolist() == groups.ngroup().tolist()
    assert len(dots(cliques.graph(every=1).plot(top=5))) == 5


def test_a_picture_is_coloured_by_an_attribute_or_by_scores(cliques):
    graph = cliques.graph(every=1)
    assert dots(graph.plot(color="team"))["color"].dropna().to_dict() == {"a0": "red", "b0": "red", "c0": "blue"}
    assert dots(graph.plot(color="age"))["color"].dropna().to_dict() == {"a0": 20.5, "b0": 30}
    assert dots(graph.plot(color=tide.degree(graph)))["color"]["a0"] == 8
    assert dots(graph.plot(color=tide.communities(graph)))["color"]["c3"] == "c1"
    for options in ({"color": "shoe"}, {"color": 3}, {"top": 0}, {"top": 10_000}):
        with pytest.raises(tide.InputError):
            graph.plot(**options)


def test_events_plot_their_network_and_their_volume():
    chart = tide.read(mentions({"a": [3, 5, 2]})).plot()
    assert len(dots(chart)) == 6
    assert rows(chart)["count"].dropna().tolist() == [3, 5, 2]


@pytest.mark.parametrize(("ends", "at", "count"), [("aa", 1, 1), ("ab", 1, 2), ("ab", 9, 0)])
def test_pictures_of_next_to_nothing(ends, at, count):
    graph = tide.read({"src": [ends[0]], "dst": [ends[1]], "time": [0]}).graph(tide.Window(1), every=1, at=at)
    assert graph.plot()._repr_mimebundle_()["image/svg+xml"].count('aria-roledescription="circle"') == count


def test_only_tides_charts_are_drawn_in_python_and_only_by_default(events):
    chart = tide.degree(events.graph(every=1)).plot()
    own = alt.Chart(pd.DataFrame({"x": [1]})).mark_tick().encode(x="x")
    assert list(chart._repr_mimebundle_()) == list((own & chart)._repr_mimebundle_()) == ["image/svg+xml"]
    assert list(own._repr_mimebundle_()) == list(chart.interactive()._repr_mimebundle_()) == ["text/html"]
    with alt.renderers.enable("html"):
        assert list(tide.degree(events.graph(every=1)).plot()._repr_mimebundle_()) == ["text/html"]


def test_the_bottom_is_the_end_of_the_table():
    frame = pd.DataFrame({"src": "x", "dst": list("abcab"), "time": [0, 0, 0, 1, 1], "rating": [-5, 2, -1, 9, -9]})
    events = tide.read(frame, weight="rating")
    bottom = tide.degree(events.history(tide.Snapshot(), every=1)).bottom(2)
    assert bottom[["time", "vertex", "mean"]].values.tolist() == [
        [1, "a", -5],
        [1, "c", -1],
        [2, "b", -7],
        [2, "c", -1],
    ]
    reached = tide.distance(tide.read(frame).graph(tide.Snapshot(), every=1), sources="a").bottom()
    assert reached["vertex"].tolist() == ["a"]
    (scores,) = tide.Job(every=1, analyze="degree", keep=1).run(frame).scores.values()
    with pytest.raises(tide.InputError, match="only their top rows"):
        scores["degree"].bottom()
