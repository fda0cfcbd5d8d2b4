"""Paths whose steps follow one another in time, in one lane at a time.

The search is breadth first over events and not vertices, since with a limit on waiting a later arrival may lead further
than an earlier one. Each event is taken once: pointers skip the stretches of a row that have been taken.

`rows` are `(indptr, events)`, newest first, and `events` are `(ends, time, wide masks)`. The `rule` is the least and
the greatest amount by which a step's time may exceed that of the step before. Both are negative going back in time.
"""

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.listing import word
from tide.kernels.walks import plain_kernel

EVENT, VERTEX, PARENT = range(3)  # the columns of a trail
UNLIMITED = 1 << 62  # a wait longer than any span of time


@inline
def _holds(masks: np.ndarray, event: int, lane: int) -> bool:
    return np.int64(word(masks, event, lane // 64)) >> lane % 64 & 1 != 0


@inline
def _untaken(skips: np.ndarray, place: int) -> int:
    """The first place from this one on that has not been taken. `skips` has how far each place points ahead."""
    while skips[place]:
        skips[place] += skips[place + skips[place]]
        place += skips[place]
    return place


@plain_kernel
def search(
    rows: tuple, events: tuple, source: int, target: int, lane: int, rule: tuple, sign: int, space: tuple
) -> tuple[int, int]:
    """Find the path of the fewest steps, and of those the one that ends first, or last if `sign` is -1.

    Returns the row of the trail in which it ends, or 0 if there is none, and how many rows were stepped from. A row has
    an event, the vertex that it leads to and the row before, and row 0 is the source. `space` is the trail, a skip for
    each place in `rows`, a list of the places taken, and for each vertex the row that last stepped from it, or 0.
    """
    (indptr, listed), (ends, time, masks), (trail, skips, taken, visits) = rows, events, space
    patient = rule[1] - rule[0] >= UNLIMITED - 1
    trail[0, VERTEX] = source
    row, top, level_end, found, count = 0, 1, 1, 0, 0
    while row < level_end:
        vertex = trail[row, VERTEX]
        place, stop, now = indptr[vertex], indptr[vertex + 1], time[trail[row, EVENT]] if row else 0
        if patient and visits[vertex] and sign * (now - time[trail[visits[vertex], EVENT]]) >= 0:
            stop = place
        else:
            visits[vertex] = row
        high = stop if row else place
        while place < high:
            middle = (place + high) // 2
            place, high = (middle + 1, high) if time[listed[middle]] - now > rule[1] else (place, middle)
        place = _untaken(skips, place)
        while place < stop and (row == 0 or time[listed[place]] - now >= rule[0]):
            event, skips[place], taken[count] = np.int64(listed[place]), 1, place
            count += 1
            other = np.int64(ends[event, 0] ^ ends[event, 1]) ^ vertex
            if other and other != vertex and _holds(masks, event, lane):
                trail[top, EVENT], trail[top, VERTEX], trail[top, PARENT] = event, other, row
                if other == target and (not found or sign * (event - trail[found, EVENT]) < 0):
                    found = top
                top += 1
            place = _untaken(skips, place)
        row += 1
        if row == level_end and not found:
            level_end = top
    for i in range(count):
        skips[taken[i]] = 0
    for i in range(row):
        visits[trail[i, VERTEX]] = 0
    return found, row


@kernel
def count_in_order(rows: tuple, against: tuple, events: tuple, way: np.ndarray, lanes: np.ndarray, rule: tuple) -> int:
    """In how many of the `lanes` the vertices of `way` can be visited in time order.

    The events of a step are in the row of its start and in the row `against` it of its end, and the shorter is read.
    """
    (ends, time, masks), hops, room = events, len(way) - 1, 0
    for hop in range(hops):
        room += min(rows[0][way[hop] + 1] - rows[0][way[hop]], against[0][way[hop + 1] + 1] - against[0][way[hop + 1]])
    steps, starts = np.empty(room, np.int64), np.zeros(hops + 1, np.int64)
    for hop in range(hops):
        tail, head, size = way[hop], way[hop + 1], starts[hop]
        outward = rows[0][tail + 1] - rows[0][tail] <= against[0][head + 1] - against[0][head]
        (indptr, listed), vertex = (rows, tail) if outward else (against, head)
        for place in range(indptr[vertex], indptr[vertex + 1]):
            if ends[listed[place], 0] ^ ends[listed[place], 1] == tail ^ head:
                steps[size] = listed[place]
                size += 1
        starts[hop + 1] = size
    usable, count = np.empty(starts[hops], np.bool_), 0
    for lane in lanes:
        arrives = True
        for hop in range(hops):
            before, arrives = starts[max(hop - 1, 0)], False
            for step in range(starts[hop], starts[hop + 1]):
                now = time[steps[step]]
                while before < starts[hop] and not (usable[before] and now - time[steps[before]] >= rule[0]):
                    before += 1
                follows = hop == 0 or (before < starts[hop] and now - time[steps[before]] <= rule[1])
                usable[step] = follows and _holds(masks, steps[step], lane)
                arrives |= usable[step]
        count += arrives
    return count
