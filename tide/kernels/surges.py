"""Tests whether a vertex has more sources, or fewer, than its own past and the stream's volume account for.

A *cell* is a vertex in a batch in which it received something. The *span* is the last few batches, and its *baseline*
is the batches before those. Counts are taken to be negative binomial, with variance `mean + dispersion * mean ** 2`.
"""

import math
from typing import NamedTuple

import numpy as np

from tide.kernels.compiling import inline, kernel
from tide.kernels.lanes import prefetch

_AHEAD = np.uint64(32)  # cells whose tallies are prefetched
BASELINE, LEAST_BASELINE, _LATELY = 24, 3, 3  # batches
SPANS = (1, 2, 4, 8, 12)
_SPAN_SHARES = (0.3, 0.55, 0.05, 0.05, 0.05)  # of the error rate
_SURGE_SHARE = 0.7  # of the error rate; lulls have the rest
_LEAST_SOURCES = 3  # of a surge
_BUSY, _UNKNOWN = 10.0, 0.05  # the most and the least that a vertex weighs in the error rate, in sources a batch
_LEAST_TYPICAL = 5  # busy vertices, for their median to stand for the stream
_PEERS = 20  # so many vertices of like size make a pool
_POOL_BATCHES = 24.0  # the pool's dispersion counts for as much as so many batches of a vertex's own
_EVEN = 0.02  # a square of unevenness, below which a baseline says little about clumps
_LEAST_DISPERSION = 0.005
_WIDENING = 10.0  # half the square of the normal deviate at which changes are listed
_OWN_LEVEL = math.log(0.1)  # a change must always differ from the vertex's own past at this level

# For each vertex. Of its baseline: its count, the squares for Pearson's statistic, how much likelier it is to follow
# the stream than to be steady (a logarithm), and its count lately. Then its count in the span and in the last batch.
# `shares` and `share_squares` add up its share of each batch of the baseline, and the square of that.
_TALLIES = "past", "squares", "follows", "late", "count", "latest", "shares", "share_squares"
TALLY = np.dtype([(name, float) for name in _TALLIES])
# A test that a vertex has failed over a span that ends with the batch `row`. `evidence` is the logarithm of its p-value
# over its share of the error rate, `size_of_change` the log likelihood ratio, and `scale` as in `_test_vertex`.
FINDING = np.dtype(
    [(name, np.int64) for name in ("vertex", "row", "span")]
    + [(name, float) for name in ("evidence", "size_of_change", "scale")]
)


class CellRows(NamedTuple):
    """Cells by batch. Row i is the batch `numbers[i]`, whose cells are `starts[i]:starts[i + 1]`, with `volumes[i]`
    sources in all. A cell has its `vertex`, its `sources`, and the `previous` row with that vertex, or -1."""

    numbers: np.ndarray
    starts: np.ndarray
    volumes: np.ndarray
    vertex: np.ndarray
    sources: np.ndarray
    previous: np.ndarray


class _Period(NamedTuple):
    """Some consecutive batches. `batches` of the `length` have events. `concentration` is the sum of the squares of
    their shares in the stream's `volume`: the part of one batch's dispersion that their sum has. `unevenness` is their
    mean volume over their harmonic mean, less 1."""

    length: int
    batches: int
    volume: float
    concentration: float
    unevenness: float


@kernel
def count_cells(
    src: np.ndarray, dst: np.ndarray, batch: np.ndarray, last_cell: np.ndarray, starts: np.ndarray, sources: np.ndarray
) -> int:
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
def _log_tail(count: float, mean: float, dispersion: float, upper: bool) -> float:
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
def _period(volumes: np.ndarray, length: int) -> _Period:
    total = squares = inverses = 0.0
    for volume in volumes:
        total += volume
        squares += volume**2
        inverses += 1 / volume
    return _Period(length, len(volumes), total, squares / total**2, total * inverses / len(volumes) ** 2 - 1)


@inline
def _own_dispersion(tally: np.record, base: _Period) -> tuple[float, float]:
    """A vertex's dispersion by Pearson's statistic over its baseline, and the weight of that estimate."""
    past = tally.past
    rest = 1 - past / base.volume
    if past < 2 or rest <= 0:
        return 0.0, 0.0
    pearson = tally.squares * base.volume / past - past
    weight = past * (1 - base.concentration) * rest
    return (pearson / rest - (base.batches - 1)) / weight, weight


