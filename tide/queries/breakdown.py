"""What each event adds to a score.

Degree, Katz and PageRank are all sums over a vertex's edges of the weight times what the source passes on, and a mean
over samples of such sums splits by event. The first hop fetches a vertex's events from the partitions of the log. For
Katz and PageRank a second takes them to their sources, and there PageRank's jump is added.
"""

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
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY, id_keys, id_texts
from tide.graph.views import View
from tide.kernels import layout
from tide.kernels.lanes import LANES
from tide.kernels.sampling import CERTAIN, draw_masks
from tide.models import Snapshot
from tide.queries.contributions import Contributions, by_owner, contributions
from tide.queries.index import DST, Index, count_samples, in_set
from tide.queries.requests import share_out


@dataclass(frozen=True, eq=False)
class Breakdown:
    """One algorithm's scores in one graph. If events count `by_chance`, the indexes have those that no lane holds."""

    graph: View
    terms: Terms
    indexes: Parts[Index]
    by_chance: Sampling | None
    contributions: Parts[Contributions] | None

    @classmethod
    def of(cls, graph: View, terms: Terms, only: list[str] | None = None) -> Breakdown:
        """For any vertex, or for `only` some."""
        sampling, moments, traits = graph.sampling, graph.moments, graph.traits
        by_chance = sampling if sampling.unsampled or (sampling.sampled and terms.expected) else None
        if widened := sampling.sampled and terms.expected:
            sampling = replace(sampling, model=Snapshot(), sets=1)
        if widened or only or graph.engine.spark:
            cut = partial(graph.sampling.cut, time=moments[0], closed_forms=True)
            logs = graph.logs.map(partial(_about, only)) if only else graph.logs
            logs = logs.map(cut) if widened else logs
            indexes = logs.map(lambda log: Index(Aggregate(log, sampling, moments, traits)))
            indexes = indexes.keep(description="listing events by vertex")
        else:
            indexes = graph.engine.distribute([Index.of(graph.aggregate)])
        passed = contributions(graph, terms.passed, terms.walk) if terms.passed else None
        return cls(graph, terms, indexes, by_chance, passed)

    def parts(self, ids: list[str]) -> Parts[pa.Table]:
        """One table for each share of the vertices, of `number` (in `ids`), `source, kind, age, part, events` and the
        words of the wide mask. It has a row for each event, and one with no source for each jump."""
        shares, samples = share_out(len(ids), self.graph.engine), self.graph.samples
        tables = self.indexes.map(partial(_events, ids, self.terms, self.by_chance))
        if self.contributions:
            count = self.contributions.count
            tables = tables.flat_map(lambda table: by_owner(table, "source", count)).exchange(count)
            passed = partial(
                _passed, self.terms, id_keys(id_texts(ids)), np.sum(self.contributions.notes, axis=0), samples
            )
            tables = self.contributions.beside(tables).map_parts(passed)

        def address(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
            numbers = table["number"].to_numpy()
            return enumerate(table.filter((share.start <= numbers) & (numbers < share.stop)) for share in shares)

        tables = tables.flat_map(address).exchange(len(shares)).map_parts(lambda _, some: [pa.concat_tables(some)])
        if not self.terms.distinct:
            return tables
        return tables.map(partial(_counted_once, samples, self.by_chance is not None))


def masks_in(parts: pa.Table) -> np.ndarray:
    """The wide masks of a table of parts."""
    return np.stack([parts[name].to_numpy() for name in parts.column_names if name.startswith("mask")], axis=1)


def _about(ids: list[str], log: Log) -> Log:
    wanted = np.zeros(len(log.vertices), bool)
    wanted[log.vertices.find(id_texts(ids))] = True
    pieces = (piece.take(wanted[piece.src] | wanted[piece.dst]) for piece in log.pieces)
    return replace(log, pieces=tuple(filter(len, pieces)))


def _events(ids: list[str], terms: Terms, by_chance: Sampling | None, index: Index) -> pa.Table:
    """For Katz and PageRank, `part` is as yet just the weight, or the chance times that."""
    codes, clock = index.codes(ids), index.sampling.clock
    direction = index.traits.way("both" if terms.direction == "net" else terms.direction)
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
    if by_chance:
        chances = by_chance.chances(index.piece, index.rows[events], index.time)
        part = part * chances
        masks = _drawn(by_chance, index.column("key", events), chances) if by_chance.sampled else masks
    if terms.direction == "net":
        part = part * ((dst == codes[numbers]).astype(float) - (src == codes[numbers]))
    elif terms.passed is None and not terms.distinct:
        part[(src == dst) & (direction == "both")] *= 2
    columns = {"number": numbers, "source": index.ids.take(src ^ dst ^ codes[numbers])}
    columns |= {"kind": pa.array(index.kinds, TEXT).take(index.column("kind", events)), "age": ages}
    columns |= {"part": part, "events": np.ones(len(events), np.int64)}
    return pa.table(columns | {f"mask {w}": masks[:, w] for w in range(masks.shape[1])})


def _drawn(sampling: Sampling, keys: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """The wide masks of events."""
    masks, levels = np.zeros((len(keys), sampling.samples // 64 + 1), np.uint64), np.rint(chances * CERTAIN)
    for number, salt in enumerate(sampling.salts):
        in_set(masks, number)[:] = draw_masks(keys, levels.astype(np.uint32), salt)
    return masks


def _passed(
    terms: Terms, keys: np.ndarray, totals: np.ndarray, samples: int, _: int, blocks: Iterator[Any]
) -> Iterator[pa.Table]:
    """An event that counts by its chance carries the mean of what its source passes on, over all the samples."""
    contributions, *tables = blocks
    events = pa.concat_tables(tables)
    sources, masks = id_keys(events["source"]), masks_in(events)
    known = contributions.vertices.find_keys(sources) != NOBODY
    masks = np.full_like(masks, ~np.uint64(0)) if terms.expected and samples > 1 else masks
    passed = np.full(len(events), terms.least_passed)
    passed[known] = contributions.sums(sources[known], masks[known]) / samples
    yield _with_part(events, events["part"].to_numpy() * passed)
    jumps = contributions.jumps(keys, totals) / samples
    numbers = np.flatnonzero(jumps)
    columns = {field.name: pa.repeat(pa.scalar(0, field.type), len(numbers)) for field in list(events.schema)[4:]}
    columns |= {name: pa.nulls(len(numbers), events[name].type) for name in ("source", "kind", "age")}
    yield pa.table(columns | {"number": numbers, "part": jumps[numbers]}).select(events.column_names)


def _counted_once(samples: int, by_chance: bool, parts: pa.Table) -> pa.Table:
    """In each sample a distinct degree counts just one of a source's events, which is taken to be the youngest."""
    parts = parts.sort_by([(name, "ascending") for name in ("number", "age", "kind")])
    if by_chance:
        frame = parts.select(["number", "source", "part"]).to_pandas()
        pairs = [frame["number"], frame["source"]]
        none_younger = (1 - frame["part"]).groupby(pairs).cumprod().groupby(pairs).shift(fill_value=1.0)
        return _with_part(parts, (frame["part"] * none_younger).to_numpy())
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
