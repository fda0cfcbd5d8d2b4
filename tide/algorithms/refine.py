"""Accuracy on demand. Sets are independent, so more of them leave those already analysed as they are."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from tide.algorithms.wrapper import Wrapper, view_and_algorithm
from tide.analysis.algorithm import Algorithm, Outcome, require
from tide.analysis.running import run_one
from tide.analysis.scores import Scores
from tide.analysis.tally import Form, Tally
from tide.engines.threads import in_threads
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.sampling import MOST_SAMPLES
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.notices import notice
from tide.results.blocks import Measure
from tide.results.estimates import Estimates


def refine(
    graph: View | Scores, algorithm: Any = None, *, error: float = 0.01, k: int = 10, max_samples: int = 1024
) -> Scores:
    """An algorithm's scores, from as many more samples as bring the top k's intervals within `error` of their means.

    The summary has the `refine.samples` that were used, the `refine.error` reached, and whether it is `refine.met`.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 3], "dst": [0, 0, 0], "time": [1, 2, 3]})
    >>> best = tide.refine(events.graph(every=1), tide.degree, error=0.01, k=1).top(1).iloc[0]
    >>> bool(best["high"] <= 1.01 * best["mean"])
    True
    """
    view, inner = view_and_algorithm(graph, algorithm)
    scores = run_one(view, Refine(inner, k, error, max_samples))
    if view.engine.spark and any(row.measure == "refine.met" and not row.mean for row in scores.measures):
        notice(f"The top {k} are not within {error:.2%} after {max_samples:,} samples: raise max_samples.")
    return scores


@dataclass(frozen=True)
class Refine(Wrapper):
    name = "refine"
    reads_log = True

    error: float = 0.01
    max_samples: int = 1024

    @property
    def ascending(self) -> bool:  # type: ignore[override]
        return self.of.ascending

    @property
    def vertex_columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.of.vertex_columns

    @property
    def partial(self) -> str | None:
        return self.of.partial

    def bind(self, view: View) -> Algorithm:
        require(isinstance(self.error, Real) and 0 < self.error < 1, self, "error", "a share between 0 and 1")
        fits = isinstance(self.max_samples, Integral) and 0 < self.max_samples <= MOST_SAMPLES
        require(fits, self, "max_samples", f"a whole number from 1 to {MOST_SAMPLES:,}")
        bound: Any = super().bind(view)
        return _Bound(bound.of, self.k, self.error, self.max_samples, bound.of.bounds(view))

    def needs_whole(self, view: View) -> bool:
        return view.sampling.sampled

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        """An exact model has nothing to refine."""
        outcome = self.of.run(bulk, warm)
        measures = outcome.measures | {"samples": 1, "error": 0, "met": 1}
        return replace(outcome, measures=measures)


@dataclass(frozen=True)
class _Bound(Refine):
    limits: tuple[float, float] = (-math.inf, math.inf)

    def whole(self, aggregate: Aggregate) -> Iterator[tuple[Estimates, None, list[Any]]]:
        time, cap = aggregate.times[0], self.max_samples // LANES
        tally, sets = Tally(self, time, self.limits, Form(), None), range(aggregate.sampling.sets)
        while True:
            for index, outcome in zip(sets, self._outcomes(aggregate, sets), strict=True):
                tally.add(index, outcome)
            estimates = tally.estimates()
            error = self._error(estimates)
            if error <= self.error or sets.stop >= cap:
                break
            # The error falls as the root of the count, but an early estimate of it is rough.
            sets = range(sets.stop, min(cap, math.ceil(sets.stop * np.clip((error / self.error) ** 2, 1.25, 3))))
        found = {"samples": sets.stop * LANES, "error": error, "met": error <= self.error}
        measures = [*tally.summary(), *(Measure.exact(time, f"refine.{name}", value) for name, value in found.items())]
        if not found["met"]:
            notice(
                f"At {aggregate.sampling.clock.show(time)} the top {self.k} by {self.of.name} are within {error:.2%}, "
                f"not {self.error:.2%}, after {found['samples']:,} samples: raise refine.max_samples."
            )
        yield estimates, None, measures

    def _outcomes(self, aggregate: Aggregate, sets: range) -> Iterator[Outcome]:
        """Those of some sets, for the vertices of `aggregate`. Further sets hold events that it has not."""
        wider = aggregate
        if sets.start:
            sampling = replace(aggregate.sampling, sets=sets.stop)
            wider = Aggregate(aggregate.log, sampling, aggregate.times, aggregate.traits)

        def analyse(index: int) -> Outcome:
            outcome = self.of.run(wider.bulk(index), None)
            if outcome.values is None:
                raise self.unsuited()
            return replace(outcome, values=outcome.values[wider.numbers[aggregate.codes]]) if sets.start else outcome

        return in_threads(analyse, sets, len(sets))

    def _error(self, estimates: Estimates) -> float:
        """The farthest that an interval of the top k reaches, relative to its mean. A mean of 0 has no such error."""
        keys = estimates.mean * (1 if self.ascending else -1)
        last = np.sort(keys[~np.isnan(keys)])[: self.k].max(initial=-np.inf)  # all who tie for the last place count
        top = (keys <= last) & np.isfinite(keys) & (keys != 0)
        mean = estimates.mean[top]
        return float((np.maximum(estimates.high[top] - mean, mean - estimates.low[top]) / np.abs(mean)).max(initial=0))
