"""Each kind of algorithm carries on from a state, and gives what one run does."""

from dataclasses import replace

import networkx
import pandas as pd
import pytest

import tide
from tests.store.feeds import arrivals, assert_same_scores, measure, table
from tide.catalog.names import BUILT_IN


class Walks(tide.VertexProgram):
    in_place = warm = True

    def message(self, state, vertex):
        return state + 1

    def update(self, state, total, vertex):
        return 0.01 * total


WRAPPERS = ["top_probability", "refine"]
CASES = {name: (name, {}) for name in BUILT_IN} | {
    "distance": ("distance", {"distance.sources": None}),
    "spread": ("spread", {"spread.sources": None}),
    "personal": ("pagerank", {"pagerank.sources": None}),
    "top_probability": ("top_probability", {"top_probability.of": "degree"}),
    "refine": ("refine", {"refine.of": "degree", "refine.max_samples": 32}),
    "function": (networkx.harmonic_centrality, {}),
    "program": (Walks, {}),
}


@pytest.mark.parametrize("case", CASES)
def test_two_runs_equal_one(tmp_path, case):
    (algorithm, options), (events, parts) = CASES[case], arrivals(4, delay=1, vertices=60)
    options = {key: str(parts[0]["src"].iloc[0]) if key.endswith("sources") else v for key, v in options.items()}
    job = tide.Job(1, [tide.Decay(0.5), tide.Window(2)], [algorithm], options, samples=16, out=tmp_path / "once")
    job.run(events)
    carried = replace(job, state=tmp_path / "state", out=tmp_path / "out")
    for some in (parts[:2], parts[2:]):
        result = carried.run(pd.concat(some))
    (name,) = result.scores["window 2"]
    assert_same_scores(*(table(out, name).fillna({"mean": 0}) for out in (carried.out, job.out)))


@pytest.mark.parametrize("name", WRAPPERS)
def test_katz_inside_another_algorithm_has_the_alpha_of_each_time(tmp_path, name):
    options = {f"{name}.of": "katz"}
    job = tide.Job(1, tide.Window(1), name, options, lateness=0, state=tmp_path / "state", out=tmp_path / "out")
    job.run({"src": ["a", "b"] * 50, "dst": ["b", "a"] * 50, "time": [0] * 100})
    for time in (1, 2):
        job.run({"src": ["a"], "dst": ["b"], "time": [time]})
    assert measure(job.out, f"{name}.alpha") == pytest.approx({1: 0.4 / 50, 2: 0.1, 3: 0.1})
