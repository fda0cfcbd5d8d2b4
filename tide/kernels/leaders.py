"""The top k by degree through thousands of batches, at the cost of what changes in each.

A vertex's *membership* of a top k is its chance of being in it if ties are broken at random: 1 above the cutoff, the
places left over divided by the number tied at it, and 0 below. Only positive scores count.
"""

import math

import numpy as np

from tide.kernels.compiling import inline, kernel

_TIE = 3e-11  # scores this close, relatively, differ only by the order in which they were added up
_RESCALE = 300  # powers of two by which new events may outweigh those at the base
_SCORE, _REST, _EVENTS, _LISTS = range(4)  # the state of a vertex; its score is a sum of two floats, to be exact
_ACTIVE, _POOLED = 1, 2


@kernel
def gather_cells(
    ends: np.ndarray, edge: np.ndarray, alone: np.ndarray, segments: np.ndarray, vertices: int, cells: np.ndarray
) -> int:
    """Number the cells: in each run of `segments`, the events at one vertex, but for those that must stay `alone`.

    Events whose `edge` is 0 get -1. Returns how many cells there are.
    """
    latest, count = np.full(vertices, -1, np.int64), 0
    for run in range(len(segments) - 1):
        first = count
        for i in range(segments[run], segments[run + 1]):
            if not edge[i]:
                cells[i] = -1
            elif not alone[i] and latest[ends[i]] >= first:
                cells[i] = latest[ends[i]]
            else:
                cells[i] = count
                if not alone[i]:
                    latest[ends[i]] = count
                count += 1
    return count


@kernel
def largest(values: np.ndarray, count: int, k: int) -> float:
    """The k-th largest of the first `count` values, which are reordered (Hoare's selection)."""
    low, high, pick = 0, count - 1, np.uint64(count)
    while low < high:
        pick = pick * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        pivot, i, j = values[low + np.int64(pick >> np.uint64(33)) % (high - low + 1)], low, high
        while i <= j:
            while values[i] > pivot:
                i += 1
            while values[j] < pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = (i if j < k - 1 else low), (j if k - 1 < i else high)
    return values[k - 1]


@inline
def _side(score: float, cutoff: float) -> int:
    """1 above a cutoff, 0 at it, and -1 below it or if not positive."""
    return 1 if score > cutoff * (1 + _TIE) else 0 if score > 0 and score >= cutoff * (1 - _TIE) else -1


@inline
def _membership(score: float, cutoff: float, share: float) -> float:
    side = _side(score, cutoff)
    return 1.0 if side > 0 else share if side == 0 else 0.0


@kernel
def cut(values: np.ndarray, count: int, k: int) -> tuple[float, float]:
    """The cutoff of the top k of `count` positive values, and the membership at it."""
    if count <= k:
        return 0.0, 1.0
    cutoff, above, tied = largest(values, count, k), 0, 0
    for i in range(count):
        side = _side(values[i], cutoff)
        above, tied = above + (side > 0), tied + (side == 0)
    return cutoff, (k - above) / tied


@kernel
def overlap(scores: np.ndarray, cutoff: float, share: float, members: np.ndarray, memberships: np.ndarray) -> float:
    """How many of one top's members are expected in another."""
    total = 0.0
    for i in range(len(members)):
        total += memberships[i] * _membership(scores[members[i]], cutoff, share)
    return total


@kernel
def batch_tops(cells: tuple, rows: np.ndarray, ends: np.ndarray, k: int, vertices: int) -> tuple:
    """The top of each batch by itself, whose cells are `rows[i]..rows[i + 1]` and which ends at `ends[i]`.

    Returns each top's size, which is k or less; where its members start; the members; and their memberships.
    """
    vertex, weight, until = cells
    scores, values = np.zeros(vertices), np.empty(vertices)
    seen = np.full(vertices, -1, np.int64)
    sizes, starts = np.zeros(len(ends), np.int64), np.zeros(len(ends) + 1, np.int64)
    members, memberships = np.empty(len(vertex), np.uint32), np.empty(len(vertex))
    for step in range(len(ends)):
        first = stop = starts[step]
        for row in range(rows[step], rows[step + 1]):
            v = vertex[row]
            if seen[v] != step:
                seen[v], scores[v], members[stop] = step, 0.0, v
                stop += 1
            scores[v] += weight[row] if until[row] >= ends[step] else 0.0
        count = 0
        for i in range(first, stop):
            values[count] = scores[members[i]]
            count += values[count] > 0
        sizes[step] = min(count, k)
        cutoff, share = cut(values, count, k)
        kept = first
        for i in range(first, stop):
            members[kept], memberships[kept] = members[i], _membership(scores[members[i]], cutoff, share)
            kept += memberships[kept] > 0
        starts[step + 1] = kept
    return sizes, starts, members, memberships


