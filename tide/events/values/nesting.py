"""Nested columns: structs are reached by dotted paths, and a list gives a row for each of its items."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.values.arrays import as_text, flags, is_text, whole

DEEPEST = 32  # levels of structs and lists
WIDEST = 10_000_000  # events from one row
# Rows that are each within that limit could still fill the memory together. So the lists of a block may give these
# many events and bytes of text, or else `_GROWTH` times what the block holds.
_MOST_EVENTS, _MOST_BYTES, _GROWTH = 2 * WIDEST, 1 << 30, 32


@dataclass(frozen=True)
class Merged:
    """The last step of a path that stands for the values at several `paths`, with those that they share taken once."""

    paths: tuple[Path, ...]


Path = tuple[str | Merged, ...]
FieldPath = tuple[str, ...]


def alternatives(name: str) -> list[str]:
    """The columns that a name such as `to|cc` merges."""
    return re.split(r"\s*\|\s*", name)


def merged(paths: Sequence[FieldPath]) -> Path:
    """One path for several. They are merged in the innermost record that holds them all."""
    if len(paths := list(dict.fromkeys(paths))) == 1:
        return paths[0]
    shared = max(end for end in range(min(map(len, paths))) if len({path[:end] for path in paths}) == 1)
    return (*paths[0][:shared], Merged(tuple(path[shared:] for path in paths)))


def leaves(kind: pa.DataType, path: FieldPath, depth: int = 0) -> Iterator[FieldPath]:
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
    columns: Mapping[Path, pa.Array], paths: Sequence[Path], place: Callable[[int], str] | None
) -> tuple[dict[Path, pa.Array], np.ndarray | None]:
    """The values at `paths`, and the source row of each if there were lists.

    Fields of one list stay side by side, and separate lists give every combination. An empty list gives a null.
    With a `place` to name rows by, the size of the result is checked before any list is spread.
    """
    found, origin = {path: _plain(column) for path, column in columns.items()}, None
    while nested := [path for path, column in found.items() if pa.types.is_nested(column.type)]:
        if place and _is_list(found[nested[0]].type):
            _refuse_growth(_Size.product([_size(found[path], path, paths) for path in found]), place)
            place = None
        column = found.pop(path := nested[0])
        if pa.types.is_struct(column.type):
            found |= {(*path, step): _child(column, step) for step in _steps(path, paths)}
            continue
        if not _is_list(column.type):
            name = ".".join(map(str, path))
            raise InputError(f"The column {name!r} has the type {column.type}, which Tide cannot read.")
        lengths = _lengths(column)
        parents = np.repeat(np.arange(len(column)), np.maximum(lengths, 1))
        present = (lengths > 0)[parents]
        if len(parents) > len(column):
            found = {other: values.take(parents) for other, values in found.items()}
            origin = parents if origin is None else origin[parents]
        found[path] = _plain(pc.list_flatten(column).take(pa.array(np.cumsum(present) - 1, mask=~present)))
    return found, origin


def _steps(path: Path, paths: Sequence[Path]) -> list[str | Merged]:
    """The ways on from a path to the wanted ones below it."""
    return list(dict.fromkeys(wanted[len(path)] for wanted in paths if wanted[: len(path)] == path != wanted))


def _child(records: pa.Array, step: str | Merged) -> pa.Array:
    return _merge(records, step.paths) if isinstance(step, Merged) else _plain(pc.struct_field(records, [step]))


def _merge(records: pa.Array, paths: Sequence[Path]) -> pa.Array:
    """For each record, a list that has each value as many times as the path that has it most often."""
    columns, origins = [], []
    for path in paths:
        found, origin = flatten({(): records}, [path], None)  # one path alone multiplies nothing
        if path in found and (valid := flags(found[path].is_valid())).any():
            columns.append(found[path].drop_null())
            origins.append(np.flatnonzero(valid) if origin is None else origin[valid])
    if not columns:
        return pa.nulls(len(records), pa.string())
    if len({column.type for column in columns}) > 1:
        columns = [as_text(column).cast(pa.large_string()) for column in columns]
    values, rows = pa.concat_arrays(columns), np.concatenate(origins)
    if len(columns) > 1:
        pairs = rows * len(values) + as_text(values).dictionary_encode().indices.to_numpy()
        copies = np.concatenate([_copy_numbers(part) for part in np.split(pairs, np.cumsum([*map(len, columns)])[:-1])])
        kept = np.unique(np.stack([pairs, copies]), axis=1, return_index=True)[1]
        kept = kept[np.lexsort((kept, rows[kept]))]
        values, rows = values.take(kept), rows[kept]
    return pa.LargeListArray.from_arrays(np.searchsorted(rows, np.arange(len(records) + 1)), values)


def _copy_numbers(keys: np.ndarray) -> np.ndarray:
    """For each key, how many equal ones come before it."""
    order, copies = np.argsort(keys, kind="stable"), np.empty(len(keys), np.int64)
    copies[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return copies


@dataclass(frozen=True, eq=False)
class _Size:
    """How many `events` and `bytes` of text each row would give, in floats so that no product wraps around."""

    events: np.ndarray
    bytes: np.ndarray
    own_values: int  # that all the rows hold before they are spread
    own_bytes: float

    @classmethod
    def product(cls, sizes: Sequence[_Size]) -> _Size:
        """Of columns side by side, whose lists give every combination."""
        events = np.prod([size.events for size in sizes], axis=0)
        text = events * np.sum([size.bytes / size.events for size in sizes], axis=0)
        return cls(events, text, sum(size.own_values for size in sizes), sum(size.own_bytes for size in sizes))


def _size(column: pa.Array, path: Path, paths: Sequence[Path]) -> _Size:
    if pa.types.is_struct(column.type) and (steps := _steps(path, paths)):
        return _Size.product([_size(_child(column, step), (*path, step), paths) for step in steps])
    if _is_list(column.type):
        items = _size(_plain(pc.list_flatten(column)), path, paths)
        parents = np.repeat(np.arange(len(column)), _lengths(column))
        events, text = (np.bincount(parents, each, len(column)) for each in (items.events, items.bytes))
        return _Size(np.maximum(events, 1.0), text, items.own_values, items.own_bytes)
    lengths = pc.binary_length(column).fill_null(0).to_numpy() if is_text(column) else np.zeros(len(column))
    return _Size(np.ones(len(column)), lengths, len(column), float(lengths.sum()))


def _refuse_growth(size: _Size, place: Callable[[int], str]) -> None:
    if size.events.max(initial=0) > WIDEST:
        raise InputError(
            f"{place(int(size.events.argmax()))} would give more than {WIDEST:,} events, which is the limit."
        )
    for sizes, most, what in (
        (size.events, max(_MOST_EVENTS, _GROWTH * size.own_values), "events"),
        (size.bytes, max(_MOST_BYTES, _GROWTH * size.own_bytes), "bytes of text"),
    ):
        if sizes.sum() > most:
            raise InputError(
                f"{place(int(sizes.argmax()))} and the rows near it would give {sizes.sum():,.0f} {what}, since "
                f"separate lists give every combination. The limit for rows that are read together is {most:,.0f}: "
                "leave such rows out, or put them in files of their own."
            )


def _lengths(lists: pa.Array) -> np.ndarray:
    return pc.list_value_length(lists).fill_null(0).to_numpy()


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
