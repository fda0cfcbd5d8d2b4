"""A Spark Connect DataFrame, which the server filters and sends as Arrow."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from tide.engines import Engine, engine_for
from tide.engines.spark import reading as spark_reading
from tide.engines.spilling import memory_limit
from tide.errors import InputError
from tide.events.pushdown import Filter, filtered_frame
from tide.events.rows import PREVIEW_ROWS
from tide.events.tables.base import LazyTable, library_errors
from tide.notices import notice

_EVENT = 48  # the fewest bytes that an event takes: as it was read, and in the log


class ConnectFrame(LazyTable):
    label = "The DataFrame"

    def __init__(self, frame: Any) -> None:
        self._frame, self._engine = frame, engine_for(frame.sparkSession)
        with library_errors(self.label):
            spark_reading.require_bounded(frame)
            self._head = spark_reading.head(frame, PREVIEW_ROWS)
        self.schema = self._head.schema

    def engine(self, given: Engine) -> Engine:
        return self._engine

    def head(self) -> pa.Table:
        return self._head

    def scan(self, columns: list[str], filters: Sequence[Filter]) -> Iterator[pa.Table]:
        frame = spark_reading.select(filtered_frame(self._frame, filters), columns)
        rows = frame.count()
        room = memory_limit() + shutil.disk_usage(tempfile.gettempdir()).free
        if rows * _EVENT > room:
            raise InputError(
                f"The DataFrame has {rows:,} rows, which need {rows * _EVENT / 1e9:,.0f} GB or more. Spark Connect has "
                f"no RDDs, so they would have to fit this machine, which has {room / 1e9:,.0f} GB of memory and "
                "temporary disk. Filter the DataFrame, or run Tide on the cluster with spark-submit."
            )
        notice(f"Spark Connect has no RDDs, so {rows:,} rows are brought to this process, and analysed here.")
        return spark_reading.streamed(frame)
