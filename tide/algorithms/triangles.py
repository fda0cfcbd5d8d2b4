"""Triangles. Each is found once, from its corner of least degree, for all the lanes that have its three sides."""

from dataclasses import dataclass, replace

import numpy as np

from tide.analysis.algorithm import Algorithm, Outcome
from tide.api.scores import Scores, run_one
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels import cohesion
from tide.kernels.lanes import rows


def triangles(graph: View) -> Scores:
    """The triangles at each vertex, ignoring direction, parallel edges and self-loops. The summary has their `count`.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 3, 3], "dst": [2, 3, 1, 4], "time": [1, 1, 1, 1]})
    >>> tide.triangles(events.graph(every=1)).to_pandas()["mean"].tolist()
    [1.0, 1.0, 1.0, 0.0]
    """
    return run_one(graph, Triangles())


@dataclass(frozen=True)
class Triangles(Algorithm):
    name = "triangles"
    wanted_rows = "both"

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        counts = count_triangles(bulk.along("both"))
        return Outcome(counts, {"count": counts.sum(axis=0) / 3})


def count_triangles(both: BulkSet) -> np.ndarray:
    """`[vertices, 16]` counts, from rows that have the edges both ways."""
    upward = neighbours(both, np.diff(both.indptr) << 32 | np.arange(len(both)))
    counts = rows(len(both), np.float64, zeroed=True)
    cohesion.count_triangles(upward.indptr, upward.src, upward.mask, counts)
    return counts


def neighbours(both: BulkSet, rank: np.ndarray | None = None) -> BulkSet:
    """Rows that list each other neighbour once, or just those of higher `rank`."""
    indptr, src, mask = np.empty_like(both.indptr), np.empty_like(both.src), np.empty_like(both.mask)
    rank = np.empty(0, np.int64) if rank is None else rank
    cohesion.merge_rows(both.indptr, both.src, both.mask, rank, indptr, src, mask)
    return replace(both, indptr=indptr, src=src, mask=mask[: indptr[-1]], weight=None)
