"""Who received from whom in each batch, whatever the model and the weights."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.graph.log import Log
from tide.graph.pieces import Piece, stable_order
from tide.graph.vertices import NOBODY, Vertices
from tide.kernels import surges
from tide.kernels.hashing import scramble
from tide.models import Clock


class Cells(NamedTuple):
    """A row for each vertex in each batch in which it received something: its key, and its distinct sources."""

    key: np.ndarray
    batch: np.ndarray
    sources: np.ndarray

    def take(self, rows: np.ndarray) -> Cells:
        return Cells(*(column[rows] for column in self))


@dataclass(frozen=True, eq=False)
class Receipts:
    """All the events that some vertices received, sorted by receiver and batch.

    `src` has the code of each event's source. The other arrays have an item for each cell: its receiver's code, its
    batch, its distinct sources, and its first event, followed by the number of events.
    """

    vertices: Vertices
    src: np.ndarray
    dst: np.ndarray
    batch: np.ndarray
    sources: np.ndarray
    starts: np.ndarray

    @classmethod
    def of(cls, vertices: Vertices, src: np.ndarray, dst: np.ndarray, batch: np.ndarray) -> Receipts:
        """From coded events in any order."""
        order = stable_order(dst)
        if (batch[1:] < batch[:-1]).any():
            by_batch = stable_order(batch)
            order = by_batch[stable_order(dst[by_batch])]
        src, dst, batch = src[order], dst[order], batch[order]
        starts, sources = np.empty(len(src), np.int64), np.empty(len(src), np.int64)
        count = surges.count_cells(src, dst, batch, np.full(len(vertices), -1), starts, sources)
        starts = starts[:count]
        return cls(vertices, src, dst[starts], batch[starts], sources[:count].copy(), np.append(starts, len(src)))

    @property
    def cells(self) -> Cells:
        return Cells(self.vertices.keys[self.dst], self.batch, self.sources)


def receipts_of(logs: Parts[Log], clock: Clock, start: int, stop: int) -> Parts[Receipts]:
    """The events of `[start, stop)`, with each receiver's in one partition. Undirected events go both ways."""
    count = logs.count
    if count == 1:
        return logs.map(lambda log: Receipts.of(log.vertices, *_received(log, clock, start, stop)))

    def address(log: Log) -> Iterator[tuple[int, pa.Table]]:
        src, dst, batch = _received(log, clock, start, stop)
        ids, targets = log.vertices.ids, (scramble(log.vertices.keys) % np.uint64(count))[dst]
        table = pa.table({"src": ids.take(src), "dst": ids.take(dst), "batch": batch})
        for target in np.unique(targets).tolist():
            yield target, table.filter(targets == target)

    def gather(_: int, arrived: Iterator[pa.Table]) -> Iterator[Receipts]:
        if tables := list(arrived):
            vertices, codes = Vertices.empty().extend([table[end] for end in ("src", "dst") for table in tables])
            src, dst = np.split(np.concatenate(codes), 2)
            yield Receipts.of(vertices, src, dst, np.concatenate([table["batch"].to_numpy() for table in tables]))

    return logs.flat_map(address).exchange(count).map_parts(gather)


def _received(log: Log, clock: Clock, start: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source, the receiver and the batch of each event."""
    pieces = [piece.take(piece.between(start, stop)) for piece in log.pieces] or [Piece.empty()]
    runs = [piece.runs(clock) for piece in pieces]
    batch = np.concatenate([np.repeat(batches, np.diff(starts)) for starts, batches in runs])
    src, dst = np.concatenate([piece.src for piece in pieces]), np.concatenate([piece.dst for piece in pieces])
    if not (paired := dst != NOBODY).all():
        src, dst, batch = src[paired], dst[paired], batch[paired]
    if log.directed:
        return src, dst, batch
    back = src != dst
    return np.append(src, dst[back]), np.append(dst, src[back]), np.append(batch, batch[back])
