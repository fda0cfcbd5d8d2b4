"""What each request may say. These classes check it, and describe it in OpenAPI."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from tide.errors import InputError
from tide.models import Clock
from tide.serve.limits import BATCHES, DEFAULT_BATCHES, HOPS, PAGE_SIZE, TEXT_LENGTH

Text = Annotated[str, Field(min_length=1, max_length=TEXT_LENGTH)]
Vertex = Annotated[Text, Field(description="A vertex's id.")]
Limit = Annotated[int, Field(ge=1, le=PAGE_SIZE, description="How many rows a page has.")]
KindList = Annotated[list[Text], Field(max_length=32, description="Only events of these kinds.")]
Direction = Literal["in", "out", "both"]
Explained = Literal["degree", "expected_degree", "katz", "pagerank"]
_TIME = "An ISO time, in the job's time zone unless it has an offset, or the counter."
_YEARS = range(-30_610_224_000 * 10**6, 221_845_392_000 * 10**6)  # from 1000 to 9000, in microseconds since 1970


def parse_time(clock: Clock, text: str, name: str) -> int:
    """The value of the parameter `name` as the clock's integer."""
    time = clock.parse(text, f"`{name}`")
    if clock.calendar and time not in _YEARS:
        raise InputError(f"`{name}` must be between the years 1000 and 9000, not {text!r}.")
    return time


class Strict(BaseModel):
    """A misspelt parameter is refused, since to pass over it would answer another question."""

    model_config = ConfigDict(extra="forbid")


class OfModel(Strict):
    model: Text | None = Field(None, description="A label such as `decay 0.8`. Needed if the state has several.")


class OfScores(OfModel):
    algorithm: Text | None = Field(None, description="By default the job's first.")


class Paged(Strict):
    limit: Limit = 100
    offset: int = Field(0, ge=0, le=2**31 - 1, description="How many rows to pass over.")


class Ranged(Strict):
    start: Text | None = Field(None, alias="from", description=f"{_TIME} By default {DEFAULT_BATCHES} batches back.")
    end: Text | None = Field(None, alias="to", description=f"{_TIME} By default the last time.")

    def times(self, clock: Clock, last: int) -> tuple[int, int]:
        """The first and the last time that are asked for, given the `last` that there is."""
        end = last if self.end is None else parse_time(clock, self.end, "to")
        start = None if self.start is None else parse_time(clock, self.start, "from")
        if self.end is not None and start is not None and start > end:
            raise InputError("`from` must not be after `to`.")
        end = min(end, last)
        if start is None:
            return clock.start(clock.batch(end) - DEFAULT_BATCHES + 1), end
        if (count := clock.batch(end) - clock.batch(start - 1)) > BATCHES:
            raise InputError(f"`from` and `to` may span at most {BATCHES:,} batches, and these span {count:,}.")
        return start, end


class TopQuery(Paged, OfScores):
    limit: Limit = 10
    at: Text | None = Field(None, description=f"{_TIME} By default the last time.")


class ScoresQuery(OfModel):
    vertex: Vertex


class HistoryQuery(Ranged, OfScores):
    vertex: Vertex


class ChangesQuery(Paged, Ranged):
    vertex: Vertex | None = None


class ExplainQuery(Paged, OfModel):
    vertex: Vertex
    algorithm: Explained | None = Field(None, description="By default the job's first that can be explained.")
    by: list[Literal["source", "kind", "age"]] = Field(["source"], min_length=1, max_length=3)


class NeighborsQuery(Paged, OfModel):
    vertex: Vertex
    hops: int = Field(1, ge=1, le=HOPS)
    direction: Direction = "both"
    kinds: KindList = []
    shared_with: Text | None = Field(None, description="Only those who are also near this vertex.")


class PathQuery(OfModel):
    source: Vertex
    target: Vertex
    direction: Direction = "out"
    kinds: KindList = []
    examples: bool = Field(False, description="Give a path for every distance, and not only for the least.")


class FeedQuery(OfModel):
    vertex: Vertex
    limit: Limit = 20
    follows: KindList = Field([], description="Only an edge of these kinds means following.")
    kinds: KindList = []


class FeedPageQuery(FeedQuery):
    cursor: str | None = Field(None, pattern="^[0-9a-f]{32}$", description="Where an earlier page ended.")
