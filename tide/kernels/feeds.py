"""A feed as the first few items of a merge (Graphity: Pickhardt et al., 2012).

Events are numbered in time order, and each vertex's row has its own, newest first. With the followed in the order
of their newest events, a page of k opens just k of their rows, however many there are.
"""

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.listing import samples_in, word

_LOW = 0xFFFFFFFF


@inline
def _push(heap: np.ndarray, size: int, item: np.uint64) -> int:
    place = size
    while place and heap[(place - 1) // 2] < item:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = item
    return size + 1


@inline
def _pop(heap: np.ndarray, size: int) -> int:
    size, place, child = size - 1, 0, 1
    while child < size:
        child += child + 1 < size and heap[child + 1] > heap[child]
        if heap[child] < heap[size]:
            break
        heap[place], place, child = heap[child], child, 2 * child + 1
    heap[place] = heap[size]
    return size


@inline
def _item(event: np.uint32, opened: int) -> np.uint64:
    return np.uint64(event) << np.uint64(32) | np.uint64(opened)


@kernel
def merge_newest(
    rows: tuple, masks: np.ndarray, links: tuple, reader: int, followed: np.ndarray, below: int, page: np.ndarray
) -> int:
    """Fill the rows of `page` with the newest events below a number, and how many samples show each; count them.

    `followed` has the reader's links, as places in its row, in the order of their newest events. An event is shown in
    the samples that hold both it and the link. In an undirected graph it may come by two links.
    """
    (indptr, events), (starts, others, lanes) = rows, links
    heap, places = np.empty(len(followed), np.uint64), np.empty(len(followed), np.int64)
    shown = np.zeros(masks.shape[1], np.uint64)
    size = opened = count = 0
    while count < page.shape[1]:
        event = np.int64(-1)
        while True:
            while opened < len(followed):
                vertex = others[starts[reader] + followed[opened]]
                low, high = indptr[vertex], indptr[vertex + 1]
                if size and events[low] < heap[0] >> np.uint64(32):
                    break
                while low < high:
                    middle = (low + high) // 2 if events[low] >= below else low
                    low, high = (middle + 1, high) if events[middle] >= below else (low, middle)
                if low < indptr[vertex + 1]:
                    places[opened], size = low, _push(heap, size, _item(events[low], opened))
                opened += 1
            if not size or np.int64(heap[0] >> np.uint64(32)) < event:
                break
            event, which = np.int64(heap[0] >> np.uint64(32)), np.int64(heap[0]) & _LOW
            link, size = starts[reader] + followed[which], _pop(heap, size)
            for w in range(len(shown)):
                shown[w] |= word(masks, event, w) & word(lanes, link, w)
            places[which] += 1
            if places[which] < indptr[others[link] + 1]:
                size = _push(heap, size, _item(events[places[which]], which))
        if event < 0:
            break
        page[0, count], page[1, count] = event, 0
        for w in range(len(shown)):
            page[1, count] += samples_in(shown[w], w)
            shown[w] = 0
        count += page[1, count] > 0
    return count
