"""All the samples of a graph at once: the aggregate graph, and the expected graph that weighs events by chance."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import Parts
from tide.graph.edges import edge_schema, expected_edge_tables
from tide.graph.lane import Lane, empty_networkx
from tide.graph.views import View
from tide.models import Decay


def vertex_ids(view: View) -> pa.Array:
    """The ids of the vertices that some sample has, in order."""
    aggregate = view.aggregate
    return aggregate.ids.take(np.argsort(aggregate.order))


def edge_table(view: View) -> pa.Table:
    """`src, dst, time, mask`, any `weight` and `kind`, and `chance`, in an order that does not depend on the engine."""
    table = _in_order(*view.edge_tables())
    chances = np.ones(len(table))
    if isinstance(view.model, Decay) and len(table):
        starts, batches = view.clock.runs(table["time"].cast(pa.int64()).to_numpy())
        ages = view.clock.batch(view.moments[-1] - 1) - batches
        chances = np.repeat(view.model.chance(ages, view.clock), np.diff(starts))
    return table.append_column("chance", pa.array(chances, pa.float64()))


def expected_edges(view: View) -> pa.Table:
    """The edges that a sample could hold, whether or not one does, without masks.

    The `weight` of each is its chance, times any weight of its own, so that their sums are the exact degrees.
    """
    sampling, time, traits = view.sampling, view.moments[-1], view.traits
    if sampling.sampled:
        schema = edge_schema(view.id_type, view.clock, traits.weighted, traits.kinded)
        schema = schema.remove(schema.get_field_index("mask")).append(pa.field("chance", pa.float64()))
        table = _in_order(view.logs.flat_map(lambda log: expected_edge_tables(log, sampling, time, schema)), schema)
    else:
        table = edge_table(view).drop_columns("mask")
    if not traits.weighted:
        return table.append_column("weight", table["chance"])
    return table.drop_columns("weight").append_column("weight", pc.multiply(table["weight"], table["chance"]))


def expected_ids(view: View, edges: pa.Table) -> pa.Array:
    """The ids of the ends of the `expected_edges`, and of any other vertex that some sample has, in order."""
    return pc.unique(pa.chunked_array([view.aggregate.ids, *edges["src"].chunks, *edges["dst"].chunks])).sort()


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
    edges = expected_edges(view)
    ids = expected_ids(view, edges)
    src, dst = (pc.index_in(edges[end], ids).to_numpy() for end in ("src", "dst"))
    order, numbers = np.lexsort((dst, src)), view.aggregate.find(ids.to_pylist())
    return Lane(numbers, ids, src[order], dst[order], edges["weight"].to_numpy()[order], view.traits.directed)


def multigraph(ids: pa.Array, edges: pa.Table, directed: bool) -> Any:
    """A NetworkX graph with an edge for each row, whose columns other than `src` and `dst` are its attributes."""
    graph = empty_networkx(directed, simple=False)
    graph.add_nodes_from(ids.to_pylist())
    graph.add_edges_from((row.pop("src"), row.pop("dst"), row) for row in edges.to_pylist())
    return graph


def _in_order(tables: Parts[pa.Table], schema: pa.Schema) -> pa.Table:
    """One table of some edges, sorted so that it does not depend on the engine."""
    table = pa.concat_tables([schema.empty_table(), *tables.collect()])
    return table.sort_by([(name, "ascending") for name in ("time", *schema.names)])
