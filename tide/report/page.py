"""`report.html`: one file with no script, which makes no request."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from os import PathLike
from typing import Any

from tide import __version__
from tide.analysis.scores import ScoreTables
from tide.errors import InputError
from tide.files.writing import NO_READS, REPORT
from tide.report.charts import Chart, measure_chart, rank_chart, spark
from tide.report.digest import DRAWN, Digest, Row
from tide.report.drawing import draw
from tide.report.findings import Findings
from tide.report.markup import fill
from tide.report.wording import measure_title, number, period, shown, title, when

_LINES = 4  # leaders in the chart of ranks
_MOST_CHARTS, _MOST_FACTS = 24, 60
_WORKINGS = (".iterations", ".alpha", ".pivots")  # measures of the run, and not of the graph
_ISO = re.compile(r"(\d{4}-\d\d-\d\d)T([\d:.]{8,15})([+-]\d\d:\d\d)")
_WARNINGS = {"late_rows": "Rows that came late", "skipped_rows": "Rows that were skipped"}


@dataclass(frozen=True)
class Gauge:
    """A measure's newest `mean, low, high`, and its chart if it has a past."""

    name: str
    title: str
    now: list[float]
    chart: Chart | None


def write_report(
    path: str | PathLike, *results: ScoreTables | Mapping[str, ScoreTables], simulated: bool = False
) -> None:
    """Write the page that `tide run` publishes, of any scores of one stream, such as those that `analyze` gives."""
    by_model: dict[str, dict[str, ScoreTables]] = {}
    for result in results:
        for scores in result.values() if isinstance(result, Mapping) else [result]:
            if not isinstance(scores, ScoreTables):
                raise InputError(f"A report is made of scores, as from tide.katz, not {type(scores).__name__}.")
            if by_model.setdefault(scores.view.model.label, {}).setdefault(scores.name, scores) is not scores:
                raise InputError(f"A report takes {scores.name} under {scores.view.model.label} just once.")
    with NO_READS.file(path, "The path", REPORT).writing() as file:
        file.write(render(Digest.of(by_model, simulated=simulated)).encode())


def render(digest: Digest) -> str:
    """The page."""
    found, newest = Findings(digest), digest.moments[-1]
    health = [name for name in newest.measures if "." not in name or name.endswith(_WORKINGS)]
    charted = [name for name in health if name in ("arrivals", "edges") or name.endswith(".iterations")]
    structure = [name for name in newest.measures if name not in health and not re.match(r"motifs\.m\d", name)]
    movers = [move.vertex for move in found.risers + found.fallers]
    lines = dict.fromkeys(
        found.leaders[:_LINES] + [moves[0].vertex for moves in (found.risers, found.fallers) if moves]
    )
    return fill(
        "report.html",
        digest=digest,
        found=found,
        newest=newest,
        version=__version__,
        when=partial(when, digest.clock),
        period=partial(period, digest.clock),
        label=lambda vertex: digest.names.get(vertex, vertex),
        bars=_bars,
        ranks=_ranks(found, list(lines)),
        sparks=_sparks(found, movers),
        drawing=draw(found.leaders[:DRAWN], digest.front.ties),
        structure=[_gauge(digest, name) for name in structure[:_MOST_CHARTS]],
        gauges=[_gauge(digest, name) for name in sorted(charted, key=lambda name: ("." in name, name))[:_MOST_CHARTS]],
        facts=_facts(digest, [name for name in health if name not in charted]),
        warnings={words: _fact(digest.health[key]) for key, words in _WARNINGS.items() if digest.health.get(key)},
    )


def _bars(rows: list[Row]) -> list[list[float]]:
    """Each row's `mean, low, high` as a percentage of the greatest."""
    most = max((abs(value) for row in rows for value in row[1:] if math.isfinite(value)), default=0) or 1
    return [[100 * abs(value) / most if math.isfinite(value) else 0 for value in row[1:]] for row in rows]


def _ranks(found: Findings, vertices: list[str]) -> Chart | None:
    if len(found.ranked) < 2 or not vertices:
        return None
    times = [moment.time for moment in found.ranked]
    return rank_chart(found.digest.clock, times, found.trail, vertices, found.ranked[-1].complete)


def _sparks(found: Findings, vertices: list[str]) -> dict[str, str]:
    """Over just the span that the words beside them are about."""
    if not found.span:
        return {}
    span = slice(found.ranked.index(found.span[0]), found.ranked.index(found.span[1]) + 1)
    times = [moment.time for moment in found.ranked[span]]
    return {vertex: spark(times, found.trail[span], vertex) for vertex in vertices}


def _gauge(digest: Digest, name: str) -> Gauge:
    newest = digest.moments[-1]
    known = {m.time: m.measures[name] for m in digest.moments if math.isfinite(sum(m.measures.get(name, [math.nan])))}
    chart = None
    if len(known) > 1:
        complete = newest.complete or newest.time not in known
        chart = measure_chart(digest.clock, list(known), list(known.values()), complete, stems=name == "arrivals")
    return Gauge(name, measure_title(name), newest.measures[name], chart)


def _facts(digest: Digest, measures: list[str]) -> dict[str, dict[str, str]]:
    """Tables by heading: the plain items of the health, then each group of them."""
    groups = {title(key): value for key, value in digest.health.items() if isinstance(value, Mapping)}
    run = {title(key): value for key, value in digest.health.items() if not isinstance(value, Mapping)}
    run |= {measure_title(name): digest.moments[-1].measures[name][0] for name in measures}
    return {
        heading: {shown(key): _fact(value) for key, value in islice(facts.items(), _MOST_FACTS) if _given(value)}
        for heading, facts in ({"This run": run} | groups).items()
    }


def _given(value: Any) -> bool:
    return value not in (None, "", [], (), {})


def _fact(value: Any) -> str:
    if isinstance(value, Mapping):
        value = [f"{key} = {_fact(item)}" for key, item in value.items() if _given(item)]
    if isinstance(value, list | tuple):
        return shown(", ".join(map(_fact, value)))
    if isinstance(value, str) and (iso := _ISO.fullmatch(value)):
        return f"{iso[1]} {iso[2]} {iso[3].replace('+00:00', 'UTC')}"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else number(value) if isinstance(value, float) else shown(value)
