"""The engine on Spark: a collection is an RDD of blocks."""

import math
import os
import pickle
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any

import pyarrow as pa

from tide.engines.base import Engine, Parts
from tide.errors import InputError

try:
    from pyspark import RDD
    from pyspark.sql import SparkSession
    from pyspark.sql.pandas.types import from_arrow_schema
except ImportError as error:
    raise InputError("Running on Spark needs PySpark: install Tide with its `spark` extra.") from error

from tide.engines.spark.executors import prepare, task_memory
from tide.engines.spark.packets import pickled
from tide.engines.spark.rdds import SparkParts, checked

_TASK = 64 << 20  # bytes that travel inside one task, which Spark limits to 128 MB
_KEYING, _PARTITION = 100, 2 << 30  # bytes in a task for each event that it keys, and the most for them all
_CELL = 1 << 16  # rows that go into a DataFrame as one value, which Spark limits to 2 GB


def session(master: str | None = None) -> SparkSession:
    """The running SparkSession, or a new one. It is one of Spark Connect for `sc://`, or with `SPARK_REMOTE`."""
    if (master or "").startswith("sc://") or "SPARK_REMOTE" in os.environ:
        return _connect_session(master)
    home = os.environ.get("JAVA_HOME")
    if "PYSPARK_GATEWAY_PORT" not in os.environ and not shutil.which("java", path=f"{home}/bin" if home else None):
        where = f"in JAVA_HOME ({home})" if home else "on the PATH"
        raise InputError(f"Spark needs Java 17 or later, and there is none {where}: install it, or set JAVA_HOME.")
    builder = SparkSession.builder
    try:
        return (builder.master(master) if master else builder).getOrCreate()
    except Exception as error:
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        raise InputError(f"Spark did not start{f' with --master {master}' if master else ''}: {cause}") from error


def _connect_session(url: str | None) -> SparkSession:
    """The URL may hold a token, so neither it nor an error that could quote it is shown."""
    if url and not url.startswith("sc://"):
        raise InputError("SPARK_REMOTE selects Spark Connect: unset it to use --master.")
    try:
        return (SparkSession.builder.remote(url) if url else SparkSession.builder).getOrCreate()
    except ImportError:
        raise InputError("Spark Connect needs its client: install Tide with its `connect` extra.") from None
    except Exception as error:
        raise InputError(
            f"Spark Connect did not start ({type(error).__name__}): check its URL, which reads sc://host:port."
        ) from None


def set_checkpoint_folder(spark: SparkSession, folder: str) -> None:
    """Have Spark keep what Tide holds in a folder, so that it outlives the executors."""
    try:
        spark.sparkContext.setCheckpointDir(folder)
    except Exception as error:
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        raise InputError(f"--checkpoint-dir {folder} cannot be used: {cause}") from None


@dataclass(frozen=True)
class SparkEngine(Engine):
    """Uses the caller's SparkSession, and leaves its settings alone."""

    spark: Any

    def __post_init__(self) -> None:
        if not hasattr(self.spark, "sparkContext"):
            raise InputError(f"spark= takes a SparkSession, not {type(self.spark).__name__}.")
        prepare(self.spark.sparkContext)

    @property
    def partitions(self) -> int:
        given = self.spark.conf.get("spark.tide.partitions", str(2 * self.slots))
        if not (given.isdecimal() and int(given) > 0):
            raise InputError(f"spark.tide.partitions must be a positive whole number, not {given!r}.")
        return int(given)

    def partitions_for(self, events: int) -> int:
        if self.spark.conf.get("spark.tide.partitions", None):
            return self.partitions
        needed = events * _KEYING / min(self.memory, _PARTITION)
        return max(self.partitions, self.slots * math.ceil(needed / self.slots))

    @property
    def slots(self) -> int:
        return max(1, self.spark.sparkContext.defaultParallelism // self._cpus)

    @property
    def threads(self) -> int:
        return max(1, int(self._cpus))

    @cached_property
    def _cpus(self) -> Fraction:
        """The cores that Spark sets aside for a task, which need not be a whole number."""
        return Fraction(self.spark.sparkContext.getConf().get("spark.task.cpus", "1"))

    @property
    def memory(self) -> float:
        return task_memory(self.spark, self.slots, self._cpus)

    def distribute[T](self, blocks: Sequence[T]) -> Parts[T]:
        def spread(items: list[Any]) -> Parts[Any]:
            count = max(1, len(items))
            return SparkParts(self, self.spark.sparkContext.parallelize(items, count), count)

        packed = [pickled(block) for block in blocks]
        if all(len(data) <= _TASK for data in packed):
            return spread(packed).map(pickle.loads)
        cut = [(i, data[at : at + _TASK]) for i, data in enumerate(packed) for at in range(0, len(data), _TASK)]
        return spread(cut).exchange(len(packed)).map_parts(lambda _, parts: [pickle.loads(b"".join(parts))])

    def to_rdd[T](self, blocks: Parts[T]) -> RDD[T]:
        assert isinstance(blocks, SparkParts)
        return blocks.rdd.mapPartitions(checked)

    def to_spark(self, tables: Parts[Any], schema: Any) -> Any:
        def pack(table: Any) -> Iterator[tuple[bytes]]:
            return ((batch.serialize().to_pybytes(),) for batch in table.cast(schema).to_batches(_CELL))

        def unpack(batches: Iterable[Any]) -> Iterator[Any]:
            return (pa.ipc.read_record_batch(cell.as_buffer(), schema) for batch in batches for cell in batch.column(0))

        packed = self.spark.createDataFrame(self.to_rdd(self.adopt(tables)).flatMap(pack), "batch binary")
        return packed.mapInArrow(unpack, from_arrow_schema(schema))
