"""Where a stream has got to, when a few of its rows are dated far beyond all the others.

One mistyped date must not move the present, since that would age everything else away. Such *strays* wait until the
stream reaches them. Traffic after an outage is more than a few rows, and a sparse stream has long gaps all along.

A state cannot go back, so it needs more evidence. If a delivery carries the stream on and also has thin batches far
beyond it, those wait for the next delivery to show which of the two is the stream.
"""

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

    def after(self, counts: Mapping[int, int], reached: int | None = None, lasting: bool = False) -> Pace:
        """The pace once the stream has these `counts`, by batch. The batches up to `reached` have no strays.

        The step is `lasting` if it cannot be undone, and more deliveries are to come.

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
        doubted_after = min(arrived) if lasting and arrived else max(busy)
        end = _last_true_batch(busy, min(busy) if reached is None else reached, doubted_after)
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
        return (4 if self.usual >= _BUSY else 10) * min(gaps[-2:], default=1)

    @property
    def few(self) -> int:
        """How many rows together are too few to be the stream going on."""
        return max(3, min(20, self.usual // 2), self.usual // 1000)

    @property
    def usual(self) -> int:
        """How many rows the median batch has."""
        return median_low(self.recent.values() or [0])


def _last_true_batch(busy: dict[int, int], reached: int, doubted_after: int) -> int:
    """The first batch after which come only strays, or else the last; but none before `reached`.

    Far batches after `doubted_after` are strays even with more than a few rows, unless one is of the usual size.
    """
    batches, counts = list(busy), list(busy.values())
    end, beyond = max(batches[-1], reached), 0
    for first in range(len(batches) - 1, max(0, len(batches) - RECENT), -1):  # of the strays
        if batches[first] <= reached:
            break
        beyond += counts[first]
        before = slice(max(0, first - RECENT), first)
        pace = Pace(dict(zip(batches[before], counts[before], strict=True)))
        last = max(batches[first - 1], reached)
        if 4 * beyond > sum(counts[before]) or batches[first] - last < pace.far:
            continue
        few = beyond <= max(pace.few, _SCATTERED) and _largest_group(busy, batches[first:], pace) <= pace.few
        if few or (batches[first] > doubted_after and max(counts[first:]) < pace.usual):
            end = last
    return end


def _largest_group(busy: dict[int, int], batches: list[int], pace: Pace) -> int:
    """The most events that some batches have with no far gap among them."""
    groups = [busy[batches[0]]]
    for earlier, later in pairwise(batches):
        groups.append(busy[later] + (groups[-1] if later - earlier < pace.far else 0))
    return max(groups)
