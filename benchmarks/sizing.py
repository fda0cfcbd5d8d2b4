"""`python -m benchmarks.sizing [SIZE]` counts the bytes in docs/sizing.md. It needs no Spark, and times nothing."""

import sys
import tracemalloc

import tide
from benchmarks.streams import heavy_tailed
from tide.catalog.names import resolve
from tide.engines import threads
from tide.partitioned.division import divide
from tide.partitioned.layout import lay_out
from tide.plans.choice import Size

NAMES, OPTIONS = ["degree", "katz", "pagerank"], {"katz.alpha": 0.0005}


def main(size: int) -> None:
    threads.allowed.set(1)  # as in a Spark task
    tide.analyze(tide.read(heavy_tailed(500, 500, 5)).graph(every=1), NAMES, OPTIONS)
    graph = tide.read(heavy_tailed(size, size, 30)).graph(every=1)
    [log], estimate = graph.logs.collect(), Size(graph, resolve(NAMES))
    print(f"log: {sum(piece.nbytes for piece in log.pieces) / len(log):.1f} bytes an event")
    tracemalloc.start()
    tide.analyze(graph, NAMES, OPTIONS)
    peak, edges, vertices = tracemalloc.get_traced_memory()[1], graph.aggregate.edges, len(graph.aggregate)
    tracemalloc.stop()
    print(f"{edges:,} edges (estimated {estimate.edges:,.0f}), {vertices:,} vertices ({estimate.vertices:,.0f})")
    print(f"by set: peak {peak / edges:.0f} bytes an edge beyond the log; planned {estimate.by_set(1, 1) / edges:.0f}")
    print("| blocks | stored, bytes an edge | largest / mean | superstep, bytes an edge | bytes a vertex |")
    for count in (2, 4, 16, 64):
        division, _ = divide(graph.logs, graph.sampling, graph.moments, graph.traits, count, "")
        layout = lay_out(graph.logs, division, "in", "")
        arrays = [array for block in layout.blocks.collect() for array in vars(block).values()]
        stored = sum(getattr(array, "nbytes", 0) for array in arrays) / edges
        sent = 4 * (sum(facts.sent for facts in layout.facts) + count * len(division.hubs) * graph.samples)
        largest = max(facts.edges for facts in layout.facts) * count / edges
        print(f"| {count} | {stored:.0f} | {largest:.2f} | {sent / edges:.0f} | {sent / vertices:,.0f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 300_000)
