"""Breadth-first search and shortest paths in 16 lanes at once. The time of each follows the edges, not the depth."""

import heapq

import numpy as np

from tide.kernels.compiling import kernel
from tide.kernels.lanes import LANES, add_to_row, copy_row, gatherer, rows

_nearest = gatherer("min", "add")
_WIDE = 64  # a frontier is wide if it has one vertex in so many
_SWEEPS = 24


def breadth_first(
    indptr: np.ndarray, ends: np.ndarray, mask: np.ndarray, start: np.ndarray, most: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Go from each vertex to the `ends` in its row, from the lanes that `start` has for it, for up to `most` hops.

    Gives the mask of the lanes in which each vertex is reached, and its `[vertices, 16]` hops, 0 in the others.
    """
    seen, hops = start.astype(np.uint16), rows(len(start), zeroed=True)
    _breadth_first(indptr, ends, mask, seen, hops, len(start) if most is None else most)
    return seen, hops


def reach(indptr: np.ndarray, ends: np.ndarray, mask: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Like `breadth_first`, without the hops."""
    seen = start.astype(np.uint16)
    _breadth_first(indptr, ends, mask, seen, rows(0), len(start))
    return seen


@kernel
def _breadth_first(
    indptr: np.ndarray, ends: np.ndarray, mask: np.ndarray, seen: np.ndarray, hops: np.ndarray, most: int
) -> None:
    size = len(seen)
    fresh, lanes = seen.copy(), np.empty(size + 1, np.uint16)
    frontier, found = np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)
    count, wide = 0, True
    for depth in range(most + 1):
        if wide:  # listed by a scan, so that its rows are read in order
            count = 0
            for v in range(size):
                found[count] = v
                count += fresh[v] != 0
        kept = 0
        for j in range(count):
            v = found[j]
            frontier[kept], lanes[kept] = v, fresh[v] & ~seen[v] if depth else fresh[v]
            seen[v] |= fresh[v]
            fresh[v] = 0
            kept += lanes[kept] != 0
        if not kept:
            return
        for j in range(kept if len(hops) else 0):
            add_to_row(hops, frontier[j], lanes[j], depth)
        count, wide = 0, kept * _WIDE > size
        for j in range(kept):
            edges = range(np.uint64(indptr[frontier[j]]), np.uint64(indptr[frontier[j] + 1]))
            here = lanes[j]
            if wide:
                for i in edges:
                    fresh[ends[i]] |= mask[i] & here
                continue
            for i in edges:
                end = ends[i]
                new = mask[i] & here & ~seen[end]
                found[count] = end
                count += (new != 0) & (fresh[end] == 0)
                fresh[end] |= new


@kernel
def relax_widely(
    indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, weight: np.ndarray, distance: np.ndarray, dirty: np.ndarray
) -> None:
    """Bellman-Ford in place, from each row's sources, while many distances fall. `dirty` gets the last that fell."""
    offer = np.empty((2, LANES), distance.dtype)
    lanes = distance.shape[1]
    for sweep in range(_SWEEPS):
        fallen = 0
        for v in range(len(dirty)):
            _nearest(distance, src, mask, weight, indptr[v], indptr[v + 1], offer, 0)
            copy_row(distance, v, offer, 1)
            fell = 0
            for lane in range(lanes):
                fell |= (offer[0, lane] < offer[1, lane]) << lane
                offer[0, lane] = min(offer[0, lane], offer[1, lane])
            copy_row(offer, 0, distance, v)
            dirty[v] = fell
            fallen += fell != 0
        if not fallen or (sweep and fallen * _WIDE < len(dirty)):
            return


@kernel
def relax_nearest_first(
    indptr: np.ndarray, ends: np.ndarray, mask: np.ndarray, weight: np.ndarray, distance: np.ndarray, dirty: np.ndarray
) -> None:
    """Dijkstra, from the `dirty` lanes of each vertex to the `ends` in its row.

    A vertex's turn comes with its nearest dirty lane, which is then final, and it takes its other lanes along.
    """
    heap = [(0.0, np.int64(v)) for v in np.flatnonzero(dirty)]  # in order, so a heap already
    while heap:
        key, v = heapq.heappop(heap)
        lanes, nearest = dirty[v], np.inf
        for lane in range(LANES):
            if lanes >> lane & 1:
                nearest = min(nearest, distance[v, lane])
        if nearest > key:
            if lanes and key == 0:
                heapq.heappush(heap, (nearest, v))
            continue
        dirty[v] = 0
        for i in range(indptr[v], indptr[v + 1]):
            end, both, nearest = ends[i], mask[i] & lanes, np.inf
            for lane in range(LANES if both else 0):
                if both >> lane & 1 and distance[v, lane] + weight[i] < distance[end, lane]:
                    distance[end, lane] = distance[v, lane] + weight[i]
                    dirty[end] |= 1 << lane
                    nearest = min(nearest, distance[end, lane])
            if nearest < np.inf:
                heapq.heappush(heap, (nearest, np.int64(end)))


@kernel
def blank(values: np.ndarray, seen: np.ndarray) -> None:
    """Make the `[vertices, 16]` values NaN outside the lanes of `seen`."""
    for v in range(len(seen)):
        add_to_row(values, v, ~seen[v], np.nan)
