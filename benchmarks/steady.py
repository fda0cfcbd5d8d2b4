"""The steady step: one more batch, from new events to ranked estimates of degree, Katz and PageRank."""

import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import tide
from benchmarks import graphblas_loop, scipy_loop
from benchmarks.harness import Row, Timing, apart, timed
from benchmarks.scipy_loop import NAMES
from benchmarks.streams import heavy_tailed

STEPS, COUNTED, PEER_SAMPLES = 6, 3, 6


@dataclass(frozen=True)
class Case:
    """After so many `batches` come `STEPS` more. The process grows in the first few, so the last `COUNTED` count."""

    name: str
    vertices: int = 100_000
    per_batch: int = 100_000
    batches: int = 30
    p: float = 0.8
    samples: int = 96
    alpha: float = 0.0005
    shape: str = ""
    seed: int = 7

    def stream(self) -> pa.Table:
        table = heavy_tailed(self.vertices, self.per_batch, self.batches + STEPS, self.seed)
        src, dst = table["src"].to_numpy(), table["dst"].to_numpy()
        if self.shape == "hub":
            dst = np.where(np.arange(len(dst)) % 2, dst, 0)
        if self.shape == "chain":
            src = np.random.default_rng(self.seed).integers(0, self.vertices - 1, len(src), dtype=np.int32)
            dst = src + 1
        return pa.table({"src": src, "dst": dst, "time": table["time"].cast(pa.int16())})


STEADY = Case("1M vertices, 1M events a batch", 1_000_000, 1_000_000, seed=1)
SMALL = Case("2,000 vertices, 2,000 events a batch", 2000, 2000)
OTHERS = [
    Case("100k vertices and events a batch"),
    Case("the same with text ids", shape="text", seed=8),
    Case("the same with half to one hub", shape="hub", alpha=0.0001, seed=9),
    Case("the same along one chain", shape="chain", seed=10),
    Case("the same with 1,024 samples", samples=1024, seed=11),
    Case("100k vertices, 5,000 events a batch, p = 0.99", per_batch=5000, batches=500, p=0.99, seed=12),
]


def tide_steps(case: Case) -> tuple[Timing, float, dict, str]:
    """The step, the part of it that advances the aggregate graph, the last top 100s, and the iterations."""
    table = case.stream()

    def batches(start: int, stop: int) -> tide.Events:
        some = table[start * case.per_batch : stop * case.per_batch]
        if case.shape == "text":
            named = {end: pc.binary_join_element_wise("user", some[end].cast("string"), "") for end in ("src", "dst")}
            some = pa.table(named | {"time": some["time"]})
        return tide.read(some)

    def analyse() -> dict[str, tide.Scores]:
        return tide.analyze(graph, NAMES, {"katz.alpha": case.alpha})

    def iterations(found: dict[str, tide.Scores]) -> list[float]:
        return [next(m.mean for m in found[name].measures if m.measure.endswith("iterations")) for name in NAMES[1:]]

    def advance() -> None:
        nonlocal graph
        graph = graph.advance(batches(batch, batch + 1))
        graph.aggregate.layout()

    graph = batches(0, case.batches).graph(tide.Decay(case.p), every=1, samples=case.samples)
    cold, steps = iterations(analyse()), []
    for batch in range(case.batches, case.batches + STEPS):  # noqa: B007
        moved, done = timed(advance), timed(analyse)
        steps.append((moved.seconds + done.seconds, moved.seconds, max(moved.megabytes, done.megabytes)))
        tops, warm = {name: scores.top(100) for name, scores in done.result.items()}, iterations(done.result)
        del done
    saved = ", ".join(f"{name} {a:.3g} cold, {b:.3g} warm" for name, a, b in zip(NAMES[1:], cold, warm, strict=True))
    seconds, advancing, _ = np.median(steps[-COUNTED:], axis=0)
    return Timing(seconds, max(step[2] for step in steps)), advancing, tops, f"sweeps: {saved}"


def peer_step(one_sample: Callable, case: Case, table: pa.Table, tops: dict) -> tuple[float, float]:
    """The loop's time, from a few samples and as if it scaled perfectly over the cores; and how many bulk sets are
    as accurate on the top 100 as its samples."""
    table = table[(STEPS - 1) * case.per_batch :]
    src, dst, batch = (table[name].to_numpy() for name in ("src", "dst", "time"))
    chance = (case.p ** (batch[-1] - batch)).astype(np.float32)
    runs = [timed(lambda s=s: one_sample(src, dst, chance, case.vertices, case.alpha, s)) for s in range(PEER_SAMPLES)]
    sets = 0.0
    for name, samples in zip(NAMES, np.stack([run.result for run in runs], axis=1), strict=True):
        top = tops[name]
        theirs = samples[:, top["vertex"].astype(str).str.removeprefix("user").astype(int)] / top["mean"].to_numpy()
        variance = theirs.var(axis=0, ddof=1).mean()
        assert np.mean((theirs.mean(axis=0) - 1) ** 2) < 4 * variance / PEER_SAMPLES + 1e-5, name
        sets = max(sets, case.samples / 16 * np.mean((top["stderr"] / top["mean"]) ** 2) / (variance / case.samples))
    return np.median([run.seconds for run in runs]) * case.samples / os.cpu_count(), sets


def rows(large: bool) -> Iterator[Row]:
    for case in [STEADY, SMALL, *OTHERS] if large else [SMALL, OTHERS[0]]:
        (step, advancing, tops, note), table, main = apart(tide_steps, case), case.stream(), case is STEADY
        loop, sets = peer_step(scipy_loop.one_sample, case, table, tops)
        yield Row("steady step", "Python", case.name, step, "SciPy loop", loop, 20 if main else None, note)
        if case in (STEADY, SMALL, OTHERS[0]):
            other, _ = peer_step(graphblas_loop.one_sample, case, table, tops)
            yield Row("steady step", "Python", case.name, step, "GraphBLAS loop", other)
        if main:
            moved = Timing(advancing, step.megabytes)
            yield Row("its advance and layout", "Python", case.name, moved, "the whole step", step.seconds, 1 / 0.15)
            fewer = replace(case, samples=16 * math.ceil(sets))
            note = f"{fewer.samples} stratified samples for 96 independent ones, of which {16 * sets:.1f} are needed"
            step = apart(tide_steps, fewer)[0]
            yield Row("as accurate on the top 100", "Python", case.name, step, "SciPy loop", loop, 30, note)
        if case is OTHERS[0]:
            yield Row("steady step, AVX2 alone", "Python", case.name, with_avx2(tops), "this CPU", step.seconds, 0.5)


def with_avx2(tops: dict) -> Timing:
    with TemporaryDirectory() as cache:
        settings = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": cache}
        step, _, found, _ = apart(tide_steps, OTHERS[0], **settings)
    for name in NAMES:
        np.testing.assert_allclose(found[name]["mean"], tops[name]["mean"], rtol=1e-4)
    return step
