"""What a digest says: who leads, who has surged or gone quiet, and whom other models miss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from tide.events.values.ids import TEXT
from tide.models import Clock
from tide.report.digest import Digest
from tide.report.records import Change, Counting, Moment, Ranking, Row
from tide.report.retention import size_of
from tide.report.wording import number
from tide.trends.missed import missed

NOTABLE = 25  # the top that models are compared on
_MAIN_EVENTS = 12
_ONSET = 0.2  # a change has set in once it has this share of its greatest size
_TOLERANCE = 1e-4  # iterations stop within this share of a score, so a smaller gap says nothing


class Lead(NamedTuple):
    """The `vertices` who cannot be told from the first, at every time from `first` to `last`."""

    vertices: list[str]
    first: int
    last: int


class Missed(NamedTuple):
    """A vertex's place under the main model, and under another, where it may not be listed."""

    vertex: str
    place: int
    other: int | None


class Miss(NamedTuple):
    """Those of the main model's `top` that are not in another's, which lists `depth` vertices."""

    model: str
    counting: Counting
    top: int
    depth: int
    vertices: list[Missed]


def places(means: Sequence[float], errors: Sequence[float]) -> list[int]:
    """The place of each of some scores, which come best first. Those that cannot be told from the first of their
    group share its place: their intervals overlap, or they are the same in the figures that the page shows.

    >>> places([9, 9, 7, 6.9, 5.002, 5.001], [0, 0, 0.2, 0.2, 0, 0])
    [1, 1, 3, 3, 5, 5]
    """
    found, first, figures = [], 0, list(map(number, means))
    for row, (mean, error) in enumerate(zip(means, errors, strict=True)):
        overlap = abs(mean - means[first]) <= error + errors[first] + _TOLERANCE * abs(mean)
        if not (overlap or figures[row] == figures[row - 1]):
            first = row
        found.append(first + 1)
    return found


@dataclass(frozen=True)
class Findings:
    digest: Digest

    @cached_property
    def ranked(self) -> list[Moment]:
        """The times at which the main algorithm's ranking is known."""
        return [moment for moment in self.digest.moments if self.digest.algorithm in moment.rankings]

    @cached_property
    def now(self) -> Moment:
        """The time of the headline."""
        moments = self.digest.moments
        return next((moment for moment in moments if moment.time >= self.digest.front.time), moments[-1])

    @property
    def open(self) -> Moment | None:
        """The batch after the headline's, if it is incomplete."""
        newest = self.digest.moments[-1]
        return None if newest.complete or newest.time <= self.digest.front.time else newest

    @cached_property
    def earlier(self) -> Moment | None:
        """The complete batch that scores are compared with."""
        clock, time = self.digest.clock, self.digest.front.time
        before = [moment for moment in self.ranked if moment.complete and moment.time < time]
        wanted = clock.start(clock.batch(time) - self.digest.look_back)
        return [*before[:1], *(moment for moment in before if moment.time <= wanted)][-1] if before else None

    @cached_property
    def leaders(self) -> list[str]:
        return list(self.digest.front.rankings.get(self.digest.model, ()))

    def standing(self, moment: Moment) -> dict[str, int]:
        """The places by the main algorithm at one time."""
        ranking = moment.rankings.get(self.digest.algorithm or "", {})
        errors = moment.errors if moment.errors and len(moment.errors) == len(ranking) else [0] * len(ranking)
        return dict(zip(ranking, places(list(ranking.values()), errors), strict=True))

    def places_of(self, rows: Sequence[Row]) -> list[int]:
        """Rounded as the figures of a moment are, so that a table agrees with the `standing` at its time."""
        return places([float(f"{row.mean:.7g}") for row in rows], [float(f"{row.error:.3g}") for row in rows])

    @cached_property
    def leads(self) -> list[Lead]:
        """Who led when, over the complete batches whose simulation errors are known."""
        known = [moment for moment in self.ranked if moment.complete and moment.errors is not None]
        firsts = [(sorted(v for v, place in self.standing(m).items() if place == 1), m.time) for m in known]
        runs = ((vertices, [time for _, time in run]) for vertices, run in groupby(firsts, lambda first: first[0]))
        return [Lead(vertices, times[0], times[-1]) for vertices, times in runs if vertices]

    def longest_leads(self, most: int) -> list[Lead]:
        """In order of time."""
        longest = sorted(self.leads, key=lambda lead: (lead.last - lead.first, lead.last))[-most:]
        return sorted(longest, key=lambda lead: lead.first)

    def changes_now(self, kind: str) -> list[Change]:
        """The surges or the lulls in the last complete batch, greatest first."""
        tested = self.digest.front.tested
        return [change for change in self.digest.changes if (change.time, change.change) == (tested, kind)]

    def last_change(self, kind: str) -> Change | None:
        """The last of its kind to set in."""
        changes = (change for change in self.events if change.change == kind)
        return max(changes, key=lambda change: change.time, default=None)

    @cached_property
    def events(self) -> list[Change]:
        """A change is listed again while it lasts. Here each stands once, as it was when it set in, greatest first."""
        clock, runs = self.digest.clock, list[list[Change]]()
        for change in sorted(self.digest.changes, key=lambda change: (change.vertex, change.change, change.time)):
            if not (runs and _continues(runs[-1], change, clock)):
                runs.append([])
            runs[-1].append(change)
        peaks = sorted(((max(map(size_of, run)), run) for run in runs), key=lambda pair: -pair[0])
        return [next(change for change in run if size_of(change) >= _ONSET * peak) for peak, run in peaks]

    @property
    def main_events(self) -> list[Change]:
        """The greatest of the whole period, in order of time."""
        return sorted(self.events[:_MAIN_EVENTS])

    @cached_property
    def misses(self) -> list[Miss]:
        front, found = self.digest.front, []
        if front.models[self.digest.model].kind != "decay":
            return []
        for model, ranking in front.rankings.items():
            counting = front.models[model]
            moment = next((moment for moment in self.ranked if moment.time == counting.time), None)
            if counting.kind == "decay" or moment is None or not (standing := self.standing(moment)):
                continue
            main, ascending = _table(moment.rankings[self.digest.algorithm or ""]), self._ascending
            table = missed(main, {counting.kind: _table(ranking)}, NOTABLE, ascending=ascending)
            rows = (row.values() for row in table.to_pylist())
            lost = [Missed(vertex, standing[vertex], other) for vertex, _, _, other, is_lost in rows if is_lost]
            found.append(Miss(model, counting, len(table), len(ranking), lost))
        return found

    @property
    def _ascending(self) -> bool:
        return self.digest.algorithm in self.digest.front.ascending


def _continues(run: list[Change], change: Change, clock: Clock) -> bool:
    """Whether a change is the same as some earlier ones: its batches reach back to them, and it is no second wave."""
    last = run[-1]
    if (last.vertex, last.change) != (change.vertex, change.change):
        return False
    second_wave = 2 * size_of(last) < min(size_of(change), max(map(size_of, run)))
    return clock.batch(change.time) - clock.batch(last.time) <= change.batches and not second_wave


def _table(ranking: Ranking) -> pa.Table:
    return pa.table({"vertex": pa.array(ranking.keys(), TEXT), "mean": pa.array(ranking.values(), pa.float64())})
