"""S3, Google Cloud Storage and Azure as the job's file system, in this process and without a JVM."""

from __future__ import annotations

import io
import posixpath
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tide.engines import Engine, Parts
from tide.engines.threads import in_threads
from tide.errors import InputError, TideError
from tide.files.base import Entry, Files, Named, damaged
from tide.files.parquet import from_parquet, to_parquet
from tide.files.stores import client_of, split_url, translated

if TYPE_CHECKING:
    from obstore import GetOptions, ObjectMeta

_READ_AHEAD = 8 << 20  # bytes. A request costs about as much time as a few megabytes do.
_ASKED_SINGLY = 8  # files: the presence of more is learnt from a listing
_PROBE = ".tide-conditional-write"


class ObjectFiles(Files):
    """One bucket. A folder is there for as long as it holds a file, and a move is a copy followed by a delete."""

    moves_in_one_step = False

    def __init__(self, url: str) -> None:
        self.bucket = split_url(url)[0]
        self._store = client_of(self.bucket)

    def qualified(self, path: str) -> str:
        return self._url(_key(path))

    def entries(self, folder: str) -> list[Entry]:
        """From a listing of all that lies below: some stores go on listing an empty folder, and none gives its time."""
        root, found = self.qualified(folder), {}
        for file in sorted(self.walk(folder), key=lambda file: file.modified):
            name, below, _ = file.path[len(root) + 1 :].partition("/")
            found[name] = Entry(f"{root}/{name}", True, 0, file.modified) if below else file
        return sorted(found.values())

    def walk(self, folder: str) -> list[Entry]:
        """One request lists a thousand files, however deep they lie."""
        found = {entry.path: entry for entry in self._listing(folder)}
        # Consoles and Hadoop mark a folder with an empty object of its name.
        folders = {self.qualified(folder), *(path.rpartition("/")[0] for path in found)}
        return sorted(entry for path, entry in found.items() if entry.size or path not in folders)

    def find(self, path: str) -> Entry | None:
        folder = Entry(self.qualified(path), True, 0, 0.0)
        if not _key(path):
            return folder
        try:
            file = self._head(path)
        except PermissionError:  # a policy may open what lies below a name, and not the name itself
            if next(self._listing(path), None):
                return folder
            raise
        return folder if (file is None or not file.size) and next(self._listing(path), None) else file

    def present(self, paths: Collection[str]) -> set[str]:
        if len(paths) <= _ASKED_SINGLY:
            return set(filter(self._head, paths))
        folder = self._url(posixpath.commonpath([posixpath.dirname(_key(path)) for path in paths]))
        return {entry.path for entry in self._listing(folder) if entry.path in paths}

    def read(self, path: str) -> bytes:
        return bytes(self._get(path))

    def read_start(self, path: str, size: int) -> bytes:
        if (file := self._head(path)) is None:
            raise FileNotFoundError(path)
        return bytes(self.read_range(file, 0, size))

    def read_range(self, file: Entry, start: int, size: int) -> memoryview:
        """Up to `size` bytes of a file, which must not have been replaced since it was listed."""
        stop = min(start + size, file.size)
        if start >= stop:
            return memoryview(b"")
        return self._get(file.path, {"range": (start, stop), "if_match": file.tag or None})

    def open(self, file: Entry) -> pa.NativeFile:
        """A listed file, of which just the parts that are read are fetched, unless it is small."""
        if file.size <= _READ_AHEAD:
            return pa.BufferReader(pa.py_buffer(self.read_range(file, 0, file.size)))
        return pa.PythonFile(_RangeReader(self, file), "r")

    def write(self, path: str, data: Any) -> None:
        with translated(path):
            self._store.put(_key(path), bytes(data))

    def replace(self, source: str, target: str) -> None:
        try:
            with translated(source):
                self._store.rename(_key(source), _key(target))
        except OSError:
            if self._head(source):
                raise
            raise FileNotFoundError(source) from None  # which each store reports in its own way

    def claim(self, source: str, target: str) -> None:
        if self._head(source) is None and self.find(source):
            raise TideError(
                f"{target} cannot be made in one step, since an object store cannot move a folder. "
                "Run this once on a copy on local disk, and copy that back."
            )
        self._create(target, self.read(source))
        self._delete([source])

    def remove(self, path: str) -> None:
        self._delete([path, *(entry.path for entry in self._listing(path))])

    def remove_files(self, paths: Sequence[str]) -> None:
        self._delete(paths)

    def remove_once(self, folder: str, receipt: str, order: str) -> None:
        """The files are listed first: new ones come only after the receipt, which goes only after the order."""
        files = [entry.path for entry in self._listing(folder)]
        if not self._head(receipt) and self._head(order):
            self._delete(files)
            self.write(receipt, b"")

    def prune(self, folder: str) -> None:
        """An empty folder is not there."""

    def write_tables(self, folder: str, tables: Parts[Named]) -> dict[str, int]:
        def write(named: Named) -> tuple[str, int]:
            self.write(f"{folder}/{named[0]}", data := to_parquet(named[1]))
            return named[0], len(data)

        return dict(tables.map_parts(lambda _, blocks: in_threads(write, blocks)).collect())

    def read_tables(self, engine: Engine, folder: str, groups: Sequence[Sequence[str]]) -> Parts[Named]:
        def read(name: str) -> Named:
            path = f"{folder}/{name}"
            try:
                return name, from_parquet(pa.BufferReader(pa.py_buffer(self._get(path))), path)
            except FileNotFoundError:
                raise damaged(path, "it is not there") from None

        return engine.distribute(list(groups)).flat_map(lambda names: in_threads(read, names))

    def require_claims(self, folder: str, option: str) -> None:
        """Some stores ignore the condition of a write, so it is tried, on a small file that stays in the folder."""
        why = "it wrote over a file that it was told to leave"
        try:
            for _ in range(2):
                self._create(f"{folder}/{_PROBE}", b"Tide checks with this file that writes can be conditional.\n")
        except FileExistsError:
            return
        except NotImplementedError:
            why = "they are turned off, as by AWS_CONDITIONAL_PUT"
        except OSError as error:
            if "NotImplemented" not in str(error):
                raise
            why = "it answers that they are not implemented"
        raise InputError(
            f"{option} {folder} needs conditional writes, or two runs could both commit, and this store has none: "
            f"{why}. Keep the state on local disk, on HDFS or in a store that honours If-None-Match."
        )

    def _create(self, path: str, data: bytes) -> None:
        with translated(path):
            self._store.put(_key(path), data, mode="create")

    def _get(self, path: str, options: GetOptions | None = None) -> memoryview:
        with translated(path):
            return memoryview(self._store.get(_key(path), options=options).bytes())

    def _head(self, path: str) -> Entry | None:
        with suppress(FileNotFoundError), translated(path):
            return self._entry(self._store.head(_key(path)))
        return None

    def _listing(self, folder: str) -> Iterator[Entry]:
        with translated(folder):
            for page in self._store.list(_key(folder) or None):
                yield from map(self._entry, page)

    def _delete(self, paths: Sequence[str]) -> None:
        """S3 takes a thousand in one request. The other stores stop at a file that is missing."""
        if not paths:
            return
        try:
            with translated(paths[0]):
                self._store.delete(list(map(_key, paths)))
        except FileNotFoundError:
            for path in paths if len(paths) > 1 else ():
                self._delete([path])

    def _entry(self, found: ObjectMeta) -> Entry:
        modified = found["last_modified"].timestamp()
        return Entry(self._url(found["path"]), False, found["size"], modified, found["e_tag"] or "")

    def _url(self, key: str) -> str:
        return f"{self.bucket}/{key}" if key else self.bucket


class _RangeReader(io.RawIOBase):
    """Fetches what is asked for, and reads ahead once it is being read from the start like a stream."""

    def __init__(self, files: ObjectFiles, file: Entry) -> None:
        self._files, self._file, self._position = files, file, 0
        self._start, self._held = 0, memoryview(b"")
        self._streaming = True

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> Any:
        size = max(0, min(self._file.size - self._position, self._file.size if size < 0 else size))
        skipped = self._position - self._start
        if skipped < 0 or skipped + size > len(self._held):
            self._streaming &= 0 <= skipped <= len(self._held)
            ahead = min(_READ_AHEAD, max(1 << 18, 8 * self._position)) if self._streaming else 0
            self._held = self._files.read_range(self._file, self._position, max(size, ahead))
            self._start, skipped = self._position, 0
        self._position += size
        return self._held[skipped : skipped + size]


def _key(path: str) -> str:
    return split_url(path)[1]
