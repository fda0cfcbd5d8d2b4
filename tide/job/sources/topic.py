"""Asking Kafka's brokers about one topic, and reading ranges of its offsets."""

from __future__ import annotations

import logging
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from tide.errors import InputError, TideError
from tide.job.sources.kafka_settings import PREFIX, ClientSettings

if TYPE_CHECKING:
    from confluent_kafka import Consumer, KafkaError, Message

_BROKER = r"(?:[\w.-]+|\[[\w:.%]+\])(?::\d+)?"
_FIXED = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",  # the default would skip what retention has taken
    "isolation.level": "read_committed",
}
_RETRY_AFTER = 0.2  # seconds


class OffsetRange(NamedTuple):
    """The offsets of a partition from `start` up to, but without, `stop`."""

    partition: int
    start: int
    stop: int


class KafkaRecord(NamedTuple):
    """`timestamp` is in milliseconds. `epoch` is that of the leader which wrote it, as `epoch_of` gives it."""

    partition: int
    offset: int
    timestamp: int
    epoch: int
    value: bytes


class Identity(NamedTuple):
    """The ids that Kafka gives a cluster and a topic. Either is None where the brokers do not tell it."""

    cluster: str | None = None
    topic: str | None = None


@dataclass(frozen=True)
class Topic:
    """Where a topic is, and how to connect to it."""

    brokers: str
    name: str
    settings: ClientSettings

    @classmethod
    def of(cls, url: str, settings: Mapping[str, object]) -> Topic:
        """A URL with anything but addresses and a name is not quoted, since the rest may be a password."""
        found = re.fullmatch(rf"kafka://({_BROKER}(?:,{_BROKER})*),?/([\w.-]+)", url)
        if not found:
            raise InputError(
                f"A Kafka source reads kafka://host:port,host:port/topic. Settings go in --kafka or {PREFIX}*."
            )
        return cls(found[1], found[2], ClientSettings.of(settings))

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """A connection, whose failures are raised as Tide's own errors, without the settings."""
        try:
            import confluent_kafka as kafka
        except ImportError:
            raise InputError("Reading Kafka needs confluent-kafka: install Tide with its `kafka` extra.") from None

        troubles: list[KafkaError] = []
        unheard = logging.Logger("kafka", logging.CRITICAL + 1)  # with `debug` set, the client logs its settings
        config: dict[str, Any] = {"group.id": "tide", "fetch.wait.max.ms": 50, **self.settings.values, **_FIXED}
        config |= {"bootstrap.servers": self.brokers, "error_cb": troubles.append, "logger": unheard}
        timeout = self.settings.timeout
        try:
            consumer = kafka.Consumer(config)
        except (kafka.KafkaException, TypeError, ValueError) as error:
            raise InputError(f"The Kafka settings are refused: {self._told(error.args[0])}") from None
        try:
            yield Connection(self, consumer, config, timeout)
        except kafka.KafkaException as error:
            consumer.poll(0)  # which hands over the reason, such as a refused login
            reasons = "; ".join(dict.fromkeys(map(self._told, [error.args[0], *troubles[:1]])))
            raise TideError(f"Cannot read {self.name} from Kafka at {self.brokers}: {reasons}") from None
        finally:
            consumer.close()

    def _told(self, error: object) -> str:
        return self.settings.redacted(error.str() if hasattr(error, "str") else str(error))


def epoch_of(message: Message) -> int:
    """The epoch of the leader that wrote a message, or -1 if the broker gives none."""
    epoch = message.leader_epoch()
    return -1 if epoch is None else epoch


