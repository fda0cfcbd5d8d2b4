"""Accuracy on demand. Sets are independent, so more of them leave those already analysed as they are."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from numbers import Integral, Real

import numpy as np

from tide.analysis.algorithm import Algorithm, FrameAlgorithm, Outcome, TimeEstimates
from tide.analysis.estimates import Estimates
from tide.analysis.requirements import require
from tide.analysis.results import Measure
from tide.analysis.tally import Tally
from tide.analysis.wrapper import Wrapper
from tide.engines.threads import in_threads
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.sampling import MOST_SAMPLES, Sampling
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.notices import notice


@dataclass(frozen=True)
class Refine(Wrapper, FrameAlgorithm):
    name = "refine"
    reads_log = True

    error: float = 0.01
    max_samples: int = 1024

    @property
    def ascending(self) -> bool:  # type: ignore[override]
        return self.of.ascending

    @property
    def from_sources(self) -> bool:  # type: ignore[override]
        return self.of.from_sources

    @property
    def forms_groups(self) -> bool:  # type: ignore[override]
        return self.of.forms_groups

    @property
    def partial(self) -> str | None:
        return self.of.partial

    def bind(self, view: View) -> Algorithm:
        require(isinstance(self.error, Real) and 0 < self.error < 1, self, "error", "a share between 0 and 1")
        fits = isinstance(self.max_samples, Integral) and 0 < self.max_samples <= MOST_SAMPLES
        require(fits, self, "max_samples", f"a whole number from 1 to {MOST_SAMPLES:,}")
        return super().bind(view)

    def takes_frame(self, sampling: Sampling) -> bool:
        return sampling.sampled

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        """An exact model has nothing to refine."""
        outcome = self.of.run(bulk, warm)
        measures = {**outcome.measures} | {"samples": 1, "error": 0, "met": 1}
        return replace(outcome, measures=measures)

    def run_frame(self, aggregate: Aggregate) -> Iterator[TimeEstimates]:
        if isinstance(self.of, FrameAlgorithm):  # whose mean has a closed form, which no sample improves on
            [exact], time = self.of.run_frame(aggregate), aggregate.times[0]
            facts = {"samples": aggregate.sampling.samples, "error": 0, "met": 1}
            yield exact._replace(measures=[Measure.exact(time, f"refine.{name}", v) for name, v in facts.items()])
            return
        time, cap = aggregate.times[0], self.max_samples // LANES
        tally, sets = Tally(self, time), range(aggregate.sampling.sets)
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
        yield TimeEstimates(estimates, measures)

    def _outcomes(self, aggregate: Aggregate, sets: range) -> Iterator[Outcome[np.ndarray]]:
        """Those of some sets, for the vertices of `aggregate`. Further sets hold events that it has not."""
        wider = aggregate
        if sets.start:
            sampling = replace(aggregate.sampling, sets=sets.stop)
            wider = Aggregate(aggregate.log, sampling, aggregate.times, aggregate.traits)

        self.of.prepare(wider)

        def analyse(index: int) -> Outcome[np.ndarray]:
            outcome = self.of.run(BulkSet.of(wider, index), None)
            if outcome.values is None:
                raise self.unsuited()
            values = outcome.values if outcome.adjusted is None else outcome.adjusted
            return replace(outcome, values=values[wider.numbers[aggregate.codes]], adjusted=None)

        return in_threads(analyse, sets, len(sets))

    def _error(self, estimates: Estimates) -> float:
        """The farthest that an interval of the top k reaches, relative to its mean. A mean of 0 has no such error."""
        keys = estimates.mean * (1 if self.ascending else -1)
        last = np.sort(keys[~np.isnan(keys)])[: self.k].max(initial=-np.inf)  # all who tie for the last place count
        top = (keys <= last) & np.isfinite(keys) & (keys != 0)
        mean = estimates.mean[top]
        return float((np.maximum(estimates.high[top] - mean, mean - estimates.low[top]) / np.abs(mean)).max(initial=0))
