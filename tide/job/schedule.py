"""Which times a run with a state reports: the new ones, and the recent ones that have changed."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import Parts
from tide.errors import InputError
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.timeline import Census, reported_times
from tide.graph.views import end_time
from tide.models import Clock
from tide.models.clock import EARLIEST, LATEST
from tide.models.lengths import DAY, Length
from tide.notices import notice
from tide.state.manifest import Manifest
from tide.state.opening import oldest_graph
from tide.state.records import pace_record
from tide.trends.changes import first_needed

_LEAP, _COUNTER_LEAP = 28 * DAY, 1000  # a wrong month, and a digit too many


@dataclass(frozen=True)
class Schedule:
    """`start` and `end` are `--from` and `--to`. `lateness` is a length, or a number of batches."""

    samplings: tuple[Sampling, ...]
    start: int | None
    end: int | None
    lateness: Length | int
    passed: bool = False  # whether the state was beyond `--to`, so that `end` is its own time
    whole_from: int = EARLIEST  # the state may have dropped earlier events, under these models or former ones

    @classmethod
    def of(cls, samplings: list[Sampling], start: Any, end: Any, lateness: Any) -> Schedule:
        clock = samplings[0].clock
        first = None if start is None else clock.parse(start, "--from")
        last = None if end is None else clock.start(clock.batch(clock.parse(end, "--to")))
        if first is not None and last is not None and first > last:
            raise InputError(f"No batch of {clock.every} ends from --from {start} to --to {end}.")
        if lateness is None or str(lateness).rstrip("smindhwo") == "0":
            return cls(tuple(samplings), first, last, 2 if lateness is None else 0)
        length = Length.parse(lateness, "--lateness")
        clock.check(length, "--lateness")
        return cls(tuple(samplings), first, last, length)

    @property
    def clock(self) -> Clock:
        return self.samplings[0].clock

    def horizon(self, floor: int) -> int:
        """The time from which a state that stands at this `floor` has every event."""
        horizons = (sampling.model.horizon(self.clock, self.kept_from(floor)) for sampling in self.samplings)
        return max(self.whole_from, min(horizons))

    def thinned(self, after: Manifest, log: Log) -> Log:
        """What a state stores of a log: all that its graphs need, and all that the changes at their times do.

        Deleted events stay as long as others, so that they are known if they come again.
        """
        first, *others = self.samplings
        oldest = oldest_graph(self.clock, after.floor, after.time)
        return first.forget(log, oldest, self._thinned_before(after), others, deleted_from=EARLIEST)

    def whole_from_after(self, after: Manifest) -> int:
        """The time from which a state has every event, once it has stored the `thinned` log."""
        return max(self.whole_from, self._thinned_before(after)) if _has_dropped(after) else EARLIEST

    def kept_from(self, floor: int) -> int:
        """The time from which graphs can still be made: the start of the batch that ends at `floor`."""
        return self.clock.start(self.clock.batch(floor - 1))

    def from_state(self, before: Manifest) -> Schedule:
        """A state cannot go back, so with an earlier `--to`, as when a scheduler repeats a task, it stays put."""
        whole_from = before.whole_from
        if whole_from is None:  # as in the first format
            whole_from = self.horizon(before.floor) if _has_dropped(before) else EARLIEST
        if self.end is None or self.end >= before.time:
            return replace(self, whole_from=whole_from)
        show = self.clock.show
        notice(
            f"The state is past --to {show(self.end)}, and stays at {show(before.time)}. "
            "To report earlier times again, run without --state."
        )
        return replace(self, end=before.time, passed=True, whole_from=whole_from)

    def stands_still(self, before: Manifest, present: int) -> bool:
        """Whether a run that reads nothing new has nothing to report."""
        if self.passed:
            return True
        if before.due < present and before.due != LATEST:
            return False
        return before.newest < before.time if self.end is None else self.end <= before.reached

    def moved(self, before: Manifest, logs: Parts[Log], census: Census) -> tuple[Manifest, int, int]:
        """The manifest with its clock moved on, the first time that has changed, and how many new events are late."""
        clock, started = self.clock, bool(before.partitions)
        _, time = end_time(self.samplings[0], census, self.end, before.time)
        if started and self.end is not None:
            self._refuse_leap(before, census, self.end)
        back = self.lateness
        floor = clock.start(clock.batch(time) - back) if isinstance(back, int) else clock.before(time, back)
        floor = max(before.floor, clock.start(clock.batch(floor - 1) + 1))
        tail = census.batches >= clock.batch(floor - 1)
        after = replace(
            before,
            time=time,
            floor=floor,
            reached=before.reached if self.end is None or self.passed else time,
            newest=census.newest,
            pace=pace_record(census.pace),
            due=min(logs.map(partial(_first_from, census.now)).collect()) if census.waiting else LATEST,
            tail=np.column_stack([census.batches[tail], census.counts[tail]]).tolist(),
        )
        if not started:
            return after, EARLIEST, 0
        batches, counts = self._arrivals(before, census)
        changed = [clock.batch(before.time), *batches[counts != 0][:1].tolist()]
        if census.newest > before.newest:  # batches that were open are complete now, or have grown
            changed.append(clock.batch(before.newest))
        if before.due < before.time and before.reached < before.time <= after.reached:
            changed.append(clock.batch(before.due))
        late = int(counts[batches < clock.batch(min(before.newest, before.time))].clip(0).sum())
        first = max(before.floor, clock.start(min(changed) + 1))
        return replace(after, late=before.late + late), first, late

    def waiting(self, sampling: Sampling, after: Manifest, present: int) -> Sampling:
        """The sampling in which the events that are dated in the future wait, unless a `--to` has reached them."""
        return sampling if after.due == LATEST else replace(sampling, before=max(present, after.reached))

    def times(self, sampling: Sampling, logs: Parts[Log], census: Census, first: int, after: Manifest) -> list[int]:
        """One model's times from `first` on. One that was published before is published again, or it would be stale."""
        first = max(first, EARLIEST if self.start is None else self.start)
        if first > after.time:
            return []
        times = reported_times(logs, census, sampling, None if first == EARLIEST else first, after.time)
        return sorted({*times, *(time for time in after.reported.get(sampling.model.label, []) if time >= first)})

    def too_late(self, before: Manifest, census: Census, arrived: Parts[pa.Table]) -> tuple[int, int] | None:
        """The first and the last of the times that lack some of the `arrived` rows and are not published again."""
        batches, counts = self._arrivals(before, census)
        clock, last = self.clock, self.kept_from(before.floor)
        if not (counts[batches < clock.batch(last)] > 0).any():
            return None
        earliest = min(arrived.filter(len).map(lambda table: pc.min(table["time"]).as_py()).collect(), default=last)
        return (clock.start(clock.batch(earliest) + 1), last) if earliest < last else None

    def _thinned_before(self, after: Manifest) -> int:
        clock = self.clock
        oldest = oldest_graph(clock, after.floor, after.time)
        return min(first_needed(clock, oldest), *(each.model.horizon(clock, oldest) for each in self.samplings))

    def _arrivals(self, before: Manifest, census: Census) -> tuple[np.ndarray, np.ndarray]:
        """Batches, and how many events each has gained. All that are older than the tail count as one."""
        oldest = self.clock.batch(before.floor - 1) - 1
        tail = np.array(before.tail, np.int64).reshape(-1, 2)
        every = np.concatenate([census.batches.clip(oldest), tail[:, 0], [oldest]])
        batches, where = np.unique(every, return_inverse=True)
        gains = np.concatenate([census.counts, -tail[:, 1], [tail[:, 1].sum() - before.held]])
        return batches, np.bincount(where, gains).astype(np.int64)

    def _refuse_leap(self, before: Manifest, census: Census, end: int) -> None:
        """A mistyped `--to` would age everything away, and a state cannot go back."""
        clock, known = self.clock, max(before.time, census.newest)
        batches = clock.batch(end) - clock.batch(known)
        if batches >= census.pace.far and (end - known >= _LEAP if clock.calendar else batches >= _COUNTER_LEAP):
            raise InputError(
                f"--to {clock.show(end)} is {batches:,} batches beyond {clock.show(known)}, the last that this state "
                "and its input know of, and a state cannot go back. Check it, or leave it out to follow the events."
            )


def _has_dropped(manifest: Manifest) -> bool:
    return any(part["forgotten"] for part in manifest.partitions)


def _first_from(time: int, log: Log) -> int:
    later = (piece.time[piece.time.searchsorted(time) :] for piece in log.counted)
    return min((int(times[0]) for times in later if len(times)), default=LATEST)
