"""The bulk requests: every case on partitions in this process, and the main ones on Spark."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.commands import tide_command
from tests.queries.cases import graphs, records, vertices_of
from tests.streams import random_events
from tide.engines.local import LocalEngine
from tide.graph.partitions import extend_logs
from tide.queries.dispatch import Answer, to_pandas
from tide.queries.requests import _Rounds


class Partitioned(LocalEngine):
    spark, partitions, slots = True, 3, 2

    def distribute(self, blocks):
        return super().distribute(list(enumerate(blocks))).exchange(len(blocks))

    def to_spark(self, tables, schema):
        return to_pandas(Answer(tables, schema).to_arrow().cast(schema))


def partitioned(graph):
    (log,) = graph.logs.collect()
    tables = [log.to_table(piece) for piece in log.counted if len(piece)]
    return replace(graph, logs=extend_logs(None, Partitioned().distribute(tables), log.directed).keep(), inherited={})


def assert_close(here, there):
    keys = [name for name in ("vertex", "source", "kind", "age") if name in here]
    here, there = (pd.DataFrame(records(each), columns=here.columns) for each in (here, there))
    pd.testing.assert_frame_equal(*(each.sort_values(keys, ignore_index=True) for each in (here, there)), rtol=1e-3)


@settings(max_examples=10)
@given(graphs(weighted=True), st.sampled_from(["in", "out", "both"]), st.sampled_from([None, "x"]))
def test_answers_do_not_depend_on_the_partitions(here, direction, kinds):
    there, vertices, options = partitioned(here), vertices_of(here), {"direction": direction, "kinds": kinds}
    few = vertices[-2:]  # so that an asker fetches only some of the graph
    for question in (
        lambda graph: tide.neighbors(graph, few, 2, **options),
        lambda graph: tide.neighbors(graph, few, shared_with=vertices[0], **options),
        lambda graph: tide.path(graph, few, vertices[0], examples=True, **options),
        lambda graph: tide.feed(graph, few, 3, follows=kinds),
    ):
        assert records(question(there)) == records(question(here))
    for algorithm in (tide.degree, tide.expected_degree, partial(tide.degree, distinct=True), tide.katz, tide.pagerank):
        assert_close(*(algorithm(graph).explain(vertices, by=["source", "kind", "age"]) for graph in (here, there)))
    assert "aggregate" not in vars(there)


@pytest.mark.parametrize("undirected", [False, True])
def test_scores_that_were_worked_out_by_block_are_explained(undirected):
    here = tide.read(random_events(events=200), undirected=undirected).graph(every=1, samples=32)
    there = replace(partitioned(here), plan="block")
    for algorithm in (tide.katz, tide.pagerank):
        assert_close(*(algorithm(graph).explain([1, 2, 7]) for graph in (here, there)))


@pytest.mark.parametrize("plan", ["set", "block"])
def test_an_empty_graph_has_empty_answers(plan):
    graph = partitioned(tide.read(random_events(events=9)).graph(tide.Decay([1]), every=1, at=99, plan=plan))
    vertex = int(random_events(events=9)["src"][0])
    for found in tide.pagerank(graph).explain(vertex), tide.neighbors(graph, vertex), tide.feed(graph, vertex):
        assert found.empty


def test_each_hop_is_one_request_for_just_its_events(monkeypatch):
    ring = pd.DataFrame({"src": np.arange(100), "dst": (np.arange(100) + 1) % 100, "time": 0})
    graph, replies, reply = partitioned(tide.read(ring).graph(every=1)), [], _Rounds.reply

    def listen(rounds, number, blocks):
        replies.append(list(reply(rounds, number, blocks)))
        return replies[-1]

    monkeypatch.setattr(_Rounds, "reply", listen)
    assert len(tide.neighbors(graph, [0, 20, 40, 60, 80], 4, direction="out")) == 5 * 4
    assert len(replies) == 4 * graph.logs.count
    assert sum(len(log) for some in replies for _, log in some) == 5 * 4


def test_a_dataframe_of_vertices_gets_a_dataframe_of_neighbors(spark):
    here, there = (tide.read(random_events(events=100), spark=on).graph(every=1) for on in (None, spark))
    found = tide.neighbors(there, spark.range(3))
    assert records(found) == records(tide.neighbors(here, [0, 1, 2])) != []


@pytest.mark.services
def test_the_other_questions_on_spark(spark):
    frame = random_events(events=300, text=True)
    frame = frame.assign(kind=np.where(frame.index % 3, "x", "y"), op=np.where(frame.index % 40, "add", "delete"))
    frame["time"] = pd.to_datetime(frame["time"], unit="h", origin="2026-01-01", utc=True)
    here, there = (tide.read(frame, spark=on).graph(every="1h", samples=32) for on in (None, spark))
    vertices = vertices_of(here)[:6]
    asked = spark.createDataFrame([(vertex,) for vertex in vertices], "vertex string")
    assert records(tide.neighbors(there, asked, 2)) == records(tide.neighbors(here, vertices, 2))
    assert records(tide.feed(there, vertices, 4, follows="y")) == records(tide.feed(here, vertices, 4, follows="y"))
    pairs = asked.selectExpr("vertex as source", "'v1' as target")
    assert records(tide.path(there, pairs)) == records(tide.path(here, vertices, "v1"))
    assert_close(tide.pagerank(here).explain(vertices), tide.pagerank(there).explain(asked))
    with pytest.raises(tide.InputError, match="Unknown vertex 'nobody'"):
        tide.feed(there, "nobody")
    assert "aggregate" not in vars(there)


@pytest.mark.services
def test_a_command_on_spark_prints_what_it_does_here(spark, tmp_path):
    random_events(events=100).to_csv(source := tmp_path / "events.csv", index=False)
    command = ["feed", source, "--vertex", 7, "--json"]
    assert tide_command(*command, "--master", "local[2]").out == tide_command(*command).out != "[]\n"
