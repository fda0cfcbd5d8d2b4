"""Motifs against a look at every triple of events, and against Raphtory."""

from collections import Counter
from itertools import combinations, product
from math import comb

import numpy as np
import pandas as pd
import pytest

import tide
from tests.engines.comparing import assert_same_scores, on_cluster
from tests.models.replay import random_changes, surviving, table_of
from tests.streams import random_events

SECOND, THIRD = ["cb", "bc", "ca", "ac", "ba", "ab"], ["ab", "ba", "ac", "ca", "bc", "cb"]
SHAPES = ["all", "pair", "star", "triangle", "cycle"]


def triples(events, within, chance=lambda time: 1):
    """The measures, and each shape's count for each vertex."""
    measures, vertices = Counter(), {shape: Counter() for shape in SHAPES}
    edges = sorted((event for event in events if event[1] not in (None, event[0])), key=lambda event: event[2])
    for one, two, three in combinations(edges, 3):
        if not one[2] < two[2] < three[2] <= one[2] + within:
            continue
        members = list(dict.fromkeys([*one[:2], *two[:2], *three[:2]]))
        if len(members) > 3:
            continue
        second, third = ("".join("abc"[members.index(v)] for v in event[:2]) for event in (two, three))
        shapes = [["pair", "star", "triangle"][len({frozenset(event[:2]) for event in (one, two, three)}) - 1]]
        shapes += ["cycle"] * (shapes == ["triangle"] and len({one[0], two[0], three[0]}) == 3)
        weight = chance(one[2]) * chance(two[2]) * chance(three[2])
        for name in ["total", f"m{SECOND.index(second) + 1}{THIRD.index(third) + 1}", *(f"{s}s" for s in shapes)]:
            measures[name] += weight
        for shape in ["all", *shapes]:
            vertices[shape].update(dict.fromkeys(members, weight))
    return measures, vertices


def raphtory_order():
    """The measure for each of Raphtory's 40 counts, from the shapes that its manual lists."""
    ways = list(product((-1, 1), repeat=3))
    shapes = [
        [("i", leaf)[::way] for leaf, way in zip(leaves, three, strict=True)]
        for leaves in ("jjk", "jkj", "jkk", "jjj")
        for three in ways
    ]
    shapes += [["ij", *two.split()] for two in ("kj ik", "kj ki", "jk ik", "jk ki", "ki jk", "ki kj", "ik jk", "ik kj")]
    found = (triples([(*event, time) for time, event in enumerate(shape)], 2)[0] for shape in shapes)
    return [next(name for name in measures if name.startswith("m")) for measures in found]


def measures_of(scores, time=None):
    rows = [row for row in scores.measures if "." in row.measure and time in (None, row.time)]
    return {row.measure.removeprefix("motifs."): row.mean for row in rows}


