import math

import numpy as np
import pandas as pd
import pytest

import tide
from tests.models.replay import random_changes, surviving, table_of
from tests.streams import random_events


def arrivals(events, sources, *, directed=True, direction="forward", same_time=False, stop=(), start=None):
    """Relax every step until nothing improves. Going backward is going forward in negated time."""
    steps = [event for event in events if event[1] is not None and (start is None or event[2] >= start)]
    steps += [] if directed else [(b, a, time) for a, b, time in steps]
    sign = 1 if direction == "forward" else -1
    steps = steps if sign == 1 else [(b, a, -time) for a, b, time in steps]
    best, before = {v: -math.inf for v in sources if any(v in event[:2] for event in events)}, None
    while best != before:
        before = dict(best)
        for a, b, time in steps:
            if a in best and a not in stop and (best[a] < time or (same_time and best[a] == time)):
                best[b] = min(best.get(b, math.inf), time)
    return {vertex: None if vertex in sources else sign * time for vertex, time in best.items()}


def reached(table):
    return {row["vertex"]: row["arrival"] for row in table if row["mean"]}


def snapshot(rows, **options):
    return tide.read(pd.DataFrame(rows, columns=["src", "dst", "time"])).graph(tide.Snapshot(), every=1, **options)


@pytest.mark.parametrize("seed", range(16))
def test_windows_match_relaxation_at_every_time(seed):
    rows, directed = random_changes(seed, count=150, vertices=25, span=30, deleting=0.05), seed % 3 > 0
    options = {"direction": ("forward", "backward")[seed & 1], "same_time": bool(seed & 2)}
    options |= {"stop": ["v1", "v4"] * (seed >> 2 & 1), "start": 5 if seed & 8 else None}
    history = tide.read(table_of(rows), undirected=not directed).history(tide.Window(12), every=1)
    scores = tide.spread(history, ["v0", "v7"], **options)
    found, counts = scores.to_arrow().to_pylist(), scores.summary.query("measure == 'spread.reached'")["mean"]
    for time, count in zip(history.times, counts, strict=True):
        events = [event for event in surviving(rows, time, directed) if event[2] >= time - 12]
        table = [row for row in found if row["time"] == time]
        assert reached(table) == arrivals(events, ["v0", "v7"], directed=directed, **options)
        assert {row["vertex"] for row in table} == {v for event in events for v in event[:2]} - {None}
        assert count == len(reached(table))


@pytest.mark.parametrize("same_time", [False, True])
def test_under_decay_each_sample_is_one_cascade(same_time):
    graph = tide.read(random_events(events=200)).graph(tide.Decay(0.6), every=1, samples=32)
    edges = [(e.src, e.dst, e.time, int.from_bytes(e.mask, "little")) for e in graph.edges.itertuples()]
    samples = [arrivals([e[:3] for e in edges if e[3] >> i & 1], [21], same_time=same_time) for i in range(32)]
    for row in tide.spread(graph, 21, same_time=same_time).to_arrow().to_pylist():
        times = [sample[row["vertex"]] for sample in samples if row["vertex"] in sample]
        assert row["mean"] == pytest.approx(len(times) / 32)
        assert row["arrival"] == min((time for time in times if time is not None), default=None)
        assert row["low"] <= row["mean"] <= row["high"]


def test_a_long_chain_at_one_time_is_followed_in_any_row_order():
    chain = np.column_stack([np.arange(50_000), np.arange(1, 50_001), np.zeros(50_000, int)])
    for rows in (chain, chain[::-1], np.random.default_rng(0).permutation(chain)):
        graph = snapshot(rows)
        assert [tide.spread(graph, 0, same_time=same).to_pandas()["mean"].sum() for same in (False, True)] == [
            2,
            50_001,
        ]


def test_each_event_transmits_by_itself_under_an_exact_model():
    rows = [("a", "b", 0), ("a", "b", 0), ("b", "c", 1), ("a", "d", 0), ("d", "c", 2)]
    found = tide.spread(snapshot(rows, samples=4096), "a", probability=0.3).to_pandas().set_index("vertex")
    expected = {"a": 1, "b": 0.51, "d": 0.3, "c": 1 - (1 - 0.51 * 0.3) * (1 - 0.09)}
    assert found["mean"].to_dict() == pytest.approx(expected, abs=0.015)
    assert 0 < found["stderr"]["c"] < 0.007 and found["arrival"]["c"] == 1
    assert tide.spread(snapshot(rows), "a", probability=0).to_pandas()["mean"].tolist() == [1, 0, 0, 0]


