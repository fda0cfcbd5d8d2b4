"""A vertex program as an algorithm: its checks, its run to the end, and its state as scores."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from tide.analysis.algorithm import UNBOUNDED, Algorithm, LaneAlgorithm, Outcome
from tide.analysis.lanes import Lanes, Values
from tide.analysis.requirements import require, require_tol
from tide.analysis.sources import as_sources, check_sources
from tide.engines.user_errors import user_code
from tide.errors import ConvergenceError, InputError
from tide.graph.aggregate import Direction
from tide.graph.log import Log
from tide.graph.views import View
from tide.kernels.lanes import unpack
from tide.programs.iteration import Iteration
from tide.programs.program import FAR, WHOLE, Program, code_of, options_of
from tide.programs.starting import iterate
from tide.programs.typecheck import check_types


class ProgramAlgorithm(Program, LaneAlgorithm):
    """A program whose final state is each vertex's score."""

    def bind(self, view: View) -> Algorithm:
        require_tol(self, self.tol)
        require(isinstance(self.max_steps, int) and self.max_steps > 0, self, "max_steps", "a positive whole number")
        require(self.steps is None or (isinstance(self.steps, int) and self.steps >= 0), self, "steps", "a count")
        require(self.combine in ("sum", "min", "max"), self, "combine", "sum, min or max")
        require(self.edge in ("scale", "add", "ignore"), self, "edge", "scale, add or ignore")
        require(self.direction in ("in", "out", "both"), self, "direction", "in, out or both")
        require(self.dtype in (float, int), self, "dtype", "float or int")
        code = code_of(self)
        check_types(type(self).__name__, code, options_of(self), self.dtype)
        if (
            self.dtype is int
            and self.edge != "ignore"
            and view.traits.weighted
            and any(view.logs.map(_has_fractions).collect())
        ):
            raise InputError(
                f"{self.name} has an integer state, but weights are not whole: set edge = 'ignore', or dtype = float."
            )
        if "value" in code.facts and type(self).values is Program.values:
            check_sources(self, as_sources(getattr(self, "sources", ())), view)
        return self

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        bulk = bulk.along(self.direction)
        bulk = bulk.unweighted() if self.edge == "ignore" else bulk
        with user_code():
            iteration = iterate(bulk, self, warm if self.warm else None)
            _run_to_end(self, iteration)
        values = state = iteration.state
        if self.dtype is int or self.partial:
            values = bulk.transformed(state, partial(_as_scores, self))
        # What one event adds is not known, so a float state's mean size stands for it.
        sizes = (iteration.mass / np.maximum(bulk.sizes, 1))[np.isfinite(iteration.mass)]
        unit = float(sizes.mean()) if self.dtype is float and sizes.size else 1.0
        measures = {"iterations": iteration.steps}
        return Outcome(values, measures, bounds=UNBOUNDED, unit=unit, warm=state if self.warm else None)

    @property
    def takes_strengths(self) -> bool:  # type: ignore[override]
        return self.combine == "sum" and self.edge == "scale" and self.dtype is float

    @property
    def wanted_rows(self) -> Direction:
        return self.direction

    @property
    def warm_key(self) -> Hashable:
        return super().warm_key, *fingerprint(self)


def fingerprint(program: Program) -> tuple[object, ...]:
    """What tells one version of a program from another, besides its options."""
    constants = [(name, value) for name, value in options_of(program).items() if name not in vars(program)]
    return code_of(program).digest, program.combine, program.edge, program.direction, program.dtype.__name__, *constants


def _run_to_end(program: ProgramAlgorithm, iteration: Iteration[Values]) -> None:
    """Iterate to the end, or say that there is none.

    A measured rate is too low in the step in which a fast part of the graph comes to rest, so it must hold twice.
    """
    settled, steps = iteration.settle(program.max_steps), -1
    while settled and iteration.change and program.contraction is None and iteration.steps != steps + 1:
        steps = iteration.steps
        settled = iteration.settle(program.max_steps + 1)
    if iteration.overflowed:
        raise ConvergenceError(
            f"{program.name} does not converge: after {iteration.steps} steps its state is no longer finite."
        )
    if not settled and program.steps is None:
        raise ConvergenceError(
            f"{program.name} does not converge: after {iteration.steps} steps it still changes by "
            f"{iteration.change:.3g}. If it is just slow, raise {program.name}.max_steps."
        )


def _as_scores(program: ProgramAlgorithm, values: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Rows of the final state as values: an integer infinity as a real one, or as NaN if the result is partial."""
    if program.dtype is int:
        values = values.astype(np.float64)
        if np.abs(values).max(initial=0) >= (FAR if program.combine == "sum" else 1.5 * FAR):
            raise InputError(f"{program.name} overflows its integer state. For no value at all, use self.infinity.")
        values = np.where(np.abs(values) < FAR - WHOLE, values, np.copysign(np.inf, values))
    if program.partial:
        values = np.where(np.isfinite(values) & unpack(present), values, np.nan)
    return values


def _has_fractions(log: Log) -> bool:
    weights = (piece.column("weight") for piece in log.pieces)
    return any(((weight != np.rint(weight)) | (np.abs(weight) > WHOLE)).any() for weight in weights)
