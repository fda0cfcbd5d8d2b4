"""How events, graphs, histories and scores show themselves in a notebook."""

from typing import Any

import pyarrow as pa

from tide.analysis.results import head
from tide.analysis.scores import ScoreTables
from tide.events.summary import describe_events
from tide.events.table import Op
from tide.graph.stream import EventStream
from tide.graph.views import View
from tide.report.excerpts import edge_counts, has_groups, largest_groups, last_top
from tide.report.markup import fill
from tide.report.wording import margin, measure_title, number, period, sampling_of, scores_title, shown, when

_ROWS, _COLUMNS, _MEMBERS = 10, 16, 6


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
    view, last, heading = scores.view, scores.view.moments[-1], scores_title(scores)
    facts = _setting(view) | {"Model": sampling_of(scores, last).description}
    for measure in scores.measures:
        if measure.time == last and "." in measure.measure:
            error = margin(measure.mean, measure.low, measure.high)
            facts[measure_title(measure.measure)] = number(measure.mean) + error
    if scores.schema is None:
        return _summary(heading, facts)
    at_last = " at the last time" * (len(view.moments) > 1)
    if has_groups(scores):
        groups = largest_groups(scores, _ROWS, _MEMBERS)
        members = [", ".join(map(shown, some)) + ", …" * (size > len(some)) for _, size, some in _tuples(groups)]
        note = f"The largest {len(groups)}{at_last}. The table has a row for each vertex, with its label."
        return _summary(heading, facts, groups.set_column(2, "members", pa.array(members, pa.string())), note)
    rows = last_top(scores, _ROWS)
    note = f"The top {len(rows)}{at_last}. "
    if any(margin(*figures) for figures in _tuples(rows.select(["mean", "low", "high"]))):
        note += "Low to high is the simulation error, at 95%."
    else:
        rows = rows.drop_columns(["stderr", "low", "high"])
    rows = rows.drop_columns("rank").add_column(0, "rank", pa.array(_shared_ranks(scores, rows), pa.string()))
    return _summary(heading, facts, _zoned(rows, view.clock.timezone), note)


def _shared_ranks(scores: ScoreTables, rows: pa.Table) -> list[str]:
    """Rows with equal scores share a rank, unless the algorithm gives further columns that tell them apart."""
    attributes = scores.view.attributes.table.num_columns if scores.view.attributes else 0
    own = rows.column_names[: rows.num_columns - attributes]
    keys = _tuples(rows.select([name for name in own if name not in ("vertex", "rank", "stderr", "low", "high")]))
    return [f"{'=' * (keys.count(key) > 1)}{keys.index(key) + 1}" for key in keys]


def _tuples(table: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*table.to_pydict().values(), strict=True))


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
