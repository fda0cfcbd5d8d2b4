"""The log on disk: for each partition, its dictionary of ids and its pieces, coded and keyed as they are in memory.

A file is named after its content, so a run writes just the pieces that are new or have been thinned.
"""

from collections.abc import Iterator
from typing import Any
from zlib import crc32

import numpy as np
import pyarrow as pa

from tide.engines import Engine, Parts
from tide.engines.spilling import Spill
from tide.engines.threads import in_threads
from tide.events.table import Traits
from tide.events.values.ids import TEXT
from tide.files.base import Named
from tide.files.parquet import packed, unpacked
from tide.graph.log import Log
from tide.graph.partitions import with_room_for
from tide.graph.pieces import Piece
from tide.graph.vertices import Vertices
from tide.state.ledger import Ledger
from tide.state.manifest import Manifest

_TYPES = {"src": "u4", "dst": "u4", "at": "i8", "key": "u8", "weight": "f8", "kind": "u4", "until": "i8"}


def save_logs(
    ledger: Ledger, attempt: str, logs: Parts[Log], before: Manifest
) -> tuple[list[dict[str, Any]], dict[str, int]]:
    """The manifest's `partitions`, and the sizes of the files that were written."""
    stored = {path.partition("/")[2]: path for path in before.sizes}

    def describe(index: int, blocks: Iterator[Log]) -> Iterator[tuple[Log, dict[str, Any]]]:
        def path(kind: str, mark: str) -> str:
            name = f"{kind}-{index}-{mark}.parquet"
            return stored.get(name, f"{attempt}/{name}")

        for log in blocks:
            keys, textual = log.vertices.keys, log.vertices.texts is not None
            files = {
                "ids": path("texts" if textual else "integers", _mark(keys, [keys])),
                "pieces": [path("events", mark) for mark in in_threads(_piece_mark, log.pieces)],
                "deletions": path("deletions", _piece_mark(log.deletions)) if len(log.deletions) else None,
            }
            counts = {"rows": sum(map(len, log.counted)), "forgotten": log.forgotten, "ids_in_use": log.ids_in_use}
            yield log, files | counts | {"kinds": list(log.kinds)}

    def fresh(block: tuple[Log, dict[str, Any]]) -> Iterator[Named]:
        log, facts = block
        if facts["ids"].startswith(attempt):
            ids = packed({"key": log.vertices.keys})
            yield facts["ids"], ids if log.vertices.texts is None else ids.append_column("id", log.vertices.texts)
        for path, piece in zip([*facts["pieces"], facts["deletions"]], [*log.pieces, log.deletions], strict=True):
            if path and path.startswith(attempt):
                yield path, packed({"at" if name == "time" else name: v for name, v in piece.columns.items()})

    described = logs.map_parts(describe).keep(lambda block: block[1], "thinning the log")
    return list(described.notes), ledger.write(attempt, described.flat_map(fresh))


def load_logs(ledger: Ledger, manifest: Manifest, engine: Engine, arriving: int = 0) -> Parts[Log]:
    """The stored log, not yet read, with room for so many `arriving` events.

    On Spark it keeps its partitions until it outgrows them, and in this process it is one.
    """
    traits, stored = Traits(**manifest.traits), list(enumerate(manifest.partitions))
    shares = [[part] for part in stored] if engine.spark else [stored]
    groups = [
        [name for _, part in share for name in (part["ids"], part["deletions"], *part["pieces"]) if name]
        for share in shares
    ]

    def build(index: int, files: Iterator[Named]) -> Iterator[Log]:
        spill = Spill()
        decoded = {name: _decoded(table, spill) for name, table in files}
        yield Log.merge([_log(number, part, decoded, traits) for number, part in shares[index]])

    logs = ledger.files.read_tables(engine, ledger.data, groups).map_parts(build)
    return with_room_for(logs, manifest.held + arriving, traits)


def _decoded(table: pa.Table, spill: Spill) -> Piece | Vertices:
    if "at" in table.column_names:
        columns = {"time" if name == "at" else name: unpacked(table[name], _TYPES[name]) for name in table.column_names}
        return Piece(**columns).to_disk(spill)
    texts = table["id"].cast(TEXT).combine_chunks() if "id" in table.column_names else None
    return Vertices(unpacked(table["key"], np.uint64), texts)


def _log(number: int, part: dict[str, Any], files: dict[str, Any], traits: Traits) -> Log:
    return Log(
        directed=traits.directed,
        vertices=files[part["ids"]],
        kinds=tuple(part["kinds"]),
        pieces=tuple(files[name] for name in part["pieces"]),
        deletions=files[part["deletions"]] if part["deletions"] else Piece.empty(),
        counts_deletions=number == 0,
        forgotten=part["forgotten"],
        ids_in_use=part["ids_in_use"],
    )


def _piece_mark(piece: Piece) -> str:
    return _mark(piece.key, [column for name, column in piece.columns.items() if name != "key"])


def _mark(keys: np.ndarray, columns: list[np.ndarray]) -> str:
    """Keys are hashes already, so their sum will do."""
    check = len(keys)
    for column in columns:
        check = crc32(np.ascontiguousarray(column).data, check)
    return f"{int(keys.sum()):016x}{check:08x}"
