"""A bulk set as an undirected graph, in an order that depends on neither the engine nor the other times of a frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tide.graph.bulk import BulkSet


@dataclass(frozen=True, eq=False)
class Pairs:
    """Edges sorted by their `low` end, their `high` end and their weight, so that sums of weights round alike."""

    low: np.ndarray
    high: np.ndarray
    mask: np.ndarray
    weight: np.ndarray | None

    @classmethod
    def of(cls, bulk: BulkSet, places: np.ndarray) -> Pairs:
        """Each event once, with vertex v renumbered as `places[v]`."""
        src, dst = places[bulk.src[: len(bulk.mask)]], places[bulk.dst]
        once = np.flatnonzero(src <= dst) if bulk.direction == "both" else np.arange(len(src))
        low, high = np.minimum(src, dst), np.maximum(src, dst)
        keys = low[once].astype(np.int64) << 32 | high[once]
        order = once[np.argsort(keys) if bulk.weight is None else np.lexsort((bulk.weight[once], keys))]
        return cls(low[order], high[order], bulk.mask[order], None if bulk.weight is None else bulk.weight[order])

    def merged(self, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ends of each pair of vertices and its total, from an amount for each edge. A total of 0 is left out."""
        edges = np.flatnonzero(amounts)
        low, high = self.low[edges], self.high[edges]
        first = np.ones(len(edges), bool)
        first[1:] = (low[1:] != low[:-1]) | (high[1:] != high[:-1])
        return low[first], high[first], np.bincount(np.cumsum(first) - 1, amounts[edges])

    def weighed(self, times: np.ndarray) -> np.ndarray:
        """Each edge's weight, so many times."""
        return times if self.weight is None else times * self.weight
