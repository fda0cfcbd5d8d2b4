"""Breadth-first steps from a few vertices, in all samples at once, that cost only what they touch.

`links` are `(indptr, others, masks)`, and a level is `(vertices, lanes)`, both with wide masks.
"""

import math

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.listing import samples_in, word

_COST, _NEXT, _LANES = range(3)  # the columns of `best`
_HOP = 1 << 41  # more than the doubts along any path add up to


@kernel
def step(links: tuple, level: tuple, seen: np.ndarray, places: np.ndarray, new: tuple) -> int:
    """Fill the next level, which starts as zeros, and count it. `places` starts and ends as zeros."""
    (indptr, others, masks), (vertices, lanes), (reached, fresh) = links, level, new
    count = 0
    for row in range(len(vertices)):
        for link in range(indptr[vertices[row]], indptr[vertices[row] + 1]):
            other = others[link]
            for w in range(seen.shape[1]):
                bits = lanes[row, w] & word(masks, link, w)
                if bits and bits & ~seen[other, w]:
                    if not places[other]:
                        reached[count] = other
                        places[other] = count = count + 1
                    fresh[places[other] - 1, w] |= bits & ~seen[other, w]
                    seen[other, w] |= bits
    for row in range(count):
        places[reached[row]] = 0
    return count


@kernel
def narrow(indptr: np.ndarray, level: tuple, alive: np.ndarray, new: tuple) -> tuple[int, int]:
    """Copy the part of a level that is in the lanes `alive`, and count its vertices and their links."""
    (vertices, lanes), (kept, kept_lanes) = level, new
    count = links = 0
    for row in range(len(vertices)):
        kept[count], some = vertices[row], np.uint64(0)
        for w in range(len(alive)):
            kept_lanes[count, w] = lanes[row, w] & alive[w]
            some |= kept_lanes[count, w]
        if some:
            count += 1
            links += indptr[vertices[row] + 1] - indptr[vertices[row]]
    return count, links


@kernel
def meet(level: tuple, seen: np.ndarray, alive: np.ndarray, met: np.ndarray) -> None:
    """Find the lanes in which a level has met what another walk has seen. The rest of its lanes stay alive."""
    vertices, lanes = level
    for w in range(len(alive)):
        alive[w] = met[w] = 0
        for row in range(len(vertices)):
            alive[w] |= lanes[row, w]
            met[w] |= lanes[row, w] & seen[vertices[row], w]
        alive[w] &= ~met[w]


@inline
def _has(bits: np.uint64, lane: int) -> np.uint64:
    return bits >> np.uint64(lane % 64) & np.uint64(1)


@kernel
def relax(links: tuple, level: tuple, lane: int, forward: bool, order: np.ndarray, best: np.ndarray) -> None:
    """Improve the ways to a target, by the links in one lane of one level of a walk `forward` to it or back from it.

    A vertex's row of `best` has the cost of its way (0 for none), the next vertex, and the lanes that hold all of it.
    The way of least cost has the fewest hops, then the likeliest links, then the least ids. Costs are integers, so
    that the order in which they are added does not show.
    """
    (indptr, others, masks), (vertices, lanes) = links, level
    for row in range(len(vertices)):
        vertex = vertices[row]
        for link in range(indptr[vertex], indptr[vertex + 1] if _has(lanes[row, lane // 64], lane) else 0):
            start, end = (vertex, others[link]) if forward else (others[link], vertex)
            if not (_has(word(masks, link, lane // 64), lane) and best[end, _COST]):
                continue
            if 0 < best[start, _COST] < best[end, _COST]:
                continue
            held = 0
            for w in range(lanes.shape[1]):
                held += samples_in(word(masks, link, w), w)
            cost, before = best[end, _COST] + _HOP - np.int64(65536 * math.log(held)), best[start, _COST]
            if not before or cost < before or (cost == before and order[end] < order[best[start, _NEXT]]):
                best[start, _COST], best[start, _NEXT] = cost, end
                for w in range(lanes.shape[1]):
                    best[start, _LANES + w] = best[end, _LANES + w] & np.int64(word(masks, link, w))


def ways(size: int, words: int) -> np.ndarray:
    """A `best` in which no vertex has a way."""
    return np.zeros((size, _LANES + words), np.int64)


def aim(best: np.ndarray, target: int) -> None:
    """Make a vertex the end of all ways."""
    best[target] = -1
    best[target, _COST] = 1


def follow(best: np.ndarray, source: int, hops: int) -> tuple[list[int], np.ndarray]:
    """The vertices of a source's way, and the wide mask of the lanes that hold all of it."""
    way = [source]
    for _ in range(hops):
        way.append(best.item(way[-1], _NEXT))
    return way, best[source, _LANES:].view(np.uint64)


@kernel
def forget(vertices: np.ndarray, best: np.ndarray) -> None:
    """Drop the ways of these vertices."""
    for vertex in vertices:
        best[vertex, _COST] = 0


@kernel
def clear(vertices: np.ndarray, seen: np.ndarray, places: np.ndarray) -> None:
    """Undo a walk that has visited these vertices."""
    for vertex in vertices:
        places[vertex] = 0
        for w in range(seen.shape[1]):
            seen[vertex, w] = 0
