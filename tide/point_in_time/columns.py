"""Which features are made, and what their columns are called."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

from tide.algorithms.degree import Degree
from tide.analysis.algorithm import Algorithm
from tide.analysis.requirements import require
from tide.catalog.names import resolve
from tide.errors import InputError
from tide.graph.aggregate import Direction
from tide.models import Clock, Model
from tide.point_in_time.past import Past

PAIR, REVERSE, COMMON_NEIGHBORS = "pair", "reverse", "common_neighbors"
_DEGREES: dict[str, Direction] = {"in_degree": "in", "out_degree": "out"}  # so that one call can have both


class ExactDegree(NamedTuple):
    """A degree that is a sum over events, and so can be had at any time."""

    direction: Direction
    weight: bool


def algorithms_by_name(
    wanted: Iterable[Any], options: Mapping[str, Any] | None, tol: float | None
) -> dict[str, Algorithm]:
    """What `tide.analyze` makes of its arguments, and `in_degree` and `out_degree` too."""
    items = wanted.split(",") if isinstance(wanted, str) else list(wanted) if isinstance(wanted, Iterable) else [wanted]
    directions = [_DEGREES.get(item.strip()) if isinstance(item, str) else None for item in items]
    others = [item for item, direction in zip(items, directions, strict=True) if not direction]
    found = {algorithm.name: algorithm for algorithm in resolve(others, options, tol)}
    return found | {f"{direction}_degree": Degree(direction) for direction in directions if direction}


@dataclass(frozen=True)
class Columns:
    """There is a column for each feature under each model. A feature of a pair's end starts with `src` or `dst`."""

    clock: Clock
    models: tuple[Model, ...]
    labels: tuple[str, ...]  # of the models
    degrees: dict[str, ExactDegree]
    by_batch: tuple[Algorithm, ...]  # those that are run on the graph at a batch end
    pairs: bool  # whether labels are pairs
    of_pair: tuple[str, ...]

    @classmethod
    def of(cls, past: Past, algorithms: Mapping[str, Algorithm], pairs: bool, common: bool) -> Columns:
        """For algorithms by their names. Pairs may go without their `common` neighbours."""
        degrees, traits, models = {}, past.source.traits, past.models
        for name, algorithm in algorithms.items():
            if isinstance(algorithm, Degree) and not algorithm.distinct:
                require(algorithm.direction in get_args(Direction), algorithm, "direction", "in, out or both")
                degrees[name] = ExactDegree(traits.way(algorithm.direction), algorithm.weight)
        by_batch = tuple(algorithm for name, algorithm in algorithms.items() if name not in degrees)
        of_pair = (PAIR, *[REVERSE] * traits.directed, *[COMMON_NEIGHBORS] * common) if pairs else ()
        columns = cls(past.clock, tuple(models.values()), tuple(models), degrees, by_batch, pairs, of_pair)
        names = columns.names
        if not names:
            raise InputError("There are no features to make: name an algorithm, such as degree.")
        for name in (name for name in names if names.count(name) > 1):
            raise InputError(f"Two of the features would be named {name}: rename an algorithm or a decay function.")
        return columns

    def of_end(self, name: str, end: int) -> str:
        """The feature that is an algorithm's score for one end of the labels."""
        return f"{('src', 'dst')[end]}_{name}" if self.pairs else name

    @property
    def features(self) -> list[str]:
        scores = [*self.degrees, *(algorithm.name for algorithm in self.by_batch)]
        return [*self.of_pair, *(self.of_end(name, end) for end in range(1 + self.pairs) for name in scores)]

    @property
    def undefined(self) -> set[str]:
        """The features that are NaN for an absent vertex, since 0 would mean something else, as for a distance."""
        partial = [algorithm.name for algorithm in self.by_batch if algorithm.partial]
        return {self.of_end(name, end) for name in partial for end in range(2)}

    @property
    def names(self) -> list[str]:
        """The columns in order, as in `degree_decay_3d`: each feature under every model, and then the next."""
        return [re.sub(r"[^\w.]+", "_", f"{feature} {label}") for feature in self.features for label in self.labels]
