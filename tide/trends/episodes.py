"""A change is listed at each time while it lasts. Those rows together are one episode."""

import numpy as np
import pyarrow as pa

from tide.models import Clock


def episodes(changes: pa.Table, clock: Clock) -> pa.Table:
    """The first row of each episode in a table of changes, with `until`, the last time at which it is listed.

    A row continues an episode of its vertex if no batch lies between that and its own batches.
    """
    columns = [changes[name].to_pylist() for name in ("vertex", "change", "batches")]
    times = changes["time"].cast(pa.int64()).to_pylist()
    until: dict[int, int] = {}  # by first row
    latest: dict[tuple[int | str, str], int] = {}
    for row, (time, vertex, change, batches) in enumerate(zip(times, *columns, strict=True)):
        first = latest.get((vertex, change))
        if first is None or clock.batch(until[first]) < clock.batch(time) - batches:
            first = latest[vertex, change] = row
        until[first] = time
    firsts = changes.take(np.array(list(until), np.int64))
    return firsts.append_column("until", pa.array(until.values(), pa.int64()).cast(clock.type))


def largest(changes: pa.Table, count: int) -> pa.Table:
    """The rows that are furthest from what was expected, in events a batch. They keep their order."""
    observed, expected, batches = (changes[name].to_numpy() for name in ("observed", "expected", "batches"))
    return changes.take(np.sort(np.argsort(-np.abs(observed - expected) / batches, kind="stable")[:count]))
