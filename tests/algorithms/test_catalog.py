"""Algorithms by name, a user's own from `module:name`, and all of them on Spark."""

import sys
import traceback

import numpy as np
import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.streams import random_events
from tide.catalog.names import BUILT_IN, resolve

MINE = """
import tide
from my_helpers import damped
import my_helpers


class Walks(tide.VertexProgram):
    alpha: float

    def message(self, state, vertex):
        return state + my_helpers.ONE

    def update(self, state, total, vertex):
        return damped(self.alpha, total)


def fans(graph, least=1):
    return {vertex: count for vertex, count in graph.in_degree if count >= least * my_helpers.ONE}


def broken(graph):
    return graph.nodes["nobody at all"]
"""
OWN = {"walks.alpha": "0.01", "fans.least": "0", "katz.alpha": "0.01"}
ORDER = ["time", "vertex"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(MINE)
    (tmp_path / "my_helpers.py").write_text("ONE = 1\n\ndef damped(alpha, total):\n    return alpha * total\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    return tmp_path


def assert_own_match_built_in(tables):
    """Under decay the built-in ones have less noise, so there they are compared within the others' intervals."""
    for own, built_in in (("walks", "katz"), ("fans", "degree")):
        ours = tables[own].set_index("vertex")
        theirs = tables[built_in].set_index("vertex")["mean"]
        assert set(ours.index) == set(theirs.index)
        assert ((ours["mean"] - theirs).abs() <= ours["high"] - ours["mean"] + 3e-4 * theirs + 1e-6).all()


def test_options_given_as_text_get_their_types():
    options = {"betweenness.pivots": "8", "distance.sources": "a, 007", "distance.weight": "no", "katz.alpha": "1e-3"}
    betweenness, distance, top = resolve(
        "betweenness,distance,top_probability", options | {"top_probability.of": "katz"}
    )
    assert (betweenness.pivots, distance.sources, distance.weight, top.of.alpha) == (8, ("a", "007"), False, 0.001)


@pytest.mark.parametrize(
    ("wanted", "options", "said"),
    [
        ("degre", {}, "There are: degree"),
        ("core", {"core.k": "2"}, "no option 'k'"),
        ("core", {"katz.alpha": "2"}, "none of the algorithms"),
        ("hits", {"hits.side": "both"}, "authority or hub"),
        ("betweenness", {"betweenness.pivots": "many"}, "must be a number"),
        ("distance", {}, "options=.'distance.sources'"),
        ("distance", {"distance.sources": "0,nobody"}, "no event has: 'nobody'"),
        ("pagerank", {"pagerank.sources": "nobody"}, "no event has: 'nobody'"),
        ("refine", {}, "options=.'refine.of'"),
        ("absent:Walks", {}, "no module 'absent'"),
        ("mine:Walk", {}, "has no 'Walk'"),
        ("mine:my_helpers.ONE", {}, "is no algorithm"),
        ("mine:Walks", {}, "needs a value for its option walks.alpha"),
        (["pagerank", "networkx:pagerank"], {}, "Two of the algorithms"),
    ],
)
def test_a_wrong_name_or_option_is_refused(folder, wanted, options, said):
    with pytest.raises(tide.InputError, match=said):
        tide.analyze(tide.read(random_events()).graph(every=1), wanted, options)


def test_a_source_that_has_faded_is_no_error(caplog):
    graph = tide.read({"src": [1], "dst": [2], "time": [0]}).graph(tide.Window(1), every=1)
    for time in range(1, 5):
        graph = graph.advance(tide.read({"src": [time * 10], "dst": [time * 10 + 1], "time": [time]}))
    assert tide.distance(graph, 1).to_pandas()["reached"].tolist() == [0, 0]


@pytest.mark.parametrize("model", [["--samples", 16], ["--window", 3]], ids=["decay", "window"])
def test_every_algorithm_runs_from_the_command_line(folder, model):
    random_events().to_csv("events.csv", index=False)
    options = OWN | {f"{name}.sources": "7,14" for name in ("distance", "spread", "pagerank")}
    names = ",".join([*BUILT_IN, "mine:Walks", "mine.py:fans"])
    command = ["run", "events.csv", "--every", 1, "--at", 12, *model, "--analyze", names, "--out", "out"]
    command += [f"--set={name}={value}" for name, value in options.items()]
    for _ in range(2):  # the second run must find the settings of the first to be its own
        done = tide_command(*command)
        assert done.status == 0, done.err
    tables = {name: pd.read_parquet(folder / "out" / name) for name in [*BUILT_IN, "walks", "fans"]}
    assert all(len(table) > 10 for table in tables.values())
    assert_own_match_built_in(tables)


@pytest.mark.parametrize(
    ("model", "view"),
    [(tide.Decay(0.7), "graph"), pytest.param(tide.Window(3), "history", marks=pytest.mark.services)],
    ids=repr,
)
def test_no_result_depends_on_the_engine(spark, model, view):
    frame = random_events(text=True, weighted=True, vertices=60)
    names = ["degree", *BUILT_IN.keys() - {"degree", "expected_degree", "katz", "spread"}]
    options = {"distance.sources": "v7", "pagerank.sources": "v7", "refine.error": "0.03"}
    here, there = (
        tide.analyze(
            getattr(tide.read(frame, weight="weight", spark=on), view)(model, every=1, samples=32), names, options
        )
        for on in (None, spark)
    )
    for name in names:
        tables = [scores[name].to_pandas() for scores in (here, there)]
        if name == "pagerank":
            tables = [
                t.drop(columns="rank").sort_values([k for k in ORDER if k in t], ignore_index=True) for t in tables
            ]
        pd.testing.assert_frame_equal(*tables, obj=name, atol=1e-5 if name == "pagerank" else 1e-12)
        summaries = (
            scores[name].summary.sort_values(["time", "measure"], ignore_index=True) for scores in (here, there)
        )
        pd.testing.assert_frame_equal(*(s[s["measure"] != "pagerank.iterations"] for s in summaries), obj=name)


def test_a_users_module_reaches_executors_and_its_exceptions_come_back(spark, folder):
    graph = tide.read(random_events(), spark=spark).graph(every=1, samples=32)
    scores = tide.analyze(graph, "mine:Walks,mine:fans,katz,degree", OWN)
    assert_own_match_built_in({name: found.to_pandas() for name, found in scores.items()})
    with pytest.raises(KeyError, match="nobody at all") as caught:
        tide.analyze(graph, "mine:broken")
    assert 'return graph.nodes["nobody at all"]' in "".join(traceback.format_exception(caught.value))


@pytest.mark.services
def test_a_program_from_a_notebook_cell_runs_on_spark_and_raises_its_own_error(spark):
    cell = {"__name__": "__main__", "tide": tide}
    exec(
        "LIMIT = 1000\n"
        "class Capped(tide.VertexProgram):\n"
        "    limit: int = LIMIT\n"
        "    def update(self, state, total, vertex):\n"
        "        if vertex.in_degree > min(self.limit, LIMIT):\n"
        "            raise OverflowError('too busy')\n"
        "        return vertex.in_degree\n",
        cell,
    )
    graph = tide.read(random_events(), spark=spark).graph(every=1, samples=32)
    assert np.array_equal(cell["Capped"]()(graph).samples(), tide.degree(graph).samples())
    with pytest.raises(OverflowError, match="too busy") as caught:
        cell["Capped"](limit=3)(graph)
    assert "line 6, in update" in "".join(traceback.format_exception(caught.value))


def test_graphframes_without_its_jar_says_what_to_do(spark):
    graph = tide.read(random_events(), spark=spark).graph(every=1)
    for convert in (graph.to_graphframe, graph.sample(0).to_graphframe):
        with pytest.raises(tide.InputError, match=r"--packages io\.graphframes:graphframes-spark"):
            convert()
