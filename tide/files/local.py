"""Local disk as the job's file system."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from stat import S_ISDIR
from typing import Any

from tide.engines import Engine, Parts
from tide.engines.threads import in_threads
from tide.errors import TideError
from tide.files.base import Entry, Files, Named
from tide.files.parquet import from_parquet, to_parquet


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

    def read_start(self, path: str, size: int) -> bytes:
        with open(path, "rb") as file:
            return file.read(size)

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
        write = partial(self.write_table, folder, on_spark=tables.engine.spark is not None)
        sizes = dict(tables.map_parts(lambda _, blocks: in_threads(write, blocks)).collect())
        self.require_written(folder, sizes)
        return sizes

    def write_table(self, folder: str, named: Named, on_spark: bool) -> tuple[str, int]:
        """Write one table as a Parquet file, and give its name and size."""
        data = to_parquet(named[1])
        try:
            self.write(f"{folder}/{named[0]}", data)
        except OSError as error:
            raise TideError(str(error)) if on_spark else error from None  # Spark would bury the message
        return named[0], len(data)

    def require_written(self, folder: str, names: Iterable[str]) -> None:
        """Raise an error if this process cannot see one of the files that tasks have written."""
        for name in names:
            if not os.path.exists(f"{folder}/{name}"):
                raise TideError(f"{folder}/{name} was written but is not there: do all Spark's hosts share the folder?")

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
