"""A table that is read again, compared with a state's log batch by batch.

Rows may have been added, updated or deleted, and the table is right about those. But it may also have dropped its old
partitions, and their events must stay.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.graph.log import Log
from tide.graph.pieces import Piece, stable_order
from tide.graph.repeats import Deliveries, event_hashes
from tide.models import Clock
from tide.models.clock import LATEST


class Reread(NamedTuple):
    """What stays of the logs, and the rows to add. The logs are `revised` if their counts may hide a change."""

    logs: Parts[Log]
    tables: Parts[pa.Table]
    revised: bool


class _Tally(NamedTuple):
    """How many rows each batch has, and the sum of their hashes."""

    counts: Counter[int]
    checksums: Counter[int]

    @classmethod
    def of(cls, table: pa.Table, clock: Clock) -> _Tally:
        order = stable_order(_times(table))
        starts, batches = clock.runs(_times(table)[order])
        sums = np.add.reduceat(event_hashes(table)[order] >> np.uint64(32), starts[:-1])  # halves cannot overflow
        columns = np.diff(starts).tolist(), sums.tolist()
        return cls(*(Counter(dict(zip(batches.tolist(), column, strict=True))) for column in columns))

    @classmethod
    def total(cls, parts: Iterable[_Tally]) -> _Tally:
        total = cls(Counter(), Counter())
        for part in parts:
            total.counts.update(part.counts)
            total.checksums.update(part.checksums)
        return total

    def of_batch(self, batch: int) -> tuple[int, int]:
        return self.counts[batch], self.checksums[batch]


def reread(logs: Parts[Log], tables: Parts[pa.Table], clock: Clock, horizon: int, recent: int) -> Reread:
    """Bring the logs up to date with the table's rows from the `horizon` on.

    A batch that differs is taken as the table has it now, unless it is older than the time `recent` and looks as if
    the table has dropped it. Then it gains the rows that came late, and loses none.
    """
    since = min(horizon, recent)
    logs = logs.keep(lambda log: _Tally.total(_tallies(log, clock, since)), "loading the state")
    tables = tables.map(lambda table: table.filter(_times(table) >= since))
    stored = _Tally.total(logs.notes)
    found = _Tally.total(tables.filter(len).map(lambda table: _Tally.of(table, clock)).collect())

    changed = {batch for batch in {*stored.counts, *found.counts} if stored.of_batch(batch) != found.of_batch(batch)}
    dropped = {batch for batch in _dropped(stored.counts, found.counts) if clock.start(batch + 1) <= recent}
    replaced, late = changed - dropped, dropped & found.counts.keys()
    stretches, late_stretches = (_stretches(batches, clock, since) for batches in (replaced, late))

    logs = logs.map(lambda log: _without(log, stretches))
    new = tables.map(lambda table: table.filter(_inside(_times(table), stretches)))
    if late:
        deliveries = Deliveries.of(tables.map(lambda table: table.filter(_inside(_times(table), late_stretches))), logs)
        new = deliveries.without_known(deliveries.spans).plus(new)
    return Reread(logs, new, any(found.counts[batch] <= stored.counts[batch] for batch in replaced))


def _dropped(stored: Counter[int], found: Counter[int]) -> Iterator[int]:
    """The batches that have lost most of their rows, or have lost some and come first or right after such a batch."""
    at_edge = True
    for batch in sorted(stored):
        mostly_gone = 2 * found[batch] < stored[batch]
        if mostly_gone or (at_edge and found[batch] < stored[batch]):
            yield batch
        at_edge = mostly_gone


def _tallies(log: Log, clock: Clock, since: int) -> Iterator[_Tally]:
    for piece in log.counted:
        if len(table := log.to_table(piece, piece.between(since, LATEST))):
            yield _Tally.of(table, clock)


def _stretches(batches: set[int], clock: Clock, since: int) -> np.ndarray:
    """The start and the end of each of some batches, in order, but no earlier than `since`."""
    numbers = np.array(sorted(batches), np.int64)
    return np.column_stack([clock.starts(numbers), clock.starts(numbers + 1)]).ravel().clip(since)


def _inside(times: np.ndarray, stretches: np.ndarray) -> np.ndarray:
    return stretches.searchsorted(times, "right") % 2 == 1


def _without(log: Log, stretches: np.ndarray) -> Log:
    """The log without the rows of some stretches of time. What their deletions had removed comes back."""

    def outside(piece: Piece) -> Piece:
        inside = _inside(piece.time, stretches)
        return piece.take(~inside) if inside.any() else piece

    pieces, deletions = list(filter(len, map(outside, log.pieces))), outside(log.deletions)
    if deletions is not log.deletions:
        pieces = [replace(piece, until=None).deleted_by(deletions, log.directed) for piece in pieces]
    return replace(log, pieces=tuple(pieces), deletions=deletions)


def _times(table: pa.Table) -> np.ndarray:
    return table["time"].to_numpy()
