"""Times that are numbers: which unit they are in, judged from all of them, and the instants that they stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tide.events.values.dates import FIRST, LAST, civil, localised
from tide.events.values.numbers import PER_SECOND

_DAY = 86_400_000_000
_MICROSECONDS = {
    "s": 10**6,
    "ms": 1000,
    "us": 1,
    "ns": 1e-3,
    "min": 60 * 10**6,
    "h": 3600 * 10**6,
    "d": _DAY,
    "excel": _DAY,
}
_EXCEL_1970 = 25569
_RECENT = 3e8, 4.2e9  # 1979 to 2103, in seconds
_FAR_FUTURE = 16_725_225_600_000_000  # the year 2500
UNITS = {
    "s": "seconds since 1970",
    "ms": "milliseconds since 1970",
    "us": "microseconds since 1970",
    "ns": "nanoseconds since 1970",
    "min": "minutes since 1970",
    "h": "hours since 1970",
    "d": "days since 1970",
    "date": "dates such as 20240131",
    "excel": "a spreadsheet's day numbers",
}

# Dates that are written as one number: the least, the greatest, and the century, scale and ending that make one 14
# digits long. The ranges leave out the seconds and milliseconds since 1970 of recent years.
_COMPACT = {
    "%Y": (1500, 2100, 0, 10**10, 101_000_000),
    "%Y%m": (150_001, 210_012, 0, 10**8, 1_000_000),
    "%y%m%d": (100_101, 991_231, 20_000_000, 10**6, 0),
    "%Y%m%d%H": (1.95e9, 2.1e9, 0, 10**4, 0),
    "%y%m%d%H%M": (2e9, 1e10, 20 * 10**10, 100, 0),
    "%y%m%d%H%M%S": (1e11, 3e11, 20 * 10**12, 1, 0),
}


class Sighting(NamedTuple):
    value: float
    place: str

    def __str__(self) -> str:
        return f"{self.place} has the time {self.value}"


@dataclass(frozen=True)
class UnitClues:
    """What some numeric times say of their unit."""

    count: int
    low: Sighting
    high: Sighting
    recent: dict[str, Sighting]  # for each unit, a time that is a recent one in it
    dates: int  # how many spell a date
    no_date: Sighting | None
    patterns: frozenset[str]  # of the compact dates that all of them spell

    @classmethod
    def of(cls, times: np.ndarray, place: Callable[[int], str]) -> UnitClues:
        def at(row: np.integer | int) -> Sighting:
            return Sighting(times[row].item(), place(int(row)))

        low, high, recent = at(times.argmin()), at(times.argmax()), {}
        for unit, scale in PER_SECOND.items():
            first, last = (bound * scale for bound in _RECENT)
            if first <= low.value <= last:
                recent[unit] = low
            elif low.value < first <= high.value and (inside := (times >= first) & (times <= last)).any():
                recent[unit] = at(inside.argmax())
        patterns = frozenset(
            pattern
            for pattern, (least, most, century, scale, ending) in _COMPACT.items()
            if least <= low.value and high.value <= most
            if pattern == "%Y" or all(_spelt((some + century) * scale + ending)[1].all() for some in (times[:9], times))
        )
        if not any(low.value <= 2.2e7 * scale and high.value >= 1.5e7 * scale for scale in (1, 1e4, 1e6)):
            return cls(len(times), low, high, recent, 0, low, patterns)
        valid = _spelt(times)[1]
        no_date = None if valid.all() else at(valid.argmin())
        return cls(len(times), low, high, recent, int(valid.sum()), no_date, patterns)

    @classmethod
    def total(cls, parts: Sequence[UnitClues]) -> UnitClues:
        return cls(
            sum(clues.count for clues in parts),
            min(clues.low for clues in parts),
            max(clues.high for clues in parts),
            {unit: seen for clues in reversed(parts) for unit, seen in clues.recent.items()},
            sum(clues.dates for clues in parts),
            next((clues.no_date for clues in parts if clues.no_date), None),
            frozenset.intersection(*(clues.patterns for clues in parts)),
        )

    @property
    def unit(self) -> str:
        """The likely one. Small numbers are seconds."""
        if 2 * self.dates > self.count:
            return "date"
        largest = max(abs(self.low.value), abs(self.high.value))
        return next((unit for unit, scale in PER_SECOND.items() if largest < 1e11 * scale), "ns")

    def objection(self, unit: str, asked: bool) -> str | None:
        """Why these cannot be taken as instants in `unit`, if there is a reason. They may still be counters."""
        if unit == "date":
            return f"{self.no_date}, which is no date such as 20240131. See --time-unit." if self.no_date else None
        if not asked and (other := next((other for other in self.recent if other != unit), None)):
            return (
                f"{self.recent[other]}, which looks like {UNITS[other]}, but other times are {UNITS[unit]}"
                f"{f' ({self.high})' if self.unit == unit else ''}. Convert them to one unit, or give --time-unit."
            )
        for end in (self.low, self.high):
            micros = (end.value - _EXCEL_1970 * (unit == "excel")) * _MICROSECONDS[unit]
            if not FIRST <= micros <= (LAST if asked else _FAR_FUTURE):
                return f"{end}, which as {UNITS[unit]} is centuries away. Correct it, or give the right --time-unit."
        return None

    def doubt(self, calendar_name: bool) -> str | None:
        """An objection to a guessed unit: the times spell dates, or are small under a name such as `date`."""
        if self.patterns:
            return (
                f"{self.low}, which may be a date or {UNITS[self.unit]}: give --time-format '{min(self.patterns)}' "
                f"or --time-unit {self.unit}."
            )
        if calendar_name and self.unit == "s" and max(-self.low.value, self.high.value) < _RECENT[0]:
            return (
                f"{self.high}, and the name of its column does not suggest seconds since 1970. Give --time-format "
                "with a pattern such as '%d%m%Y', or --time-unit with one of s, min, h, d and excel, or count in steps "
                "with --every 1."
            )
        return None

    def day_numbers(self, likely: bool) -> str | None:
        """An objection, if these may be a spreadsheet's days from 2000 to 2039: `likely` so, or with times of day."""
        if (
            self.low.value >= 36526
            and self.high.value < 51136
            and (likely or (self.low.value % 0.5 + self.high.value % 0.5))
        ):
            return f"{self.low}, which may be seconds or a spreadsheet's day number: give --time-unit s or excel."
        return None


