"""The parts of a report's digest. Ids are as they are `shown`, and times are the clock's integers."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

TOP = 100  # rows of each time that are read
LISTED = 10  # rows of each table on the page, and of each ranking that is older than the `RANKED_TIMES`
RANKED_TIMES = 72  # the newest times, whose rankings are kept
OLDER_TIMES = 128  # at most so many earlier ones keep their measures and their leaders

Ranking = dict[str, float]  # the scores of the first vertices that have one, best first
Tie = tuple[int, int, float]  # two positions in a list of vertices, and the interactions from the one to the other


class Row(NamedTuple):
    vertex: str
    mean: float
    low: float
    high: float

    @property
    def error(self) -> float:
        """The longer side of the interval, which may be cut off on the other."""
        return max(self.high - self.mean, self.mean - self.low)


class Change(NamedTuple):
    """A row of `tide.changes`. The counts are of the last few `batches`."""

    time: int
    vertex: str
    change: str
    observed: float
    expected: float
    sources: int
    batches: int


class Backing(NamedTuple):
    """A vertex's interactions at one time, as the model counts them: their `total`, and the `largest` parts, of
    either sign, by the id of the other vertex."""

    total: float
    largest: dict[str, float]


class Counting(NamedTuple):
    """A model as the page speaks of it, with the `time` of its tables. Only a window has a `length`."""

    kind: Literal["decay", "window", "snapshot"]
    description: str
    length: str
    time: int


@dataclass(frozen=True)
class Moment:
    """One time under the main model, with a ranking for each algorithm. A measure is `mean, low, high`.

    `errors` are the simulation errors of the main ranking, or None if they were not kept. The first vertices of that
    ranking have their `backings`.
    """

    time: int
    complete: bool
    measures: dict[str, list[float]]
    rankings: dict[str, Ranking]
    errors: list[float] | None = None
    backings: dict[str, Backing] = field(default_factory=dict)


@dataclass(frozen=True)
class Front:
    """The time of the headline in detail: the end of the last complete batch, or the newest time if there is none.

    `tables` are by model and then by algorithm, with the main one of each first, and `rankings` are the main
    algorithm's under each model. The `ties` are among the vertices that are `drawn`.
    """

    time: int
    complete: bool
    models: dict[str, Counting]
    tables: dict[str, dict[str, list[Row]]]
    rankings: dict[str, Ranking]
    drawn: list[str]
    ties: list[Tie]
    directed: bool
    ascending: list[str]  # the algorithms whose least score is the best
    titles: dict[str, str]  # of the algorithms
    backings: dict[str, Backing] = field(default_factory=dict)
    backed_by: str = "in"  # the direction of the interactions that backings count
    tested: int | None = None  # the last time at which changes were looked for
    changed: dict[str, int] = field(default_factory=dict)  # how many of each kind were found then
