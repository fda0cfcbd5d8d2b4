"""What needs a Spark application of its own. `test_cluster.py` runs each function in a fresh process."""

import gc
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil
from pyspark.sql import SparkSession

import tide
from benchmarks.streams import heavy_tailed
from tests.engines.comparing import assert_same_analyses, assert_same_scores
from tests.streams import edge_rows, random_events
from tide.engines import engine_for
from tide.engines.spark import caching
from tide.graph.aggregate import Aggregate


@contextmanager
def application(master, **settings):
    settings = {f"spark.{name.replace('_', '.')}": value for name, value in settings.items()}
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.driver.host": "127.0.0.1"}
    quick = {f"spark.{side}.extraJavaOptions": "-XX:TieredStopAtLevel=1" for side in ("driver", "executor")}
    with SparkSession.builder.master(master).config(map=quiet | quick | settings).getOrCreate() as spark:
        yield spark


def executors():
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if "CoarseGrainedExecutorBackend" in " ".join(child.cmdline()):
                yield child


def two_executors():
    with application("local-cluster[2,1,1024]", tide_partitions="3") as spark:
        frame = random_events(events=4000, vertices=500, text=True)
        here = tide.read(frame).graph(every=1, samples=32)
        there = {
            plan: tide.read(frame[::2], spark=spark)
            .graph(every=1, samples=32, plan=plan)
            .advance(tide.read(frame[1::2]))
            for plan in ("set", "block")
        }
        options = {"distance.sources": frame["src"][0], "katz.alpha": 0.0005}
        for graph in there.values():
            assert edge_rows(graph) == edge_rows(here)
            found = assert_same_analyses(here, graph, ["degree", "katz", "pagerank", "components", "distance"], options)
        print("agreed")
        balance(spark)
        later = there["set"].advance(at=13)
        by_set = tide.pagerank(later).to_arrow()
        lose_an_executor(there["block"], found["pagerank"])
        assert tide.pagerank(later).to_arrow().equals(by_set)  # from the replicas of its log and warm state
        print("survived")


def balance(spark):
    """100 batches of 100,000 events, a fifth of them to one vertex, in 16 partitions."""
    spark.conf.set("spark.tide.partitions", "16")
    table = heavy_tailed(100_000, 100_000, 100)
    table = table.set_column(1, "dst", [np.where(np.arange(len(table)) % 5, table["dst"], 0)])
    graph = tide.read(table[:9_800_000], spark=spark).graph(every=1)
    for start in (9_800_000, 9_900_000):
        graph = graph.advance(tide.read(table[start : start + 100_000]))
    frame = graph.sampling, graph.moments, graph.traits
    edges = graph.logs.map(lambda log: Aggregate(log, *frame).edges).collect()
    assert len(edges) == 16 and max(edges) <= 1.05 * min(edges)
    print(f"balanced: {max(edges) / min(edges):.3f}")


def lose_an_executor(graph, expected):
    run_job, killed = caching.run_job, []

    def killing(context, description, *rest):
        if description.endswith("superstep 3"):  # its tasks go to the dead executor, which held state and messages
            killed.append(next(executors()))
            killed[0].kill()
        return run_job(context, description, *rest)

    caching.run_job = killing
    found = tide.pagerank(graph)
    assert killed and found.to_arrow().equals(expected.to_arrow())


def many_advances():
    with application("local[2]", local_dir=str(Path("local").absolute()), tide_partitions="2") as spark:
        context, held = spark.sparkContext, []
        context.setCheckpointDir("checkpoints")
        graph = tide.read(random_events(batches=1, events=50), spark=spark).graph(tide.Window(5), every=1)
        for batch in range(1, 201):
            graph = graph.advance(tide.read(random_events(batch, 50).assign(time=batch)))
            if batch % 20 == 0:
                tide.pagerank(graph)
                gc.collect()
                files = [sum(path.is_file() for path in Path(name).rglob("*")) for name in ("checkpoints", "local")]
                lineage = graph.logs._rdd.toDebugString().count(b"\n")
                cached = sum(rdd.memSize() + rdd.diskSize() for rdd in context._jsc.sc().getRDDStorageInfo())
                held.append([len(context._jsc.getPersistentRDDs()), cached, lineage, *files])
        first, last = np.max(held[1:4], axis=0), np.max(held[-3:], axis=0)
        assert first[3] and (last <= first * [1, 1.5, 1, 1, 1] + [0, 0, 0, 0, 12]).all(), held  # shuffles go soon after
        print("flat", held[1], held[-1])


def fractional_cpus():
    with application("local[1]", task_cpus="0.5") as spark:
        engine, frame = engine_for(spark), random_events()
        assert (engine.slots, engine.threads) == (2, 1)
        assert_same_scores(*(tide.degree(tide.read(frame, spark=on).graph(every=1)) for on in (None, spark)))
        print("shared")


def bare_executors():
    """The test hides Tide from the executors, and leaves them nowhere to cache kernels."""
    with application("local[1]", executorEnv_HOME="/dev/null/home") as spark:
        frame = random_events()
        graph = tide.read(frame, spark=spark).graph(every=1, samples=16)
        assert_same_scores(tide.degree(tide.read(frame).graph(every=1, samples=16)), tide.degree(graph))
        assert all("tide.zip" in path for path in graph.logs.map(lambda _: sys.modules["tide"].__file__).collect())
        print("shipped")
