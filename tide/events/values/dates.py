"""Instants from dates, typed or written out.

Arrow reads ISO dates and pandas reads those of a given pattern. The other usual forms have regular expressions here,
since Arrow needs a pattern, and pandas cannot guess one for many of them and is slower without.
"""

from datetime import UTC, date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.values.arrays import as_text, cast_all, flags, is_text, matches, trimmed, without

TIMESTAMP = pa.timestamp("us", "UTC")
DAY_FIRST, MONTH_FIRST = "day-first", "month-first"
FIRST, LAST = -62_135_510_400_000_000, 253_402_300_799_999_999  # the years 1 to 9999, in microseconds

_FIRST_YEAR = 1969  # as in POSIX
_ISO = pa.timestamp("us"), TIMESTAMP, pa.timestamp("ns"), pa.timestamp("ns", "UTC")
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_HOURS = r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?(?: ?(?P<half>[ap])\.?m\.?)?"
_OFFSET = r"(?P<sign>[-+])(?P<ahead>\d\d?)(?::?(?P<ahead_minutes>\d\d))?(?: utc| ?[(\[].*[)\]])?"
_ZONE = rf" ?(?P<zone>z|utc|gmt)? ?(?:{_OFFSET})?"
_CLOCK = rf"(?:(?:t|,? |:|_| at | - ){_HOURS}{_ZONE})?"
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<name>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_EITHER = rf"(?P<one>\d\d?)[-/.] ?(?P<two>\d\d?)[-/.] ?{_YEAR}{_CLOCK}"
_FORMS = (
    rf"(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_CLOCK}",
    _EITHER,
    rf"{_DAY}\.?[-/ ]?{_NAME}[-/ ,]*{_YEAR}{_CLOCK}",
    rf"{_NAME} {_DAY},? (?P<year>\d{{4}}){_CLOCK}",
    rf"{_NAME} {_DAY} {_HOURS}{_ZONE} (?P<year>\d{{4}})",  # Twitter's, and C's
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)[t _](?P<hour>\d\d):?(?P<minute>\d\d):?"
    rf"(?:(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?{_ZONE}",
)
# Loose enough to tell a date from an id or a heading. Whether it is a valid one is found later.
_ANY_MONTH = rf"(?:{'|'.join(name[:3] for name in _MONTHS)})[a-z]*\.?"
_SHAPES = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d\d(?:\d\d)?",
    r"\d{8}[t _]\d\d:?\d\d\S*",
    rf"\d\d?(?:st|nd|rd|th|\.)?[-/ ]?{_ANY_MONTH}[-/ ,]*\d+",
    rf"{_ANY_MONTH} +\d\d?(?:st|nd|rd|th)?,? +\d\S*",
)
DATE = rf"(?i)^(?:[a-z]{{3,9}}\.?,? )?(?:{'|'.join(_SHAPES)})(?:[t ,:_].*)?$"


def is_dated(column: pa.Array) -> bool:
    return pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)


def parse_dates(column: pa.Array, form: str | None, timezone: str, first_year: int | None = None) -> pa.Array:
    """Instants, null where there is none. `form` is a `strptime` pattern, `DAY_FIRST`, `MONTH_FIRST` or None.

    A year of two digits is among the hundred from `first_year`.
    """
    if is_dated(column):
        return _from_typed(column, timezone)
    text = as_text(column)
    patterned = form is not None and "%" in form
    found = None if patterned else _as_iso(text)
    if found is not None or (not patterned and (found := _as_iso(trimmed(text))) is not None):
        return _from_typed(found, timezone)
    coded = trimmed(text).dictionary_encode()  # times repeat, and these parsers are slower
    parse = _by_pattern if patterned else _by_forms
    return parse(coded.dictionary, form or "", timezone, first_year or _FIRST_YEAR).take(coded.indices)


