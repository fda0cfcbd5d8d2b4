"""The Louvain method, with the queue of Traag, Waltman and van Eck (2019) and a refinement at every level.

Vertices are visited in an order that a seed picks, so that runs with different seeds find different local optima. After
its first visit a vertex is visited again only if a neighbour has moved.

A graph is `(indptr, others, weights, volumes)`. Rows have each edge at both ends, and no self-loops: those count only
in the volumes, which are weighted degrees.
"""

import numpy as np

from tide.kernels.compiling import kernel
from tide.kernels.hashing import GOLDEN, mix

Graph = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
_ONE = np.uint32(1)
_ROUNDING = 1e-12  # the least gain, relative to a vertex's volume, that is worth a move


def louvain(
    size: int, low: np.ndarray, high: np.ndarray, weight: np.ndarray, resolution: float, seed: np.uint64
) -> np.ndarray:
    """Each vertex's community, numbered from 0, from distinct pairs with positive weights."""
    if not len(weight):
        return np.arange(size, dtype=np.uint32)
    # Up to resolution 1, a leaf always gains by joining its neighbour, so that it need not be visited.
    graph, hosts = _graph(size, low, high, weight, resolution <= 1)
    return _solve(graph, resolution / (2 * weight.sum()), seed)[hosts]


def _solve(graph: Graph, penalty: float, seed: np.uint64) -> np.ndarray:
    groups = np.arange(len(graph[3]), dtype=np.uint32)
    count = _move(graph, groups, penalty, seed)
    if count < len(groups):
        merged = _solve(_contract(graph, groups, count), penalty, seed)
        if merged.max() + 1 < count:
            groups = merged[groups]
            _move(graph, groups, penalty, seed)
    return groups


@kernel
def _graph(size: int, low: np.ndarray, high: np.ndarray, weight: np.ndarray, fold: bool) -> tuple[Graph, np.ndarray]:
    """The graph of some pairs, and each vertex's number in it. With `fold`, a leaf is part of its neighbour."""
    degree, hosts = np.zeros(size, np.uint32), np.arange(size).astype(np.uint32)
    for i in range(len(weight)):
        degree[np.uint32(low[i])] += 1
        degree[np.uint32(high[i])] += 1
    for i in range(len(weight) if fold else 0):
        a, b = np.uint32(low[i]), np.uint32(high[i])
        leaf, host = (b, a) if degree[b] == 1 else (a, b)
        hosts[leaf] = host if degree[leaf] == 1 else leaf
    numbers, count = np.empty(size, np.uint32), 0
    for v in range(size):
        numbers[v] = count
        count += hosts[v] == v
    for v in range(size):
        hosts[v] = numbers[hosts[v]]
    indptr, volumes = np.zeros(count + 2, np.uint64), np.zeros(count)
    ends, inner, kept = np.empty((len(weight), 2), np.uint32), np.empty(len(weight)), np.uint64(0)
    for i in range(len(weight)):
        a, b = hosts[np.uint32(low[i])], hosts[np.uint32(high[i])]
        volumes[a] += weight[i]
        volumes[b] += weight[i]
        indptr[a + 2] += np.uint64(a != b)
        indptr[b + 2] += np.uint64(a != b)
        ends[kept, 0], ends[kept, 1], inner[kept] = a, b, weight[i]
        kept += np.uint64(a != b)
    for v in range(count):
        indptr[v + 2] += indptr[v + 1]
    others, weights = np.empty(indptr[-1], np.uint32), np.empty(indptr[-1])
    for edge in range(kept):
        for side in range(2):
            row = ends[edge, side] + _ONE
            others[indptr[row]], weights[indptr[row]] = ends[edge, 1 - side], inner[edge]
            indptr[row] += _ONE
    return (indptr[:-1], others, weights, volumes), hosts


@kernel
def _move(graph: Graph, groups: np.ndarray, penalty: float, seed: np.uint64) -> int:
    """Move vertices to the neighbouring group that gains most. Then number the groups from 0, and count them."""
    (indptr, others, weights, volumes), size = graph, len(groups)
    totals, links, near = np.zeros(size), np.zeros(size), np.empty(size + 1, np.uint32)
    queue, queued = np.zeros(size + 1, np.uint32), np.ones(size, np.bool_)
    for v in range(size):
        totals[groups[v]] += volumes[v]
        place = (mix(seed + np.uint64(v) * GOLDEN) >> np.uint64(32)) * np.uint64(v + 1) >> np.uint64(32)
        queue[v] = queue[place]
        queue[place] = v
    front, back = 0, size
    while front != back:
        v, front = queue[front], front + 1 if front < size else 0
        queued[v], own, count = False, groups[v], np.uint64(0)
        for link in range(indptr[v], indptr[v + _ONE]):
            near[count] = group = groups[others[link]]
            count += np.uint64(links[group] == 0)
            links[group] += weights[link]
        cost = penalty * volumes[v]
        best, most = own, links[own] - cost * (totals[own] - volumes[v]) + _ROUNDING * volumes[v]
        for i in range(count):
            gain, links[near[i]] = links[near[i]] - cost * totals[near[i]], 0
            if gain > most:
                best, most = near[i], gain
        if best == own:
            continue
        totals[own] -= volumes[v]
        totals[best] += volumes[v]
        groups[v] = best
        for link in range(indptr[v], indptr[v + _ONE]):
            queue[back] = other = others[link]
            again = (not queued[other]) & (groups[other] != best)
            queued[other] |= again
            back = back + again if back + again <= size else 0
    numbers, found = np.zeros(size, np.uint32), 0
    for v in range(size):
        if not numbers[groups[v]]:
            found += 1
            numbers[groups[v]] = found
        groups[v] = numbers[groups[v]] - 1
    return found


@kernel
def _contract(graph: Graph, groups: np.ndarray, size: int) -> Graph:
    """The graph that has a vertex for each group."""
    indptr, others, weights, volumes = graph
    last, earlier, totals = np.full(size, -1), np.empty(len(groups), np.int64), np.zeros(size)
    for v in range(len(groups)):
        earlier[v], last[groups[v]] = last[groups[v]], v
        totals[groups[v]] += volumes[v]
    starts, links, count = np.zeros(size + 1, np.uint64), np.zeros(size), np.uint64(0)
    neighbours, amounts = np.empty(len(others) + 1, np.uint32), np.empty(len(others))
    for group in range(size):
        v, links[group] = last[group], 1  # so that a group is never listed as its own neighbour
        while v >= 0:
            for link in range(indptr[v], indptr[v + 1]):
                neighbours[count] = other = groups[others[link]]
                count += np.uint64(links[other] == 0)
                links[other] += weights[link]
            v = earlier[v]
        for link in range(starts[group], count):
            amounts[link], links[neighbours[link]] = links[neighbours[link]], 0
        starts[group + 1], links[group] = count, 0
    return starts, neighbours[:count], amounts[:count], totals
