"""All the samples of a graph at once: the aggregate graph, in which each edge has its chance of being in a sample."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.graph.lane import Lane, empty_networkx
from tide.graph.views import View
from tide.models import Decay


def vertex_ids(view: View) -> pa.Array:
    """The ids of the vertices that some sample has, in order."""
    aggregate = view.aggregate
    return aggregate.ids.take(np.argsort(aggregate.order))


def edge_table(view: View) -> pa.Table:
    """`src, dst, time, mask`, any `weight` and `kind`, and `chance`, in an order that does not depend on the engine."""
    tables, schema = view.edge_tables()
    table = pa.concat_tables([schema.empty_table(), *tables.collect()])
    table = table.sort_by([(name, "ascending") for name in ("time", *schema.names)])
    chances = np.ones(len(table))
    if isinstance(view.model, Decay) and len(table):
        starts, batches = view.clock.runs(table["time"].cast(pa.int64()).to_numpy())
        ages = view.clock.batch(view.moments[-1] - 1) - batches
        chances = np.repeat(view.model.chance(ages, view.clock), np.diff(starts))
    return table.append_column("chance", pa.array(chances, pa.float64()))


def expected_edges(view: View) -> pa.Table:
    """The edges without their masks. The `weight` of each is its chance, times any weight of its own."""
    table = edge_table(view).drop_columns("mask")
    if not view.traits.weighted:
        return table.append_column("weight", table["chance"])
    return table.drop_columns("weight").append_column("weight", pc.multiply(table["weight"], table["chance"]))


def sample_edges(view: View, index: int) -> pa.Table:
    """The edges of one sample: `src, dst, time`, and any `weight` and `kind`."""
    if isinstance(view.model, Decay) and not view.sampling.sampled:  # the one graph of an unsampled decay
        return expected_edges(view).drop_columns("chance")
    table = edge_table(view)
    octets = pc.binary_slice(table["mask"], index // 8, index // 8 + 1).cast(pa.binary(1)).combine_chunks()
    held = np.frombuffer(octets.buffers()[1] or b"", np.uint8, len(table)) >> index % 8 & 1
    return table.drop_columns(["mask", "chance"]).filter(held.astype(bool))


def expected_lane(view: View) -> Lane:
    """One graph of the `expected_edges`."""
    ids, edges = vertex_ids(view), expected_edges(view)
    src, dst = (pc.index_in(edges[end], ids).to_numpy() for end in ("src", "dst"))
    order, numbers = np.lexsort((dst, src)), np.argsort(view.aggregate.order)
    return Lane(numbers, ids, src[order], dst[order], edges["weight"].to_numpy()[order], view.traits.directed)


def multigraph(ids: pa.Array, edges: pa.Table, directed: bool) -> Any:
    """A NetworkX graph with an edge for each row, whose columns other than `src` and `dst` are its attributes."""
    graph = empty_networkx(directed, simple=False)
    graph.add_nodes_from(ids.to_pylist())
    graph.add_edges_from((row.pop("src"), row.pop("dst"), row) for row in edges.to_pylist())
    return graph
