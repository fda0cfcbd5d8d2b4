"""Against what people write in place of Tide: one SciPy matrix that fades by p with each batch, with warm starts."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

import tide
from benchmarks.harness import Row, Timing, apart, public_data, timed
from benchmarks.steady import COUNTED, OTHERS, STEADY, STEPS, Case

P, PEER = 0.8, "weighted SciPy script"


class Script:
    """It ranks by degree, Katz and PageRank in float32. Ids are numbered beforehand, at no cost to it."""

    def __init__(self, vertices: int, alpha: float, names: list[str]) -> None:
        self.matrix, self.alpha, self.names = csr_array((vertices, vertices), dtype=np.float32), alpha, names
        self.scores = {"katz": np.zeros(vertices, np.float32), "pagerank": np.ones(vertices, np.float32)}

    def add(self, src: np.ndarray, dst: np.ndarray) -> None:
        batch = csr_array((np.ones(len(src), np.float32), (dst, src)), shape=self.matrix.shape)
        self.matrix = np.float32(P) * self.matrix + batch

    def rank(self) -> dict[str, np.ndarray]:
        matrix, scores = self.matrix, self.scores
        scores["degree"] = matrix.sum(axis=1)
        scores["katz"] = _fixed_point(lambda x: np.float32(self.alpha) * (matrix @ (x + 1)), scores["katz"], 1e-4)
        if "pagerank" in self.names:
            passed = np.float32(0.85) / np.maximum(matrix.sum(axis=0), 1e-30)
            scores["pagerank"] = _fixed_point(lambda x: matrix @ (passed * x) + 1, scores["pagerank"], 2e-5)
        return {name: np.argsort(-scores[name]) for name in self.names}


def _fixed_point(function, x, limit):
    change = np.inf
    while change >= limit:
        new = function(x)
        x, change = new, (np.abs(new - x) / np.maximum(new, new.mean())).max()
    return x


def _columns(table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    return table["src"].to_numpy(), table["dst"].to_numpy()


def _steps(case: Case, model: tide.Decay, names: list[str]) -> tuple[Timing, float]:
    """Tide's step and the script's, taken in turn."""
    table, script = case.stream(), Script(case.vertices, case.alpha, names)
    batches = [table.slice(i * case.per_batch, case.per_batch) for i in range(case.batches + STEPS)]
    graph = tide.read(pa.concat_tables(batches[: case.batches])).graph(model, every=1, samples=case.samples)
    for batch in batches[: case.batches]:
        script.add(*_columns(batch))

    def ours(batch):
        nonlocal graph
        graph = graph.advance(tide.read(batch))
        return {n: scores.to_arrow() for n, scores in tide.analyze(graph, names, {"katz.alpha": case.alpha}).items()}

    def theirs(batch):
        script.add(*_columns(batch))
        return script.rank()

    steps = []
    for batch in batches[case.batches :]:
        found, wanted = timed(lambda batch=batch: ours(batch)), timed(lambda batch=batch: theirs(batch))
        _assert_same_leaders({n: t["vertex"][:100].to_numpy() for n, t in found.result.items()}, wanted.result)
        steps.append((found.seconds, wanted.seconds, found.megabytes))
    seconds, peer, megabytes = zip(*steps[-COUNTED:], strict=True)
    return Timing(median(seconds), max(megabytes)), median(peer)


def _history(title: str, file: str, every: str, alpha: float) -> Row:
    names, table = ["degree", "katz", "pagerank"], tide.read(public_data(file)).table.timed(True).collect()
    table = pa.concat_tables(table).select(["src", "dst", "time"])
    table = table.set_column(2, "time", table["time"].cast(pa.timestamp("us", "UTC")))
    ids, ends = np.unique(np.concatenate(_columns(table)), return_inverse=True)
    src, dst = ends.astype(np.int32).reshape(2, -1)

    def ours():
        history = tide.read(table).history(tide.Decay(P, sampled=False), every=every)
        return {n: scores.to_arrow() for n, scores in tide.analyze(history, names, {"katz.alpha": alpha}).items()}

    ours()
    found, times = timed(ours, 3), table["time"].to_numpy()
    cuts = np.unique(found.result["degree"]["time"].to_numpy())

    def theirs():
        script, batch = Script(len(ids), alpha, names), cuts.searchsorted(times, "right")
        order = np.argsort(batch, kind="stable")
        rankings = []
        for rows in np.split(order, batch[order].searchsorted(np.arange(1, len(cuts)))):
            script.add(src[rows], dst[rows])
            rankings.append(script.rank())
        return rankings

    wanted, middle = timed(theirs, 2), min(50, len(cuts) - 1)  # before any event is too faint for Tide's graph
    leaders = {n: t["vertex"].to_numpy()[t["time"].to_numpy() == cuts[middle]][:100] for n, t in found.result.items()}
    _assert_same_leaders(leaders, {name: ids[order] for name, order in wanted.result[middle].items()})
    return Row("unsampled history", "Python", f"{title}, {len(cuts)} times", found, PEER, wanted.seconds, 5)


def _assert_same_leaders(found: dict[str, np.ndarray], wanted: dict[str, np.ndarray]) -> None:
    for name, leaders in found.items():
        assert np.isin(leaders, wanted[name][:100]).sum() >= 98, name


def rows(large: bool) -> Iterator[Row]:
    for case in [STEADY] * large + OTHERS[:1]:
        ours, peer = apart(_steps, case, tide.Decay(P, sampled=False), ["degree", "katz", "pagerank"])
        yield Row("unsampled step", "Python", case.name, ours, PEER, peer, 2)
        ours, peer = apart(_steps, replace(case, samples=16), tide.Decay(P), ["degree", "katz"])
        yield Row("degree and Katz, 16 samples", "Python", case.name, ours, PEER, peer, 1)
    if public_data(""):
        yield _history("Sanremo", "sanremo/Sanremo2016_final-activity.txt.gz", "10min", 1e-4)
        yield _history("MathOverflow", "sx-mathoverflow.txt.gz", "1w", 1e-3)
