"""What the job needs of a file system, and the one on local disk."""

from __future__ import annotations

import errno
import json
import os
import re
import secrets
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from stat import S_ISDIR
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from tide.engines import Engine, Parts
from tide.engines.threads import in_threads
from tide.errors import InputError, TideError
from tide.events.files import is_remote

Named = tuple[str, pa.Table]  # a table and its path inside a folder


class Entry(NamedTuple):
    """A file or a folder."""

    path: str
    is_folder: bool
    size: int
    modified: float

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Files(ABC):
    """Paths are whole, with `/` between their parts. A missing one raises `FileNotFoundError` unless it says so."""

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """What a folder holds, by name: nothing if it is missing."""

    @abstractmethod
    def find(self, path: str) -> Entry | None:
        """The file or folder, if it is there."""

    @abstractmethod
    def read(self, path: str) -> bytes:
        """All of a small file."""

    @abstractmethod
    def write(self, path: str, data: Any) -> None:
        """Write a file, making its folder."""

    @abstractmethod
    def replace(self, source: str, target: str) -> None:
        """Move a file in one step, over any that is there, making the target's folder."""

    @abstractmethod
    def claim(self, source: str, target: str) -> None:
        """Move a file, or a folder that is not empty, in one step, or raise `FileExistsError`."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """Remove a file or a folder with all that it holds, if it is there."""

    @abstractmethod
    def prune(self, folder: str) -> None:
        """Remove a folder if it is empty."""

    @abstractmethod
    def write_tables(self, folder: str, tables: Parts[Named]) -> dict[str, int]:
        """Write each table as one Parquet file, from where it is, and give the files' sizes."""

    @abstractmethod
    def read_tables(self, engine: Engine, folder: str, groups: Sequence[Sequence[str]]) -> Parts[Named]:
        """The Parquet files of each group, in order, as one partition."""

    def require_folder(self, path: str, option: str) -> None:
        """Refuse a path that is a file. It may be missing."""
        with suppress(NotADirectoryError):
            if (entry := self.find(path)) is None or entry.is_folder:
                return
        raise InputError(f"{option} {path} cannot be a folder, since a file is in the way.")

    def read_json(self, path: str) -> Any:
        """None if the file is missing."""
        try:
            return json.loads(self.read(path))
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise damaged(path, error) from None

    def write_json(self, path: str, value: Any) -> None:
        self.write(path, json.dumps(value, indent=1).encode() + b"\n")


