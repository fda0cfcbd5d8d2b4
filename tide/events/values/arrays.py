"""Steps between Arrow and NumPy that the parsers share."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def is_text(column: pa.Array) -> bool:
    return pa.types.is_string(column.type) or pa.types.is_large_string(column.type)


def flags(condition: pa.Array) -> np.ndarray:
    """A NumPy mask, false for null."""
    return (condition.fill_null(False) if condition.null_count else condition).to_numpy(zero_copy_only=False)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    return flags(pc.match_substring_regex(text, pattern))


def cast_all(text: pa.Array, to: pa.DataType) -> pa.Array | None:
    """Text as another type, or None unless every value converts. Arrow fails slowly, so a few values go first."""
    try:
        text[:8].cast(to)
        return text.cast(to)
    except pa.ArrowInvalid:
        return None


def as_text(column: pa.Array) -> pa.Array:
    """Any flat column as text. Bytes that are not UTF-8 are spelt in hex."""
    if is_text(column):
        return column
    if not isinstance(column.type, pa.BaseExtensionType):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return column.cast(pa.large_string())
    return pa.array([None if value is None else _spelt(value) for value in column.to_pylist()], pa.large_string())


def _spelt(value: object) -> str:
    try:
        return value.decode() if isinstance(value, bytes) else str(value)
    except UnicodeDecodeError as error:
        return "0x" + error.object.hex()


def trimmed(column: pa.Array) -> pa.Array:
    """As text, without spaces around it, and with null for nothing."""
    text = as_text(column)
    spaceless = used_bytes(text).view(np.int8).min(initial=127) > ord(" ")  # bytes beyond ASCII are negative
    return null_if_empty(text if spaceless else pc.utf8_trim_whitespace(text))


def null_if_empty(text: pa.Array) -> pa.Array:
    offsets, _ = buffers(text)
    empty = offsets[1:] == offsets[:-1]
    return without(text, empty)


def without(column: pa.Array, unwanted: np.ndarray) -> pa.Array:
    """With null where `unwanted`."""
    return pc.if_else(pa.array(unwanted), pa.scalar(None, column.type), column) if unwanted.any() else column


def buffers(text: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets of a text column, and the bytes that they point into."""
    _, offsets, data = text.buffers()
    width = np.int64 if pa.types.is_large_string(text.type) else np.int32
    starts = (
        np.frombuffer(offsets, width, len(text) + 1, text.offset * width().itemsize)
        if len(text)
        else np.zeros(1, width)
    )
    return starts, np.frombuffer(data or b"", np.uint8)


def used_bytes(text: pa.Array) -> np.ndarray:
    """The bytes of all the values of a text column, end to end."""
    offsets, data = buffers(text)
    return data[offsets[0] : offsets[-1]]


def whole(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, with no copy if it is in one piece already."""
    if isinstance(column, pa.ChunkedArray):
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column
