import logging
from dataclasses import replace

import numpy as np
import pytest

import tide
from tests.engines.comparing import assert_same_analyses, on_cluster
from tests.streams import random_events
from tide.catalog.names import resolve
from tide.plans.choice import Size, choose


def scaled(view, factor, vertices):
    """The view as the driver would know it, were there so many times the events."""
    sketch = (np.arange(1, 257) * (2.0**64 / vertices)).astype(np.uint64)
    return replace(view, census=replace(view.census, counts=view.census.counts * factor, sketch=sketch))


@pytest.mark.parametrize("model", [tide.Decay(0.5), tide.Decay(power=2), tide.Window(3), tide.Snapshot()], ids=repr)
def test_the_size_is_known_without_a_job(model):
    graph = tide.read(random_events(events=30_000, vertices=3000, batches=30)).graph(model, every=1)
    assert Size(graph, []).edges == pytest.approx(len(graph.edges), rel=0.02)


@pytest.mark.parametrize(
    ("factor", "slots", "memory", "by_block"),
    [(1, 1000, 4e9, False), (10**5, 8, 8e9, False), (10**5, 8, 1e9, True), (10**5, 200, 8e9, True)],
    ids=["small", "fits", "too large", "many cores"],
)
def test_auto_goes_by_size_memory_and_cores(caplog, factor, slots, memory, by_block):
    graph = scaled(on_cluster(tide.read(random_events()), slots=slots, memory=memory).graph(every=1), factor, 10**6)
    with caplog.at_level(logging.INFO, "tide"):
        plan = choose(graph, algorithms := resolve("degree,pagerank"))
    assert bool(plan.by_block) == by_block
    assert f"degree, pagerank by {'block' if by_block else 'set'}" in caplog.text
    assert Size(graph, algorithms).by_block(plan.blocks) <= memory
    assert plan.blocks >= min(slots, 50) or not by_block


def test_a_long_history_is_cut_into_stretches_that_fit():
    events = tide.read(random_events(events=4000, batches=40))
    history = on_cluster(events, slots=2, memory=90_000).history(tide.Decay(0.2), every=1, samples=16)
    plan = choose(history, resolve("pagerank"))
    assert plan.stretches > 2 and not plan.by_block
    assert_same_analyses(events.history(tide.Decay(0.2), every=1, samples=16), history, ["pagerank"])


def test_what_needs_a_whole_sample_runs_by_set_or_is_refused_before_it_starts(monkeypatch):
    events, names = tide.read(random_events()), ["degree", "core"]
    assert_same_analyses(events.graph(every=1), on_cluster(events).graph(every=1, plan="block"), names)
    graph = on_cluster(events, memory=1000).graph(every=1)
    monkeypatch.delattr(type(graph.logs), "keep")
    with pytest.raises(tide.InputError, match=r"^core cannot be split into blocks.*plan='set'"):
        tide.analyze(graph, names)


def test_an_unknown_plan_is_refused():
    with pytest.raises(tide.InputError, match="auto, set or block"):
        tide.degree(tide.read(random_events()).graph(every=1, plan="blocks"))


def test_without_java_the_message_says_what_to_install(monkeypatch, tmp_path):
    from tide.engines.spark.engine import session

    monkeypatch.delenv("PYSPARK_GATEWAY_PORT", raising=False)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(tide.InputError, match=r"Java 17.*JAVA_HOME"):
        session("local")
    monkeypatch.delenv("JAVA_HOME")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(tide.InputError, match=r"Java 17.*PATH"):
        session("local")
