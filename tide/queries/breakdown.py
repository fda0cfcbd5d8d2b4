"""What each event adds to a score.

Degree, Katz and PageRank are all sums over a vertex's edges of `weight * passed`, where in each sample a source
passes 1, `alpha * (1 + its Katz)` or `damping * its PageRank / its out-degree`. PageRank adds its jump. A mean over
samples of such sums splits by event, by bulk set and, for a plain degree, by partition of the log.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tide.algorithms.degree import Degree
from tide.algorithms.expected_degree import ExpectedDegree
from tide.algorithms.katz import Katz
from tide.algorithms.pagerank import PageRank
from tide.algorithms.sources import source_lanes
from tide.engines import Parts
from tide.engines.threads import in_threads
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet, count_lanes
from tide.graph.log import Log
from tide.graph.pieces import stable_order
from tide.graph.vertices import NOBODY, TEXT
from tide.graph.views import Graph
from tide.kernels import layout, listing
from tide.models import Decay, Snapshot
from tide.queries.index import DST, SRC, Index, count_samples, in_set


@dataclass(frozen=True, eq=False)
class Breakdown:
    """Some of the parts of one algorithm's scores at one time. The others are in other partitions.

    For Katz and PageRank, `passed[end]` has what each event's sender at that end passes, summed over some bulk sets,
    and `jumps` has each code's. Just one of the breakdowns that have an event `counts` it. `decay` is set if the
    score is the exact expected degree, and the index then has all the events.
    """

    algorithm: Any
    index: Index
    decay: Decay | None = None
    passed: np.ndarray | None = None
    jumps: np.ndarray | None = None
    counts: bool = True

    @classmethod
    def of(cls, algorithm: Any, aggregate: Aggregate, sets: range) -> Breakdown:
        model = aggregate.sampling.model
        if isinstance(algorithm, ExpectedDegree) and isinstance(model, Decay):
            everything = replace(aggregate.sampling, model=Snapshot(), sets=1)
            return cls(algorithm, Index(Aggregate(aggregate.log, everything, aggregate.times, aggregate.traits)), model)
        index = Index.of(aggregate)
        if isinstance(algorithm, Degree):
            return cls(algorithm, index)
        ends = (SRC,) if aggregate.traits.directed else (SRC, DST)
        senders = [(aggregate.numbers % max(1, len(aggregate)))[index.ends[:, end]] for end in ends]
        passed, jumps = np.zeros((len(ends), len(index.rows))), np.zeros(len(index.vertices))
        wide = index.masks if index.sampling.sampled else index.masks_of(index.rows)
        sets = sets if len(aggregate) else range(0)
        solved = in_threads(lambda number: _solve(algorithm, aggregate.bulk(number)), sets, len(sets))
        for number, (passes, jump) in zip(sets, solved, strict=True):
            masks = in_set(wide, number).copy()
            for end in ends:
                listing.add_passed(senders[end], masks, passes, passed[end])
            jumps[aggregate.codes] += jump
        return cls(algorithm, index, None, passed, jumps if isinstance(algorithm, PageRank) else None, 0 in sets)

    def parts(self, ids: list[str], first: int) -> pa.Table:
        """`number, source, kind, age, part, events` and the wide mask, for each event of the vertices that are numbered
        from `first`, and for each one's jump, which has no source."""
        index, algorithm, codes = self.index, self.algorithm, self.index.codes(ids)
        direction = index.way(algorithm.direction)
        indptr, events = index.events(direction)
        sizes = indptr[codes + 1] - indptr[codes]
        numbers = np.repeat(np.arange(len(codes)), sizes)
        events = events[np.arange(len(numbers)) + (indptr[codes] - np.cumsum(sizes) + sizes)[numbers]]
        edges = index.ends[events, DST] != NOBODY
        numbers, events = numbers[edges], events[edges]
        src, dst = index.ends.take(events, axis=0).T
        sources, masks, ages = src ^ dst ^ codes[numbers], index.masks_of(events), self._ages(events)
        if self.passed is not None:
            part = self.passed[(sources != src).astype(int), events] / index.samples
        elif algorithm.distinct:
            part = _count_first(numbers.searchsorted(np.arange(len(codes) + 1)), sources, masks, index) / index.samples
        else:
            part = self.decay.chance(ages, index.sampling.clock) if self.decay else count_samples(masks) / index.samples
            part[(src == dst) & (direction == "both")] *= 2
        if algorithm.weight:
            part *= index.column("weight", events)
        kinds = pa.array(index.kinds, TEXT).take(index.column("kind", events))
        columns = {"number": first + numbers, "source": index.ids.take(sources), "kind": kinds, "age": ages}
        columns |= {"part": part, "events": np.full(len(events), int(self.counts))}
        table = pa.table(columns | {f"mask {w}": masks[:, w] for w in range(index.words)})
        if self.jumps is None:
            return table
        numbers = np.flatnonzero(self.jumps[codes])
        columns = {name: pa.nulls(len(numbers), table[name].type) for name in table.column_names[:4]}
        columns |= {name: np.zeros(len(numbers), table[name].type.to_pandas_dtype()) for name in table.column_names[4:]}
        jumps = {"number": first + numbers, "part": self.jumps[codes[numbers]] / index.samples}
        return pa.concat_tables([table, pa.table(columns | jumps)])

    def _ages(self, events: np.ndarray) -> np.ndarray:
        clock, order, ages = self.index.sampling.clock, stable_order(events), np.empty(len(events), np.int64)
        starts, batches = clock.runs(self.index.column("time", events[order]))
        ages[order] = np.repeat(clock.batch(self.index.time - 1) - batches, np.diff(starts))
        return ages


