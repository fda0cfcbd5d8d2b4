"""Rank uncertainty: how often each vertex is among a sample's best."""

from dataclasses import dataclass

import numpy as np

from tide.analysis.algorithm import SHARES, Outcome
from tide.analysis.wrapper import Wrapper
from tide.graph.bulk import BulkSet
from tide.kernels.lanes import rows


@dataclass(frozen=True)
class TopProbability(Wrapper):
    name = "top_probability"

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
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
        return Outcome(shares, inner.measures, bounds=SHARES, warm=inner.warm)
