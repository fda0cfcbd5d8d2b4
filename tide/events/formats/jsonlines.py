"""JSON Lines. Arrow parses a block whose records agree on their types, and Python any other, line by line."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.json

from tide.events.formats.lines import TextBlock, count_lines, is_utf8
from tide.events.rows import BadRow, Rows, shown
from tide.events.values.nesting import DEEPEST, FieldPath, alternatives, flatten, merged

Tree = dict[str, "Tree"]  # of the fields that are wanted
_PEEK, _PEEK_BYTES = 100, 1 << 16  # how much is looked at for names and types
_RARE = 3  # further records that are looked at for types


class _Misfit(ValueError):
    """A record that is valid JSON, but cannot be read. The text completes a sentence about its line."""


class _Parsed(NamedTuple):
    records: pa.Array
    lines: np.ndarray  # of each record
    bad: list[BadRow]
    items: dict[int, tuple[int, object]]  # for each record that is in an array: its number there, and itself


@dataclass(frozen=True, eq=False)
class JsonBlock(TextBlock):
    open_ended = True

    @property
    def names(self) -> Sequence[str]:
        return list(self._paths)

    @property
    def named(self) -> bool:
        return bool(self._paths)

    @cached_property
    def _peeked(self) -> list[Any]:
        records = []
        for line in io.BytesIO(self.data).readlines(_PEEK_BYTES)[:_PEEK]:
            try:
                records.append(json.loads(line))
            except ValueError, RecursionError:
                continue  # `parse` reports it
        return records

    @cached_property
    def _paths(self) -> dict[str, FieldPath]:
        paths = dict.fromkeys(_leaves(self._peeked, (), 0))
        parents = {path[:end] for path in paths for end in range(len(path))}  # which some records have as null
        return {".".join(path): path for path in paths if path and path not in parents}

    def parse(self, names: Sequence[str]) -> Rows:
        fields = [
            [self._path(part) for part in ([name] if name in self._paths else alternatives(name))] for name in names
        ]
        paths = list(map(merged, fields))
        tree: Tree = {}
        for path in chain.from_iterable(fields):
            node = tree
            for key in path:
                node = node.setdefault(key, {})
        tree = tree or {"": {}}  # to count the records, any field will do
        records = self._by_arrow(tree)
        parsed = self._by_python(tree) if records is None else _Parsed(records, np.arange(len(records)), [], {})
        records, lines, bad, items = parsed

        def place(row: int) -> str:
            return self.place(int(lines[row])) + (f", item {items[row][0]}" if row in items else "")

        def text(row: int) -> str:
            return json.dumps(items[row][1], ensure_ascii=False) if row in items else self.line(int(lines[row]))

        found, origin = flatten({(): records}, paths, place)
        nothing = pa.nulls(len(records) if origin is None else len(origin), pa.string())
        columns = {name: found.get(path, nothing) for name, path in zip(names, paths, strict=True)}
        return Rows(columns, len(records), place, text, origin, bad, lines)

    def _path(self, name: str) -> FieldPath:
        return self._paths.get(name) or tuple(name.split("."))[:DEEPEST]

    def _by_arrow(self, tree: Tree) -> pa.Array | None:
        """The types are those of the first records, and of the few that Arrow then finds to have a rare field."""
        if not is_utf8(self.data) or not self._all_objects():
            return None
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(self.data) + 1)
        examples, schema = list(self._peeked), None
        try:
            while len(examples) <= len(self._peeked) + _RARE and schema != (schema := _type(examples, tree, 0)):
                try:
                    options = pyarrow.json.ParseOptions(pa.schema(schema), False, "ignore")
                    table = pyarrow.json.read_json(pa.BufferReader(self.data), reading, options)
                    return table.to_struct_array().combine_chunks() if len(table) == count_lines(self.data) else None
                except pa.ArrowInvalid as error:
                    if row := re.search(r"changed from .* in row (\d+)$", str(error)):
                        examples.append(json.loads(self.line(int(row[1]))))
        except pa.ArrowException, ValueError, IndexError, RecursionError:
            pass  # Python's parser tells of the line
        return None

    def _all_objects(self) -> bool:
        return bool((np.frombuffer(self.data, np.uint8)[self.starts[:-1]] == ord("{")).all())

    def _by_python(self, tree: Tree) -> _Parsed:
        """Numbers are kept as they are spelt, so that no id loses digits. Each item of an array is a row."""
        text, bad = self.lines()
        decoder = json.JSONDecoder(
            parse_int=str,
            parse_float=lambda spelt: spelt.removesuffix(".0"),
            parse_constant=lambda _: None,
            strict=False,
        )
        records: list[list[Any]] = []
        items: dict[int, tuple[int, object]] = {}
        lines = []
        for line, spelt in enumerate(text.to_pylist()):
            try:
                if (spelt := spelt.strip("\ufeff\x1a \t\r\n")) not in ("", "[]"):
                    record = decoder.decode(spelt)
                    if not isinstance(record, dict | list):
                        raise _Misfit("is no JSON object")
                    found = [_pruned(item, tree, 0) for item in (record if isinstance(record, list) else [record])]
                    if isinstance(record, list):
                        items.update(enumerate(enumerate(record, 1), len(records)))
                    records += found
                    lines += [line] * len(found)
            except json.JSONDecodeError as error:
                bad.append(self.bad(line, f"is not valid JSON ({error.msg}: character {error.pos + 1})"))
            except RecursionError:
                bad.append(self.bad(line, f"is nested more than {DEEPEST} deep, which is the limit"))
            except _Misfit as error:
                bad.append(self.bad(line, str(error)))
        return _Parsed(pa.array(records, _listed_type(tree)), np.array(lines, np.int64), bad, items)


def _leaves(value: Any, path: FieldPath, depth: int) -> Iterator[FieldPath]:
    if isinstance(value, dict | list) and depth > DEEPEST:
        return
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*path, key.encode(errors="replace").decode()), depth + 1)
    elif isinstance(value, list):
        for item in value[:_PEEK]:
            yield from _leaves(item, path, depth + 1)
    else:
        yield path


def _type(values: list[Any], tree: Tree, depth: int) -> pa.DataType:
    """The Arrow type of the wanted parts of some values."""
    kinds = {type(value) for value in values if value is not None}
    kinds = {float} if kinds == {int, float} else kinds
    if depth > DEEPEST or len(kinds) > 1:
        raise _Misfit
    if kinds == {list}:
        return pa.list_(_type([item for value in values for item in value or ()], tree, depth + 1))
    if tree:
        records = [value for value in values if isinstance(value, dict)]
        return pa.struct({key: _type([r.get(key) for r in records], below, depth + 1) for key, below in tree.items()})
    return {int: pa.int64(), float: pa.float64(), bool: pa.bool_()}.get(next(iter(kinds), str), pa.string())


def _pruned(value: Any, tree: Tree, depth: int) -> list[Any]:
    """The wanted parts of a value, with a list at every level, so that all records have one type."""
    if depth > DEEPEST:
        raise _Misfit(f"is nested more than {DEEPEST} deep, which is the limit")
    if isinstance(value, list):
        return [part for item in value for part in _pruned(item, tree, depth + 1)]
    if isinstance(value, dict):
        if not tree:
            raise _Misfit(f"has an object where a value should be (name one of its fields, {shown(', '.join(value))})")
        return [{key: _pruned(value.get(key), below, depth + 1) for key, below in tree.items()}]
    if value is None or tree:
        return []
    return [(value if isinstance(value, str) else json.dumps(value)).encode(errors="backslashreplace")]


def _listed_type(tree: Tree) -> pa.DataType:
    return pa.list_(pa.struct({key: _listed_type(below) for key, below in tree.items()}) if tree else pa.string())
