"""Rank uncertainty: how often each vertex is among a sample's best."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from tide.algorithms.wrapper import Wrapper, view_and_algorithm
from tide.analysis.algorithm import Outcome
from tide.analysis.running import run_one
from tide.analysis.scores import Scores
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels.lanes import rows


def top_probability(graph: View | Scores, algorithm: Any = None, *, k: int = 10) -> Scores:
    """Each vertex's probability of being in a sample's top k by an algorithm. Ties share the last places evenly.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b", "b"], "dst": ["x", "y", "x", "y"], "time": [1, 1, 1, 1]})
    >>> tide.top_probability(events.graph(every=1), tide.degree, k=1).to_pandas()["mean"].tolist()
    [0.5, 0.5, 0.0, 0.0]
    """
    view, inner = view_and_algorithm(graph, algorithm)
    return run_one(view, TopProbability(inner, k))


@dataclass(frozen=True)
class TopProbability(Wrapper):
    name = "top_probability"

    def bounds(self, view: View) -> tuple[float, float]:
        return 0.0, 1.0

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        inner, shares = self.of.run(bulk, warm), rows(len(bulk), np.float64, zeroed=True)
        if inner.values is None:
            raise self.unsuited()
        for lane in range(bulk.aggregate.lanes):
            scores = inner.values[:, lane] * (1 if self.of.ascending else -1)
            here = np.flatnonzero((bulk.present & (1 << lane) != 0) & ~np.isnan(scores))
            scores, places = scores[here], min(self.k, len(here))
            if places:
                last = np.partition(scores, places - 1)[places - 1]
                better, tied = here[scores < last], here[scores == last]
                shares[better, lane], shares[tied, lane] = 1, (places - len(better)) / len(tied)
        return Outcome(shares, inner.measures, warm=inner.warm)
