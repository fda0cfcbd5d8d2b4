"""Rows that are delivered again, told from rows that repeat by chance.

Identical rows are separate events, but a copy, or a cumulative or overlapping export, must count once. What tells
them apart is a whole stretch of time in which a file has the same rows, as many times each, as the input before it.
How often rows repeat within a file says how likely that is by chance.
"""

import math
import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.errors import InputError
from tide.events.table import EventTable, Op
from tide.graph.log import Log
from tide.graph.vertices import id_keys
from tide.kernels.hashing import GOLDEN, scramble
from tide.kernels.layout import spans
from tide.notices import notice

MODES = ("auto", "once", "separate")
TABLE = "the table"  # the name of rows that come from no file
STORED = ""  # the name of the rows that a state has
_SAMPLE = 1 << 21  # rows that are compared; of more, those with the least hashes
_LEAST = 3  # distinct rows, fewer of which may always repeat by chance
_SURE, _LIKELY = 1e-6, 1e-2  # how improbable by chance an overlap must be to count once, or to be asked about
_ALL = np.iinfo(np.uint64).max


class Span(NamedTuple):
    """How many rows a file has, and their first and last time."""

    rows: int
    first: float
    last: float


@dataclass(frozen=True)
class Overlap:
    """The rows that the file `name` shares with `earlier` input, up to the time `last`."""

    name: str
    earlier: str
    last: float
    sure: bool

    def refusal(self) -> InputError:
        return InputError(
            f"{self.name} has rows that {self.earlier} has too, but too few to tell whether they were delivered again "
            "or repeat by chance. Give --repeats once to count them once, or --repeats separate to count both."
        )


def require_mode(mode: object) -> None:
    if mode not in MODES:
        raise InputError(f"--repeats must be auto, once or separate, not {mode!r}.")


def without_repeats(table: EventTable, mode: str = "auto") -> EventTable:
    """The events of several files, of which those that were delivered again count once."""
    if mode == "separate" or table.files < 2:
        return table
    deliveries = Deliveries.of(table.parts)
    overlaps = deliveries.overlaps(mode)
    if not overlaps:
        return table
    parts, events = deliveries.counted_once(overlaps)
    return replace(table, parts=parts, counts=replace(table.counts, events=events))


