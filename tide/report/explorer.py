"""What the page's script explores. Vertices are numbered, so that each id and name is in the page once."""

from collections.abc import Mapping
from itertools import islice

from jinja2.utils import htmlsafe_json_dumps

from tide.report.findings import Findings
from tide.report.records import TOP, Backing, Moment
from tide.report.wording import counts, when

_MOST_BYTES = 1_800_000
_SHARES = (1, 0.3, 0.1, 0.02)  # of the rows and changes, tried in turn: only very long ids need more than the first


def explorer_json(found: Findings, labels: Mapping[str, str]) -> str:
    """JSON that is safe inside a script element."""
    for share in _SHARES:
        text = htmlsafe_json_dumps(_data(found, labels, share), separators=(",", ":"), ensure_ascii=False)
        if len(text.encode()) <= _MOST_BYTES:
            break
    return text


def _data(found: Findings, labels: Mapping[str, str], share: float) -> dict[str, object]:
    digest, front, clock, depth = found.digest, found.digest.front, found.digest.clock, round(TOP * share)
    numbers: dict[str, int] = {}

    def number(vertex: str) -> int:
        return numbers.setdefault(vertex, len(numbers))

    def backing(one: Backing) -> list[object]:
        return [one.total, [[number(other), part] for other, part in one.largest.items()]]

    def described(moment: Moment) -> dict[str, object]:
        ranking, places = moment.rankings[digest.algorithm or ""], found.standing(moment)
        backings = moment.backings | (front.backings if moment.time == front.time else {})
        return {
            "time": moment.time,
            "when": when(clock, moment.time),
            "complete": moment.complete,
            "vertices": [number(vertex) for vertex in islice(ranking, depth)],
            "scores": list(islice(ranking.values(), depth)),
            "places": list(islice(places.values(), depth)),
            "errors": moment.errors and moment.errors[:depth],
            "backings": {number(v): backing(one) for v, one in islice(backings.items(), round(len(backings) * share))},
        }

    for vertex in (*found.leaders, *front.drawn):
        number(vertex)
    moments = [described(moment) for moment in found.ranked]
    changes = [
        [change.time, when(clock, change.time), number(change.vertex), change.change, counts(change)]
        for change in found.events[: round(len(found.events) * share)]
    ]
    return {
        "moments": moments,
        "now": max((i for i, moment in enumerate(found.ranked) if moment.time <= front.time), default=0),
        "changes": changes,
        "ids": list(numbers),
        "labels": {i: labels[vertex] for vertex, i in numbers.items() if labels[vertex] != vertex},
    }
