"""Getting data out of the JVM: DataFrames as Arrow tables, and files through Spark's readers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD
from pyspark.errors import PySparkException
from pyspark.serializers import NoOpSerializer
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from tide.engines.base import Engine, Parts
from tide.engines.spark.engine import SparkEngine
from tide.engines.spark.internals import cloned, connect_responses, hadoop_configuration, java_frame, jvm
from tide.engines.spark.rdds import SparkParts
from tide.errors import InputError


def tables(engine: Engine, frame: DataFrame, rows: int) -> Parts[pa.Table]:
    """A DataFrame as tables of about `rows` rows. Arrow carries instants, so the session's zone shifts nothing."""
    assert isinstance(engine, SparkEngine)

    def decode(messages: Iterable[bytes]) -> Iterator[pa.Table]:
        return _gathered((pa.ipc.read_record_batch(pa.py_buffer(data), schema) for data in messages), rows)

    # These are the batches behind `toArrow`. Through `mapInArrow` they would cross to Python twice, in 4 times as long.
    schema = frame.limit(0).toArrow().schema if hasattr(frame, "toArrow") else to_arrow_schema(frame.schema)
    batches = java_frame(frame).toArrowBatchRdd().toJavaRDD()
    rdd = RDD(batches, engine.spark.sparkContext, NoOpSerializer()).mapPartitions(decode)
    if not (count := rdd.getNumPartitions()):
        return engine.distribute([])
    return SparkParts(engine, rdd, count)


def streamed(frame: DataFrame) -> Iterator[pa.Table]:
    """The rows of a Spark Connect DataFrame as the server sends them. `toArrow` would hold them all at once."""
    schema = frame.limit(0).toArrow().schema
    return (found.cast(schema) for found in connect_responses(frame) if isinstance(found, pa.Table))


def _gathered(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= rows or sum(each.nbytes for each in held) >= 32 << 20:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def require_bounded(frame: DataFrame) -> None:
    if frame.isStreaming:
        raise InputError("A streaming DataFrame has no end to read to: give Tide each batch, as with foreachBatch.")


def head(frame: DataFrame, rows: int) -> pa.Table:
    """The first rows, in the driver, of the columns that Arrow has a type for."""
    for name in frame.columns:
        if frame.columns.count(name) > 1:
            raise InputError(f"The DataFrame has more than one column named {name!r}: rename all but one.")
    foreign = r'"type":"udt"|"interval( year| month|")'
    names = [field.name for field in frame.schema if not re.search(foreign, field.dataType.json())]
    return select(frame, names).limit(rows).toArrow()


def select(frame: DataFrame, names: Sequence[str]) -> DataFrame:
    """Columns by their literal names, which may hold dots."""
    return frame.select(*("`" + name.replace("`", "``") + "`" for name in names))


def union(collections: Sequence[Any]) -> Parts[Any]:
    first = collections[0]
    if len(collections) == 1:
        return first
    rdd = first.rdd.context.union([parts.rdd for parts in collections])
    return SparkParts(first.engine, rdd, rdd.getNumPartitions())


def contents(engine: Engine, paths: Sequence[str]) -> Parts[tuple[str, bytes]]:
    """Each whole file with its path as it was given, on the executors. An empty file is left out."""
    assert isinstance(engine, SparkEngine)
    with _reporting(paths[0] if len(paths) == 1 else "the files"):
        frame, given = _load(engine.spark, "binaryFile", paths)
        rdd = frame.select("path", "content").rdd
    named = rdd.map(lambda row: (_as_given(row[0], given), bytes(row[1])))
    return SparkParts(engine, named, rdd.getNumPartitions())


def parquet(spark: SparkSession, path: str) -> DataFrame:
    """A Parquet file as a DataFrame, in which times in nanoseconds are integers, since Spark has no type for them."""
    with _reporting(path):
        return _load(with_setting(spark, "spark.sql.legacy.parquet.nanosAsLong", "true"), "parquet", [path])[0]


def lines(spark: SparkSession, path: str) -> DataFrame:
    """The bytes of each `line` of a text file, with the `start` of the split that holds it."""
    with _reporting(path):
        frame = _load(spark, "text", [path])[0]
        return frame.selectExpr("cast(value as binary) as line", "_metadata.file_block_start as start")


def with_setting(spark: SparkSession, name: str, value: str) -> SparkSession:
    """A copy of a SparkSession with one setting changed, so that the caller's is left alone."""
    session = cloned(spark)
    session.conf.set(name, value)
    return session


def _load(spark: SparkSession, kind: str, paths: Sequence[str]) -> tuple[Any, dict[str, str]]:
    """A DataFrame of every one of the files, and their paths by the names that Spark may give them.

    Whatever the session allows, no file is passed over. Tide takes the columns from the folders' names itself.
    """
    options = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false", "recursiveFileLookup": "true"}
    visible = {}
    for path in paths:
        name, link = _visible(spark, path)
        visible[name] = path
        options |= link
    frame = spark.read.options(**options).format(kind).load(list(map(_literal, visible)))
    given = {_inside(name): path for name, path in visible.items()} | visible
    if len(java_frame(frame).inputFiles()) < len(visible):
        found = {_as_given(unquote(uri), given) for uri in frame.inputFiles()}
        raise InputError(
            f"Spark passes over {min(set(paths) - found)}, so it cannot be read: rename it, or change the setting "
            "that hides it, such as spark.sql.files.ignoredPathSegmentRegex."
        )
    return frame, given


def _visible(spark: SparkSession, path: str) -> tuple[str, dict[str, str]]:
    """A name under which Spark reads a file, and the Hadoop settings that it needs.

    Spark's readers pass over a hidden file even when it is named, so that is read through a link in Hadoop's ViewFs.
    """
    name = path.rpartition("/")[2]
    if not name.startswith(("_", ".")) and not name.endswith("._COPYING_"):
        return path, {}
    alias = f"tide-{sha256(path.encode()).hexdigest()[:32]}"
    link = f"/{alias}{''.join(re.findall(r'[.][a-z0-9]+$', name))}"  # Spark unpacks a file by its extension
    located = jvm().org.apache.hadoop.fs.Path(path)
    system = located.getFileSystem(hadoop_configuration(spark))
    return f"viewfs://{alias}{link}", {
        f"fs.viewfs.mounttable.{alias}.link.{link}": system.makeQualified(located).toUri().toString(),
        "fs.viewfs.enable.inner.cache": "false",  # or each link would open connections of its own
    }


def _as_given(name: str, given: dict[str, str]) -> str:
    """The caller's spelling of a path that Spark has qualified."""
    return given.get(name) or given[_inside(name)]


def _inside(path: str) -> str:
    """Without the scheme and the host."""
    return re.sub(r"^[\w+.-]+:(//[^/]*)?", "", path)


def _literal(path: str) -> str:
    return re.sub(r"([*?\[\]{}\\])", r"\\\1", path)


@contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
        raise InputError(f"Cannot read {path}: {cause.splitlines()[0]}") from None
