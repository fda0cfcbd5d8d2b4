"""Which of the leaders in one ranked table are missing from the top of others."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.results import head
from tide.trends.places import rows_of, scorers

MISSED = {"window": "dormant", "snapshot": "rising_star"}


def missed(decayed: pa.Table, others: Mapping[str, pa.Table], top: int = 100, *, ascending: bool = False) -> pa.Table:
    """The `top` of one table, with their ranks in `others`, which are named `window` or `snapshot`.

    Tables have `vertex, mean` in rank order, and may be cut to `top` rows or more. The result has `vertex, mean,
    rank`; `window_rank` and `dormant`; and `snapshot_rank` and `rising_star`. Equal scores share a rank, so nobody
    is missed by a tie. A rank is null for a vertex that has no score in that table.
    """
    leaders = leaders_of(decayed, top, ascending)
    return with_misses(leaders, {name: ranks_of(table, leaders, ascending) for name, table in others.items()}, top)


def leaders_of(table: pa.Table, top: int, ascending: bool) -> pa.Table:
    return head(scorers(table, ascending), top)


def ranks_of(table: pa.Table, leaders: pa.Table, ascending: bool) -> pa.ChunkedArray:
    return rows_of(scorers(table, ascending), leaders["vertex"])["rank"]


def with_misses(leaders: pa.Table, ranks: Mapping[str, pa.ChunkedArray], top: int) -> pa.Table:
    for name, rank in ranks.items():
        leaders = leaders.append_column(f"{name}_rank", rank)
        leaders = leaders.append_column(MISSED[name], pc.greater(rank, top).fill_null(True))
    return leaders
