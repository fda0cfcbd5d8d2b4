"""Knowing a Kafka partition again by its records, since the same offsets may come to hold other ones.

A bookmark has a fingerprint of each record among the last `TAIL` offsets that were read, and of one record for each
doubling of the distance before those. The first kind shows at every run whether the log is still the one that was
read, and the two together show where a log that was truncated, or a copy that lags, parts from it.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import chain, starmap
from typing import Any, NamedTuple

import numpy as np

from tide.job.sources.topic import KafkaRecord, OffsetRange

TAIL = 64  # offsets. This and the hash are part of the stored format.


class Fingerprint(NamedTuple):
    """A record's timestamp, and a hash of its value."""

    timestamp: int
    digest: str

    @classmethod
    def of(cls, timestamp: int, value: bytes) -> Fingerprint:
        return cls(timestamp, blake2b(value, digest_size=8).hexdigest())


@dataclass(frozen=True)
class Bookmark:
    """What was read of a partition: `fingerprints` by offset, the last leader `epoch` and the `newest` timestamp."""

    fingerprints: Mapping[int, Fingerprint] = field(default_factory=dict)
    epoch: int = -1
    newest: int = -1

    @classmethod
    def of(cls, offsets: Sequence[int], timestamps: Sequence[int], values: Sequence[bytes], epoch: int) -> Bookmark:
        """Of records in the order of their offsets."""
        if not offsets:
            return cls()
        kept = _kept(offsets, offsets[-1] + 1)
        return cls({offsets[i]: Fingerprint.of(timestamps[i], values[i]) for i in kept}, epoch, max(timestamps))

    @classmethod
    def of_records(cls, records: Sequence[KafkaRecord]) -> Bookmark:
        if not records:
            return cls()
        _, offsets, timestamps, epochs, values = zip(*records, strict=True)
        return cls.of(offsets, timestamps, values, epochs[-1])

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Bookmark:
        fields = (text.split() for text in stored["fingerprints"])
        fingerprints = {int(offset): Fingerprint(int(timestamp), digest) for offset, timestamp, digest in fields}
        return cls(fingerprints, stored["epoch"], stored["newest"])

    def to_json(self) -> dict[str, Any]:
        fingerprints = [f"{offset} {one.timestamp} {one.digest}" for offset, one in sorted(self.fingerprints.items())]
        return {"fingerprints": fingerprints, "epoch": self.epoch, "newest": self.newest}

    def before(self, offset: int) -> Bookmark:
        """Without the fingerprints from an offset on."""
        return replace(self, fingerprints={at: one for at, one in self.fingerprints.items() if at < offset})

    def then(self, later: Bookmark) -> Bookmark:
        """The bookmark once the records of another have been read too."""
        if not later.fingerprints:
            return self
        both = {**self.fingerprints, **later.fingerprints}
        offsets = sorted(both)
        kept = {offsets[i]: both[offsets[i]] for i in _kept(offsets, offsets[-1] + 1)}
        return Bookmark(kept, later.epoch, max(self.newest, later.newest))

    def has(self, record: KafkaRecord, by_timestamp: bool) -> bool:
        """Whether a record matches the fingerprint at its offset.

        A copy of a topic may be stamped anew, which makes other events of its records only if they go `by_timestamp`.
        """
        known, found = self.fingerprints.get(record.offset), Fingerprint.of(record.timestamp, record.value)
        return known is not None and (known == found if by_timestamp else known.digest == found.digest)

    def first_unread(
        self,
        read: Callable[[int, int], Iterator[KafkaRecord]],
        held: OffsetRange,
        stored: int,
        *,
        same_topic: bool,
        by_timestamp: bool,
    ) -> int:
        """The offset at which a log that holds `held` parts from the one that was read up to `stored`.

        `read` gives the records between two offsets. Unless the log is known to be of the `same_topic`, it has
        nothing in common with the one that was read if its first fingerprint differs.
        """
        agreed, stop, tail = None, min(stored, held.stop), max(stored - TAIL, held.start)
        older = [(at, at + 1) for at in sorted(self.fingerprints) if held.start <= at < min(tail, stop)]
        for record in chain.from_iterable(starmap(read, [*older, (tail, stop)])):
            if not self.has(record, by_timestamp):
                stop = record.offset
                break
            agreed = record
        if agreed is None and not same_topic:
            return held.start
        # Between two fingerprints, a record is new if a later leader wrote it, as is so after any truncation by
        # Kafka itself, or if it is stamped after all that were read, unless this is a copy that was stamped anew.
        epoch = self.epoch if same_topic and self.epoch >= 0 else math.inf
        restamped = agreed is not None and agreed.timestamp != self.fingerprints[agreed.offset].timestamp
        newest = math.inf if restamped else self.newest
        for record in read(held.start if agreed is None else agreed.offset + 1, stop):
            if record.epoch > epoch or record.timestamp > newest:
                return record.offset
        return max(stop, held.start)


def _kept(offsets: Sequence[int], end: int) -> list[int]:
    """The places, among rising offsets, of those in the tail before `end` and of the first at each doubled distance."""
    ascending = np.asarray(offsets)
    firsts = np.searchsorted(ascending, [end - (TAIL << doublings) for doublings in range(end.bit_length() + 1)])
    return sorted({*firsts.tolist(), *range(firsts[0], len(ascending))})
