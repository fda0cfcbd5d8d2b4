"""`python -m benchmarks.large_graph`: advance and analyse 100M edges by block, and print each process's peak memory.

It starts two executor processes and a driver of 1 GB, and needs about 5 GB of memory and 25 GB of disk.
"""

import argparse
import logging
import os
import sys
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Any

import psutil

import tide
from benchmarks.harness import local_spark

BATCHES, P, ALPHA = 12, 0.8, 1e-6  # 16 samples hold every event of 12 batches
EVENT_BYTES = 24


def events(spark: Any, vertices: int, per_batch: int, first: int, stop: int) -> Any:
    """Made on the executors. The k-th sender has weight about k^-0.5, and the k-th receiver k^-0.8."""
    rows = spark.range(first * per_batch, stop * per_batch, 1, (stop - first) * -(-per_batch // 2_000_000))

    def drawn(salt: int, power: int) -> str:
        return f"cast(pow(pmod(xxhash64(id, {salt}), 1 << 30) / (1 << 30), {power}) * {vertices} as int)"

    source = f"({drawn(1, 2)} + {vertices // 2}) % {vertices}"
    return rows.selectExpr(f"{source} as src", f"{drawn(2, 5)} as dst", f"cast(id div {per_batch} as int) as time")


def watch(peaks: dict[str, int]) -> None:
    me = psutil.Process()
    while True:
        for process in (me, *me.children(recursive=True)):
            with suppress(psutil.Error, OSError, StopIteration), open(f"/proc/{process.pid}/status") as status:
                side = "driver's" if me.pid in (process.pid, process.ppid()) else "largest executor"
                role = f"{side} {'JVM' if process.name() == 'java' else 'Python process'}"
                peaks[role] = max(peaks[role], 1024 * int(next(row for row in status if "VmHWM" in row).split()[1]))
        time.sleep(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=102_000_000)
    parser.add_argument("--vertices", type=int, default=2_000_000)
    parser.add_argument("--analyze", default="degree,katz")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tide").setLevel(logging.INFO)
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    peaks: dict[str, int] = defaultdict(int)
    threading.Thread(target=watch, args=(peaks,), daemon=True).start()
    settings = {"spark.driver.memory": "1g", "spark.executor.memory": "1g", "spark.tide.partitions": "32"}
    spark = local_spark("local-cluster[2,1,1024]", **settings, **{"spark.tide.taskMemory": "300m"})
    size, began = (options.vertices, options.edges // BATCHES), time.perf_counter()

    def done(what: str) -> None:
        memory = ", ".join(f"{role} {peak / 1e6:,.0f} MB" for role, peak in sorted(peaks.items()))
        print(f"{time.perf_counter() - began:5.0f} s  {what}. Peaks so far: {memory}", flush=True)

    graph = tide.read(events(spark, *size, 0, BATCHES - 1)).graph(tide.Decay(P), every=1, samples=16)
    done("read")
    graph = graph.advance(tide.read(events(spark, *size, BATCHES - 1, BATCHES)))
    done("advanced")
    names = options.analyze.split(",")
    scores = tide.analyze(graph, names, {"katz.alpha": ALPHA} if "katz" in names else {})
    for found in scores.values():
        print(found.top(3), found.summary[["measure", "mean"]], sep="\n")
    done(f"analysed a graph that is {options.edges * EVENT_BYTES / 1e6:,.0f} MB as stored")
    if "degree" in scores:
        [top] = scores["degree"].top(1).itertuples()
        received = events(spark, *size, 0, BATCHES).where(f"dst = {top.vertex}")
        [[expected]] = received.selectExpr(f"sum(pow({P}, {BATCHES - 1} - time))").collect()
        assert abs(top.mean - expected) < 1e-3 * expected
        print(f"Spark SQL gives vertex {top.vertex} an expected degree of {expected:,.1f}")
    spark.stop()


if __name__ == "__main__":
    main()
