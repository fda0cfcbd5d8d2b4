"""One lane of edges that are sorted by their ends."""

import numpy as np

from tide.kernels.compiling import kernel

_BUSY = 255  # neighbours, beyond which vertices count as equally busy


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
def condense(
    low: np.ndarray, high: np.ndarray, weight: np.ndarray, size: int, fold: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each vertex's new number, busiest first, and the pairs in those. With `fold`, a leaf joins its neighbour."""
    degree, host = np.zeros(size, np.int32), np.arange(size)
    for i in range(len(weight)):
        degree[low[i]] += 1
        degree[high[i]] += 1
    for i in range(len(weight) if fold else 0):
        if degree[high[i]] == 1:
            host[high[i]] = low[i]
        elif degree[low[i]] == 1:
            host[low[i]] = high[i]
    starts, numbers = np.zeros(_BUSY + 2, np.int64), np.empty(size, np.int64)
    for v in range(size):
        starts[_BUSY - min(degree[v], _BUSY) + 1] += host[v] == v
    for tier in range(_BUSY + 1):
        starts[tier + 1] += starts[tier]
    for v in range(size):
        tier = _BUSY - min(degree[v], _BUSY)
        numbers[v] = starts[tier]
        starts[tier] += host[v] == v
    for v in range(size):
        host[v] = numbers[host[v]]
    room, count, loops = len(weight) + size, 0, np.zeros(size)
    src, dst, amounts = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    for i in range(len(weight)):
        src[count], dst[count], amounts[count] = host[low[i]], host[high[i]], weight[i]
        if src[count] == dst[count]:
            loops[src[count]] += weight[i]
        else:
            count += 1
    for v in range(size):
        src[count], dst[count], amounts[count] = v, v, loops[v]
        count += loops[v] != 0
    return host, src[:count], dst[:count], amounts[:count]
