"""Getting data out of the JVM: DataFrames as Arrow tables, and files through Hadoop's file systems."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD
from pyspark.errors import PySparkException
from pyspark.serializers import NoOpSerializer
from pyspark.sql.pandas.types import to_arrow_schema

from tide.engines.base import Engine, Parts
from tide.engines.rdds import SparkParts
from tide.engines.spark import SparkEngine
from tide.errors import InputError


def tables(engine: Engine, frame: Any, rows: int) -> Parts[pa.Table]:
    """A DataFrame as tables of about `rows` rows. Arrow carries instants, so the session's zone shifts nothing."""
    assert isinstance(engine, SparkEngine)

    def decode(messages: Iterable[bytes]) -> Iterator[pa.Table]:
        return _gathered((pa.ipc.read_record_batch(pa.py_buffer(data), schema) for data in messages), rows)

    # These are the batches behind `toArrow`. Through `mapInArrow` they would cross to Python twice, in 4 times as long.
    schema = frame.limit(0).toArrow().schema if hasattr(frame, "toArrow") else to_arrow_schema(frame.schema)
    batches = frame._jdf.toArrowBatchRdd().toJavaRDD()
    rdd = RDD(batches, engine.spark.sparkContext, NoOpSerializer()).mapPartitions(decode)
    if not (count := rdd.getNumPartitions()):
        return engine.distribute([])
    return SparkParts(engine, rdd, count)


def _gathered(batches: Iterable[pa.RecordBatch], rows: int) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    for batch in batches:
        held.append(batch)
        if sum(map(len, held)) >= rows or sum(each.nbytes for each in held) >= 32 << 20:
            yield pa.Table.from_batches(held)
            held = []
    if held:
        yield pa.Table.from_batches(held)


def head(engine: Engine, frame: Any, rows: int) -> pa.Table:
    """The first rows, in the driver, of the columns that Arrow has a type for."""
    for name in frame.columns:
        if frame.columns.count(name) > 1:
            raise InputError(f"The DataFrame has more than one column named {name!r}: rename all but one.")
    foreign = r'"type":"udt"|"interval( year| month|")'
    first = select(frame, [f.name for f in frame.schema if not re.search(foreign, f.dataType.json())]).limit(rows)
    if hasattr(first, "toArrow"):
        return first.toArrow()
    found = tables(engine, first, rows).collect()  # Spark 3 has no such method
    return pa.concat_tables(found) if found else pa.table({name: pa.nulls(0) for name in first.columns})


def select(frame: Any, names: Sequence[str]) -> Any:
    """Columns by their literal names, which may hold dots."""
    return frame.select(*("`" + name.replace("`", "``") + "`" for name in names))


def union(collections: Sequence[Any]) -> Parts[Any]:
    first = collections[0]
    if len(collections) == 1:
        return first
    rdd = first.rdd.context.union([parts.rdd for parts in collections])
    return SparkParts(first.engine, rdd, rdd.getNumPartitions())


def is_local(spark: Any) -> bool:
    """Whether a path without a scheme is on this machine's own file system."""
    return str(_configuration(spark).get("fs.defaultFS", "file:")).startswith("file:")


def list_files(spark: Any, pattern: str, wanted: Callable[[str], bool]) -> list[tuple[str, int, float]]:
    """The path, size and time of change of each file at, under or matching `pattern`, by `wanted` names alone."""

    def walk(status: Any) -> Iterator[tuple[str, int, float]]:
        if not status.isDirectory():
            yield status.getPath().toString(), status.getLen(), status.getModificationTime() / 1000
            return
        for child in system.listStatus(status.getPath()):
            if wanted(child.getPath().getName()):
                yield from walk(child)

    with _reporting(pattern):
        system, path = _locate(spark, pattern)
        if system.exists(path):
            return list(walk(system.getFileStatus(path)))
        if not (matched := list(system.globStatus(path) or ())):
            raise InputError(f"No file or folder matches {pattern}.")
        depth = re.split(r"[*?[{]", pattern, maxsplit=1)[-1].rstrip("/").count("/") + 1
        matched = [found for found in matched if all(map(wanted, found.getPath().toString().split("/")[-depth:]))]
        return [file for status in matched for file in walk(status)]


