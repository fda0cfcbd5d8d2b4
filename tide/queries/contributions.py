"""What each vertex passes along an edge of weight 1, in each sample: the terms that Katz and PageRank are sums of."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.analysis.results import Ranked
from tide.analysis.terms import RandomWalk
from tide.engines import Parts
from tide.engines.threads import in_threads
from tide.graph.bulk import BulkSet, count_lanes
from tide.graph.vertices import Vertices, id_keys, id_texts
from tide.graph.views import View
from tide.kernels.lanes import LANES, pack
from tide.kernels.listing import add_passed
from tide.partitioned.division import owners
from tide.partitioned.layout import groups
from tide.plans.running import run
from tide.queries.index import in_set

Solved = tuple[
    np.ndarray, np.ndarray | None
]  # one bulk set's scores, and for PageRank its out-degrees, as `[vertices, 16]`


@dataclass(frozen=True, eq=False)
class Contributions:
    """For some vertices, by bulk set: what Katz passes, or `damping * PageRank / out-degree`.

    Row i is about code i + 1. For PageRank, `landing` has the lanes in which a jump may land on each vertex; and
    `totals` has, by set and lane, the rank that jumps from these vertices, and how many of them it may land on.
    """

    vertices: Vertices
    passed: list[np.ndarray]
    landing: list[np.ndarray]
    totals: np.ndarray

    @classmethod
    def of(cls, walk: RandomWalk | None, keys: np.ndarray, sets: Iterable[Solved], weighted: bool) -> Contributions:
        """Weights may be in any unit, so what is passed for each then needs the range of a float64."""
        passed, landing, totals = [], [], []
        chosen = walk.sources if walk else ()
        lands = np.isin(keys, id_keys(id_texts(chosen))) | (not chosen)
        for scores, out in sets:
            rank = scores.astype(np.float64) if weighted else scores
            if walk is None or out is None:
                passed.append(rank)
                continue
            sent = np.where(out > 0, walk.damping * rank, 0)
            landing.append(pack(scores > 0) * lands)
            totals.append([(rank - sent).sum(axis=0, dtype=np.float64), count_lanes(landing[-1])])
            passed.append(np.divide(sent, out, out=sent, where=out > 0))
        return cls(
            Vertices(np.append(Vertices.empty().keys, keys)), passed, landing, np.reshape(totals, (-1, 2, LANES))
        )

    def sums(self, sources: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """What the vertices with these keys pass in all the samples of a wide mask each."""
        rows, sums = self.vertices.find_keys(sources) - np.uint32(1), np.zeros(len(sources))
        for number, passed in enumerate(self.passed):
            add_passed(rows, in_set(masks, number).copy(), passed, sums)
        return sums

    def jumps(self, keys: np.ndarray, totals: np.ndarray) -> np.ndarray:
        """What jumps to these vertices in all the samples, given the `totals` of all vertices; 0 for any not here."""
        codes, sums = self.vertices.find_keys(keys), np.zeros(len(keys))
        for landing, (rank, count) in zip(self.landing, totals, strict=True):
            masks = np.zeros(len(keys), np.uint16)
            masks[codes > 0] = landing[codes[codes > 0] - 1]
            add_passed(np.zeros(len(keys), np.uint32), masks, (rank / np.maximum(count, 1))[None], sums)
        return sums


def contributions(graph: View, passed: Algorithm, walk: RandomWalk | None) -> Parts[Contributions]:
    """Each vertex in the partition that `by_owner` gives, with the `totals` as notes. Scores keep only their means, so
    the samples are solved again."""
    engine = graph.engine
    parts = _on_spark(graph, passed, walk) if engine.spark else engine.distribute([_here(graph, passed, walk)])
    return parts.keep(attrgetter("totals"), f"explaining {passed.name}")


def by_owner(table: pa.Table, column: str, count: int) -> Iterator[tuple[int, pa.Table]]:
    """A table's rows for each partition, by the vertex in one column."""
    if count == 1:
        return iter([(0, table)])
    return enumerate(map(table.take, groups(owners(id_keys(table[column]), count), count)))


def _here(graph: View, passed: Algorithm, walk: RandomWalk | None) -> Contributions:
    aggregate, sets = graph.aggregate, range(graph.sampling.sets)

    def solve(number: int) -> Solved:
        bulk = BulkSet.of(aggregate, number)
        values = passed.run(bulk, None).values
        assert values is not None
        return values, walk.out_weight.run(bulk, None).values if walk else None

    return Contributions.of(walk, aggregate.keys, in_threads(solve, sets, len(sets)), graph.traits.weighted)


def _on_spark(graph: View, passed: Algorithm, walk: RandomWalk | None) -> Parts[Contributions]:
    """From each sample's own scores, which either plan can give, whatever the size of the graph."""
    count, sets, weighted = graph.engine.partitions, graph.sampling.sets, graph.traits.weighted
    wanted = [passed, walk.out_weight] if walk else [passed]

    def address(block: Ranked) -> Iterator[tuple[int, pa.Table]]:
        return by_owner(block.table.select(["vertex", "samples"]), "vertex", count)

    def gather(_: int, blocks: Iterator[pa.Table]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        table = pa.concat_tables(blocks).combine_chunks()
        keys, samples = id_keys(table["vertex"]), table["samples"].combine_chunks()
        order, lanes = np.argsort(keys), np.zeros((len(keys), sets * LANES))
        lanes[:, : samples.type.list_size] = samples.flatten().to_numpy().reshape(-1, samples.type.list_size)[order]
        yield keys[order], np.ascontiguousarray(lanes.reshape(-1, sets, LANES).swapaxes(0, 1))

    def join(_: int, blocks: Iterator[Any]) -> Iterator[Contributions]:
        (keys, scores), *others = blocks
        yield Contributions.of(
            walk, keys, zip(scores, others[0][1] if others else [None] * sets, strict=True), weighted
        )

    found = run(graph, wanted, samples=True).values()
    first, *others = (scores.ranked().flat_map(address).exchange(count).map_parts(gather) for scores in found)
    return first.beside(*others).map_parts(join)
