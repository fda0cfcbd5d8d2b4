"""Personalised PageRank. Any jump gives the same scores once they are scaled to sum to 1, so here it is fixed."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tide.algorithms.pagerank import PageRank
from tide.analysis.algorithm import Outcome
from tide.graph.bulk import BulkSet
from tide.kernels.sweep import Vertex


class PersonalPageRank(PageRank):
    """It starts cold, so that a vertex which the sources no longer reach scores exactly 0."""

    warm = False

    def initial(self, vertex: Vertex) -> float:
        return vertex.value

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        return vertex.value + total

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        return replace(super().run(bulk, None), warm=None)
