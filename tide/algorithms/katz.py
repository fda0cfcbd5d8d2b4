"""Katz centrality, iterated in place. Samples are guided by the expected graph: see `tide.programs.guide`."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from tide.analysis.algorithm import Algorithm, LaneAlgorithm, Measures, Outcome
from tide.analysis.lanes import Frame, Lanes, Values
from tide.analysis.requirements import refuse_extreme_weights, refuse_negative_weights, require, require_tol
from tide.analysis.terms import Explainable, Terms
from tide.api.scores import Scores, run_one
from tide.errors import ConvergenceError
from tide.graph.aggregate import Aggregate
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels.sweep import Vertex
from tide.partitioned.expected import PartitionedExpectedGraph
from tide.partitioned.sets import PartitionedFrame
from tide.programs.guide import Guide, LocalExpectedGraph, find_guide
from tide.programs.iteration import Iteration
from tide.programs.program import Program, state_type
from tide.programs.receivers import hearing, padded, plus_column, receiving
from tide.programs.spectrum import Spectrum, lane_spectrum
from tide.programs.starting import iterate

_MOST_ALPHA, _USUAL_RATE = 0.1, 0.4  # the rate is `alpha * spectral radius`, and the scores are finite below 1
_MOST_RATE = 0.703  # of one sample. Whole counts often give round rates, which rounding must not decide
_MOST_WALKS = 1e30  # the sum of a sample's textbook scores
_PATIENCE = 25  # steps after which alpha is checked; at the usual rate they gain ten digits
_IDLE = 60
_STUCK = 5e-4  # a relative change in a step that counts as none


def katz(graph: View, *, alpha: float | None = None, weight: bool = True, tol: float = 1e-4) -> Scores:
    """The walks of one step or more that end at each vertex, each discounted by `alpha` for every step.

    By default alpha suits the graph of each time, and the first step is not discounted. So a score is in interactions:
    a vertex's degree, and more for senders who are well connected. With an `alpha` it is the textbook's
    sum of `alpha ** length`. The summary has `katz.alpha`.

    >>> import tide
    >>> graph = tide.read({"src": ["a", "b"], "dst": ["b", "c"], "time": [1, 1]}).graph(tide.Snapshot(), every=1)
    >>> tide.katz(graph).to_pandas()["mean"].round(3).tolist()
    [1.1, 1.0, 0.0]
    >>> tide.katz(graph, alpha=0.5).to_pandas()["mean"].tolist()
    [0.75, 0.5, 0.0]
    """
    return run_one(graph, Katz(alpha, weight, tol))


@dataclass(frozen=True)
class Katz(LaneAlgorithm, Explainable):
    name = "katz"
    warm: ClassVar[bool] = True
    reads_log = takes_strengths = True

    alpha: float | None = None
    weight: bool = True
    tol: float = 1e-4
    max_steps: int = 1000

    def bind(self, view: View) -> Algorithm:
        require_tol(self, self.tol)
        require(isinstance(self.max_steps, int) and self.max_steps > 0, self, "max_steps", "a positive whole number")
        if self.weight:
            refuse_negative_weights(self, view)
        if self.alpha is None:
            return self
        require(isinstance(self.alpha, Real) and 0 < float(self.alpha) < math.inf, self, "alpha", "a positive number")
        return replace(self, alpha=float(self.alpha))

    def prepare(self, aggregate: Aggregate) -> None:
        if aggregate.sampling.sampled:
            self._guide(aggregate)

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        """A sample's warm state is what its scores had beyond the first two steps, which follow the new events."""
        bulk = bulk if self.weight else bulk.unweighted()
        refuse_extreme_weights(*bulk.weight_range)
        unit = (self.alpha or 1) * bulk.mean_weight
        if not bulk.aggregate.sampling.sampled:
            scores, measures = self._scores(bulk, self.alpha or _default_alpha(lane_spectrum(bulk)), warm)
            return Outcome(scores, measures, unit=unit, warm=scores)
        guide = self._guide(bulk.aggregate)
        if not isinstance(bulk, BulkSet):
            scores, beyond, measures = self._guided(bulk, guide.alpha, guide.guess, 2, warm)
            adjusted = bulk.combined(np.add, beyond, guide.expected)
            return Outcome(scores, measures, unit=unit, adjusted=adjusted, warm=beyond)
        # In one task the first step is quicker, as the guess is the same in all lanes, and only receivers take more.
        part, dtype = receiving(bulk), state_type(_TwoSteps(), bulk)
        sent = ((self.alpha or 1.0) + guide.alpha * guide.guess.ravel()).astype(dtype)
        warm = None if warm is None else warm[: len(part)]
        scores, beyond, measures = self._guided(part, guide.alpha, bulk.received(sent, len(part)), 1, warm)
        adjusted = plus_column(beyond, guide.expected)
        return Outcome(padded(scores, len(bulk)), measures, unit=unit, adjusted=adjusted, warm=beyond)

    def terms(self) -> Terms:
        return Terms("in", self.weight, expected=True, passed=_LastStep(**vars(self)), least_passed=self.alpha or 1.0)

    def _guide(self, frame: Frame) -> Guide[Any]:
        weighted, alpha = self.weight and frame.traits.weighted, self.alpha or _default_alpha
        if isinstance(frame, PartitionedFrame):
            return find_guide(PartitionedExpectedGraph(frame), frame, weighted, alpha)
        assert isinstance(frame, Aggregate)
        return frame.memo(
            ("guide", weighted, alpha), lambda: find_guide(LocalExpectedGraph(frame), frame, weighted, alpha)
        )

    def _guided(
        self, bulk: Lanes[Values], alpha: float, start: Values, steps: int, warm: Values | None
    ) -> tuple[Values, Values, Measures]:
        """The scores, and what they have beyond the first two steps from the guess, of which `steps` are left."""
        first_step = self.alpha or 1.0
        two_steps = iterate(hearing(bulk, first_step), _TwoSteps(first_step=first_step), start, lane_values=alpha)
        for _ in range(steps):
            two_steps.step()
        guessed = two_steps.state
        start = two_steps.copy_of_state() if warm is None else bulk.combined(np.add, guessed, warm)
        del two_steps, warm  # whose memory serves the next iteration
        scores, measures = self._scores(bulk, alpha, start)
        return scores, bulk.combined(np.subtract, scores, guessed), measures

    def _scores(self, bulk: Lanes[Values], alpha: np.ndarray | float, start: Values | None) -> tuple[Values, Measures]:
        alphas = np.broadcast_to(alpha, bulk.sizes.shape)
        if self.alpha is None:
            alphas, iteration = self._safely(bulk, alphas, start)
        else:
            iteration = self._as_given(bulk, self.alpha, start)
        return iteration.state, {"alpha": alphas, "iterations": iteration.steps}

    def _as_given(self, bulk: Lanes[Values], alpha: float, warm: Values | None) -> Iteration[Values]:
        # Alpha moves into the weights in float64, so that their unit cannot overflow a float32.
        scaled, factor = (bulk.scaled(alpha), 1.0) if bulk.weighted else (bulk, alpha)
        iteration, failed = self._solve(scaled, np.full(bulk.sizes.shape, factor), factor, 1.0, warm)
        if failed.any():
            safe = self._safely(bulk, np.full(bulk.sizes.shape, alpha / 2), None)[0].min()
            when = bulk.aggregate.sampling.clock.show(bulk.aggregate.times[-1])
            raise ConvergenceError(
                f"Katz does not converge to finite scores with alpha {alpha:.6g} by {when}. "
                f"There katz.alpha={safe:.6g} works; without the option, Tide finds one for each time."
            )
        return iteration

    def _safely(
        self, bulk: Lanes[Values], alphas: np.ndarray, warm: Values | None
    ) -> tuple[np.ndarray, Iteration[Values]]:
        """Scores in interactions. A lane that comes near diverging halves its own alpha, and no other's."""
        while True:
            iteration, failed = self._solve(bulk, alphas, 1.0, _MOST_RATE, warm)
            if not failed.any():  # the scores are a good start for the check, which then takes just a few steps
                failed = _reach_rate(bulk, alphas, _MOST_RATE, iteration)
            if not failed.any():
                return alphas, iteration
            alphas, warm = np.where(failed, alphas / 2, alphas), None

    def _solve(
        self, bulk: Lanes[Values], alphas: np.ndarray, first_step: float, most_rate: float, warm: Values | None
    ) -> tuple[Iteration[Values], np.ndarray]:
        """The iteration, and the lanes that have no scores: theirs are too large, or slow and at `most_rate`."""
        program = _Walks(first_step=first_step, tol=self.tol, max_steps=self.max_steps)
        fed = hearing(bulk, first_step)
        iteration = iterate(fed, program, warm, lane_values=alphas)
        if not iteration.settle(_PATIENCE):
            if (slow := _reach_rate(bulk, alphas, most_rate)).any():
                return iteration, slow
            # So slow a rate would multiply the rounding of float32 into the scores.
            steps, start = iteration.steps, None if iteration.overflowed else iteration.state
            iteration = iterate(fed, program, start, np.float64, alphas)
            iteration.steps = steps
            if not iteration.settle(10 * self.max_steps) and not iteration.overflowed:
                return iteration, np.ones(alphas.shape, bool)
        return iteration, ~(iteration.mass * alphas / first_step < _MOST_WALKS)


