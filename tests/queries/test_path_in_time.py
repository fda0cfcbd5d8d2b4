"""Paths in time order, against a plain search over (vertex, time of arrival)."""

import json
from collections import Counter
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.commands import tide_command
from tests.queries.cases import events_of, graphs, records, vertices_of
from tests.queries.test_spark import partitioned

RULES = st.fixed_dictionaries(
    {
        "direction": st.sampled_from(["in", "out", "both"]),
        "kinds": st.sampled_from([None, None, ["x"]]),
        "same_time": st.booleans(),
        "max_wait": st.sampled_from([None, 1, 2]),
    }
)


class Plain:
    """The steps of one lane, with time negated where a path goes back in it."""

    def __init__(self, graph, events, direction, same_time, max_wait, **_):
        self.sign, self.gaps = -1 if direction == "in" else 1, range(not same_time, (max_wait or 99) + 1)
        self.steps = {(*event[:2][:: self.sign], self.sign * event.time) for event in events if event.src != event.dst}
        if direction == "both" or not graph.traits.directed:
            self.steps |= {(b, a, time) for a, b, time in self.steps}

    def after(self, states):
        return {
            (b, t) for v, now in states for a, b, t in self.steps if a == v and (now is None or t - now in self.gaps)
        }

    def shortest(self, source, target):
        """The hops and the time of the last step."""
        states, seen, hops = {(source, None)}, set(), 0
        while states and all(vertex != target for vertex, _ in states):
            seen |= states
            states, hops = self.after(states) - seen, hops + 1
        return (hops, self.sign * min(t for v, t in states if v == target)) if states else (None, None)

    def allows(self, way):
        states = {(way[0], None)}
        for vertex in way[1:]:
            states = {state for state in self.after(states) if state[0] == vertex}
        return bool(states)


def check(graph, pairs, rule):
    events = events_of(graph, rule["kinds"])
    whole = Plain(graph, events, **rule)
    samples = [Plain(graph, [e for e in events if i in e.lanes], **rule) for i in range(graph.samples)]
    found = records(tide.path(graph, pd.DataFrame(pairs), in_time=True, examples=True, **rule))
    for pair in pairs:
        rows, (hops, arrival) = [row[2:] for row in found if row[:2] == pair], whole.shortest(*pair)
        counts = Counter(sample.shortest(*pair)[0] for sample in samples)
        assert {row[0]: row[1] for row in rows} == {d: counts[d] / len(samples) for d in {hops, *counts}}
        assert rows[0][0] == hops and (hops is None or rows[0][4][-1] == arrival)
        for distance, _, way, share, times in (row for row in rows if row[0]):
            assert (way[0], way[-1], len(times)) == (*pair, distance)
            assert {(*step, whole.sign * t) for step, t in zip(pairwise(way), times, strict=True)} <= whole.steps
            assert all(whole.sign * (b - a) in whole.gaps for a, b in pairwise(times))
            assert share == sum(sample.allows(way) for sample in samples) / len(samples)


@settings(max_examples=15)
@given(graphs(), RULES)
def test_paths_are_those_of_a_plain_search(graph, rule):
    check(graph, [(a, b) for a, b in product(vertices_of(graph)[:2], vertices_of(graph)) if a != b], rule)


@pytest.mark.parametrize(("direction", "max_wait"), [("out", None), ("out", 4), ("in", 4), ("both", 2)])
def test_long_paths_are_too(direction, max_wait):
    rows = np.random.default_rng(1).integers(0, [30, 30, 30], (240, 3))
    graph = tide.read(pd.DataFrame(rows, columns=["src", "dst", "time"])).graph(tide.Snapshot(), every=1)
    rule = {"direction": direction, "kinds": None, "same_time": False, "max_wait": max_wait}
    check(graph, list(product(range(3), range(3, 30))), rule)


@settings(max_examples=15)
@given(graphs(), RULES)
def test_a_plain_path_says_whether_it_is_in_time_order(graph, rule):
    rule = rule | {"max_wait": None}
    whole = Plain(graph, events_of(graph, rule["kinds"]), **rule)
    pairs = pd.DataFrame(product(vertices_of(graph), repeat=2))
    for *_, way, _, in_time in records(tide.path(graph, pairs, examples=True, **rule)):
        assert in_time == (way and whole.allows(way))


@settings(max_examples=6)
@given(graphs(), RULES)
def test_partitions_do_not_matter(graph, rule):
    vertices = vertices_of(graph)
    here, there = (
        records(tide.path(each, vertices[-2:], vertices[0], in_time=True, examples=True, **rule))
        for each in (graph, partitioned(graph))
    )
    assert here == there


def test_a_limit_on_waiting_may_need_a_later_arrival_or_a_detour():
    rows = [("a", "b", 0), ("b", "x", 2), ("x", "b", 4), ("b", "c", 6)]
    graph = tide.read(pd.DataFrame(rows, columns=["src", "dst", "time"])).graph(tide.Snapshot(), every=1)
    assert records(tide.path(graph, "a", "c", max_wait=2))[0][4:] == (list("abxbc"), 1, [0, 2, 4, 6])
    assert records(tide.path(graph, "a", "c", max_wait=1)) == [("a", "c", None, 1, None, None, None)]
    assert records(tide.path(graph, "a", "a", in_time=True)) == [("a", "a", 0, 1, ["a"], 1, [])]
    with pytest.raises(tide.InputError, match="max_wait 1d"):
        tide.path(graph, "a", "c", max_wait="1d")


def test_the_command_shows_the_time_of_each_step(tmp_path):
    rows = ["a,b,2026-01-01T12:00", "b,d,2026-01-01T10:00", "b,c,2026-01-01T13:00", "c,d,2026-01-01T15:00"]
    (tmp_path / "paid.csv").write_text("\n".join(["src,dst,time", *rows]))
    asked = "path", tmp_path / "paid.csv", "--vertex", "a", "--vertex", "d"
    assert "cannot be taken in time order" in tide_command(*asked).out
    assert tide_command(*asked, "--in-time").out.splitlines()[-1] == "2026-01-01 15:00:00+00:00  c -> d"
    assert json.loads(tide_command(*asked, "--max-wait", "2h", "--json").out)[0]["times"][1].startswith("2026-01-01T13")
    assert "No path in time order" in tide_command(*asked, "--max-wait", "1h").out


def test_spark_gives_the_times_of_the_steps(spark):
    times = pd.to_datetime([1, 0, 2, 3], unit="h", utc=True)
    frame = pd.DataFrame({"src": list("abbc"), "dst": list("bdcd"), "time": times})
    graph = tide.read(frame, spark=spark).graph(tide.Snapshot(), every="1h")
    (row,) = tide.path(graph, "a", "d", in_time=True).collect()
    assert (row.path, [time.timestamp() for time in row.times]) == (list("abcd"), [3600, 7200, 10800])
