"""What a digest keeps of a long past. Thinning after every run leaves the same as thinning once."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from tide.models import Clock
from tide.report.records import LISTED, OLDER_TIMES, RANKED_TIMES, Change, Moment

_CHANGES_A_TIME = 12  # of each kind, at each of the newest times
_GREATEST_CHANGES = 300  # of the whole past


def kept_times(times: list[int], clock: Clock) -> list[int]:
    """The newest times, and of the rest the last in every 2, 4, 8... batches, so that they span the whole past."""
    older = {clock.batch(time): time for time in times[:-RANKED_TIMES]}
    while len(older) > OLDER_TIMES:
        older = {batch // 2: time for batch, time in older.items()}
    return [*older.values(), *times[-RANKED_TIMES:]]


def kept_moments(moments: Iterable[Moment], clock: Clock, main: str | None) -> list[Moment]:
    """The last one given of each kept time. Older ones have just the leaders by the `main` algorithm."""
    by_time = {moment.time: moment for moment in moments}
    kept = [by_time[time] for time in kept_times(sorted(by_time), clock)]
    return [_leaders_only(moment, main) for moment in kept[:-RANKED_TIMES]] + kept[-RANKED_TIMES:]


def kept_changes(changes: Iterable[Change], times: Sequence[int]) -> list[Change]:
    """The greatest changes of the whole past, and of each of the newest `times`. They come greatest first."""
    recent = times[-RANKED_TIMES] if len(times) >= RANKED_TIMES else -math.inf
    seen: Counter[tuple[int, str]] = Counter()
    kept = []
    for place, change in enumerate(sorted(changes, key=lambda change: (-size_of(change), change))):
        seen[change.time, change.change] += 1
        if place < _GREATEST_CHANGES or (change.time >= recent and seen[change.time, change.change] <= _CHANGES_A_TIME):
            kept.append(change)
    return kept


def size_of(change: Change) -> float:
    """How far the count in a batch is from what was expected, as a Poisson deviance. It grows with the counts, so
    that a thousand events for a hundred outweigh twenty for one."""
    observed, expected = change.observed, max(change.expected, 0.5)
    deviance = (observed * math.log(observed / expected) if observed > 0 else 0) - observed + expected
    return max(0, deviance) / change.batches


def _leaders_only(moment: Moment, main: str | None) -> Moment:
    rankings = {name: dict(islice(found.items(), LISTED)) for name, found in moment.rankings.items() if name == main}
    return replace(moment, rankings=rankings, errors=moment.errors and moment.errors[:LISTED], backings={})
