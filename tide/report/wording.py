"""Numbers, times and names as a reader sees them."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import pyarrow as pa

from tide.analysis.scores import ScoreTables
from tide.analysis.wrapper import Wrapper
from tide.graph.sampling import Sampling
from tide.kernels.lanes import LANES
from tide.models import Clock
from tide.models.lengths import DAY, UNITS
from tide.report.records import Change

_LONGEST = 120  # characters of an id or a name, so that no input can make a page large
_NAME_COLUMNS = ("display_name", "name", "full_name", "screen_name", "username", "handle", "vertex_label", "title")
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STEPS = (
    "1s 5s 15s 1min 5min 15min 30min 1h 2h 3h 6h 12h 1d 2d 1w 2w 1mo 2mo 3mo 6mo 12mo 24mo 60mo 120mo 600mo 60000mo"
)
_TITLES = {"katz": "Katz centrality", "pagerank": "PageRank", "hits": "HITS", "core": "Core number"}
_MEASURES = {
    "arrivals": "Events in the batch",
    "events": "Events so far",
    "edges": "Edges in the aggregate graph",
    "components.count": "Separate groups (components)",
    "components.giant": "Members of the largest component",
    "strong_components.count": "Strong components",
    "strong_components.giant": "Members of the largest strong component",
    "refine.samples": "Samples used",
    "refine.error": "Relative error reached",
    "refine.met": "Error target met (1) or missed (0)",
    "core.max": "Deepest core",
    "triangles.count": "Triangles",
    "distance.reached": "Vertices that the sources can reach",
    "spread.reached": "Vertices that the spread has reached",
    "communities.count": "Communities in a sample",
    "communities.consensus": "Communities that the samples agree on",
    "communities.modularity": "How distinct the communities are (modularity)",
}
_MEANINGS = {
    "degree": "Each one's interactions: by default, how many it receives.",
    "expected_degree": "Each one's interactions, with older ones counting for less.",
    "katz": "Attention received, counting for more when it comes from those who get attention themselves.",
    "pagerank": "Each one's share of all attention, as it is passed along from one to the next.",
    "betweenness": "How often each one lies on the shortest way between two others.",
    "distance": "How far each one is from the sources, nearest first.",
    "motifs": "How many quick sequences of three interactions each one is in.",
    "spread": "The chance of being reached from the sources.",
}


def shown(value: Any) -> str:
    """Users' text with control codes spelt out. A very long one is cut, and still differs from every other."""
    text = _INVISIBLE.sub(lambda code: code[0].encode("unicode_escape").decode(), str(value))
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 9]}…{zlib.crc32(text.encode()):08x}"


def display_names(table: pa.Table) -> dict[str, str]:
    """The names that attributes give to the vertices of a result, by id as it is `shown`."""
    columns = {re.sub("[ -]", "_", name.lower()): name for name in table.column_names}
    column = next((columns[name] for name in _NAME_COLUMNS if name in columns), None)
    pairs = zip(table["vertex"].to_pylist(), table[column].to_pylist(), strict=True) if column else ()
    return {shown(vertex): shown(name) for vertex, name in pairs if name not in (None, "")}


def distinct_labels(ids: Iterable[str], names: Mapping[str, str]) -> dict[str, str]:
    """Each vertex's display name, or else its id. A name that another vertex also goes by is followed by the id."""
    labels = {vertex: names.get(vertex, vertex) for vertex in ids}
    uses = Counter(labels.values())
    return {
        vertex: label if uses[label] == 1 or label == vertex else f"{label} ({vertex})"
        for vertex, label in labels.items()
    }


def margin(mean: float, low: float, high: float) -> str:
    """The simulation error that follows a figure, unless it is only the rounding of floats.

    >>> margin(10, 9, 11), margin(0.1, 0.1 - 1.4e-17, 0.1 + 1.4e-17)
    (' ± 1', '')
    """
    error = max(high - mean, mean - low)
    return f" ± {number(error, 2)}" if error > 1e-9 * abs(mean) else ""


def number(value: float, figures: int = 3) -> str:
    """A few figures, but every digit before the point.

    >>> [number(value) for value in (1234567.8, 12.345, 0.00012345, 3.0, 5e22)]
    ['1,234,568', '12.3', '0.000123', '3', '5e+22']
    """
    if math.isnan(value):
        return "none"
    return f"{value:,.0f}" if 10 ** (figures - 1) <= abs(value) < 1e12 else f"{value:.{figures}g}"


