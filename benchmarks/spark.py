"""Spark on two cores: both plans beside GraphX and at a tenth of the size, and the steady step beside this process."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pyspark

import tide
from benchmarks.harness import Row, Timing, local_spark, timed
from benchmarks.streams import heavy_tailed

BATCHES, REPLAYED, SAMPLES = 30, 8, 96
NAMES, OPTIONS = ["degree", "katz", "pagerank"], {"katz.alpha": 0.0005}
TARGETS = {"set": 200, "block": 50}


def rows(large: bool) -> Iterator[Row]:
    size = 1_000_000 if large else 50_000
    label = f"{size:,} vertices, {size:,} events a batch"
    table = heavy_tailed(size, size, BATCHES + REPLAYED)
    start = table[: BATCHES * size]
    (graphx_first, graphx_again), here = graphx(start), in_process(start)
    expected, each = here.result, replace(here, seconds=here.seconds / SAMPLES)
    yield Row("PageRank", "Python", label, each, "GraphX", graphx_first, note="for each sample, as on Spark below")
    spark = local_spark()
    for plan in TARGETS:  # compiles the kernels, and starts the workers
        tide.analyze(tide.read(heavy_tailed(500, 500, 5), spark=spark).graph(every=1, plan=plan), NAMES, OPTIONS)
    tenth = heavy_tailed(size // 10, size // 10, BATCHES, seed=2)
    (*firsts, again), parts = pagerank(spark, start), pagerank(spark, tenth)
    for (plan, target), whole, part in zip(TARGETS.items(), firsts, parts, strict=False):
        top, steps = whole.result
        assert_same(top, expected)
        each, feature = replace(whole, seconds=whole.seconds / SAMPLES), f"PageRank by {plan}"
        note = f"for each sample: Tide runs {SAMPLES} cold to tol 1e-4 ({steps:.0f} steps), GraphX one for 20 steps"
        yield Row(feature, "Spark", label, each, "GraphX", graphx_first, target if large else None, note)
        yield Row(feature, "Spark", label, whole, "12 times its time on a tenth of the edges", 12 * part.seconds, 1)
    assert_same(again.result[0], expected)
    each, note = replace(again, seconds=again.seconds / SAMPLES), "on each side, the better of two more runs"
    yield Row("PageRank by set, again", "Spark", label, each, "GraphX", graphx_again, note=note)
    for feature, work, limit in (("steady step in a replay", replay, 1.5), ("advance and analyze", step, 2.5)):
        here, there = (work(on, table, size) for on in (None, spark))
        assert_same(there.result, here.result)
        note = f"degree, Katz and PageRank; the target is at most {limit} times as long"
        yield Row(feature, "Spark", label, there, "Tide in process", here.seconds, 1 / limit if large else None, note)
    spark.stop()


def graphx(table: pa.Table) -> tuple[float, float]:
    """GraphX's first and later time for sample 0, without loading it, once its top is seen to agree."""
    graph = tide.read(table).graph(every=1, samples=16)
    tables, _ = graph.edge_tables()
    first = [edges.filter(np.frombuffer(_octets(edges), np.uint8)[::2] & 1 == 1) for edges in tables.collect()]
    shell = Path(pyspark.__file__).parent / "bin" / "spark-shell"
    settings = ["spark.ui.enabled=false", "spark.driver.host=127.0.0.1", "spark.driver.memory=6g"]
    with TemporaryDirectory() as folder:
        pq.write_table(pa.concat_tables(first).select(["src", "dst"]), f"{folder}/sample.parquet")
        command = [shell, "--master", "local[2]", *(word for one in settings for word in ("--conf", one))]
        command += ["-I", Path(__file__).with_name("graphx.scala").absolute()]
        environment = os.environ | {"TIDE_SAMPLE": f"{folder}/sample.parquet", "SPARK_HOME": str(shell.parents[1])}
        done = subprocess.run(command, input="", capture_output=True, text=True, cwd=folder, env=environment)
    assert "RESULT" in done.stdout, done.stdout + done.stderr
    first_run, later_run, *top = done.stdout.rpartition("RESULT")[2].splitlines()[0].split()
    ours = tide.pagerank(graph).samples()[0]
    for vertex, rank in (pair.split(":") for pair in top):
        assert abs(ours[int(vertex)] / float(rank) - 1) < 0.02
    return float(first_run), float(later_run)


def in_process(table: pa.Table) -> Timing:
    """From keyed events to the top of the ranked table."""
    graph = tide.read(table).graph(every=1)
    return timed(lambda: tide.pagerank(graph).top(100))


def _octets(edges: pa.Table) -> Any:
    return pc.cast(edges["mask"], pa.binary(2)).combine_chunks().buffers()[1][: 2 * len(edges)]


def pagerank(spark: Any, table: pa.Table) -> list[Timing]:
    """From keyed events on the executors to the top of the ranked table: under each plan, and then by set again."""

    def run(plan: str) -> tuple[Any, float]:
        scores = tide.pagerank(replace(graph, plan=plan))
        return scores.top(100), next(m.mean for m in scores.measures if m.measure.endswith("iterations"))

    graph = tide.read(table, spark=spark).graph(every=1)
    return [*(timed(partial(run, plan)) for plan in TARGETS), timed(partial(run, "set"), 2)]


def replay(spark: Any, table: pa.Table, size: int) -> Timing:
    """The time for each batch of a history, from keyed events."""
    history = tide.read(table, spark=spark).history(every=1, start=BATCHES + 1)
    timing = timed(lambda: tide.analyze(history, NAMES, OPTIONS)["pagerank"].top(100)[-100:])
    return replace(timing, seconds=timing.seconds / REPLAYED)


def step(spark: Any, table: pa.Table, size: int) -> Timing:
    """The better of two steps, each from a new batch in this process."""

    def advance() -> Any:
        nonlocal graph
        graph = graph.advance(tide.read(table[graph.time * size :][:size]))
        return tide.analyze(graph, NAMES, OPTIONS)["pagerank"].top(100)

    graph = tide.read(table[: BATCHES * size], spark=spark).graph(every=1)
    tide.analyze(graph, NAMES, OPTIONS)
    return timed(advance, 2)


def assert_same(found: Any, expected: Any) -> None:
    np.testing.assert_allclose(found["mean"], expected["mean"], 3e-4)
    assert found["vertex"].tolist()[:5] == expected["vertex"].tolist()[:5]
