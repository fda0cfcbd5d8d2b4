"""Estimates, as the ranked table that users get."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tide.graph.attributes import Attributes
from tide.results.estimates import Estimates


@dataclass(frozen=True, eq=False)
class Roster:
    """The vertices that rows are about: their numbers in the aggregate graph and their ids, in the order of the ids."""

    numbers: np.ndarray
    ids: pa.Array

    def where(self, wanted: np.ndarray) -> Roster:
        """Just the vertices flagged in `wanted`, which is by number."""
        rows = np.flatnonzero(wanted[self.numbers])
        return Roster(self.numbers[rows], self.ids.take(rows))


def ranked_table(
    estimates: Estimates, roster: Roster, ascending: bool, keep: int | None, attributes: Attributes | None
) -> pa.Table:
    """`vertex, mean, stderr, low, high, rank` and any further columns, best first and then by vertex."""
    mean = estimates.mean[roster.numbers]
    order = _stable_order(mean if ascending else -mean)[:keep]
    rows = roster.numbers[order]
    columns = {"vertex": roster.ids.take(order), "mean": mean[order]}
    for name in ("stderr", "low", "high"):
        values = getattr(estimates, name)
        columns[name] = columns["mean"] if values is estimates.mean else values[rows]
    columns["rank"] = np.arange(1, len(rows) + 1)
    table = pa.table(columns | {name: column.take(rows) for name, column in estimates.columns.items()})
    return attributes.joined(table) if attributes else table


def _stable_order(values: np.ndarray) -> np.ndarray:
    """A stable argsort with NaN last, from two of NumPy's vectorised sorts, which are unstable but far faster."""
    if (missing := np.isnan(values)).any():
        known = np.flatnonzero(~missing)
        return np.concatenate([known[_stable_order(values[known])], np.flatnonzero(missing)])
    order = np.argsort(values)
    ordered = values[order]
    order[1:] |= np.cumsum(ordered[1:] != ordered[:-1]) << 32
    order.sort()
    return order & 0xFFFFFFFF
