"""HDFS and other Hadoop file systems, through Spark's JVM, which brings the cluster's Kerberos and failover."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from tide.engines import Engine, Parts, is_connect
from tide.engines.spark.engine import SparkEngine
from tide.engines.spark.internals import JavaObject, hadoop_configuration, java_array, jvm
from tide.engines.spark.reading import contents, with_setting
from tide.errors import InputError
from tide.files.base import Entry, Files, Named
from tide.files.parquet import from_parquet, to_parquet
from tide.files.paths import is_in_store

_ERRORS = {"FileNotFoundException": FileNotFoundError, "FileAlreadyExistsException": FileExistsError}
_BATCH = 1 << 16  # rows that cross into the JVM at once
# Connectors that rename by looking whether the target is there, and then copying or moving over it.
_UNSAFE_SCHEMES = {"s3", "s3a", "s3n", "oss", "cos", "cosn", "obs", "tos", "swift", "swift2d", "wasb", "wasbs"}
_UNSAFE_SCHEMES |= {"ftp", "sftp"}
_UNSAFE_CLASSES = {"S3AFileSystem", "EmrFileSystem", "LocalFileSystem", "RawLocalFileSystem"}


class HadoopFiles(Files):
    """Moves use `FileContext.rename`, which raises where `FileSystem.rename` nests the source or gives false."""

    def __init__(self, spark: Any, path: str) -> None:
        self._spark = spark
        self._api = jvm().org.apache.hadoop.fs
        self._path, self._settings = self._api.Path, hadoop_configuration(spark)
        if is_in_store(path) and not _has_connector(spark, path):
            raise InputError(
                f"On Spark a path means what it does to Spark, which has no connector for {path.partition(':')[0]}://. "
                "Add the connector (for S3, hadoop-aws and s3a://), or run without Spark, with Tide's `s3` extra."
            )
        with _translated(path):
            self._system = self._path(path).getFileSystem(self._settings)

    def qualified(self, path: str) -> str:
        return self._system.makeQualified(self._path(path)).toString()

    def entries(self, folder: str) -> list[Entry]:
        try:
            with _translated(folder):
                return sorted(map(_entry, self._system.listStatus(self._path(folder))))
        except FileNotFoundError:
            return []

    def find(self, path: str) -> Entry | None:
        with _translated(path):
            there = self._system.exists(self._path(path))
        with suppress(FileNotFoundError), _translated(path):
            return _entry(self._system.getFileStatus(self._path(path))) if there else None
        return None

    def read(self, path: str) -> bytes:
        with _translated(path):
            stream = self._system.open(self._path(path))
            try:
                return bytes(jvm().org.apache.commons.io.IOUtils.toByteArray(stream))
            finally:
                stream.close()

    def read_start(self, path: str, size: int) -> bytes:
        return self.read_range(path, 0, size)

    def read_range(self, path: str, start: int, size: int) -> bytes:
        """Up to `size` bytes of a file, from the byte at `start`."""
        with _translated(path):
            stream = self._system.open(self._path(path))
            try:
                if start:
                    stream.seek(start)
                return bytes(stream.readNBytes(size))
            finally:
                stream.close()

    def glob(self, pattern: str) -> list[Entry]:
        """The files and folders that match a pattern in Hadoop's syntax."""
        with _translated(pattern):
            return sorted(map(_entry, self._system.globStatus(self._path(pattern)) or ()))

    def write(self, path: str, data: Any) -> None:
        with _translated(path):
            stream = self._system.create(self._path(path), True)
            try:
                stream.write(bytes(data))
            finally:
                stream.close()

    def replace(self, source: str, target: str) -> None:
        self._move(source, target, "OVERWRITE")

    def claim(self, source: str, target: str) -> None:
        self._move(source, target, "NONE")

    def remove(self, path: str) -> None:
        with _translated(path):
            self._system.delete(self._path(path), True)

    def prune(self, folder: str) -> None:
        with suppress(OSError), _translated(folder):
            self._system.delete(self._path(folder), False)

    def write_tables(self, folder: str, tables: Parts[Named]) -> dict[str, int]:
        """Only the JVM can reach the file system, so Spark's own writer is used, once for each schema."""
        kept = tables.keep(lambda named: (named[0], named[1].schema, named[1].num_rows), f"writing {folder}")
        by_schema: dict[pa.Schema, list[str]] = {}
        sizes = {}
        for name, schema, rows in kept.notes:
            if rows:
                by_schema.setdefault(schema, []).append(name)
            else:  # Spark would write no file
                self.write(f"{folder}/{name}", data := to_parquet(schema.empty_table()))
                sizes[name] = len(data)
        for schema, names in by_schema.items():
            scratch = f"{folder}/_writing-{secrets.token_hex(4)}"
            with _translated(folder):
                self._write_numbered(kept, schema, names, scratch)
            for number, name in enumerate(names):
                (part,) = (entry for entry in self.entries(f"{scratch}/_file={number}") if entry.name[0] not in "._")
                self.replace(part.path, f"{folder}/{name}")
                sizes[name] = part.size
            self.remove(scratch)
        return sizes

    def read_tables(self, engine: Engine, folder: str, groups: Sequence[Sequence[str]]) -> Parts[Named]:
        places = {f"{folder}/{name}": (i, j, name) for i, names in enumerate(groups) for j, name in enumerate(names)}

        def address(file: tuple[str, bytes]) -> tuple[int, tuple[int, str, bytes]]:
            group, order, name = places[file[0]]
            return group, (order, name, file[1])

        def decode(_: int, files: Iterator[tuple[int, str, bytes]]) -> Iterator[Named]:
            for _order, name, data in sorted(files):
                yield name, from_parquet(pa.BufferReader(data), f"{folder}/{name}")

        files = contents(engine, list(places)) if places else engine.distribute([])
        return files.map(address).exchange(len(groups)).map_parts(decode)

    def require_moves(self, path: str, option: str) -> None:
        """Refuse a path to write to if Hadoop has no `AbstractFileSystem` for its scheme."""
        try:
            with _translated(path):
                _ = self._context
        except OSError as error:
            scheme = self._system.getUri().getScheme()
            raise InputError(
                f"{option} needs a file system that Hadoop's FileContext can rename files on, and cannot use {error}. "
                f"Set spark.hadoop.fs.AbstractFileSystem.{scheme}.impl to the connector's class, or use another folder."
            ) from None

    def require_claims(self, folder: str, option: str) -> None:
        """No trial shows whether a rename is atomic, so the connectors for which it is not are known by name."""
        scheme = self._system.getUri().getScheme()
        if scheme in _UNSAFE_SCHEMES or self._system.getClass().getSimpleName() in _UNSAFE_CLASSES:
            raise InputError(
                f"{option} {folder} needs a rename that never replaces a file, or two runs could both commit, and "
                f"Hadoop has none on {scheme}://. Keep the state on HDFS or a shared disk, or run without Spark on "
                "s3://, where Tide commits with a conditional write. An existing state may be copied there."
            )

    @cached_property
    def _context(self) -> JavaObject:
        return self._api.FileContext.getFileContext(self._system.getUri(), self._settings)

    def _write_numbered(self, tables: Parts[Named], schema: pa.Schema, names: list[str], folder: str) -> None:
        numbers = {name: number for number, name in enumerate(names)}
        spark = with_setting(self._spark, "spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS")

        def numbered(named: Named) -> Iterator[pa.Table]:
            name, table = named
            if name in numbers:
                table = table.append_column("_file", pa.array(np.full(len(table), numbers[name], np.int32)))
                table = table.append_column("_row", pa.array(np.arange(len(table))))
                yield from (table.take(np.arange(i, min(i + _BATCH, len(table)))) for i in range(0, len(table), _BATCH))

        fields = [f.with_type(pa.binary()) if pa.types.is_fixed_size_binary(f.type) else f for f in schema]
        wide = pa.schema([*fields, ("_file", pa.int32()), ("_row", pa.int64())])
        frame = SparkEngine(spark).to_spark(tables.flat_map(numbered), wide)
        writer = frame.sortWithinPartitions("_file", "_row").drop("_row").write.partitionBy("_file")
        writer.option("maxRecordsPerFile", 0).parquet(folder, compression="snappy")

    def _move(self, source: str, target: str, option: str) -> None:
        with _translated(target):
            kind = self._api.Options.Rename
            options = java_array(kind, [kind.valueOf(option)])
            old, new = self._path(source), self._path(target)
            if not self._system.exists(old):
                raise FileNotFoundError(source)
            self._system.mkdirs(new.getParent())
            self._context.rename(old, new, options)


