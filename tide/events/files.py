"""Which files some paths stand for."""

import glob
import math
import os
import re
import stat
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from tide.errors import InputError
from tide.events.table_formats import LOGS, TableCheck
from tide.files.base import Entry, Files
from tide.files.local import LocalFiles
from tide.files.locating import locate_without_spark, on_hadoop
from tide.files.objects import ObjectFiles
from tide.files.paths import is_finished, is_in_store, is_remote, on_disk
from tide.files.reach import matching

_IN_FLIGHT, _SMALL = 8, 8 << 20  # files, of at most so many bytes
_LOG = re.compile(f"/({'|'.join(map(re.escape, LOGS))})(?=/)")


class NoMatchError(InputError):
    """A path or a glob names no file."""


@dataclass(frozen=True)
class File:
    path: str
    size: int = 0
    modified: float = 0.0
    content: bytes | None = field(default=None, repr=False)  # if it cannot be opened here, or not twice
    tag: str = ""  # which an object store changes with the content

    def open(self) -> pa.NativeFile:
        if self.content is not None:
            return pa.BufferReader(self.content)
        if is_in_store(self.path):
            return ObjectFiles(self.path).open(Entry(self.path, False, self.size, self.modified, self.tag))
        return pa.OSFile(self.path)


def folder_columns(path: str) -> dict[str, str | None]:
    """The columns that folders such as `kind=RT` give."""
    pairs = (folder.split("=", 1) for folder in re.split(r"[/\\]", path)[:-1] if "=" in folder[1:])
    return {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def list_files(paths: Iterable[Any], spark: Any = None) -> list[File]:
    """The files, and those in the folders and globs, each once. On Spark a path means what it does to Spark."""
    found: dict[str, File] = {}
    tables, on_this_disk = TableCheck(), []
    for path in paths:
        for file in [path] if isinstance(path, File) else _expand(path, spark, tables):
            found.setdefault(whole := file.path if is_remote(file.path) else os.path.realpath(file.path), file)
            if file is not path and file.content is None and not is_remote(whole):
                on_this_disk.append(whole.replace(os.sep, "/"))
    uncommitted = tables.uncommitted(LocalFiles(), on_this_disk)
    return [file for whole, file in found.items() if whole.replace(os.sep, "/") not in uncommitted]


def prefetched(files: Iterable[File]) -> Iterator[File]:
    """The same files. Small ones in an object store are fetched several at a time, since each is a long wait."""

    def fetched(file: File) -> File:
        with unreadable(file.path), file.open() as stream:
            return replace(file, content=stream.read())

    with ThreadPoolExecutor(_IN_FLIGHT, thread_name_prefix="tide-fetch") as pool:
        pending: deque[File | Future[File]] = deque()
        for file in files:
            small = file.content is None and file.size <= _SMALL and is_in_store(file.path)
            pending.append(pool.submit(fetched, file) if small else file)
            if len(pending) > _IN_FLIGHT:
                yield _ready(pending.popleft())
        yield from map(_ready, pending)


def _ready(file: File | Future[File]) -> File:
    return file if isinstance(file, File) else file.result()


def _expand(source: Any, spark: Any, tables: TableCheck) -> list[File]:
    if source == "-" or hasattr(source, "read"):
        stream = sys.stdin if source == "-" else source
        content = getattr(stream, "buffer", stream).read()
        content = content.encode() if isinstance(content, str) else content
        label = "The standard input" if source == "-" else str(getattr(stream, "name", "The stream"))
        return [File(label, len(content), content=content)]
    path = os.fsdecode(source)
    if on_hadoop(path, spark):
        with unreadable(path):
            return _list_remote(path, spark, tables)
    if is_remote(path):
        with unreadable(path):
            return _list_stored(*locate_without_spark(path), tables)
    path = on_disk(path)
    if os.path.lexists(path):
        matched = [path]
    elif not (matched := sorted(glob.glob(path, recursive=True))):
        raise NoMatchError(f"No file {'matches' if re.search(r'[*?[]', path) else 'or folder is named'} {path}.")
    else:
        fixed = len(re.split(r"[*?[]", path)[0].split(os.sep)) - 1
        matched = [match for match in matched if all(map(is_finished, match.split(os.sep)[fixed:]))]
    try:
        return [file for match in matched for file in _walk(match, ())]
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from None


@contextmanager
def unreadable(path: str) -> Iterator[None]:
    """A remote input that cannot be read is bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {str(error).removeprefix(f'{path}: ')}") from None


def _list_remote(path: str, spark: Any, tables: TableCheck) -> list[File]:
    from tide.files.hadoop import HadoopFiles

    files, names = HadoopFiles(spark, path), set[str]()

    def walk(entry: Entry) -> Iterator[File]:
        if not entry.is_folder:
            yield File(entry.path, entry.size, entry.modified)
            return
        children = files.entries(entry.path)
        names.update(child.name for child in children)
        yield from (file for child in children if is_finished(child.name) for file in walk(child))

    if entry := files.find(path):
        matched = [entry]
    elif matched := files.glob(path):
        depth = re.split(r"[*?[{]", path, maxsplit=1)[-1].rstrip("/").count("/") + 1
        names.update(name for match in matched for name in match.path.split("/")[-depth:])
        matched = [match for match in matched if all(map(is_finished, match.path.split("/")[-depth:]))]
    else:
        raise NoMatchError(f"No file or folder matches {path}.")
    found, whole = sorted((file for match in matched for file in walk(match)), key=_path), files.qualified(path)
    # Each question is a round trip, so none is asked of the folders that the listing showed to have no table's log.
    deepest = math.inf if names & LOGS else whole.rstrip("/").count("/")
    uncommitted = tables.uncommitted(files, map(_path, found), lambda folder: folder.count("/") <= deepest)
    return [file for file in found if file.path not in uncommitted]


def _list_stored(files: Files, path: str, tables: TableCheck) -> list[File]:
    """In an object store. One listing gives the files, and shows which folders below the path have a table's log."""
    entry = files.find(path)
    if entry and not entry.is_folder:
        root, listed, matched = path, list[Entry](), [entry]
    else:
        root, listed, matched = matching(files, path, literal=entry is not None)
        if not entry and not matched:
            raise NoMatchError(f"No file or folder matches {path}.")
    owners = {file.path[: log.start()] for file in listed for log in _LOG.finditer(file.path)}
    uncommitted = tables.uncommitted(
        files, (file.path for file in matched), lambda folder: folder in owners or len(folder) < len(root)
    )
    return [File(one.path, one.size, one.modified, tag=one.tag) for one in matched if one.path not in uncommitted]


def _walk(path: str, above: tuple[tuple[int, int], ...]) -> Iterator[File]:
    facts = os.stat(path)
    if stat.S_ISREG(facts.st_mode):
        yield File(path, facts.st_size, facts.st_mtime)
    elif stat.S_ISDIR(facts.st_mode):
        if (here := (facts.st_dev, facts.st_ino)) not in above:  # a link may lead back up
            for name in sorted(filter(is_finished, os.listdir(path))):
                yield from _walk(os.path.join(path, name), (*above, here))
    elif stat.S_ISFIFO(facts.st_mode) or stat.S_ISSOCK(facts.st_mode):
        if not above:
            with open(path, "rb") as pipe:
                yield File(path, len(content := pipe.read()), facts.st_mtime, content)
    elif not above:
        raise InputError(f"{path} is a device, and not a file. Standard input is -.")


def _path(file: File) -> str:
    return file.path
