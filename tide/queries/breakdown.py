"""What each event adds to a score.

Degree, Katz and PageRank are all sums over a vertex's edges of the weight times what the source passes on, and a mean
over samples of such sums splits by event. The first hop fetches a vertex's events from the partitions of the log. For
Katz and PageRank a second takes them to their sources, and there PageRank's jump is added.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tide.analysis.terms import Terms
from tide.engines import Parts
from tide.events.values.ids import TEXT
from tide.graph.aggregate import Aggregate
from tide.graph.log import Log
from tide.graph.pieces import stable_order
from tide.graph.vertices import NOBODY, id_keys, id_texts
from tide.graph.views import View
from tide.kernels import layout
from tide.kernels.lanes import LANES
from tide.models import Decay, Snapshot
from tide.queries.contributions import Contributions, by_owner, contributions
from tide.queries.index import DST, Index, count_samples, in_set
from tide.queries.requests import share_out


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One algorithm's scores in one graph. For an expected degree under `decay`, the indexes have every event."""

    graph: View
    terms: Terms
    indexes: Parts[Index]
    decay: Decay | None
    contributions: Parts[Contributions] | None

    @classmethod
    def of(cls, graph: View, terms: Terms, only: list[str] | None = None) -> Breakdown:
        """For any vertex, or for `only` some."""
        model, moments, traits = graph.model, graph.moments, graph.traits
        decay = model if terms.expected and isinstance(model, Decay) else None
        sampling = replace(graph.sampling, model=Snapshot(), sets=1) if decay else graph.sampling
        if decay or only or graph.engine.spark:
            logs = graph.logs.map(partial(_about, only)) if only else graph.logs
            indexes = logs.map(lambda log: Index(Aggregate(log, sampling, moments, traits)))
            indexes = indexes.keep(description="listing events by vertex")
        else:
            indexes = graph.engine.distribute([Index.of(graph.aggregate)])
        passed = contributions(graph, terms.passed, terms.walk) if terms.passed else None
        return cls(graph, terms, indexes, decay, passed)

    def parts(self, ids: list[str]) -> Parts[pa.Table]:
        """One table for each share of the vertices, of `number` (in `ids`), `source, kind, age, part, events` and the
        words of the wide mask. It has a row for each event, and one with no source for each jump."""
        shares, samples = share_out(len(ids), self.graph.engine), self.graph.samples
        tables = self.indexes.map(partial(_events, ids, self.terms, self.decay))
        if self.contributions:
            count = self.contributions.count
            tables = tables.flat_map(lambda table: by_owner(table, "source", count)).exchange(count)
            passed = partial(_passed, id_keys(id_texts(ids)), np.sum(self.contributions.notes, axis=0), samples)
            tables = self.contributions.beside(tables).map_parts(passed)

        def address(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
            numbers = table["number"].to_numpy()
            return enumerate(table.filter((share.start <= numbers) & (numbers < share.stop)) for share in shares)

        tables = tables.flat_map(address).exchange(len(shares)).map_parts(lambda _, some: [pa.concat_tables(some)])
        return tables.map(partial(_counted_once, samples)) if self.terms.distinct else tables


def masks_in(parts: pa.Table) -> np.ndarray:
    """The wide masks of a table of parts."""
    return np.stack([parts[name].to_numpy() for name in parts.column_names if name.startswith("mask")], axis=1)


def _about(ids: list[str], log: Log) -> Log:
    wanted = np.zeros(len(log.vertices), bool)
    wanted[log.vertices.find(id_texts(ids))] = True
    pieces = (piece.take(wanted[piece.src] | wanted[piece.dst]) for piece in log.pieces)
    return replace(log, pieces=tuple(filter(len, pieces)))


def _events(ids: list[str], terms: Terms, decay: Decay | None, index: Index) -> pa.Table:
    """For Katz and PageRank, `part` is as yet just the weight."""
    codes, direction, clock = index.codes(ids), index.traits.way(terms.direction), index.sampling.clock
    indptr, events = index.events(direction)
    sizes = indptr[codes + 1] - indptr[codes]
    numbers = np.repeat(np.arange(len(codes)), sizes)
    events = events[layout.spans(indptr[codes], sizes)]
    rows = stable_order(events)
    rows = rows[index.ends[events[rows], DST] != NOBODY]
    numbers, events = numbers[rows], events[rows]
    starts, batches = clock.runs(index.column("time", events))
    ages = np.repeat(clock.batch(index.time - 1) - batches, np.diff(starts))
    (src, dst), masks = index.ends.take(events, axis=0).T, index.masks_of(events)
    part = index.column("weight", events) if terms.weight else np.ones(len(events))
    if terms.passed is None:
        part = part * (decay.chance(ages, clock) if decay else count_samples(masks) / index.samples)
        part[(src == dst) & (direction == "both")] *= 2
    columns = {"number": numbers, "source": index.ids.take(src ^ dst ^ codes[numbers])}
    columns |= {"kind": pa.array(index.kinds, TEXT).take(index.column("kind", events)), "age": ages}
    columns |= {"part": part, "events": np.ones(len(events), np.int64)}
    return pa.table(columns | {f"mask {w}": masks[:, w] for w in range(index.words)})


def _passed(keys: np.ndarray, totals: np.ndarray, samples: int, _: int, blocks: Iterator[Any]) -> Iterator[pa.Table]:
    contributions, *tables = blocks
    events = pa.concat_tables(tables)
    yield _with_part(
        events, events["part"].to_numpy() * contributions.sums(id_keys(events["source"]), masks_in(events)) / samples
    )
    jumps = contributions.jumps(keys, totals) / samples
    numbers = np.flatnonzero(jumps)
    columns = {field.name: pa.repeat(pa.scalar(0, field.type), len(numbers)) for field in list(events.schema)[4:]}
    columns |= {name: pa.nulls(len(numbers), events[name].type) for name in ("source", "kind", "age")}
    yield pa.table(columns | {"number": numbers, "part": jumps[numbers]}).select(events.column_names)


def _counted_once(samples: int, parts: pa.Table) -> pa.Table:
    """In each sample a distinct degree counts just one of a source's events, which is taken to be the youngest."""
    parts = parts.sort_by([(name, "ascending") for name in ("number", "age", "kind")])
    rows = np.append(np.flatnonzero(np.diff(parts["number"].to_numpy(), prepend=-1)), len(parts))
    sources = parts["source"].combine_chunks().dictionary_encode().indices.to_numpy().astype(np.uint32)
    masks, seen = masks_in(parts), np.zeros(len(parts), np.uint16)
    for number in range(-(-samples // LANES)):
        first = in_set(masks, number).copy()
        layout.drop_parallel(rows, sources, first.copy(), seen, first)
        in_set(masks, number)[:] = first
    return _with_part(parts, count_samples(masks) / samples)


def _with_part(parts: pa.Table, part: np.ndarray) -> pa.Table:
    return parts.set_column(parts.column_names.index("part"), "part", [part])
