"""Ids: an id is its text, and is held as an integer only where that loses nothing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.events.values.arrays import as_text, buffers, cast_all, is_text, matches, null_if_empty, trimmed, used_bytes

TEXT = pa.large_string()
FLOATED = r"^(0|-?[1-9]\d{0,14})\.0$"  # how pandas writes a column of integers that has gaps
_PLACEHOLDERS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", "-")


def parse_ids(column: pa.Array, typed: bool, floated: bool = False) -> tuple[pa.Array, np.ndarray | None]:
    """int64 or text, null where there is no id; and which ids have lost digits on their way here, if any may have.

    Text that is `typed`, as in a DataFrame, is left exactly as it is.
    """
    kind = column.type
    if pa.types.is_floating(kind):
        values = column.to_numpy(zero_copy_only=False)
        absent = np.isnan(values)
        lost = ~absent & ((np.abs(values) >= 2.0 ** (np.finfo(values.dtype).nmant + 1)) | (values != np.floor(values)))
        return pa.array(np.where(absent | lost, 0, values).astype(np.int64), mask=absent), lost
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind):
        found = cast_all(column, pa.int64())
        return as_text(column) if found is None else found, None
    if typed or not is_text(column):
        return null_if_empty(as_text(column)), None
    if (found := as_integers(column)) is not None:
        return found, None
    text = trimmed(column)
    if floated and matches(text.drop_null(), FLOATED).all():
        text = pc.utf8_slice_codeunits(text, 0, -2)
    rounded = (used_bytes(text) == ord("+")).any()
    return text, matches(text, r"^\d[.,]\d+E\+[12]\d$") if rounded else None


def as_integers(text: pa.Array) -> pa.Array | None:
    """The ids as int64, or None unless each is spelt just as its integer is: not `007`, `+7` or `0x7`."""
    found = cast_all(text, pa.int64())
    offsets, data = buffers(text)
    if found is None or not len(data):
        return found
    odd = np.flatnonzero(data.take(offsets[:-1], mode="clip") < ord("1"))
    same = pc.equal(found.take(odd).cast(text.type), text.take(odd))
    return found if same.false_count == 0 else None


def alike(src: pa.Array, dst: pa.Array, typed: bool) -> tuple[pa.Array, pa.Array]:
    """Both as integers if they can be, or else both as text."""
    ends = [end if end.null_count < len(end) else pa.nulls(len(end), pa.int64()) for end in (src, dst)]
    found = [end if not is_text(end) else None if typed else as_integers(end) for end in ends]
    if found[0] is None or found[1] is None:
        return src.cast(TEXT), dst.cast(TEXT)
    return found[0], found[1]


def placeholders(ids: pa.Array) -> list[str]:
    """Those of the ids that programs write for a missing value, such as `NA`."""
    if not is_text(ids):
        return []
    short = np.flatnonzero(np.diff(buffers(ids)[0]) <= max(map(len, _PLACEHOLDERS)))
    some = ids.take(short)
    return pc.unique(some.filter(pc.is_in(some, pa.array(_PLACEHOLDERS, ids.type)))).to_pylist()


def same_ids(src: pa.Array, dst: pa.Array) -> pa.Array:
    return pc.equal(src, dst) if src.type == dst.type else pc.equal(src.cast(TEXT), dst.cast(TEXT))


def prefixed(ids: pa.Array, prefix: str) -> pa.Array:
    return pc.binary_join_element_wise(pa.scalar(prefix, TEXT), ids.cast(TEXT), pa.scalar("", TEXT))
