"""A PyArrow dataset."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce

import pyarrow as pa
import pyarrow.dataset as ds

from tide.events.pushdown import Filter
from tide.events.rows import PREVIEW_ROWS
from tide.events.tables.base import LazyTable


class Dataset(LazyTable):
    def __init__(self, dataset: ds.Dataset) -> None:
        self.label, self.schema, self._dataset = "The dataset", dataset.schema, dataset

    def scan(self, columns: list[str], filters: Sequence[Filter]) -> Iterator[pa.Table]:
        tests = [one.applied(ds.field(one.column), ds.field(one.column).is_null()) for one in filters]
        batches = self._dataset.to_batches(columns=columns, filter=reduce(operator.and_, tests) if tests else None)
        return (pa.Table.from_batches([batch]) for batch in batches)

    def head(self) -> pa.Table:
        return self._dataset.head(PREVIEW_ROWS, batch_readahead=0, fragment_readahead=0)

    def partition_values(self, column: str) -> Sequence[str | None] | None:
        with suppress(KeyError, ValueError):  # it is no partition key, or the dataset has a filter and lists no files
            fragments = self._dataset.get_fragments()
            return list({ds.get_partition_keys(fragment.partition_expression)[column] for fragment in fragments})
        return None
