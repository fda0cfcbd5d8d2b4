"""One sample graph, for other libraries."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tide.kernels.lanes import LANES

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from tide.graph.views import Graph


@dataclass(frozen=True, eq=False)
class Sample:
    """One lane of a graph. Its vertices are in the order of their ids."""

    graph: Graph
    index: int

    @property
    def vertices(self) -> list[Any]:
        """The ids of the rows and columns of `to_scipy`."""
        return self.graph.aggregate.ids.take(self._lane[0][self._order]).to_pylist()

    def to_scipy(self) -> csr_array:
        """The adjacency matrix: item (i, j) is the number, or the weight, of the edges from i to j."""
        matrix = self._lane[1].T.tocsr()[self._order][:, self._order]
        matrix.sum_duplicates()
        return matrix

    def to_networkx(self) -> Any:
        """A MultiDiGraph or MultiGraph with one edge for each event, and its `weight` if events have one."""
        import networkx

        (vertices, matrix), traits = self._lane, self.graph.traits
        ids, edges = self.graph.aggregate.ids.take(vertices), matrix.tocoo()
        once = slice(None) if traits.directed else edges.col <= edges.row
        ends = [ids.take(end[once]).to_pylist() for end in (edges.col, edges.row)]
        result = networkx.MultiDiGraph() if traits.directed else networkx.MultiGraph()
        result.add_nodes_from(self.vertices)
        if traits.weighted:
            result.add_weighted_edges_from(zip(*ends, edges.data[once].tolist(), strict=True))
        else:
            result.add_edges_from(zip(*ends, strict=True))
        return result

    @cached_property
    def _lane(self) -> tuple[np.ndarray, csr_array]:
        return self.graph.aggregate.bulk(self.index // LANES).lane(self.index % LANES)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(self.graph.aggregate.order[self._lane[0]])
