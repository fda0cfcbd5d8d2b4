"""A Kafka topic as the source. Tasks read ranges of offsets, and the state, not the broker, records how far."""

from __future__ import annotations

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import engine_for
from tide.errors import InputError, TideError
from tide.events.records import Records
from tide.notices import notice
from tide.store.intake import Intake
from tide.store.manifest import Manifest
from tide.store.sources import Source

_PREFIX = "TIDE_KAFKA_"
_SPAN = 1 << 19  # offsets in one range
_FIXED = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",  # the default would skip what retention has taken
    "isolation.level": "read_committed",
}


class Span(NamedTuple):
    partition: int
    start: int
    stop: int


@dataclass(frozen=True)
class Topic:
    """`settings` may be secret, so they are kept out of every message and file."""

    brokers: str
    name: str
    settings: Mapping[str, str] = field(repr=False)

    @classmethod
    def of(cls, url: str, settings: Mapping[str, Any]) -> Topic:
        """`TIDE_KAFKA_SASL_PASSWORD` in the environment is the setting `sasl.password`, and so on."""
        found = re.fullmatch(r"kafka://([^/@?\s]+)/([\w.-]+)", url)
        if not found:
            raise InputError(
                f"A Kafka source reads kafka://host:port,host:port/topic. Settings go in --kafka or {_PREFIX}*."
            )
        given = {k[len(_PREFIX) :].lower().replace("_", "."): v for k, v in os.environ.items() if k.startswith(_PREFIX)}
        given |= {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in settings.items()}
        return cls(found[1], found[2], given)

    def unread(self, stored: Mapping[str, int] | None, skip_lost: bool) -> tuple[list[Span], dict[str, int]]:
        """The ranges after the `stored` offsets, or all that the topic holds, and the offsets that they end at."""
        spans, ends = [], {}
        for partition, (low, high) in self._watermarks().items():
            start, where = low if stored is None else stored.get(str(partition), 0), f"{self.name}[{partition}]"
            problem = None
            if start < low:
                problem = f"Offsets {start:,} to {low - 1:,} of {where} were lost to retention before they were read"
            elif start > high:
                problem = f"{where} ends at offset {high:,}, but {start:,} were read: it was truncated or made anew"
            if problem and not skip_lost:
                raise InputError(f"{problem}. To carry on from the earliest offset there, add --skip-lost-offsets.")
            if problem:
                notice(f"{problem}. Carrying on from offset {low:,}.")
                start = low
            spans += [Span(partition, first, min(first + _SPAN, high)) for first in range(start, high, _SPAN)]
            ends[str(partition)] = high
        return spans, ends

    def records(self, span: Span) -> tuple[list[int], list[int], list[bytes]]:
        """The offsets, times and values of a range. Transactions leave gaps, and tombstones have no value."""
        offsets, stamps, values = [], [], []
        with self._consumer() as (kafka, consumer):
            consumer.assign([kafka.TopicPartition(self.name, span.partition, span.start)])
            position, heard = span.start, time.monotonic()
            while position < span.stop:
                messages = consumer.consume(min(10_000, span.stop - position), 0.1)
                heard = time.monotonic() if messages else heard
                if time.monotonic() - heard > self._patience:
                    raise TideError(f"Kafka stopped sending {self.name}[{span.partition}] at offset {position:,}.")
                for message in messages:
                    error, offset = message.error(), message.offset()
                    if error and error.code() != kafka.KafkaError._PARTITION_EOF:
                        raise kafka.KafkaException(error)
                    position = offset if error else offset + 1
                    if not error and offset < span.stop and (value := message.value()):
                        offsets.append(offset)
                        stamps.append(message.timestamp()[1])
                        values.append(value)
        return offsets, stamps, values

    @property
    def _patience(self) -> float:
        return float(self.settings.get("socket.timeout.ms", 30_000)) / 1000

    def _watermarks(self) -> dict[int, tuple[int, int]]:
        with self._consumer() as (kafka, consumer):
            topic = consumer.list_topics(self.name, self._patience).topics[self.name]
            if topic.error:
                raise InputError(f"Kafka has no topic {self.name} to read at {self.brokers}: {topic.error.str()}.")
            return {
                number: consumer.get_watermark_offsets(kafka.TopicPartition(self.name, number), self._patience)
                for number in sorted(topic.partitions)
            }

    @contextmanager
    def _consumer(self) -> Iterator[tuple[Any, Any]]:
        try:
            import confluent_kafka as kafka
        except ImportError:
            raise InputError("Reading Kafka needs confluent-kafka: install Tide with its `kafka` extra.") from None

        troubles: list[Any] = []
        unheard = logging.Logger("kafka", logging.CRITICAL + 1)  # with `debug` set, the client logs its settings
        settings = {"group.id": "tide", "fetch.wait.max.ms": 50, **self.settings, **_FIXED}
        try:
            consumer = kafka.Consumer(
                settings | {"bootstrap.servers": self.brokers, "error_cb": troubles.append, "logger": unheard}
            )
        except (kafka.KafkaException, ValueError) as error:
            raise InputError(f"The Kafka settings are refused: {self._scrubbed(error.args[0])}") from None
        try:
            yield kafka, consumer
        except kafka.KafkaException as error:
            consumer.poll(0)  # which hands over the reason, such as a refused login
            reasons = "; ".join(dict.fromkeys(map(self._scrubbed, [error.args[0], *troubles[:1]])))
            raise TideError(f"Cannot read {self.name} from Kafka at {self.brokers}: {reasons}") from None
        finally:
            consumer.close()

    def _scrubbed(self, error: Any) -> str:
        text = error.str() if hasattr(error, "str") else str(error)
        for value in sorted(filter(None, self.settings.values()), key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", text)
        return text


def from_kafka(source: Source, before: Manifest, skip_lost: bool) -> Intake:
    topic = Topic.of(source.name, source.kafka)
    spans, ends = topic.unread(before.offsets.get(topic.name), skip_lost)
    progress = {} if ends == before.offsets.get(topic.name) else {"offsets": before.offsets | {topic.name: ends}}
    if not spans:
        return Intake(progress=progress)

    def fetch(span: Span) -> pa.Table:
        offsets, stamps, values = topic.records(span)
        places = pc.binary_join_element_wise(
            f"{topic.name}[{span.partition}] offset", pa.array(offsets, pa.int64()).cast(pa.string()), " "
        )
        stamp = pa.array(stamps, pa.timestamp("ms", "UTC"))
        return pa.table({"value": pa.array(values, pa.large_binary()), "place": places, "kafka_timestamp": stamp})

    records = engine_for(source.spark).distribute(spans).map(fetch).keep(description=f"reading {topic.name}")
    return Intake.of(source.read(Records(records), before.reading)).having(**progress)
