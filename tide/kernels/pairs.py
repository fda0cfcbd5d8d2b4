"""One lane of edges that are sorted by their ends."""

import numpy as np

from tide.kernels.compiling import kernel


@kernel
def merge_lane(
    src: np.ndarray, dst: np.ndarray, mask: np.ndarray, weight: np.ndarray | None, lanes: int, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of `numbers` that edges join in the `lanes`, with their total weights, counted once for each lane."""
    low, high, totals = np.empty(len(src) + 1, np.int32), np.empty(len(src) + 1, np.int32), np.zeros(len(src) + 1)
    count = 0
    for i in range(len(src)):
        bits = mask[i] & lanes
        bits -= bits >> 1 & 0x5555
        bits = (bits & 0x3333) + (bits >> 2 & 0x3333)
        times = ((bits + (bits >> 4) & 0x0F0F) * 0x0101) >> 8 & 0x1F
        low[count], high[count] = src[i], dst[i]
        totals[count] += times if weight is None else times * weight[i]
        last = i + 1 == len(src) or (src[i + 1] != src[i]) | (dst[i + 1] != dst[i])
        count += last & (totals[count] != 0)
    for i in range(count):
        low[i], high[i] = numbers[low[i]], numbers[high[i]]
    return low[:count], high[:count], totals[:count]


@kernel
def modularity(low: np.ndarray, high: np.ndarray, weight: np.ndarray, groups: np.ndarray, resolution: float) -> float:
    """That of an undirected graph, or 0 if it has no edges."""
    volumes, inside, total = np.zeros(len(groups)), 0.0, 0.0
    for i in range(len(weight)):
        a, b = groups[low[i]], groups[high[i]]
        volumes[a] += weight[i]
        volumes[b] += weight[i]
        inside += weight[i] * (a == b)
        total += weight[i]
    expected = 0.0
    for volume in volumes:
        expected += (volume / (2 * total)) ** 2
    return inside / total - resolution * expected if total else 0.0


@kernel
def keep_inside(src: np.ndarray, dst: np.ndarray, mask: np.ndarray, groups: np.ndarray, out: np.ndarray) -> None:
    """Each edge's lanes in which its ends are in one of the `[vertices, 16]` groups."""
    for i in range(len(mask)):
        same = 0
        for lane in range(groups.shape[1]):
            same |= (groups[src[i], lane] == groups[dst[i], lane]) << lane
        out[i] = mask[i] & same


@kernel
def agreement(
    consensus: np.ndarray, members: np.ndarray, groups: np.ndarray, present: np.ndarray, out: np.ndarray
) -> None:
    """Set `out` to 1 where a vertex's group in a lane and its group in the consensus each overlap the other the most.

    `members` are the vertices sorted by `consensus`. `groups` is `[16, vertices]`, and `out`, which starts as zeros, is
    `[vertices, 16]`.
    """
    size = len(members)
    lanes, wanted = present[members], consensus[members]
    here, own = np.empty(size + 1, np.uint32), np.empty(size, np.uint32)
    overlaps, shared, most = np.zeros(size, np.uint32), np.zeros(size, np.uint32), np.zeros(size, np.uint32)
    for lane in range(len(groups)):
        count = start = np.uint64(0)
        for i in range(size):
            here[count], most[i] = i, 0
            count += np.uint64(lanes[i] >> lane & 1)
        while start < count:
            stop, largest = start, np.uint32(0)
            while stop < count and wanted[here[stop]] == wanted[here[start]]:
                own[stop] = group = groups[lane, members[here[stop]]]
                overlaps[group] += 1
                largest = max(largest, overlaps[group])
                stop += np.uint64(1)
            for place in range(start, stop):
                most[own[place]] = max(most[own[place]], overlaps[own[place]])
                shared[place] = largest * (overlaps[own[place]] == largest)
            for place in range(start, stop):
                overlaps[own[place]] = 0
            start = stop
        for place in range(count):
            out[members[here[place]], lane] = shared[place] == most[own[place]]
