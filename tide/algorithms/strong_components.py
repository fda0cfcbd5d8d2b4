"""Strong components. That of the busiest vertex is found in all lanes at once, and SciPy splits what is left."""

from dataclasses import dataclass

import numpy as np

from tide.algorithms.components import component_outcome, weak_roots
from tide.analysis.algorithm import Algorithm, Outcome
from tide.api.scores import Scores, run_one
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels.components import root_at, trim
from tide.kernels.lanes import rows
from tide.kernels.layout import spans
from tide.kernels.search import reach

_TRIMS = 3


def strong_components(graph: View) -> Scores:
    """Like `components`, for the sets of vertices that all reach each other along the direction of the edges.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 3], "dst": [2, 3, 2], "time": [1, 1, 1]})
    >>> tide.strong_components(events.graph(every=1)).to_pandas()[["vertex", "mean"]].values.tolist()
    [[2.0, 1.0], [3.0, 1.0], [1.0, 0.0]]
    """
    return run_one(graph, StrongComponents())


@dataclass(frozen=True)
class StrongComponents(Algorithm):
    name = "strong_components"
    forms_groups = True

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        return component_outcome(bulk, self._roots(bulk))

    def _roots(self, bulk: BulkSet) -> np.ndarray:
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import connected_components

        if not (bulk.aggregate.traits.directed and len(bulk)):
            return weak_roots(bulk)
        back, start = bulk.along("out"), np.zeros(len(bulk), np.uint16)
        hub = np.argmax(np.minimum(np.diff(bulk.indptr), np.diff(back.indptr)))
        start[hub] = bulk.present[hub]
        core = reach(bulk.indptr, bulk.src, bulk.mask, start) & reach(back.indptr, back.src, back.mask, start)
        roots, alive = rows(len(bulk), np.uint32), bulk.present & ~core
        root_at(hub, core, roots)
        for _ in range(_TRIMS):
            trim(bulk.indptr, bulk.src, bulk.mask, alive)
        vertices, src, dst, mask = _among(bulk, alive)
        for lane in range(bulk.aggregate.lanes):
            if len(edges := np.flatnonzero(mask & (1 << lane))):
                matrix = csr_array((np.ones(len(edges)), (src[edges], dst[edges])), shape=(len(vertices),) * 2)
                count, labels = connected_components(matrix, connection="strong")
                members, here = np.empty(count, np.uint32), alive[vertices] & (1 << lane) != 0
                members[labels] = vertices
                roots[vertices[here], lane] = members[labels[here]]
        return roots


def _among(bulk: BulkSet, alive: np.ndarray) -> tuple[np.ndarray, ...]:
    """The vertices that are alive in some lane, and the edges among them: their places in that list, and masks."""
    vertices, places = np.flatnonzero(alive), np.cumsum(alive != 0, dtype=np.int32) - 1
    starts = bulk.indptr[vertices]
    sizes = bulk.indptr[vertices + 1] - starts
    edges = spans(starts, sizes)
    src, dst = bulk.src[edges], np.repeat(vertices, sizes)
    return vertices, places[src], places[dst], bulk.mask[edges] & alive[src] & alive[dst]
