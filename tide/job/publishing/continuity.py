"""Whether a run has the history that the published times were built on.

Each time's summary says how many events came before it. Where the run's input has fewer, it lacks some. That matters
only as far back as a sample can still hold an event, and a row here and there is taken for a correction.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from tide.errors import InputError
from tide.graph.views import View
from tide.job.publishing.published import Published
from tide.models.clock import EARLIEST, LATEST
from tide.trends.changes import first_needed

_CORRECTED = 100  # a correction removes one event, or at most one in so many


@dataclass(frozen=True)
class Continuation:
    """How a run fits among the published times.

    It lacks `uncounted` events that are too old to matter. It must publish the `overtaken` times again although its
    graphs stand still there, and the `unfounded` ones, after its own last, rest on events that have been removed.
    It may lack events before the time `whole_from`.
    """

    uncounted: int = 0
    overtaken: tuple[int, ...] = ()
    unfounded: tuple[int, ...] = ()
    whole_from: int = EARLIEST

    def fitted(self, view: View) -> View:
        """The view with the overtaken times, and counting on from the events that it lacks."""
        missing, logs = self.uncounted, view.logs
        if missing:
            logs = logs.map(lambda log: replace(log, forgotten=log.forgotten + missing * log.counts_deletions))
        return replace(view, logs=logs, moments=tuple(sorted({*view.moments, *self.overtaken})))


def continuation(
    folder: Published, views: Sequence[View], *, carries_on: bool, whole: bool, asked: bool
) -> Continuation:
    """Refuse views that lack history, unless replacing it has been `asked` for.

    If they are a state's, it `carries_on` from what is published even where it replaces nothing. If they are `whole`,
    they go up to the end of their input, so they also speak of the times after that.
    """
    paths, own = folder.times(), sorted({time for view in views for time in view.moments})
    published = np.array(list(paths), np.int64)
    if not len(published):
        return Continuation()
    stateless, reach = not (carries_on or folder.state), _reach(views, own[0])
    if stateless and own[-1] < published[0]:
        if whole and not asked:
            _refuse_missed_history(folder, views, own[-1], int(published[0]))
        return Continuation()
    follows = stateless and published[-1] < own[0]
    overtaken = tuple(time for time in paths if own[0] < time < own[-1] and time not in set(own))

    # The first of these times is the last that is out of reach, so what it lacks is of no account.
    start = int(published.searchsorted(reach, "right"))
    if follows and _first_batch_start(views[0]) <= reach:
        # The summaries cannot say on which side of `reach` events are missing, and the input does go back that far.
        start = int(published.searchsorted(reach, "left")) + 1
    times = published[max(0, start - 1) : None if whole else published.searchsorted(own[-1], "right")]
    if not len(times):
        return Continuation()
    before, now = _published_counts(folder, paths, times.tolist(), views[0]), _counts(views[0], times)
    lacking = np.maximum.accumulate((before - now).clip(0))  # late events make earlier times seem to have gained
    uncounted = int(lacking[0]) if start else 0
    lost, had = np.diff(lacking, prepend=uncounted), np.diff(before, prepend=before[0] if start else 0).clip(0)

    later = times > own[-1]
    unfounded = tuple(times[later].tolist()) if lost[later].any() else ()
    if not asked and (not _is_correction(lost, had) or (unfounded and folder.state)):
        raise _refusal(folder, views, own, times, lost, follows)
    unfounded = () if folder.state else unfounded
    if uncounted <= 1 or asked:
        return Continuation(0, overtaken, unfounded)
    if follows:  # its times are all new, so there are no better changes of theirs to keep
        return Continuation(uncounted)
    return Continuation(uncounted, overtaken, unfounded, _whole_from(folder, paths, views[0], int(times[0]), uncounted))


def _refuse_missed_history(folder: Published, views: Sequence[View], last: int, first_published: int) -> None:
    """Refuse a run that ends at `last`, before the published times, if its events still count at the first of them.

    Those times may have been computed without the events, and the run would leave them as they are.
    """
    if _reach(views, first_published) <= views[0].census.newest:
        show = views[0].clock.show
        raise InputError(
            f"This input has events that still count at {show(first_published)}, where the times in {folder.root} "
            "begin, but it lacks the events of those times. Give all the input in one run, or give --out another "
            f"folder. If those times were computed with these events, give --to {show(last)}."
        )


def _first_batch_start(view: View) -> int:
    return view.clock.start(int(view.census.batches[0])) if len(view.census.batches) else LATEST


def _whole_from(folder: Published, paths: dict[int, str], view: View, time: int, uncounted: int) -> int:
    """The time from which a view has every event, given that it lacks `uncounted` before the published `time`."""
    earliest = first_needed(view.clock, view.moments[0])
    times = [other for other in paths if other <= time]
    times = times[max(0, bisect_right(times, earliest) - 1) :]
    lacking = _published_counts(folder, paths, times, view) - _counts(view, np.array(times))
    return times[int(np.argmax(lacking >= uncounted))]


def _published_counts(folder: Published, paths: dict[int, str], times: list[int], view: View) -> np.ndarray:
    """How many events came before each of some published times, by their summaries."""
    rows = folder.summaries([paths[time] for time in times], view.engine)
    counts = {row["time"]: int(row["mean"]) for row in rows.filter(pc.field("measure") == "events").to_pylist()}
    return np.array([counts[time] for time in times])


def _counts(view: View, times: np.ndarray) -> np.ndarray:
    return sum(view.logs.map(lambda log: log.count_before(times)).collect(), np.zeros(len(times), np.int64))


def _reach(views: Sequence[View], time: int) -> int:
    return min(view.sampling.reach(time) for view in views)


def _is_correction(lost: np.ndarray, had: np.ndarray) -> bool:
    """Whether so few of the events between the published times are gone, and not the very first, that they were
    taken out row by row. Deleting a file takes a stretch of time."""
    if not lost.any():
        return True
    first = int(np.argmax((had > 0) | (lost > 0)))
    few = (lost <= np.maximum(1, had // _CORRECTED)).all() and lost.sum() <= max(1, had.sum() // _CORRECTED)
    return bool(few and lost[first] <= min(1, had[first] - 1))


def _refusal(
    folder: Published, views: Sequence[View], own: list[int], times: np.ndarray, lost: np.ndarray, follows: bool
) -> InputError:
    show, short = views[0].clock.show, times[lost > 0].tolist()
    ways = []
    if short[0] > own[-1]:
        ways.append(f"To leave the later times as they are, give --to {show(own[-1])}.")
    else:
        ways.append("Put the missing input back, or give --out another folder.")
        if safe := [time for time in own if _reach(views, time) >= short[-1]]:
            ways.append(f"The input is enough for the times from --from {show(safe[0])}.")
    if follows:
        ways.append("To give a job one file at a time, run it with --state from the first file on.")
    batches = f"the batches that end from {show(short[0])} to {show(short[-1])}"
    return InputError(
        f"The times in {folder.root} were built on {int(lost.sum()):,} events that this input lacks, in "
        f"{batches if len(short) > 1 else f'the batch that ends at {show(short[0])}'}. {' '.join(ways)} "
        "If those events were taken out on purpose, add --replace-history."
    )
