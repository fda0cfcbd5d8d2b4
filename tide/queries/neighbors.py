"""Who is near a vertex, and in what share of the samples."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tide.graph.aggregate import Direction
from tide.graph.attributes import Attributes
from tide.graph.views import Graph
from tide.queries import asking
from tide.queries.index import Index, Kinds, count_samples
from tide.queries.walk import Walk, every_sample


def neighbors(
    graph: Graph,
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


def find_neighbors(graph: Graph, vertex: Any, hops: int, direction: Any, kinds: Any, shared_with: Any) -> asking.Answer:
    asking.require_graph(graph, "neighbors")
    asking.require_count(hops, "--hops")
    asking.require_direction(direction)
    kinds = asking.as_kinds(kinds)
    vertices = [asking.texts(vertex)] + ([] if shared_with is None else [asking.texts(shared_with)])
    return asking.ask(graph, partial(_answer, hops, direction, kinds, graph.attributes), vertices, kinds)


def _answer(
    hops: int, direction: Direction, kinds: Kinds, attributes: Attributes | None, index: Index, *starts: np.ndarray
) -> pa.Table:
    found = [_near(index, question, hops, direction, kinds) for question in np.stack(starts, axis=1).tolist()]
    codes, counts, *distances = np.concatenate([np.empty((2 + len(starts), 0), np.int64), *found], axis=1)
    sizes = np.array([each.shape[1] for each in found], np.int64)
    columns = {name: index.ids.take(own.repeat(sizes)) for name, own in zip(("vertex", "other"), starts, strict=False)}
    columns["neighbor"] = index.ids.take(codes)
    columns |= dict(zip(("hops", "other_hops"), distances, strict=False))
    return asking.with_attributes(pa.table(columns | {"share": counts / index.samples}), "neighbor", attributes)


def _near(index: Index, starts: list[int], hops: int, direction: Direction, kinds: Kinds) -> np.ndarray:
    """The codes of those near all the starts, in how many samples, and their hops from each start, as rows."""
    lanes = every_sample(index)
    walks = [Walk(index, start, direction, kinds, lanes) for start in starts]
    for walk in walks:
        for _ in range(hops):
            walk.plan(lanes)
            if not walk.step():
                break
    nearest = [walk.nearest() for walk in walks]
    codes = np.concatenate([level[nearest[0][level] == hop] for hop, (level, _) in enumerate(walks[0].levels)])[1:]
    masks = walks[0].seen.take(codes, axis=0)
    for walk, start in zip(walks[1:], starts[1:], strict=True):
        masks &= walk.seen.take(codes, axis=0)
        shared = masks.any(axis=1) & (codes != start)
        codes, masks = codes[shared], masks[shared]
    found = np.array([codes, count_samples(masks), *(own[codes] for own in nearest)], np.int64)
    for walk in walks:
        walk.close()
    # One sort of packed numbers is many times faster than a sort by three keys, and they fit unless hops are absurd.
    far = found[2:].sum(axis=0) * (index.samples + 1) - found[1]
    packs = int(far.max(initial=0)) < 1 << 31
    order = np.argsort(far << 32 | index.order[codes]) if packs else np.lexsort((index.order[codes], far))
    return found.take(order, axis=1)
