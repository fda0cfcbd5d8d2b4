"""One algorithm's outcomes at one time under decay, gathered over the bulk sets."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import UNBOUNDED, Algorithm, Bounds, ConsensusAlgorithm, Outcome
from tide.analysis.estimates import Estimates, Moments, PartialMoments
from tide.analysis.ranking import SortedVertices, TableOptions, rankings
from tide.analysis.results import Measure, Rankings
from tide.kernels.lanes import LANES


@dataclass(eq=False)
class Tally:
    """The samples of one time. Tallies of different sets merge, so that they may come from different tasks."""

    algorithm: Algorithm
    time: int
    options: TableOptions = field(default_factory=TableOptions)
    vertices: SortedVertices | None = None  # which come with the first set
    moments: Moments | None = None
    partial_moments: PartialMoments | None = None
    known: Estimates | None = None
    bounds: Bounds = UNBOUNDED
    units: list[float] = field(default_factory=list)
    measures: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)
    lanes: dict[int, np.ndarray] = field(default_factory=dict)
    evidence: dict[int, object] = field(default_factory=dict)

    def add(self, index: int, outcome: Outcome[np.ndarray]) -> None:
        """Take in the outcome of one set."""
        if outcome.values is not None:
            if self.algorithm.partial:
                self.partial_moments = self.partial_moments or PartialMoments(len(outcome.values))
                self.partial_moments.add(outcome.values)
            else:
                self.moments = self.moments or Moments(len(outcome.values))
                self.moments.add(outcome.values if outcome.adjusted is None else outcome.adjusted)
            if self.options.samples:
                self.lanes[index] = outcome.values
            self.bounds = outcome.bounds
            self.units.append(outcome.unit)
        if outcome.evidence is not None:
            self.evidence[index] = outcome.evidence
        self.known = self.known or outcome.estimates
        for name, values in outcome.measures.items():
            self.measures.setdefault(name, {})[index] = np.broadcast_to(np.asarray(values, np.float64), LANES)

    def merge(self, other: Tally) -> None:
        """Take in a tally of other sets."""
        if self.moments and other.moments:
            self.moments.merge(other.moments)
        if self.partial_moments and other.partial_moments:
            self.partial_moments.merge(other.partial_moments)
        self.moments, self.partial_moments = (
            self.moments or other.moments,
            self.partial_moments or other.partial_moments,
        )
        self.vertices, self.known = self.vertices or other.vertices, self.known or other.known
        self.bounds = other.bounds if other.units else self.bounds
        self.units += other.units
        self.lanes |= other.lanes
        self.evidence |= other.evidence
        for name, sets in other.measures.items():
            self.measures.setdefault(name, {}).update(sets)

    def copy(self) -> Tally:
        """One that can be merged into, as a tally that an engine holds must not be."""
        return deepcopy(self, {id(fixed): fixed for fixed in (self.options, self.vertices)})

    def finish(self) -> tuple[list[Rankings], list[Measure]]:
        """The ranked table, if the algorithm has one, and the measures."""
        algorithm, measures = self.algorithm, list(self.summary())
        if isinstance(algorithm, ConsensusAlgorithm):
            estimates, more = algorithm.conclude(_in_order(self.evidence))
            measures += [Measure.estimated(self.time, f"{algorithm.name}.{name}", one) for name, one in more.items()]
        elif self.known or self.units:
            estimates = self.estimates()
        else:
            return [], measures
        assert self.vertices
        return [rankings(algorithm, (self.time,), estimates, self.vertices, self.options)], measures

    def summary(self) -> Iterator[Measure]:
        """Each measure's mean over the lanes in which it is not NaN."""
        for name, sets in self.measures.items():
            lanes = np.array(_in_order(sets))
            if np.isnan(lanes).all():
                continue
            moments = PartialMoments(1) if np.isnan(lanes).any() else Moments(1)
            for values in lanes:
                moments.add(values[None])
            found = moments.estimates(0.0, (-np.inf if (lanes < 0).any() else 0.0, np.inf))
            yield Measure.estimated(self.time, f"{self.algorithm.name}.{name}", found)

    def estimates(self) -> Estimates:
        """Those of the vertices, from the sets so far."""
        columns, moments = {}, self.moments or self.partial_moments
        if self.partial_moments:
            columns[str(self.algorithm.partial)] = pa.array(self.partial_moments.share)
        if self.lanes:
            lanes = np.concatenate(_in_order(self.lanes), axis=1, dtype=np.float64)
            columns["samples"] = pa.FixedSizeListArray.from_arrays(lanes.ravel(), lanes.shape[1])
        if self.known:
            return replace(self.known, columns=self.known.columns | columns)
        assert moments
        return replace(moments.estimates(math.fsum(self.units) / len(self.units), self.bounds), columns=columns)


def _in_order[T](sets: dict[int, T]) -> list[T]:
    return [sets[index] for index in sorted(sets)]