def break_down(graph: Graph, algorithm: Any) -> Parts[Breakdown]:
    """On Spark a degree is split where the log is. Other scores need all of the graph, as in the by-set plan."""
    sampling, moments, traits = graph.sampling, graph.moments, graph.traits
    if isinstance(algorithm, Katz):
        algorithm = replace(algorithm, automatic=False)  # its alpha has been settled
    if not graph.engine.spark:
        return graph.engine.distribute([Breakdown.of(algorithm, graph.aggregate, range(sampling.sets))])
    logs, groups = graph.logs, 1
    if not isinstance(algorithm, Degree) or algorithm.distinct:
        groups = 1 if isinstance(algorithm, Degree) else min(sampling.sets, graph.engine.slots)
        held = logs.map(lambda log: sampling.forget(log, moments[0], moments[0]))
        logs = held.flat_map(lambda log: [(group, log) for group in range(groups)]).exchange(groups)

    def work(number: int, blocks: Iterator[Log]) -> Iterator[Breakdown]:
        aggregate = Aggregate(Log.merge(list(blocks)), sampling, moments, traits)
        yield Breakdown.of(algorithm, aggregate, range(number, sampling.sets, groups))

    return logs.map_parts(work).keep(description=f"explaining {algorithm.name}")


def _solve(algorithm: Any, bulk: BulkSet) -> tuple[np.ndarray, Any]:
    """What each vertex passes in each lane for a unit of weight, and the sum of its jumps over the lanes."""
    scores = algorithm.run(bulk, None).values.astype(np.float64)
    if isinstance(algorithm, Katz):
        return algorithm.alpha * (1 + scores), 0.0
    out = (bulk if algorithm.weight else bulk.unweighted()).out_degree()
    passed = np.where(out > 0, algorithm.damping * scores, 0)
    landing = source_lanes(bulk, algorithm.sources) if algorithm.sources else bulk.present
    each = (scores.sum(axis=0) - passed.sum(axis=0)) / np.maximum(count_lanes(landing), 1)
    jumps = np.zeros(len(bulk))
    listing.add_passed(np.zeros(len(bulk), np.uint32), landing, each[None], jumps)
    return np.divide(passed, out, out=passed, where=out > 0), jumps


def _count_first(rows: np.ndarray, sources: np.ndarray, masks: np.ndarray, index: Index) -> np.ndarray:
    """In how many samples each event is the newest with its source, which is the one that a distinct degree counts."""
    first, seen = np.zeros_like(masks), np.zeros(len(index.vertices), np.uint16)
    for number in range(index.sampling.sets):
        mask = in_set(masks, number).copy()
        layout.drop_parallel(rows, sources, mask.copy(), seen, mask)
        in_set(first, number)[:] = mask
    return count_samples(first)
