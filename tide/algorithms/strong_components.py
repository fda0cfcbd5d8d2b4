"""Strong components. That of the busiest vertex is found in all lanes at once, and SciPy splits what is left."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from tide.algorithms.components import Components
from tide.analysis.running import run_one
from tide.analysis.scores import Scores
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels.lanes import rows
from tide.kernels.search import reach


def strong_components(graph: View) -> Scores:
    """Like `components`, for the sets of vertices that all reach each other along the direction of the edges.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 3], "dst": [2, 3, 2], "time": [1, 1, 1]})
    >>> tide.strong_components(events.graph(every=1)).to_pandas()[["vertex", "mean"]].values.tolist()
    [[2.0, 1.0], [3.0, 1.0], [1.0, 0.0]]
    """
    return run_one(graph, StrongComponents())


@dataclass(frozen=True)
class StrongComponents(Components):
    name = "strong_components"

    def roots(self, bulk: BulkSet) -> np.ndarray:
        from scipy.sparse.csgraph import connected_components

        if not (bulk.aggregate.traits.directed and len(bulk)):
            return super().roots(bulk)
        back, start = bulk.along("out"), np.zeros(len(bulk), np.uint16)
        hub = np.argmax(np.minimum(np.diff(bulk.indptr), np.diff(back.indptr)))
        start[hub] = bulk.present[hub]
        core = reach(bulk.indptr, bulk.src, bulk.mask, start) & reach(back.indptr, back.src, back.mask, start)
        roots = rows(len(bulk), np.uint32)
        roots[:] = np.arange(len(bulk))[:, None]
        rest = _between(bulk, bulk.present & ~core).simple()  # SciPy's search may not end on parallel edges
        for lane in range(bulk.aggregate.lanes):
            roots[core & (1 << lane) != 0, lane] = hub
            vertices, matrix = rest.lane(lane)
            count, labels = connected_components(matrix, connection="strong")
            members = np.empty(count, np.uint32)
            members[labels] = vertices
            roots[vertices, lane] = members[labels]
        return roots


def _between(bulk: BulkSet, wanted: np.ndarray) -> BulkSet:
    """Just the edges among the `wanted` lanes of the vertices, and the vertices that have any."""
    src, dst = bulk.src[: len(bulk.mask)], bulk.dst
    mask = bulk.mask & wanted[src] & wanted[dst]
    edges, present = np.flatnonzero(mask), np.zeros_like(wanted)
    for end in (src, dst):
        np.bitwise_or.at(present, end[edges], mask[edges])
    indptr = edges.searchsorted(bulk.indptr)
    return replace(bulk, indptr=indptr, src=src[edges], mask=mask[edges], weight=None, present=present)
