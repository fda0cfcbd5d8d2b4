"""Counting motifs of three events without listing them.

Every motif is two events from a short list and a third from a list that may be long. For two events at times s < t,
the third lies in `[t - within, s)`, `(s, t)` or `(t, s + within]`, and running totals of the long list give the weight
in each range as a difference. So one sliding window over the short list counts all its motifs. For a star, the short
list is the events of one pair, and the long one the other events of either end. For a triangle, it is the events of its
two quieter sides, and the long one its busiest side. That takes O(m log m) for the stars of m events, and
O(m sqrt(k) log m) for k static triangles, as does the method of Paranjape, Benson and Leskovec but for the logarithm.

`lists` are `(starts, time, totals)`: list i has the items `starts[i]..starts[i + 1]` in time order, and `totals[j, d]`
is the integer weight of the items before j that have direction d. An event's direction is 0 if it leaves the list's
vertex, or the lesser vertex of the list's pair. Counts are by `[place of the third, class of the first, class of the
second, direction of the third]`, where the class of an event is its direction plus twice its side.
"""

import numpy as np

from tide.kernels.compiling import inline
from tide.kernels.walks import plain_kernel

# The marks of an event at time t are where a list passes t - within, reaches t, passes t, and passes t + within.
_OPENS, _REACHES, _PASSES, _CLOSES = range(4)
_WEIGHT = _OPENS  # the window needs no sum of that mark, and keeps its plain weight in that place


def workspace(longest: int) -> tuple[np.ndarray, ...]:
    """Room for a short list: its times, classes, weights and marks; and the sums of the window over it."""
    time, classes = np.empty((2, longest), np.int64)
    return time, classes, np.empty(longest), np.empty((longest, 4, 2)), np.empty((4, 4, 2))


@inline
def _seek(time: np.ndarray, start: int, stop: int, bound: int) -> int:
    """The first place from `start` on whose time is at least `bound`, in steps that double and then halve."""
    step = 1
    while start + step <= stop and time[start + step - 1] < bound:
        start += step
        step *= 2
    while step > 1:
        step //= 2
        if start + step <= stop and time[start + step - 1] < bound:
            start += step
    return start


@inline
def _locate(time: np.ndarray, stop: int, now: int, within: int, places: tuple) -> tuple[int, int, int, int]:
    """The places of an event's marks in a list, from those of an event that is no later."""
    opens = _seek(time, places[_OPENS], stop, now - within)
    reaches = _seek(time, max(opens, places[_REACHES]), stop, now)
    passes = _seek(time, max(reaches, places[_PASSES]), stop, now + 1)
    return opens, reaches, passes, _seek(time, max(passes, places[_CLOSES]), stop, now + within + 1)


@inline
def _load(lists: tuple, item: int, side: int, flip: int, space: tuple, slot: int) -> None:
    _, time, totals = lists
    forward, backward = totals[item + 1, 0] - totals[item, 0], totals[item + 1, 1] - totals[item, 1]
    space[0][slot], space[1][slot], space[2][slot] = time[item], 2 * side + ((backward > 0) ^ flip), forward + backward


@inline
def _slide(space: tuple, slot: int, sign: float) -> None:
    _, classes, weight, marks, sums = space
    sums[classes[slot], _WEIGHT, 0] += sign * weight[slot]
    for mark in range(_REACHES, _CLOSES + 1):
        for way in range(2):
            sums[classes[slot], mark, way] += sign * weight[slot] * marks[slot, mark, way]


