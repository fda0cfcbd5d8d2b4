"""Sums of weight times f(age) over the events of a vertex or a pair, at any times, under all the models at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tide.engines.threads import cores, in_threads
from tide.errors import InputError
from tide.kernels import as_of
from tide.models import Clock, Decay, Model, Window
from tide.point_in_time.edges import Edges

MOST_AGES = 1 << 22  # at which a decay that is not exponential is tabulated
_NEGLIGIBLE = 1e-17  # below the rounding of a float64 sum
_WORTH_THREADS = 1 << 17  # events and queries


class Groups(NamedTuple):
    """Rows by their key. Those of key k are `rows[starts[k]:starts[k + 1]]`, in order, and key 0 has none."""

    starts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, count: int) -> Groups:
        """From the key of each row, which is below `count`."""
        starts, rows = np.zeros(count + 2, np.int64), np.empty(np.count_nonzero(keys), np.uint32)
        as_of.group_rows(keys, starts, rows)
        return cls(starts[:-1], rows)


@dataclass(frozen=True, eq=False)
class Summation:
    """Some edges and some sorted times, with the models tabulated as `kernels.as_of.sum_before` takes them."""

    edges: Edges
    batches: tuple[np.ndarray, int, int]  # of the edges, as `(values - origin) // span`
    moments: np.ndarray
    factors: np.ndarray
    chances: np.ndarray
    places: np.ndarray  # of each model among the kernel's sums

    @classmethod
    def of(cls, edges: Edges, times: np.ndarray, models: Sequence[Model], clock: Clock) -> Summation:
        decays = [model for model in models if isinstance(model, Decay)]
        exponential = [decay for decay in decays if decay.p or decay.half_life]
        others = [decay for decay in decays if decay not in exponential]
        exact = [model for model in models if not isinstance(model, Decay)]

        values, origin, span = _batches(times - 1, clock)
        batches = (values - origin) // span
        firsts = [edges.time.searchsorted(_horizons(model, times, clock)) for model in exact]
        moments = np.stack([times, batches, edges.time.searchsorted(times), *firsts], axis=1)
        oldest = max(0, int(batches[-1]) - clock.batch(int(edges.time[0]))) if len(edges.time) else 0
        summed: list[Model] = [*exponential, *exact, *others]
        places = np.array([summed.index(model) for model in models])
        tables = _factors(exponential, clock), _chances(others, oldest, clock)
        return cls(edges, _batches(edges.time, clock), moments, *tables, places)

    @property
    def stops(self) -> np.ndarray:
        """How many of the edges are before each time."""
        return self.moments[:, as_of.STOP].copy()

    def sums(self, events: Groups, keys: np.ndarray, asked_at: np.ndarray, weighted: bool = True) -> np.ndarray:
        """`[queries, models]`, where query q is about `keys[q]` at the time numbered `asked_at[q]`.

        The queries about any one key must be in time order.
        """
        edges, queries = self.edges, Groups.of(keys, len(events.starts) - 1)
        columns = self.batches, edges.weight if weighted else edges.weight[:0], edges.until
        sums = np.zeros((len(keys), len(self.places)))

        def answer(span: tuple[int, int]) -> None:
            tables = self.moments, self.factors, self.chances
            as_of.sum_before(span, tuple(events), tuple(queries), columns, asked_at, *tables, sums)

        work = events.starts + queries.starts
        shares = cores() if work[-1] > _WORTH_THREADS else 1
        cuts = work.searchsorted(np.arange(shares + 1) * work[-1] // shares)
        list(in_threads(answer, pairwise(cuts.tolist()), shares))
        return sums if (np.diff(self.places) > 0).all() else sums[:, self.places]


def _batches(times: np.ndarray, clock: Clock) -> tuple[np.ndarray, int, int]:
    """The batch of each of some sorted times, as `(values - origin) // span`. A regular clock needs no new array."""
    if not clock.varies(clock.every):
        return times, clock.start(0), clock.every.steps
    starts, batches = clock.runs(times)
    return np.repeat(batches, np.diff(starts)), 0, 1


def _horizons(model: Model, times: np.ndarray, clock: Clock) -> np.ndarray:
    """The earliest event time that a window or the snapshot holds at each of the times."""
    if not isinstance(model, Window):
        return np.full(len(times), model.horizon(clock, int(times[0])))
    if not clock.varies(model.length):
        return times - model.length.steps
    distinct, where = np.unique(times, return_inverse=True)
    return np.array([model.horizon(clock, time) for time in distinct.tolist()], np.int64)[where]


def _factors(decays: Sequence[Decay], clock: Clock) -> np.ndarray:
    """`[place, digit, decay]`: each exponential decay at every digit of an age, in every place."""
    ages = np.outer(2.0 ** np.arange(0, 64, as_of.DIGIT_BITS), np.arange(1 << as_of.DIGIT_BITS))
    factors = np.empty((*ages.shape, len(decays)))
    for column, decay in enumerate(decays):
        factors[:, :, column] = decay.chance(ages, clock)
    return factors


def _chances(decays: Sequence[Decay], oldest: int, clock: Clock) -> np.ndarray:
    """`[decay, age]`, up to the `oldest` age or until all the decays are negligible."""
    faded = [decay.age_below(_NEGLIGIBLE, clock) for decay in decays]
    counts = [oldest + 1 if age is None else min(age, oldest + 1) for age in faded]
    for decay, count in zip(decays, counts, strict=True):
        if count > MOST_AGES:
            raise InputError(
                f"Features under {decay.label} would reach back {count:,} batches of {clock.every}, and the limit for "
                f"a decay that is not exponential is {MOST_AGES:,}: use a longer --every."
            )
    chances = np.zeros((len(decays), max(counts, default=0)))
    for row, (decay, count) in enumerate(zip(decays, counts, strict=True)):
        chances[row, :count] = decay.chance(np.arange(count), clock)
    return chances
