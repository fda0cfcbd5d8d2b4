"""Triangles and cores in 16 lanes at once, on rows that list each neighbour once with the lanes that it is one in."""

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.lanes import LANES, add_to_row


@kernel
def merge_rows(
    indptr: np.ndarray,
    src: np.ndarray,
    mask: np.ndarray,
    rank: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    lanes: np.ndarray,
) -> None:
    """Join parallel edges and drop self-loops. Unless `rank` is empty, keep just the neighbours of higher rank."""
    seen, count = np.zeros(len(indptr), np.uint16), 0
    starts[0] = 0
    for v in range(len(indptr) - 1):
        for i in range(indptr[v], indptr[v + 1]):
            u = src[i]
            if mask[i] and (rank[u] > rank[v] if len(rank) else u != v):
                ends[count] = u
                count += seen[u] == 0
                seen[u] |= mask[i]
        starts[v + 1] = count
        for i in range(starts[v], count):
            lanes[i], seen[ends[i]] = seen[ends[i]], 0


@kernel
def count_triangles(indptr: np.ndarray, ends: np.ndarray, mask: np.ndarray, counts: np.ndarray) -> None:
    """Add each triangle to its corners, in the lanes that have all its sides. Rows have just the higher neighbours."""
    side = np.zeros(len(counts), np.uint16)
    for v in range(len(counts)):
        for i in range(indptr[v], indptr[v + 1]):
            side[ends[i]] = mask[i]
        for i in range(indptr[v], indptr[v + 1]):
            u, lanes = ends[i], mask[i]
            for j in range(np.uint64(indptr[u]), np.uint64(indptr[u + 1])):
                closed = side[ends[j]] & mask[j] & lanes
                if closed:
                    add_to_row(counts, v, closed, 1)
                    add_to_row(counts, u, closed, 1)
                    add_to_row(counts, ends[j], closed, 1)
        for i in range(indptr[v], indptr[v + 1]):
            side[ends[i]] = 0


@inline
def _at_most(degree: np.ndarray, v: int, k: int) -> np.uint16:
    lanes, limit = np.uint16(0), degree.dtype.type(k)
    for lane in range(LANES):
        lanes |= np.uint16(degree[v, lane] <= limit) << lane
    return lanes


@kernel
def peel(
    indptr: np.ndarray, ends: np.ndarray, mask: np.ndarray, alive: np.ndarray, degree: np.ndarray, cores: np.ndarray
) -> None:
    """For k = 0, 1, ..., remove the vertices with at most k neighbours left, which have core number k."""
    left, stack = np.flatnonzero(alive).astype(np.uint32), np.empty(len(alive) + 1, np.uint32)
    leaving, count, k = np.zeros(len(alive), np.uint16), len(left), 0
    while count:
        kept = depth = 0
        for v in left[:count]:
            leaving[v] = alive[v] & _at_most(degree, v, k)
            alive[v] &= ~leaving[v]
            stack[depth], left[kept] = v, v
            depth += leaving[v] != 0
            kept += alive[v] != 0
        while depth:
            depth -= 1
            v = stack[depth]
            lanes, leaving[v] = leaving[v], 0
            add_to_row(cores, v, lanes, k)
            for i in range(indptr[v], indptr[v + 1]):
                u = ends[i]
                hit = mask[i] & lanes & alive[u]
                if hit:
                    add_to_row(degree, u, hit, -1)
                    falls = hit & _at_most(degree, u, k)
                    stack[depth] = u
                    depth += (falls != 0) & (leaving[u] == 0)
                    leaving[u] |= falls
                    alive[u] &= ~falls
        count, k = kept, k + 1
