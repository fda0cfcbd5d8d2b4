"""How two vertices are connected: a search from both ends, in the aggregate graph and all samples at once."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tide.checks import require_direction
from tide.errors import InputError
from tide.graph.aggregate import Direction
from tide.graph.views import View
from tide.queries import dispatch
from tide.queries.index import Index, Kinds
from tide.queries.walk import Walker

_NO_WAY = np.empty(0, np.uint32)


def path(
    graph: View,
    source: Any,
    target: Any = None,
    *,
    direction: Direction = "out",
    kinds: Any = None,
    examples: bool = False,
) -> Any:
    """The shortest path from `source` to `target`, and the distribution of their distance in hops over the samples.

    The table has `source, target, distance, share, path, path_share`, with a row for each distance and the share of the
    samples that have it; a last row with no distance has the share without a path. The first row's `path` is the
    shortest in the aggregate graph, and with `examples` each other row has the shortest in one of its samples. Of
    several it is the likeliest, and `path_share` is the share of the samples that hold all of it. Either end may be a
    list, or `source` a table of pairs. The result is a pandas DataFrame or, on Spark, a Spark one.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b"], "dst": ["c", "b", "c"], "time": [0, 2, 2]})
    >>> found = tide.path(events.graph(tide.Decay(0.5), every=1), "a", "c", examples=True)
    >>> [(row.distance, row.share, list(row.path)) for row in found.itertuples()]
    [(1, 0.25, ['a', 'c']), (2, 0.75, ['a', 'b', 'c'])]
    """
    return find_paths(graph, source, target, direction, kinds, examples).frame()


def find_paths(graph: View, source: Any, target: Any, direction: Any, kinds: Any, examples: bool) -> dispatch.Answer:
    dispatch.require_graph(graph, "path")
    require_direction(direction)
    if target is None and not hasattr(source, "columns"):
        raise InputError("path needs a source and a target, or a table of such pairs.")
    ends = dispatch.table_columns(source, 2) if target is None else [dispatch.texts(source), dispatch.texts(target)]
    kinds = dispatch.as_kinds(kinds)
    return dispatch.ask(graph, partial(_answer, direction, kinds, examples), ends, kinds)


def _answer(
    direction: Direction, kinds: Kinds, examples: bool, index: Index, sources: np.ndarray, targets: np.ndarray
) -> pa.Table:
    numbers, ways, offsets = [], [_NO_WAY], [0]

    def add(distance: int, count: int, way: np.ndarray = _NO_WAY, held: int = -1) -> None:
        numbers.append((source, target, distance, count, held))
        ways.append(way)
        offsets.append(offsets[-1] + len(way))

    with Walker.of(index) as walker:
        for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
            if source == target:
                add(0, index.samples, np.array([source], np.uint32), index.samples)
                continue
            found = walker.search(index, source, target, direction, kinds)
            for distance, count, lane in found:
                shown = examples or distance == found[0][0]
                add(distance, count, *(walker.likeliest(index, distance, lane, direction, kinds) if shown else ()))
            if apart := index.samples - sum(row[1] for row in found):
                add(-1, apart)
    starts, ends, distances, counts, holding = np.array(numbers, np.int32).reshape(-1, 5).T.copy()
    columns = {"source": index.ids.take(starts), "target": index.ids.take(ends)}
    columns |= {"distance": pa.array(distances, mask=distances < 0), "share": counts / index.samples}
    steps, none = index.ids.take(np.concatenate(ways)), holding < 0
    columns["path"] = pa.ListArray.from_arrays(np.array(offsets, np.int32), steps, mask=pa.array(none))
    return pa.table(columns | {"path_share": pa.array(holding / index.samples, mask=none)})
