"""What a table of events holds, in a few figures."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zlib import crc32
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.events.layout import DELIMITERS
from tide.events.table import EventTable
from tide.events.values.epochs import look_like_instants

_SECONDS = {"1s": 1, "10s": 10, "1min": 60, "10min": 600, "1h": 3600, "6h": 21_600, "1d": 86_400, "1w": 604_800}
_SECONDS |= {"1mo": 2_629_746, "12mo": 31_556_952}
_BATCHES = 200  # about the most that a suggested length gives


@dataclass(frozen=True)
class TimeRange:
    """Times are microseconds since 1970 if `calendar`, or else counters."""

    calendar: bool
    first: int
    last: int
    bulk: int  # how long the middle 98% of the events last, so that a stray time changes nothing
    step: int  # the least gap between two times

    @classmethod
    def of(cls, table: EventTable, calendar: bool | None = None) -> TimeRange | None:
        """Unless `calendar` says, the times themselves tell whether they are instants."""

        def picks(part: pa.Table) -> tuple[int, np.ndarray, np.ndarray]:
            times = part["time"].to_numpy()
            return len(times), times[:: len(times) // 1000 + 1].copy(), np.array([times.min(), times.max()])

        def gathered(tables: Any) -> list[tuple[int, np.ndarray, np.ndarray]]:
            return tables.flat_map(lambda part: [picks(part)] if len(part) else []).collect()

        if not (found := gathered(table.parts)):
            return None
        times = np.concatenate([some for _, some, _ in found])
        usual = table.traits.time_unit == "s"  # which small numbers are only for want of a better guess
        if calendar is None:
            calendar = times.dtype.kind != "i" or (not table.undated and (not usual or look_like_instants(times)))
        found = gathered(table.timed(calendar))
        times, ends = np.concatenate([some for _, some, _ in found]), np.concatenate([ends for _, _, ends in found])
        low, high = np.quantile(times, 0.01, method="higher"), np.quantile(times, 0.99, method="lower")
        gaps = np.diff(np.unique(times))
        first, last = int(ends.min()), int(ends.max())
        bulk = int(high - low) if len(times) > 100 else last - first
        return cls(calendar, first, last, bulk, int(gaps.min()) if len(gaps) else 0)

    @property
    def every(self) -> str:
        """The shortest usual batch length that gives no more than some 200 batches, and is no finer than the times."""
        least = max(self.bulk / _BATCHES, self.step if self.bulk > 3 * self.step else 0)
        if not self.calendar:
            return str(next(size for power in range(20) for size in (10**power, 5 * 10**power) if size >= least))
        if not self.bulk:
            return "1d"
        return next((name for name, seconds in _SECONDS.items() if seconds * 1.05e6 >= least), "12mo")

    def every_within(self, window: int) -> str:
        """Like `every`, but a tenth of a window at most, so that the last batch ends soon after the last event."""
        if not self.calendar:
            return str(max(1, min(int(self.every), window // 10)))
        most = min(_SECONDS[self.every], window / 1e7)
        return next((name for name, seconds in reversed(_SECONDS.items()) if seconds <= most), "1ms")


def suggest_every(table: EventTable) -> str:
    """A batch length that suits the events, as `--every` takes it."""
    span = TimeRange.of(table)
    return span.every if span else "1d"


def count_vertices(table: EventTable) -> int:
    """Distinct ids. Each goes to one partition, so that only counts come back."""
    count, integers = table.parts.engine.partitions, table.traits.integer_ids

    def address(_: int, parts: Iterator[pa.Table]) -> list[tuple[int, pa.Array]]:
        ends = [chunk for part in parts for end in ("src", "dst") for chunk in part[end].chunks]
        if not ends:
            return []
        ids = pc.unique(pa.chunked_array(ends)).drop_null()
        if count == 1 or not len(ids):
            return [(0, ids)]
        keys = ids.to_numpy() if integers else np.array([crc32(i.encode()) for i in ids.to_pylist()])
        return [(target, ids.filter(keys % count == target)) for target in range(count)]

    def distinct(_: int, arrays: Iterator[pa.Array]) -> list[int]:
        found = list(arrays)
        return [len(pc.unique(pa.chunked_array(found))) if len(found) > 1 else sum(map(len, found))]

    return sum(table.parts.map_parts(address).exchange(count).map_parts(distinct).collect())


def count_kinds(table: EventTable) -> dict[str, int]:
    """Events of the commonest kinds, most first."""

    def counted(part: pa.Table) -> Counter[str]:
        return Counter({found["values"]: found["counts"] for found in pc.value_counts(part["kind"]).to_pylist()})

    return dict(sum(table.parts.map(counted).collect(), Counter[str]()).most_common(10)) if table.traits.kinded else {}


def describe_events(table: EventTable) -> dict[str, Any]:
    """How a source was read and what it holds, as `tide inspect` prints it."""
    layout, counts, traits, span = table.layout, table.counts, table.traits, TimeRange.of(table)
    roles = table.parts.map(lambda part: part.column_names).collect()[0]

    def moment(time: int) -> datetime | int:
        assert span is not None
        if not span.calendar:
            return time
        instant = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)
        return instant if instant.year == 9999 else instant.astimezone(ZoneInfo(traits.timezone))

    facts: dict[str, Any] = {}
    if layout:
        facts["delimiter"] = {mark: name for name, mark in DELIMITERS.items()}.get(
            layout.delimiter or "", layout.delimiter
        )
        facts["header"] = bool(layout.header) if layout.delimiter else None
        facts["columns"] = {role: layout.columns[role] for role in roles if role in layout.columns}
        facts["columns"]["time"] = " + ".join([layout.columns["time"], *layout.clock])
        facts["times"] = "counters" if span and not span.calendar else layout.time_form
    skipped = {
        "no src or dst": counts.empty,
        "filtered": counts.filtered,
        "self-loops": counts.self_loops,
        "bad": counts.bad,
    }
    return facts | {
        "ids": "integers" if traits.integer_ids else "text",
        "directed": traits.directed,
        "rows": counts.rows,
        "skipped": {reason: count for reason, count in skipped.items() if count},
        "events": counts.events,
        "vertices": count_vertices(table),
        "self_loops": sum(
            table.parts.map(lambda part: pc.sum(pc.equal(part["src"], part["dst"])).as_py() or 0).collect()
        ),
        "kinds": count_kinds(table),
        "first": span and moment(span.first),
        "last": span and moment(span.last),
        "suggested_every": span and span.every,
    }
