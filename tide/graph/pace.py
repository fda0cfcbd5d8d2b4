"""Where a stream has got to, when a few of its rows are dated far beyond all the others.

One mistyped date must not move the present, since that would age everything else away. Such *strays* wait until the
stream reaches them. Traffic after an outage is more than a few rows, and a sparse stream has long gaps all along.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from statistics import median_low

RECENT = 64  # busy batches, by which a stream is judged
_BUSY = 20  # events in a batch, from which an empty batch is no accident
_SCATTERED = 10  # strays that may come at once in any stream, if they lie far apart
_PATIENCE = 3  # deliveries in a row that bring only strays, after which those are the stream


@dataclass(frozen=True)
class Pace:
    """The event counts of the `recent` busy batches and of the batches of `strays`, each by the batch's number."""

    recent: Mapping[int, int] = field(default_factory=dict)
    strays: Mapping[int, int] = field(default_factory=dict)
    deliveries: int = 0  # the last ones, that brought only strays
    places: tuple[tuple[int, str], ...] = ()  # the times of some rows that wait, each with its file and line

    def after(self, counts: Mapping[int, int], reached: int | None = None) -> Pace:
        """The pace once the stream has these `counts`, by batch. The batches up to `reached` have no strays.

        >>> Pace().after({0: 50, 1: 60, 2: 40, 300: 1}).strays
        {300: 1}
        >>> Pace().after({0: 50, 1: 60, 2: 40, 300: 45}).strays, Pace().after({0: 1, 90: 2, 200: 1, 300: 1}).strays
        ({}, {})
        """
        open_batch = max(self.recent, default=min(counts, default=0))  # older ones may have been thinned since
        counts = {batch: count for batch, count in counts.items() if batch >= open_batch}
        # What has waited so far is no evidence of where the stream is, however near the stream comes to it.
        arrived = {batch: count - self.strays.get(batch, 0) for batch, count in counts.items()}
        arrived = {batch: count for batch, count in arrived.items() if count > self.recent.get(batch, 0)}
        busy = dict(sorted({**self.recent, **arrived}.items()))
        if not busy:
            return self
        end = _last_true_batch(busy, min(busy) if reached is None else reached)
        deliveries = 0 if min(arrived, default=end + 1) <= end else self.deliveries + bool(arrived)
        if deliveries >= _PATIENCE:
            end, deliveries = max(arrived), 0
        recent = {batch: max(count, self.recent.get(batch, 0)) for batch, count in counts.items() if batch <= end}
        strays = {batch: count for batch, count in counts.items() if batch > end}
        return Pace(dict(sorted({**self.recent, **recent}.items())[-RECENT:]), strays, deliveries)

    def naming(self, places: Iterable[tuple[int, str]]) -> Pace:
        """With the places of some more rows, which may have to wait."""
        return replace(self, places=(*self.places, *places))

    @property
    def far(self) -> int:
        """How many batches make a gap that this stream does not have by itself.

        It goes by the second longest gap, since the longest may be an outage, or lead up from a row dated 1970.
        """
        gaps = sorted(later - earlier for earlier, later in pairwise(self.recent))
        return (4 if self._usual >= _BUSY else 10) * min(gaps[-2:], default=1)

    @property
    def few(self) -> int:
        """How many rows together are too few to be the stream going on."""
        return max(3, min(20, self._usual // 2), self._usual // 1000)

    @property
    def _usual(self) -> int:
        return median_low(self.recent.values() or [0])


def _last_true_batch(busy: dict[int, int], reached: int) -> int:
    """The first batch after which come only strays, or else the last; but none before `reached`."""
    batches, counts = list(busy), list(busy.values())
    end, beyond = max(batches[-1], reached), 0
    for first in range(len(batches) - 1, max(0, len(batches) - RECENT), -1):  # of the strays
        if batches[first] <= reached:
            break
        beyond += counts[first]
        before = slice(max(0, first - RECENT), first)
        pace = Pace(dict(zip(batches[before], counts[before], strict=True)))
        last = max(batches[first - 1], reached)
        few_in_all = beyond <= max(pace.few, _SCATTERED) and 4 * beyond <= sum(counts[before])
        if batches[first] - last >= pace.far and few_in_all and _largest_group(busy, batches[first:], pace) <= pace.few:
            end = last
    return end


def _largest_group(busy: dict[int, int], batches: list[int], pace: Pace) -> int:
    """The most events that some batches have with no far gap among them."""
    groups = [busy[batches[0]]]
    for earlier, later in pairwise(batches):
        groups.append(busy[later] + (groups[-1] if later - earlier < pace.far else 0))
    return max(groups)