@dataclass(frozen=True)
class LocalFiles(Files):
    """If `durable`, what has been written or moved outlives a power cut."""

    durable: bool = False

    def entries(self, folder: str) -> list[Entry]:
        try:
            return [entry for name in sorted(os.listdir(folder)) if (entry := self.find(f"{folder}/{name}"))]
        except FileNotFoundError:
            return []

    def find(self, path: str) -> Entry | None:
        try:
            facts = os.stat(path)
        except FileNotFoundError:
            return None
        return Entry(path, S_ISDIR(facts.st_mode), facts.st_size, facts.st_mtime)

    def read(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    def write(self, path: str, data: Any) -> None:
        self._make(os.path.dirname(path))
        draft = f"{path}.{secrets.token_hex(4)}.tmp"  # a Spark task may run twice at once
        try:
            with open(draft, "wb") as file:
                file.write(data)
            self._sync(draft)
            self.replace(draft, path)
        except OSError as error:
            self.remove(draft)
            raise OSError(error.errno, error.strerror, path) from None

    def replace(self, source: str, target: str) -> None:
        self._make(os.path.dirname(target))
        os.replace(source, target)
        self._sync(os.path.dirname(target))

    def claim(self, source: str, target: str) -> None:
        if os.path.isdir(source):
            try:
                os.rename(source, target)
            except OSError as error:
                raise FileExistsError(target) if error.errno == errno.ENOTEMPTY else error from None
        else:
            self._make(os.path.dirname(target))
            os.link(source, target)  # unlike a rename, this never replaces
            self.remove(source)
        self._sync(os.path.dirname(target))

    def remove(self, path: str) -> None:
        while os.path.lexists(path):  # another run may be removing it too
            with suppress(FileNotFoundError):
                shutil.rmtree(path) if os.path.isdir(path) else os.remove(path)

    def prune(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def write_tables(self, folder: str, tables: Parts[Named]) -> dict[str, int]:
        def write(named: Named) -> tuple[str, int]:
            data = to_parquet(named[1])
            try:
                self.write(f"{folder}/{named[0]}", data)
            except OSError as error:
                raise TideError(str(error)) if on_spark else error from None  # Spark would bury the message
            return named[0], len(data)

        on_spark = tables.engine.spark is not None
        sizes = dict(tables.map_parts(lambda _, blocks: in_threads(write, blocks)).collect())
        for name in sizes:
            if not os.path.exists(f"{folder}/{name}"):
                raise TideError(f"{folder}/{name} was written but is not there: do all Spark's hosts share the folder?")
        return sizes

    def read_tables(self, engine: Engine, folder: str, groups: Sequence[Sequence[str]]) -> Parts[Named]:
        def read(name: str) -> Named:
            return name, from_parquet(f"{folder}/{name}", f"{folder}/{name}")

        return engine.distribute(list(groups)).flat_map(lambda names: in_threads(read, names))

    def _make(self, folder: str) -> None:
        if not os.path.isdir(folder):
            self._make(os.path.dirname(folder))
            os.makedirs(folder, exist_ok=True)
            self._sync(os.path.dirname(folder))

    def _sync(self, path: str) -> None:
        if self.durable and os.name == "posix":
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def session_for(paths: Iterable[Any], spark: Any) -> Any:
    """The caller's SparkSession, or else one if a path is remote or names a catalog's table."""
    names = [os.fspath(path) for path in paths if path is not None]
    needed = (n.startswith("table:") or (is_remote(n) and not n.startswith(("kafka:", "http"))) for n in names)
    if spark is None and any(needed):
        from tide.engines.spark import session

        return session()
    return spark


def locate(path: Any, spark: Any, durable: bool = False) -> tuple[Files, str]:
    """The file system that a path is on, and the whole path there. On Spark a path means what it does to Spark."""
    path = os.fspath(path)
    if path.startswith(("kafka:", "table:", "http:", "https:")) or not path:
        raise InputError(f"Tide writes to folders, on local disk or a Hadoop file system, and {path!r} is none.")
    if (spark := session_for([path], spark)) is not None and not path.startswith("file:"):
        from tide.engines.spark_sources import is_local
        from tide.store.hadoop import HadoopFiles

        if is_remote(path) or not is_local(spark):
            files = HadoopFiles(spark, path)
            return files, files.qualified(path)
    return LocalFiles(durable), os.path.abspath(os.path.expanduser(re.sub(r"^file:(//)?", "", path)))


def to_parquet(table: pa.Table) -> pa.Buffer:
    """Encode quickly. Searching ids and scores for repeats or extremes would cost more than the rest together."""
    names, sink = table.column_names, pa.BufferOutputStream()
    rising = [field.name for field in table.schema if field.name in ("rank", "at") and field.type == pa.int64()]
    hashes = not any(field.nullable for field in table.schema)  # as in `columns.packed`: nothing would shrink them
    pq.write_table(
        table,
        sink,
        use_dictionary=[name for name in ("time", "model", "measure") if name in names],
        column_encoding=dict.fromkeys(rising, "DELTA_BINARY_PACKED"),
        compression="none" if hashes else "snappy",
        write_statistics=[name for name in ("time", "rank") if name in names],
        write_batch_size=1 << 14,
        store_schema=False,
        write_page_checksum=True,
    )
    return sink.getvalue()


def from_parquet(source: Any, path: str) -> pa.Table:
    try:
        with pq.ParquetFile(source, page_checksum_verification=True) as file:
            return file.read(use_threads=False)
    except (OSError, pa.ArrowException) as error:
        raise damaged(path, error) from None


def damaged(path: str, why: Any) -> TideError:
    return TideError(f"{path} is missing or damaged ({why}). Restore it from a copy, or start again in a new folder.")
