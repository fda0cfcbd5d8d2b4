"""Breadth-first walks from one or two vertices, in all samples at once, that cost only what they touch.

A walk is on `side` 0 or 1, and goes along `links[side]`, which are `(indptr, others, wide masks)`. `trail[side]` has a
row for each vertex that a step reaches: the vertex, the hop, and the wide mask of the lanes in which it is new. Rows
`spans[side, 0]..spans[side, 1]` are the frontier. A vertex's row of `marks` has a place in the trail, and then the
lanes in which each side has seen it, so one cache miss serves both. Where the trail is too short, the result is -1.
"""

from functools import partial

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.lanes import prefetch
from tide.kernels.listing import samples_in, word

VERTEX, HOP, MASK = range(3)  # the columns of a trail
COST, NEXT, HELD = range(3)  # the columns of `best`
_PLACE, _SEEN = range(2)  # the columns of `marks`
_ONE_HOP = 1 << 41  # more than the doubts along any path add up to
plain_kernel = partial(kernel, _nrt=False)  # for those that allocate nothing: counting references doubles the compiling


@inline
def _lowest(bits: int) -> np.int64:
    return samples_in(np.uint64((bits & -bits) - 1), 1)


@inline
def _any(lanes: np.ndarray) -> bool:
    some = 0
    for w in range(len(lanes)):
        some |= lanes[w]
    return some != 0


@inline
def _start(side: int, vertex: int, lanes: np.ndarray, marks: np.ndarray, trail: np.ndarray, spans: np.ndarray) -> None:
    trail[side, 0, VERTEX], trail[side, 0, HOP], spans[side, 0], spans[side, 1] = vertex, 0, 0, 1
    for w in range(len(lanes)):
        trail[side, 0, MASK + w] = marks[vertex, _SEEN + side * len(lanes) + w] = lanes[w]


@plain_kernel
def _meet(links: tuple, side: int, go: np.ndarray, marks: np.ndarray, trail: np.ndarray, spans: np.ndarray) -> None:
    """Take out of `go` the lanes in which one more step comes to a vertex that the other side has seen.

    The last step of a search is its largest, and this way it writes nothing and mostly ends early.
    """
    indptr, others, masks = links
    for row in range(spans[side, 0], spans[side, 1]):
        vertex, soon = trail[side, row, VERTEX], indptr[trail[side, min(row + 4, spans[side, 1] - 1), VERTEX]]
        prefetch(others, soon)
        prefetch(masks, soon * len(go))
        for w in range(len(go)):
            link, end = np.uint64(indptr[vertex]), np.uint64(indptr[vertex + 1])
            theirs = np.uint64(_SEEN + (1 - side) * len(go) + w)
            going, met = trail[side, row, MASK + w] & go[w], 0
            while going & ~met and link < end:
                bits = going & np.int64(word(masks, link, w))
                met |= bits & marks[others[link] * np.uint32(bits != 0), theirs]
                link += np.uint64(1)
            go[w] &= ~met


@plain_kernel
def _step(
    links: tuple, side: int, go: np.ndarray, top: int, marks: np.ndarray, trail: np.ndarray, spans: np.ndarray
) -> bool:
    """Step in the lanes `go`. The new frontier has the rows from the end of the old one to `top`, and the new ones."""
    (indptr, others, masks), words, fresh = links, len(go), top
    for row in range(spans[side, 0], spans[side, 1]):
        vertex = trail[side, row, VERTEX]
        for w in range(words):
            going, own = trail[side, row, MASK + w] & go[w], _SEEN + side * words + w
            for link in range(np.uint64(indptr[vertex]), np.uint64(indptr[vertex + 1] if going else 0)):
                other, bits = others[link], going & np.int64(word(masks, link, w))
                soon = min(link + np.uint64(12), np.uint64(len(others) - 1))
                prefetch(marks, np.int64(others[soon]) * marks.shape[1])
                if not (bits and bits & ~marks[other, own]):
                    continue
                place = marks[other, _PLACE]
                if not (fresh <= place < top and trail[side, place, VERTEX] == other):
                    if top == trail.shape[1]:
                        return False
                    marks[other, _PLACE] = place = top
                    trail[side, top, VERTEX], trail[side, top, HOP], top = other, trail[side, row, HOP] + 1, top + 1
                    for column in range(MASK, MASK + words):
                        trail[side, place, column] = 0
                trail[side, place, MASK + w] |= bits & ~marks[other, own]
                marks[other, own] |= bits
    spans[side, 0], spans[side, 1] = spans[side, 1], top
    return True


