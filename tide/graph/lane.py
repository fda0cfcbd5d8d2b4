"""One lane as a graph by itself, in the forms that other libraries take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tide.graph.bulk import BulkSet
from tide.graph.networkit import networkit_graph
from tide.graph.pairs import Pairs, merge_parallel

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Lane:
    """Vertices are in the order of their `ids`, and `numbers` has theirs in the aggregate graph. Edges are sorted."""

    numbers: np.ndarray
    ids: pa.Array
    src: np.ndarray
    dst: np.ndarray
    weight: np.ndarray | None
    directed: bool

    def __len__(self) -> int:
        return len(self.numbers)

    def to_scipy(self) -> csr_array:
        from scipy.sparse import csr_array, triu

        src, dst, weight = merge_parallel(self.src, self.dst, self.weight)
        indptr = np.append(0, np.cumsum(np.bincount(src, minlength=len(self)))).astype(np.int32)
        matrix = csr_array((weight, dst, indptr), shape=(len(self), len(self)))
        if self.directed:
            return matrix
        back = triu(matrix, 1)  # joined as triples, since adding matrices would drop the edges of weight 0
        ends = np.append(src, back.col), np.append(dst, back.row)
        return csr_array((np.append(weight, back.data), ends), shape=matrix.shape)

    def to_networkx(self, simple: bool = False) -> Any:
        graph, ids, (src, dst, weight) = (
            empty_networkx(self.directed, simple),
            self.ids.to_pylist(),
            self._edges(simple),
        )
        ends = [map(ids.__getitem__, end.tolist()) for end in (src, dst)]
        graph.add_nodes_from(ids)
        if weight is not None:
            graph.add_weighted_edges_from(zip(*ends, weight.tolist(), strict=True))
        else:
            graph.add_edges_from(zip(*ends, strict=True))
        return graph

    def to_networkit(self, simple: bool = False) -> Any:
        return networkit_graph(len(self), *self._edges(simple), self.directed)

    def _edges(self, simple: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        return merge_parallel(self.src, self.dst, self.weight) if simple else (self.src, self.dst, self.weight)


def empty_networkx(directed: bool, simple: bool) -> Any:
    """A NetworkX graph of the right class, with no nodes."""
    import networkx

    kinds = (networkx.Graph, networkx.DiGraph) if simple else (networkx.MultiGraph, networkx.MultiDiGraph)
    return kinds[directed]()


def lanes_of(bulk: BulkSet) -> Callable[[int], Lane]:
    """The function that gives each lane of a set of incoming edges. The edges are sorted once, for all of them."""
    aggregate, directed = bulk.aggregate, bulk.aggregate.traits.directed
    by_id = aggregate.memo("by id", lambda: np.argsort(aggregate.order))
    places = np.empty(len(bulk), np.uint32)
    places[by_id] = np.arange(len(bulk))
    pairs, present, ids = Pairs.of(bulk, places, directed), bulk.present[by_id], aggregate.ids.take(by_id)

    def lane(index: int) -> Lane:
        here, edges = present & (1 << index) != 0, np.flatnonzero(pairs.mask & (1 << index) != 0)
        numbers, weight = np.cumsum(here, dtype=np.int32) - 1, None if pairs.weight is None else pairs.weight[edges]
        if weight is not None and (scales := bulk.lane_scales) is not None:
            weight *= scales[index]
        src, dst = numbers.take(pairs.src.take(edges)), numbers.take(pairs.dst.take(edges))
        return Lane(by_id[here], ids.filter(here), src, dst, weight, directed)

    return lane
