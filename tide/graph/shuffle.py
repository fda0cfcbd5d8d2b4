"""Null models: a stream with one column dealt out again among its events.

Events are ranked by a hash of their fields, in which equal rows tie and are interchangeable. The value of each rank
then moves to the rank that a seeded permutation gives. Neither step depends on the order of the rows or on how they are
partitioned, and on Spark no event passes through the driver.
"""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.table import EventTable, Op
from tide.graph.pieces import stable_order
from tide.graph.vertices import id_keys
from tide.kernels.hashing import GOLDEN, scramble
from tide.kernels.shuffling import permuted

_COLUMNS = {"times": "time", "targets": "dst"}


def shuffle_events(events: EventTable, what: str, seed: int) -> EventTable:
    """With the `times` or the `targets` permuted. Self-loops, deletions and lone vertices stay as they are."""
    if what not in list(_COLUMNS):
        raise InputError(f"A shuffle is of times or of targets, not {what!r}.")
    if not isinstance(seed, Integral):
        raise InputError(f"--seed must be a whole number, not {seed!r}.")
    column, count = _COLUMNS[what], events.parts.engine.partitions_for(events.counts.events)
    tables = events.parts.map(lambda table: table.replace_schema_metadata())

    def address(table: pa.Table) -> Iterator[tuple[int, pa.Table]]:
        edges = table.filter(_moves(table))
        return _dealt(edges, (_hashes(edges) >> np.uint64(32)).astype(np.int64) * count >> 32, count)

    def rank(index: int, blocks: Iterator[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        if arrived := list(blocks):
            table = pa.concat_tables(arrived)
            yield index, table.take(np.argsort(_hashes(table)))

    ranked = tables.flat_map(address).exchange(count).map_parts(rank).keep(_size, "ranking the events")
    sizes = dict(ranked.notes)
    starts = np.cumsum([0, *(sizes.get(index, 0) for index in range(count))])

    def send(block: tuple[int, pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        index, table = block
        places = permuted(np.arange(starts[index], starts[index + 1]), int(starts[-1]), int(seed))
        values = pa.table({"place": places, "value": table[column]})
        return _dealt(values, starts.searchsorted(places, "right") - 1, count)

    def receive(_: int, blocks: Iterator[tuple[int, pa.Table] | pa.Table]) -> Iterator[pa.Table]:
        if arrived := list(blocks):
            table, values = arrived[0][1], pa.concat_tables(arrived[1:])
            dealt = values["value"].take(stable_order(values["place"].to_numpy()))
            yield table.set_column(table.column_names.index(column), table.field(column), dealt)

    shuffled = ranked.beside(ranked.flat_map(send).exchange(count)).map_parts(receive)
    others = tables.map(lambda table: table.filter(pc.invert(_moves(table))))
    return replace(events, parts=shuffled.plus(others).keep(description=f"shuffling the {what}"), latest=None)


def _size(block: tuple[int, pa.Table]) -> tuple[int, int]:
    return block[0], len(block[1])


def _moves(table: pa.Table) -> pa.ChunkedArray:
    """Which rows add an edge between two vertices."""
    edges = pc.not_equal(table["src"], table["dst"]).fill_null(False)
    return pc.and_(edges, pc.equal(table["op"], int(Op.ADD))) if "op" in table.column_names else edges


def _hashes(table: pa.Table) -> np.ndarray:
    hashes = np.zeros(len(table), np.uint64)
    for name in ("src", "dst", "time", "weight", "kind"):
        if name in table.column_names:
            bits = table[name].to_numpy().view(np.uint64) if name in ("time", "weight") else id_keys(table[name])
            hashes = scramble((hashes + GOLDEN) ^ bits)
    return hashes


def _dealt(table: pa.Table, targets: np.ndarray, count: int) -> Iterator[tuple[int, pa.Table]]:
    """The rows for each partition that gets any."""
    groups = np.split(stable_order(targets), np.cumsum(np.bincount(targets, minlength=count))[:-1])
    return ((index, table.take(rows)) for index, rows in enumerate(groups) if len(rows))
