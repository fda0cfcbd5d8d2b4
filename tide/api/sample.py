"""One sample graph, for other libraries."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tide.graph.bulk import BulkSet
from tide.graph.lane import Lane, lanes_of
from tide.graph.masked_frames import MaskedFrames
from tide.graph.views import View
from tide.graph.whole import multigraph, sample_edges
from tide.kernels.lanes import LANES

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class Sample:
    """One lane of a graph. Its vertices are in the order of their ids."""

    graph: View
    index: int

    @property
    def vertices(self) -> list[Any]:
        """The ids of the rows and columns of `to_scipy`, and of the nodes of `to_networkit`."""
        return self._lane.ids.to_pylist()

    def to_scipy(self) -> csr_array:
        """The adjacency matrix: item (i, j) is the number, or the weight, of the edges from i to j."""
        return self._lane.to_scipy()

    def to_networkx(self, *, simple: bool = False) -> Any:
        """A MultiDiGraph or MultiGraph with one edge for each event, which has its `time`, and any `weight` and `kind`.

        With `simple`, a DiGraph or Graph in which each `weight` is as in `to_scipy`.
        """
        if simple:
            return self._lane.to_networkx(simple)
        return multigraph(self._lane.ids, sample_edges(self.graph, self.index), self.graph.traits.directed)

    def to_networkit(self, *, simple: bool = False) -> Any:
        """A NetworKit graph whose node i is `vertices[i]`, with the edges of `to_networkx`."""
        return self._lane.to_networkit(simple)

    def to_graphframe(self) -> Any:
        """A GraphFrame with one edge for each event. On Spark it does not pass through the driver."""
        return MaskedFrames.of(self.graph).sample(self.index)

    @cached_property
    def _lane(self) -> Lane:
        return lanes_of(BulkSet.of(self.graph.aggregate, self.index // LANES))(self.index % LANES)
