"""Surges and lulls: the vertices whose sources have really changed in number. docs/changes.md has the method."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from tide.engines.threads import stop_if_abandoned
from tide.errors import InputError
from tide.graph.pieces import stable_order
from tide.graph.vertices import NOBODY
from tide.graph.views import View
from tide.kernels import surges
from tide.kernels.memory import aligned
from tide.models import Clock
from tide.trends.receipts import Cells, Receipts, receipts_of

if TYPE_CHECKING:
    import pandas as pd

FDR = 0.025  # the false discovery rate at each time
MEMORY = surges.BASELINE + surges.SPANS[-1]  # the changes at a time depend on so many batches


class _Discovery(NamedTuple):
    """A change over the `span` that ends with `batch`. Its baseline's count times `scale` was expected."""

    key: int
    batch: int
    span: int
    surge: bool
    scale: float
    q: float


def changes(view: View, *, fdr: float = FDR) -> pd.DataFrame:
    """The surges and lulls at each time of a history, or in the last complete batch of a graph.

    The columns are `time, vertex, change, observed, expected, sources, q, batches`. In the `batches` that end at
    `time`, the vertex received `observed` events from so many distinct `sources`, where `expected` events would have
    been usual. Of the rows of one time, a share of at most `fdr` is expected to be chance. A change is listed at
    each time while it lasts, so the first of a vertex's consecutive rows is when it was found.

    >>> import tide
    >>> rows = [(fan, star, hour) for hour in range(9) for star in "abc" for fan in range(10)]
    >>> rows += [(fan, "b", 7) for fan in range(10, 80)]
    >>> events = tide.read(dict(zip(["src", "dst", "time"], zip(*rows), strict=True)))
    >>> tide.changes(events.history(every=1)).iloc[:, :6].values.tolist()
    [[8, 'b', 'surge', 80, 10.0, 80]]
    """
    if not isinstance(view, View):
        raise InputError(f"changes takes a history or a graph, as from events.history(), not {type(view).__name__}.")
    table = find_changes(view if view.is_history else _at_last_complete(view), fdr)
    return (view.attributes.joined(table) if view.attributes else table).to_pandas()


def _at_last_complete(view: View) -> View:
    """The view at the end of the last complete batch, by its own last time."""
    return view.at(view.clock.start(view.clock.batch(min(view.moments[-1], view.census.newest))))


def first_needed(clock: Clock, time: int) -> int:
    """The earliest event time on which the changes from `time` on depend."""
    return clock.start(clock.batch(time) - MEMORY)


def require_rate(fdr: float) -> None:
    """Refuse a false discovery rate that is none."""
    if not (isinstance(fdr, Real) and 0 < fdr < 1):
        raise InputError(f"The false discovery rate must be above 0 and below 1, not {fdr!r}.")


def judged_batches(view: View) -> np.ndarray:
    """The numbers of the complete batches that end at a view's times, have events, and have enough before them."""
    clock, census = view.clock, view.census
    ended = np.array([clock.batch(time) - 1 for time in view.moments if census.complete(clock, time)], np.int64)
    return np.intersect1d(ended, census.batches[surges.LEAST_BASELINE :])


def find_changes(view: View, fdr: float = FDR) -> pa.Table:
    """The table of `changes` for those of a view's times that end complete batches, by time and then by `q`."""
    require_rate(fdr)
    clock, batches = view.clock, judged_batches(view)
    schema = pa.schema(
        {"time": clock.type, "vertex": view.id_type, "change": pa.string(), "observed": pa.int64()}
        | {"expected": pa.float64(), "sources": pa.int64(), "q": pa.float64(), "batches": pa.int64()}
    )
    if not len(batches):
        return schema.empty_table()
    start, stop = first_needed(clock, clock.start(int(batches[0]) + 1)), clock.start(int(batches[-1]) + 1)
    receipts = receipts_of(view.logs, clock, start, stop).keep(description="counting sources")
    stretches = np.array_split(batches, min(len(batches), view.logs.count))
    cells = receipts.flat_map(partial(_address, stretches)).exchange(len(stretches))
    found = cells.map_parts(lambda index, parts: _discoveries(list(parts), stretches[index], fdr)).collect()
    tables = receipts.map(partial(_described, found, clock, schema)).collect() if found else []
    table = pa.concat_tables([schema.empty_table(), *tables])
    return table.sort_by([(name, "ascending") for name in ("time", "q", "vertex")])


def _address(stretches: list[np.ndarray], receipts: Receipts) -> Iterator[tuple[int, Cells]]:
    """Give each stretch of batches the cells that it depends on."""
    cells = receipts.cells
    for index, batches in enumerate(stretches):
        yield index, cells.take((cells.batch > batches[0] - MEMORY) & (cells.batch <= batches[-1]))