def default_is_local(spark: Any) -> bool:
    """Whether a path without a scheme is on this machine's own file system."""
    return str(hadoop_configuration(spark).get("fs.defaultFS", "file:")).startswith("file:")


def running_session_reaches(path: str) -> bool:
    """Whether this process has a classic SparkSession with a connector for the scheme of a path."""
    with suppress(PySparkException):
        spark = SparkSession.active()
        return not is_connect(spark) and _has_connector(spark, path)
    return False


def _has_connector(spark: SparkSession, path: str) -> bool:
    with suppress(OSError), _translated(path):
        jvm().org.apache.hadoop.fs.FileSystem.getFileSystemClass(path.partition(":")[0], hadoop_configuration(spark))
        return True
    return False


def _entry(status: JavaObject) -> Entry:
    return Entry(
        status.getPath().toString(), status.isDirectory(), status.getLen(), status.getModificationTime() / 1000
    )


@contextmanager
def _translated(path: str) -> Iterator[None]:
    """Turn Java's errors into the `OSError`s that local disk would give."""
    try:
        yield
    except Py4JJavaError as error:
        cause = error.java_exception
        kind = _ERRORS.get(cause.getClass().getSimpleName(), OSError)
        while cause.getCause() is not None:
            cause = cause.getCause()
        raise kind(f"{path}: {cause.toString().splitlines()[0]}") from error
    except PySparkException as error:
        raise OSError(f"{path}: {str(error).splitlines()[0]}") from error
