"""The mean degree over endlessly many samples, in closed form."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from tide.graph.aggregate import Direction
from tide.graph.expected import ExpectedEdges
from tide.graph.vertices import Vertices

DegreeDirection = Literal["in", "out", "both", "net"]
# For each binary exponent, the power of ten that leaves a number 13 or 14 digits before the point.
_SCALES = 10.0 ** (13 - np.floor(np.arange(-1074, 1025) * math.log10(2))).clip(-300, 300)


def expected_degrees(edges: ExpectedEdges, direction: DegreeDirection) -> np.ndarray:
    """The sum of `weight * f(age)` for each code. Like NetworkX, it counts a self-loop twice for `both`."""
    if direction == "net":
        return rounded(edges.multiply(None, "in")) - rounded(edges.multiply(None, "out"))
    return edges.multiply(None, direction, loops_twice=True)


def pair_misses(edges: ExpectedEdges, direction: Direction) -> pa.Table:
    """`vertex, other, miss`: the keys of each pair, and the logarithm of the chance that a sample has no edge of it."""
    keys, direction = edges.log.vertices.keys, direction if edges.log.directed else "both"
    tables = [pa.table({"vertex": keys[:0], "other": keys[:0], "miss": np.empty(0)})]
    for piece, chances in edges.edges():
        with np.errstate(divide="ignore"):
            table = pa.table({"vertex": keys[piece.dst], "other": keys[piece.src], "miss": np.log1p(-chances)})
        back = table.select(["other", "vertex", "miss"]).rename_columns(table.column_names)
        ways = {"in": [table], "out": [back], "both": [table, back.filter(piece.src != piece.dst)]}
        tables.append(_by_pair(ways[direction]))
    return pa.concat_tables(tables)


def expected_neighbours(misses: Sequence[pa.Table], vertices: Vertices) -> np.ndarray:
    """The mean number of distinct neighbours of each code, from all the `pair_misses` of its key."""
    pairs = _by_pair(misses)
    codes = vertices.find_keys(np.array(pairs["vertex"]))
    return np.bincount(codes, -np.expm1(pairs["miss"].to_numpy()), len(vertices))


def rounded(values: np.ndarray) -> np.ndarray:
    """Sums without their last digits, so that equal ones tie in whatever order they were added."""
    scales = _SCALES.take(np.frexp(values)[1] + 1074)
    return np.rint(values * scales) / scales


def _by_pair(tables: Sequence[pa.Table]) -> pa.Table:
    summed = pa.concat_tables(tables).group_by(["vertex", "other"], use_threads=False).aggregate([("miss", "sum")])
    return summed.select(["vertex", "other", "miss_sum"]).rename_columns(["vertex", "other", "miss"])
