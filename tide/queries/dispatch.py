"""From the user's vertices to a table of answers, on either engine."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa

from tide.checks import first_few
from tide.engines import Parts
from tide.errors import InputError, UnknownVertexError
from tide.graph.aggregate import Aggregate
from tide.graph.attributes import Attributes
from tide.graph.vertices import NOBODY, id_texts
from tide.graph.views import View
from tide.models import Decay, Snapshot
from tide.notices import notice
from tide.queries.index import Index, Kinds
from tide.queries.requests import Answering, answer_by_requests

_ONE_ID = (str, int, np.integer)


@dataclass(frozen=True, eq=False)
class Answer:
    """Tables that stay where they were worked out."""

    tables: Parts[pa.Table]
    schema: pa.Schema

    def to_arrow(self) -> pa.Table:
        return pa.concat_tables(self.tables.collect() or [self.schema.empty_table()])

    def frame(self) -> Any:
        """A pandas DataFrame or, on Spark, a Spark one."""
        engine = self.tables.engine
        return engine.to_spark(self.tables, self.schema) if engine.spark else to_pandas(self.to_arrow())


def ask(graph: View, answering: Answering, vertices: list[list[str]], kinds: Kinds, *more: list[Any]) -> Answer:
    """Put questions to a graph. Question i is about item i of each list of `vertices`, and of each list in `more`."""
    if graph.sampling.unsampled:
        raise InputError(
            f"Whether an edge is there needs samples, and {graph.model.label} only weighs edges. Leave out --unsampled."
        )
    columns = askable(graph, vertices, kinds, *more)
    if not _indexed(graph):
        return Answer(*answer_by_requests(graph, answering, columns[: len(vertices)], columns[len(vertices) :]))
    index = Index.of(graph.aggregate)
    table = answering(index, *(index.codes(ids) for ids in columns[: len(vertices)]), *columns[len(vertices) :])
    return Answer(graph.engine.distribute([table]), table.schema)


def askable(graph: View, vertices: list[list[str]], kinds: Kinds, *more: list[Any]) -> list[list[Any]]:
    """The columns of the questions, without those about an unknown vertex, which is an error if none is left."""
    columns = _aligned([*vertices, *more])
    ids = list(dict.fromkeys(text for column in vertices for text in column))
    known, present, had, forgotten = _standing(graph, ids)
    for kind in kinds or ():
        if kind not in had:
            others = first_few(sorted(had - {""}))
            hint = f"The kinds are {others}." if others else "The events have no kinds: name their column with --kind."
            raise InputError(f"No event has the kind {kind!r}. {hint}")
    if present.all():
        return columns
    unknown = {text for text, flag in zip(ids, known, strict=True) if not flag}
    rows = [i for i, row in enumerate(zip(*columns[: len(vertices)], strict=True)) if unknown.isdisjoint(row)]
    if unknown:
        message = f"Unknown {_vertices([text for text in ids if text in unknown])}: no event has such an id"
        message += ", but for any that are so old that they have been dropped." if forgotten else "."
        if not rows:
            raise UnknownVertexError(message)
        notice(f"{message} The other questions are answered.")
    if absent := [ids[i] for i in np.flatnonzero(known & ~present)]:
        gone = "have faded" if isinstance(graph.model, Decay) else "have left the window"
        why = "were deleted" if isinstance(graph.model, Snapshot) else f"{gone}, were deleted"
        when = f"at {graph.clock.show(graph.moments[0])} under {graph.model.label}"
        notice(f"Known, but not in the graph {when}: {_vertices(absent)}, whose events {why} or come later.")
    return [[column[i] for i in rows] for column in columns]


def require_graph(graph: Any, question: str) -> None:
    if not isinstance(graph, View) or graph.is_history:
        raise InputError(
            f"{question} takes a graph, as from events.graph(every='1d') or history[-1], not {type(graph).__name__}."
        )


def several(given: Any) -> bool:
    return not (given is None or isinstance(given, _ONE_ID)) and (
        isinstance(given, Iterable) or hasattr(given, "columns")
    )


def texts(given: Any) -> list[str]:
    """One id, several, or a DataFrame's column of them, as text."""
    if isinstance(given, _ONE_ID) and not isinstance(given, bool):
        return [str(given)]
    if hasattr(given, "columns"):
        (ids,) = table_columns(given, 1)
        return ids
    return id_texts(given.to_pylist() if isinstance(given, pa.Array | pa.ChunkedArray) else given).to_pylist()


def table_columns(frame: Any, count: int) -> list[list[str]]:
    """The ids in a pandas, Polars, Arrow or Spark table that has `count` columns, or else a column named `vertex`."""
    names = list(frame.column_names if isinstance(frame, pa.Table) else frame.columns)
    names = ["vertex"] if count == 1 and "vertex" in names else names
    if len(names) != count:
        wanted = "a column named vertex, or just one" if count == 1 else f"{count} columns"
        raise InputError(f"A table of vertices needs {wanted}, but this one has: {', '.join(map(str, names))}.")
    if hasattr(frame, "sparkSession"):
        rows = frame.select([frame[name] for name in names]).collect()
        return [texts([row[i] for row in rows]) for i in range(count)]
    return [texts(frame[name]) for name in names]


def as_kinds(kinds: Any) -> Kinds:
    return None if kinds is None else tuple(sorted(set(texts(kinds))))


def with_attributes(table: pa.Table, column: str, attributes: Attributes | None) -> pa.Table:
    """A table with the attributes of the vertices in one column, which is in the name of any that would clash."""
    if attributes is None:
        return table
    facts = attributes.joined(pa.table({"vertex": table[column]}))
    for name in facts.column_names[1:]:
        table = table.append_column(f"{column}_{name}" if name in table.column_names else name, facts[name])
    return table


def to_pandas(table: pa.Table) -> Any:
    """Integers stay integers beside a null, so that long ids keep their digits."""
    import pandas as pd

    frame = table.to_pandas(use_threads=False)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and column.type == pa.int64():
            frame[name] = pd.Int64Dtype().__from_arrow__(column)
    return frame


def _indexed(graph: View) -> bool:
    """Otherwise each hop scans the log for the events that it needs."""
    return not (graph.engine.spark or graph.asked_once)


def _aligned(columns: list[list[Any]]) -> list[list[Any]]:
    """A column of one item stands for that item in every question."""
    sizes = {len(column) for column in columns} - {1}
    if len(sizes) > 1:
        raise InputError(f"Lists that are paired must be of one length, not {' and '.join(map(str, sorted(sizes)))}.")
    return [column * min(sizes, default=1) if len(column) == 1 else column for column in columns]


def _standing(graph: View, ids: list[str]) -> tuple[np.ndarray, np.ndarray, set[str], int]:
    """Which ids are known and which are in the graph; the kinds; and whether any event has been dropped."""
    if _indexed(graph):
        index = Index.of(graph.aggregate)
        codes = index.codes(ids)
        return codes != NOBODY, index.present[codes], set(index.kinds), graph.aggregate.log.forgotten
    sampling, moments, traits, wanted = graph.sampling, graph.moments, graph.traits, id_texts(ids)

    def look(log: Any) -> tuple:
        aggregate, codes = Aggregate(log, sampling, moments, traits), log.vertices.find(wanted)
        return codes != NOBODY, aggregate.numbers[codes] < len(aggregate), set(log.kinds), log.forgotten

    return reduce(lambda a, b: tuple(x | y for x, y in zip(a, b, strict=True)), graph.logs.map(look).collect())


def _vertices(ids: list[str]) -> str:
    return f"{'vertex' if len(ids) == 1 else 'vertices'} {first_few(ids)}"