@plain_kernel
def _wait(side: int, go: np.ndarray, alive: np.ndarray, trail: np.ndarray, spans: np.ndarray) -> int:
    """Leave a frontier just the lanes `go`, and copy its other live lanes to after it. Gives where those end."""
    top = spans[side, 1]
    for row in range(spans[side, 0], spans[side, 1]):
        trail[side, top, VERTEX], waiting = trail[side, row, VERTEX], 0
        for w in range(len(go)):
            trail[side, top, MASK + w] = trail[side, row, MASK + w] & alive[w] & ~go[w]
            waiting |= trail[side, top, MASK + w]
            trail[side, row, MASK + w] &= go[w]
        top += waiting != 0
    return top


@plain_kernel
def _tally(
    indptr: np.ndarray, side: int, go: np.ndarray, work: np.ndarray, trail: np.ndarray, spans: np.ndarray
) -> None:
    """Count the links of the new frontier in each of the lanes `go`, and take out those in which it is empty."""
    for w in range(len(go)):
        going, go[w] = go[w], 0
        for row in range(spans[side, 0], spans[side, 1] if going else 0):
            vertex, bits = trail[side, row, VERTEX], trail[side, row, MASK + w] & going
            prefetch(indptr, trail[side, min(row + 16, spans[side, 1] - 1), VERTEX])
            go[w] |= bits
            while bits:
                work[side, 64 * w + _lowest(bits)] += indptr[vertex + 1] - indptr[vertex]
                bits &= bits - 1


@inline
def _clear(marks: np.ndarray, trail: np.ndarray, spans: np.ndarray, sides: int) -> None:
    for side in range(sides):
        for row in range(spans[side, 1]):
            for column in range(_SEEN, marks.shape[1]):
                marks[trail[side, row, VERTEX], column] = 0


@plain_kernel
def near(links: tuple, starts: np.ndarray, hops: int, lanes: np.ndarray, space: tuple, found: np.ndarray) -> int:
    """List those within `hops` of the one or two starts in some sample, and count them.

    The rows of `found` are the vertex, how many samples have it so near, and its least hops from each start.
    """
    (marks, trail, spans), words, count = space, len(lanes), 0
    for side in range(len(starts)):
        _start(side, starts[side], lanes, marks, trail, spans)
        for _ in range(hops):
            if spans[side, 0] == spans[side, 1]:
                break
            if not _step(links, side, lanes, spans[side, 1], marks, trail, spans):
                return -1
    last = len(starts) - 1
    for row in range(spans[last, 1] - 1, -1, -1):
        marks[trail[last, row, VERTEX], _PLACE] = trail[last, row, HOP]
    for row in range(spans[0, 1]):
        vertex, held = trail[0, row, VERTEX], 0
        for w in range(words):
            held += samples_in(np.uint64(marks[vertex, _SEEN + w] & marks[vertex, _SEEN + last * words + w]), w)
            marks[vertex, _SEEN + w] = 0  # so that only its first row counts
        found[0, count], found[1, count] = vertex, held
        found[2, count], found[3, count] = trail[0, row, HOP], marks[vertex, _PLACE]
        count += held > 0 and vertex != starts[0] and vertex != starts[last]
    _clear(marks, trail, spans, len(starts) if last else 0)
    return count