class Connection:
    """A consumer that belongs to no group, and reads just the offsets that it is asked for."""

    def __init__(self, topic: Topic, consumer: Consumer, config: dict[str, Any], timeout: float) -> None:
        self._topic, self._consumer, self._config, self._timeout = topic, consumer, config, timeout

    def describe(self) -> tuple[Identity, dict[int, OffsetRange]]:
        """Which topic this is, and the offsets that each of its partitions holds."""
        from confluent_kafka import OFFSET_BEGINNING, OFFSET_END

        name = self._topic.name
        cluster = self._consumer.list_topics(name, self._timeout)
        if error := cluster.topics[name].error:
            raise InputError(f"Kafka has no topic {name} to read at {self._topic.brokers}: {error.str()}.")
        partitions = sorted(cluster.topics[name].partitions)
        # The client asks the controller for a topic's id, and would wait in vain where there is none.
        identity = Identity(cluster.cluster_id, self._topic_id() if cluster.controller_id in cluster.brokers else None)
        lows, highs = self._offsets(partitions, OFFSET_BEGINNING), self._offsets(partitions, OFFSET_END)
        return identity, {partition: OffsetRange(partition, lows[partition], highs[partition]) for partition in lows}

    def records(self, ranges: Sequence[OffsetRange]) -> Iterator[KafkaRecord]:
        """The records in ranges of different partitions, without tombstones. Transactions and compaction leave gaps."""
        for message in self.messages(ranges):
            timestamp = message.timestamp()[1]
            yield KafkaRecord(message.partition(), message.offset(), timestamp, epoch_of(message), message.value())

    def messages(self, ranges: Sequence[OffsetRange]) -> Iterator[Any]:
        """The records in ranges of different partitions as the client's own objects, which are faster to go through."""
        from confluent_kafka import KafkaError, KafkaException, TopicPartition

        name, consumer = self._topic.name, self._consumer
        positions = {partition: start for partition, start, stop in ranges if start < stop}
        stops = {partition: stop for partition, _, stop in ranges}
        consumer.assign([TopicPartition(name, partition, start) for partition, start in positions.items()])
        heard = time.monotonic()
        while left := {p: position for p, position in positions.items() if position < stops[p]}:
            if time.monotonic() - heard > self._timeout:
                raise TideError(f"Kafka stopped sending {name}[{min(left)}] at offset {left[min(left)]:,}.")
            batch: list[Any] = consumer.consume(min(10_000, sum(stops[p] - left[p] for p in left)), 0.1)
            for message in batch:
                error, partition, offset = message.error(), message.partition(), message.offset()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    raise KafkaException(error)
                positions[partition] = offset if error else offset + 1
                if not error and offset < stops[partition] and message.value():
                    yield message
            heard = time.monotonic() if any(positions[p] != left[p] for p in left) else heard
            if done := [TopicPartition(name, p) for p in left if positions[p] >= stops[p]]:
                consumer.incremental_unassign(done)

    def _topic_id(self) -> str | None:
        from confluent_kafka import TopicCollection, Uuid
        from confluent_kafka.admin import AdminClient

        admin, name = AdminClient(self._config), self._topic.name
        found = admin.describe_topics(TopicCollection([name]), request_timeout=self._timeout)[name].result().topic_id
        return None if found is None or str(found) == str(Uuid(0, 0)) else str(found)  # old brokers have no ids

    def _offsets(self, partitions: list[int], end: int) -> dict[int, int]:
        """The offset at one end of each partition, asked for again while leaders change.

        `get_watermark_offsets` asks for both ends at once, and if one request fails it gives the other's answer twice.
        """
        from confluent_kafka import KafkaError, KafkaException, TopicPartition

        asked = [TopicPartition(self._topic.name, partition, end) for partition in partitions]
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                answers = self._consumer.offsets_for_times(asked, self._timeout)
                for answer in answers:
                    if answer.error or answer.offset < 0:
                        raise KafkaException(answer.error or KafkaError(KafkaError.OFFSET_NOT_AVAILABLE))
                return {answer.partition: answer.offset for answer in answers}
            except KafkaException:
                if time.monotonic() + _RETRY_AFTER > deadline:
                    raise
                time.sleep(_RETRY_AFTER)
