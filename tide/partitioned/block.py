"""One block of a divided frame: its vertices, its edges, and what it sends to the other blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tide.graph.aggregate import Direction, EdgelessAggregate
from tide.graph.bulk import BulkSet
from tide.graph.vertices import Vertices
from tide.kernels import blocks as kernels
from tide.kernels.lanes import LANES
from tide.partitioned.division import Division

Changes = Sequence[Callable[[BulkSet], BulkSet]]


@dataclass(frozen=True, eq=False)
class Route:
    """The `rows` of one block's vertices that another's edges read, and for each set, in which `lanes`."""

    rows: np.ndarray
    lanes: np.ndarray


@dataclass(frozen=True, eq=False)
class PartitionVertices:
    """A block's own vertices, which are numbered alike whatever the direction of the edges.

    `present` has a row of masks for each set, `hubs` the numbers of those that are hubs, and `routes` an item for
    each block.
    """

    index: int
    vertices: Vertices
    present: np.ndarray
    hubs: np.ndarray
    routes: tuple[Route, ...] = ()

    def __len__(self) -> int:
        return len(self.vertices) - 1

    @property
    def keys(self) -> np.ndarray:
        return self.vertices.keys[1:]


@dataclass(frozen=True, eq=False)
class EdgeBlock:
    """The edges of one block, with a row of `masks` for each set.

    Numbers run over its own vertices, then all the frame's hubs, then its *ghosts*: the vertices of other blocks that
    its edges read. A hub's row has the edges that this block combines for it. If the hub is this block's own, they are
    in its own row, which ends with a *link*: an edge from the hub's number, for what the other blocks combined.
    """

    direction: Direction
    indptr: np.ndarray
    src: np.ndarray
    masks: np.ndarray
    weight: np.ndarray | None
    links: np.ndarray
    ghost_hashes: np.ndarray
    ghost_starts: np.ndarray  # the number of the first ghost from each block, and the end
    ghost_lanes: np.ndarray

    def __len__(self) -> int:
        return len(self.indptr) - 1

    def bulk(
        self, edgeless: EdgelessAggregate, members: PartitionVertices, division: Division, place: int, changes: Changes
    ) -> BulkSet:
        """The set at a place in `division.sets`, with a row for every number."""
        present = np.pad(members.present[place], (0, len(self) - len(members)))
        edges = self.indptr, self.src, self.masks[place], self.weight
        bulk = BulkSet(edgeless, division.sets[place], self.direction, *edges, present)
        for change in changes:
            bulk = change(bulk)
        return bulk

    def unlinked(self, bulk: BulkSet) -> BulkSet:
        """With just the graph's own edges."""
        mask = bulk.mask.copy()
        mask[self.links] = 0
        return replace(bulk, mask=mask)

    def ghosts_of(self, sender: int, place: int) -> tuple[slice, np.ndarray]:
        """The numbers of the ghosts from one block, and the lanes in which a set reads them."""
        first, (start, stop) = self.ghost_starts[0], self.ghost_starts[sender : sender + 2]
        return slice(start, stop), self.ghost_lanes[place, start - first : stop - first]


def squeezed(values: np.ndarray, rows: np.ndarray, lanes: np.ndarray) -> np.ndarray:
    """The values in just the `lanes` of the `rows`, for `kernels.expand`."""
    flat = np.empty(len(rows) * LANES + 1, values.dtype)
    count = kernels.squeeze(values, rows, lanes, flat)
    flat[count] = 0
    return flat[: count + 1]
