"""Temporal motifs: the 36 patterns of three events on two or three vertices (Paranjape, Benson and Leskovec, 2017).

Events are in a sample independently, so the mean count over endlessly many samples is the sum over the motifs of the
product of their events' chances. Under decay that is what is counted, and no sample is drawn.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tide.analysis.algorithm import Algorithm, FrameAlgorithm, TimeEstimates
from tide.analysis.estimates import Estimates
from tide.analysis.requirements import require
from tide.analysis.results import Measure
from tide.api.scores import Scores, run_one
from tide.engines.spilling import require_memory
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.expected import ExpectedEdges
from tide.graph.ordering import in_time_order
from tide.graph.pieces import Piece, stable_order
from tide.graph.sampling import NEGLIGIBLE
from tide.graph.vertices import NOBODY
from tide.graph.views import View
from tide.kernels import motifs as kernels
from tide.kernels.sampling import CERTAIN
from tide.models import Decay
from tide.models.durations import LengthLike, duration

SHAPES = ("pair", "star", "triangle", "cycle")
# The first event of a motif goes from a to b. The second gives its row in the paper's grid, and the third its column.
_ROWS, _COLUMNS = ("cb", "bc", "ca", "ac", "ba", "ab"), ("ab", "ba", "ac", "ca", "bc", "cb")
_DECIMALS = 6  # of expected counts. They are differences of sums, which leave rounding errors where they should be 0
_EVENT_BYTES = 240


def motifs(graph: View, *, within: LengthLike | None = None, shape: str = "all") -> Scores:
    """How many motifs each vertex is in. A motif is three events on two or three vertices, `within` a length of time.

    `within` is one batch unless it is given. `shape` limits the vertices' counts to a `pair`, a `star`, a `triangle`
    or a `cycle`. The summary always has the `total`, the count of each shape, and `m11` to `m66`. Events with
    equal times never share a motif, and self-loops and weights play no part. Under decay the counts are expected ones.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "c", "d"], "dst": ["b", "c", "a", "a"], "time": [1, 2, 3, 9]})
    >>> tide.motifs(events.graph(tide.Snapshot(), every=1), within=2, shape="cycle").to_pandas()["mean"].tolist()
    [1.0, 1.0, 1.0, 0.0]
    """
    return run_one(graph, Motifs("" if within is None else within, shape))


@dataclass(frozen=True)
class Motifs(FrameAlgorithm):
    name = "motifs"
    reads_log = True

    within: LengthLike = ""
    shape: str = "all"

    def bind(self, view: View) -> Algorithm:
        require(self.shape in ("all", *SHAPES), self, "shape", "all, pair, star, triangle or cycle")
        directed = view.traits.directed
        require(directed or self.shape != "cycle", self, "shape", "all, pair, star or triangle in an undirected graph")
        bound = replace(self, within=view.clock.every) if self.within in (None, "") else self
        duration(bound.within, view.clock, "motifs.within")
        return bound

    def run_frame(self, aggregate: Aggregate) -> Iterator[TimeEstimates]:
        within = duration(self.within, aggregate.sampling.clock, "motifs.within")
        present = None if aggregate.sampling.sampled else BulkSet.of(aggregate).present
        for lane, (events, codes) in enumerate(_lanes(aggregate)):
            grid, by_shape = _count(events, len(codes), within)
            counts = np.zeros(len(aggregate) + 1)
            chosen = by_shape[:3].sum(axis=0) if self.shape == "all" else by_shape[SHAPES.index(self.shape)]
            counts[aggregate.numbers[codes]] = _rounded(chosen)
            totals = _totals(_rounded(grid), aggregate.traits.directed)
            measures = [Measure.exact(aggregate.times[lane], f"motifs.{name}", count) for name, count in totals.items()]
            listed = None if present is None else present & (1 << lane) != 0
            yield TimeEstimates(Estimates.exact(counts[:-1]), measures, listed)


class _Events(NamedTuple):
    """Events between two vertices, in time order. Each one's chance is its integer `level` times the `unit`."""

    src: np.ndarray
    dst: np.ndarray
    time: np.ndarray
    level: np.ndarray
    unit: float


def _lanes(aggregate: Aggregate) -> Iterator[tuple[_Events, np.ndarray]]:
    """The events of each of the frame's times, and the code in the log of each of their vertices."""
    if isinstance(aggregate.sampling.model, Decay):
        for time in aggregate.times:
            edges = ExpectedEdges(aggregate.log, aggregate.sampling, time, NEGLIGIBLE, weighted=False).edges()
            piece = Piece.join([replace(some, weight=chances) for some, chances in edges])
            levels = np.rint(piece.column("weight") * CERTAIN).astype(np.int64)
            yield _numbered(aggregate, piece, np.flatnonzero(levels), levels[levels != 0], 1 / CERTAIN)
    else:
        held = in_time_order(aggregate)
        for lane in range(len(aggregate.times)):
            rows = held.rows[held.levels >> lane & 1 != 0]
            yield _numbered(aggregate, held.piece, rows, np.ones(len(rows), np.int64), 1.0)


