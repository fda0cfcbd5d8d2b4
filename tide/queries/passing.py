"""What each vertex passes along an edge of weight 1, in each sample: the terms that Katz and PageRank are sums of."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tide.algorithms.degree import Degree
from tide.algorithms.katz import Katz
from tide.analysis.algorithm import Outcome
from tide.analysis.blocks.division import owners
from tide.analysis.blocks.layout import groups
from tide.analysis.running import run
from tide.engines import Parts
from tide.engines.threads import in_threads
from tide.graph.bulk import BulkSet, count_lanes
from tide.graph.vertices import Vertices, id_keys, id_texts
from tide.graph.views import Graph
from tide.kernels.lanes import LANES, pack
from tide.kernels.listing import add_passed
from tide.queries.index import in_set

Solved = tuple[Any, Any]  # one bulk set's scores, and for PageRank its out-degrees, as `[vertices, 16]`


@dataclass(frozen=True, eq=False)
class Passing:
    """For some vertices, by bulk set: what Katz passes, or `damping * PageRank / out-degree`.

    Row i is about code i + 1. For PageRank, `landing` has the lanes in which a jump may land on each vertex; and
    `totals` has, by set and lane, the rank that jumps from these vertices, and how many of them it may land on.
    """

    vertices: Vertices
    passed: list[np.ndarray]
    landing: list[np.ndarray]
    totals: np.ndarray

    @classmethod
    def of(cls, algorithm: Any, keys: np.ndarray, sets: Iterable[Solved], weighted: bool) -> Passing:
        """Weights may be in any unit, so what is passed for each then needs the range of a float64."""
        passed, landing, totals = [], [], []
        chosen = getattr(algorithm, "sources", ())
        lands = np.isin(keys, id_keys(id_texts(chosen))) | (not chosen)
        for scores, out in sets:
            rank = scores.astype(np.float64) if weighted else scores
            if isinstance(algorithm, Katz):
                passed.append(rank)
                continue
            sent = np.where(out > 0, algorithm.damping * rank, 0)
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


def passings(graph: Graph, algorithm: Any) -> Parts[Passing]:
    """Each vertex in the partition that `by_owner` gives, with the `totals` as notes. Scores keep only their means, so
    the samples are solved again."""
    parts = _on_spark(graph, algorithm) if graph.engine.spark else graph.engine.distribute([_here(graph, algorithm)])
    return parts.keep(lambda passing: passing.totals, f"explaining {algorithm.name}")


def by_owner(table: pa.Table, column: str, count: int) -> Iterator[tuple[int, pa.Table]]:
    """A table's rows for each partition, by the vertex in one column."""
    if count == 1:
        return iter([(0, table)])
    return enumerate(map(table.take, groups(owners(id_keys(table[column]), count), count)))


def _here(graph: Graph, algorithm: Any) -> Passing:
    aggregate, katz, sets = graph.aggregate, isinstance(algorithm, Katz), range(graph.sampling.sets)
    settled = KatzPassed(**vars(algorithm)) if katz else algorithm

    def solve(number: int) -> Solved:
        bulk = aggregate.bulk(number)
        out = None if katz else OutWeight(weight=algorithm.weight).run(bulk, None).values
        return settled.run(bulk, None).values, out

    return Passing.of(algorithm, aggregate.keys, in_threads(solve, sets, len(sets)), graph.traits.weighted)


def _on_spark(graph: Graph, algorithm: Any) -> Parts[Passing]:
    """From each sample's own scores, which either plan can give, whatever the size of the graph."""
    katz, count, sets = isinstance(algorithm, Katz), graph.engine.partitions, graph.sampling.sets
    weighted = graph.traits.weighted
    wanted = [KatzPassed(**vars(algorithm))] if katz else [algorithm, OutWeight(weight=algorithm.weight)]

    def address(block: Any) -> Iterator[tuple[int, pa.Table]]:
        return by_owner(block.table.select(["vertex", "samples"]), "vertex", count)

    def gather(_: int, blocks: Iterator[pa.Table]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        table = pa.concat_tables(blocks).combine_chunks()
        keys, samples = id_keys(table["vertex"]), table["samples"].combine_chunks()
        order, lanes = np.argsort(keys), np.zeros((len(keys), sets * LANES))
        lanes[:, : samples.type.list_size] = samples.flatten().to_numpy().reshape(-1, samples.type.list_size)[order]
        yield keys[order], np.ascontiguousarray(lanes.reshape(-1, sets, LANES).swapaxes(0, 1))

    def join(_: int, blocks: Iterator[Any]) -> Iterator[Passing]:
        (keys, scores), *others = blocks
        yield Passing.of(algorithm, keys, zip(scores, others[0][1] if others else [None] * sets, strict=True), weighted)

    found = run(graph, wanted, samples=True).values()
    first, *others = (scores.ranked().flat_map(address).exchange(count).map_parts(gather) for scores in found)
    return first.beside(*others).map_parts(join)


@dataclass(frozen=True)
class KatzPassed(Katz):
    """What a walk's last step is worth from each vertex."""

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        found = super().run(bulk, warm)
        scores: Any = found.values
        alphas, first_step = found.measures["alpha"], self.alpha or 1.0
        if isinstance(bulk, BulkSet):
            return Outcome(first_step + alphas * scores)
        return Outcome(scores.map(lambda own, place: first_step + alphas[place] * own))


@dataclass(frozen=True)
class OutWeight(Degree):
    """The out-degree that PageRank divides by, in which an undirected self-loop counts once."""

    name = "out-degree"

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        return Outcome((bulk if self.weight else bulk.unweighted()).out_degree())