def counts(change: Change) -> str:
    """What was seen and what was expected.

    >>> counts(Change(9, "a", "surge", 2712, 130.4, 1508, 1))
    '2,712 events from 1,508 sources, against 130 expected'
    """
    events = f"{change.observed:,.0f} event{'s' * (change.observed != 1)}" if change.observed else "no events"
    sources = f" from {change.sources:,} source{'s' * (change.sources != 1)}" if change.observed else ""
    span = f" in {change.batches} batches" if change.batches > 1 else ""
    expected = number(change.expected, 2) if change.expected else "none"
    return f"{events}{sources}{span}, against {expected} expected"


def ordinal(rank: int) -> str:
    """
    >>> [ordinal(rank) for rank in (1, 2, 11, 23)]
    ['1st', '2nd', '11th', '23rd']
    """
    return f"{rank}{'th' if rank % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(rank % 10, 'th')}"


def title(name: str) -> str:
    """The heading for an algorithm, or for a key of the run's health."""
    words = re.sub("[._]", " ", shown(name))
    return _TITLES.get(name, words[:1].upper() + words[1:])


def scores_title(scores: ScoreTables) -> str:
    """The heading for some scores, which names the algorithm inside one that runs another."""
    algorithm = scores.algorithm
    if isinstance(algorithm, Wrapper):
        return f"{title(algorithm.of.name)} ({title(algorithm.name).lower()}, k = {algorithm.k})"
    return title(algorithm.name)


def sampling_of(scores: ScoreTables, time: int) -> Sampling:
    """The samples behind the scores of a time, which are more than the graph's if the algorithm reports so."""
    sampling, name = scores.view.sampling, f"{scores.name}.samples"
    used = next((row.mean for row in scores.measures if (row.time, row.measure) == (time, name)), None)
    if used and sampling.sampled and isinstance(scores.algorithm, Wrapper):
        return replace(sampling, sets=int(used) // LANES)
    return sampling


def measure_title(measure: str) -> str:
    algorithm, _, own = measure.partition(".")
    return _MEASURES.get(measure) or f"{title(algorithm)}: {shown(own).replace('_', ' ')}".removesuffix(": value")


def meaning(algorithm: str) -> str:
    """What an algorithm's score says, in plain words."""
    return _MEANINGS.get(algorithm, "")


def when(clock: Clock, time: int) -> str:
    """A time in the clock's zone, no finer than it needs to be."""
    moment = clock.value(time)
    if not isinstance(moment, datetime):
        return f"time {moment}"
    day = f"{moment.day} {moment:%b %Y}"
    if clock.every.follows_calendar and clock.start(clock.batch(time)) == time:
        return day
    precision = "auto" if moment.second or moment.microsecond else "minutes"
    return f"{day}, {moment.time().isoformat(precision)}"


def period(clock: Clock, first: int, last: int) -> str:
    """From one time to another, naming a day once."""
    start, end = when(clock, first), when(clock, last)
    return f"{start} to {end.removeprefix(start.partition(', ')[0] + ', ').removeprefix('time ')}"


def round_numbers(low: float, high: float, most: int, whole: bool = False) -> list[float]:
    """About `most` evenly spaced round numbers, from at or below `low` to at or above `high`.

    >>> round_numbers(0, 870, 4)
    [0, 250, 500, 750, 1000]
    """
    least = max((high - low) / most, whole) or abs(high) or 1
    power = 10 ** math.floor(math.log10(least))
    steps = (1, 2, 5, 10) if power < 10 else (1, 2, 2.5, 5, 10)
    step = next(power * factor for factor in steps if power * factor >= least)
    step = int(step) if step >= 1 else step
    first = math.floor(low / step)
    return [i * step for i in range(first, max(math.ceil(high / step), first + 1) + 1)]


def time_marks(clock: Clock, times: Sequence[int], most: int) -> list[tuple[int, str]]:
    """At most `most` round times between the first and the last, with short labels."""
    first, last = times[0], times[-1]
    if not clock.calendar:
        marks = round_numbers(first, last, most - 1, whole=True)
        return [(int(mark), str(mark)) for mark in marks if first <= mark <= last]
    clocks = [Clock.of(step, clock.timezone) for step in _STEPS.split()]
    step = next(
        c for c in clocks if c.every.span >= min(int(clock.every.span), DAY) and (last - first) / c.every.span < most
    )
    ticks = [step.start(batch) for batch in range(step.batch(first - 1) + 1, step.batch(last) + 1)] or [last]
    return [(tick, _mark(clock.value(tick), int(step.every.span))) for tick in ticks]


def _mark(moment: Any, step: int) -> str:
    if step >= UNITS["mo"]:
        return f"{moment:%Y}" if step >= 12 * UNITS["mo"] else f"{moment:%b %Y}"
    if step >= DAY or not (moment.hour or moment.minute or moment.second):
        return f"{moment.day} {moment:%b}"
    return f"{moment:%H:%M}" if step >= UNITS["min"] else f"{moment:%H:%M:%S}"
