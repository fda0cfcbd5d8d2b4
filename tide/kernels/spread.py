"""Cascades along time-respecting paths, 16 at once: a vertex's state is the mask of the lanes that have reached it."""

import numpy as np

from tide.kernels.compiling import kernel


@kernel
def cascade(
    tail: np.ndarray,
    head: np.ndarray,
    time: np.ndarray,
    mask: np.ndarray,
    same_time: bool,
    reached: np.ndarray,
    first: np.ndarray,
) -> None:
    """Pass `reached` along arcs in their order, and lower `first` to the first arc of the time that reaches a vertex.

    The arcs of one time act together, so their order does not matter: each on what had arrived before that time, and
    with `same_time` again on whatever arrives during it.
    """
    gained, waiting = np.zeros(len(reached), np.uint16), np.empty(len(reached) + 1, np.uint32)
    latest, earlier = np.full(len(reached) * same_time, -1, np.int64), np.empty(len(tail) * same_time, np.int64)
    start = 0
    while start < len(tail):
        stop, count = start, 0
        while stop < len(tail) and time[stop] == time[start]:
            lanes = reached[tail[stop]] & mask[stop] & ~reached[head[stop]]
            if lanes:
                waiting[count] = head[stop]
                count += not gained[head[stop]]
                gained[head[stop]] |= lanes
            stop += 1
        for arc in range(start, stop if same_time and count else start):
            earlier[arc], latest[tail[arc]] = latest[tail[arc]], arc
        while count:
            count -= 1
            v = waiting[count]
            reached[v] |= gained[v]
            gained[v], first[v] = 0, min(first[v], start)
            arc = latest[v] if same_time else -1
            while arc >= start:
                lanes = reached[v] & mask[arc] & ~reached[head[arc]]
                if lanes:
                    waiting[count] = head[arc]
                    count += not gained[head[arc]]
                    gained[head[arc]] |= lanes
                arc = earlier[arc]
        start = stop