@inline
def _level_dispersion(tally: np.record, base: _Period) -> float:
    """A vertex's dispersion when quiet batches count as much as busy ones. It is more if sources come in clumps."""
    share = tally.past / base.volume
    spread = (tally.share_squares - tally.shares**2 / base.batches) / (base.batches - 1) / share**2 / (1 - share)
    return (spread - (1 + base.unevenness) * base.batches / tally.past) / (1 - share)


@inline
def _capped(dispersion: float, mean: float) -> float:
    """A dispersion beyond this comes of an earlier surge, which must not hide the next one."""
    return min(dispersion, 1 + 4 / mean)


@inline
def _size_class(count: float) -> int:
    return math.frexp(count + 1.0)[1] - 1


@inline
def _pools(active: np.ndarray, tallies: np.ndarray, base: _Period) -> np.ndarray:
    """For each class of size: the dispersion of its vertices and enough of their neighbours, their number, and the
    part of that dispersion that comes of clumps, and so grows as the mean falls."""
    classes = _size_class(base.volume) + 1
    sums, pools = np.zeros((classes, 4)), np.zeros((classes, 3))
    for v in active:
        own, weight = _own_dispersion(tallies[v], base)
        if weight:
            size = _size_class(tallies[v].past)
            mean = tallies[v].past / base.batches
            sums[size, 0] += _capped(own, mean) * weight
            sums[size, 1] += weight
            sums[size, 2] += 1
            sums[size, 3] += _capped(_level_dispersion(tallies[v], base), mean) * weight
    for size in range(classes):
        excess = weight = peers = level = 0.0
        for reach in range(classes):
            for other in range(size - reach, size + reach + 1, max(1, 2 * reach)):
                if 0 <= other < classes:
                    excess, weight, peers = excess + sums[other, 0], weight + sums[other, 1], peers + sums[other, 2]
                    level += sums[other, 3]
            if peers >= _PEERS:
                break
        if excess > 0:
            # Only uneven volumes can show clumps. Where they are even, a quarter is put down to them.
            clumps = ((level / excess - 1) * base.unevenness + _EVEN / 4) / (base.unevenness**2 + _EVEN)
            pools[size, 0], pools[size, 2] = excess / weight, min(max(clumps, 0.0), 1.0)
        pools[size, 1] = peers
    return pools


@inline
def _dispersion(tally: np.record, base: _Period, pools: np.ndarray, surge: bool, usual: float) -> float:
    """The dispersion of one batch of a vertex: its pool's, or more if its own is. `usual` is that batch's mean."""
    mean, size = (tally.past + 1) / base.batches, _size_class(tally.past)
    pooled, peers = pools[size, 0], max(pools[size, 1], 1.0)
    # Sources that come in clumps make a low count vary more. Vertices with about one source a batch show how much.
    pooled = max(pooled, pools[_size_class(base.batches), 0] / usual) if usual < 1 else pooled
    pooled *= 1 + pools[size, 2] * max(mean / max(usual, 1.0) - 1, 0.0)
    own, _ = _own_dispersion(tally, base)
    own = _capped(own, mean) if surge else own
    dispersion = pooled + max(own - pooled, 0.0) * base.batches / (base.batches + _POOL_BATCHES)
    # An estimate from few counts widens the tails, as in Student's t.
    return max(dispersion + (dispersion + 1 / mean) * _WIDENING / (peers * (base.batches - 1)), _LEAST_DISPERSION)


@inline
def _against(count: float, past: float, scale: float, dispersion: float, surge: bool) -> float:
    """The log p-value of a count that should be about an earlier count, `past`, times `scale`; 0 if unremarkable."""
    known = past + surge
    mean = max(known * scale, 1e-9)
    if (count > mean) != surge or (count - mean) ** 2 <= 2 * mean:
        return 0.0
    return _log_tail(count, mean, dispersion + 1 / known, surge)


@inline
def _still_holds(count: float, mean: float, latest: float, last_share: float) -> bool:
    """Whether the last batch of a span is more like the changed rate than the usual one."""
    ratio = (count + 0.5) / (mean + 0.5)
    return last_share == 1 or (latest > (mean + 0.5) * last_share * (ratio - 1) / math.log(ratio)) == (ratio > 1)


