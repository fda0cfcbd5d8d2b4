"""Who is near a vertex, and in what share of the samples."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tide.checks import require_count, require_direction
from tide.graph.aggregate import Direction
from tide.graph.attributes import Attributes
from tide.graph.views import View
from tide.queries import dispatch
from tide.queries.index import Index, Kinds
from tide.queries.walk import Walker


def neighbors(
    graph: View,
    vertex: Any,
    hops: int = 1,
    *,
    direction: Direction = "both",
    kinds: Any = None,
    shared_with: Any = None,
) -> Any:
    """Those within `hops` of one vertex or of each of several, along `in`, `out` or `both` edges of the `kinds`.

    The table has `vertex, neighbor, hops, share`, nearest and then firmest first: `share` is that of the samples in
    which the neighbour is so near, and `hops` the least in any of them. With `shared_with` it has those who are near
    both vertices in one sample, and also `other` and `other_hops`. It is a pandas DataFrame or, on Spark, a Spark one.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b"], "dst": ["b", "c"], "time": [0, 1]})
    >>> tide.neighbors(events.graph(tide.Decay(0.5), every=1), "c", hops=2).values.tolist()
    [['c', 'b', 1, 1.0], ['c', 'a', 2, 0.5]]
    """
    return find_neighbors(graph, vertex, hops, direction, kinds, shared_with).frame()


def find_neighbors(
    graph: View, vertex: Any, hops: int, direction: Any, kinds: Any, shared_with: Any
) -> dispatch.Answer:
    dispatch.require_graph(graph, "neighbors")
    require_count(hops, "--hops", most=np.inf)
    require_direction(direction)
    kinds = dispatch.as_kinds(kinds)
    vertices = [dispatch.texts(vertex)] + ([] if shared_with is None else [dispatch.texts(shared_with)])
    return dispatch.ask(graph, partial(_answer, hops, direction, kinds, graph.attributes), vertices, kinds)


def _answer(
    hops: int, direction: Direction, kinds: Kinds, attributes: Attributes | None, index: Index, *starts: np.ndarray
) -> pa.Table:
    with Walker.of(index) as walker:
        found = [_sorted(index, walker.near(index, own, hops, direction, kinds)) for own in np.stack(starts, axis=1)]
    codes, counts, *distances = np.concatenate([np.empty((2 + len(starts), 0), np.int64), *found], axis=1)
    sizes = np.array([each.shape[1] for each in found], np.int64)
    columns = {name: index.ids.take(own.repeat(sizes)) for name, own in zip(("vertex", "other"), starts, strict=False)}
    columns["neighbor"] = index.ids.take(codes)
    columns |= dict(zip(("hops", "other_hops"), distances, strict=False))
    return dispatch.with_attributes(pa.table(columns | {"share": counts / index.samples}), "neighbor", attributes)


def _sorted(index: Index, found: np.ndarray) -> np.ndarray:
    """One sort of packed numbers is many times faster than a sort by two keys, and they fit unless hops are vast."""
    far, ids = found[2:].sum(axis=0) * (index.samples + 1) - found[1], index.order[found[0]]
    packs = far.max(initial=0) < 1 << 31
    return found.take(np.argsort(far << 32 | ids) if packs else np.lexsort((ids, far)), axis=1)
