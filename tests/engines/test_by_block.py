"""The by-block plan against the by-set one, which other tests check against NetworkX."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import tide
from tests.engines.comparing import SPLIT, Cluster, assert_same_analyses, assert_same_scores, on_cluster, steps
from tests.streams import random_events
from tide.catalog.names import resolve
from tide.engines.local import LocalParts
from tide.partitioned import sorting
from tide.partitioned.division import divide, owners
from tide.partitioned.layout import lay_out
from tide.partitioned.unions import least_of_sets
from tide.plans.choice import Size
from tide.plans.running import run


def both(frame, model=None, view="graph", read=None, **options):
    events = tide.read(frame, **read or {})
    return (
        getattr(some, view)(model, every=1, plan=plan, **options)
        for some, plan in ((events, "set"), (on_cluster(events), "block"))
    )


def sources(frame):
    return {"distance.sources": tuple(map(str, frame["src"][:2]))}


@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)], ids=repr)
@pytest.mark.parametrize(("text", "weighted", "directed"), [(0, 0, 1), (1, 1, 1), (1, 0, 0), (0, 1, 0)])
def test_every_algorithm_agrees(model, text, weighted, directed):
    frame = random_events(events=900, vertices=300, text=text, weighted=weighted)
    read = {"undirected": not directed} | ({"weight": "weight"} if weighted else {})
    assert_same_analyses(*both(frame, model, read=read, samples=32), SPLIT, sources(frame))


@pytest.mark.parametrize("model", [tide.Decay(0.5), tide.Window(2), tide.Snapshot()], ids=repr)
def test_a_history_with_deletions_and_lone_vertices_agrees(model):
    frame = random_events(events=300, batches=4 if model == tide.Decay(0.5) else 20)
    frame["op"] = np.random.default_rng(0).choice(["add", "delete", "add_vertex"], len(frame), p=[0.9, 0.05, 0.05])
    frame.loc[frame["op"] == "add_vertex", "src"] += 100
    assert_same_analyses(*both(frame, model, "history", samples=16), SPLIT, sources(frame))


@pytest.mark.parametrize("direction", ["in", "out", "both"])
@pytest.mark.parametrize("distinct", [False, True])
def test_every_direction_agrees(direction, distinct):
    frame = random_events(events=2000)
    options = {f"{name}.direction": direction for name in ("degree", "expected_degree", "distance")}
    options |= sources(frame) | {"degree.distinct": distinct}
    assert_same_analyses(*both(frame, samples=16), ["degree", "expected_degree", "distance"], options)


def test_samples_beyond_one_wave_agree_lane_by_lane():
    here, there = both(random_events(events=120), samples=144)
    assert_same_analyses(here, there, ["degree", "expected_degree", "katz", "components"])
    pd.testing.assert_frame_equal(*(tide.degree(view).samples().sort_index() for view in (here, there)))


def test_personalised_pagerank_agrees():
    here, there = (tide.pagerank(view, sources=[1, 7]) for view in both(random_events(), samples=16))
    assert_same_scores(here, there)


class Spreading(tide.VertexProgram):
    """Synchronous, so the result shows any message that comes a step early or late."""

    steps, direction = 3, "out"

    def initial(self, vertex):
        return vertex.in_degree + vertex.loops

    def message(self, state, vertex):
        return state / max(vertex.out_degree, 1)

    def update(self, state, total, vertex):
        return total + vertex.pooled / vertex.count

    def pool(self, state, vertex):
        return state / 10


class Greatest(tide.VertexProgram):
    combine, dtype, edge, steps = "max", int, "add", 2

    def initial(self, vertex):
        return vertex.id % 1000

    def update(self, state, total, vertex):
        return max(state, total)


@pytest.mark.parametrize("program", [Spreading(), Greatest()], ids=lambda program: program.name)
def test_a_users_program_takes_the_same_steps(program):
    assert_same_analyses(*both(random_events(events=2000, text=True), samples=16), [program])


@pytest.mark.parametrize("keep", [None, 0, 7])
@pytest.mark.parametrize("model", [tide.Decay(0.7), tide.Window(3)], ids=repr)
def test_ranks_run_on_across_ranges(monkeypatch, keep, model):
    monkeypatch.setattr(sorting, "RANGE", 5)
    frame = random_events(vertices=120)
    algorithms = resolve(["degree", "components", "distance"], sources(frame))
    here, there = (run(view, algorithms, keep=keep) for view in both(frame, model, samples=16))
    for name, scores in there.items():
        pd.testing.assert_frame_equal(scores.to_pandas(), here[name].to_pandas())
        pd.testing.assert_frame_equal(scores.top(6), here[name].top(6))
    assert len(there["degree"].ranked().collect()) > 1 or keep == 0


def test_an_empty_graph_and_one_edge():
    frame = pd.DataFrame({"src": [1], "dst": [2], "time": [0]})
    for at in (1, 9):
        assert_same_analyses(*both(frame, tide.Window(2), at=at), SPLIT, sources(frame))


def test_katz_chooses_alpha_alike_and_names_one_that_works():
    frame = pd.DataFrame([(a, b, 0) for a in range(20) for b in range(20) if a != b], columns=["src", "dst", "time"])
    here, there = both(frame, tide.Snapshot())
    assert assert_same_analyses(here, there, ["katz"])["katz"].top(1)["mean"][0] == pytest.approx(19 / 0.6, 1e-4)
    with pytest.raises(tide.ConvergenceError, match=r"katz\.alpha=0\.025"):
        tide.katz(there, alpha=0.1)


@pytest.mark.parametrize("plans", [("block", "block"), ("block", "set"), ("set", "block")], ids="-".join)
def test_warm_state_passes_between_batches_and_plans(plans):
    events = on_cluster(tide.read(random_events(events=3000, vertices=900)))
    graph = events.graph(tide.Decay(0.999), every=1, samples=32, plan=plans[0])
    tide.pagerank(graph)
    later = graph.advance(tide.read({"src": [1], "dst": [5000], "time": [12]}))
    cold, warm = (tide.pagerank(replace(later, plan=plans[1], inherited=start)) for start in ({}, later.inherited))
    assert_same_scores(cold, warm)
    assert steps(warm) < steps(cold)


@pytest.mark.parametrize("fans", [0, 200], ids=["plain", "through hubs"])
def test_closed_cycles_across_blocks_take_few_supersteps(fans):
    """Each step shrinks their error by just the damping, so they would take about 70."""
    pairs = [(a, a ^ 1) for a in range(40)] + [(1000 + fan, a) for a in range(0, 40, 4) for fan in range(fans or 1)]
    frame = pd.DataFrame(pairs, columns=["src", "dst"]).assign(time=0)
    found = assert_same_analyses(*both(frame, tide.Snapshot()), ["pagerank"])
    assert steps(found["pagerank"]) <= 20


def chain(length, shuffled=True):
    ids = np.random.default_rng(0).permutation(length) if shuffled else np.arange(length)
    return pd.DataFrame({"src": ids[:-1], "dst": ids[1:], "time": 0})


@pytest.mark.parametrize("shuffled", [True, False])
@pytest.mark.parametrize("blocks", [3, 16])
def test_components_of_a_long_chain_take_logarithmic_supersteps(monkeypatch, blocks, shuffled):
    def counted(parts, *arguments):
        supersteps.append(arguments)
        assert len(supersteps) <= 2 * np.log2(length)
        return post(parts, *arguments)

    length, supersteps, post = 20_000, [], LocalParts.post
    monkeypatch.setattr(LocalParts, "post", counted)
    monkeypatch.setattr(Size, "fitting_blocks", lambda *_: blocks)
    _, graph = both(chain(length, shuffled), tide.Snapshot())
    assert tide.components(graph).to_pandas()["label"].tolist() == [0] * length
    assert supersteps


@pytest.mark.parametrize("model", [tide.Decay(0.99), tide.Window(5)], ids=repr)
def test_components_of_broken_chains_agree_in_every_lane(model):
    """Each lane lacks other edges of the chain, and the hub in the middle of it joins a few far places."""
    rng, frame = np.random.default_rng(1), chain(3000)
    frame["time"] = np.where(rng.random(len(frame)) < 0.98, 4, rng.integers(0, 8, len(frame)))
    fans = pd.DataFrame({"src": [*range(5000, 5200), 10, 20, 30], "dst": frame["src"][1500], "time": 3})
    sampled = isinstance(model, tide.Decay)
    here, there = both(pd.concat([frame, fans]), model, "graph" if sampled else "history", samples=32)
    assert_same_analyses(here, there, ["components"])
    if sampled:
        pd.testing.assert_frame_equal(*(tide.components(view).samples().sort_index() for view in (here, there)))


@pytest.mark.parametrize("partitions", [1, 2, 7])
def test_distributed_union_find_agrees_with_scipy(partitions):
    pairs = np.random.default_rng(partitions).integers(0, 3000, (2, 1700))
    shares = Cluster().distribute(list(enumerate(np.array_split(pairs, partitions, axis=1)))).exchange(partitions)
    _, sets = connected_components(coo_array((np.ones(1700), tuple(pairs)), (3000, 3000)), directed=False)
    expected, found = np.unique(sets, return_index=True)[1][sets], np.arange(3000)
    for numbers, least in least_of_sets(shares, "").collect():
        found[numbers] = least
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("direction", ["in", "out", "both"])
def test_a_celebrity_makes_no_block_large(direction):
    rng = np.random.default_rng(0)
    src, dst = rng.integers(1, 20_000, (2, 100_000))
    dst[::2] = 0
    _, graph = both(pd.DataFrame({"src": src, "dst": dst, "time": 0}), samples=16)
    division, _ = divide(graph.logs, graph.sampling, graph.moments, graph.traits, 8, "")
    edges = [facts.edges for facts in lay_out(graph.logs, division, direction, "").facts]
    assert sum(edges) == len(src) * 2 - (src == dst).sum() if direction == "both" else sum(edges) == len(src)
    assert max(edges) < 1.15 * min(edges)


def test_a_block_is_sent_only_the_lanes_that_its_edges_read():
    frame = pd.DataFrame({"src": np.arange(0, 4000, 2), "dst": np.arange(1, 4000, 2), "time": 0})
    _, graph = both(frame, tide.Decay(0.5), at=3, samples=16)
    division, _ = divide(graph.logs, graph.sampling, graph.moments, graph.traits, 4, "")
    src, dst = (division.owners(frame[end].to_numpy().astype(np.uint64)) for end in ("src", "dst"))
    assert sum(facts.sent for facts in lay_out(graph.logs, division, "in", "").facts) == 4 * (src != dst).sum()


@pytest.mark.parametrize("plan", ["set", "block"])
def test_tasks_that_run_twice_change_nothing(monkeypatch, plan):
    def analysed():
        graph = on_cluster(tide.read(frame[:500])).graph(every=1, samples=48, plan=plan)
        tide.analyze(graph, SPLIT, sources(frame))
        return tide.analyze(graph.advance(tide.read(frame[500:])), SPLIT, sources(frame))

    def twice(parts, *arguments):
        split(parts, *arguments)
        return split(parts, *arguments)

    frame, split = random_events(), LocalParts.split
    once = analysed()
    monkeypatch.setattr(LocalParts, "split", twice)
    for name, scores in analysed().items():
        assert scores.to_pandas().equals(once[name].to_pandas())


def test_ids_that_would_share_a_number_are_refused_across_blocks():
    ids = [str(2**60), str(2**60 + 2)]
    frame = pd.DataFrame({"src": ids, "dst": ["a", "b"], "time": 0})
    graph = on_cluster(tide.read(frame)).graph(every=1, samples=16, plan="block")
    assert len(set(owners(np.array(ids, np.uint64), 3))) == 2
    with pytest.raises(tide.InputError, match="same hash"):
        Greatest()(graph)
