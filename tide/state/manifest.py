"""The record of one commit of a state."""

from dataclasses import dataclass, field
from typing import Any

from tide.models.clock import EARLIEST, LATEST


@dataclass(frozen=True)
class Manifest:
    """All of it is JSON. Times are the clock's integers, and files are named from the state's `data` folder."""

    format: int | None = None  # that it was read in; `tide.state.records` says what is stored
    number: int = 0  # of the commit; 0 before the first
    name: str = ""  # tells what this state stages from what others do in the same output folder
    settings: dict[str, Any] = field(default_factory=dict)
    models: dict[str, Any] = field(default_factory=dict)  # by label, what makes each again
    traits: dict[str, Any] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)  # of every file in use

    # The graph.
    partitions: list[dict[str, Any]] = field(default_factory=list)
    warm: dict[str, dict[str, Any]] = field(default_factory=dict)  # by model, then by algorithm
    whole_from: int | None = None  # the time from which it has every event, which the first format does not say
    erased: list[str] = field(default_factory=list)  # hashes of the vertices whose events are dropped

    # Where the clock stands.
    time: int = EARLIEST  # the last that was reported
    floor: int = EARLIEST  # the first that may be published again
    reached: int = EARLIEST  # the latest `--to`
    newest: int = EARLIEST  # event
    fed: int = 0  # the wall clock when `newest` last moved
    due: int = LATEST  # the first event that was dated in the future
    tail: list[list[int]] = field(default_factory=list)  # each batch from the one that ends at `floor`, with its count
    reported: dict[str, list[int]] = field(default_factory=dict)  # by model, the times from `floor` on
    late: int = 0  # events so far
    pace: dict[str, Any] = field(default_factory=dict)  # the recent batches, and the rows that wait far beyond them

    # What has been read.
    reading: dict[str, Any] | None = None  # how the first input was, so that later input is read alike
    consumed: str | None = None  # the file that lists the files
    offsets: dict[str, dict[str, int]] = field(default_factory=dict)  # by topic, then by partition
    topics: dict[str, dict[str, Any]] = field(default_factory=dict)  # what tells each from another of its name
    batch_ids: list[Any] = field(default_factory=list)  # texts, and runs of integers as [first, last]
    table: str | None = None  # its name in Spark's catalog, or its format and id
    table_version: int | None = None  # of a Delta table, or the id of an Iceberg table's snapshot

    # What this commit publishes.
    out: str | None = None
    staged: str = ""
    last_run: dict[str, Any] = field(default_factory=dict)
    latest: list[dict[str, Any]] = field(default_factory=list)  # the top of the last time
    shown: dict[str, Any] = field(default_factory=dict)  # the options that it was made with

    @property
    def held(self) -> int:
        """How many events and deletions are stored."""
        return sum(partition["rows"] for partition in self.partitions)

    @property
    def files(self) -> list[str]:
        """Every file that this commit needs."""
        logs = [name for part in self.partitions for name in (part["ids"], part["deletions"], *part["pieces"])]
        warm = [name for model in self.warm.values() for entry in model.values() for name in entry["files"]]
        return [name for name in (*logs, *warm, self.consumed) if name is not None]
