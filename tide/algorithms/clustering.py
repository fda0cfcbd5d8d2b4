"""The local clustering coefficient."""

from dataclasses import dataclass

import numpy as np

from tide.algorithms.triangles import count_triangles, neighbours
from tide.analysis.algorithm import SHARES, Algorithm, Outcome
from tide.api.scores import Scores, run_one
from tide.graph.bulk import BulkSet
from tide.graph.views import View


def clustering(graph: View) -> Scores:
    """The share of the pairs of a vertex's neighbours that are neighbours themselves, whatever the direction.

    The summary has its `average` over the vertices, and the `transitivity`: that share over all pairs of neighbours.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 3, 3], "dst": [2, 3, 1, 4], "time": [1, 1, 1, 1]})
    >>> tide.clustering(events.graph(every=1)).to_pandas()["mean"].round(2).tolist()
    [1.0, 1.0, 0.33, 0.0]
    """
    return run_one(graph, Clustering())


@dataclass(frozen=True)
class Clustering(Algorithm):
    name = "clustering"
    wanted_rows = "both"

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        both = neighbours(bulk.along("both"))
        values, degree = count_triangles(both), both.in_degree()
        pairs = np.multiply(degree, degree - 1, dtype=np.float64)
        pairs /= 2
        transitivity = values.sum(axis=0) / np.maximum(pairs.sum(axis=0), 1)
        values /= np.maximum(pairs, 1, out=pairs)
        average = values.sum(axis=0) / np.maximum(bulk.sizes, 1)
        return Outcome(values, {"average": average, "transitivity": transitivity}, bounds=SHARES)
