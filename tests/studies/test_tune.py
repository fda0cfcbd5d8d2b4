import json
from collections import Counter
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.models.replay import random_changes, surviving, table_of
from tests.streams import random_events

# Each model, with the weight of an event at `when` in the graph at `time`, for batches of 2.
MODELS = {
    tide.Decay(0.5): lambda when, time: Fraction(1, 2) ** ((time - 1) // 2 - when // 2),
    tide.Decay(0.8): lambda when, time: Fraction(4, 5) ** ((time - 1) // 2 - when // 2),
    tide.Decay(1): lambda when, time: 1,
    tide.Decay(power=1): lambda when, time: Fraction(1, 1 + (time - 1) // 2 - when // 2),
    tide.Window(2): lambda when, time: when >= time - 2,
    tide.Window(7): lambda when, time: when >= time - 7,
    tide.Window(30): lambda when, time: when >= time - 30,
    tide.Snapshot(): lambda when, time: 1,
}


def memberships(events, weigh, time, k, ends):
    scores = Counter()
    for event in events:
        for end in ends if event[1] is not None else ():
            scores[event[end]] += weigh(event[2], time)
    scores = +scores
    counts = Counter(scores.values())
    above = {score: sum(n for other, n in counts.items() if other > score) for score in counts}
    return {vertex: min(1, max(0, k - above[score]) / counts[score]) for vertex, score in scores.items()}


def precisions(rows, weigh, top, directed, ends):
    for start in sorted({row[2] // 2 * 2 for row in rows})[1:-1]:
        actual = memberships(surviving(rows, start + 2, directed), MODELS[tide.Window(2)], start + 2, top, ends)
        k = min(top, len(actual))
        guess = memberships(surviving(rows, start, directed), weigh, start, k, ends)
        yield sum(share * guess.get(vertex, 0) for vertex, share in actual.items()) / k if k else np.nan


@pytest.mark.parametrize("seed", range(8))
def test_precisions_match_a_replay_in_fractions(seed):
    rows = random_changes(seed, count=500, vertices=(8, 150)[seed % 2], span=44, deleting=seed % 3 * 0.15)
    directed, direction, top = seed != 3, ("in", "in", "out", "in", "both")[seed % 5], (3, 2, 100, 5)[seed % 4]
    ends = {"in": [1], "out": [0], "both": [0, 1]}[direction if directed else "both"]
    events = tide.read(table_of(rows), undirected=not directed)
    found = tide.tune(events, every=2, top=top, models=MODELS, direction=direction).to_pandas().set_index("model")
    for model, weigh in MODELS.items():
        expected = list(precisions(rows, weigh, top, directed, ends))
        split = len(expected) // 2
        halves = [np.nanmean(expected[:split]), np.nanmean(expected[split:])]
        assert found.loc[model.label, ["train", "test"]].tolist() == pytest.approx(halves), model


def stream(*batches):
    rows = [("x", vertex, time) for time, batch in enumerate(batches) for vertex in batch]
    return tide.read(pd.DataFrame(rows, columns=["src", "dst", "time"]))


def test_a_tie_is_worth_its_share_whatever_the_ids():
    for winner in "abcd":
        found = tide.tune(stream(*["abcd", winner] * 2, "z"), every=1, top=1, models=[tide.Window(1), tide.Snapshot()])
        assert found.to_pandas()["train"].tolist() == [0.25, 0.25]


def test_later_batches_have_no_say_in_the_choice():
    early = random_events(events=900, batches=21).query("time <= 10")
    found = [
        tide.tune(tide.read(pd.concat([early, random_events(seed, batches=22).query("time > 10")])), every=1, top=5)
        for seed in (1, 2)
    ]
    one, other = (tuning.to_pandas() for tuning in found)
    assert found[0].test_start == 11 and (found[0].train_batches, found[0].test_batches) == (10, 10)
    pd.testing.assert_frame_equal(one[["model", "train", "chosen"]], other[["model", "train", "chosen"]])
    assert one["test"].tolist() != other["test"].tolist()
    assert one["train"].is_monotonic_decreasing and one["model"][0] == found[0].best.label


def test_short_memory_wins_where_fame_drifts_and_long_where_it_does_not():
    rng, time = np.random.default_rng(0), np.repeat(np.arange(60), 60)
    rank = rng.geometric(0.05, len(time))
    drifting, steady = (
        tide.tune(tide.read({"src": rank * 0, "dst": dst, "time": time}), every=1, top=10)
        .to_pandas()
        .set_index("model")
        for dst in (rank + 9 * time, rank)
    )
    assert drifting["test"]["decay 0.1"] > drifting["test"]["decay 0.9"] + 0.05
    assert steady["test"]["decay 0.9"] > steady["test"]["decay 0.1"] + 0.1


def test_thousands_of_batches_and_a_long_gap_do_not_overflow():
    time = np.append(-(10**12), np.arange(4000))
    events = tide.read({"src": time * 0, "dst": time // 10, "time": time})
    found = tide.tune(events, every=1, models=[tide.Decay(0.1), tide.Decay(1e-300), tide.Window(1)])
    assert found.to_pandas()["test"].tolist() == pytest.approx([0.9] * 3, abs=1e-3)


def test_keeping_scores_up_to_date_is_like_adding_them_up_afresh():
    """Over enough batches that scores are rescaled, with deletions before and after."""
    events = tide.read(table_of(random_changes(0, count=12_000, vertices=60, span=1500, deleting=0.1)))
    pairs = {tide.Decay(0.5): tide.Decay(lambda age: 0.5**age), tide.Window(40): tide.Decay([1] * 40)}
    found = tide.tune(events, every=1, top=3, models=[*pairs, *pairs.values()]).to_pandas().set_index("model")
    for quick, slow in pairs.items():
        assert found["test"][quick.label] == pytest.approx(found["test"][slow.label], abs=1e-9)


def test_a_huge_weight_that_leaves_a_window_takes_no_small_one_with_it():
    rows = [("x", "a", 0, 1e22)] + [("x", v, t, w) for t in range(1, 7) for v, w in (("a", 3.0), ("b", 2.9))]
    events = tide.read(pd.DataFrame(rows, columns=["src", "dst", "time", "weight"]), weight="weight")
    found = tide.tune(events, every=1, top=1, models=[tide.Window(2), tide.Window(3)]).to_pandas()
    assert found[["train", "test"]].values.tolist() == [[1, 1], [1, 1]]


def test_calendar_windows_agree_with_the_graphs():
    frame = random_events(events=900, batches=24 * 60)
    frame["time"] = pd.Timestamp("2026-02-20", tz="UTC") + pd.to_timedelta(frame["time"], "h")
    events, models = tide.read(frame, timezone="Europe/Rome"), [tide.Window(w) for w in ("1w", "36h", "1mo", "10d")]
    found = tide.tune(events, every="1w", models=models, top=1000).to_pandas().set_index("model")
    tables = {model: tide.degree(events.history(model, every="1w")).to_pandas().query("mean > 0") for model in models}
    actual = [set(table["vertex"]) for _, table in tables[models[0]].groupby("time")][1:-1]
    for model in models:
        shares = []
        for leaders, (_, table) in zip(actual, tables[model].groupby("time"), strict=False):
            best, worst = (table["mean"].rank(method=method, ascending=False) for method in ("min", "max"))
            chance = ((len(leaders) - best + 1) / (worst - best + 1)).clip(0, 1)
            shares.append(chance[table["vertex"].isin(leaders)].sum() / len(leaders))
        assert found["test"][model.label] == pytest.approx(np.mean(shares[len(shares) // 2 :]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"every": 6}, "3 complete batches"),
        ({"end": 2}, "3 complete batches"),
        ({"top": 0}, "top="),
        ({"test": 1}, "test="),
        ({"direction": "up"}, "direction="),
        ({"models": [0.8]}, "tide.Decay"),
        ({"models": tide.Window("1d")}, "unit"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(tide.InputError, match=cause):
        tide.tune(tide.read(random_events()), **{"every": 1} | options)


def test_the_command_prints_what_python_finds(tmp_path):
    frame, path = random_events(), tmp_path / "events.csv"
    frame.to_csv(path, index=False)
    expected = tide.tune(tide.read(frame), every=1, top=5)
    printed = json.loads(tide_command("tune", path, "--every", 1, "--top", 5, "--json").out)
    assert printed["best"] == expected.best.label
    assert sorted(printed["models"], key=str) == sorted(expected.table.to_pylist(), key=str)
    done = tide_command("tune", path, "--every", 1, "--window", "2,3", "--half-life", 4)
    assert done.status == 0 and "Best of 3 models" in done.out and "window 3" in done.out
    assert tide_command("tune", path, "--every", 100).status == 2


def test_any_algorithm_is_scored_as_exact_degree_is():
    events = tide.read(random_events(events=1500, vertices=80, batches=20, text=True))
    models = [tide.Decay(0.6, sampled=False), tide.Window(2), tide.Snapshot()]
    plain, by_degree, by_rank = (
        tide.tune(events, every=1, top=8, models=models, algorithm=name).to_pandas().set_index("model").sort_index()
        for name in (None, "degree", "pagerank")
    )
    np.testing.assert_allclose(by_degree[["train", "test"]], plain[["train", "test"]])
    assert (by_rank["test"] != plain["test"]).any()
    assert {"decay 0.8", "decay 0.8 unsampled"} < set(tide.tune(events, every=1, algorithm="katz").to_pandas()["model"])
