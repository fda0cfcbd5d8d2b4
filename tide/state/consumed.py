"""The record of the files that a state has read, with enough of their rows to know them under another name."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tide.files.parquet import from_parquet, to_parquet
from tide.graph.vertices import id_keys
from tide.kernels.hashing import GOLDEN, scramble
from tide.models.clock import EARLIEST
from tide.state.ledger import Ledger
from tide.state.manifest import Manifest

_WITNESSES = 8
_WRAP = 1 << 63
_SCHEMA = pa.schema(
    {"path": pa.string(), "gone": pa.bool_(), "witnesses": pa.list_(pa.int64())}
    | dict.fromkeys(("size", "stamp", "rows", "total", "newest"), pa.int64())
)


@dataclass(frozen=True)
class Sketch:
    """Of some rows, in any order or format: how many, the sum of their hashes, their last time and least hashes."""

    rows: int = 0
    total: int = 0
    newest: int = EARLIEST
    witnesses: tuple[int, ...] = ()

    @classmethod
    def of(cls, hashes: np.ndarray, times: np.ndarray) -> Sketch:
        least = np.partition(hashes, 8 * _WITNESSES)[: 8 * _WITNESSES] if len(hashes) > 8 * _WITNESSES else hashes
        witnesses = tuple(np.unique(least)[:_WITNESSES].tolist())
        return cls(len(hashes), int(hashes.sum()) % _WRAP, int(times.max(initial=EARLIEST)), witnesses)

    @classmethod
    def sum(cls, parts: Iterable[Sketch]) -> Sketch:
        parts = [cls(), *parts]
        witnesses = tuple(sorted({witness for part in parts for witness in part.witnesses})[:_WITNESSES])
        rows, total = sum(part.rows for part in parts), sum(part.total for part in parts) % _WRAP
        return cls(rows, total, max(part.newest for part in parts), witnesses)

    def same_rows(self, other: Sketch) -> bool:
        return (self.rows, self.total) == (other.rows, other.total)

    def among(self, seen: set[int]) -> bool:
        """Whether most of these rows are among others, of which `seen` has the hashes that are any file's witnesses."""
        return bool(self.witnesses) and 4 * len(seen.intersection(self.witnesses)) >= 3 * len(self.witnesses)


@dataclass(frozen=True)
class Consumed:
    """One file as it was read. It is `gone` once it has been deleted, and a table in memory is so from the start."""

    size: int
    stamp: int
    sketch: Sketch
    gone: bool = False

    @classmethod
    def of_table(cls, sketch: Sketch) -> Consumed:
        return cls(0, 0, sketch, gone=True)

    @property
    def is_file(self) -> bool:
        return bool(self.stamp)


def row_hashes(table: pa.Table) -> np.ndarray:
    """Of the ends, time, weight, kind and op of the rows of a table from `EventTable.timed`."""
    hashes = scramble(table["time"].to_numpy().view(np.uint64) + GOLDEN)
    for name in ("src", "dst", "kind", "op", "weight"):
        if name in table.column_names:
            keys = table[name].to_numpy().view(np.uint64) if name == "weight" else id_keys(table[name])
            if table[name].null_count:
                keys = keys * np.asarray(table[name].is_valid())
            hashes = scramble(hashes ^ keys) + GOLDEN
    return hashes.view(np.int64)


def load_consumed(ledger: Ledger, manifest: Manifest) -> dict[str, Consumed]:
    if manifest.consumed is None:
        return {}
    path = f"{ledger.data}/{manifest.consumed}"
    columns = from_parquet(pa.BufferReader(ledger.files.read(path)), path).select(_SCHEMA.names).to_pydict()
    return {
        path: Consumed(size, stamp, Sketch(rows, total, newest, tuple(witnesses)), gone)
        for path, gone, witnesses, size, stamp, rows, total, newest in zip(*columns.values(), strict=True)
    }


def save_consumed(ledger: Ledger, attempt: str, consumed: dict[str, Consumed], horizon: int) -> dict[str, int]:
    """Write the record, and give its name and size. A deleted file is forgotten once its events are."""
    rows = [
        {"path": path} | vars(file) | vars(file.sketch)
        for path, file in consumed.items()
        if not file.gone or file.sketch.newest >= horizon
    ]
    data, name = to_parquet(pa.Table.from_pylist(rows, _SCHEMA)), f"{attempt}/consumed.parquet"
    ledger.files.write(f"{ledger.data}/{name}", data)
    return {name: len(data)}
