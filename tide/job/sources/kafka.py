"""A Kafka topic as the source. Tasks read ranges of offsets, and the state, not the broker, records how far."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import engine_for
from tide.errors import InputError
from tide.events.records import Records
from tide.job.sources.bookmarks import TAIL, Bookmark
from tide.job.sources.framing import unframed
from tide.job.sources.intake import Intake
from tide.job.sources.source import Source
from tide.job.sources.topic import Connection, Identity, KafkaRecord, OffsetRange, Topic, epoch_of
from tide.notices import notice
from tide.state.manifest import Manifest

_SPAN = 1 << 19  # offsets in one task's range
_TIMESTAMP = "kafka_timestamp"


class Position(NamedTuple):
    """The offset that a partition is read from, and the bookmark of what comes before."""

    offset: int
    bookmark: Bookmark


def from_kafka(source: Source, before: Manifest, skip_lost: bool) -> Intake:
    """The records that a state has not read. A topic that has lost or replaced any is refused, unless `skip_lost`."""
    topic = Topic.of(source.name, source.kafka)
    with topic.connect() as connection:
        identity, held = connection.describe()
        if topic.name in before.offsets:
            positions = _Resumption(topic.name, before, connection, identity, held).positions(skip_lost)
        else:
            positions = {partition: Position(offsets.start, Bookmark()) for partition, offsets in held.items()}
    ranges = [
        OffsetRange(partition, first, min(first + _SPAN, stop))
        for partition, _, stop in held.values()
        for first in range(positions[partition].offset, stop, _SPAN)
    ]
    intake, bookmarks = Intake(), {partition: positions[partition].bookmark for partition in held}
    if ranges:
        fetched = engine_for(source.spark).distribute(ranges).map(partial(_fetch, topic))
        fetched = fetched.keep(itemgetter(1), description=f"reading {topic.name}")
        for offsets, bookmark in sorted(fetched.notes, key=itemgetter(0)):
            bookmarks[offsets.partition] = bookmarks[offsets.partition].then(bookmark)
        skips = bool(source.reading.get("skip_bad_rows"))
        records = fetched.map(itemgetter(0)).map(
            partial(unframed, skip_bad_rows=skips, read_before=bool(before.reading))
        )
        intake = Intake.of(source.read(Records(records), before.reading))
    ends = {str(partition): offsets.stop for partition, offsets in held.items()}
    known = {
        "cluster_id": identity.cluster,
        "topic_id": identity.topic,
        "partitions": {str(partition): bookmark.to_json() for partition, bookmark in bookmarks.items()},
    }
    if (ends, known) == (before.offsets.get(topic.name), before.topics.get(topic.name)):
        return intake
    return intake.having(offsets=before.offsets | {topic.name: ends}, topics=before.topics | {topic.name: known})


def _fetch(topic: Topic, wanted: OffsetRange) -> tuple[pa.Table, tuple[OffsetRange, Bookmark]]:
    """The table of a range's records, and the range with their bookmark."""
    offsets, stamps, values, message = [], [], [], None
    with topic.connect() as connection:
        for message in connection.messages([wanted]):
            offsets.append(message.offset())
            stamps.append(message.timestamp()[1])
            values.append(message.value())
        epoch = -1 if message is None else epoch_of(message)
    places = pc.binary_join_element_wise(
        f"{topic.name}[{wanted.partition}] offset", pa.array(offsets, pa.int64()).cast(pa.string()), " "
    )
    stamp = pa.array(stamps, pa.timestamp("ms", "UTC"))
    table = pa.table({"value": pa.array(values, pa.large_binary()), "place": places, _TIMESTAMP: stamp})
    return table, (wanted, Bookmark.of(offsets, stamps, values, epoch))


