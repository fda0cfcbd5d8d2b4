"""Tables as Parquet files; and NumPy arrays as columns that Spark can write too, and back, without copies."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tide.files.base import damaged


def to_parquet(table: pa.Table) -> pa.Buffer:
    """Encode quickly. Searching ids and scores for repeats or extremes would cost more than the rest together."""
    names, sink = table.column_names, pa.BufferOutputStream()
    rising = [field.name for field in table.schema if field.name in ("rank", "at") and field.type == pa.int64()]
    hashes = not any(field.nullable for field in table.schema)  # as in `packed`: nothing would shrink them
    pq.write_table(
        table,
        sink,
        use_dictionary=[name for name in ("time", "model", "measure") if name in names],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        compression="none" if hashes else "snappy",
        write_statistics=[name for name in ("time", "rank") if name in names],
        write_batch_size=1 << 14,
        store_schema=False,
        write_page_checksum=True,
    )
    return sink.getvalue()


def from_parquet(source: Any, path: str) -> pa.Table:
    try:
        with pq.ParquetFile(source, page_checksum_verification=True) as file:
            return file.read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise damaged(path, error) from None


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
