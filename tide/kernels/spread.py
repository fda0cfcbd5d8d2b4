"""Cascades along time-respecting paths, 16 at once: a vertex's state is the mask of the lanes that have reached it."""

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.lanes import LANES


@inline
def _since(heard: np.ndarray, vertex: int, time: int) -> np.uint16:
    """The lanes in which a vertex was last reached at `time` or later."""
    lanes = 0
    for lane in range(LANES):
        lanes |= (heard[vertex, lane] >= time) << lane
    return np.uint16(lanes)


@kernel
def cascade(
    tail: np.ndarray,
    head: np.ndarray,
    time: np.ndarray,
    mask: np.ndarray,
    same_time: bool,
    reached: np.ndarray,
    first: np.ndarray,
    heard: np.ndarray | None,
    max_wait: int,
) -> None:
    """Pass `reached` along arcs in their order, and lower `first` to the first arc of the time that reaches a vertex.

    The arcs of one time act together, so their order does not matter: each on what had arrived before that time, and
    with `same_time` again on whatever arrives during it. Times rise. If there is a table of when each vertex
    last `heard` in each lane, it passes on only for `max_wait` after that.
    """
    gained, waiting = np.zeros(len(reached), np.uint16), np.empty(len(reached) + 1, np.uint32)
    latest, earlier = np.full(len(reached) * same_time, -1, np.int64), np.empty(len(tail) * same_time, np.int64)
    start = 0
    while start < len(tail):
        stop, count = start, 0
        while stop < len(tail) and time[stop] == time[start]:
            lanes = reached[tail[stop]] & mask[stop]
            if heard is None:
                lanes &= ~reached[head[stop]]
            elif lanes:
                lanes &= _since(heard, tail[stop], time[start] - max_wait) & ~_since(heard, head[stop], time[start])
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
            news = gained[v]
            reached[v] |= news
            if heard is not None:
                for lane in range(LANES):
                    heard[v, lane] = time[start] if news >> lane & 1 else heard[v, lane]
            gained[v], first[v] = 0, min(first[v], start)
            arc = latest[v] if same_time else -1
            while arc >= start:
                known = reached[head[arc]] if heard is None else _since(heard, head[arc], time[start])
                lanes = news & mask[arc] & ~known
                if lanes:
                    waiting[count] = head[arc]
                    count += not gained[head[arc]]
                    gained[head[arc]] |= lanes
                arc = earlier[arc]
        start = stop