def lack_century(text: pa.Array, times: pa.Array) -> np.ndarray | None:
    """Which `times` lie years ahead only because their `text` has two digits to the year, or None if none can."""
    ahead = date.today().year + 2
    if not len(times) or (pc.max(times).value or 0) < datetime(ahead, 1, 1, tzinfo=UTC).timestamp() * 1e6:
        return None
    years, unclear = pc.year(times).fill_null(0).to_numpy(), np.zeros(len(times), bool)
    for year in range(ahead, _FIRST_YEAR + 100):
        rows = np.flatnonzero(years == year)
        unclear[rows] = ~matches(as_text(text.take(rows)), f"{year - 1}|{year}|{year + 1}")  # a zone may shift it
    return unclear


def short_dates(column: pa.Array) -> set[tuple[int, int, int]]:
    """The year, first part and second part of each date that is written like 03/04/2024."""
    if not is_text(column) or _as_iso(column) is not None:
        return set()
    days = pc.extract_regex(column, rf"(?i)^\s*{_WEEKDAY}(?P<day>\d\d?[-/.] ?\d\d?[-/.] ?\d+)").drop_null().field("day")
    parts = _parts(pc.unique(days), _EITHER).drop_null()
    return set(zip(*(_number(parts, name).tolist() for name in ("year", "one", "two")), strict=True))


def orders_of(dates: set[tuple[int, int, int]]) -> set[str]:
    """The orders that some of the `short_dates` must have."""
    years, ones, twos = (set(part) for part in zip(*dates, strict=True))
    if max(years) <= 31 and max(twos) <= 12 and len(years) > len(ones):
        return set()  # as in 24/01/30, 24/01/31, where the year may come first
    return {
        DAY_FIRST if one > 12 else MONTH_FIRST for _, one, two in dates if min(one, two) <= 12 < max(one, two) <= 31
    }


