"""Core numbers, by peeling all lanes together."""

from dataclasses import dataclass

import numpy as np

from tide.algorithms.triangles import neighbours
from tide.analysis.algorithm import Algorithm, Outcome
from tide.api.scores import Scores, run_one
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels.cohesion import peel
from tide.kernels.lanes import rows


def core(graph: View) -> Scores:
    """The greatest k for which a vertex is in a subgraph where all have k neighbours, whatever the direction.

    The summary has the greatest of them as `core.max`.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 3, 3], "dst": [2, 3, 1, 4], "time": [1, 1, 1, 1]})
    >>> tide.core(events.graph(every=1)).to_pandas()["mean"].tolist()
    [2.0, 2.0, 2.0, 1.0]
    """
    return run_one(graph, Core())


@dataclass(frozen=True)
class Core(Algorithm):
    name = "core"
    wanted_rows = "both"

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        both, cores = neighbours(bulk.along("both")), rows(len(bulk), zeroed=True)
        peel(both.indptr, both.src, both.mask, bulk.present.copy(), both.in_degree(), cores)
        return Outcome(cores, {"max": cores.max(axis=0, initial=0)})
