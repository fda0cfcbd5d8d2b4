"""How two vertices are connected: a search from both ends, in the aggregate graph and all samples at once."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tide.errors import InputError
from tide.graph.aggregate import Direction
from tide.graph.views import Graph
from tide.kernels import listing, walks
from tide.queries import asking
from tide.queries.index import Index, Kinds
from tide.queries.walk import Walk, every_sample

_BACK: dict[Direction, Direction] = {"out": "in", "in": "out", "both": "both"}
# A distance and how many samples have it, and a path so long and how many samples hold it.
Row = tuple[int | None, int, list[int] | None, int | None]


def path(graph: Graph, source: Any, target: Any = None, *, direction: Direction = "out", kinds: Any = None) -> Any:
    """The shortest path from `source` to `target`, and the distribution of their distance in hops over the samples.

    The table has `source, target, distance, share, path, path_share`, with a row for each distance and the share of the
    samples that have it; a last row with no distance has the share without a path. The first row's `path` is the
    shortest in the aggregate graph, and each other row's is the shortest in one of its samples. Of several it is the
    likeliest, and `path_share` is the share of the samples that hold all of it. Either end may be a list, or `source`
    a table of pairs. The result is a pandas DataFrame or, on Spark, a Spark one.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b"], "dst": ["c", "b", "c"], "time": [0, 2, 2]})
    >>> found = tide.path(events.graph(tide.Decay(0.5), every=1), "a", "c")
    >>> [(row.distance, row.share, list(row.path)) for row in found.itertuples()]
    [(1, 0.25, ['a', 'c']), (2, 0.75, ['a', 'b', 'c'])]
    """
    return find_paths(graph, source, target, direction, kinds).frame()


def find_paths(graph: Graph, source: Any, target: Any, direction: Any, kinds: Any) -> asking.Answer:
    asking.require_graph(graph, "path")
    asking.require_direction(direction)
    if target is None and not hasattr(source, "columns"):
        raise InputError("path needs a source and a target, or a table of such pairs.")
    ends = asking.table_columns(source, 2) if target is None else [asking.texts(source), asking.texts(target)]
    kinds = asking.as_kinds(kinds)
    return asking.ask(graph, partial(_answer, direction, kinds), ends, kinds)


def _answer(direction: Direction, kinds: Kinds, index: Index, sources: np.ndarray, targets: np.ndarray) -> pa.Table:
    pairs = zip(sources.tolist(), targets.tolist(), strict=True)
    rows = [(*pair, *row) for pair in pairs for row in _search(index, *pair, direction, kinds)]
    source, target, distance, count, way, held = zip(*rows, strict=True) if rows else [()] * 6
    ways = pa.array(way, pa.list_(pa.uint32()))
    return pa.table(
        {
            "source": index.ids.take(np.array(source, np.uint32)),
            "target": index.ids.take(np.array(target, np.uint32)),
            "distance": pa.array(distance, pa.int64()),
            "share": np.array(count, float) / index.samples,
            "path": pa.ListArray.from_arrays(ways.offsets, index.ids.take(ways.values), mask=ways.is_null()),
            "path_share": pa.array(np.array(held, float) / index.samples, from_pandas=True),
        }
    )


def _search(index: Index, source: int, target: int, direction: Direction, kinds: Kinds) -> Iterator[Row]:
    """Each step is taken from the end where it costs less. A lane is done when the walks meet, or one runs out."""
    if source == target:
        yield 0, index.samples, [source], index.samples
        return
    alive, met, apart = every_sample(index), np.empty(index.words, np.uint64), index.samples
    alive[0] |= listing.AGGREGATE
    ahead, back = Walk(index, source, direction, kinds, alive), Walk(index, target, _BACK[direction], kinds, alive)
    while _as_int(alive):
        near, far = (ahead, back) if ahead.plan(alive) <= back.plan(alive) else (back, ahead)
        near.step()
        walks.meet(near.levels[-1], far.seen, alive, met)
        if lanes := _as_int(met):
            way, held = _likeliest(ahead, back, lane=(lanes & -lanes).bit_length() - 1)
            apart -= (count := (lanes >> 1).bit_count())
            yield len(way) - 1, count, way, held
    ahead.close()
    back.close()
    if apart:
        yield None, apart, None, None


def _likeliest(ahead: Walk, back: Walk, lane: int) -> tuple[list[int], int]:
    """The best of the shortest paths in a lane where two walks have just met, and how many samples hold it."""
    index = ahead.index
    best = index.borrow("ways", lambda: walks.ways(len(index.vertices), index.words))
    walks.aim(best, back.levels[0][0].item())
    for level in back.levels[:-1]:
        walks.relax(back.links, level, lane, False, index.order, best)
    for level in reversed(ahead.levels[:-1]):
        walks.relax(ahead.links, level, lane, True, index.order, best)
    way, lanes = walks.follow(best, ahead.levels[0][0].item(), len(ahead.levels) + len(back.levels) - 2)
    held = (_as_int(lanes) >> 1).bit_count()
    walks.forget(np.concatenate([ahead.visited(), back.visited()]), best)
    index.give_back("ways", best)
    return way, held


def _as_int(mask: np.ndarray) -> int:
    return int.from_bytes(mask.tobytes(), "little")