def civil(year: np.ndarray, month: np.ndarray, day: np.ndarray, *clock: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds since 1970 for dates with an hour, minute and second, and which of them exist."""
    hour, minute, second = clock
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first, after = (
        start.astype("datetime64[D]").astype(np.int64) for start in (months, months + np.timedelta64(1, "M"))
    )
    valid = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (first + day <= after)
    valid &= ((hour < 24) & (minute < 60) & (second <= 60)) | ((hour == 24) & (minute + second == 0))
    return ((((first + day - 1) * 24 + hour) * 60 + minute) * 60 + second) * 1_000_000, valid


def localised(wall: pa.Array, timezone: str) -> pa.Array:
    """Instants from the microseconds on a wall clock. In the hour that a zone repeats, the first is taken."""
    if timezone != "UTC":
        wall = pc.assume_timezone(wall.cast(pa.timestamp("us")), timezone, ambiguous="earliest", nonexistent="latest")
    return wall.cast(TIMESTAMP)


def _as_iso(text: pa.Array) -> pa.Array | None:
    return next((found for kind in _ISO if (found := cast_all(text, kind)) is not None), None)


def _from_typed(column: pa.Array, timezone: str) -> pa.Array:
    if pa.types.is_date(column.type):
        column = column.cast(pa.date64()).cast(pa.int64()).cast(pa.timestamp("ms"))
    ticks = column.cast(pa.int64()).fill_null(0).to_numpy()
    scale = {"s": 1_000_000, "ms": 1000, "us": 1, "ns": 1}[column.type.unit]
    ticks = ticks // 1000 if column.type.unit == "ns" else ticks
    unknown = flags(column.is_null()) | (ticks < FIRST // scale) | (ticks > LAST // scale)
    micros = pa.array(ticks * scale, mask=unknown if unknown.any() else None)
    return localised(micros, "UTC" if column.type.tz else timezone)


def _by_pattern(text: pa.Array, pattern: str, timezone: str, first_year: int) -> pa.Array:
    import pandas  # Arrow's own strptime has no fractions, and takes 30 February for 1 March

    text = without(text, matches(text, "^(now|today)$"))  # which pandas reads under any pattern
    zoned = "%z" in pattern or "%Z" in pattern
    try:
        parsed = pandas.to_datetime(text.to_pandas(), format=pattern, errors="coerce", utc=zoned)
    except Exception as error:  # a pattern with a repeated code fails inside `re`
        raise InputError(f"--time-format {pattern!r} cannot be used: {error}") from None
    if "%y" in pattern and first_year != _FIRST_YEAR:
        centuries = (parsed.dt.year - first_year) // 100
        for count in centuries.dropna().unique():
            parsed[centuries == count] -= pandas.DateOffset(years=100 * int(count))
    return _from_typed(pa.array(parsed), "UTC" if pattern.endswith(("Z", "UTC", "GMT")) else timezone)


def _by_forms(text: pa.Array, order: str, timezone: str, first_year: int) -> pa.Array:
    text, left = _tidied(text), np.arange(len(text))
    micros, known = np.zeros(len(text), np.int64), np.zeros(len(text), bool)
    for form in _FORMS:
        if len(left) and (form is not _EITHER or order):
            parts = _parts(text.take(left), form)
            fits = flags(parts.is_valid())
            micros[left[fits]], known[left[fits]] = _assemble(parts.filter(fits), order, timezone, first_year)
            left = left[~fits]
    return pa.array(micros, mask=~known).cast(TIMESTAMP)


def _assemble(parts: pa.StructArray, order: str, timezone: str, first_year: int) -> tuple[np.ndarray, np.ndarray]:
    names = {field.name for field in parts.type}
    year, hour = _number(parts, "year"), _number(parts, "hour")
    year = np.where(matches(parts.field("year"), r"^\d\d$"), first_year + (year - first_year) % 100, year)
    if "one" in names:
        day, month = (_number(parts, name) for name in (("one", "two") if order == DAY_FIRST else ("two", "one")))
    elif "name" in names:
        spellings = pa.array([*_MONTHS, *(name[:3] for name in _MONTHS), *(name[:4] for name in _MONTHS)])
        index = pc.index_in(parts.field("name"), spellings).fill_null(-1).to_numpy()
        day, month = _number(parts, "day"), np.where(index < 0, 0, index % 12 + 1)
    else:
        day, month = _number(parts, "day"), _number(parts, "month")
    if "half" in names:
        am, pm = matches(parts.field("half"), "a"), matches(parts.field("half"), "p")
        hour = np.where((am | pm) & (hour <= 12), hour % 12 + 12 * pm, hour)
    wall, valid = civil(year, month, day, hour, _number(parts, "minute"), _number(parts, "second"))
    wall += pc.utf8_slice_codeunits(pc.utf8_rpad(parts.field("fraction"), 6, "0"), 0, 6).cast(pa.int64()).to_numpy()
    hours, minutes = _number(parts, "ahead"), _number(parts, "ahead_minutes")
    ahead = (hours * 60 + minutes) * np.where(matches(parts.field("sign"), "-"), -60_000_000, 60_000_000)
    zoned = matches(parts.field("zone"), ".") | matches(parts.field("sign"), ".")
    local = localised(pa.array(wall * valid), timezone).cast(pa.int64()).to_numpy()
    return np.where(zoned, wall - ahead, local), valid & (hours <= 18) & (minutes < 60) & (wall >= FIRST)


def _tidied(text: pa.Array) -> pa.Array:
    return pc.binary_join(pc.utf8_split_whitespace(pc.utf8_lower(trimmed(text))), pa.scalar(" ", text.type))


def _parts(text: pa.Array, form: str) -> pa.StructArray:
    return pc.extract_regex(text, f"^{_WEEKDAY}{form}$")


def _number(parts: pa.StructArray, name: str) -> np.ndarray:
    return pc.utf8_lpad(parts.field(name), 1, "0").cast(pa.int64()).to_numpy()
