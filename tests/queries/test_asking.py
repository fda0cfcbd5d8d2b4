from dataclasses import replace

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tide
from tests.queries.cases import records
from tide.algorithms.components import Components

QUESTIONS = {
    "explain": lambda graph, vertex: tide.pagerank(graph).explain(vertex),
    "neighbors": tide.neighbors,
    "path": lambda graph, vertex: tide.path(graph, "a", vertex).dropna(),
    "feed": tide.feed,
}
each_question = pytest.mark.parametrize("ask", QUESTIONS.values(), ids=QUESTIONS)


@pytest.fixture
def graph():
    table = {"src": ["old", "a", "b", "7"], "dst": ["a", "b", "7", "007"], "time": [0, 60, 60, 60], "kind": ["RT"] * 4}
    return tide.read(table).graph(tide.Decay(0.5), every=1)


@each_question
@pytest.mark.parametrize("vertex", ["nobody", "None", "07", 8, "", "\udcff"])
def test_an_unknown_vertex_is_an_error(graph, ask, vertex):
    with pytest.raises(tide.InputError, match=r"Unknown vertex .*: no event has such an id\.$"):
        ask(graph, vertex)


@each_question
def test_a_faded_vertex_has_an_empty_answer_and_a_notice(graph, ask, caplog):
    assert not len(ask(graph, "old"))
    (message,) = caplog.messages
    assert "Known, but not in the graph at 61 under decay 0.5: vertex 'old', whose events have faded" in message


@each_question
def test_an_unknown_vertex_among_several_leaves_the_rest(graph, ask, caplog):
    assert records(ask(graph, ["nobody", "b"])) == records(ask(graph, ["b"])) != []
    assert "Unknown vertex 'nobody'" in caplog.text


def test_the_message_allows_for_dropped_events(graph):
    with pytest.raises(tide.InputError, match="so old that they have been dropped"):
        tide.feed(graph.advance(at=62), "nobody")


def test_an_id_is_its_text(graph):
    assert tide.neighbors(graph, 7)["neighbor"].tolist() == ["007", "b"]
    assert tide.neighbors(graph, "007")["neighbor"].tolist() == ["7"]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_vertices_may_come_in_a_table_or_a_column(graph, make):
    table, expected = make({"rank": [1, 2], "vertex": ["b", "a"]}), records(tide.neighbors(graph, ["b", "a"]))
    assert records(tide.neighbors(graph, table)) == records(tide.neighbors(graph, table["vertex"])) == expected
    assert tide.path(graph, make({"from": ["a", "b"], "to": ["7", "7"]}))["distance"].tolist() == [2, 1]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda graph: tide.neighbors(graph, "a", 0), "hops= must be"),
        (lambda graph: tide.neighbors(graph, "a", direction="up"), "direction= must be"),
        (lambda graph: tide.neighbors(graph, "a", kinds="rt"), "No event has the kind 'rt'. The kinds are 'RT'"),
        (lambda graph: tide.neighbors(graph, pd.DataFrame({"x": [1], "y": [2]})), "needs a column named vertex"),
        (lambda graph: tide.path(graph, "a"), "needs a source and a target"),
        (lambda graph: tide.path(graph, ["a"] * 2, ["b"] * 3), "of one length, not 2 and 3"),
        (lambda graph: tide.path(tide.degree(graph), "a", "b"), "path takes a graph"),
        (lambda graph: tide.feed(graph, "a", 1.5), "top= must be"),
        (lambda graph: tide.feed(graph, "a", follows="friend"), "No event has the kind 'friend'"),
        (lambda graph: tide.explain(graph, "a"), "explain takes scores"),
        (lambda graph: tide.degree(graph).explain("a", by="sender"), "by= must be"),
        (lambda graph: replace(tide.degree(graph), algorithm=Components()).explain("a"), "not components"),
    ],
)
def test_bad_questions_name_their_fault(graph, ask, message):
    with pytest.raises(tide.InputError, match=message):
        ask(graph)


@each_question
def test_an_empty_graph_has_empty_answers(ask):
    graph = tide.read({"src": ["a"], "dst": ["b"], "time": [0]}).graph(tide.Window(1), every=1, at=9)
    assert not len(ask(graph, "b"))


def test_vast_counts_cost_what_the_graph_holds(graph):
    assert len(tide.neighbors(graph, "a", 10**30)) == 3
    assert len(tide.feed(graph, "a", 10**30)) == 1
