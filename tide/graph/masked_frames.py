"""The aggregate graph and its samples as GraphFrames."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tide.errors import InputError
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.log import Log
from tide.graph.views import View


def aggregate_graphframe(graph: View) -> Any:
    """Vertices are `id` and any attributes. Edges are those of `Graph.edges`, with their masks."""
    frames = MaskedFrames.of(graph)
    return _graphframe(frames.vertices, frames.edges)


@dataclass(frozen=True)
class MaskedFrames:
    """DataFrames with a `mask` of samples. A vertex has a row for each partition of the log that it is in."""

    vertices: Any
    edges: Any

    @classmethod
    def of(cls, graph: View) -> MaskedFrames:
        if graph.sampling.unsampled:
            raise InputError(f"A GraphFrame needs samples, and {graph.model.label} has none. Leave out --unsampled.")
        sampling, moments, traits, attributes = graph.sampling, graph.moments, graph.traits, graph.attributes

        def table(ids: pa.Array, masks: np.ndarray) -> pa.Table:
            rows = pa.table({"vertex": ids})
            rows = attributes.joined(rows) if attributes else rows
            names = [f"vertex_{name}" if name.lower() in ("id", "mask") else name for name in rows.column_names[1:]]
            octets = pa.FixedSizeBinaryArray.from_buffers(
                pa.binary(2 * sampling.sets), len(ids), [None, pa.py_buffer(masks)]
            )
            return rows.rename_columns(["id", *names]).append_column("mask", octets.cast(pa.large_binary()))

        def vertices(log: Log) -> Iterator[pa.Table]:
            aggregate = Aggregate(log, sampling, moments, traits)
            if len(aggregate):
                present = [BulkSet.of(aggregate, index).present for index in range(sampling.sets)]
                yield table(aggregate.ids, np.stack(present, axis=1).astype("<u2"))

        schema = table(pa.array([], graph.id_type), np.empty(0)).schema
        return cls(
            graph.engine.to_spark(graph.logs.flat_map(vertices), schema), graph.engine.to_spark(*graph.edge_tables())
        )

    def sample(self, index: int) -> Any:
        """One sample as a GraphFrame."""
        held = f"getbit(int(conv(hex(substring(mask, {index // 8 + 1}, 1)), 16, 10)), {index % 8}) = 1"
        return _graphframe(self.vertices.where(held), self.edges.where(held).drop("mask"))


def _graphframe(vertices: Any, edges: Any) -> Any:
    try:
        from graphframes import GraphFrame
    except ImportError:
        raise InputError("This needs GraphFrames' Python package: install Tide with its `graphframes` extra.") from None
    from tide.engines.spark.internals import jvm

    spark = edges.sparkSession
    loader = jvm().Thread.currentThread().getContextClassLoader()
    if loader.getResource("org/graphframes/GraphFrame.class") is None:
        major = spark.version.split(".")[0]
        raise InputError(
            "GraphFrames' jar is not in this Spark session. Start Spark with `--packages "
            f"io.graphframes:graphframes-spark{major}_{'2.12' if major == '3' else '2.13'}:{_version()}`, "
            "or set spark.jars.packages to that."
        )
    return GraphFrame(vertices.drop("mask").dropDuplicates(["id"]), edges)


def _version() -> str:
    from importlib.metadata import version

    return version("graphframes-py")
