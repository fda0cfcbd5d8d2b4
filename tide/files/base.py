"""What the job needs of a file system."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from tide.engines import Engine, Parts
from tide.errors import InputError, TideError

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
    def read_start(self, path: str, size: int) -> bytes:
        """Up to `size` bytes from the start of a file."""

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

    def require_moves(self, path: str, option: str) -> None:  # noqa: B027
        """Refuse a path to write to if this file system cannot move files into place there."""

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


def damaged(path: str, why: Any) -> TideError:
    return TideError(f"{path} is missing or damaged ({why}). Restore it from a copy, or start again in a new folder.")
