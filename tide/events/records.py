"""Messages, as from Kafka, each of which is a JSON record or a delimited line."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import Parts
from tide.events.formats.delimited import DelimitedBlock
from tide.events.formats.dialect import Dialect
from tide.events.formats.jsonlines import JsonBlock
from tide.events.rows import Chunk
from tide.events.values.arrays import matches, whole

LABEL = "The stream"


@dataclass(frozen=True)
class Records:
    """A source for `read_table`: tables with the messages in a column `value`, which may be computed twice.

    A column `place` says where each came from. Any others are columns beside the messages' own.
    """

    parts: Parts[pa.Table]


def with_content(table: pa.Table) -> pa.Table:
    """Without the tombstones and the empty messages."""
    return table.filter(pa.array(matches(whole(table["value"]).cast(pa.large_binary()), r"\S"), pa.bool_()))


def record_blocks(table: pa.Table, dialect: Dialect | None) -> Iterator[Chunk]:
    """The messages as lines of text: of JSON, if there is no dialect."""
    table = with_content(table)
    if not len(table):
        return
    values = whole(table["value"]).cast(pa.large_binary())
    if dialect is None:  # one record may be spread over lines, and one message may hold several, a line each
        values = pc.replace_substring_regex(values, r"[\r\n]+([^{\r\n])", r" \1")
    lines = pc.split_pattern_regex(values, r"[\r\n]+")
    table = table.take(pc.list_parent_indices(lines))
    data = b"\n".join([*lines.flatten().to_pylist(), b""])
    envelope = {name: whole(table[name]) for name in table.column_names if name not in ("value", "place")}
    places = whole(table["place"]) if "place" in table.column_names else pa.repeat("A message", len(table))
    if dialect is None:
        yield JsonBlock(LABEL, data, 1, places, envelope=envelope)
    else:
        yield DelimitedBlock(LABEL, data, 1, places, dialect, envelope=envelope)