def test_transmission_is_independent_of_sampling():
    events = tide.read({"src": [0] * 200, "dst": range(1, 201), "time": [0] * 200})
    found = tide.spread(events.graph(tide.Decay(0.5), every=1, at=2), 0, probability=0.5).to_pandas()
    assert found["mean"][1:].mean() == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("model", [tide.Decay(0.9), tide.Snapshot()], ids=repr)
def test_cascades_depend_on_the_seed_and_on_nothing_else(model, monkeypatch):
    monkeypatch.setattr("tide.graph.log._SMALL", 1)
    frame = random_events()
    shuffled = frame.sample(frac=1, random_state=0)
    graphs = [tide.read(frame).graph(model, every=1, seed=seed) for seed in (0, 1)]
    graphs.append(tide.read(shuffled[:300]).graph(model, every=1).advance(tide.read(shuffled[300:])))
    first, reseeded, split = (tide.spread(g, 21, probability=0.1, same_time=True).to_arrow() for g in graphs)
    assert first.equals(split) and not first.equals(reseeded)


def test_arrivals_are_times_and_options_may_be_text():
    times = pd.to_datetime(["2026-01-01 10:00", "2026-01-02 11:00", "2026-01-03 12:00"], utc=True)
    graph = tide.read({"src": [1, 1, 2], "dst": [2, 2, 3], "time": times}).graph(tide.Snapshot(), every="1d")
    options = {"spread.sources": "1", "spread.start": "2026-01-02", "spread.stop": "2", "spread.same_time": "true"}
    assert reached(tide.analyze(graph, "spread", options)["spread"].to_arrow().to_pylist()) == {1: None, 2: times[1]}


def test_an_empty_graph_gives_no_rows():
    assert tide.spread(snapshot([(1, 2, 5)], at=0), 1, probability=0.5).to_pandas().empty


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sources": []}, "sources"),
        ({"sources": ["a", "typo"]}, "'typo'"),
        ({"probability": 2}, "probability"),
        ({"probability": math.nan}, "probability"),
        ({"direction": "up"}, "direction"),
        ({"start": "noon"}, "start"),
        ({"max_wait": "1d"}, "max_wait"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(tide.InputError, match=cause):
        tide.spread(snapshot([("a", "b", 0)]), **{"sources": "a"} | options)


def heard(events, source, wait, same_time):
    """Every (vertex, time) at which something arrives, by trying each event until none adds one."""
    found, before = set(), None
    while found != before:
        before = set(found)
        for a, b, time in events:
            if a == source or any(v == a and (not same_time) <= time - since <= wait for v, since in before):
                found |= {(b, time)} if a != b else set()
    return found


@pytest.mark.parametrize("seed", range(8))
def test_with_a_limit_on_waiting_each_arrival_starts_the_wait_again(seed):
    same_time, sign, wait = bool(seed & 1), -1 if seed & 2 else 1, 1 + seed // 4
    frame = pd.DataFrame(
        np.random.default_rng(seed).integers(0, [25, 25, 16], (200, 3)), columns=["src", "dst", "time"]
    )
    graph, source = tide.read(frame).graph(tide.Decay(0.93), every=1, samples=16), int(frame["src"][0])
    edges = [
        (*(e.src, e.dst)[::sign], sign * e.time, int.from_bytes(e.mask, "little")) for e in graph.edges.itertuples()
    ]
    samples = [heard([e[:3] for e in edges if e[3] >> i & 1], source, wait, same_time) for i in range(16)]
    options = {"same_time": same_time, "direction": "forward" if sign == 1 else "backward"}
    table = tide.spread(graph, source, max_wait=wait, **options).to_pandas().set_index("vertex").drop(source)
    for vertex, row in table.iterrows():
        times = [[time for v, time in sample if v == vertex] for sample in samples]
        assert row["mean"] == sum(map(bool, times)) / 16
        assert not row["mean"] or row["arrival"] == sign * min(min(some) for some in times if some)
    assert table["mean"].sum() < tide.spread(graph, source, **options).to_pandas()["mean"].sum() - 1


def test_equal_chances_rank_by_arrival_and_then_by_id():
    graph = snapshot([("z", "y", 1), ("z", "x", 1), ("y", "m", 2), ("m", "a", 3), ("b", "z", 0)])
    assert tide.spread(graph, "z").to_pandas()["vertex"].tolist() == ["z", "x", "y", "m", "a", "b"]
    assert tide.spread(graph, "a", direction="backward").top(4)["vertex"].tolist() == ["a", "m", "y", "z"]
