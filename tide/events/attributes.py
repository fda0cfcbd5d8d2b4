"""Reading a table of facts about vertices."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from tide.errors import InputError
from tide.events.formats.opening import Format
from tide.events.layout import Options
from tide.events.rows import Chunk
from tide.events.sources import is_graphframe, open_source
from tide.events.values.arrays import as_text, cast_all, is_text, matches, trimmed
from tide.events.values.ids import as_integers, parse_ids


def read_attributes(source: Any, *, spark: Any = None, encoding: str = "utf-8") -> pa.Table:
    """A table from any source that events can come from. A delimited file's first row names its columns.

    The ids, in the column `vertex` or `id` or else in the first, are read as those of events are.
    """
    if is_graphframe(source):
        source = source.vertices
    form = Format(Options(encoding=encoding).encoding, headed=True)
    opened = open_source(source, spark, form)
    if opened.preview is None or not opened.preview.names:
        raise InputError(f"The attributes have no rows or no header: {opened.label}.")
    names, typed = list(opened.preview.names), opened.preview.typed
    names = [name for name in names if opened.preview.rows([name]).origin is None]  # a list is no one fact
    key = next((name for wanted in ("vertex", "id") for name in names if name.lower() == wanted), names[0])

    def convert(block: Chunk) -> pa.Table:
        rows = block.rows(names)
        for bad in rows.bad:
            raise InputError(f"{bad.place} {bad.problem}.")
        ids, lost = parse_ids(rows.columns[key], typed)
        if lost is not None and lost.any():
            raise InputError(
                f"{rows.place(rows.source_row(lost.argmax()))} has a float that cannot stand for an id exactly."
            )
        return pa.table(
            {name: column if typed else trimmed(column) for name, column in rows.columns.items()} | {key: as_text(ids)}
        )

    tables = opened.blocks(replace(form, wanted=names)).map(convert).collect() or [convert(opened.preview)]
    table = pa.concat_tables(tables, promote_options="permissive").combine_chunks()
    return (
        table
        if typed
        else pa.table({name: table[name] if name == key else _typed(table[name].combine_chunks()) for name in names})
    )


def _typed(text: pa.Array) -> pa.Array:
    """Numbers where all are plainly numbers, which a postcode such as 01234 is not."""
    if not is_text(text) or text.null_count == len(text):
        return text
    if (integers := as_integers(text)) is not None:
        return integers
    plain = matches(text.drop_null(), r"^-?(0|[1-9]\d{0,14})(\.\d+)?$").all()
    return cast_all(text, pa.float64()) if plain else text
