"""A log in partitions: which one each event goes to, and gaining more of them as the log grows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.events.table import Op, Traits
from tide.events.values.ids import TEXT
from tide.graph.log import Log
from tide.graph.pieces import stable_order
from tide.graph.vertices import id_keys
from tide.kernels import hashing


def extend_logs(logs: Parts[Log] | None, tables: Parts[pa.Table], directed: bool, events: int = 0) -> Parts[Log]:
    """Merge events into partitioned logs, or into new ones that suit so many `events`. The result is lazy."""
    count = logs.count if logs else tables.engine.partitions_for(events)
    arrived = tables.flat_map(lambda table: _address(table, count)).exchange(count)

    def merge(index: int, blocks: Iterator[Any]) -> Iterator[Log]:
        log = next(blocks) if existing else Log(directed, counts_deletions=index == 0)
        yield log.extend(blocks)

    existing = logs is not None
    return (logs.beside(arrived) if logs else arrived).map_parts(merge)


def with_room_for(logs: Parts[Log], events: int, traits: Traits) -> Parts[Log]:
    """The logs as they are, or in more partitions if so many `events` call for at least twice as many.

    That shuffles the whole log, but since it waits for a doubling, each event moves about once more on average. Events
    keep their keys, and so their samples. The result is lazy.
    """
    count = logs.engine.partitions_for(events)
    if count < 2 * logs.count:
        return logs

    def address(log: Log) -> Iterator[tuple[int, pa.Table | int]]:
        yield 0, log.forgotten
        for table in _keyed_tables(log, traits):
            yield from _address(table, count)

    def rebuild(index: int, arrived: Iterator[pa.Table | int]) -> Iterator[Log]:
        blocks = list(arrived)
        forgotten = sum(block for block in blocks if isinstance(block, int))
        log = Log(traits.directed, counts_deletions=index == 0, forgotten=forgotten)
        yield log.extend(block for block in blocks if isinstance(block, pa.Table))

    return logs.flat_map(address).exchange(count).map_parts(rebuild)


def _address(table: pa.Table, count: int) -> Iterator[tuple[int, pa.Table]]:
    """Equal events meet in one partition, where their copies are numbered. Deletions go to all."""
    if count == 1:
        yield 0, table
        return
    ends = sum(hashing.scramble(id_keys(table[end]) + hashing.GOLDEN) for end in ("src", "dst"))
    target = (hashing.scramble(ends + table["time"].to_numpy().view(np.uint64)) % np.uint64(count)).astype(np.int64)
    if "op" in table.column_names:
        target[np.isin(table["op"].to_numpy(), [Op.DELETE, Op.DELETE_VERTEX])] = count
    *groups, everywhere = np.split(stable_order(target), np.cumsum(np.bincount(target, minlength=count))[:count])
    for index, rows in enumerate(groups):
        if len(rows) or len(everywhere):
            yield index, table.take(np.concatenate([rows, everywhere]))


def _keyed_tables(log: Log, traits: Traits) -> Iterator[pa.Table]:
    """The events with their keys, in tables of one schema."""
    ends = pa.int64() if traits.integer_ids else TEXT
    fields = {"src": ends, "dst": ends, "time": pa.int64(), "op": pa.int8(), "key": pa.uint64()}
    schema = pa.schema(fields | ({"weight": pa.float64()} if traits.weighted else {}) | {"kind": TEXT})
    for table in map(log.to_table, filter(len, log.counted)):
        if traits.kinded and "kind" not in table.column_names:
            table = table.append_column("kind", pa.repeat("", len(table)))
        names = [name for name in schema.names if name in table.column_names]
        yield table.select(names).cast(pa.schema(map(schema.field, names)))
