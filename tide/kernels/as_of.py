"""Sums over the events of a key, such as a vertex or a pair, that are before a time.

Each key's events are the leaves of a sum tree that grows as its queries move on in time. A running total would have to
subtract what is deleted or leaves a window, and one heavy event would then leave its rounding error behind for good. A
tree only adds, and reads only nodes that are wholly before the query, so later events cannot change even the last bit.

The tree is stored in order: the node over `size` events from `start` is row `2 * start + size - 1`. Its column 0 is the
plain sum, and each further column is the sum under one exponential decay, as of the batch of the node's last event.
"""

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.lanes import prefetch

DIGIT_BITS = 11  # an exponential decay is tabulated for each digit of an age
TIME, BATCH, STOP, FIRSTS = range(4)  # the columns of `moments`, whose last is one for each window
_AHEAD = 24


@kernel
def group_rows(groups: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> None:
    """A stable counting sort that leaves out group 0. `starts` begins as zeros, two more than there are groups.

    Afterwards the rows of group g are `rows[starts[g]:starts[g + 1]]`.
    """
    for row in range(len(groups)):
        starts[groups[row] + 2] += 1
    starts[2] = 0
    for place in range(2, len(starts)):
        starts[place] += starts[place - 1]
    for row in range(len(groups)):
        if row + 2 * _AHEAD < len(groups):
            prefetch(starts, groups[row + 2 * _AHEAD] + 1)
            prefetch(rows, starts[groups[row + _AHEAD] + 1])
        group = groups[row]
        if group:
            rows[starts[group + 1]] = row
            starts[group + 1] += 1


@inline
def _factor(factors: np.ndarray, age: int, decay: int) -> float:
    """One exponential decay at an age, as the product of its values at the age's digits."""
    digits = (1 << DIGIT_BITS) - 1
    factor, place = factors[0, age & digits, decay], 0
    while age > digits:
        age, place = age >> DIGIT_BITS, place + 1
        factor *= factors[place, age & digits, decay]
    return factor


@inline
def _sum_children(tree: np.ndarray, batches: np.ndarray, factors: np.ndarray, start: int, size: int) -> None:
    node, half = 2 * start + size - 1, size // 2
    gap = batches[start + size - 1] - batches[start + half - 1]
    tree[node, 0] = tree[node - half, 0] + tree[node + half, 0]
    for decay in range(factors.shape[2]):
        earlier = tree[node - half, decay + 1] * _factor(factors, gap, decay)
        tree[node, decay + 1] = earlier + tree[node + half, decay + 1]


@inline
def _plain_sum(tree: np.ndarray, start: int, stop: int) -> float:
    """The sum of the weights of a range of the events."""
    total, size = 0.0, 1
    while start < stop:
        if start & size:
            total += tree[2 * start + size - 1, 0]
            start += size
        if stop & size and start < stop:
            stop -= size
            total += tree[2 * stop + size - 1, 0]
        size *= 2
    return total


@inline
def _first_at_least(values: np.ndarray, start: int, stop: int, least: int) -> int:
    while start < stop:
        middle = (start + stop) // 2
        if values[middle] < least:
            start = middle + 1
        else:
            stop = middle
    return start


@inline
def _sum_by_age(tree: np.ndarray, batches: np.ndarray, stop: int, now: int, chances: np.ndarray) -> float:
    """The sum under any decay, a batch at a time from the newest back. The decay is 0 past the end of `chances`."""
    total = 0.0
    while stop and now - batches[stop - 1] < len(chances):
        start = _first_at_least(batches, 0, stop, batches[stop - 1])
        total += chances[now - batches[start]] * _plain_sum(tree, start, stop)
        stop = start
    return total


@kernel
def sum_before(
    keys: tuple[int, int],
    events: tuple[np.ndarray, np.ndarray],
    queries: tuple[np.ndarray, np.ndarray],
    columns: tuple[tuple[np.ndarray, int, int], np.ndarray, np.ndarray],
    asked_at: np.ndarray,
    moments: np.ndarray,
    factors: np.ndarray,
    chances: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Answer the queries about a range of `keys`. Events and queries are from `group_rows`, each in time order.

    `columns` has the events' batches, as `(time - origin) // span`, and their weight and `until`, which may be empty.
    Query q is at the time of row `asked_at[q]` of `moments`. Its row of `sums`, which starts as zeros, gets the
    exponential decays of `factors`, then the windows, and then the other decays, whose `chances` are by age.
    """
    (event_starts, rows), (query_starts, order) = events, queries
    (time, origin, span), weight, until = columns
    decays, windows, most = factors.shape[2], moments.shape[1] - FIRSTS, 0
    for key in range(keys[0], keys[1]):
        if query_starts[key] < query_starts[key + 1]:
            most = max(most, event_starts[key + 1] - event_starts[key])
    tree, batches = np.empty((2 * most, decays + 1)), np.empty(most, np.int64)
    by_until = np.empty(0, np.int64)

    for key in range(keys[0], keys[1]):
        first, last = event_starts[key], event_starts[key + 1]
        if first == last or query_starts[key] == query_starts[key + 1]:
            continue
        if len(until):
            by_until = np.argsort(until[rows[first:last]], kind="mergesort")
        added = deleted = 0
        for place in range(query_starts[key], query_starts[key + 1]):
            if place + 2 * _AHEAD < len(order):
                prefetch(asked_at, order[place + 2 * _AHEAD])
                prefetch(moments, asked_at[order[place + _AHEAD]] * moments.shape[1])
                prefetch(sums, order[place + _AHEAD] * sums.shape[1])
            query = order[place]
            moment = asked_at[query]

            while first + added < last and rows[first + added] < moments[moment, STOP]:
                if first + added + _AHEAD < len(rows):
                    prefetch(time, rows[first + added + _AHEAD])
                row = rows[first + added]
                batches[added] = (time[row] - origin) // span
                for column in range(decays + 1):
                    tree[2 * added, column] = weight[row] if len(weight) else 1.0
                added, size = added + 1, 2
                while not added & (size - 1):
                    _sum_children(tree, batches, factors, added - size, size)
                    size *= 2

            while deleted < len(by_until) and until[rows[first + by_until[deleted]]] < moments[moment, TIME]:
                leaf, size = by_until[deleted], 2
                for column in range(decays + 1):
                    tree[2 * leaf, column] = 0.0
                while (leaf & -size) + size <= added:
                    _sum_children(tree, batches, factors, leaf & -size, size)
                    size *= 2
                deleted += 1

            now, stop = moments[moment, BATCH], added if decays else 0
            while stop:
                size = stop & -stop
                for decay in range(decays):
                    factor = _factor(factors, now - batches[stop - 1], decay)
                    sums[query, decay] += factor * tree[2 * stop - size - 1, decay + 1]
                stop -= size
            for window in range(windows):
                start = _first_at_least(rows, first, first + added, moments[moment, FIRSTS + window]) - first
                sums[query, decays + window] = _plain_sum(tree, start, added)
            for other in range(len(chances)):
                sums[query, decays + windows + other] = _sum_by_age(tree, batches, added, now, chances[other])


@kernel
def list_wedges(
    adjacency: tuple[np.ndarray, np.ndarray, np.ndarray],
    first_rows: np.ndarray,
    ends: tuple[np.ndarray, np.ndarray],
    stops: np.ndarray,
    start: int,
    labels: np.ndarray,
    ties: np.ndarray,
) -> tuple[int, int]:
    """List the common neighbours of the labels from `start` on, for as long as the arrays are sure to have room.

    `adjacency` is a CSR matrix with sorted rows, whose values are the numbers of ties. A tie counts if the first row of
    its events is before the label's stop. Wedge i belongs to `labels[i]`, and has the two `ties[i]`. It returns the
    first label that was not done, and the number of wedges.
    """
    (indptr, neighbors, tie), count = adjacency, 0
    for label in range(start, len(stops)):
        few, many = ends[0][label], ends[1][label]
        if indptr[few + 1] - indptr[few] > indptr[many + 1] - indptr[many]:
            few, many = many, few
        if count + indptr[few + 1] - indptr[few] > len(labels):
            return label, count
        found, last = indptr[many], indptr[many + 1]
        for slot in range(indptr[few], indptr[few + 1]):
            step = 1  # galloping costs little whether the two rows are alike in length or not
            while found + step < last and neighbors[found + step] < neighbors[slot]:
                step *= 2
            found = _first_at_least(neighbors, found + step // 2, min(found + step, last), neighbors[slot])
            if found == last:
                break
            if (
                neighbors[found] == neighbors[slot]
                and max(first_rows[tie[slot]], first_rows[tie[found]]) < stops[label]
            ):
                labels[count], ties[count, 0], ties[count, 1] = label, tie[slot], tie[found]
                count += 1
    return len(stops), count
