"""The table of features: the labels' rows, with the answers to their queries beside them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.errors import InputError
from tide.graph.log import Log
from tide.notices import notice
from tide.point_in_time.columns import COMMON_NEIGHBORS, Columns
from tide.point_in_time.common_neighbors import common_neighbors
from tide.point_in_time.counts import counts
from tide.point_in_time.labels import Labels
from tide.point_in_time.past import Past
from tide.point_in_time.routing import (
    ROW_BITS,
    Answers,
    Queries,
    answers_by_label,
    logs_by_owner,
    queries_by_owner,
)
from tide.point_in_time.scores import batch_ends, scores


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """The rows in the order of the labels, left where they were made. `names` are the columns of the features."""

    tables: Parts[pa.Table]
    schema: pa.Schema
    names: list[str]

    @classmethod
    def of(cls, past: Past, labels: Labels, columns: Columns) -> FeatureTable:
        names, taken = columns.names, {name.casefold() for name in labels.schema.names}
        for name in (name for name in names if name.casefold() in taken):
            raise InputError(f"The labels already have a column {name!r}: drop or rename it.")
        _warn(past, labels, columns)
        schema = pa.schema([*labels.schema, *(pa.field(name, pa.float64()) for name in names)])
        answers = [answers_by_label(some, labels.tables.count) for some in _answers(past, labels, columns)]
        joined = labels.tables.beside(*answers).map_parts(lambda _, blocks: _joined(blocks, columns, schema))
        return cls(joined.keep(description="making the features"), schema, names)

    def to_arrow(self) -> pa.Table:
        return pa.concat_tables([self.schema.empty_table(), *self.tables.collect()])

    def to_spark(self) -> Any:
        """A Spark DataFrame, which does not pass through the driver."""
        schema = pa.schema(field.with_type(_for_spark(field.type)) for field in self.schema)
        return self.tables.engine.to_spark(self.tables.map(lambda table: table.cast(schema, safe=False)), schema)


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """Spark's times are in microseconds, and it has no categories."""
    if pa.types.is_dictionary(kind):
        return kind.value_type
    return pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else kind


def _warn(past: Past, labels: Labels, columns: Columns) -> None:
    """Say if the features are unlikely to be what was meant."""
    clock = columns.clock
    if labels.last is not None and past.start is not None and labels.last < past.start:
        notice(f"The last label, at {clock.show(labels.last)}, is before the first event. See --label-time-unit.")
    for model in columns.models:
        if (life := getattr(model, "half_life", None)) and life.span < clock.every.span:
            notice(
                f"Ages are counted in whole batches of {clock.every}, so a half-life of {life} needs a shorter --every."
            )


def _answers(past: Past, labels: Labels, columns: Columns) -> Iterator[Parts[Answers]]:
    if labels.last is None:
        return
    tables = None if COMMON_NEIGHBORS in columns.of_pair else past.tables
    count = past.survey[0].count if tables is None else 1
    queries = queries_by_owner(labels.queries, count).keep(description="sorting the labels")
    if columns.by_batch and (times := batch_ends(past, queries)):
        for model in range(len(columns.models)):  # each is kept, so that the scores of all vertices can be dropped
            yield scores(past, times, queries, columns, model).keep(description="looking up scores")
    if not (columns.degrees or columns.pairs):
        return
    directed = past.source.traits.directed
    if tables is not None:
        yield queries.map_parts(lambda _, blocks: counts(tables, list(blocks), columns, directed))
        return
    logs = logs_by_owner(past.survey[0], labels.last).keep(description="sorting the events by vertex")
    yield logs.with_blocks(queries).flat_map(lambda given: counts(*given, columns, directed))

    def terms(partition: int, blocks: Iterator[Any]) -> Iterator[Answers]:
        log: Log = next(blocks)
        return common_neighbors(log, blocks, columns, partition, count)

    def to_all(block: Queries) -> Iterator[tuple[int, Queries]]:
        return ((target, block) for target in range(count))

    if COMMON_NEIGHBORS in columns.of_pair:
        yield logs.beside(labels.queries.flat_map(to_all).exchange(count)).map_parts(terms)


def _joined(blocks: Iterator[pa.Table | Answers], columns: Columns, schema: pa.Schema) -> Iterator[pa.Table]:
    """One partition's labels, which come first, with their features."""
    tables: list[pa.Table] = []
    values: dict[str, np.ndarray] = {}

    def values_of(feature: str) -> np.ndarray:
        if feature not in values:
            shape = sum(map(len, tables)), len(columns.models)
            values[feature] = np.full(shape, np.nan if feature in columns.undefined else 0.0)
        return values[feature]

    for block in blocks:
        if not isinstance(block, Answers):
            tables.append(block)
            continue
        rows = block.labels & ((1 << ROW_BITS) - 1)
        own = values_of(block.feature)[:, block.first_model : block.first_model + block.values.shape[1]]
        own[rows] = own[rows] + block.values if block.terms else block.values
    if tables:
        features = []
        for feature in columns.features:
            features += list(np.ascontiguousarray(values_of(feature).T))
            del values[feature]
        yield pa.table([*pa.concat_tables(tables).columns, *features], schema=schema)
