"""The algorithms beside a loop over the samples with SciPy, NetworKit or NetworkX.

Tide's time includes building the aggregate graph from the events, and ranking. A peer is given the aggregate graph's
sorted edges and masks, and picks out and builds each sample. It is timed on one core on a few samples, and scaled as if
it used all cores perfectly.
"""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import networkit as nk
import networkx as nx
import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.sparse.linalg import svds

import tide
from benchmarks.harness import Row, public_data, timed
from benchmarks.streams import heavy_tailed
from tide.engines.threads import cores
from tide.graph.bulk import BulkSet
from tide.graph.lane import Lane, lanes_of

AS_FAST = 1 / 1.2


class OwnKatz(tide.VertexProgram):
    in_place = warm = True
    alpha: float = 0.001

    def message(self, state, vertex):
        return state + 1

    def update(self, state, total, vertex):
        return self.alpha * total


class Case:
    """One input, with its first few samples laid out for the peers."""

    def __init__(self, title: str, events: Any, every: Any, samples: int = 96, few: int = 2) -> None:
        self.title, self.samples = f"{title}, {samples} samples", samples
        self.graph = partial(events.graph, tide.Decay(0.8), every=every, samples=samples)
        self.first = events.graph(tide.Decay(0.8), every=every, samples=16)
        self.lane_at = lanes_of(BulkSet.of(self.first.aggregate, 0))
        self.lanes = list(map(self.lane_at, range(few)))
        busiest = np.bincount(self.lanes[0].src).argmax()
        self.source = self.lanes[0].ids[busiest].as_py()

    def row(
        self, ours: Any, peer: str, build: Any, solve: Any, agree: Any, target: float | None, repeats: int = 2
    ) -> Row:
        """`agree` is given a lane, Tide's values for its vertices, the peer's graph and the peer's answer."""
        checked, building, solving = ours(self.first), 0.0, 0.0
        values = checked.samples().iloc[:, : len(self.lanes)].copy() if agree else None
        for index, lane in enumerate(self.lanes):
            began = time.perf_counter()
            graph = build(self.lane_at(index))
            built = time.perf_counter()
            answer = solve(graph, lane)
            building, solving = building + built - began, solving + time.perf_counter() - built
            assert not agree or agree(lane, values[index][lane.ids.to_pylist()].to_numpy(), graph, answer)
        timing, scale = timed(lambda: ours(self.graph()).top(10), repeats), self.samples / len(self.lanes) / cores()
        note = f"peer scaled from {len(self.lanes)} samples; {solving * scale:.3g} s without building its graphs"
        return Row(checked.name, "Python", self.title, timing, peer, (building + solving) * scale, target, note)


def matrix(lane: Lane) -> csr_array:
    return csr_array((np.ones(len(lane.src)), (lane.src, lane.dst)), shape=(len(lane), len(lane)))


def rows_as_they_are(lane: Lane) -> csr_array:
    """Quicker than `matrix`, for the searches that parallel edges do not disturb."""
    indptr = lane.src.searchsorted(np.arange(len(lane) + 1, dtype=np.int32)).astype(np.int32)
    weight = np.ones(len(lane.src)) if lane.weight is None else lane.weight
    return csr_array((weight, lane.dst, indptr), shape=(len(lane), len(lane)))


def networkit(lane: Lane, directed: bool = False, weighted: bool = False) -> Any:
    ends = (lane.src, lane.dst) if directed else (np.minimum(lane.src, lane.dst), np.maximum(lane.src, lane.dst))
    pairs = csr_array((np.ones(len(lane.src)), ends), shape=(len(lane), len(lane))).tocoo()
    kept = (pairs.row != pairs.col) | weighted
    edges = pairs.data[kept], (pairs.row[kept].astype(np.uint64), pairs.col[kept].astype(np.uint64))
    return nk.GraphFromCoo(edges, n=len(lane), weighted=weighted, directed=directed)


def close(lane: Lane, ours: np.ndarray, graph: Any, theirs: Any) -> bool:
    return np.allclose(ours, theirs, rtol=1e-4, atol=1e-4 * np.mean(theirs))


def same_giant(lane: Lane, ours: np.ndarray, graph: Any, labels: np.ndarray) -> bool:
    return np.array_equal(ours, labels == np.bincount(labels).argmax())


def connectivity(case: Case, target: float | None) -> Iterator[Row]:
    def start(lane: Lane) -> int:
        return lane.ids.index(case.source).as_py()

    def weak(graph: Any, _: Lane) -> np.ndarray:
        return csgraph.connected_components(graph)[1]

    def hops(graph: Any, lane: Lane) -> np.ndarray:
        """Read off SciPy's search tree a level at a time, which is many times faster than its `shortest_path`."""
        order, parents = csgraph.breadth_first_order(graph, start(lane))
        found, places = np.full(len(lane), np.nan), np.empty(len(lane), np.int32)
        places[order] = np.arange(len(order))
        above, first, stop, depth = places[parents[order[1:]]], 0, 1, 0
        while first < stop:
            found[order[first:stop]] = depth
            first, stop, depth = stop, 1 + above.searchsorted(np.int32(stop)), depth + 1
        return found

    def same_hops(lane: Lane, ours: np.ndarray, graph: Any, theirs: np.ndarray) -> bool:
        return np.array_equal(ours, theirs, equal_nan=True)

    yield case.row(tide.components, "SciPy", rows_as_they_are, weak, same_giant, target)
    yield case.row(partial(tide.distance, sources=case.source), "SciPy", rows_as_they_are, hops, same_hops, target)


