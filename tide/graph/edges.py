"""The edges of a graph as tables."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.events.values.ids import TEXT
from tide.graph.aggregate import Aggregate
from tide.graph.expected import ExpectedEdges
from tide.graph.log import Log
from tide.graph.pieces import Piece
from tide.graph.sampling import NEGLIGIBLE, Sampling
from tide.graph.vertices import NOBODY
from tide.models import Clock


def edge_schema(id_type: pa.DataType, clock: Clock, weighted: bool, kinded: bool) -> pa.Schema:
    fields = [("src", id_type), ("dst", id_type), ("time", clock.type), ("mask", pa.large_binary())]
    return pa.schema(fields + [("weight", pa.float64())] * weighted + [("kind", TEXT)] * kinded)


def edge_tables(aggregate: Aggregate, schema: pa.Schema) -> Iterator[pa.Table]:
    """One row for each edge of the aggregate graph at one time."""
    sampling = aggregate.sampling
    for held in aggregate.held:
        held = held.where(held.piece.dst[held.rows] != NOBODY)
        piece = held.piece.take(held.rows)
        masks = np.stack([sampling.masks(held, index) for index in range(sampling.sets)], axis=1).astype("<u2")
        octets = masks.view(np.uint8) if sampling.sampled else masks.astype(np.uint8)
        offsets = np.arange(len(piece) + 1, dtype=np.int64) * octets.shape[1]
        mask = pa.Array.from_buffers(pa.large_binary(), len(piece), [None, *map(pa.py_buffer, (offsets, octets))])
        yield _decoded(aggregate.log, piece, schema, mask=mask)


def expected_edge_tables(log: Log, sampling: Sampling, time: int, schema: pa.Schema) -> Iterator[pa.Table]:
    """Under a sampled decay: one row for each edge that a sample could hold at a time, with its `chance`."""
    for piece, chances in ExpectedEdges(log, sampling, time, NEGLIGIBLE, weighted=False).edges():
        yield _decoded(log, piece, schema, chance=pa.array(chances))


def _decoded(log: Log, piece: Piece, schema: pa.Schema, **more: pa.Array) -> pa.Table:
    """Some edges of a log as the user gave them, with `more` columns. Undirected ones have their ends sorted."""
    src, dst = (log.vertices.ids.take(end).cast(schema.field("src").type) for end in (piece.src, piece.dst))
    if not log.directed:
        src, dst = pc.min_element_wise(src, dst), pc.max_element_wise(src, dst)
    columns = {"src": src, "dst": dst, "time": piece.time, **more}
    if "weight" in schema.names:
        columns["weight"] = piece.column("weight")
    if "kind" in schema.names:
        columns["kind"] = pa.array(log.kinds, TEXT).take(np.ascontiguousarray(piece.column("kind")))
    return pa.table(columns).select(schema.names).cast(schema)
