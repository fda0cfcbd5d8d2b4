"""Places in a ranked table that are fair to ties: `rank` parts equal scores by id, which means nothing."""

from __future__ import annotations

from numbers import Integral

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError


def scorers(table: pa.Table, ascending: bool) -> pa.Table:
    """`vertex, mean, rank` of the rows that have a score, where `rank` is 1 more than the number that score better.

    A score of 0 is what an absent vertex has, so it earns no place, unless the least score is the best.
    """
    mean = table["mean"].to_numpy()
    rows = np.flatnonzero(np.isfinite(mean) & (ascending | (mean != 0)))
    mean = mean[rows]
    keys = mean if ascending else -mean
    return pa.table({"vertex": table["vertex"].take(rows), "mean": mean, "rank": keys.searchsorted(keys) + 1})


def rows_of(table: pa.Table, vertices: pa.ChunkedArray) -> pa.Table:
    """The table's row for each of the vertices, with nulls where it has none."""
    return table.take(pc.index_in(vertices, table["vertex"].combine_chunks()))


def require_count(value: object, what: str, least: int = 1) -> None:
    if not (isinstance(value, Integral) and least <= int(value) < 1 << 62):
        raise InputError(f"{what} must be a whole number from {least} up, not {value!r}.")
