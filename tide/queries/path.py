"""How two vertices are connected, by edges in any order or in time order, in the aggregate graph and each sample."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tide.checks import require_direction
from tide.errors import InputError
from tide.graph.aggregate import Direction
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.models.durations import LengthLike, duration
from tide.queries import dispatch
from tide.queries.index import Index
from tide.queries.journey import AGGREGATE_LANE, Journeys, TimeRule
from tide.queries.walk import Walker


def path(
    graph: View,
    source: Any,
    target: Any = None,
    *,
    direction: Direction = "out",
    kinds: Any = None,
    examples: bool = False,
    in_time: bool = False,
    same_time: bool = False,
    max_wait: LengthLike | None = None,
) -> Any:
    """The shortest path from `source` to `target`, and the distribution of their distance in hops over the samples.

    The table has `source, target, distance, share, path, path_share`, with a row for each distance and the share of the
    samples that have it; a last row with no distance has the share without a path. The first row's `path` is the
    shortest in the aggregate graph, and with `examples` each other row has the shortest in one of its samples. Of
    several it is the likeliest, and `path_share` is the share of the samples that hold all of it. Either end may be a
    list, or `source` a table of pairs. The result is a pandas DataFrame or, on Spark, a Spark one.

    A last column, `in_time`, says whether the path's steps can be taken in time order: each later than the one before,
    or with `same_time` no earlier. With `in_time=True` only such paths count, and the last column has the `times` of
    the steps. `max_wait` limits the time from one step to the next, and implies `in_time`.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b"], "dst": ["c", "b", "c"], "time": [0, 2, 2]})
    >>> found = tide.path(events.graph(tide.Decay(0.5), every=1), "a", "c", examples=True)
    >>> [(row.distance, row.share, list(row.path)) for row in found.itertuples()]
    [(1, 0.25, ['a', 'c']), (2, 0.75, ['a', 'b', 'c'])]
    """
    return find_paths(graph, source, target, direction, kinds, examples, in_time, same_time, max_wait).frame()


def find_paths(
    graph: View,
    source: Any,
    target: Any,
    direction: Any,
    kinds: Any,
    examples: bool,
    in_time: bool = False,
    same_time: bool = False,
    max_wait: LengthLike | None = None,
) -> dispatch.Answer:
    """What `path` gives, as tables that stay where they were worked out."""
    dispatch.require_graph(graph, "path")
    require_direction(direction)
    if target is None and not hasattr(source, "columns"):
        raise InputError("path needs a source and a target, or a table of such pairs.")
    ends = dispatch.table_columns(source, 2) if target is None else [dispatch.texts(source), dispatch.texts(target)]
    wait = None if max_wait is None else duration(max_wait, graph.clock, "max_wait")
    rule = TimeRule(direction, dispatch.as_kinds(kinds), bool(same_time), wait)
    answering = _in_time if in_time or wait is not None else _in_any_order
    return dispatch.ask(graph, partial(answering, rule, examples), ends, rule.kinds)


class _Row(NamedTuple):
    """One distance between two vertices, or -1 for none, and the path that is shown for it, if any."""

    source: int
    target: int
    distance: int
    samples: int
    holding: int = -1  # how many samples hold the path
    way: np.ndarray = np.empty(0, np.uint32)
    times: np.ndarray = np.empty(0, np.int64)


def _in_any_order(rule: TimeRule, examples: bool, index: Index, sources: np.ndarray, targets: np.ndarray) -> pa.Table:
    rows, journeys, direction, kinds = [], Journeys(index, rule), rule.direction, rule.kinds
    with Walker.of(index) as walker:
        for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
            if source == target:
                rows.append(_staying(index, source))
                continue
            found = walker.search(index, source, target, direction, kinds)
            for distance, count, lane in found:
                if examples or distance == found[0][0]:
                    way, holding = walker.likeliest(index, distance, lane, direction, kinds)
                    rows.append(_Row(source, target, distance, count, holding, way))
                else:
                    rows.append(_Row(source, target, distance, count))
            if apart := index.samples - sum(row[1] for row in found):
                rows.append(_Row(source, target, -1, apart))
    ordered = [None if row.holding < 0 else row.distance < 2 or journeys.allows(row.way) for row in rows]
    return pa.table(_columns(index, rows) | {"in_time": pa.array(ordered, pa.bool_())})


def _in_time(rule: TimeRule, examples: bool, index: Index, sources: np.ndarray, targets: np.ndarray) -> pa.Table:
    journeys = Journeys(index, rule)

    def between(source: int, target: int) -> Iterator[_Row]:
        shortest = journeys.shortest(source, target, AGGREGATE_LANE)
        found = [shortest] * index.samples
        if shortest and index.sampling.sampled:
            found = [journeys.shortest(source, target, LANES + sample) for sample in range(index.samples)]
        counts = Counter(len(one[1]) if one else -1 for one in found)
        shown = {len(one[1]): one for one in [*(found[::-1] if examples else ()), shortest] if one}
        for distance in sorted({*counts, *shown}, key=lambda distance: (distance < 0, distance)):
            row = _Row(source, target, distance, counts[distance])
            if distance in shown:
                way, times = shown[distance]
                row = row._replace(holding=journeys.samples_allowing(way), way=way, times=times)
            yield row

    pairs = zip(sources.tolist(), targets.tolist(), strict=True)
    rows = [row for a, b in pairs for row in (between(a, b) if a != b else [_staying(index, a)])]
    times = pa.array(np.concatenate([np.empty(0, np.int64), *(row.times for row in rows)]), index.sampling.clock.type)
    return pa.table(_columns(index, rows) | {"times": _lists(rows, [len(row.times) for row in rows], times)})


def _staying(index: Index, vertex: int) -> _Row:
    """A vertex is 0 hops from itself in every sample."""
    return _Row(vertex, vertex, 0, index.samples, index.samples, np.array([vertex], np.uint32))


def _columns(index: Index, rows: list[_Row]) -> dict[str, pa.Array | np.ndarray]:
    starts, ends, distances, counts, holding = np.array([row[:5] for row in rows], np.int32).reshape(-1, 5).T.copy()
    steps = index.ids.take(np.concatenate([np.empty(0, np.uint32), *(row.way for row in rows)]))
    return {
        "source": index.ids.take(starts),
        "target": index.ids.take(ends),
        "distance": pa.array(distances, mask=distances < 0),
        "share": counts / index.samples,
        "path": _lists(rows, [len(row.way) for row in rows], steps),
        "path_share": pa.array(holding / index.samples, mask=holding < 0),
    }


def _lists(rows: list[_Row], sizes: list[int], items: pa.Array) -> pa.Array:
    """A list of so many items for each row, and null for those that show no path."""
    offsets = np.array([0, *accumulate(sizes)], np.int32)
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array([row.holding < 0 for row in rows], pa.bool_()))
