"""NumPy arrays as Parquet columns that Spark can write too, and back, without copies."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa


def packed(columns: dict[str, np.ndarray]) -> pa.Table:
    """Unsigned integers are stored as signed ones with the same bits, and the rows of a matrix as bytes."""
    arrays = {name: _array(np.ascontiguousarray(values)) for name, values in columns.items()}
    return pa.table(arrays, pa.schema(pa.field(name, array.type, nullable=False) for name, array in arrays.items()))


def unpacked(column: pa.ChunkedArray, dtype: Any, width: int = 1) -> np.ndarray:
    """A writable array, since kernels would be compiled again for one that is not."""
    if width > 1:
        column = column.cast(pa.binary(width * np.dtype(dtype).itemsize))
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    values = np.frombuffer(array.buffers()[1] or b"", dtype, len(array) * width, array.offset * array.type.byte_width)
    return np.require(values.reshape(-1, width) if width > 1 else values, requirements="W")


def _array(values: np.ndarray) -> pa.Array:
    if values.ndim == 2:
        row = pa.binary(values.shape[1] * values.itemsize)
        return pa.Array.from_buffers(row, len(values), [None, pa.py_buffer(values.reshape(-1))])
    return pa.array(values.view(f"i{values.itemsize}") if values.dtype.kind == "u" else values)