@plain_kernel
def search(
    links: tuple, source: int, target: int, lanes: np.ndarray, space: tuple, scratch: tuple, found: np.ndarray
) -> int:
    """List the distances that the lanes have between two vertices, in order, and count them.

    In each round every lane steps from the end where it has fewer links to look at, until the sides meet or one has
    nowhere to go. A row of `found` is a distance, how many samples have it, and the first lane that has it. `scratch`
    is three wide masks, and a number for each side and lane.
    """
    (marks, trail, spans), words, count = space, len(lanes), 0
    alive, ahead, go, work = scratch
    for side in range(2):
        vertex = target if side else source
        _start(side, vertex, lanes, marks, trail, spans)
        for lane in range(64 * words):
            work[side, lane] = links[side][0][vertex + 1] - links[side][0][vertex]
    distance = 0
    for w in range(words):
        alive[w] = lanes[w]
    while _any(alive):
        distance += 1
        found[count, 0], found[count, 1], found[count, 2] = distance, 0, 64 * words
        for lane in range(64 * words):
            forward = np.int64(work[0, lane] <= work[1, lane])
            ahead[lane // 64] = ahead[lane // 64] & ~(1 << lane % 64) | forward << lane % 64
            work[1 - forward, lane] = 0
        for side in range(2):
            for w in range(words):
                go[w] = alive[w] & (ahead[w] ^ -side)
            if not _any(go):
                continue
            if 2 * spans[side, 1] >= trail.shape[1]:
                return -1
            top = _wait(side, go, alive, trail, spans)
            _meet(links[side], side, go, marks, trail, spans)
            for w in range(words):
                went = alive[w] & (ahead[w] ^ -side)
                met = went & ~go[w]
                alive[w] &= ~went
                if met:
                    found[count, 1] += samples_in(np.uint64(met), w)
                    found[count, 2] = min(found[count, 2], 64 * w + _lowest(met))
            if not _step(links[side], side, go, top, marks, trail, spans):
                return -1
            _tally(links[side][0], side, go, work, trail, spans)
            for w in range(words):
                alive[w] |= go[w]
        count += found[count, 2] < 64 * words
    _clear(marks, trail, spans, 2)
    return count


@plain_kernel
def likeliest(links: tuple, lane: int, space: tuple, costs: tuple, best: np.ndarray, way: np.ndarray) -> int:
    """After a `search`, fill `way` with the best shortest path in one lane, and count the samples that hold all of it.

    It goes over that lane's steps again, from the target to the source. A vertex's row of `best` has the cost of its
    way to the target (0 for none), the next vertex, and the lanes that hold that way. The least cost is that of the
    fewest hops and then of the likeliest links: `costs` has a link's doubt by its count of samples, in integers so
    that the order of adding does not show, and the order of the ids, for ties.
    """
    (marks, trail, spans), (doubts, order), words = space, costs, best.shape[1] - HELD
    at, bit, source, target = lane // 64, 1 << lane % 64, trail[0, 0, VERTEX], trail[1, 0, VERTEX]
    for column in range(best.shape[1]):
        best[target, column] = 1 if column == COST else -1
    marks[target, _PLACE], newest = -1, target  # the vertices that have a way are chained by their places
    for turn in range(spans[1, 0] + spans[0, 0]):
        side, row = (1, turn) if turn < spans[1, 0] else (0, spans[1, 0] + spans[0, 0] - 1 - turn)
        if not trail[side, row, MASK + at] & bit:
            continue
        (indptr, others, masks), vertex = links[side], trail[side, row, VERTEX]
        for link in range(indptr[vertex], indptr[vertex + 1]):
            if not np.int64(word(masks, link, at)) & bit:
                continue
            start, end = (np.int64(others[link]), vertex) if side else (vertex, np.int64(others[link]))
            if not best[end, COST]:
                continue
            held = 0
            for w in range(words):
                held += samples_in(word(masks, link, w), w)
            cost, before = best[end, COST] + _ONE_HOP + doubts[held], best[start, COST]
            if not before:
                marks[start, _PLACE], newest = newest, start
            if not before or cost < before or (cost == before and order[end] < order[best[start, NEXT]]):
                best[start, COST], best[start, NEXT] = cost, end
                for w in range(words):
                    best[start, HELD + w] = best[end, HELD + w] & np.int64(word(masks, link, w))
    way[0], held = source, 0
    for hop in range(1, len(way)):
        way[hop] = best[way[hop - 1], NEXT]
    for w in range(words):
        held += samples_in(np.uint64(best[source, HELD + w]), w)
    while newest >= 0:
        best[newest, COST], newest = 0, marks[newest, _PLACE]
    return held