def by_weight(case: Case) -> Row:
    def lengths(graph: Any, lane: Lane) -> np.ndarray:
        return csgraph.dijkstra(graph, indices=lane.ids.index(case.source).as_py())

    def same(lane: Lane, ours: np.ndarray, graph: Any, theirs: np.ndarray) -> bool:
        return np.allclose(np.where(np.isnan(ours), np.inf, ours), theirs)

    return case.row(partial(tide.distance, sources=case.source), "SciPy", rows_as_they_are, lengths, same, AS_FAST)


def own_program(case: Case) -> Row:
    alpha = tide.katz(case.first).summary.set_index("measure")["mean"]["katz.alpha"] / 2
    own, built_in = OwnKatz(alpha=alpha), partial(tide.katz, alpha=alpha)
    found, wanted = (run(case.first).samples().sort_index() for run in (own, built_in))
    assert np.allclose(found, wanted, rtol=2e-4, atol=2e-4 * wanted.mean(axis=None))  # but not in their means
    ours, theirs = (timed(lambda run=run: run(case.graph()).top(10), 2) for run in (own, built_in))
    return Row("a user's Katz", "Python", case.title, ours, "tide.katz", theirs.seconds, 0.5, "compiled beforehand")


def structure(case: Case) -> Iterator[Row]:
    def strong(graph: Any, _: Lane) -> np.ndarray:
        return csgraph.connected_components(graph, connection="strong")[1]

    def authorities(graph: Any, _: Lane) -> np.ndarray:
        vector = svds(graph, 1, tol=1e-5, return_singular_vectors="vh")[2][0]
        return vector / vector.sum()

    def scores(kind: Any, **options: Any) -> Callable[..., Any]:
        return lambda graph, _: kind(graph, **options).run().scores()

    yield case.row(tide.strong_components, "SciPy", matrix, strong, same_giant, AS_FAST)
    yield case.row(tide.hits, "SciPy svds", matrix, authorities, close, AS_FAST)
    yield case.row(tide.core, "NetworKit", networkit, scores(nk.centrality.CoreDecomposition), close, AS_FAST)
    local = scores(nk.centrality.LocalClusteringCoefficient, turbo=True)
    yield case.row(tide.clustering, "NetworKit", networkit, local, close, AS_FAST)

    # Estimates from different pivots differ, so the two are compared where they are exact.
    tiny = tide.read(heavy_tailed(300, 300, 3)).graph(tide.Snapshot(), every=1)
    exact = nk.centrality.Betweenness(
        networkit(lanes_of(BulkSet.of(tiny.aggregate, 0))(0), True), normalized=True
    ).run()
    assert np.allclose(tide.betweenness(tiny).to_pandas().sort_values("vertex")["mean"], exact.scores())
    pivots = scores(nk.centrality.EstimateBetweenness, nSamples=16)
    yield case.row(tide.betweenness, "NetworKit", partial(networkit, directed=True), pivots, None, AS_FAST)


def communities(case: Case) -> Row:
    found = []

    def louvain(graph: Any, _: Lane) -> None:
        found.append((nk.community.PLM(graph, refine=True).run().getPartition(), graph))

    row = case.row(tide.communities, "NetworKit PLM", partial(networkit, weighted=True), louvain, None, AS_FAST, 1)
    ours = tide.communities(case.first).summary.set_index("measure")["mean"]["communities.modularity"]
    assert ours > np.mean([nk.community.Modularity().getQuality(*pair) for pair in found]) - 0.02
    return row


def adapter(case: Case) -> Row:
    def build(lane: Lane) -> Any:
        graph = nx.MultiDiGraph()
        graph.add_nodes_from(range(len(lane)))
        graph.add_edges_from(zip(lane.src.tolist(), lane.dst.tolist(), strict=True))
        return graph

    mapped = partial(tide.map_samples, function=nx.pagerank, name="map_samples(networkx.pagerank)")
    return case.row(mapped, "NetworkX", build, lambda graph, _: list(nx.pagerank(graph).values()), close, AS_FAST, 1)


def rows(large: bool) -> Iterator[Row]:
    nk.setNumberOfThreads(1)
    if path := public_data("sanremo/Sanremo2016_final-activity.txt.gz"):
        small = Case("Sanremo", tide.read(path), "1h", few=4)
    else:
        small = Case("simulated, 50k vertices", tide.read(tide.simulate(50_000, 40_000, 12).events), "1h", few=4)
    yield from connectivity(small, None)
    yield own_program(small)
    yield from structure(small)
    yield communities(small)
    yield adapter(Case("simulated, 5k vertices", tide.read(tide.simulate(5000, 5000, 24).events), "1h", few=8))
    if large:
        events, title = heavy_tailed(200_000, 200_000, 25), "200k vertices, 1M edges a sample"
        yield from structure(Case(title, tide.read(events), 1, 32))
        events = events.append_column("weight", [np.random.default_rng(0).random(len(events))])
        yield by_weight(Case(f"{title}, weighted", tide.read(events, weight="weight"), 1, 32))
        steady = Case("1M vertices, 5M edges a sample", tide.read(heavy_tailed(1_000_000, 1_000_000, 25)), 1)
        yield from connectivity(steady, 5)
        yield own_program(steady)
