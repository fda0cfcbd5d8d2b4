"""Connected components, whatever the direction of the edges. They never start warm, since edges leave."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tide.analysis.algorithm import Algorithm, Outcome
from tide.analysis.running import run_one
from tide.analysis.scores import Scores
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels import components as kernels
from tide.kernels.lanes import LANES, rows

_FLOODS = 2


def components(graph: View) -> Scores:
    """Each vertex's probability of being in the largest weakly connected component, the backbone of the graph.

    The summary has `components.count` and the size of that one, `components.giant`. Exact models add a `label`, the
    least id in the vertex's component.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 8], "dst": [2, 3, 9], "time": [1, 1, 1]})
    >>> tide.components(events.graph(tide.Snapshot(), every=1)).to_pandas()["label"].tolist()
    [1, 1, 1, 8, 8]
    """
    return run_one(graph, Components())


@dataclass(frozen=True)
class Components(Algorithm):
    name = "components"
    vertex_columns: ClassVar[tuple[str, ...]] = ("label",)

    def bounds(self, view: View) -> tuple[float, float]:
        return 0.0, 1.0

    def for_blocks(self) -> Algorithm | None:
        from tide.algorithms.block_reach import BlockComponents

        return BlockComponents(**vars(self)) if type(self) is Components else None

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        exact = not bulk.aggregate.sampling.sampled
        return component_outcome(self.roots(bulk), bulk.present, bulk.aggregate.order, labelled=exact)

    def roots(self, bulk: BulkSet) -> np.ndarray:
        """`[vertices, 16]` uint32 vertex numbers, equal just for the members of one component."""
        wet, roots = np.zeros(len(bulk), np.uint16), rows(len(bulk), np.uint32)
        wet[:1] = 0xFFFF
        for _ in range(_FLOODS):
            kernels.flood(bulk.indptr, bulk.src, bulk.mask, wet)
        kernels.find_roots(bulk.indptr, bulk.src, bulk.mask, wet, roots)
        return roots


def component_outcome(roots: np.ndarray, present: np.ndarray, order: np.ndarray, labelled: bool = False) -> Outcome:
    """Who is in the giant, and the measures, from `Components.roots`. `order` sorts as the vertices' ids do."""
    sizes, counts = rows(len(roots), np.uint32, zeroed=True), np.zeros(LANES, np.int64)
    largest, inside = kernels.count_members(roots, present, sizes, counts), rows(len(roots))
    kernels.mark_giant(roots, present, order, sizes, largest, inside)
    columns = {"label": group_names(roots, present, np.argsort(order))} if labelled else {}
    return Outcome(inside, {"count": counts, "giant": largest}, columns)


def group_names(groups: np.ndarray, present: np.ndarray, precedence: np.ndarray) -> np.ndarray:
    """For each vertex and lane, the member of its group that comes first in the list `precedence`."""
    names = np.zeros(groups.shape, np.uint32)
    kernels.name_groups(groups, present, precedence, names)
    return names
