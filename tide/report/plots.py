"""Altair charts for notebooks. Each can be changed further, as any Altair chart can."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import altair as alt
import pyarrow as pa

from tide.analysis.scores import ScoreTables
from tide.charting import BLUE, WIDTH, Rows, chart_of, script_safe
from tide.checks import require_count
from tide.errors import InputError
from tide.graph.vertices import id_texts
from tide.graph.views import View
from tide.models import Clock
from tide.report.excerpts import arrivals, edge_counts, has_groups, largest_groups, last_top, rows_about
from tide.report.wording import (
    display_names,
    distinct_labels,
    margin,
    measure_title,
    sampling_of,
    scores_title,
    shown,
    when,
)

_MOST_SIZES = 200  # times at which a history's graph is measured
_MOST_GROUPS = 15
_ERROR = "simulation error (95%)"


def plot_scores(
    scores: ScoreTables, *, top: int | None = None, vertices: Any = None, y: str = "mean", measure: Any = None
) -> Any:
    """The `top` vertices of the last time, or the given `vertices`: bars for a graph, and lines for a history.

    Lines show the `mean`, or with `y="rank"` the rank. `measure` names one or more of the summary's measures to show
    instead, which is the default for components and communities over a history. At one time, they show the sizes of
    their largest groups if they have labels.
    """
    if y not in ("mean", "rank"):
        raise InputError(f"y must be 'mean' or 'rank', not {y!r}.")
    over_time = len(scores.view.moments) > 1
    whole = scores.schema is None or (scores.algorithm.forms_groups and top is None and vertices is None)
    if whole and measure is None and not over_time and has_groups(scores):
        return _groups(scores)
    if measure is not None or whole:
        return _measures(scores, [measure] if isinstance(measure, str) else measure)
    if vertices is None:
        top = (6 if over_time else 10) if top is None else top
        require_count(top, "top")
        vertices = last_top(scores, top)["vertex"].to_pylist()
    ids, tables = id_texts(vertices).to_pylist(), rows_about(scores, vertices)
    labels = _labels(ids, pa.concat_tables(tables.values()))
    # A vertex that is not in the graph scores 0, but has neither a rank nor a distance.
    absent = dict.fromkeys(("mean", "low", "high"), None if scores.algorithm.ascending else 0) | {"rank": None}
    rows = []
    for time, table in tables.items():
        found = {str(row.pop("vertex")): row for row in table.select(["vertex", *absent]).to_pylist()}
        rows += [{"time": _x(scores.view.clock, time), "vertex": labels[i]} | found.get(i, absent) for i in ids]
    return (_lines if over_time else _bars)(scores, rows, list(labels.values()), y)


def plot_history(history: View) -> Any:
    """The events in each batch, and the edges in the graph."""
    some = history.moments[:: -math.ceil(len(history.moments) / _MOST_SIZES)][::-1]
    size = measure_title("edges") if history.sampling.sampled else "Edges in the graph"
    edges = _counts(history.clock, size, some, edge_counts(history, some)).mark_line(color=BLUE, point=len(some) < 3)
    panels = plot_arrivals(history, history.moments), edges
    return alt.vconcat(*panels, title=heading("History", history)).resolve_scale(x="shared")


def plot_arrivals(view: View, times: Sequence[int]) -> Any:
    """Bars of the events in the batches that end at the times."""
    thickness = min(8, max(1, 0.7 * WIDTH * int(view.clock.every.span) / (times[-1] - times[0] or 1)))
    chart = _counts(view.clock, measure_title("arrivals"), times, arrivals(view, times))
    return chart.mark_bar(size=thickness, color=BLUE)


def _counts(clock: Clock, name: str, times: Sequence[int], values: list[int]) -> Any:
    chart = chart_of([{"time": _x(clock, time), "count": n} for time, n in zip(times, values, strict=True)])
    return chart.encode(_across(clock), alt.Y("count:Q", title=None)).properties(height=130, title=_panel(name))


def _groups(scores: ScoreTables) -> Any:
    groups = largest_groups(scores, _MOST_GROUPS, 1).select(["label", "size"]).to_pylist()
    chart = chart_of([group | {"label": script_safe(shown(group["label"]))} for group in groups]).mark_bar(color=BLUE)
    members = alt.X("size:Q", title="members", axis=alt.Axis(tickMinStep=1))
    chart = chart.encode(members, alt.Y("label:N", sort=None, title=None), tooltip=["label:N", "size:Q"])
    return chart.properties(title=_scores_heading(scores))


def _bars(scores: ScoreTables, rows: Rows, order: list[str], y: str) -> Any:
    chart = chart_of(rows).encode(alt.Y("vertex:N", sort=order, title=None))
    layers = _whiskered(chart, _uncertain(rows), "score", _tooltip("vertex:N", "rank:Q"))
    return alt.layer(*layers, title=_scores_heading(scores, "Lines" * _uncertain(rows)))


def _lines(scores: ScoreTables, rows: Rows, order: list[str], y: str) -> Any:
    view = scores.view
    scale = alt.Scale(domain=order, scheme="tableau10" if len(order) <= 10 else "tableau20")
    color = alt.Color("vertex:N", scale=scale, legend=alt.Legend(title=None, symbolOpacity=1))
    chart = chart_of(rows).encode(_across(view.clock), color).properties(height=280)
    if y == "rank":
        axis = alt.Axis(values=[step * 10**power for power in range(9) for step in (1, 2, 5)])
        ranks = alt.Y("rank:Q", axis=axis, scale=alt.Scale(type="log", reverse=True, domainMin=1, nice=False))
        layers = [chart.mark_line().encode(ranks, tooltip=_tooltip("vertex:N", "rank:Q"))]
    else:
        layers = _banded(chart, _uncertain(rows), "score", _tooltip("vertex:N", "rank:Q"))
    return alt.layer(*layers, title=_scores_heading(scores, "Bands" * (len(layers) > 1)))


def _measures(scores: ScoreTables, wanted: Sequence[str] | None) -> Any:
    view, known = scores.view, list(dict.fromkeys(measure.measure for measure in scores.measures))
    names = [name for name in known if "." in name] if wanted is None else []
    for name in wanted or ():
        names.append(name if name in known else f"{scores.name}.{name}")
        if names[-1] not in known:
            raise InputError(f"{scores.name} has no measure {name!r}. It has: {', '.join(known)}.")
    panels, marks, over_time = [], "", len(view.moments) > 1
    for name in names:
        found = sorted(measure for measure in scores.measures if measure.measure == name)
        rows = [measure._asdict() | {"time": _x(view.clock, measure.time)} for measure in found]
        chart = chart_of(rows)
        if over_time:
            chart = chart.encode(_across(view.clock), color=alt.value(BLUE)).properties(height=130)
        layers = (_banded if over_time else _whiskered)(chart, _uncertain(rows), None, _tooltip())
        panels.append(alt.layer(*layers, title=_panel(measure_title(name))))
        marks = marks or ("Bands" if over_time else "Lines") * _uncertain(rows)
    return alt.vconcat(*panels, title=_scores_heading(scores, marks))


def _uncertain(rows: Rows) -> bool:
    """The model does not tell: a spread is random under any, and expected degree is exact under decay."""
    return any(row["low"] is not None and margin(row["mean"], row["low"], row["high"]) for row in rows)


def _banded(chart: Any, uncertain: bool, axis: str | None, tooltip: list[Any]) -> list[Any]:
    band = chart.mark_area(opacity=0.2).encode(alt.Y("low:Q", title=axis), y2="high:Q")
    return [band] * uncertain + [chart.mark_line().encode(alt.Y("mean:Q", title=axis), tooltip=tooltip)]


def _whiskered(chart: Any, uncertain: bool, axis: str | None, tooltip: list[Any]) -> list[Any]:
    bars = chart.mark_bar(color=BLUE, opacity=0.6).encode(alt.X("mean:Q", title=axis), tooltip=tooltip)
    return [bars] + [chart.mark_rule(size=2).encode(alt.X("low:Q", title=axis), x2="high:Q")] * uncertain


def _tooltip(*fields: str) -> list[Any]:
    return [*fields, *(alt.Tooltip(f"{name}:Q", format=",.4~r") for name in ("mean", "low", "high"))]


def _scores_heading(scores: ScoreTables, marks: str = "") -> Any:
    view = scores.view
    return heading(scores_title(scores), replace(view, sampling=sampling_of(scores, view.moments[-1])), marks)


def heading(text: str, view: View, marks: str = "") -> Any:
    """A chart's title, with the model under it. `marks` names those that show simulation error."""
    clock, last = view.clock, view.moments[-1]
    notes = [view.sampling.description + (f", at {when(clock, last)}" if len(view.moments) == 1 else "")]
    extra = [f"{marks} show {_ERROR}."] * bool(marks)
    extra += ["The last batch is incomplete."] * (not view.census.complete(clock, last))
    return alt.Title(
        script_safe(text),
        subtitle=list(map(script_safe, notes + [" ".join(extra)] * bool(extra))),
        anchor="start",
        offset=12,
    )


def _panel(text: str) -> Any:
    return alt.Title(script_safe(text), anchor="start", frame="group", fontSize=12, fontWeight="normal")


def _x(clock: Clock, time: int) -> float:
    """What the zone's clocks read, as if it were UTC: a chart would otherwise use the zone of the reader's browser."""
    moment = clock.value(time)
    return moment.replace(tzinfo=UTC).timestamp() * 1000 if isinstance(moment, datetime) else moment


def _across(clock: Clock) -> Any:
    if clock.calendar:
        return alt.X("time:T", title=f"time ({clock.timezone})", scale=alt.Scale(type="utc"))
    return alt.X("time:Q", scale=alt.Scale(zero=False, nice=False), axis=alt.Axis(tickMinStep=1))


def _labels(ids: list[str], table: pa.Table) -> dict[str, str]:
    labels = distinct_labels(map(shown, ids), display_names(table))
    return {vertex: script_safe(labels[shown(vertex)]) for vertex in ids}
