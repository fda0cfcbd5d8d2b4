"""Who interacts with whom, summed where the log lies, so that on Spark the driver gets only the few rows it shows.

An event counts as the model counts it: under decay, for its chance.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from tide.graph.log import Log
from tide.graph.pieces import Piece, stable_order
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY, id_texts
from tide.graph.views import View
from tide.models import Decay
from tide.report.records import Backing, Tie

_LARGEST = 5  # parts of a backing
_FIGURES = 5  # that sums are rounded to, so that the order in which they were added does not show
# For each direction: the end that is the vertex, the other end, and the sign with which such an event counts.
_IN, _OUT = ("dst", "src", 1), ("src", "dst", 1)
_SIDES = {"in": [_IN], "out": [_OUT], "both": [_IN, _OUT], "net": [_IN, ("src", "dst", -1)]}


@dataclass(frozen=True, eq=False)
class _Parts:
    """What some of the events of one vertex add up to at one time, by the vertex at their other end."""

    time: int
    vertex: str
    others: pa.Array
    sums: np.ndarray


def ties_among(view: View, vertices: Sequence[str], time: int, most: int) -> list[Tie]:
    """The `most` heaviest ties between two of the vertices, heaviest first."""
    sampling, directed, ids, size = view.sampling, view.traits.directed, id_texts(vertices), len(vertices)

    def count(log: Log) -> tuple[np.ndarray, np.ndarray]:
        place, found = _places(log, ids), np.zeros(size * size)
        among = (piece.take((place[piece.src] >= 0) & (place[piece.dst] >= 0)) for piece in log.pieces)
        for piece in _counted(replace(log, pieces=tuple(filter(len, among))), sampling, time, weighted=False):
            found += np.bincount(place[piece.src] * size + place[piece.dst], piece.weight, size * size)
        return np.flatnonzero(found), found[found != 0]

    def heaviest(_: int, parts: Iterator[tuple[np.ndarray, np.ndarray]]) -> list[Tie]:
        totals = np.zeros((size, size))
        for cells, sums in parts:
            totals.flat[cells] += sums
        totals = totals if directed else np.triu(totals + totals.T)
        np.fill_diagonal(totals, 0)
        src, dst = np.nonzero(totals)
        sums = _rounded(totals[src, dst])
        return [(int(src[i]), int(dst[i]), float(sums[i])) for i in np.argsort(-sums, kind="stable")[:most]]

    return view.logs.map(lambda log: (0, count(log))).exchange(1).map_parts(heaviest).collect()


def busiest(view: View, count: int) -> dict[str, float]:
    """The vertices with the most interactions, sent or received, at the view's last time, and how many they have."""
    sampling, time, partitions = view.sampling, view.moments[-1], view.logs.count

    def totals(log: Log) -> Iterator[tuple[int, _Parts]]:
        sums = np.zeros(len(log.vertices))
        for piece in _counted(log, sampling, time, weighted=False):
            for ends in (piece.src, piece.dst):
                sums += np.bincount(ends, piece.weight, len(sums))
        owners = np.where(sums > 0, (log.vertices.keys % np.uint64(partitions)).astype(np.int64), -1)
        for owner in range(partitions):
            codes = np.flatnonzero(owners == owner)
            yield owner, _Parts(time, "", log.vertices.ids.take(codes), sums[codes])

    shares = view.logs.flat_map(totals).exchange(partitions).map_parts(partial(_added_up, count))
    leaders = shares.flat_map(lambda share: [(0, part) for part in share[1].largest.items()]).exchange(1)
    return leaders.map_parts(lambda _, parts: [_first(parts, count)]).collect()[0]


def backings(
    view: View, wanted: Mapping[int, Sequence[str]], direction: str, weighted: bool
) -> dict[int, dict[str, Backing]]:
    """For each time, the backings of the vertices that are `wanted` then. One with no interactions has none."""
    times: dict[str, list[int]] = {}
    for time, vertices in wanted.items():
        for vertex in dict.fromkeys(vertices):
            times.setdefault(vertex, []).append(time)
    count = view.logs.count
    parts = view.logs.flat_map(partial(_parts, view.sampling, times, direction, weighted, count))
    found = dict(parts.exchange(count).map_parts(partial(_added_up, _LARGEST)).collect()) if times else {}
    return {
        time: {vertex: found[time, vertex] for vertex in vertices if (time, vertex) in found}
        for time, vertices in wanted.items()
    }


