"""`report.html`: one file that makes no request. Its script adds the explorer, and all the rest reads without it."""

import math
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import islice
from os import PathLike
from typing import Any

from tide import __version__
from tide.analysis.scores import ScoreTables
from tide.errors import InputError
from tide.files.writing import NO_READS, REPORT
from tide.report.charts import Chart, measure_chart, pins, score_chart
from tide.report.digest import Digest
from tide.report.drawing import draw
from tide.report.explorer import explorer_json
from tide.report.findings import Findings
from tide.report.markup import fill, source
from tide.report.records import RANKED_TIMES, Row
from tide.report.wording import distinct_labels, measure_title, number, period, shown, title, when
from tide.trends.changes import FDR

_LINES = 5  # leaders in the chart of scores
_MOST_CHARTS, _MOST_FACTS = 24, 60
_WORKINGS = (".iterations", ".alpha", ".pivots")  # measures of the run, and not of the graph
_ISO = re.compile(r"(\d{4}-\d\d-\d\d)T([\d:.]{8,15})([+-]\d\d:\d\d)")
_WARNINGS = {"late_rows": "Rows that came late", "skipped_rows": "Rows that were skipped"}


@dataclass(frozen=True)
class Gauge:
    """A measure's `mean, low, high` at the time of the headline, and its chart if it has a past."""

    name: str
    title: str
    now: list[float]
    chart: Chart | None


@dataclass(frozen=True)
class Timeline:
    """The events in each batch, and the position and row of a pin for each of the main events."""

    chart: Chart
    pins: list[tuple[float, int]]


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
    found, front, script = Findings(digest), digest.front, source("explorer.js")
    health = [name for name in found.now.measures if "." not in name or name.endswith(_WORKINGS)]
    charted = [name for name in health if name == "edges" or name.endswith(".iterations")]
    structure = [name for name in found.now.measures if name not in health and not re.match(r"motifs\.m\d", name)]
    labels = distinct_labels(digest.vertices, digest.names)
    # Where the least score is the best, the greatest must not be the largest dot.
    sizes = {} if digest.algorithm in front.ascending else front.rankings.get(digest.model, {})
    return fill(
        "report.html",
        digest=digest,
        found=found,
        fdr=FDR,
        version=__version__,
        when=partial(when, digest.clock),
        period=partial(period, digest.clock),
        labels=labels,
        bars=_bars,
        scores=_scores(found),
        timeline=_timeline(found),
        drawing=draw(front.drawn, front.ties, sizes, labels),
        explorer=explorer_json(found, labels) if found.ranked else None,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        structure=[_gauge(found, name) for name in structure[:_MOST_CHARTS]],
        gauges=[_gauge(found, name) for name in sorted(charted, key=lambda name: ("." in name, name))[:_MOST_CHARTS]],
        facts=_facts(digest, [name for name in health if name not in (*charted, "arrivals")]),
        warnings={words: _fact(digest.health[key]) for key, words in _WARNINGS.items() if digest.health.get(key)},
    )


def _bars(rows: list[Row]) -> list[list[float]]:
    """Each row's `mean, low, high` as a percentage of the greatest."""
    most = max((abs(value) for row in rows for value in row[1:] if math.isfinite(value)), default=0) or 1
    return [[100 * abs(value) / most if math.isfinite(value) else 0 for value in row[1:]] for row in rows]


def _scores(found: Findings) -> Chart | None:
    """Of the leaders, over the times whose whole rankings are kept."""
    moments = found.ranked[-RANKED_TIMES:]
    rankings = [moment.rankings[found.digest.algorithm or ""] for moment in moments]
    vertices = [vertex for vertex in found.leaders[:_LINES] if any(vertex in ranking for ranking in rankings)]
    if len(moments) < 2 or not vertices:
        return None
    times = [moment.time for moment in moments]
    return score_chart(found.digest.clock, times, rankings, vertices, moments[-1].complete)


def _timeline(found: Findings) -> Timeline | None:
    chart, times = _chart(found.digest, "arrivals", stems=True)
    return Timeline(chart, pins(times, [event.time for event in found.main_events])) if chart else None


def _gauge(found: Findings, name: str) -> Gauge:
    return Gauge(name, measure_title(name), found.now.measures[name], _chart(found.digest, name)[0])


def _chart(digest: Digest, name: str, stems: bool = False) -> tuple[Chart | None, list[int]]:
    """A measure's chart, if it has a past, and the times at which it is known."""
    newest = digest.moments[-1]
    known = {m.time: m.measures[name] for m in digest.moments if math.isfinite(sum(m.measures.get(name, [math.nan])))}
    if len(known) < 2:
        return None, list(known)
    complete = newest.complete or newest.time not in known
    return measure_chart(digest.clock, list(known), list(known.values()), complete, stems), list(known)


def _facts(digest: Digest, measures: list[str]) -> dict[str, dict[str, str]]:
    """Tables by heading: the plain items of the health, then each group of them."""
    groups = {title(key): value for key, value in digest.health.items() if isinstance(value, Mapping)}
    run = {title(key): value for key, value in digest.health.items() if not isinstance(value, Mapping)}
    newest = digest.moments[-1].measures
    run |= {measure_title(name): newest[name][0] for name in measures if name in newest}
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