@inline
def _change(
    state: np.ndarray, lists: np.ndarray, counts: np.ndarray, floor: float, v: int, by: float, sign: int
) -> None:
    """Add or remove one cell, and keep the lists and the count of vertices at the floor right."""
    before, step = state[v, _SCORE], sign * by
    total = before + step
    taken = total - before
    rest = state[v, _REST] + ((before - (total - taken)) + (step - taken))
    state[v, _EVENTS] += sign
    if not state[v, _EVENTS]:
        total = rest = 0.0
    state[v, _SCORE] = after = total + rest
    state[v, _REST] = rest - (after - total)
    side, listed = _side(after, floor), int(state[v, _LISTS])
    counts[0] += int(side == 0) - int(_side(before, floor) == 0)
    if not listed & _ACTIVE:
        lists[0, counts[_ACTIVE]] = v
        counts[_ACTIVE] += 1
    if side > 0 and not listed & _POOLED:
        lists[1, counts[_POOLED]] = v
        counts[_POOLED] += 1
        listed |= _POOLED
    state[v, _LISTS] = listed | _ACTIVE


@kernel
def _refill(state: np.ndarray, lists: np.ndarray, counts: np.ndarray, factor: float) -> None:
    """Scale every score, and pool all that are positive, as for a floor of 0."""
    active = pooled = 0
    for i in range(counts[_ACTIVE]):
        v = lists[0, i]
        state[v, _SCORE] *= factor
        state[v, _REST] *= factor
        score = state[v, _SCORE]
        state[v, _LISTS] = _ACTIVE * (score != 0) + _POOLED * (score > 0)
        lists[0, active] = lists[1, pooled] = v
        active, pooled = active + (score != 0), pooled + (score > 0)
    counts[0], counts[_ACTIVE], counts[_POOLED] = 0, active, pooled


@kernel
def _drain(state: np.ndarray, lists: np.ndarray, counts: np.ndarray, floor: float, values: np.ndarray) -> int:
    """Keep in the pool, and list the scores of, just those above the floor. Returns how many of the rest are at it."""
    pooled = level = 0
    for i in range(counts[_POOLED]):
        v = lists[1, i]
        side = _side(state[v, _SCORE], floor)
        lists[1, pooled], values[pooled] = v, state[v, _SCORE]
        state[v, _LISTS] = _ACTIVE + _POOLED * (side > 0)
        pooled, level = pooled + (side > 0), level + (side == 0)
    counts[_POOLED] = pooled
    return level


@kernel
def predict(
    cells: tuple, deaths: np.ndarray, spans: tuple, growth: np.ndarray, tops: tuple, vertices: int, hits: np.ndarray
) -> None:
    """At each step, the `overlap` of `tops` with a top of the same size by the sum of the weights of a span of cells.

    `spans` are each step's time, first row and end. A cell leaves after its `until`; `deaths` has such rows in that
    order. Under exponential decay no old score changes: cells that enter at a step weigh `2 ** growth[step]` instead.
    Just the *pool* of vertices above a floor is searched, and the floor is moved to keep that a few times the top.
    """
    vertex, weight, until = cells
    times, firsts, stops = spans
    sizes, starts, members, memberships = tops
    state, values = np.zeros((vertices, 4)), np.empty(vertices)
    lists, counts = np.empty((2, vertices), np.uint32), np.zeros(3, np.int64)
    floor, base, dead, most = 0.0, 0, 0, 1
    for size in sizes:
        most = max(most, size)
    for step in range(len(times)):
        first, head, k = firsts[step], stops[step - 1] if step else 0, sizes[step]
        if int(growth[step]) - base > _RESCALE:
            _refill(state, lists, counts, _power(0.0, int(growth[step]) - base))
            floor, base = 0.0, int(growth[step])
        for row in range(firsts[step - 1] if step else 0, min(first, head)):
            if until[row] >= times[step - 1]:
                _change(state, lists, counts, floor, vertex[row], weight[row], -1)
        scale = _power(growth[step], base)
        for row in range(max(first, head), stops[step]):
            _change(state, lists, counts, floor, vertex[row], weight[row] * scale, 1)
        while dead < len(deaths) and until[deaths[dead]] < times[step]:
            row, dead = deaths[dead], dead + 1
            if row >= first:
                scale = _power(growth[np.searchsorted(stops, row, side="right")], base)
                _change(state, lists, counts, floor, vertex[row], weight[row] * scale, -1)
        if not k:
            continue
        _drain(state, lists, counts, floor, values)
        if floor and counts[_POOLED] + counts[0] < k:
            _refill(state, lists, counts, 1.0)
            floor = 0.0
            _drain(state, lists, counts, floor, values)
        if counts[_POOLED] > 2 * most + 8:
            floor = largest(values, counts[_POOLED], most + most // 2 + 4)
            counts[0] = _drain(state, lists, counts, floor, values)
        cutoff, share = cut(values, counts[_POOLED], k)
        if counts[_POOLED] <= k:
            cutoff, share = floor, (k - counts[_POOLED]) / max(counts[0], 1)
        here = slice(starts[step], starts[step + 1])
        hits[step] = overlap(state[:, _SCORE], cutoff, share, members[here], memberships[here])


@inline
def _power(exponent: float, base: int) -> float:
    """`2 ** (exponent - base)`, with the same digits for any base, so that what was added can be taken away."""
    return math.ldexp(2.0 ** (exponent - int(exponent)), max(int(exponent) - base, -2000))
