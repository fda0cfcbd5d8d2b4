"""Events that are dated only by their day, month or year, and so may have happened at any time in it.

Such an event is stored at the start of its period. It must not count for a label later in that period, which it may
have come after. The times themselves show this, since a table's types and a state do not keep how they were written.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from tide.models import Clock
from tide.point_in_time.past import Past

_LEAST_DATES = 3  # fewer dates may all be the first of a month by chance
_GLANCE = 64  # times, which are enough to rule out most streams


def dating_period(past: Past) -> Clock | None:
    """The clock of the longest period at whose start every event is dated, or None if events have times of day."""
    if not past.clock.calendar:
        return None
    days = [Clock.of("1d", zone) for zone in dict.fromkeys([past.clock.timezone, "UTC"])]
    if past.tables is not None:
        parts = [_dates(days, (chunk.to_numpy() for table in past.tables for chunk in table["time"].chunks))]
    else:
        parts = past.survey[0].map(lambda log: _dates(days, (piece.time for piece in log.counted))).collect()
    if any(part is None for part in parts):
        return None
    dates = np.unique(np.concatenate([np.empty(0, np.int64), *(part for part in parts if part is not None)]))
    lengths = ("1y", "1mo", "1d") if len(dates) >= _LEAST_DATES else ("1d",) if len(dates) else ()
    periods = (Clock.of(length, day.timezone) for length in lengths for day in days)
    return next(filter(partial(_are_starts, dates), periods), None)


def period_starts(times: np.ndarray, period: Clock) -> np.ndarray:
    """The start of the period that holds each of the times, which may be in any order."""
    distinct, where = np.unique(times, return_inverse=True)
    firsts, batches = period.runs(distinct)
    return np.repeat(period.starts(batches), np.diff(firsts))[where]


def _dates(days: Sequence[Clock], columns: Iterable[np.ndarray]) -> np.ndarray | None:
    """The distinct times in some columns, or None as soon as one is seen to have times of day."""
    found = [np.empty(0, np.int64)]
    for times in columns:
        glance = times[:: 1 + len(times) // _GLANCE]
        if not any(_are_starts(glance, day) for day in days):
            return None
        found.append(np.unique(times))
    return np.unique(np.concatenate(found))


def _are_starts(times: np.ndarray, period: Clock) -> bool:
    return bool((period_starts(times, period) == times).all())