def _parts(
    sampling: Sampling, times: dict[str, list[int]], direction: str, weighted: bool, count: int, log: Log
) -> Iterator[tuple[int, _Parts]]:
    vertices = list(times)
    place = _places(log, id_texts(vertices))
    for own, other, sign in _SIDES[direction]:
        for number, events in _by_vertex(log, place, own, other):
            codes, positions = np.unique(getattr(events, other), return_inverse=True)
            others = log.vertices.ids.take(codes)
            theirs = replace(log, pieces=(replace(events, src=positions),))  # numbered from 0, for small sums
            for time in times[vertices[number]]:
                for piece in _counted(theirs, sampling, time, weighted):
                    sums = sign * np.bincount(piece.src, piece.weight)
                    rows = np.flatnonzero(sums)
                    yield number % count, _Parts(time, vertices[number], others.take(rows), sums[rows])


def _by_vertex(log: Log, place: np.ndarray, own: str, other: str) -> Iterator[tuple[int, Piece]]:
    """The events of each vertex that has a place, in time order."""
    events = Piece.join(
        [
            piece.take(np.flatnonzero((place[getattr(piece, own)] >= 0) & (getattr(piece, other) != NOBODY)))
            for piece in log.pieces
        ]
    )
    numbers = place[getattr(events, own)]
    order = stable_order(numbers)
    for rows in filter(len, np.split(order, np.cumsum(np.bincount(numbers)))):
        yield int(numbers[rows[0]]), events.take(rows)


def _added_up(count: int, _: int, parts: Iterator[_Parts]) -> Iterator[tuple[tuple[int, str], Backing]]:
    groups: dict[tuple[int, str], list[_Parts]] = {}
    for part in parts:
        if len(part.sums):
            groups.setdefault((part.time, part.vertex), []).append(part)
    for key, group in groups.items():
        others, sums = group[0].others, group[0].sums
        if len(group) > 1:
            coded = pa.concat_arrays([part.others.cast(pa.large_string()) for part in group]).dictionary_encode()
            others = coded.dictionary
            sums = np.bincount(coded.indices.to_numpy(), np.concatenate([part.sums for part in group]))
        yield key, Backing(float(_rounded(sums.sum(keepdims=True))[0]), _largest(others, sums, count))


def _largest(others: pa.Array, sums: np.ndarray, count: int) -> dict[str, float]:
    sizes = np.abs(sums)
    rows = np.flatnonzero(sizes >= 0.999 * np.sort(sizes)[-count:][0])
    return _first(zip(map(str, others.take(rows).to_pylist()), _rounded(sums[rows]).tolist(), strict=True), count)


def _first(parts: Iterable[tuple[str, float]], count: int) -> dict[str, float]:
    """The largest parts, of either sign. Equal ones come in the order of their ids."""
    return dict(sorted(parts, key=lambda part: (-abs(part[1]), part[0]))[:count])


def _places(log: Log, ids: pa.Array) -> np.ndarray:
    """For each code of a log, its position among the ids, or -1."""
    place = np.full(len(log.vertices), -1, np.int32)
    place[log.vertices.find(ids)] = np.arange(len(ids))
    place[NOBODY] = -1
    return place


def _counted(log: Log, sampling: Sampling, time: int, weighted: bool) -> Iterator[Piece]:
    """The events of the graph at a time, with what each counts for as its weight."""
    model, clock = sampling.model, sampling.clock
    for whole in log.pieces:
        starts, ages = sampling.ages(whole, time, model.horizon(clock, time))
        piece = whole.take(slice(starts[0], starts[-1]))
        chances = model.chance(ages, clock) if isinstance(model, Decay) else np.ones(len(ages))
        weight = np.repeat(chances, np.diff(starts)) * ((piece.column("until") >= time) & (piece.dst != NOBODY))
        yield replace(piece, weight=weight * piece.column("weight") if weighted else weight)


def _rounded(values: np.ndarray) -> np.ndarray:
    distinct, where = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.{_FIGURES}g}") for value in distinct.tolist()])[where]
