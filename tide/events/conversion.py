"""From a block of a source to checked events, with what the whole of the reading needs to know of them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.conditions import Condition
from tide.events.layout import Layout, Options
from tide.events.rows import BadRow, Chunk, Rows, mid_sentence, shown
from tide.events.table import OPS, Counts, Op
from tide.events.values.arrays import as_text, flags, is_text, matches, trimmed, without
from tide.events.values.cells import listed_ids, look_like_lists, split_ids, time_lists
from tide.events.values.dates import is_dated, lack_century, parse_dates
from tide.events.values.epochs import UnitClues
from tide.events.values.ids import TEXT, alike, parse_ids, placeholders, prefixed, same_ids
from tide.events.values.nesting import Path, flatten
from tide.events.values.numbers import parse_numbers
from tide.events.values.weights import LARGEST_WEIGHT, SMALLEST_WEIGHT, WEIGHT_RULE

_NAMED = 5  # of each block


@dataclass(frozen=True)
class ConversionStatistics:
    """The little that is sent back about a block."""

    counts: Counts
    schema: pa.Schema
    clues: UnitClues | None = None
    negative: str | None = None
    filled: frozenset[str] = frozenset()  # the columns that had any value
    marked: int = 0  # rows that start with # or %, and were not taken for comments
    latest: pa.Table | None = None  # the `time` and the `place` of the last few events
    directions: frozenset[bool] = frozenset()  # whether events are directed, by the rows' own account
    placeholders: frozenset[tuple[str, str]] = frozenset()  # ids such as NA, each with its role
    empty_items: bool = False  # whether `counts.empty` has items of lists, and not just whole rows


@dataclass(frozen=True, eq=False)
class Converted:
    table: pa.Table
    findings: ConversionStatistics
    bad: list[BadRow]

    def spilled(self, spill: Callable[[pa.Table], pa.Table]) -> Converted:
        return replace(self, table=spill(self.table))


@dataclass(frozen=True)
class Converter:
    """Turns any block of a source into events, on whichever thread or executor has it."""

    layout: Layout
    options: Options
    conditions: tuple[Condition, ...]

    @property
    def required(self) -> list[str]:
        return self._required(self.conditions)

    def _required(self, conditions: Sequence[Condition]) -> list[str]:
        own = [name for role, name in self.layout.columns.items() if role not in self.layout.optional]
        return [*own, *self.layout.clock, *(condition.column for condition in conditions)]

    @property
    def optional(self) -> list[str]:
        direction = [self.layout.direction] if self.layout.direction else []
        return [*(self.layout.columns[role] for role in self.layout.optional), *direction]

    def __call__(self, block: Chunk) -> Converted:
        layout, rows = self.layout, self._rows(block, self.conditions)
        if self.conditions and rows.origin is not None:  # a list that only a condition names must not multiply events
            rows = self._rows(block, ())
        filled = frozenset(name for name, column in rows.columns.items() if column.null_count < len(column))
        roles = [role for role, name in layout.columns.items() if role not in layout.optional or name in filled]
        raw = {role: rows.columns[layout.columns[role]] for role in roles} | {"time": self._joined_time(rows)}
        sieve = _Sieve(rows, np.ones(len(rows), bool), list(rows.bad))

        events = {"time": self._times(raw["time"], block.label)}
        if events["time"].null_count:
            sieve.drop(self._are_no_rows(rows, flags(events["time"].is_null())))
        count = rows.count + len(rows.bad) - int((~sieve.live).sum())
        marked = self._count_marked(sieve)

        adds = paired = np.ones(len(rows), bool)
        if "op" in raw:
            ops = _ops(raw["op"])
            sieve.reject(ops < 0, raw["op"], "has the op {}, and not add, delete, add_vertex, delete_vertex, 1 or -1")
            events["op"], adds, paired = pa.array(ops), ops == Op.ADD, ops < Op.ADD_VERTEX
        filtered = sum(self._filter(sieve, block, condition, adds) for condition in self.conditions)
        live = sieve.live.copy()
        empty = self._ends(sieve, raw, events, paired, block)
        empty_items = bool(empty and (np.bincount(rows.sources)[rows.sources[live & ~sieve.live]] > 1).any())
        self._check_times(sieve, raw["time"], events["time"])
        if "weight" in raw:
            events["weight"] = self._weights(sieve, raw["weight"], adds)
        if "kind" in raw:
            events["kind"] = trimmed(raw["kind"]).cast(TEXT).fill_null("")
        loops = 0 if self.options.self_loops else sieve.drop(flags(same_ids(events["src"], events["dst"])))

        if sieve.bad and not self.options.skip_bad_rows:
            raise min(sieve.bad, key=lambda row: (len(row.place), row.place)).refusal()  # that of the first line
        if not sieve.live.all():
            events = {name: column.filter(sieve.live) for name, column in events.items()}
        events["src"], events["dst"] = alike(events["src"], events["dst"], block.typed)
        table = pa.table(events, metadata={"file": os.fsencode(block.delivery)} if block.delivery else None)
        clues = UnitClues.of(events["time"].to_numpy(), sieve.place) if len(table) and not layout.dated else None
        counts = Counts(count, len(table), empty, filtered, loops, len(sieve.bad))
        negative, latest = _negative(events.get("weight"), sieve.place), _latest(events["time"], sieve.place)
        missing = frozenset((end, id) for end in ("src", "dst") for id in placeholders(events[end]))
        findings = ConversionStatistics(
            counts, table.schema, clues, negative, filled, marked, latest, self._directions(sieve), missing, empty_items
        )
        return Converted(table, findings, sieve.bad)

    def _rows(self, block: Chunk, conditions: Sequence[Condition]) -> Rows:
        rows = block.rows(self._required(conditions), self.optional)
        if not (lists := self._list_makers()):
            return rows
        columns: dict[Path, pa.Array] = {
            (name,): lists[name](column) if name in lists else column for name, column in rows.columns.items()
        }
        found, origin = flatten(columns, list(columns), lambda row: rows.place(rows.source_row(row)))
        origin = rows.origin if origin is None else origin if rows.origin is None else rows.origin[origin]
        return replace(rows, columns={str(name): column for (name,), column in found.items()}, origin=origin)

    def _list_makers(self) -> dict[str, Callable[[pa.Array], pa.Array]]:
        """For each column whose cells hold several values, the function that makes lists of them."""
        layout = self.layout
        makers: dict[str, Callable[[pa.Array], pa.Array]] = {}
        if layout.split and layout.split != "none":
            makers |= {layout.columns[end]: partial(split_ids, marks=layout.split) for end in ("src", "dst")}
        if layout.time_set:
            makers[layout.columns["time"]] = partial(time_lists, form=layout.time_set)
        return makers | dict.fromkeys(layout.listed, listed_ids)

    def _directions(self, sieve: _Sieve) -> frozenset[bool]:
        """Whether the events are directed, by Gephi's `Type` column. A row that does not say is."""
        if self.layout.direction is None or not sieve.live.any():
            return frozenset()
        column = sieve.rows.columns.get(self.layout.direction, pa.nulls(len(sieve.live)))
        words = trimmed(pc.unique(column.filter(sieve.live)))
        return frozenset((~matches(words, "(?i)^(undirected|mutual)$")).tolist())

    def _joined_time(self, rows: Rows) -> pa.Array:
        time, *clock = (rows.columns[name] for name in (self.layout.columns["time"], *self.layout.clock))
        if not clock:
            return time
        time = time.cast(pa.date32(), safe=False) if is_dated(time) else time
        parts = (as_text(part).cast(TEXT).fill_null("") for part in (time, *clock))
        return pc.binary_join_element_wise(*parts, pa.scalar(" ", TEXT))

    def _times(self, column: pa.Array, label: str) -> pa.Array:
        if self.layout.dated:
            return parse_dates(column, self.layout.time_format, self.options.timezone, self.layout.first_year)
        if is_dated(column):
            raise InputError(f"{label} has dates for times, where the rest of the input has numbers.")
        return parse_numbers(column, self.layout.decimal)

    def _are_no_rows(self, rows: Rows, timeless: np.ndarray) -> np.ndarray:
        """Of the rows without a time: blank rows, comments, and the header again where files were joined."""
        found = np.zeros(len(rows), bool) if rows.marked is None else rows.marked[rows.sources]
        if self.layout.delimiter:
            name = self.layout.columns["time"]
            text = pc.utf8_lower(trimmed(rows.columns[name]))
            found |= flags(pc.equal(text, name.lower())) & bool(self.layout.header)
            for row in np.flatnonzero(flags(text.is_null())):
                found[row] |= not rows.text(rows.source_row(row)).strip(f'" \t{self.layout.delimiter}')
        return timeless & found

    def _count_marked(self, sieve: _Sieve) -> int:
        """`#metoo,ann,17` is a row, but `#1,2,17` may as well be one that was commented out."""
        if sieve.rows.marked is None:
            return 0
        marked = np.unique(sieve.rows.sources[sieve.rows.marked[sieve.rows.sources] & sieve.live])
        for row in marked:
            if (text := sieve.rows.text(row).lstrip())[1].isdigit():
                raise InputError(
                    f"{sieve.rows.place(row)} could be a row or a comment: {shown(text)}. Give --comments none to "
                    f"read such lines, or --comments '{text[0]}' to pass over them."
                )
        return len(marked)

    def _filter(self, sieve: _Sieve, block: Chunk, condition: Condition, adds: np.ndarray) -> int:
        rows = sieve.rows if condition.column in sieve.rows.columns else self._rows(block, [condition])
        column = rows.columns[condition.column]
        passed, unreadable = condition.test(column, self.layout, self.options.timezone)
        if rows.count != sieve.rows.count:
            raise next(bad for bad in rows.bad if bad not in sieve.rows.bad).refusal()
        if len(rows) != len(sieve.rows):  # a list of its own passes if any item does; and `!=`, if all do
            share = np.bincount(rows.sources, passed) / np.bincount(rows.sources)
            return sieve.drop(~(share == 1 if condition.operator == "!=" else share > 0)[sieve.rows.sources])
        where = str(condition).replace("{", "{{").replace("}", "}}")
        sieve.reject(unreadable, column, f"has {{}}, which --where {where} cannot compare")
        if not adds.all():  # a deletion that leaves the column empty is about the events that do pass
            passed = passed | (~adds & flags(trimmed(column).is_null()))
        return sieve.drop(~passed)

    def _ends(
        self, sieve: _Sieve, raw: dict[str, pa.Array], events: dict[str, pa.Array], paired: np.ndarray, block: Chunk
    ) -> int:
        """Put the ids among the events, and say how many rows lack one."""
        absent = np.zeros(len(paired), bool)
        names = self.layout.columns
        for end, other, needed, side in (("src", "dst", True, "left:"), ("dst", "src", paired, "right:")):
            floated = self.layout.floated or block.is_floated(names[end], names[other])
            ids, lost = parse_ids(raw[end], block.typed, floated)
            unsplit = self.layout.split is None and names[end] not in self.layout.listed
            if unsplit and (several := look_like_lists(ids, raw[other])) is not None:
                sieve.reject(several & needed, ids, f"has the {end} {{}}, which may be several ids (see --split)")
            if lost is not None:
                problem = (
                    f"has the {end} {{}}, a float that cannot stand for an id exactly (store ids as text or integers)"
                )
                sieve.reject(lost & needed, raw[end], problem)
            if ids.null_count:
                absent |= flags(ids.is_null()) & needed
            events[end] = prefixed(ids, side) if self.layout.bipartite else ids
        events["dst"] = without(events["dst"], ~paired)
        return sieve.drop(absent)

    def _check_times(self, sieve: _Sieve, raw: pa.Array, times: pa.Array) -> None:
        if times.null_count:
            hint = "see --time-format" if self.layout.dated else "the other times are numbers"
            sieve.reject(flags(times.is_null()), raw, f"has the time {{}}, which cannot be read ({hint})")
        if self.layout.dated and self.layout.first_year is None and (unclear := lack_century(raw, times)) is not None:
            problem = "has the time {}, whose century is unclear (give the earliest year, as in --first-year 1950)"
            sieve.reject(unclear, raw, problem)
        if sieve.rows.unended == self.layout.columns["time"] and len(raw) > 1 and is_text(raw):
            lengths = (
                pc.binary_length(pc.replace_substring_regex(trimmed(raw[-100:]), r"[.,]\d*$", ""))
                .fill_null(99)
                .to_numpy()
            )
            if lengths[-1] < (usual := lengths[:-1].min()) and usual >= 8 and (lengths[:-1] == usual).all():
                problem = "has the time {}, which looks cut off (if it is whole, end the line)"
                sieve.reject(np.arange(len(raw)) == len(raw) - 1, raw, problem)

    def _weights(self, sieve: _Sieve, raw: pa.Array, adds: np.ndarray) -> pa.Array:
        weights = parse_numbers(raw, self.layout.decimal).cast(pa.float64(), safe=False)
        if weights.null_count:
            hint = " (see --decimal)" if is_text(raw) and self.layout.decimal is None else ""
            sieve.reject(flags(weights.is_null()) & adds, raw, f"has the weight {{}}, which is no finite number{hint}")
        sizes = np.abs(weights.to_numpy(zero_copy_only=False))
        extreme = (sizes > LARGEST_WEIGHT) | ((sizes > 0) & (sizes < SMALLEST_WEIGHT))
        sieve.reject(extreme & adds, raw, f"has the weight {{}}, but {WEIGHT_RULE} (rescale or round the column)")
        return weights if adds.all() and not weights.null_count else pc.if_else(adds, weights, 1.0).fill_null(1.0)


