"""Motifs beside Raphtory and as the input grows, paths in time order, and HITS and communities in PageRank runs."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from math import comb

import numpy as np
import pandas as pd

import tide
from benchmarks.harness import Row, Timing, public_data, timed

DAY, MICROS = 86_400, 1_000_000
# Raphtory's counts are those of 24 stars, of the 4 two-vertex motifs as seen from either end, and of 8 triangles.
RAPHTORY_SHAPES = {"stars": slice(0, 24), "pairs": slice(24, 28), "triangles": slice(32, 40)}


def _read(name: str) -> pd.DataFrame | None:
    """A public stream without self-loops, and with its ties broken, as Raphtory lets equal times share a motif."""
    if not (path := public_data(name)):
        return None
    frame = pd.read_csv(path, sep=" ", usecols=[0, 1, 2], names=["src", "dst", "time"]).query("src != dst")
    return frame.assign(time=(frame["time"] - frame["time"].min()) * MICROS + frame.groupby("time").cumcount())


def _random(events: int) -> pd.DataFrame:
    """Heavy-tailed, one event a second, and with a vertex for every ten events."""
    ends = (events // 10 * np.random.default_rng(0).random((2, events)) ** 3).astype(np.int64)
    return pd.DataFrame({"src": ends[0], "dst": ends[1], "time": np.arange(events) * MICROS}).query("src != dst")


def _measures(scores: tide.Scores) -> pd.Series:
    return scores.summary.set_index("measure")["mean"]


def _snapshot(frame: pd.DataFrame) -> tide.Graph:
    return tide.read(frame).graph(tide.Snapshot(), every=DAY * MICROS)


def _motifs(frame: pd.DataFrame, seconds: int) -> Timing:
    """From a table in memory to the totals and the ranked table of the vertices."""
    return timed(lambda: tide.motifs(_snapshot(frame), within=seconds * MICROS), 2)


def against_raphtory(title: str, frame: pd.DataFrame, seconds: int) -> Row:
    import raphtory

    graph = raphtory.Graph()
    graph.load_edges(frame, time="time", src="src", dst="dst")
    ours = _motifs(frame, seconds)
    theirs = timed(partial(raphtory.algorithms.global_temporal_three_node_motif, graph, seconds * MICROS))
    for shape, counts in RAPHTORY_SHAPES.items():
        assert _measures(ours.result)[f"motifs.{shape}"] == sum(theirs.result[counts])
    return Row("motifs", "Python", title, ours, "Raphtory", theirs.seconds, 5, "the peer without loading")


def growth(events: int) -> Iterator[Row]:
    """Ten times the events, and as many on one hub with everything within the limit."""
    few, many = (_motifs(_random(size), 600) for size in (events // 10, events))
    yield Row("motifs", "Python", f"{events:,} events", many, "10 times a tenth of them", 10 * few.seconds, 0.5)
    star = pd.DataFrame({"src": 0, "dst": 1 + np.arange(events) // 2, "time": np.arange(events) * MICROS})
    hub = _motifs(star, events)
    assert _measures(hub.result)["motifs.total"] == 4 * comb(events // 2, 2)
    yield Row("motifs", "Python", f"one hub with {events:,} events", hub, "the row above", many.seconds)


def _fewest_steps(events: list[list[int]], source: int, target: int) -> int | None:
    """One pass over events that are in time order, no two of which have one time."""
    steps = {source: 0}
    for src, dst, _ in events:
        if src in steps and steps[src] + 1 < steps.get(dst, len(events) + 1):
            steps[dst] = steps[src] + 1
    return steps.get(target)


def paths(title: str, frame: pd.DataFrame) -> Row:
    graph, events = _snapshot(frame), frame.sort_values("time").to_numpy().tolist()
    pairs = pd.DataFrame({end: frame[end].sample(20, random_state=i).tolist() for i, end in enumerate(("src", "dst"))})
    ours = timed(partial(tide.path, graph, pairs, in_time=True), 3)
    theirs = timed(lambda: [_fewest_steps(events, *pair) for pair in pairs.to_numpy().tolist()])
    assert [None if pd.isna(hops) else hops for hops in ours.result["distance"]] == theirs.result
    return Row(
        "20 paths in time order", "Python", title, ours, "Python loop", theirs.seconds, note="with the index built"
    )


def in_pagerank_runs(title: str, frame: pd.DataFrame) -> Iterator[Row]:
    import networkit as nk

    history = partial(tide.read(frame).history, every=600 * MICROS)
    graph = history()[len(history()) // 2]
    quality = _measures(tide.communities(graph))["communities.modularity"]
    edges = graph.edges[[mask[0] & 1 == 1 for mask in graph.edges["mask"]]]
    ends = np.sort(pd.factorize(edges[["src", "dst"]].to_numpy().ravel())[0].reshape(-1, 2))
    distinct, weights = np.unique(ends.astype(np.uint64), axis=0, return_counts=True)
    sample = nk.GraphFromCoo((weights.astype(float), tuple(distinct.T.copy())), int(ends.max()) + 1, weighted=True)
    found = nk.community.PLM(sample, refine=True).run().getPartition()
    assert quality > nk.community.Modularity().getQuality(found, sample) - 0.02
    tide.analyze(graph, ["pagerank", "hits"])
    title, unit = f"{title}, every 10 minutes", timed(lambda: tide.pagerank(history()), 2).seconds
    yield Row("HITS", "Python", title, timed(lambda: tide.hits(history())), "Tide's PageRank", unit, 1 / 3)
    found = timed(lambda: tide.communities(history()))
    yield Row("communities", "Python", title, found, "Tide's PageRank", unit, 1 / 8)
    yield Row("track", "Python", title, timed(lambda: tide.track(found.result)), "finding them", found.seconds)


def rows(large: bool) -> Iterator[Row]:
    small = _random(20_000)
    _motifs(small, 600)
    streams = {"20,000 simulated events, 10 minutes": (small, 600)}
    overflow, sanremo = map(_read, ("sx-mathoverflow.txt.gz", "sanremo/Sanremo2016_final-activity.txt.gz"))
    if large and overflow is not None and sanremo is not None:
        streams = {"MathOverflow, 1 day": (overflow, DAY), "Sanremo, 10 minutes": (sanremo, 600)}
    for title, (frame, seconds) in streams.items():
        if find_spec("raphtory"):
            yield against_raphtory(title, frame, seconds)
        yield paths(title.rpartition(",")[0], frame)
    yield from growth(2_000_000 if large else 100_000)
    yield from in_pagerank_runs(title.rpartition(",")[0], frame)
