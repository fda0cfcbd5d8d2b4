"""A graph's network picture as an Altair chart, for notebooks."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import altair as alt
import pyarrow as pa

from tide.analysis.scores import ScoreTables
from tide.charting import chart_of, script_safe
from tide.checks import first_few
from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.graph.views import View
from tide.report.drawing import FONT, GREY, PALETTE, Drawing, draw
from tide.report.excerpts import has_groups, rows_about
from tide.report.interactions import backings, busiest, ties_among
from tide.report.network import TIES_A_VERTEX, main_leaders, with_backers
from tide.report.plots import heading, plot_arrivals
from tide.report.wording import display_names, distinct_labels, scores_title, shown

_MOST_DRAWN = 500
_SCALE = 0.72  # from the size of a slide to that of a notebook's column


def plot_graph(graph: View, *, top: int = 150, color: str | ScoreTables | None = None) -> Any:
    """Up to `top` vertices: those with the most interactions, and those who interact with them most.

    They are coloured by their communities among those drawn, or by the `color`: an attribute's name, or scores.
    """
    return _picture(graph, top, color).properties(title=heading("The busiest vertices and their ties", graph))


def plot_events(snapshot: View, *, top: int = 150, color: str | ScoreTables | None = None) -> Any:
    """The picture of all the events, above their number in each batch."""
    picture, clock, census = _picture(snapshot, top, color), snapshot.clock, snapshot.census
    times = [time for time in clock.starts(census.batches + 1).tolist() if time <= snapshot.moments[-1]]
    volume = plot_arrivals(snapshot, times).properties(width=picture.width, height=90)
    return alt.vconcat(picture, volume, title=heading("All the events", snapshot))


def _picture(graph: View, top: int, color: str | ScoreTables | None) -> Any:
    if not (isinstance(top, int) and 1 <= top <= _MOST_DRAWN):
        raise InputError(f"top must be a whole number from 1 to {_MOST_DRAWN}, not {top!r}.")
    time, totals = graph.moments[-1], busiest(graph, top)
    leaders = list(totals)
    backed = backings(graph, {time: main_leaders(leaders, top)}, "both", weighted=False)[time]
    vertices = with_backers(leaders, backed, top)
    ties = ties_among(graph, vertices, time, TIES_A_VERTEX * top) if vertices else []
    table = pa.table({"vertex": pa.array(vertices, TEXT)})
    table = graph.attributes.joined(table) if graph.attributes else table
    labels = distinct_labels(map(shown, vertices), display_names(table))
    drawing = draw(vertices, ties, totals, {vertex: labels[shown(vertex)] for vertex in vertices})
    if color is None:
        return _chart(drawing, {node.vertex: node.color for node in drawing.nodes}, None)
    name, values = _values(color, table)
    return _chart(drawing, *_colouring(name, values, isinstance(color, ScoreTables) and has_groups(color)))


def _values(color: str | ScoreTables, table: pa.Table) -> tuple[str, dict[str, Any]]:
    """The name of what the vertices are coloured by, and its value for each of those that have one."""
    if isinstance(color, ScoreTables):
        name, column = scores_title(color), "label" if has_groups(color) else "mean"
        table = rows_about(color, table["vertex"].to_pylist())[color.view.moments[-1]]
    elif isinstance(color, str) and color in table.column_names[1:]:
        name = column = color
    else:
        known = first_few(table.column_names[1:]) or "none"
        raise InputError(f"color must be scores or the name of an attribute, not {color!r}. The attributes: {known}.")
    pairs = zip(table["vertex"].to_pylist(), table[column].to_pylist(), strict=True)
    return name, {str(vertex): value for vertex, value in pairs if value is not None}


def _colouring(name: str, values: Mapping[str, Any], labels: bool) -> tuple[Mapping[str, Any], Any]:
    """Shades for numbers, unless they are `labels` or a few whole ones. The commonest categories get a colour each."""
    name, kinds = script_safe(shown(name)), list(values.values())
    many = any(isinstance(value, float) for value in kinds) or len(set(kinds)) > len(PALETTE)
    if many and not labels and all(isinstance(value, Real) for value in kinds):
        return values, alt.Color("color:Q", title=name, scale=alt.Scale(scheme="viridis", reverse=True))
    texts = {vertex: script_safe(shown(value)) for vertex, value in values.items()}
    common = [text for text, _ in Counter(texts.values()).most_common(len(PALETTE))]
    return (
        {vertex: text for vertex, text in texts.items() if text in common},
        alt.Color("color:N", title=name, scale=alt.Scale(domain=common, range=PALETTE[: len(common)])),
    )


def _chart(drawing: Drawing, colors: Mapping[str, Any], encoding: Any) -> Any:
    """Without an `encoding`, the `colors` are drawn as they are, and so are those of the ties."""
    width, height = round(_SCALE * drawing.width), round(_SCALE * drawing.height)
    x = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[0, drawing.width], nice=False))
    y = alt.Y("y:Q", axis=None, scale=alt.Scale(domain=[drawing.height, 0], nice=False))

    def layer(rows: Sequence[dict[str, Any]]) -> Any:
        return chart_of(list(rows)).properties(width=width, height=height).encode(x, y)

    arcs = [
        {"x": arc.src.x, "y": arc.src.y, "x2": arc.dst.x, "y2": arc.dst.y, "strength": arc.strength}
        | {"stroke": GREY if encoding else arc.color}
        for arc in reversed(drawing.arcs)
    ]
    widths = alt.Scale(domain=[0, 1], range=[0.5, 3])
    lines = layer(arcs).mark_rule(opacity=alt.expr("0.2 + 0.5 * datum.strength"), stroke=alt.expr("datum.stroke"))
    lines = lines.encode(x2="x2:Q", y2="y2:Q", strokeWidth=alt.StrokeWidth("strength:Q", legend=None, scale=widths))
    nodes = [
        {"vertex": script_safe(shown(node.vertex)), "x": node.x, "y": node.y, "color": colors.get(node.vertex)}
        | {"area": math.pow(2 * _SCALE * node.radius, 2)}
        for node in drawing.nodes
    ]

    def dots(rows: list[dict[str, Any]], color: Any) -> Any:
        chart = layer(rows).mark_circle(opacity=1, stroke="white", strokeWidth=1)
        return chart.encode(alt.Size("area:Q", scale=None), color=color, tooltip=["vertex:N"])

    coloured = dots([node for node in nodes if node["color"] is not None], encoding or alt.Color("color:N", scale=None))
    plain = dots([node for node in nodes if node["color"] is None], alt.value(GREY))
    names = [{"x": n.name_at[0], "y": n.name_at[1], "name": script_safe(n.name)} for n in drawing.nodes if n.name_at]
    font = {"fontSize": _SCALE * FONT, "fontWeight": "bold"}
    halo = layer(names).mark_text(stroke="white", strokeWidth=3, strokeJoin="round", **font).encode(text="name:N")
    text = layer(names).mark_text(**font).encode(text="name:N")
    return alt.layer(lines, plain, coloured, halo, text, width=width, height=height, view={"stroke": None})
