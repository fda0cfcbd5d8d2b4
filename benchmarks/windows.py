"""Windows and snapshots over a long history, `tune` and `spread`, beside hand-written loops and Raphtory.

Each side starts from one table in memory and ends with the ranked table of every time.
"""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

import tide
from benchmarks.harness import Row, Timing, apart, public_data, timed
from benchmarks.slices import Slices
from benchmarks.streams import heavy_tailed

WEEK = 7 * 86_400
ALGORITHMS = ("degree", "pagerank", "components")
SHARES, WINDOWS = [0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99], [1, 2, 4, 8, 16, 32]


def rows(large: bool) -> Iterator[Row]:
    tiny = heavy_tailed(20_000, 20, 4000)
    streams = {"4,000 batches of 20 events": (tiny, 1)}
    if path := public_data("sx-mathoverflow.txt.gz"):
        table = pa.table(pd.read_csv(path, sep=" ", names=["src", "dst", "time"]))
        streams = {"MathOverflow, 336 weeks": (table, WEEK)} | streams
    if large:
        streams["48 batches of 50,000 events"] = heavy_tailed(300_000, 50_000, 48), 1
    for name, (table, every) in streams.items():
        peer = _Raphtory(table) if every == WEEK and find_spec("raphtory") else None
        for window in (4 * every, None) if every == WEEK else (4 * every,):
            for algorithm in ALGORITHMS:
                yield from _history(name, table, every, window, algorithm, peer)
        yield _tune(name, table, every)
        if table is not tiny:
            yield from _spread(name, table, every, peer)


def _warmed(work: Any, table: pa.Table) -> Timing:
    work(table.take(np.arange(0, len(table), 50)))
    return timed(lambda: work(table), 3)


def _analysed(table: pa.Table, every: int, window: int | None, algorithm: str) -> Timing:
    model = tide.Window(window) if window else tide.Snapshot()
    return _warmed(lambda t: getattr(tide, algorithm)(tide.read(t).history(model, every=every)).to_arrow(), table)


def _history(name: str, table: pa.Table, every: int, window: int | None, algorithm: str, peer: Any) -> Iterator[Row]:
    feature = f"{algorithm}, {'windows of 4 batches' if window else 'snapshots'}"
    ours = apart(_analysed, table, every, window, algorithm)
    quick = ours.seconds < 0.5 and (window or algorithm == "degree")
    theirs = timed(lambda: getattr(Slices(table, every, window), algorithm)(), 3 if quick else 1)
    _assert_agree(ours.result, theirs.result)
    yield Row(
        feature,
        "Python",
        name,
        ours,
        "NumPy and SciPy loop",
        theirs.seconds,
        None if feature.startswith("degree") else 2,
    )
    if peer:
        times = np.unique(ours.result["time"])
        some = times[len(times) // 8 :: len(times) // 4].tolist()
        seconds = sum(peer.view(algorithm, ours.result, time, window) for time in some) * len(times) / len(some)
        note = f"scaled from {len(some)} views, without loading or ranking; it counts no parallel edges"
        yield Row(feature, "Python", name, ours, "Raphtory", seconds, 1, note)


def _assert_agree(ours: pa.Table, theirs: pa.Table) -> None:
    orders = [np.argsort(t["time"].to_numpy() << 20 | t["vertex"].to_numpy()) for t in (ours, theirs)]
    for name in set(theirs.column_names) - {"rank"}:
        a, b = (table[name].to_numpy()[order] for table, order in zip((ours, theirs), orders, strict=True))
        if b.dtype.kind == "f":
            _, where, sizes = np.unique(ours["time"].to_numpy()[orders[0]], return_inverse=True, return_counts=True)
            assert (np.abs(a - b) <= 2e-4 * np.maximum(b, 1 / sizes[where])).all()
        else:
            np.testing.assert_array_equal(a, b)


def _tune(name: str, table: pa.Table, every: int) -> Row:
    models = [*map(tide.Decay, SHARES), *(tide.Window(length * every) for length in WINDOWS)]
    ours = _warmed(lambda t: tide.tune(tide.read(t), every=every, models=models), table)
    theirs = timed(lambda: Slices(table, every).precisions(SHARES, WINDOWS, 100))
    found = ours.result.to_pandas().set_index("model")["test"][[model.label for model in models]]
    np.testing.assert_allclose(found, theirs.result[:, -ours.result.test_batches :].mean(axis=1), atol=1e-6)
    return Row(f"tune, {len(models)} models", "Python", name, ours, "NumPy loop", theirs.seconds, 2)


def _spread(name: str, table: pa.Table, every: int, peer: Any) -> Iterator[Row]:
    source = int(np.bincount(table["src"]).argmax())
    for chance, cascades in ((1.0, 1), (0.1, 96)):

        def work(events: pa.Table, chance: float = chance) -> pa.Table:
            graph = tide.read(events).graph(tide.Snapshot(), every=every)
            return tide.spread(graph, source, probability=chance).to_arrow()

        ours = _warmed(work, table)
        theirs = timed(lambda: Slices(table, every).spread(source, chance, cascades))  # noqa: B023
        gaps = ours.result["mean"].to_numpy() - [theirs.result[v] for v in ours.result["vertex"].to_pylist()]
        assert np.abs(gaps).mean() <= (0 if chance == 1 else 0.06) and abs(gaps.mean()) < 0.01
        feature = "spread" if chance == 1 else f"spread, {cascades} cascades at {chance}"
        yield Row(feature, "Python", name, ours, "Python loop over bit sets", theirs.seconds, 2)
        if peer and chance == 1:
            seconds = peer.spread(source, ours.result)
            yield Row(feature, "Python", name, ours, "Raphtory", seconds, 1, "without loading")


class _Raphtory:
    """Each method checks an answer against Tide's, as far as their definitions agree, and gives the seconds taken."""

    def __init__(self, table: pa.Table) -> None:
        import raphtory

        self.algorithms, self.graph = raphtory.algorithms, raphtory.Graph()
        self.graph.load_edges(table.to_pandas(), time="time", src="src", dst="dst")

    def view(self, algorithm: str, ours: pa.Table, time: int, window: int | None) -> float:
        """The faster of working on the view and on a copy of it. PageRank gets just 20 iterations."""
        run = {
            "degree": lambda graph: graph.nodes.in_degree().compute(),
            "pagerank": lambda graph: self.algorithms.pagerank(graph, iter_count=20),
            "components": self.algorithms.weakly_connected_components,
        }[algorithm]
        view = self.graph.window(time - window if window else 0, time)
        tries = [timed(lambda: run(view.materialize())), timed(lambda: run(view))]
        ours = ours.filter(ours["time"].to_numpy() == time)
        assert sorted(node.id for node in tries[0].result.nodes()) == sorted(ours["vertex"].to_pylist())
        if algorithm == "components":
            assert len({str(label) for label in tries[0].result.values()}) == len(ours["label"].unique())
        return min(attempt.seconds for attempt in tries)

    def spread(self, source: int, ours: pa.Table) -> float:
        done = timed(lambda: self.algorithms.temporally_reachable_nodes(self.graph, 1000, 0, [source]))
        for row in ours.take(np.arange(0, len(ours), 250)).to_pylist():  # reading all of its answer takes minutes
            assert any(done.result[row["vertex"]].values()) == bool(row["mean"])
        return done.seconds
