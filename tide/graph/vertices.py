"""The dictionary from ids to small codes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.kernels import hashing

NOBODY = 0  # the code of the missing end of an event that is about one vertex


def id_keys(ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """A 64-bit key for each id, the same for the integer 7 and the text `7`. That of a null means nothing."""
    if pa.types.is_integer(ids.type):
        chunks = ((chunk.fill_null(0) if chunk.null_count else chunk).to_numpy() for chunk in _chunks(ids))
        return np.concatenate([np.empty(0, np.int64), *chunks], dtype=np.int64, casting="unsafe").view(np.uint64)
    if isinstance(ids, pa.ChunkedArray):
        return np.concatenate([np.empty(0, np.uint64), *map(id_keys, ids.chunks)])
    keys = np.empty(len(ids), np.uint64)
    if len(ids):
        _, offsets, data = ids.cast(TEXT).buffers()
        arrays = np.frombuffer(offsets, np.int64)[ids.offset :], np.frombuffer(data or b"", np.uint8)
        for array in arrays:
            array.flags.writeable = False  # one type, so one compilation
        hashing.text_keys(*arrays, keys)
    return keys


def id_texts(ids: Any) -> pa.Array:
    """One id or several, as the user gave them, as text."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str)
    return pa.array([str(int(i) if isinstance(i, Integral) else i) for i in (ids if several else [ids])], TEXT)


@dataclass(frozen=True, eq=False)
class Vertices:
    """Codes run from 1 in order of arrival. `texts` is None while every id has come as an integer."""

    keys: np.ndarray
    texts: pa.Array | None = None
    _sorted: dict[pa.DataType, np.ndarray] = field(default_factory=dict, repr=False)  # places of the first codes

    @classmethod
    def empty(cls) -> Vertices:
        return cls(np.array([1 << 63], np.uint64))

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple:
        return Vertices, (self.keys, self.texts)  # without the cached properties

    @cached_property
    def ids(self) -> pa.Array:
        """The id of each code, null for `NOBODY`."""
        if self.texts is not None:
            return self.texts
        return pa.array(self.keys.view(np.int64), mask=np.arange(len(self)) == NOBODY)

    @cached_property
    def text_ids(self) -> pa.Array:
        """The id of each code, as text."""
        return self.ids.cast(TEXT)

    @property
    def order(self) -> np.ndarray:
        """Each code's place when ids are sorted, integers by value."""
        return self._places(self.ids)

    @property
    def text_order(self) -> np.ndarray:
        """Each code's place when ids are sorted as text."""
        return self._places(self.text_ids)

    def extend(self, columns: Sequence[pa.Array | pa.ChunkedArray]) -> tuple[Vertices, list[np.ndarray]]:
        """A dictionary that also has these ids, and their codes."""
        textual = self.texts is not None or not all(pa.types.is_integer(column.type) for column in columns)
        interner, texts, coded = _Interner(self.keys, self._table.copy()), [self.text_ids] if textual else [], []
        for column in columns:
            valid, first = column.drop_null() if column.null_count else column, interner.count
            codes = interner.add(id_keys(valid))
            if textual:
                valid = valid.cast(TEXT)
                rows = np.empty(interner.count, np.int64)
                rows[codes] = np.arange(len(codes))
                texts = [pa.chunked_array([*texts, *_chunks(valid.take(rows[first:]))], TEXT).combine_chunks()]
                _refuse_collisions(texts[0].take(codes), valid)
            if column.null_count:
                codes, found = np.full(len(column), NOBODY, np.uint32), codes
                codes[np.asarray(column.is_valid())] = found
            coded.append(codes)
        if interner.count == len(self) and textual == (self.texts is not None):
            return self, coded
        grown = Vertices(interner.known[: interner.count].copy(), texts[0] if textual else None, dict(self._sorted))
        grown.__dict__["_table"] = interner.table
        return grown, coded

    def find_keys(self, keys: np.ndarray) -> np.ndarray:
        """The code of each key, or `NOBODY`."""
        codes = np.empty(len(keys), np.uint32)
        hashing.intern(self._table, self.keys, len(self), keys, 0, codes, False)
        return codes

    def find(self, ids: pa.Array) -> np.ndarray:
        """The code of each id, or `NOBODY`."""
        codes = self.find_keys(id_keys(ids))
        same = pc.equal(self.ids.take(codes).cast(TEXT), ids.cast(TEXT)).fill_null(False)
        return codes * same.to_numpy(zero_copy_only=False)

    def only(self, wanted: np.ndarray) -> tuple[Vertices, np.ndarray]:
        """A dictionary of the codes flagged in `wanted`, and the new code of each of those."""
        wanted = np.concatenate([[True], wanted[1:]])
        texts = None if self.texts is None else self.texts.filter(wanted)
        return Vertices(self.keys[wanted], texts), (np.cumsum(wanted) - 1).astype(np.uint32)

    def _places(self, ids: pa.Array) -> np.ndarray:
        places = self._sorted.get(ids.type, np.zeros(1, np.uint32))
        if len(places) < len(self):
            places = self._sorted[ids.type] = _sorted_in(ids, places if len(places) > 0.9 * len(self) else places[:1])
        return places

    @cached_property
    def _table(self) -> np.ndarray:
        return _index(self.keys, len(self))


class _Interner:
    """A hash table of keys that grows as it fills, so that its size follows the vertices and not the events."""

    def __init__(self, keys: np.ndarray, table: np.ndarray) -> None:
        self.count, self.table = len(keys), table
        self.known = np.resize(keys, len(table) // 2)

    def add(self, keys: np.ndarray) -> np.ndarray:
        codes, done = np.empty(len(keys), np.uint32), 0
        while True:
            self.count, done = hashing.intern(self.table, self.known, self.count, keys, done, codes, True)
            if done == len(keys):
                return codes
            self.table = _index(self.known, 2 * self.count)
            self.known = np.resize(self.known, len(self.table) // 2)


def _index(keys: np.ndarray, room: int) -> np.ndarray:
    table = np.zeros(2 << max(10, (room - 1).bit_length()), np.uint32)
    hashing.intern(table, keys.copy(), 1, keys, 1, np.empty(len(keys), np.uint32), True)
    return table


def _chunks(array: pa.Array | pa.ChunkedArray) -> list[pa.Array]:
    return array.chunks if isinstance(array, pa.ChunkedArray) else [array]


def _sorted_in(ids: pa.Array, places: np.ndarray) -> np.ndarray:
    """The places of all ids, given those of the first ones. A batch adds few, and they are found by bisection."""
    old, rest = _inverse(places), ids[len(places) :]
    new = np.argsort(rest.to_numpy()) if pa.types.is_integer(ids.type) else pc.sort_indices(rest).to_numpy()
    rest, before = rest.take(new), np.zeros(len(new), np.int64)  # `NOBODY` comes before all
    for bit in reversed(range((len(old) - 1).bit_length())):
        probe = np.minimum(before + (1 << bit), len(old) - 1)
        before = np.where(np.asarray(pc.less(ids.take(old[probe]), rest)), probe, before)
    return _inverse(np.insert(old, before + 1, new + len(old)))


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty(len(order), np.uint32)
    places[order] = np.arange(len(order), dtype=np.uint32)
    return places


def _refuse_collisions(known: pa.Array, given: pa.Array | pa.ChunkedArray) -> None:
    row = pc.index(pc.equal(known, given), False).as_py()
    if row >= 0:
        pair = f"{known[row].as_py()!r} and {given[row].as_py()!r}"
        raise InputError(f"The ids {pair} have the same 64-bit hash, and Tide will not merge them: rename one.")