def instants(times: np.ndarray, unit: str, timezone: str) -> np.ndarray:
    """Microseconds since 1970, for times that have met no `objection`."""
    if unit == "date":
        wall = _spelt(times)[0]
    elif unit == "excel":
        wall = np.rint((times - _EXCEL_1970) * (_DAY / 1000)).astype(np.int64) * 1000  # spreadsheets keep milliseconds
    elif times.dtype.kind == "i":
        return times // 1000 if unit == "ns" else times * _MICROSECONDS[unit]
    else:
        return np.rint(times * _MICROSECONDS[unit]).astype(np.int64)
    return localised(pa.array(wall), timezone).cast(pa.int64()).to_numpy()


def look_like_instants(times: np.ndarray) -> bool:
    """Whether most of these are recent times in some unit."""
    clues = UnitClues.of(times, str)
    if clues.unit == "date":
        return True
    seconds = times / PER_SECOND[clues.unit]
    return bool(((seconds >= _RECENT[0]) & (seconds <= _RECENT[1])).mean() >= 0.5)


def _spelt(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The wall clock that 20240131, 202401310930 or 20240131093000 spells, and which do spell one."""
    digits = times.clip(0, 10**14).astype(np.int64)
    exact = digits == times
    digits = digits * np.select([digits < 10**8, digits < 10**12], [10**6, 100], 1)
    year = digits // 10**10
    wall, valid = civil(year, *(digits // 10**shift % 100 for shift in (8, 6, 4, 2, 0)))
    return wall, valid & exact & (year >= 1500) & (year < 2200)