def _numbered(
    aggregate: Aggregate, piece: Piece, rows: np.ndarray, levels: np.ndarray, unit: float
) -> tuple[_Events, np.ndarray]:
    """Some rows without their self-loops, with the vertices numbered from the quietest to the busiest."""
    require_memory(len(rows) * _EVENT_BYTES, "Counting motifs")
    src, dst = piece.src[rows], piece.dst[rows]
    edges = np.flatnonzero((src != dst) & (dst != NOBODY))
    ends = np.stack([src[edges], dst[edges]])
    degree = np.bincount(ends.ravel())
    codes = np.flatnonzero(degree)
    codes = codes[np.lexsort((aggregate.log.vertices.keys[codes], degree[codes]))]
    numbers = np.empty(len(degree), np.int64)
    numbers[codes] = np.arange(len(codes))
    return _Events(numbers[ends[0]], numbers[ends[1]], piece.time[rows[edges]], levels[edges], unit), codes


def _count(events: _Events, size: int, within: int) -> tuple[np.ndarray, np.ndarray]:
    """The 6 by 6 grid of counts, and for each of the `SHAPES` the count of each vertex."""
    src, dst = events.src, events.dst
    low, high = np.minimum(src, dst), np.maximum(src, dst)
    order = stable_order(low * size + high)
    low, high = low[order], high[order]
    firsts = np.flatnonzero(np.diff(low * size + high, prepend=-1))
    pairs = _lists(events, np.append(firsts, len(order)), order, (src > dst)[order])
    ends = np.column_stack([low[firsts], high[firsts]])

    centres = np.column_stack([src, dst]).ravel()
    arcs = stable_order(centres)
    rows = _lists(events, _starts(centres, size), arcs >> 1, arcs & 1 != 0)

    of_pairs, of_stars, of_triangles = np.zeros((3, 3, 4, 4, 2))
    by_shape, cover = np.zeros((len(SHAPES), size)), np.zeros(len(arcs) + size)
    in_pairs, in_stars, in_triangles, in_cycles = by_shape
    space = kernels.workspace(2 * int(np.diff(pairs[0]).max(initial=0)))
    kernels.count_pairs_and_stars(pairs, ends, rows, within, space, cover, (of_pairs, of_stars, in_pairs, in_stars))
    kernels.credit_lone_leaves(rows, centres[arcs ^ 1], cover, in_stars)
    in_stars -= 3 * in_pairs
    upward = _starts(ends[:, 0], size), np.full(size, -1)
    kernels.count_triangles(pairs, ends, upward, within, space, (of_triangles, in_triangles, in_cycles))

    grid = np.zeros(36)
    for cells, counts in ((_PAIRS, of_pairs / 3), (_STARS, of_stars), (_TRIANGLES, of_triangles)):
        np.add.at(grid, cells, counts.ravel())
    return grid.reshape(6, 6) * events.unit**3, by_shape * events.unit**3


def _starts(owners: np.ndarray, size: int) -> np.ndarray:
    return np.append(0, np.cumsum(np.bincount(owners, minlength=size)))


def _lists(events: _Events, starts: np.ndarray, items: np.ndarray, backward: np.ndarray) -> tuple[np.ndarray, ...]:
    """The events at `items` as the lists that the kernels take."""
    totals, levels = np.zeros((len(items) + 1, 2), np.int64), events.level[items]
    np.cumsum(levels * ~backward, out=totals[1:, 0])
    np.cumsum(levels * backward, out=totals[1:, 1])
    return starts, events.time[items], totals


def _cells(sides: tuple[str, str], third: str) -> np.ndarray:
    """For each of a kernel's counts, its cell of the grid. The arguments are events of direction 0, such as `xy`."""
    classes, cells = [way for side in sides for way in (side, side[::-1])], []
    for place, first, second, last in product(range(3), classes, classes, (third, third[::-1])):
        events = [first, second]
        events.insert(place, last)
        names = dict(zip(dict.fromkeys("".join(events)), "abc", strict=False))
        row, column = ("".join(names[vertex] for vertex in event) for event in events[1:])
        cells.append(6 * _ROWS.index(row) + _COLUMNS.index(column))
    return np.array(cells)


_PAIRS, _STARS, _TRIANGLES = _cells(("xy", "xy"), "xy"), _cells(("xy", "xy"), "xz"), _cells(("xz", "yz"), "xy")


def _rounded(counts: np.ndarray) -> np.ndarray:
    whole = np.floor(counts.clip(0))  # set apart, since rounding would change the last digits of a large number
    return whole + (counts.clip(0) - whole).round(_DECIMALS)


def _totals(grid: np.ndarray, directed: bool) -> dict[str, float]:
    """The measures. Without direction, only the shapes can be told apart."""
    pairs, triangles = grid[4:, :2].sum(), grid[:2, 2:4].sum() + grid[2:4, 4:].sum()
    stars = grid[:4, :2].sum() + grid[:2, 4:].sum() + grid[2:4, 2:4].sum() + grid[4:, 2:].sum()
    totals = {"total": grid.sum(), "pairs": pairs, "stars": stars, "triangles": triangles}
    if not directed:
        return totals
    cells = {f"m{row + 1}{column + 1}": count for (row, column), count in np.ndenumerate(grid)}
    return totals | {"cycles": cells["m24"] + cells["m35"]} | cells