@dataclass(frozen=True)
class Deliveries:
    """Tables of events with the `spans` of their files, and the `stored` log that they are to be added to, if any.

    The largest file comes first, so that of two which overlap, the part is compared with the whole.
    """

    tables: Parts[pa.Table]
    spans: dict[str, Span]
    blocks: int
    stored: Parts[Log] | None = None

    @classmethod
    def of(cls, tables: Parts[pa.Table], stored: Parts[Log] | None = None) -> Deliveries:
        found = tables.filter(len).map(lambda table: (name_of(table), _span(_times(table)))).collect()
        spans: dict[str, Span] = {}
        for name, span in found:
            old = spans.get(name, span._replace(rows=0))
            spans[name] = Span(old.rows + span.rows, min(old.first, span.first), max(old.last, span.last))
        return cls(tables, dict(sorted(spans.items(), key=lambda item: (-item[1].rows, item[0]))), len(found), stored)

    def overlaps(self, mode: str, stored_until: float = -math.inf) -> list[Overlap]:
        """The files that repeat earlier input, each `sure` or not. The stored events end at `stored_until`."""
        shared = _shared_times(self.spans.values(), stored_until)
        if not len(shared):
            return []
        samples = self._samples(shared)
        rows, codes = np.unique(np.concatenate([hashes for hashes, _ in samples.values()]), return_inverse=True)
        seen, owner = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
        names, start, distinct, repeating, found = list(samples), 0, 0, 0, []
        for number, (name, (_, times)) in enumerate(samples.items()):
            own, at, counts = np.unique(codes[start : start + len(times)], return_index=True, return_counts=True)
            start, had, times = start + len(times), seen[own], times[at]
            again = False
            if had.any():
                earlier = names[int(np.bincount(owner[own[had > 0]]).argmax())]
                copy = self.spans[name] == self.spans.get(earlier) and (counts == had).all()
                # A new row finds its twin about as often as the rows so far have found theirs.
                chance = 2 * (repeating + (counts > 1).sum()) / (distinct + len(own)) + 1 / (self.spans[name].rows + 2)
                sure = len(own) > 1 if copy else _is_sure(counts == had, times, min(chance, 0.5))
                if again := mode == "once" or sure is not None:
                    found.append(Overlap(name, earlier, int(times[had > 0].max()), mode == "once" or bool(sure)))
            seen[own], owner[own[had == 0]] = np.maximum(had, counts) if again else had + counts, number
            distinct += int((had == 0).sum())
            repeating += int((seen[own] > 1).sum() - (had > 1).sum())
        return found

    def counted_once(
        self, overlaps: Collection[Overlap], known_before: float = -math.inf
    ) -> tuple[Parts[pa.Table], int]:
        """The tables without what the overlapping files repeat, and how many rows are left; or else a refusal."""
        for overlap in overlaps:
            if not overlap.sure:
                raise overlap.refusal()
        kept = self.without_known({overlap.name for overlap in overlaps}, known_before)
        left = sum(kept.map(len).collect())
        if repeated := sum(span.rows for span in self.spans.values()) - left:
            pairs = [f"{overlap.name} repeats {overlap.earlier}" for overlap in overlaps]
            more = f", and {len(pairs) - 3:,} more files do" if len(pairs) > 3 else ""
            notice(f"Rows that were delivered again count once: {repeated:,}. Here {'; '.join(pairs[:3])}{more}.")
        return kept, left

    def without_known(self, names: Collection[str], known_before: float = -math.inf) -> Parts[pa.Table]:
        """The tables, with just those rows of the named files that are more than earlier input has.

        What those files have before `known_before`, where the stored log has been thinned, is taken as known.
        """
        order = {name: number for number, name in enumerate(self.spans)}
        again, count = {order[name] for name in names}, self.tables.engine.partitions
        first, last = min(self.spans[name].first for name in names), max(self.spans[name].last for name in names)

        def inside(table: pa.Table) -> np.ndarray:
            return (_times(table) >= first) & (_times(table) <= last)

        def address(table: pa.Table) -> Iterator[tuple[int, _Rows]]:
            number = order[name_of(table)]
            table = table.filter(inside(table) & ((_times(table) >= known_before) | (number not in again)))
            return _Rows(number, event_hashes(table), table.replace_schema_metadata()).addressed(count)

        def address_stored(log: Log) -> Iterator[tuple[int, _Rows]]:
            for piece in log.counted:
                table = log.to_table(piece, piece.between(int(first), int(last) + 1))
                yield from _Rows(-1, event_hashes(table), None).addressed(count)

        tables = self.tables.filter(len)
        met = tables.flat_map(address).exchange(count)
        if self.stored is not None:
            met = met.beside(self.stored.flat_map(address_stored).exchange(count))
        outside = tables.map(lambda table: table.filter(~inside(table)))
        return met.map_parts(partial(_new_rows, again)).plus(outside).keep(description="counting repeated rows once")

    def _samples(self, shared: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Hashes and times of the rows inside the `shared` stretches, by file. A row is in every sample or in none."""
        most = max(256, _SAMPLE // self.blocks)

        def sample(table: pa.Table) -> tuple[str, np.ndarray, np.ndarray, np.uint64]:
            times = _times(table)
            inside = shared[:, 0].searchsorted(times, "right") > shared[:, 1].searchsorted(times, "left")
            hashes, times = event_hashes(table if inside.all() else table.filter(inside)), times[inside]
            limit = np.partition(hashes, most)[most] if len(hashes) > most else np.uint64(_ALL)
            return name_of(table), hashes[hashes <= limit], times[hashes <= limit], limit

        found = self.tables.filter(len).map(sample).collect()
        limit, by_name = min(limit for *_, limit in found), dict[str, list]({name: [] for name in self.spans})
        for name, hashes, times, _ in found:
            by_name[name].append((hashes[hashes <= limit], times[hashes <= limit]))
        if self.stored is not None:
            instants = np.unique(np.concatenate([times for parts in by_name.values() for _, times in parts]))
            by_name = {STORED: self.stored.flat_map(partial(_stored_sample, instants, limit)).collect()} | by_name
        joined = {name: zip(*parts, strict=True) for name, parts in by_name.items()}
        return {name: (np.concatenate(hashes), np.concatenate(times)) for name, (hashes, times) in joined.items()}


@dataclass(frozen=True, eq=False)
class _Rows:
    """Some rows of the file with this `number`. Of stored rows, which come first, only the hashes travel."""

    number: int
    hashes: np.ndarray
    table: pa.Table | None

    def addressed(self, count: int) -> Iterator[tuple[int, _Rows]]:
        """Equal rows go to one partition."""
        targets = self.hashes % np.uint64(count)
        for target in np.unique(targets).tolist():
            mine = targets == target
            yield target, _Rows(self.number, self.hashes[mine], None if self.table is None else self.table.filter(mine))


def _new_rows(again: set[int], _: int, arrived: Iterator[_Rows]) -> Iterator[pa.Table]:
    """Of equal rows, a file that is delivered `again` adds only as many as it has more than the files before it."""
    blocks = sorted(arrived, key=lambda block: block.number)
    distinct, codes = np.unique(
        np.concatenate([np.empty(0, np.uint64), *(b.hashes for b in blocks)]), return_inverse=True
    )
    seen, start = np.zeros(len(distinct), np.int64), 0
    for number, group in groupby(blocks, lambda block: block.number):
        some = list(group)
        size = sum(len(block.hashes) for block in some)
        own, start = codes[start : start + size], start + size
        new = _copy_numbers(own) >= seen[own] if number in again else np.ones(size, bool)
        np.add.at(seen, own[new], 1)
        if tables := [block.table for block in some if block.table is not None]:
            yield pa.concat_tables(tables).filter(new)


def _copy_numbers(codes: np.ndarray) -> np.ndarray:
    """For each code, how many equal ones come before it."""
    order = np.argsort(codes, kind="stable")
    numbers = np.empty(len(codes), np.int64)
    numbers[order] = np.arange(len(codes)) - codes[order].searchsorted(codes[order])
    return numbers


def _is_sure(agrees: np.ndarray, times: np.ndarray, chance: float) -> bool | None:
    """Whether rows were surely delivered again, given which `agree` with earlier input. None if chance explains it."""
    if agrees.sum() < _LEAST:
        return None
    # The middle half of the matches marks the stretch, so that a chance match far away does not widen it.
    matched = np.sort(times[agrees])
    spare = len(matched) // 4 if len(matched) >= 32 else 0
    stretch = agrees[(times >= matched[spare]) & (times <= matched[-1 - spare])]
    share = float(stretch.mean())
    if share < max(0.1, min(4 * chance, 0.75)):
        return None
    # Chernoff's bound on the chance of so large a share.
    divergence = share * math.log(share / chance) + (share < 1 and (1 - share) * math.log((1 - share) / (1 - chance)))
    by_chance = math.exp(-len(stretch) * divergence)
    return None if by_chance > _LIKELY else share >= 0.5 and by_chance < _SURE


def _shared_times(spans: Collection[Span], stored_until: float) -> np.ndarray:
    """The stretches `[first, last]` that more than one delivery covers, in order and apart."""
    stretches: list[list[float]] = []
    covered = stored_until
    for _, first, last in sorted(spans, key=lambda span: span.first):
        if first <= covered and stretches and first <= stretches[-1][1]:
            stretches[-1][1] = max(stretches[-1][1], min(last, covered))
        elif first <= covered:
            stretches.append([first, min(last, covered)])
        covered = max(covered, last)
    return np.array(stretches)


def _stored_sample(instants: np.ndarray, limit: np.uint64, log: Log) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The stored rows at some instants. Others cannot be repeated, so a large state costs no more than a small one."""
    yield np.empty(0, np.uint64), np.empty(0, np.int64)
    for piece in log.counted:
        starts = piece.time.searchsorted(instants)
        rows = spans(starts, piece.time.searchsorted(instants, "right") - starts, np.uint32)
        if len(rows):
            hashes = event_hashes(log.to_table(piece, rows))
            yield hashes[hashes <= limit], piece.time[rows][hashes <= limit]


def event_hashes(table: pa.Table) -> np.ndarray:
    """A hash of each whole row. A missing column hashes like its default, so a row is the same in a file and a log."""
    names, dst = table.column_names, id_keys(table["dst"])
    hashes = scramble(scramble(_times(table).view(np.uint64) + GOLDEN) ^ id_keys(table["src"]))
    if "op" in names:
        ops = table["op"].to_numpy().astype(np.uint64)
        hashes, dst = hashes + ops * GOLDEN, dst * (ops < Op.ADD_VERTEX)
    hashes = scramble(hashes + GOLDEN ^ dst)
    if "weight" in names:
        hashes ^= scramble((table["weight"].to_numpy() + 0.0).view(np.uint64) ^ np.float64(1).view(np.uint64))
    if "kind" in names:
        kinds = scramble(id_keys(table["kind"]) + GOLDEN) ^ scramble(id_keys(pa.array([""])) + GOLDEN)
        if "op" in names:  # the kind of a deletion has no effect, and a log may not keep it
            kinds = kinds * ((ops == Op.ADD) | (ops == Op.ADD_VERTEX))
        hashes ^= kinds
    return hashes


def name_of(table: pa.Table) -> str:
    """The file that a table of events comes from."""
    return os.fsdecode((table.schema.metadata or {}).get(b"file", TABLE))


def _times(table: pa.Table) -> np.ndarray:
    times = table["time"]
    return (times.cast(pa.int64()) if pa.types.is_timestamp(times.type) else times).to_numpy()


def _span(times: np.ndarray) -> Span:
    return Span(len(times), times.min().item(), times.max().item())
