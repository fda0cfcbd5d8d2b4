"""Tests whether a vertex has more sources, or fewer, than its own past and the stream's volume account for.

A *cell* is a vertex in a batch in which it received something. The *span* is the last few batches, and its *baseline*
is the batches before those. Counts are taken to be negative binomial, with variance `mean + dispersion * mean ** 2`.
"""

import math

import numpy as np

from tide.kernels.compiling import inline, kernel

BASELINE, LEAST_BASELINE = 24, 3  # batches
SPANS = (1, 2, 4, 8, 12)
_SPAN_SHARES = (0.3, 0.4, 0.1, 0.1, 0.1)  # of the error rate
_LEAST_SOURCES = 3  # of a surge
_BUSY, _UNKNOWN = 10.0, 0.05  # the most and the least that a vertex weighs in the error rate, in sources a batch
_CLASSES, _PEERS = 64, 20  # vertices are classed by the power of two of their count, and so many make a pool
_POOL_BATCHES = 24.0  # the pool's dispersion counts for as much as so many batches of a vertex's own
_LEAST_DISPERSION = 0.005


@kernel
def count_cells(src, dst, batch, last_cell, starts, sources):
    """Find the cells of events that are sorted by `dst` and `batch`, and return how many there are.

    `starts` gets each cell's first event and `sources` its distinct sources. `last_cell` is -1 for every code.
    """
    cell = -1
    for i in range(len(src)):
        if i == 0 or dst[i] != dst[i - 1] or batch[i] != batch[i - 1]:
            cell += 1
            starts[cell], sources[cell] = i, 0
        if last_cell[src[i]] != cell:
            last_cell[src[i]] = cell
            sources[cell] += 1
    return cell + 1


@inline
def _log_tail(count, mean, dispersion, upper):
    """The logarithm of the chance of at least `count` if `upper`, and otherwise of at most `count`."""
    shape = 1 / dispersion
    ratio = mean / (mean + shape)
    log_chance = math.lgamma(count + shape) - math.lgamma(shape) - math.lgamma(count + 1.0)
    log_chance += count * math.log(ratio) + shape * math.log1p(-ratio)
    total = term = 1.0
    while term > 1e-7 * total and (upper or count > 0):
        term *= ratio * (count + shape) / (count + 1) if upper else count / (ratio * (count - 1 + shape))
        count += 1 if upper else -1
        total += term
    return log_chance + math.log(total)


@inline
def _volume(volumes):
    """The stream's volume in some batches, and the sum of the squares of their shares in it."""
    total = squares = 0.0
    for volume in volumes:
        total += volume
        squares += volume**2
    return total, squares / total**2


@inline
def _own_dispersion(past, squares, volume, concentration, batches):
    """A vertex's dispersion by Pearson's statistic over its baseline, and the weight of that estimate."""
    rest = 1 - past / volume
    if past < 2 or rest <= 0:
        return 0.0, 0.0
    pearson = squares * volume / past - past
    weight = past * (1 - concentration) * rest
    return (pearson / rest - (batches - 1)) / weight, weight


@inline
def _capped(dispersion, mean):
    """A dispersion beyond this comes of an earlier surge, which must not hide the next one."""
    return min(dispersion, 1 + 4 / mean)


@inline
def _size_class(past):
    return int(math.log2(past + 1))


@inline
def _pool(sums, pools):
    """Give each class the dispersion of its vertices and enough of their neighbours, and the number of those."""
    for own in range(_CLASSES):
        if sums[own, 2] == 0 and own > 1:
            pools[own, 0], pools[own, 1] = pools[own - 1, 0], pools[own - 1, 1]
            continue
        excess = weight = peers = 0.0
        for reach in range(_CLASSES):
            for other in range(own - reach, own + reach + 1, max(1, 2 * reach)):
                if 0 <= other < _CLASSES:
                    excess, weight, peers = excess + sums[other, 0], weight + sums[other, 1], peers + sums[other, 2]
            if peers >= _PEERS:
                break
        pools[own, 0], pools[own, 1] = max(excess / weight, 0.0) if weight else 0.0, peers


