"""Listing a graph's events by vertex, with their masks in all bulk sets side by side.

A *wide mask* is a row of uint64 words. Bit 0 stands for the aggregate graph, and bit `16 + i` for sample i. An exact
graph stores none: its array of masks has no rows, and everything in it has the mask `EXACT`.
"""

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.lanes import LANES, prefetch

AGGREGATE = np.uint64(1)
EXACT = np.uint64(1 | 1 << LANES)
_AHEAD = 16


@inline
def word(masks: np.ndarray, row: int, w: int) -> np.uint64:
    return masks[row, w] if len(masks) else EXACT


@inline
def samples_in(bits: np.uint64, w: int) -> np.int64:
    """How many samples word `w` of a wide mask has. LLVM knows this sum of bits, and uses one instruction."""
    x = bits if w else bits & ~AGGREGATE
    x -= (x >> np.uint64(1)) & np.uint64(0x5555555555555555)
    x = (x & np.uint64(0x3333333333333333)) + ((x >> np.uint64(2)) & np.uint64(0x3333333333333333))
    x = (x + (x >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((x * np.uint64(0x0101010101010101)) >> np.uint64(56))


@kernel
def count_samples(masks: np.ndarray, counts: np.ndarray) -> None:
    """How many samples each wide mask has."""
    for row in range(len(counts)):
        counts[row] = 0
        for w in range(masks.shape[1]):
            counts[row] += samples_in(masks[row, w], w)


@inline
def _bucket(key: np.uint64, buckets: int) -> np.int64:
    return np.int64((key >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32))


@kernel
def order_ties(time: np.ndarray, key: np.ndarray, starts: np.ndarray, order: np.ndarray) -> None:
    """The order by time and then key of events that are in time order. `starts` is scratch, one longer than they are.

    Keys are hashes, so dealing the events of one time into as many buckets leaves next to nothing to sort.
    """
    first = 0
    while first < len(time):
        size = 1
        while first + size < len(time) and time[first + size] == time[first]:
            size += 1
        for bucket in range(size + 1):
            starts[bucket] = 0
        for i in range(first, first + size):
            starts[_bucket(key[i], size) + 1] += 1
        for bucket in range(size):
            starts[bucket + 1] += starts[bucket]
        for i in range(first, first + size):
            bucket = _bucket(key[i], size)
            order[first + starts[bucket]] = i
            starts[bucket] += 1
        for i in range(first + 1, first + size):
            moved, j = order[i], i
            while j > first and key[order[j - 1]] > key[moved]:
                order[j] = order[j - 1]
                j -= 1
            order[j] = moved
        first += size


@kernel
def deal(ends: np.ndarray, first: int, last: int, wanted: np.ndarray, cursors: np.ndarray, events: np.ndarray) -> None:
    """Deal the events, last first, to the rows of their ends `first..last`; a self-loop once. Vertex 0 is nobody.

    An empty `wanted` means all. With an empty `events`, this only counts.
    """
    for event in range(len(ends) - 1, -1, -1):
        if len(wanted) and not wanted[event]:
            continue
        for side in range(first, last + 1):
            vertex = ends[event, side]
            prefetch(cursors, ends[max(event - 2 * _AHEAD, 0), side])
            if vertex and (side == first or vertex != ends[event, first]):
                if len(events):
                    prefetch(events, cursors[ends[max(event - _AHEAD, 0), side]])
                    events[cursors[vertex]] = event
                cursors[vertex] += 1


@kernel
def merge_parallel(rows: tuple, ends: np.ndarray, masks: np.ndarray, places: np.ndarray, links: tuple) -> None:
    """Make one link of each row's events with one other vertex, in all their lanes. `places` starts as -1s."""
    (indptr, events), (starts, others, lanes) = rows, links
    count = starts[0] = 0
    for vertex in range(len(indptr) - 1):
        for i in range(indptr[vertex], indptr[vertex + 1]):
            soon = np.int64(events[min(i + _AHEAD, len(events) - 1)])
            prefetch(ends, 2 * soon)
            prefetch(masks, soon * masks.shape[1])
            event = events[i]
            other = ends[event, 0] ^ ends[event, 1] ^ vertex
            if not other:
                continue
            if places[other] < starts[vertex]:
                places[other], others[count] = count, other
                count += 1
            for w in range(masks.shape[1] if len(masks) else 0):
                lanes[places[other], w] |= masks[event, w]
        starts[vertex + 1] = count


@kernel
def add_passed(senders: np.ndarray, masks: np.ndarray, passed: np.ndarray, totals: np.ndarray) -> None:
    """Add to each event's total what its sender passes on in the lanes of one bulk set that hold the event."""
    for event in range(len(totals)):
        prefetch(passed, np.int64(senders[min(event + _AHEAD, len(totals) - 1)]) * LANES)
        if masks[event]:
            total = 0.0
            for lane in range(LANES):
                total += passed[senders[event], lane] * (masks[event] >> lane & 1)
            totals[event] += total
