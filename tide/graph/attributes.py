"""Facts about vertices, such as display names, that are joined onto results."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.graph.vertices import NOBODY, Vertices

_TAKEN = {"time", "model", "date", "vertex", "mean", "stderr", "low", "high", "rank", "label", "reached", "arrival"}


@dataclass(frozen=True, eq=False)
class Attributes:
    """Row `code - 1` of `table` is about the vertex with that code."""

    vertices: Vertices
    table: pa.Table

    @classmethod
    def of(cls, table: pa.Table) -> Attributes:
        """From a table whose ids are in a column named `vertex` or `id`, or else in its first."""
        names = [name.lower() for name in table.column_names]
        position = next((names.index(name) for name in ("vertex", "id") if name in names), 0)
        table = table.filter(table.column(position).is_valid())
        ids = table.column(position).cast(TEXT)
        vertices, (codes,) = Vertices.empty().extend([ids])
        for row in np.flatnonzero(codes != np.arange(1, len(codes) + 1))[:1]:
            raise InputError(f"The attributes have more than one row for the vertex {ids[row].as_py()!r}.")
        table = table.remove_column(position).replace_schema_metadata()
        renamed = [f"vertex_{name}" if name.lower() in _TAKEN else name for name in table.column_names]
        return cls(vertices, pa.table([_in_microseconds(column) for column in table.columns], renamed))

    def joined(self, table: pa.Table) -> pa.Table:
        """A table that has a `vertex` column, with the attributes after its own columns."""
        codes = self.vertices.find(table["vertex"].combine_chunks()).astype(np.int64)
        rows = pa.array(codes - 1, mask=codes == NOBODY)
        for name in self.table.column_names:
            title = f"vertex_{name}" if name in table.column_names else name
            table = table.append_column(title, self.table[name].take(rows))
        return table


def _in_microseconds(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spark refuses Parquet with nanoseconds, and Python's times cannot hold them."""
    if getattr(kind := column.type, "unit", None) != "ns":
        return column
    if pa.types.is_timestamp(kind):
        return column.cast(pa.timestamp("us", kind.tz), safe=False)
    return column.cast(pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us"), safe=False)