@inline
def _test_span(active, tallies, base, recent, span, length, span_share, best):
    """Test one span, and note in `best` what beats a vertex's other spans.

    `base` and `recent` are the volumes of the batches that have events. `length` is that of the span over that of the
    baseline, empty batches included.
    """
    base_volume, base_concentration = _volume(base)
    span_volume, span_concentration = _volume(recent)
    batches, sums, pools, weights = len(base), np.zeros((_CLASSES, 3)), np.zeros((_CLASSES, 2)), 0.0
    for v in active:
        past = tallies[v, 0]
        weights += min(past / batches, _BUSY) + _UNKNOWN
        own, weight = _own_dispersion(past, tallies[v, 1], base_volume, base_concentration, batches)
        if weight:
            size = _size_class(past)
            sums[size, 0] += _capped(own, past / batches) * weight
            sums[size, 1] += weight
            sums[size, 2] += 1
    _pool(sums, pools)

    for v in active:
        past, count, latest = tallies[v, 0], tallies[v, 2], tallies[v, 3]
        base_rest, span_rest = base_volume - past, span_volume - count
        if base_rest == 0 or (count < _LEAST_SOURCES and past * length < 3):
            continue
        surge = count > past * length
        growth = span_rest / base_rest
        scale = max(length, growth) if surge else min(length, growth)
        # One source that comes in every batch counts once.
        tested, known = (count - (len(recent) - 1), past + 1) if surge else (count, past)
        mean = known * scale
        if (tested - mean) ** 2 <= 2 * mean or (tested > mean) != surge or (surge and tested < _LEAST_SOURCES):
            continue
        if len(recent) > 1:  # the change must still hold in the last batch
            usual = mean * recent[-1] / span_volume
            midway = usual * ((count + 0.5) / mean - 1) / math.log((count + 0.5) / mean)
            if (latest > midway) != surge:
                continue

        pooled, peers = pools[_size_class(past), 0], pools[_size_class(past), 1]
        own, _ = _own_dispersion(past, tallies[v, 1], base_volume, base_concentration, batches)
        own = _capped(own, past / batches) if surge else own
        dispersion = pooled + max(own - pooled, 0.0) * batches / (batches + _POOL_BATCHES)
        dispersion += (dispersion + batches / known) * 10 / (max(peers, 1.0) * (batches - 1))  # it is an estimate
        dispersion = max(dispersion, _LEAST_DISPERSION) * (span_concentration + base_concentration)
        dispersion += 1 / known + 1 / base_rest + 1 / (span_rest + 1)
        share = (min(past / batches, _BUSY) + _UNKNOWN) / weights / 2
        evidence = _log_tail(tested, mean, dispersion, surge) - math.log(share * span_share)
        if evidence < best[v, 0]:
            best[v, 0], best[v, 1], best[v, 2] = evidence, span, scale if surge else -scale


@inline
def _tally(first, split, stop, starts, volumes, vertex, sources, tallies):
    """For each vertex, add up its baseline, the squares for Pearson's statistic, its span and its last batch."""
    for row in range(first, stop):
        for cell in range(starts[row], starts[row + 1]):
            v = vertex[cell]
            if row < split:
                tallies[v, 0] += sources[cell]
                tallies[v, 1] += sources[cell] ** 2 / volumes[row]
            else:
                tallies[v, 2] += sources[cell]
                tallies[v, 3] += sources[cell] * (row == stop - 1)


@kernel
def find_candidates(row, numbers, starts, volumes, vertex, sources, tallies, best, active):
    """Test every vertex at the end of the batch `numbers[row]`, and return how many it has put in `active`.

    The cells of batch `numbers[i]` are `starts[i]:starts[i + 1]`. For each active vertex, `best` gets the logarithm of
    its least p-value over that test's share of the error rate; the length of that span; and what its baseline is
    multiplied by to give the expected count, negated for a lull.
    """
    oldest, count = row, 0
    while oldest > 0 and numbers[oldest - 1] > numbers[row] - SPANS[-1] - BASELINE:
        oldest -= 1
    for v in vertex[starts[oldest] : starts[row + 1]]:
        best[v, 0] = np.nan
    for v in vertex[starts[oldest] : starts[row + 1]]:
        if math.isnan(best[v, 0]):
            best[v, 0], active[count] = np.inf, v
            count += 1
    for index in range(len(SPANS)):
        span = SPANS[index]
        begins, split, first = numbers[row] - span + 1, row, oldest
        while split > oldest and numbers[split - 1] >= begins:
            split -= 1
        while numbers[first] < begins - BASELINE:
            first += 1
        if split - first >= LEAST_BASELINE:
            for v in active[:count]:
                tallies[v, 0] = tallies[v, 1] = tallies[v, 2] = tallies[v, 3] = 0.0
            _tally(first, split, row + 1, starts, volumes, vertex, sources, tallies)
            base, recent, length = volumes[first:split], volumes[split : row + 1], span / (begins - numbers[first])
            _test_span(active[:count], tallies, base, recent, span, length, _SPAN_SHARES[index], best)
    found = 0
    for v in active[:count]:
        active[found] = v
        found += best[v, 0] < np.inf
    return found
