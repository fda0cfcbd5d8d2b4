"""Features equal their definitions and the scores of `graph(at=)`, and know nothing of what comes later."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.engines.comparing import on_cluster
from tests.point_in_time.oracle import ALL_MODELS, EVERY, pair_features, pair_labels, stream
from tide.catalog.names import BUILT_IN
from tide.point_in_time import common_neighbors, scores, sums

seeds = st.integers(0, 9999)
DEGREES = ["degree", "out_degree"]
MODELS = {"decay_0.7": tide.Decay(0.7), "window_7": tide.Window(7), "snapshot": tide.Snapshot()}
OPTIONS = {
    "distance": {"distance.sources": "1"},
    "spread": {"spread.sources": "1"},
    "refine": {"refine.of": "katz", "refine.max_samples": 32},
    "top_probability": {"top_probability.of": "degree", "top_probability.k": 3},
}


def read(frame, **options):
    return tide.read(frame, weight="weight", op="op", **options)


def with_other_future(frame, time, seed):
    """The events from `time` on are replaced by others, which come first in the input."""
    future = stream(seed + 1, events=seed % 150)
    future = future.assign(time=time + future["time"] // 4, weight=1000 * future["weight"], dst=future["dst"] * 2)
    return pd.concat([future, frame[frame["time"] < time]])


@settings(max_examples=12)
@given(seed=seeds, text=st.booleans(), directed=st.booleans(), partitioned=st.booleans())
def test_degrees_and_pairs_equal_their_definitions(seed, text, directed, partitioned):
    frame, labels = stream(seed, text), pair_labels(seed, text)
    events = read(frame, undirected=not directed)
    found = tide.features(
        on_cluster(events) if partitioned else events, labels, DEGREES, models=ALL_MODELS, every=EVERY
    )
    expected = pd.concat([labels, pair_features(frame, labels, directed)], axis=1)
    pd.testing.assert_frame_equal(found, expected, check_like=True, rtol=1e-12, atol=0)


@settings(max_examples=8)
@given(seed=seeds, text=st.booleans(), directed=st.booleans())
def test_so_do_those_of_events_that_need_no_log(seed, text, directed):
    frame, labels = stream(seed, text).assign(op="add"), pair_labels(seed, text, count=8)
    events = tide.read(frame.drop(columns="op"), weight="weight", undirected=not directed)
    found = tide.features(events, labels, DEGREES, models=ALL_MODELS, every=EVERY, common_neighbors=False)
    expected = pd.concat([labels, pair_features(frame, labels, directed).filter(regex="^(?!common)")], axis=1)
    pd.testing.assert_frame_equal(found, expected, check_like=True, rtol=1e-12, atol=0)


def test_threads_and_runs_of_wedges_change_nothing(monkeypatch):
    events, labels = read(stream(1, events=2000)), pair_labels(1, count=300)
    expected = tide.features(events, labels, DEGREES, models=ALL_MODELS, every=EVERY)
    monkeypatch.setattr(common_neighbors, "_WEDGES", 1)
    monkeypatch.setattr(sums, "_WORTH_THREADS", 0)
    found = tide.features(events, labels, DEGREES, models=ALL_MODELS, every=EVERY)
    pd.testing.assert_frame_equal(found, expected, check_exact=True)


@settings(max_examples=25)
@given(seed=seeds, time=st.integers(1, 40))
def test_the_future_changes_no_bit_of_a_degree_or_a_pair(seed, time):
    frame, labels = stream(seed), pair_labels(seed, count=60)
    labels.loc[:20, "time"] = time
    one, other = (
        tide.features(read(rows), labels, DEGREES, models=ALL_MODELS, every=EVERY)[labels["time"] <= time]
        for rows in (frame, with_other_future(frame, time, seed))
    )
    pd.testing.assert_frame_equal(one, other, check_exact=True)


@pytest.mark.parametrize("name", BUILT_IN)
@settings(max_examples=3)
@given(seed=seeds, time=st.integers(10, 35), suffix=st.sampled_from(list(MODELS)), partitioned=st.booleans())
def test_each_algorithm_gives_the_scores_of_the_graph_before(name, seed, time, suffix, partitioned):
    frame, model = stream(seed), MODELS[suffix]
    frame.loc[0, ["src", "time", "op"]] = 1, 0, "add"
    labels = pd.DataFrame({"vertex": np.tile(np.arange(14), 4), "time": np.repeat([time, 0, time - 5, time + 9], 14)})
    common = {"every": EVERY, "samples": 16}

    exact = name in ("degree", "expected_degree")
    graph = read(frame[frame["time"] < time]).graph(model, at=time if exact else time // EVERY * EVERY, **common)
    (table,) = tide.analyze(graph, ["expected_degree" if exact else name], OPTIONS.get(name)).values()
    absent = np.nan if name == "distance" else 0
    expected = table.to_pandas().set_index("vertex")["mean"].reindex(range(14), fill_value=absent)
    if exact and suffix.startswith("decay"):  # the graph has no row for a vertex that no sample holds
        expected = expected.where(expected > 0)

    for rows in (frame, with_other_future(frame, time, seed)):
        events = on_cluster(read(rows)) if partitioned else read(rows)
        found = tide.features(events, labels, [name], OPTIONS.get(name), models=model, **common)[f"{name}_{suffix}"]
        listed = expected.notna() if exact else slice(None)
        np.testing.assert_allclose(found[:14][listed], expected[listed], 3e-4, 3e-4 * expected.fillna(0).mean())
        np.testing.assert_array_equal(found[14:28], absent)


@pytest.mark.parametrize("plan", ["set", "block"])
def test_pairs_get_the_scores_of_both_ends(plan):
    events, labels = read(stream(3, text=True)), pair_labels(3, text=True)
    common = {"algorithms": ["pagerank", "core"], "models": list(MODELS.values()), "every": EVERY, "samples": 16}
    found = tide.features(on_cluster(events), labels, plan=plan, **common)
    for end in ("src", "dst"):
        expected = tide.features(events, labels, vertex=end, **common).iloc[:, 3:].add_prefix(f"{end}_")
        assert (expected > 0).any().all()
        pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=5e-4, atol=1e-4)


def test_only_the_times_of_the_labels_are_analysed(monkeypatch):
    asked, run = [], scores.run
    monkeypatch.setattr(
        scores, "run", lambda view, *rest, **more: asked.append(view.moments) or run(view, *rest, **more)
    )
    labels = {"vertex": [1] * 5, "time": [31, 9, 11, 32, 1]}
    tide.features(read(stream(0)), labels, ["degree", "core"], models=tide.Window(7), every=EVERY)
    assert asked == [(9, 30)]


@pytest.mark.parametrize("every", ["1s", "1h", "1d"])
def test_calendar_batches_and_windows_across_a_change_of_clocks(every):
    rng, start = np.random.default_rng(0), pd.Timestamp("2026-03-26", tz="Europe/Rome")
    times = start + pd.to_timedelta(rng.integers(0, 6 * 24, 300), "h")
    events = tide.read({"src": rng.integers(0, 5, 300), "dst": [7] * 300, "time": times}, timezone="Europe/Rome")
    asked = ["2026-03-29 00:00", "2026-03-29 17:30", "2026-03-30 00:00", "2026-03-30 02:00", "2026-04-01 09:00"]
    models = [tide.Decay(half_life="2d"), tide.Window("1d"), tide.Window("5h")]
    found = tide.features(events, {"vertex": [7] * 5, "time": asked}, models=models, every=every)
    expected = [
        [tide.expected_degree(events.graph(model, every=every, at=at)).to_pandas()["mean"].sum() for model in models]
        for at in asked
    ]
    np.testing.assert_allclose(found[["degree_decay_2d", "degree_window_1d", "degree_window_5h"]], expected, 1e-6)


def test_a_heavy_event_leaves_no_rounding_behind():
    rows = {"src": list("abb"), "dst": list("ccc"), "time": [0, 1, 2], "weight": [1e30, 0.25, 0.5], "op": ["add"] * 3}
    frame = pd.concat([pd.DataFrame(rows), pd.DataFrame([["a", "c", 5, 1.0, "delete"]], columns=list(rows))])
    models = [tide.Window(3), tide.Snapshot(), tide.Decay(0.5)]
    found = tide.features(read(frame), {"vertex": ["c", "c"], "time": [4, 6]}, models=models, every=1)
    assert found.iloc[:, 2:].values.tolist() == [[0.75, 1e30, 1.25e29], [0, 0.75, 0.25 / 16 + 0.5 / 8]]


def test_the_options_of_degree():
    events = tide.read({"src": list("aab"), "dst": list("bba"), "time": [0, 1, 3], "w": [2, 3, -7]}, weight="w")

    def degree(**options):
        options = {f"degree.{name}": value for name, value in options.items()}
        found = tide.features(
            events, {"vertex": ["a"], "time": [5]}, "degree", options, models=tide.Snapshot(), every=2
        )
        return found["degree_snapshot"].item()

    assert [degree(), degree(direction="out"), degree(direction="both")] == [-7, 5, -2]
    assert [degree(direction="out", weight=False), degree(direction="out", distinct=True)] == [2, 1]
    with pytest.raises(tide.InputError, match="in, out or both"):
        degree(direction="up")


def test_a_decay_that_cannot_be_tabulated_is_refused():
    events = tide.read({"src": [1], "dst": [2], "time": [0]})
    with pytest.raises(tide.InputError, match="use a longer every="):
        tide.features(events, {"vertex": [2], "time": [10**9]}, models=tide.Decay(power=1), every=1)
    found = tide.features(events, {"vertex": [2], "time": [10**15 + 1]}, models=tide.Decay(half_life=10**15), every=1)
    assert found.iloc[0, 2] == pytest.approx(0.5, rel=1e-14)