def read_start(spark: Any, path: str, size: int) -> bytes:
    """Up to `size` bytes of a file, in the driver."""
    return read_range(spark, path, 0, size)


def read_range(spark: Any, path: str, start: int, size: int) -> bytes:
    """Up to `size` bytes of a file from the byte at `start`, in the driver."""
    with _reporting(path):
        system, located = _locate(spark, path)
        stream = system.open(located)
        try:
            if start:
                stream.seek(start)
            return bytes(stream.readNBytes(size))
        finally:
            stream.close()


def contents(engine: Engine, paths: Sequence[str]) -> Parts[tuple[str, bytes]]:
    """Each whole file with its path as it was given, on the executors. An empty file is left out."""
    assert isinstance(engine, SparkEngine)
    with _reporting(paths[0] if len(paths) == 1 else "the files"):
        frame, given = _load(engine.spark, "binaryFile", paths)
        rdd = frame.select("path", "content").rdd
    named = rdd.map(lambda row: (_as_given(row[0], given), bytes(row[1])))
    return SparkParts(engine, named, rdd.getNumPartitions())


def parquet(spark: Any, path: str) -> Any:
    """A Parquet file as a DataFrame, in which times in nanoseconds are integers, since Spark has no type for them."""
    with _reporting(path):
        return _load(with_setting(spark, "spark.sql.legacy.parquet.nanosAsLong", "true"), "parquet", [path])[0]


def lines(spark: Any, path: str) -> Any:
    """The bytes of each `line` of a text file, with the `start` of the split that holds it."""
    with _reporting(path):
        frame = _load(spark, "text", [path])[0]
        return frame.selectExpr("cast(value as binary) as line", "_metadata.file_block_start as start")


def with_setting(spark: Any, name: str, value: str) -> Any:
    """A copy of a SparkSession with one setting changed, so that the caller's is left alone."""
    to_frame = RDD.toDF  # which each new SparkSession binds to itself
    session = type(spark)(spark.sparkContext, spark._jsparkSession.cloneSession())
    RDD.toDF = to_frame  # type: ignore[method-assign]
    session.conf.set(name, value)
    return session


def _load(spark: Any, kind: str, paths: Sequence[str]) -> tuple[Any, dict[str, str]]:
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
    if len(frame._jdf.inputFiles()) < len(visible):
        found = {_as_given(unquote(uri), given) for uri in frame.inputFiles()}
        raise InputError(
            f"Spark passes over {min(set(paths) - found)}, so it cannot be read: rename it, or change the setting "
            "that hides it, such as spark.sql.files.ignoredPathSegmentRegex."
        )
    return frame, given


def _visible(spark: Any, path: str) -> tuple[str, dict[str, str]]:
    """A name under which Spark reads a file, and the Hadoop settings that it needs.

    Spark's readers pass over a hidden file even when it is named, so that is read through a link in Hadoop's ViewFs.
    """
    name = path.rpartition("/")[2]
    if not name.startswith(("_", ".")) and not name.endswith("._COPYING_"):
        return path, {}
    alias = f"tide-{sha256(path.encode()).hexdigest()[:32]}"
    link = f"/{alias}{''.join(re.findall(r'[.][a-z0-9]+$', name))}"  # Spark unpacks a file by its extension
    system, located = _locate(spark, path)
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


def _configuration(spark: Any) -> Any:
    return spark._jsparkSession.sessionState().newHadoopConf()


def _locate(spark: Any, path: str) -> tuple[Any, Any]:
    located = spark._jvm.org.apache.hadoop.fs.Path(path)
    return located.getFileSystem(_configuration(spark)), located


@contextmanager
def _reporting(path: str) -> Iterator[None]:
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        cause = error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
        raise InputError(f"Cannot read {path}: {cause.splitlines()[0]}") from None
