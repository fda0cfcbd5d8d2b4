"""What an algorithm must supply."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from tide.errors import InputError
from tide.events.weights import LARGEST_WEIGHT, SMALLEST_WEIGHT, WEIGHT_RULE
from tide.graph.aggregate import Aggregate, Direction
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.results.blocks import Measure
from tide.results.estimates import Estimates


@dataclass(frozen=True, eq=False)
class Outcome:
    """What an algorithm found in one bulk set.

    `values` is `[vertices, 16]`, and 0 where a vertex is absent. A measure has an item for each lane, or is one
    number for the set. `columns`, also `[vertices, 16]`, are added under exact models; those named in `vertex_columns`
    hold vertex numbers, and are shown as ids. `warm` is handed to the next batch's run. `unit` is about what one
    event adds to a value. `stderr` is that of
    values which are estimates even in an exact graph. `evidence` is kept for `Algorithm.conclude`.
    """

    values: np.ndarray | None
    measures: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    warm: np.ndarray | None = None
    unit: float = 1.0
    stderr: np.ndarray | None = None
    evidence: Any = None


@dataclass(frozen=True)
class Algorithm:
    """An algorithm with its options, as a frozen dataclass. Most need only a `name` and `run`."""

    name: ClassVar[str]
    ascending: ClassVar[bool] = False  # whether the least value ranks first
    vertex_columns: ClassVar[tuple[str, ...]] = ()
    reads_log: ClassVar[bool] = False  # whether it needs events that no lane holds

    @property
    def partial(self) -> str | None:
        """If values are NaN where there is none: the column for the share of the lanes that have one."""
        return None

    @property
    def wanted_rows(self) -> Direction:
        """What `run` asks of `BulkSet.along` first. It may be given those rows, which spares laying out the others."""
        return "in"

    def bind(self, view: View) -> Algorithm:
        """Check the options against the graph and fill in defaults."""
        return self

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome:
        """Analyse one bulk set. `warm` is the last `Outcome.warm`, with zeros for new vertices, and may be changed."""
        raise NotImplementedError

    def conclude(self, evidence: list[Any]) -> tuple[Estimates, dict[str, float]]:
        """The estimates of one time, and exact measures, from the `Outcome.evidence` of each set, if `run` gives it."""
        raise NotImplementedError

    def whole(self, aggregate: Aggregate) -> Iterable[tuple[Estimates, np.ndarray | None, list[Measure]]]:
        """In place of `run` where `needs_whole`: for each time, estimates, which vertices get a row, and measures."""
        raise NotImplementedError

    def needs_whole(self, view: View) -> bool:
        """Whether this must see all the bulk sets of a time together."""
        return False

    def for_blocks(self) -> Algorithm | None:
        """What the by-block plan runs in its place, or None if it needs a whole sample in one task."""
        return None

    def bounds(self, view: View) -> tuple[float, float]:
        """What values are possible, to clip intervals to."""
        return 0.0, math.inf

    @property
    def lineage(self) -> Hashable:
        """Algorithms with one lineage may start from each other's warm state."""
        options = ((name, repr(value)) for name, value in vars(self).items() if name != "tol")
        return self.name, type(self).__qualname__, *options


def require(holds: bool, algorithm: Algorithm, option: str, what: str) -> None:
    """Refuse an option, saying `what` it must be."""
    if not holds:
        raise InputError(f"{algorithm.name}.{option} must be {what}, not {getattr(algorithm, option)!r}.")


def require_tol(algorithm: Any) -> None:
    fits = isinstance(algorithm.tol, Real) and 1e-13 <= float(algorithm.tol) < 1
    require(fits, algorithm, "tol", "a number from 1e-13 to below 1")


def refuse_negative_weights(algorithm: Algorithm, view: View) -> None:
    if view.traits.negative:
        raise InputError(
            f"{algorithm.name} needs weights that are not negative, but {view.traits.negative}. "
            "Filter those rows with --where, or leave out --weight."
        )


def refuse_extreme_weights(least: float, most: float) -> None:
    """Refuse a graph that has a positive weight of `least` or less, or of `most` or more, if that is out of range.

    Reading refuses such weights, but a state from before that check may hold them.
    """
    if 0 < least < SMALLEST_WEIGHT or most > LARGEST_WEIGHT:
        raise InputError(
            f"The stored events have weights of about {most if most > LARGEST_WEIGHT else least:.0e}, but "
            f"{WEIGHT_RULE}. Start a new state from the source: that run names the rows to mend."
        )
