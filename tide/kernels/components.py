"""Connected components in 16 lanes at once.

Most vertices are in the component of the busiest one, which floods through the edges as one bit a lane. Union-find,
lane by lane, is left with just the edges that the flood has not crossed, and bounds the time on long chains.
"""

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.lanes import LANES, add_to_row, fill_row


@kernel
def flood(indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, wet: np.ndarray) -> None:
    """Spread the lanes of `wet` across each edge, both ways, in one pass."""
    for v in range(len(wet)):
        edges = range(np.uint64(indptr[v]), np.uint64(indptr[v + 1]))
        lanes = wet[v]
        for i in edges:
            lanes |= wet[src[i]] & mask[i]
        wet[v] = lanes
        for i in edges:
            wet[src[i]] |= lanes & mask[i]


@inline
def _root(roots: np.ndarray, v: int, lane: int) -> int:
    while roots[v, lane] != v:
        roots[v, lane] = roots[roots[v, lane], lane]
        v = roots[v, lane]
    return v


@kernel
def find_roots(indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, wet: np.ndarray, roots: np.ndarray) -> None:
    """The least vertex number in each vertex's component, given that the `wet` lanes are connected to vertex 0."""
    root_at(0, wet, roots)
    for v in range(len(wet)):
        for i in range(np.uint64(indptr[v]), np.uint64(indptr[v + 1])):
            dry = mask[i] & ~(wet[v] & wet[src[i]])
            for lane in range(LANES if dry else 0):
                if dry >> lane & 1:
                    a, b = _root(roots, np.uint32(v), lane), _root(roots, src[i], lane)
                    roots[max(a, b), lane] = min(a, b)
    for v in range(len(wet)):
        for lane in range(LANES):
            roots[v, lane] = roots[roots[v, lane], lane]


@kernel
def join_pairs(ends: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` numbers, the least that the columns of the `[2, n]` array `ends` connect it to."""
    roots = np.arange(count).reshape(count, 1)
    for i in range(ends.shape[1]):
        a, b = _root(roots, ends[0, i], 0), _root(roots, ends[1, i], 0)
        roots[max(a, b), 0] = min(a, b)
    for v in range(count):
        roots[v, 0] = roots[roots[v, 0], 0]
    return roots.ravel()


@kernel
def list_borders(indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, labels: np.ndarray, pairs: np.ndarray) -> int:
    """Count the edges whose ends have different labels in some lane, once for each such lane.

    The labels of as many as fit are written in the columns of the `[2, n]` array `pairs`.
    """
    count = 0
    for v in range(len(indptr) - 1):
        for i in range(np.uint64(indptr[v]), np.uint64(indptr[v + 1])):
            for lane in range(LANES):
                if labels[v, lane] != labels[src[i], lane] and mask[i] >> lane & 1:
                    if count < pairs.shape[1]:
                        pairs[0, count], pairs[1, count] = labels[v, lane], labels[src[i], lane]
                    count += 1
    return count


@kernel
def count_members(roots: np.ndarray, present: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Add up the size of each component, at its root, and each lane's components. Gives each lane's largest size."""
    largest = np.zeros(LANES, np.uint32)
    for v in range(len(present)):
        for lane in range(LANES):
            here, root = present[v] >> lane & 1, roots[v, lane]
            size = sizes[root, lane]
            sizes[root, lane] = size + here
            counts[lane] += here & (size == 0)
            largest[lane] = max(largest[lane], size + here)
    return largest


@kernel
def mark_giant(
    roots: np.ndarray, present: np.ndarray, order: np.ndarray, sizes: np.ndarray, largest: np.ndarray, out: np.ndarray
) -> None:
    """1 for the members of each lane's largest component: of equals, the one that has the first vertex in `order`."""
    giant, first = np.zeros(LANES, np.uint32), np.full(LANES, 1 << 32, np.int64)
    latest = 1 << 32
    for v in range(len(present)):
        if order[v] < latest:
            for lane in range(LANES):
                if present[v] >> lane & 1 and order[v] < first[lane] and sizes[roots[v, lane], lane] == largest[lane]:
                    giant[lane], first[lane] = roots[v, lane], order[v]
            latest = int(first.max())
    for v in range(len(present)):
        lanes = 0
        for lane in range(LANES):
            lanes |= (roots[v, lane] == giant[lane]) << lane
        fill_row(out, v, lanes & present[v], 1)


@kernel
def name_groups(groups: np.ndarray, present: np.ndarray, precedence: np.ndarray, names: np.ndarray) -> None:
    """Name each vertex's group, in each lane, after its member that comes first in the list `precedence`."""
    known = np.full(groups.shape, -1, np.int32)
    for v in precedence:
        for lane in range(groups.shape[1]):
            if present[v] >> lane & 1:
                if known[groups[v, lane], lane] < 0:
                    known[groups[v, lane], lane] = v
                names[v, lane] = known[groups[v, lane], lane]


@kernel
def trim(indptr: np.ndarray, src: np.ndarray, mask: np.ndarray, alive: np.ndarray) -> None:
    """Clear the lanes in which a vertex cannot be on a cycle of `alive` ones, having no edge in or none out."""
    sends, receives = np.zeros(len(alive), np.uint16), np.zeros(len(alive), np.uint16)
    for v in range(len(alive)):
        for i in range(np.uint64(indptr[v]), np.uint64(indptr[v + 1] if alive[v] else indptr[v])):
            lanes = mask[i] & alive[v] & alive[src[i]] * (src[i] != v)
            sends[src[i]] |= lanes
            receives[v] |= lanes
    for v in range(len(alive)):
        alive[v] = sends[v] & receives[v]


@kernel
def root_at(hub: int, joined: np.ndarray, roots: np.ndarray) -> None:
    """Make each vertex its own root, but for the lanes in which it has `joined` the hub."""
    for v in range(len(joined)):
        fill_row(roots, v, ~joined[v], v)
        add_to_row(roots, v, joined[v], hub)
