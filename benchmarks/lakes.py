"""Reading a Delta table, and Parquet in S3, beside the library's own read of the same columns.

The rows for S3 need SeaweedFS: `weed` on the PATH, or in TIDE_SEAWEEDFS.
"""

import os
from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import tide
from benchmarks.harness import Row, timed
from tests.store import s3

COLUMNS = ["src", "dst", "time"]
FILES = 10


def events(count: int, text: bool) -> pa.Table:
    """With two columns that are not read."""
    rng = np.random.default_rng(0)
    ends = [pa.array(rng.integers(0, count // 20, count)) for _ in range(2)]
    if text:
        ends = [pc.binary_join_element_wise("user", end.cast(pa.string()), "") for end in ends]
    time = pa.array(1_767_225_600_000_000 + np.arange(count) * 10_000, pa.timestamp("us", "UTC"))
    return pa.table([*ends, time, rng.random(count), rng.integers(0, 1 << 40, count)], [*COLUMNS, "score", "post"])


def compared(feature: str, input: str, source: str, peers: dict[str, Callable[[], pa.Table]]) -> Iterator[Row]:
    def total(tables: list[pa.Table]) -> tuple[int, int]:
        return sum(map(len, tables)), sum(
            int((table["time"].to_numpy().view(np.int64) % 997).sum()) for table in tables
        )

    ours = timed(lambda: tide.read(source), 3)
    found = total(ours.result.table.parts.collect())
    for peer, read in peers.items():
        theirs = timed(read, 3)
        assert found == total([theirs.result])
        yield Row(feature, "Python", input, ours, peer, theirs.seconds, 1 / 1.5)


def rows(large: bool) -> Iterator[Row]:
    from deltalake import DeltaTable, write_deltalake

    count = 20_000_000 if large else 400_000
    for text in (False, True):
        table, input = events(count, text), f"{count:,} events, {'text' if text else 'integer'} ids"
        parts = [table.slice(at, count // FILES) for at in range(0, count, count // FILES)]
        with TemporaryDirectory() as folder:
            for part in parts:
                write_deltalake(folder, part, mode="append")
            peers = {
                "deltalake, to_pyarrow_table": lambda: DeltaTable(folder).to_pyarrow_table(columns=COLUMNS),
                "deltalake, scan": lambda: pa.table(DeltaTable(folder).scan(COLUMNS)),
            }
            yield from compared("read a Delta table", input, folder, peers)
        if s3.weed():
            yield from in_s3(parts, input)


def in_s3(parts: list[pa.Table], input: str) -> Iterator[Row]:
    with TemporaryDirectory() as folder, s3.server(folder) as port, patch.dict(os.environ, s3.settings(port)):
        client, key = s3.arrow_client(port), f"{s3.BUCKET}/events"
        for number, part in enumerate(parts):
            pq.write_table(part, f"{key}/{number}.parquet", filesystem=client)
        peers = {"PyArrow, read_table": lambda: pq.read_table(key, columns=COLUMNS, filesystem=client)}
        yield from compared("read Parquet in S3", input, f"s3://{key}", peers)