@plain_kernel
def _count(space: tuple, size: int, within: int, counts: np.ndarray, across: int) -> tuple[float, float]:
    """Add the motifs of a short list to `counts`, and return their total and that of the cycles among them.

    The two events are on different sides if `across` is 1, and on the same side if it is 0.
    """
    time, classes, weight, marks, sums = space
    oldest = newest = 0
    total = cyclic = 0.0
    for slot in range(size):
        while oldest < newest and time[oldest] < time[slot] - within:
            _slide(space, oldest, -1.0)
            oldest += 1
        if oldest == newest:
            sums[:] = 0
        while time[newest] < time[slot]:
            if time[newest] < time[slot] - within:
                oldest += 1
            else:
                _slide(space, newest, 1.0)
            newest += 1
        second = classes[slot]
        for direction in range(2):
            first = 2 * (second // 2 ^ across) + direction
            held = sums[first, _WEIGHT, 0]
            for way in range(2 if held else 0):
                # A cycle comes to the apex from the end that the third event leads to, and leaves it for the other.
                cycle = direction != second % 2 and (second // 2 ^ second % 2) != way
                thirds = (
                    sums[first, _REACHES, way] - held * marks[slot, _OPENS, way],
                    held * marks[slot, _REACHES, way] - sums[first, _PASSES, way],
                    sums[first, _CLOSES, way] - held * marks[slot, _PASSES, way],
                )
                for place in range(3):
                    found = weight[slot] * thirds[place]
                    counts[place, first, second, way] += found
                    total += found
                    cyclic += found * cycle
    return total, cyclic


@plain_kernel
def _mark(lists: tuple, which: int, flip: int, size: int, within: int, space: tuple) -> None:
    """Set the marks of the short list to the running totals of one of the lists."""
    (starts, time, totals), marks = lists, space[3]
    start = starts[which]
    places = start, start, start, start
    for slot in range(size):
        places = _locate(time, starts[which + 1], space[0][slot], within, places)
        for mark in range(4):
            for way in range(2):
                marks[slot, mark, way ^ flip] = totals[places[mark], way] - totals[start, way]


@plain_kernel
def count_pairs_and_stars(
    pairs: tuple, ends: np.ndarray, rows: tuple, within: int, space: tuple, cover: np.ndarray, out: tuple
) -> None:
    """Add to `out`: the counts of two-vertex motifs and of stars, and each vertex's total of either.

    `pairs` and `rows` list the events of each pair and each vertex. Two-vertex motifs are counted at all three places.
    `cover` starts as zeros, with an item for each item of `rows` and one more for each row. Its running sum becomes
    the weight of the two events of one pair that an event would make a motif with, which credits a star's lone leaf.
    """
    (starts, time, _), (pair_counts, star_counts, in_pairs, in_stars) = pairs, out
    weight, marks = space[2], space[3]
    for pair in range(len(starts) - 1):
        size = 0
        for item in range(starts[pair], starts[pair + 1]):
            follows = item > starts[pair] and time[item] - time[item - 1] <= within
            if follows or (item + 1 < starts[pair + 1] and time[item + 1] - time[item] <= within):
                _load(pairs, item, 0, 0, space, size)
                size += 1
        for side in range(2 if size else 0):
            centre, leaf = ends[pair, side], ends[pair, 1 - side]
            _mark(pairs, pair, side, size, within, space)
            if side == 0:
                alone = _count(space, size, within, pair_counts, 0)[0] / 3
                in_pairs[centre] += alone
                in_pairs[leaf] += alone
            start = rows[0][centre]
            places = start, start, start, start
            for slot in range(size):
                space[1][slot] ^= side
                places = _locate(rows[1], rows[0][centre + 1], space[0][slot], within, places)
                earlier = later = 0.0
                for way in range(2):
                    earlier += weight[slot] * (marks[slot, _REACHES, way] - marks[slot, _OPENS, way])
                    later += weight[slot] * (marks[slot, _CLOSES, way] - marks[slot, _PASSES, way])
                    for mark in range(4):
                        of_centre = rows[2][places[mark], way] - rows[2][start, way]
                        marks[slot, mark, way] = of_centre - marks[slot, mark, way]
                cover[centre + places[_OPENS]] += earlier
                cover[centre + places[_REACHES]] -= earlier + later
                cover[centre + places[_PASSES]] += earlier + later
                cover[centre + places[_CLOSES]] -= later
            stars = _count(space, size, within, star_counts, 0)[0]
            in_stars[centre] += stars
            in_stars[leaf] += stars


@plain_kernel
def credit_lone_leaves(rows: tuple, others: np.ndarray, cover: np.ndarray, in_stars: np.ndarray) -> None:
    """Credit each vertex with the motifs in which its event joins two of one pair. That takes in two-vertex ones."""
    starts, _, totals = rows
    for centre in range(len(starts) - 1):
        covered = 0.0
        for item in range(starts[centre], starts[centre + 1]):
            covered += cover[centre + item]
            weight = totals[item + 1, 0] - totals[item, 0] + totals[item + 1, 1] - totals[item, 1]
            in_stars[others[item]] += covered * weight


@plain_kernel
def _merge(pairs: tuple, sides: tuple, flips: tuple, within: int, space: tuple) -> int:
    """Make the short list of two sides, without the events that none on the other side is near. Returns its size."""
    starts, time, _ = pairs
    first, last = (starts[sides[0]], starts[sides[1]]), (starts[sides[0] + 1], starts[sides[1] + 1])
    left, right, size = first[0], first[1], 0
    while left < last[0] or right < last[1]:
        side = int(left == last[0] or (right < last[1] and time[right] < time[left]))
        item, other = (right, left) if side else (left, right)
        follows = other > first[1 - side] and time[item] - time[other - 1] <= within
        if follows or (other < last[1 - side] and time[other] - time[item] <= within):
            _load(pairs, item, side, flips[side], space, size)
            size += 1
        elif other == last[1 - side]:
            break
        left, right = left + 1 - side, right + side
    return size


@plain_kernel
def count_triangles(pairs: tuple, ends: np.ndarray, upward: tuple, within: int, space: tuple, out: tuple) -> None:
    """Add to `out`: the counts of triangles, and each vertex's total of them and of the cycles among them.

    Pairs are sorted, and vertices numbered by degree. `upward` is where each vertex's pairs with greater ones start,
    and scratch that starts as -1 for each vertex. Side 0 joins the lesser end of the busiest pair to the apex, side 1
    the greater end, and on both direction 0 leads to the apex.
    """
    (starts, time, _), (indptr, pair_with), (counts, in_triangles, in_cycles) = pairs, upward, out
    for a in range(len(indptr) - 1):
        for ac in range(indptr[a], indptr[a + 1]):
            pair_with[ends[ac, 1]] = ac
        for ab in range(indptr[a], indptr[a + 1]):
            b, earliest, latest = ends[ab, 1], time[starts[ab]] - within, time[starts[ab + 1] - 1] + within
            for bc in range(indptr[b], indptr[b + 1]):
                c = ends[bc, 1]
                ac = pair_with[c]
                if ac < indptr[a] or time[starts[ac]] > latest or time[starts[ac + 1] - 1] < earliest:
                    continue
                on_ab, on_ac = starts[ab + 1] - starts[ab], starts[ac + 1] - starts[ac]
                if starts[bc + 1] - starts[bc] >= max(on_ab, on_ac):
                    busiest, sides, flips = bc, (ab, ac), (1, 1)
                elif on_ac >= on_ab:
                    busiest, sides, flips = ac, (ab, bc), (0, 1)
                else:
                    busiest, sides, flips = ab, (ac, bc), (0, 0)
                size = _merge(pairs, sides, flips, within, space)
                if not size:
                    continue
                _mark(pairs, busiest, 0, size, within, space)
                total, cyclic = _count(space, size, within, counts, 1)
                for corner in (a, b, c):
                    in_triangles[corner] += total
                    in_cycles[corner] += cyclic
