"""The geometry of the page's charts. Positions are percentages, so charts stretch to any screen while text does not."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from tide.models import Clock
from tide.report.wording import number, round_numbers, time_marks

Point = tuple[float, float]
Scale = Callable[[float], float]
_RANK_MARKS = (1, 2, 5, 10, 20, 50, 100)


@dataclass(frozen=True)
class Line:
    """`path` and `band` are SVG paths in a box of 100 by 100, and `end` is where the line stops."""

    path: str
    end: Point | None
    vertex: str = ""
    band: str = ""


@dataclass(frozen=True)
class Chart:
    """Marks are positions with their labels. The last batch is incomplete from `unfinished` on."""

    lines: list[Line]
    across: list[tuple[float, str]]
    up: list[tuple[float, str]]
    unfinished: float | None


def rank_chart(
    clock: Clock, times: Sequence[int], ranks: Sequence[Mapping[str, int]], vertices: Sequence[str], complete: bool
) -> Chart:
    """First is at the top, on a log scale. A vertex that is not listed at a time runs along the bottom."""
    depth = max(map(len, ranks))
    unlisted = any(vertex not in listed for listed in ranks for vertex in vertices)
    worst = depth if unlisted else max(listed[vertex] for listed in ranks for vertex in vertices)
    x, floor = _scale(times[0], times[-1]), math.log(max(worst, 2)) * (1.15 if unlisted else 1.0)

    def y(rank: int | None) -> float:
        return 100 * math.log(rank) / floor if rank else 100

    lines = []
    for vertex in vertices:
        points = [(x(time), y(listed.get(vertex))) for time, listed in zip(times, ranks, strict=True)]
        lines.append(Line(_path(points), points[-1], vertex))
    up = [(y(rank), str(rank)) for rank in _RANK_MARKS if rank <= max(worst, 2)] + [(y(None), "lower")] * unlisted
    return Chart(lines, _across(clock, times, 6), up, _unfinished(clock, times, complete))


def spark(times: Sequence[int], ranks: Sequence[Mapping[str, int]], vertex: str) -> str:
    """A path of one vertex's ranks, from its best at the top to its worst at the bottom."""
    heights = [math.log(listed.get(vertex, max(map(len, ranks)) + 1)) for listed in ranks]
    x, y = _scale(times[0], times[-1]), _scale(min(heights), max(*heights, min(heights) + 0.1))
    return _path([(x(time), y(height)) for time, height in zip(times, heights, strict=True)])


def measure_chart(
    clock: Clock, times: Sequence[int], values: Sequence[Sequence[float]], complete: bool, stems: bool = False
) -> Chart:
    """A line of means in the band of their intervals; or with `stems`, a stroke up to each."""
    numbers = [value for triple in values for value in triple]
    marks = round_numbers(min(0, *numbers), max(0, *numbers), 3, whole=all(value % 1 == 0 for value in numbers))
    x, y = _scale(times[0], times[-1]), _scale(marks[-1], marks[0])
    means, lows, highs = (
        [(x(t), y(v)) for t, v in zip(times, side, strict=True)] for side in zip(*values, strict=True)
    )
    line = Line(_path(means), means[-1], band="" if lows == highs else _path(highs + lows[::-1]) + "Z")
    if stems:
        line = Line("".join(_path([(left, y(0)), (left, top)]) for left, top in means), None)
    up = [(y(mark), _brief(mark)) for mark in marks]
    return Chart([line], _across(clock, times, 4), up, _unfinished(clock, times, complete))


def _scale(first: float, last: float) -> Scale:
    return lambda value: 100 * (value - first) / (last - first)


def _across(clock: Clock, times: Sequence[int], most: int) -> list[tuple[float, str]]:
    return [(_scale(times[0], times[-1])(time), label) for time, label in time_marks(clock, times, most)]


def _unfinished(clock: Clock, times: Sequence[int], complete: bool) -> float | None:
    start = max(times[-2], clock.start(clock.batch(times[-1] - 1)))
    return None if complete else _scale(times[0], times[-1])(start)


def _path(points: Sequence[Point]) -> str:
    return "M" + "L".join(f"{x:.2f} {y:.1f}" for x, y in points)


def _brief(value: float) -> str:
    size, letter = next(
        (unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if unit[0] <= abs(value) < 1e12), (1, "")
    )
    return number(value / size) + letter
