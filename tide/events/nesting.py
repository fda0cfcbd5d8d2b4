"""Nested columns: structs are reached by dotted paths, and a list gives a row for each of its items."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.arrays import whole

DEEPEST = 32  # levels of structs and lists
WIDEST = 10_000_000  # events from one row

Path = tuple[str, ...]


def leaves(kind: pa.DataType, path: Path, depth: int = 0) -> Iterator[Path]:
    """The paths to the plain values in a column."""
    if depth > DEEPEST:
        return
    if pa.types.is_struct(kind):
        for child in kind:
            yield from leaves(child.type, (*path, child.name), depth + 1)
    elif pa.types.is_map(kind):
        yield from leaves(pa.struct([kind.key_field, kind.item_field]), path, depth + 1)
    elif _is_list(kind):
        yield from leaves(kind.value_type, path, depth + 1)
    else:
        yield path


def flatten(
    columns: Mapping[Path, pa.Array], paths: Sequence[Path], place: Callable[[int], str]
) -> tuple[dict[Path, pa.Array], np.ndarray | None]:
    """The values at `paths`, and the source row of each if there were lists.

    Fields of one list stay side by side, and separate lists give every combination. An empty list gives a null.
    """
    found, origin = {path: _plain(column) for path, column in columns.items()}, None
    while nested := [path for path, column in found.items() if pa.types.is_nested(column.type)]:
        column = found.pop(path := nested[0])
        if pa.types.is_struct(column.type):
            children = dict.fromkeys(wanted[len(path)] for wanted in paths if wanted[: len(path)] == path != wanted)
            found |= {(*path, name): _plain(pc.struct_field(column, [name])) for name in children}
            continue
        if not _is_list(column.type):
            raise InputError(f"The column {'.'.join(path)!r} has the type {column.type}, which Tide cannot read.")
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        sizes = np.maximum(lengths, 1)
        totals = sizes if origin is None else np.bincount(origin, sizes)
        if totals.max(initial=0) > WIDEST:
            raise InputError(
                f"{place(int(totals.argmax()))} would give more than {WIDEST:,} events, which is the limit."
            )
        parents = np.repeat(np.arange(len(column)), sizes)
        present = (lengths > 0)[parents]
        if len(parents) > len(column):
            found = {other: values.take(parents) for other, values in found.items()}
            origin = parents if origin is None else origin[parents]
        found[path] = _plain(pc.list_flatten(column).take(pa.array(np.cumsum(present) - 1, mask=~present)))
    return found, origin


def _is_list(kind: pa.DataType) -> bool:
    return hasattr(kind, "value_field")


def _plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Without the encodings that Arrow's functions do not all take."""
    array = whole(column)
    if pa.types.is_dictionary(array.type):
        return _plain(array.dictionary).take(array.indices)
    if pa.types.is_run_end_encoded(array.type):
        return _plain(pc.run_end_decode(array))
    if pa.types.is_map(array.type):
        return array.cast(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    return array.cast(pa.large_binary()) if pa.types.is_binary_view(array.type) else array
