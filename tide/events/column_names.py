"""What people call the columns of an edge list."""

import re

_NAMES = {
    "src": "src source from sender u i actor origin author caller payer rater follower node1 user1 id1 vertex1 "
    "startid idorigh",
    "dst": "dst dest destination target tgt to recipient receiver v j callee payee ratee followee node2 user2 id2 "
    "vertex2 endid idresph",
    "time": "time timestamp ts t datetime date dt created createdat sent sentat when epoch unixtime unixts "
    "unixtimestamp eventtime eventtimestamp eventdate blocktimestamp blocktime occurredat creationdate createdtime "
    "createddate timeset updatehistory",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_END = re.compile(r"(.{2,}?)(?:user|node|vertex|account|screen|wallet)?(?:id|name|address|addr|email)?")
_TIME = re.compile(
    r"(.+?)(?:utc|gmt|iso)?(?:in)?(s|secs?|seconds|ms|millis|milliseconds|us|micros|microseconds|ns|nanos)?"
)
_SIDES = {"src": "user|customer|reviewer", "dst": "item|product|movie|page|article|book|song|track|business"}
_CALENDAR = re.compile(r"date(?!d)|(?<![a-z])(dt|yr|created|(min|minute|hour|day|week|month|quarter|year)s?)(?![a-z])")
_UNITS = {"millis": "ms", "milliseconds": "ms", "micros": "us", "microseconds": "us", "nanos": "ns"}


def role_of(name: str) -> str | None:
    """`src`, `dst` or `time`, if the name usually means one of them."""
    word = _word(name)
    if word in _ROLES:
        return _ROLES[word]
    if (end := _END.fullmatch(word)) and _ROLES.get(end[1]) in ("src", "dst"):
        return _ROLES[end[1]]
    time = _TIME.fullmatch(word)
    return "time" if time and len(time[1]) > 1 and _ROLES.get(time[1]) == "time" else None


def side_of(name: str) -> str | None:
    """`src` for a name such as `user_id`, and `dst` for one such as `item_id`, as in bipartite data."""
    return next((role for role, pattern in _SIDES.items() if re.fullmatch(f"({pattern})(id|idx)?", _word(name))), None)


def is_calendar_name(name: str) -> bool:
    """Whether a name, such as `date` or `week`, says that the numbers under it are no seconds."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:100]).lower()
    return bool(_CALENDAR.search(words)) and not re.search(r"(?<![a-z])(s|secs?|seconds|epoch|unix)(?![a-z])", words)


def are_twins(one: str, other: str) -> bool:
    """Whether two names are of the first and the second of a pair, as `person_a` and `person_b` are."""
    one, other = _word(one), _word(other)
    return one[:-1] == other[:-1] and one[-1:] + other[-1:] in ("01", "12", "ab", "xy")


def unit_of(name: str) -> str | None:
    """The fraction of a second that a name such as `time_ms` or `time (ms)` says its numbers are in."""
    last = re.findall(r"[a-z]+", name.lower())[1:][-1:]
    return next((_UNITS.get(word, word) for word in last if word in _UNITS or word in _UNITS.values()), None)


def _word(name: str) -> str:
    return re.sub(r"[\W_]", "", name[:100].casefold())
