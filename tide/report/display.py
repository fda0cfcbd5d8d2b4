"""How events, graphs, histories and scores show themselves in a notebook."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from tide.analysis.results import head
from tide.analysis.scores import ScoreTables
from tide.events.summary import describe_events
from tide.events.table import Op
from tide.graph.stream import EventStream
from tide.graph.views import View
from tide.report.excerpts import edge_counts, last_tops
from tide.report.markup import fill
from tide.report.wording import measure_title, number, period, shown, title, when

_ROWS, _COLUMNS = 10, 16


def events_html(events: EventStream) -> str:
    found, traits = describe_events(events.table), events.traits
    kind = ["directed" if traits.directed else "undirected"] + ["weighted"] * traits.weighted
    heads = events.table.parts.flat_map(lambda table: [(len(table), head(table, _ROWS // 2))] * bool(len(table)))
    if not (parts := heads.collect()):
        return _summary(f"0 {', '.join(kind)} events", {})
    heading = f"{sum(count for count, _ in parts):,} {', '.join(kind)} events among {found['vertices']:,} vertices"
    facts = {"Time": f"{found['first']} to {found['last']}", "Suggested batch length": found["suggested_every"]}
    facts["Kinds"] = ", ".join(f"{name} ({count:,})" for name, count in found["kinds"].items())
    facts["Attributes"] = ", ".join(events.attributes.table.column_names if events.attributes else ())
    rows = _zoned(head(pa.concat_tables(table for _, table in parts), _ROWS // 2), traits.timezone)
    if "op" in rows.column_names:
        rows = rows.drop_columns("op").append_column("op", [[Op(op).name.lower() for op in rows["op"].to_pylist()]])
    return _summary(heading, facts | _engine(events), rows, "The first rows.")


def view_html(view: View) -> str:
    kind = "Graph" if not view.is_history else f"History of {len(view.moments):,} times"
    (edges,) = edge_counts(view, view.moments[-1:])
    size = "Edges in the aggregate graph" if view.sampling.sampled else "Edges"
    return _summary(kind, _setting(view) | {size + " at the end" * (len(view.moments) > 1): f"{edges:,}"})


def scores_html(scores: ScoreTables) -> str:
    view, last = scores.view, scores.view.moments[-1]
    facts = _setting(view)
    for measure in scores.measures:
        if measure.time == last and "." in measure.measure:
            error = f" ± {number(measure.high - measure.mean, 2)}" if measure.high > measure.low else ""
            facts[measure_title(measure.measure)] = number(measure.mean) + error
    if scores.schema is None:
        return _summary(title(scores.name), facts)
    rows = last_tops(scores, _ROWS)[last]
    note = f"The top {len(rows)}{' at the last time' * (len(view.moments) > 1)}. "
    if not rows["low"].equals(rows["high"]):
        note += "Low to high is the simulation error, at 95%."
    else:
        rows = rows.drop_columns(["stderr", "low", "high"])
    rows = rows.select(["rank", *(name for name in rows.column_names if name != "rank")])
    return _summary(title(scores.name), facts, _zoned(rows, view.clock.timezone), note)


def _setting(view: View) -> dict[str, str]:
    clock, first, last = view.clock, view.moments[0], view.moments[-1]
    time = (when(clock, last) if first == last else period(clock, first, last)) + f" {clock.timezone}" * clock.calendar
    time += "" if view.census.complete(clock, last) else " (the last batch is incomplete)"
    return {"Time": time.removeprefix("time "), "Model": view.sampling.description} | _engine(view)


def _engine(thing: EventStream | View) -> dict[str, str]:
    return {"Engine": "Spark"} if thing.engine.spark else {}


def _zoned(table: pa.Table, zone: str) -> pa.Table:
    dated = pa.timestamp("us", zone)
    return table.cast(pa.schema(f.with_type(dated) if pa.types.is_timestamp(f.type) else f for f in table.schema))


def _summary(heading: str, facts: dict[str, str], rows: pa.Table | None = None, note: str = "") -> str:
    columns = {} if rows is None else dict(list(rows.to_pydict().items())[:_COLUMNS])
    cells = [[shown(value) if name == "time" else _cell(value) for value in column] for name, column in columns.items()]
    return fill("summary.html", heading=heading, facts=facts, names=columns, rows=zip(*cells, strict=True), note=note)


def _cell(value: Any) -> str:
    return "" if value is None else number(value, 4) if isinstance(value, float) else shown(value)