@dataclass
class _Sieve:
    """Which rows are still to become events. A row leaves for the first reason that applies to it."""

    rows: Rows
    live: np.ndarray
    bad: list[BadRow]

    def drop(self, unwanted: np.ndarray) -> int:
        count = int(np.count_nonzero(self.live & unwanted))
        self.live &= ~unwanted
        return count

    def reject(self, wrong: np.ndarray, values: pa.Array, problem: str) -> None:
        """Set aside the whole source row of each wrong value."""
        found = np.flatnonzero(wrong & self.live)
        if not len(found):
            return
        sources = self.rows.sources[found]
        sources, firsts = np.unique(sources, return_index=True)
        for source, value in zip(sources.tolist(), as_text(values.take(found[firsts])).to_pylist(), strict=True):
            self.bad.append(BadRow(self.rows.place(source), problem.format(shown(value or "")), self.rows.text(source)))
        self.drop(np.isin(self.rows.sources, sources))

    def place(self, event: int) -> str:
        row = event if self.live.all() else np.flatnonzero(self.live)[event]
        return self.rows.place(self.rows.source_row(row))


def _ops(column: pa.Array) -> np.ndarray:
    """The `Op` of each value, or -1. An empty one adds."""
    words = pc.utf8_lower(trimmed(column)).fill_null("add")
    found = pc.index_in(words, pa.array(list(OPS), words.type)).fill_null(-1).to_numpy()
    return np.array([*OPS.values(), -1], np.int8)[found]


def _latest(times: pa.Array, place: Callable[[int], str]) -> pa.Table:
    """Where the last few events are, so that those which have to wait can be named."""
    values, rows = times.to_numpy(), np.arange(min(len(times), _NAMED))
    if len(values) > _NAMED:  # a sample rules out most rows: to partition them all would take most of the conversion
        near = np.flatnonzero(values >= np.sort(values[:: -max(1, len(values) // 1024)])[-_NAMED])
        rows = near[np.argpartition(values[near], -_NAMED)[-_NAMED:]]
    return pa.table({"time": times.take(rows), "place": pa.array(map(place, rows.tolist()), pa.string())})


def _negative(weights: pa.Array | None, place: Callable[[int], str]) -> str | None:
    if weights is None or not (below := weights.to_numpy() < 0).any():
        return None
    row = int(below.argmax())
    return f"{mid_sentence(place(row))} has the weight {weights[row].as_py():g}"