def counts_of(table):
    return dict(zip(table["vertex"], table["mean"], strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_windows_match_all_triples_with_ties_and_deletions(seed):
    rows, directed = random_changes(seed, count=110, vertices=4 + seed % 4, span=24, deleting=0.05), seed % 5 > 0
    history, within = tide.read(table_of(rows), undirected=not directed).history(tide.Window(10), every=1), 2 + seed
    found = {shape: tide.motifs(history, within=within, shape=shape) for shape in SHAPES[: 4 + directed]}
    tables, seen = {shape: scores.to_pandas() for shape, scores in found.items()}, 0
    for time in history.times[::3]:
        events = [event for event in surviving(rows, time, directed) if event[2] >= time - 10]
        measures, vertices = triples(events, within)
        counted, seen = measures_of(found["all"], time), seen + measures["total"]
        assert len(counted) == (41 if directed else 4)
        assert counted == {name: measures[name] for name in counted}
        present = {vertex for event in events for vertex in event[:2]} - {None}
        for shape, table in tables.items():
            assert counts_of(table[table["time"] == time]) == {vertex: vertices[shape][vertex] for vertex in present}
    assert seen


@pytest.mark.parametrize("seed", range(4))
def test_under_decay_a_motif_counts_as_the_chance_that_a_sample_holds_it(seed):
    rows = random_changes(seed, count=70, vertices=6, span=30, deleting=0.03)
    graph = tide.read(table_of(rows)).graph(tide.Decay(0.7), every=3, at=30)
    measures, vertices = triples(surviving(rows, 30, True), 12, lambda time: 0.7 ** (9 - time // 3))
    for shape in SHAPES:
        scores = tide.motifs(graph, within=12, shape=shape)
        for found, wanted in (measures_of(scores), measures), (counts_of(scores.to_pandas()), vertices[shape]):
            assert found == pytest.approx({name: wanted[name] for name in found}, abs=2e-5)
            assert not any(found[name] for name in found if not wanted[name])
    assert measures["total"] > 1


def test_the_expected_count_is_what_samples_average_to():
    graph = tide.read(random_events(events=30, vertices=4, batches=8)).graph(tide.Decay(0.85), every=1, samples=512)
    edges = [(e.src, e.dst, e.time, int.from_bytes(e.mask, "little")) for e in graph.edges.itertuples()]
    counts = [triples([edge[:3] for edge in edges if edge[3] >> i & 1], 4)[0]["total"] for i in range(512)]
    assert measures_of(tide.motifs(graph, within=4))["total"] == pytest.approx(np.mean(counts), rel=0.05)


def test_counts_are_those_of_raphtory_where_no_times_tie():
    raphtory = pytest.importorskip("raphtory")
    frame = random_events(events=3000, vertices=25).assign(time=np.random.default_rng(0).permutation(3000))
    frame, theirs = frame[frame["src"] != frame["dst"]], raphtory.Graph()
    for event in frame.itertuples():
        theirs.add_edge(event.time, event.src, event.dst)
    counts = raphtory.algorithms.global_temporal_three_node_motif(theirs, 150)
    ours = measures_of(tide.motifs(tide.read(frame).graph(tide.Snapshot(), every=100), within=150))
    assert [ours[name] for name in raphtory_order()] == counts
    assert min(counts) > 0


def test_a_giant_hub_and_a_busy_pair_with_many_common_neighbours_are_counted_exactly():
    size = 100_000  # a method that is quadratic in either would not finish
    leaves, zeros = np.arange(2, size + 2), np.zeros(size, int)
    frame = pd.DataFrame({"src": np.r_[zeros, zeros, zeros + 1], "dst": np.r_[zeros + 1, leaves, leaves]})
    scores = tide.motifs(tide.read(frame.assign(time=frame.index)).graph(tide.Snapshot(), every=10**6))
    found = measures_of(scores)
    assert (found["m61"], found["m45"], found["triangles"]) == (comb(size, 3), size**2, size**2)
    assert found["m63"] == found["m65"] == comb(size, 2) * size
    assert scores.to_pandas()["mean"][2:].unique().tolist() == [2 * comb(size, 2) + size]


@pytest.mark.parametrize("model", [tide.Decay(0.8), tide.Window(5)], ids=repr)
def test_neither_partitions_nor_the_order_of_rows_matter(model):
    frame = random_events(text=True)
    streams = tide.read(frame), on_cluster(tide.read(frame.sample(frac=1, random_state=0)))
    assert_same_scores(*(tide.motifs(events.history(model, every=1), within=3) for events in streams))


def test_within_is_a_length_of_time_and_by_default_one_batch():
    times = pd.to_datetime(["2026-01-01 10:00", "2026-01-01 10:30", "2026-01-01 11:00"], utc=True)
    graph = tide.read({"src": [1, 2, 3], "dst": [2, 3, 1], "time": times}).graph(tide.Snapshot(), every="1h")
    for options, cycles in ({}, 1), ({"motifs.within": "60min"}, 1), ({"motifs.within": "3599s"}, 0):
        assert measures_of(tide.analyze(graph, "motifs", options)["motifs"])["cycles"] == cycles


@pytest.mark.parametrize("model", [tide.Decay(0.5), tide.Window(2)], ids=repr)
def test_an_empty_graph_has_no_motifs(model):
    scores = tide.motifs(tide.read(random_events()).graph(model, every=1, at=500))
    assert scores.to_pandas().empty and measures_of(scores)["total"] == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"within": 0}, "motifs.within must be a positive length"),
        ({"within": "1h"}, "must both have a unit"),
        ({"shape": "square"}, "motifs.shape"),
        ({"shape": "cycle"}, "undirected"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(tide.InputError, match=cause):
        tide.motifs(tide.read(random_events(), undirected=True).graph(every=1), **options)