@inline
def _typical_growth(active: np.ndarray, tallies: np.ndarray, base: _Period) -> tuple[float, float]:
    """The lower and the upper median of the busy vertices' counts over their baselines, or bounds that say nothing.

    A few large vertices may carry most of the volume, and go their own way, as robots do at night.
    """
    ratios, count = np.empty(len(active)), 0
    for v in active:
        if tallies[v].past >= _LEAST_SOURCES * base.batches:
            ratios[count] = tallies[v].count / tallies[v].past
            count += 1
    if count < _LEAST_TYPICAL:
        return 0.0, np.inf
    ratios = np.sort(ratios[:count])
    return ratios[(count - 1) // 2], ratios[count // 2]


@inline
def _test_vertex(
    tally: np.record, base: _Period, span: _Period, last_share: float, pools: np.ndarray, typical: tuple[float, float]
) -> tuple[float, float]:
    """A vertex's log p-value, and what its baseline is multiplied by to give the expected count, negated for a lull.

    A change has to beat two accounts of the vertex: that it follows the stream, and that it keeps its own level.
    """
    past, count = tally.past, tally.count
    base_rest, span_rest = base.volume - past, span.volume - count
    if base_rest == 0:
        return 0.0, 0.0
    growth = span_rest / base_rest
    surge = count > past * growth
    growth = max(growth, typical[0]) if surge else min(growth, typical[1])
    tested = count - (span.batches - 1) * surge  # one source that comes in every batch counts once
    if (surge and tested < _LEAST_SOURCES) or (tested - past * growth) ** 2 <= 2 * past * growth:
        return 0.0, 0.0
    steady, lately = span.length / base.length, span.length / _LATELY
    late_scale = tally.late * lately / past if past else steady
    scale = max(growth, min(steady, late_scale)) if surge else min(growth, max(steady, late_scale))
    if (count > past * scale) != surge or not _still_holds(count, past * scale, tally.latest, last_share):
        return 0.0, 0.0

    one = _dispersion(tally, base, pools, surge, (past + 1) * max(growth, 1e-9) / span.batches)
    spread = one * (span.concentration + base.concentration)
    stream = _against(tested, past, growth, spread + 1 / base_rest + 1 / (span_rest + 1), surge)
    own = min(
        _against(tested, past, steady, spread, surge),
        _against(tested, tally.late, lately, one * (span.concentration + 1 / _LATELY), surge),
    )
    if own > _OWN_LEVEL or scale == 0:
        return 0.0, 0.0
    own -= max(tally.follows, 0.0) / (1 + one * past / base.batches)  # the baseline also tells against a level
    return max(stream, own), scale if surge else -scale


@inline
def _weight(tally: np.record, base: _Period) -> float:
    """A vertex's weight in the error rate, beyond the `_UNKNOWN` that each has."""
    return min(tally.past / base.batches, _BUSY)


@inline
def _may_lull(tally: np.record, base: _Period, length: int) -> bool:
    """Whether a span of some length should have enough sources for their lack to be seen."""
    return tally.past * length >= _LEAST_SOURCES * base.length


@inline
def _clear(tally: np.record) -> None:
    tally.past = tally.squares = tally.follows = tally.late = tally.count = tally.latest = 0.0
    tally.shares = tally.share_squares = 0.0


@inline
def _tally_baseline(
    cells: CellRows, first: int, split: int, begins: int, base: _Period, tallies: np.ndarray, active: np.ndarray
) -> int:
    """Tally the batches `first..split`, and return how many vertices they have put in `active`."""
    count, final = 0, np.uint64(len(cells.vertex) - 1)
    for i in range(first, split):
        inverse = 1 / cells.volumes[i]
        level, late = math.log(cells.volumes[i] * base.length / base.volume), cells.numbers[i] >= begins - _LATELY
        for cell in range(np.uint64(cells.starts[i]), np.uint64(cells.starts[i + 1])):
            prefetch(tallies, cells.vertex[min(cell + _AHEAD, final)])
            tally, received = tallies[np.uint64(cells.vertex[cell])], float(cells.sources[cell])
            active[count] = cells.vertex[cell]
            count += cells.previous[cell] < first
            tally.past += received
            tally.squares += received * received * inverse
            tally.shares += received * inverse
            tally.share_squares += (received * inverse) ** 2
            tally.follows += received * level
            tally.late += received * late
    return count


@inline
def _test_span(
    watched: np.ndarray,
    tallies: np.ndarray,
    base: _Period,
    span: _Period,
    pools: np.ndarray,
    last_share: float,
    rate_for_weight: float,
    findings: np.ndarray,
) -> int:
    """Test some vertices over one span, and return how many have failed. Their `findings` still lack the `row`."""
    typical, count = _typical_growth(watched, tallies, base), 0
    for v in watched:
        tally = tallies[v]
        if tally.count < _LEAST_SOURCES and not _may_lull(tally, base, span.length):
            continue
        log_p, scale = _test_vertex(tally, base, span, last_share, pools, typical)
        share = (_weight(tally, base) + _UNKNOWN) * (_SURGE_SHARE if scale > 0 else 1 - _SURGE_SHARE)
        evidence = log_p - math.log(rate_for_weight * share)
        if evidence < 0:
            mean, seen, found = tally.past * abs(scale) + 0.5, tally.count + 0.5, findings[count]
            found.vertex, found.span, found.evidence, found.scale = v, span.length, evidence, scale
            found.size_of_change = seen * math.log(seen / mean) - seen + mean
            count += 1
    return count


@kernel
def find_previous(starts: np.ndarray, vertex: np.ndarray, last: np.ndarray, previous: np.ndarray) -> None:
    """Fill in `CellRows.previous`. `last` is -1 for every vertex."""
    for row in range(len(starts) - 1):
        for cell in range(starts[row], starts[row + 1]):
            previous[cell], last[vertex[cell]] = last[vertex[cell]], row


@kernel
def judge_spans(
    begins: int, cells: CellRows, tested: np.ndarray, tallies: np.ndarray, active: np.ndarray, findings: np.ndarray
) -> int:
    """Test the spans that begin with one batch, which share their baseline, and return the number of `findings`.

    `tested` has, for each row that spans may end with, the number of vertices that share its error rate, and else 0.
    `tallies` start and end as zeros. Only the few vertices with enough sources in the baseline or the span are tested.
    """
    first, split = np.searchsorted(cells.numbers, begins - BASELINE), np.searchsorted(cells.numbers, begins)
    if split - first < LEAST_BASELINE:
        return 0
    base = _period(cells.volumes[first:split], begins - cells.numbers[first])
    known = active[0, : _tally_baseline(cells, first, split, begins, base, tallies, active[0])]
    pools, weights, watched, count = _pools(known, tallies, base), 0.0, 0, 0
    for v in known:
        weights += _weight(tallies[v], base)
        active[1, watched] = v
        watched += _may_lull(tallies[v], base, SPANS[-1])
    last = split - 1
    for index in range(len(SPANS)):
        row = np.searchsorted(cells.numbers, begins + SPANS[index] - 1)
        if row == len(tested) or cells.numbers[row] != begins + SPANS[index] - 1 or not tested[row]:
            continue
        for cell in range(cells.starts[last + 1], cells.starts[row + 1]):
            tally, received = tallies[cells.vertex[cell]], cells.sources[cell]
            if tally.count < _LEAST_SOURCES <= tally.count + received and not _may_lull(tally, base, SPANS[-1]):
                active[1, watched] = cells.vertex[cell]
                watched += 1
            tally.count += received
            tally.latest = received if cell >= cells.starts[row] else 0
        span, last = _period(cells.volumes[split : row + 1], SPANS[index]), row
        rate = _SPAN_SHARES[index] / (weights + _UNKNOWN * tested[row])
        last_share, start = cells.volumes[row] / span.volume, count
        count += _test_span(active[1, :watched], tallies, base, span, pools, last_share, rate, findings[count:])
        for found in findings[start:count]:
            found.row = row
        for v in cells.vertex[cells.starts[row] : cells.starts[row + 1]]:
            tallies[v].latest = 0
    for v in cells.vertex[cells.starts[split] : cells.starts[last + 1]]:
        _clear(tallies[v])
    for v in known:
        _clear(tallies[v])
    return count
