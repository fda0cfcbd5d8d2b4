"""The geometry of the page's charts. Positions are percentages, so charts stretch to any screen while text does not."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, groupby

from tide.models import Clock
from tide.report.wording import number, round_numbers, time_marks

Point = tuple[float, float]
Scale = Callable[[float], float]
_PIN_WIDTH = 8  # in percent of a chart on a phone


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


def score_chart(
    clock: Clock, times: Sequence[int], rankings: Sequence[Mapping[str, float]], vertices: Sequence[str], complete: bool
) -> Chart:
    """A line for each vertex, which has a gap at the times when it is not listed."""
    scores = [ranking[vertex] for ranking in rankings for vertex in vertices if vertex in ranking]
    marks = round_numbers(min(0, *scores), max(0, *scores), 4)
    x, y, lines = _scale(times[0], times[-1]), _scale(marks[-1], marks[0]), []
    for vertex in vertices:
        listed = groupby(zip(times, rankings, strict=True), lambda pair: vertex in pair[1])  # noqa: B023
        runs = [[(x(time), y(ranking[vertex])) for time, ranking in run] for known, run in listed if known]
        lines.append(Line("".join(map(_path, runs)), runs[-1][-1], vertex))
    up = [(y(mark), _brief(mark)) for mark in marks]
    return Chart(lines, _across(clock, times, 5), up, _unfinished(clock, times, complete))


def pins(times: Sequence[int], pinned: Sequence[int]) -> list[tuple[float, int]]:
    """For each of the `pinned` times, in order: its position, and a row in which it is clear of the others."""
    x, rows, found = _scale(times[0], times[-1]), dict[int, float](), []
    for time in pinned:
        left = min(100, max(0, x(time)))
        row = next(row for row in count() if left - rows.get(row, -math.inf) >= _PIN_WIDTH)
        rows[row] = left
        found.append((left, row))
    return found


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
    return "M" + "L".join(f"{x:.2f} {y:.1f}" for x, y in points) + "h0" * (len(points) == 1)


def _brief(value: float) -> str:
    size, letter = next(
        (unit for unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if unit[0] <= abs(value) < 1e12), (1, "")
    )
    return number(value / size) + letter