def _discoveries(parts: list[Cells], batches: np.ndarray, fdr: float) -> Iterator[_Discovery]:
    """Test every vertex in each of the batches, and keep what the weighted Benjamini-Hochberg procedure accepts."""
    if not parts:
        return
    keys, cells = _in_rows(Cells(*map(np.concatenate, zip(*parts, strict=True))))
    found = _findings(cells, len(keys), batches)
    # A vertex's evidence is that of its strongest test, and its span the one that holds just the change.
    found = found[np.lexsort((found["span"], -found["size_of_change"], found["vertex"], found["row"]))]
    firsts = np.flatnonzero(np.diff(found["row"] * len(keys) + found["vertex"], prepend=-1))
    best = found[firsts]
    best["evidence"] = np.minimum.reduceat(found["evidence"], firsts)
    for own in np.split(best, np.flatnonzero(np.diff(best["row"])) + 1):
        ranked = own[np.argsort(own["evidence"])]
        rates = np.exp(ranked["evidence"]) / np.arange(1, len(ranked) + 1)
        q = np.minimum.accumulate(rates[::-1])[::-1]
        for (vertex, row, span, _, _, scale), rate in zip(ranked.tolist(), q[q <= fdr].tolist(), strict=False):
            yield _Discovery(int(keys[vertex]), int(cells.numbers[row]), span, scale > 0, abs(scale), rate)


def _in_rows(cells: Cells) -> tuple[np.ndarray, surges.CellRows]:
    """The keys of the vertices, and the cells by batch and key. So sums are added in one order on every engine."""
    cells = cells.take(np.argsort(cells.key))
    new = np.append(True, cells.key[1:] != cells.key[:-1])[: len(cells.key)]
    keys, order = cells.key[new], stable_order(cells.batch)
    vertex, batch, sources = (np.cumsum(new) - 1)[order], cells.batch[order], cells.sources[order]
    firsts = np.flatnonzero(np.diff(batch, prepend=batch[:1] - 1))
    starts, previous = np.append(firsts, len(vertex)), np.empty(len(vertex), np.int32)
    surges.find_previous(starts, vertex, np.full(len(keys), -1, np.int32), previous)
    volumes = np.add.reduceat(sources, firsts).astype(float)
    return keys, surges.CellRows(batch[firsts], starts, volumes, vertex, sources, previous)


def _findings(cells: surges.CellRows, vertices: int, batches: np.ndarray) -> np.ndarray:
    """The tests that vertices fail, over all the spans that end with one of the batches."""
    tested, rows = np.zeros(len(cells.numbers), np.int64), np.flatnonzero(np.isin(cells.numbers, batches))
    for row, oldest in zip(rows, cells.numbers.searchsorted(cells.numbers[rows] - MEMORY, "right"), strict=True):
        tested[row] = np.count_nonzero(cells.previous[cells.starts[oldest] : cells.starts[row + 1]] < oldest)
    tallies, active = aligned(vertices, surges.TALLY), np.empty((2, vertices + 1), np.int64)
    tallies.fill(0)
    findings, found = np.empty(len(surges.SPANS) * vertices, surges.FINDING), [np.empty(0, surges.FINDING)]
    for begins in np.unique(cells.numbers[rows, None] + 1 - np.array(surges.SPANS)).tolist():
        stop_if_abandoned()
        found.append(findings[: surges.judge_spans(begins, cells, tested, tallies, active, findings)].copy())
    return np.concatenate(found)


def _described(found: list[_Discovery], clock: Clock, schema: pa.Schema, receipts: Receipts) -> pa.Table:
    """The rows of the vertices whose receipts these are. Their events must have moved as their sources have."""
    codes = receipts.vertices.find_keys(np.array([change.key for change in found], np.uint64))
    lows, highs = receipts.dst.searchsorted(codes), receipts.dst.searchsorted(codes, "right")
    rows, listed = [], []
    for index in np.flatnonzero((codes != NOBODY) & (lows < highs)).tolist():
        change, low = found[index], lows[index]
        begins = change.batch - change.span + 1
        bounds = [begins - surges.BASELINE, begins, change.batch + 1]
        first, split, stop = low + receipts.batch[low : highs[index]].searchsorted(bounds)
        senders = receipts.src[receipts.starts[split] : receipts.starts[stop]]
        expected = change.scale * _usual_events(receipts, first, split)
        if (len(senders) > expected) == change.surge:
            kind, sources = "surge" if change.surge else "lull", _distinct(senders)
            rows.append((clock.start(change.batch + 1), kind, len(senders), expected, sources, change.q, change.span))
            listed.append(codes[index])
    if not rows:
        return schema.empty_table()
    times, *others = map(pa.array, zip(*rows, strict=True))
    return pa.table([times, receipts.vertices.ids.take(listed), *others], schema.names).cast(schema)


def _usual_events(receipts: Receipts, first: int, stop: int) -> float:
    """The events in some cells, with those of a batch in which a source was unusually loud cut down."""
    if first == stop:
        return 0.0
    events, sources = np.diff(receipts.starts[first : stop + 1]), receipts.sources[first:stop]
    usual = np.sort(events / sources)[(stop - first) // 2]
    return float(np.minimum(events, 3 * usual * sources).sum())


def _distinct(codes: np.ndarray) -> int:
    codes = np.sort(codes)  # which is many times faster than `np.unique`
    return int(np.count_nonzero(codes[1:] != codes[:-1])) + bool(len(codes))