@dataclass(frozen=True)
class _LastStep(Katz):
    """What the last step of all walks is worth from each vertex, which is what it passes along an edge."""

    warm = False

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        found = super().run(bulk, warm)
        assert found.values is not None
        return Outcome(found.values * np.asarray(found.measures["alpha"]) + (self.alpha or 1.0))


def _default_alpha(spectrum: Spectrum) -> np.ndarray:
    return _USUAL_RATE / np.maximum(spectrum.radius, spectrum.mean_weight * _USUAL_RATE / _MOST_ALPHA)


class _Walks(Program):
    """A walk of one step counts `first_step`, and each further one multiplies that by the lane's alpha."""

    in_place = warm = settles_at_once = True

    first_step: float = 1.0

    def message(self, state: float, vertex: Vertex) -> float:
        return self.first_step + vertex.lane_value * state


class _TwoSteps(_Walks):
    """The steps are synchronous, so that their mean over the samples is known."""

    in_place, steps = False, 2


class _Shrinking(Program):
    """Iterates `z = min(z, factor * A z)` from any positive z, pooling the vertices whose z has not yet fallen.

    If none is left, z shrinks geometrically from then on, so `factor * spectral radius` is below 1. If that is 1 or
    more, the eigenvector holds z up for ever. Unlike power iteration, this is not misled by periods or long paths.
    The factor is the lane's alpha over `rate`. Until z falls it is `1 + alpha * state`, so that Katz scores serve as a
    start, and after that it is `-state`.
    """

    in_place = settles_at_once = True

    rate: float = 1.0

    def message(self, state: float, vertex: Vertex) -> float:
        return vertex.lane_value * state + 1 if state >= 0 else -state

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        z, lower = vertex.lane_value * state + 1 if state >= 0 else -state, vertex.lane_value * total / self.rate
        return -max(lower, 1e-20) if lower < z else state

    def pool(self, state: float, vertex: Vertex) -> float:
        return 1.0 if state >= 0 else 0.0


def _reach_rate(
    bulk: Lanes[Values], alphas: np.ndarray, rate: float, scores: Iteration[Values] | None = None
) -> np.ndarray:
    """The lanes in which `alpha * spectral radius` is `rate` or more. It may start from Katz `scores`."""
    start, dtype = (None, None) if scores is None else (scores.copy_of_state(), scores.dtype)
    iteration = iterate(bulk, _Shrinking(rate=rate), start, dtype, alphas)
    idle = 0  # grows with each step in which no z falls for the first time, and faster if none moves
    while (left := iteration.pooled.sum()) and idle < _IDLE and iteration.steps < iteration.program.max_steps:
        if iteration.steps > 4:
            iteration.settle_slow_vertices(_STUCK)
        iteration.step()
        idle = 0 if iteration.pooled.sum() < left else idle + (_IDLE // 2 if iteration.change <= _STUCK else 1)
    return iteration.pooled > 0