@dataclass(frozen=True)
class _Resumption:
    """Compares what a state has read of a topic with what the topic of that `name` now is and holds."""

    name: str
    before: Manifest
    connection: Connection
    identity: Identity
    held: Mapping[int, OffsetRange]

    def positions(self, skip_lost: bool) -> dict[int, Position]:
        """Where to carry on in each partition."""
        stored = dict.fromkeys(self.held, 0) | {int(p): offset for p, offset in self.before.offsets[self.name].items()}
        positions, problems = {}, []
        for partition, tail in self._tails(stored).items():
            positions[partition], problem = self._position(partition, stored[partition], tail)
            problems += [problem] if problem else []
        if problems and not skip_lost:
            more = f" {len(problems) - 1:,} more of its partitions have changed too." if len(problems) > 1 else ""
            raise InputError(
                f"{self._replacement}{problems[0]}{more} Check the brokers' addresses, or add --skip-lost-offsets "
                "to carry on from there."
            )
        for problem in problems:
            notice(f"{self._replacement}{problem} Carrying on from there.")
        return positions

    def _position(self, partition: int, stored: int, tail: Sequence[KafkaRecord]) -> tuple[Position, str | None]:
        """Where to carry on in a partition, and what is wrong with it, if anything."""
        where, held = f"{self.name}[{partition}]", self._held(partition)
        bookmark = self._bookmark(partition)
        if stored < held.start:
            lost = f"Offsets {stored:,} to {held.start - 1:,} of {where} were lost to retention before they were read"
            return Position(held.start, Bookmark()), f"{lost}, and it now starts at offset {held.start:,}."
        if stored <= held.stop:
            if bookmark is None:
                return Position(stored, Bookmark.of_records(tail)), None
            # Compaction or retention may empty the tail. That shows nothing, so then the ids decide.
            matches = all(bookmark.has(record, self._by_timestamp) for record in tail)
            if matches and (tail or not stored or not self._replacement):
                return Position(stored, bookmark), None
        start = self._first_unread(held, stored, bookmark)
        kept = Bookmark() if bookmark is None or start == held.start else bookmark.before(start)
        position = Position(start, kept.then(Bookmark.of_records(self._tails({partition: start})[partition])))
        if start == stored and start > held.start:  # a copy, in which older records match
            return position, None
        cause = "" if self._replacement else ": it was truncated or made anew"
        if start == held.start:
            return position, (
                f"{where} was read up to offset {stored:,}, but has none of those records in their places{cause}. "
                f"All that it has from offset {start:,} would count as new, even copies of records that were read."
            )
        return position, f"{where} was read up to offset {stored:,}, but has those records only up to {start:,}{cause}."

    def _first_unread(self, held: OffsetRange, stored: int, bookmark: Bookmark | None) -> int:
        def read(start: int, stop: int) -> Iterator[KafkaRecord]:
            return self.connection.records([OffsetRange(held.partition, start, stop)])

        if bookmark is not None:
            same = self.identity.topic is not None and self.identity == self._stored_identity
            return bookmark.first_unread(read, held, stored, same_topic=same, by_timestamp=self._by_timestamp)
        # Without a bookmark, all that is known is that no record which was read came after the last run.
        run = self.before.last_run
        ended = 1000 * (datetime.fromisoformat(run["started"]).timestamp() + 1 + run["seconds"])
        return next((record.offset for record in read(held.start, held.stop) if record.timestamp > ended), held.stop)

    def _tails(self, ends: Mapping[int, int]) -> dict[int, list[KafkaRecord]]:
        """The records at the last `TAIL` offsets before each partition's end, as far as the topic holds them."""
        ranges = [
            OffsetRange(partition, max(end - TAIL, self._held(partition).start), min(end, self._held(partition).stop))
            for partition, end in ends.items()
        ]
        tails: dict[int, list[KafkaRecord]] = {partition: [] for partition in sorted(ends)}
        for record in self.connection.records(ranges):
            tails[record.partition].append(record)
        return tails

    def _held(self, partition: int) -> OffsetRange:
        """A topic that was made anew may have fewer partitions."""
        return self.held.get(partition, OffsetRange(partition, 0, 0))

    @property
    def _known(self) -> dict[str, Any]:
        """It is empty in a state of format 1, which has offsets alone."""
        return self.before.topics.get(self.name, {})

    def _bookmark(self, partition: int) -> Bookmark | None:
        stored = self._known.get("partitions", {}).get(str(partition))
        return None if stored is None else Bookmark.from_json(stored)

    @property
    def _stored_identity(self) -> Identity:
        return Identity(self._known.get("cluster_id"), self._known.get("topic_id"))

    @property
    def _replacement(self) -> str:
        """A sentence to open a message with if the ids show that this is another topic, and otherwise nothing."""
        was, now = self._stored_identity, self.identity
        if was.cluster and now.cluster and was.cluster != now.cluster:
            return f"This state read {self.name} on another cluster: its id was {was.cluster}, not {now.cluster}. "
        if was.topic and now.topic and was.topic != now.topic:
            return f"The topic {self.name} was made anew: its id was {was.topic}, not {now.topic}. "
        return ""

    @property
    def _by_timestamp(self) -> bool:
        """Whether a record's timestamp is the time of its event."""
        return self.before.reading is not None and self.before.reading["columns"].get("time") == _TIMESTAMP
