"""The shapes of the answers, for the OpenAPI description. The tests hold the server to them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue

Time = datetime | int


class Problem(BaseModel):
    detail: str = Field(description="The cause.")


class Status(BaseModel):
    commit: int = Field(description="The commit that answers come from.")
    newest_commit: int = Field(description="The state's last commit. It is greater while that is being loaded.")
    problem: str | None = Field(description="Why the last commit could not be loaded.")
    time: Time
    complete: bool = Field(description="False if the last batch may still grow.")
    every: str
    models: list[str]
    algorithms: list[str]
    last_run: dict[str, JsonValue]


class Rows[Row](BaseModel):
    commit: int
    time: Time = Field(description="The time that the rows are of, or the end of their range.")
    complete: bool = Field(description="False if the batch that ends at `time` may still grow.")
    model: str | None = None
    algorithm: str | None = None
    total: int = Field(description="How many rows there are on all pages.")
    rows: list[Row]


class Score(BaseModel):
    """An algorithm's own columns and the attributes follow."""

    model_config = ConfigDict(extra="allow")
    time: Time
    model: str
    vertex: str
    mean: float | None
    stderr: float | None
    low: float | None
    high: float | None
    rank: int


class NamedScore(Score):
    algorithm: str


class Change(BaseModel):
    time: Time
    vertex: str
    change: Literal["surge", "lull"]
    observed: float
    expected: float
    sources: int
    q: float


class Part(BaseModel):
    vertex: str
    source: str | None = None
    kind: str | None = None
    age: int | None = None
    part: float | None
    fraction: float | None
    events: int
    share: float | None
    jump: bool = False


class Neighbor(BaseModel):
    vertex: str
    other: str | None = None
    neighbor: str
    hops: int
    other_hops: int | None = None
    share: float


class Distance(BaseModel):
    source: str
    target: str
    distance: int | None
    share: float
    path: list[str] | None
    path_share: float | None


class Party(BaseModel):
    type: Literal["Object"]
    id: str
    name: str = Field(description="The vertex's id.")


class Activity(BaseModel):
    type: Literal["Activity"]
    id: str
    actor: Party
    object: Party | None = None
    published: datetime | None = None
    time: int | None = Field(None, alias="tide:time", description="In place of `published`, if times are counters.")
    kind: str | None = Field(None, alias="tide:kind")
    weight: float | None = Field(None, alias="tide:weight")
    share: float = Field(alias="tide:share")


class FeedPage(BaseModel):
    type: Literal["OrderedCollectionPage"]
    id: str
    part_of: str = Field(alias="partOf")
    items: list[Activity] = Field(alias="orderedItems")
    next: str | None = None


class Feed(BaseModel):
    type: Literal["OrderedCollection"]
    id: str
    name: str
    first: FeedPage
