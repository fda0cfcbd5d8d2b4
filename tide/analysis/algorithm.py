"""What an algorithm supplies, and what it gives back for one bulk set."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from tide.analysis.estimates import Estimates
from tide.analysis.lanes import Lanes, Values, VertexValues
from tide.analysis.results import Measure
from tide.errors import InputError
from tide.graph.aggregate import Aggregate, Direction
from tide.graph.bulk import BulkSet
from tide.graph.sampling import Sampling
from tide.graph.views import View

Bounds = tuple[float, float]
NON_NEGATIVE, SHARES, UNBOUNDED = (0.0, math.inf), (0.0, 1.0), (-math.inf, math.inf)
Measures = Mapping[str, np.ndarray | float]  # each has an item for each lane, or is one number for them all


@dataclass(frozen=True, eq=False)
class Outcome[Values: VertexValues]:
    """What an algorithm found in one bulk set. `values` is `[vertices, 16]`, and 0 where a vertex is absent."""

    values: Values | None
    measures: Measures = field(default_factory=dict)  # about whole lanes, for the summary
    _: KW_ONLY
    bounds: Bounds = NON_NEGATIVE  # the values that are possible, which intervals are clipped to
    unit: float = 1.0  # about what one event adds to a value
    adjusted: Values | None = None  # values with the same mean and less noise, which are averaged in their place
    warm: Values | None = None  # the state that the next batch starts from; it may leave out last rows of zeros
    labels: pa.DictionaryArray | None = None  # under an exact model: an id for each value, row after row
    stderr: np.ndarray | None = None  # of values that are estimates even in an exact graph
    slack: np.ndarray | float = 0.0  # by lane, how much more than those allow a value may be
    evidence: object = None  # for `ConsensusAlgorithm.conclude`
    estimates: Estimates | None = None  # in place of values, if the mean over the samples is known


@dataclass(frozen=True)
class Algorithm(ABC):
    """An algorithm with its options, as a frozen dataclass. Most need only a `name` and `run`."""

    name: ClassVar[str]
    ascending: ClassVar[bool] = False  # whether the least value ranks first
    warm: ClassVar[bool] = False  # whether its outcomes have a warm state, which plans leave room for
    reads_log: ClassVar[bool] = False  # whether it needs events that no sample holds
    takes_strengths: ClassVar[bool] = False  # whether a weight of 2 means twice one of 1, so that it can run unsampled
    forms_groups: ClassVar[bool] = False  # whether it puts vertices into groups, so that its first rows are no leaders
    from_sources: ClassVar[bool] = False  # whether it ranks by nearness to chosen vertices

    def bind(self, view: View) -> Algorithm:
        """Check the options against the graph, and return the algorithm with its defaults filled in."""
        return self

    def prepare(self, aggregate: Aggregate) -> None:  # noqa: B027
        """Work out what all the bulk sets of a frame will share, while every core is still free."""

    @abstractmethod
    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        """Analyse one bulk set. `warm` is the last `Outcome.warm`, with zeros for new vertices, and may be changed."""

    @property
    def partial(self) -> str | None:
        """If values are NaN where there is none: the name of the column for the share of the lanes that have one."""
        return None

    @property
    def wanted_rows(self) -> Direction:
        """What `run` asks of `BulkSet.along` first. It may be given those rows, which spares laying out the others."""
        return "in"

    @property
    def warm_key(self) -> Hashable:
        """Algorithms with equal keys may start from each other's warm state."""
        options = ((name, repr(value)) for name, value in vars(self).items() if name != "tol")
        return self.name, type(self).__qualname__, *options


class LaneAlgorithm(Algorithm):
    """An algorithm that needs only what `Lanes` offers, and so runs by block as it is."""

    @abstractmethod
    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]: ...


class ConsensusAlgorithm(Algorithm):
    """An algorithm whose samples cannot be averaged, and so give `Outcome.evidence` in place of values."""

    @abstractmethod
    def conclude(self, evidence: Sequence[Any]) -> tuple[Estimates, dict[str, Estimates]]:
        """The estimates of one time, and further measures, from the evidence of each set."""


class TimeEstimates(NamedTuple):
    """A `FrameAlgorithm`'s answer for one time. Only the `listed` vertices get a row, or all of them for None."""

    estimates: Estimates
    measures: Sequence[Measure] = ()
    listed: np.ndarray | None = None
    precedence: np.ndarray | None = None  # integers that order vertices of equal score, ahead of their ids


class FrameAlgorithm(Algorithm):
    """An algorithm that works on the whole aggregate graph, and not on one bulk set at a time."""

    has_samples: ClassVar[bool] = False  # whether `run` can still give each sample's own values

    def takes_frame(self, sampling: Sampling) -> bool:
        """Whether `run_frame` is called, and not `run`."""
        return True

    @abstractmethod
    def run_frame(self, aggregate: Aggregate) -> Iterable[TimeEstimates]:
        """The answer for each of the frame's times."""

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        raise InputError(f"{self.name} is not worked out sample by sample.")
