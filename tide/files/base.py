"""What the job needs of a file system."""

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from tide.engines import Engine, Parts
from tide.errors import InputError, TideError

Named = tuple[str, pa.Table]  # a table and its path inside a folder


class Entry(NamedTuple):
    """A file or a folder. In an object store a folder is as new as its newest file, and only `entries` tells that."""

    path: str
    is_folder: bool
    size: int
    modified: float
    tag: str = ""  # which changes with a file's content, where the file system has one

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]


class Files(ABC):
    """Paths are whole, with `/` between their parts. A missing one raises `FileNotFoundError` unless it says so.

    Every file system promises that:

    - a change shows in the next read and the next listing;
    - `replace` and `claim` put a whole file at the target or nothing, and of several that `claim` it, one succeeds
      (where `require_claims` has passed);
    - the source of a move goes only once the target is there, so a move that was cut off can be repeated.

    Only with `moves_in_one_step` can a folder be moved, and does the source go at the instant that the target comes.
    Without it, a move that is cut off may leave both, and a `claim` may succeed just after its source was removed.
    Nowhere do several files change together: `remove` may be cut off after any file, and on Hadoop a reader may see a
    part of what `write` is writing. So write under another name, commit with one `claim`, and make the rest repeatable.
    """

    moves_in_one_step = True

    @abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """What a folder holds, by name: nothing if it is missing. In an object store it costs as much as `walk`."""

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
        """Move a file over any that is there, making the target's folder."""

    @abstractmethod
    def claim(self, source: str, target: str) -> None:
        """Move a file, or with `moves_in_one_step` a folder that is not empty, or raise `FileExistsError`."""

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

    def walk(self, folder: str) -> list[Entry]:
        """The files at any depth below a folder, by path: nothing if it is missing."""
        found = (self.walk(entry.path) if entry.is_folder else [entry] for entry in self.entries(folder))
        return sorted(file for files in found for file in files)

    def present(self, paths: Collection[str]) -> set[str]:
        """Those of some files that are there."""
        return set(filter(self.find, paths))

    def remove_files(self, paths: Sequence[str]) -> None:
        """Remove those of some files that are there, in any order."""
        for path in paths:
            self.remove(path)

    def remove_once(self, folder: str, receipt: str, order: str) -> None:
        """Empty a folder for new files, so that doing it again, now or later, takes none of those.

        The file `order` says that it is to be done, and `receipt` is a path beside that, which is made when it has
        been. The caller removes them, the order first or both at once. Without `moves_in_one_step`, a caller that
        stalls in here while another fills the folder again may still remove new files that have the names of old ones.
        """
        with suppress(FileExistsError, FileNotFoundError):
            if self.find(order):
                self.claim(folder, receipt)

    def require_claims(self, folder: str, option: str) -> None:  # noqa: B027
        """Refuse a folder to commit in if two that `claim` one path there could both succeed."""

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
