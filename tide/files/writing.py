"""The one rule behind every write.

Tide never writes where it reads, never replaces or adds to a file that it did not write, and writes a file whole or
not at all. `Reads` checks a path before any work is done, and gives the `Target` through which it is written.
"""

import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tide.errors import InputError
from tide.files.base import Files
from tide.files.local import LocalFiles
from tide.files.locating import locate
from tide.files.paths import is_catalog_name, is_in_store, is_remote, on_disk
from tide.files.reach import picks_up

START = 1 << 16  # bytes, by which a file is known
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".lz4": "lz4", ".zst": "zstd"}
# The first release named no generator.
_REPORT = re.compile(
    rb'\s*<!DOCTYPE html>.*?(?:<meta name="generator" content="Tide">|<title>Who matters, .*?"soft">Tide report)', re.S
)


@dataclass(frozen=True)
class Content:
    """A kind of file that Tide writes, and the test of whether an existing file is one."""

    name: str  # as in "an exported graph"
    recognises: Callable[[Target], bool]
    compressible: bool = False  # whether a name that ends in .gz or the like compresses it


def is_report(data: bytes) -> bool:
    """Whether a file that starts with these bytes, of which `START` are enough, is a `report.html` of Tide's."""
    return bool(_REPORT.match(data[:START]))


REPORT = Content("a report", lambda target: is_report(target.start()))


def not_ours(label: str, content: str = "a file") -> InputError:
    """The refusal to write over someone else's file, which `label` names, as in "--csv notes.csv"."""
    return InputError(
        f"{label} exists and is not {content} that Tide wrote, so it is left as it is. Move it, or choose another path."
    )


@dataclass(frozen=True)
class Reads:
    """The files, folders and globs that a command reads, and the SparkSession that gives them their meaning."""

    paths: tuple[str, ...] = ()
    spark: Any = None

    @classmethod
    def of(cls, *sources: Any, spark: Any = None) -> Reads:
        """From inputs, attributes and config files, or lists of them. Topics, tables and streams are left out."""
        items = (item for source in sources for item in (source if isinstance(source, list | tuple) else [source]))
        names = (os.fsdecode(item) for item in items if isinstance(item, str | os.PathLike))
        paths = (
            name for name in names if not re.match(r"-?$|(kafka|table|https?):", name) and not is_catalog_name(name)
        )
        return cls(
            tuple(path for path in paths if spark is not None or is_in_store(path) or not is_remote(path)), spark
        )

    def file(self, path: Any, option: str, content: Content, *, on_driver: bool = False) -> Target:
        """The file that `option` names, unless it would be read as input, or holds something other than `content`.

        On Spark a path means what it does to Spark, but with `on_driver` one without a scheme is on this machine.
        """
        name = os.fsdecode(path)
        if not name:
            raise InputError(f"{option} needs the name of a file.")
        files, whole = locate(name, None if on_driver and not is_remote(name) else self.spark, durable=True)
        if isinstance(files, LocalFiles):
            whole = on_disk(name) if _is_stream(on_disk(name)) else os.path.realpath(on_disk(name))
        target = Target(files, whole, f"{option} {name}", content)
        self._refuse(target.label, files, [whole])
        target.check()
        return target

    def folder(self, path: Any, option: str, holds: Sequence[str]) -> None:
        """Refuse a folder, unless it is None, if what Tide writes there would be read as input.

        `holds` has a path inside the folder for each sort of file that is written, such as `degree/1.parquet`.
        """
        if path is not None:
            files, root = locate(path, self.spark)
            self._refuse(f"{option} {path}", files, [root, *(f"{root}/{name}" for name in holds)])

    def new_folder(self, path: Any, option: str, holds: Sequence[str]) -> Target:
        """Like `folder`, for one that must not exist yet."""
        self.folder(path, option, holds)
        files, root = locate(path, self.spark)
        if files.find(root):
            raise InputError(f"{option} {path} exists already: name a new folder.")
        return Target(files, root, f"{option} {path}", Content("a folder", lambda _: False))

    def _refuse(self, label: str, files: Files, paths: Sequence[str]) -> None:
        files.require_moves(paths[0], label.partition(" ")[0])
        for source in self.paths:
            if picks_up(source, self.spark, files, paths):
                raise InputError(
                    f"{label} is inside the input {source} or would replace it, and Tide never writes where it reads. "
                    "Choose a path outside the input."
                )


NO_READS = Reads()


@dataclass(frozen=True)
class Target:
    """A path that `Reads` has allowed."""

    files: Files
    path: str
    label: str  # the option and the path as the user gave it
    content: Content

    @property
    def is_local(self) -> bool:
        return isinstance(self.files, LocalFiles)

    def check(self) -> None:
        """Refuse a folder, a place that cannot be written, or someone else's file that is not empty."""
        if self._is_stream:
            return
        with self._failing():
            entry = self.files.find(self.path)
            if entry and entry.is_folder:
                raise InputError(f"{self.label} is a folder: name a file.")
            if entry and entry.size and not self.content.recognises(self):
                raise not_ours(self.label, self.content.name)
        if self.is_local:
            folder = next(above for above in Path(self.path).parents if above.exists())
            if not os.access(folder, os.W_OK) or (entry and not os.access(self.path, os.W_OK)):
                raise InputError(f"{self.label} cannot be written: Permission denied.")

    def start(self) -> bytes:
        """The first bytes of the file, unpacked if its name says that it is compressed, or none if that fails."""
        packed = self.files.read_start(self.path, 32 * START if self._codec else START)  # bzip2 has large blocks
        try:
            return pa.input_stream(pa.py_buffer(packed), self._codec).read(START)
        except OSError:
            return b""

    def schema(self) -> pa.Schema:
        """The columns of the file, or none if it is not Parquet."""
        if self.files.read_start(self.path, 4) == b"PAR1":
            with suppress(pa.ArrowException, OSError):
                return pq.read_schema(self.path if self.is_local else pa.BufferReader(self.files.read(self.path)))
        return pa.schema([])

    def read(self) -> bytes:
        """All that the file holds, unpacked: nothing if it is missing."""
        if self._is_stream or not (entry := self.files.find(self.path)) or not entry.size:
            return b""
        return pa.input_stream(pa.py_buffer(self.files.read(self.path)), self._codec).read()

    @contextmanager
    def writing(self) -> Iterator[pa.NativeFile]:
        """A file to write to, which takes the target's place only if all goes well."""
        if self._is_stream:
            with self._failing(), open(self.path, "ab") as stream, pa.output_stream(stream, self._codec) as file:
                yield file
            return
        with self._draft() as draft, self._failing():
            if self.is_local:
                os.makedirs(os.path.dirname(draft), exist_ok=True)
            sink = draft if self.is_local else pa.BufferOutputStream()
            with pa.output_stream(sink, self._codec) as file:
                yield file
            if not isinstance(sink, str):
                self.files.write(draft, sink.getvalue())
            else:
                with open(draft, "ab") as written, suppress(FileNotFoundError):
                    os.fsync(written.fileno())
                    shutil.copymode(self.path, draft)
            self.check()  # a file may have come while the work was done
            self.files.replace(draft, self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make other runs wait to rewrite the file, where the file system has locks."""
        with ExitStack() as stack:
            if self.is_local and not self._is_stream:
                with suppress(ImportError, OSError):
                    import fcntl

                    stack.callback(os.close, folder := os.open(os.path.dirname(self.path), os.O_RDONLY))
                    fcntl.flock(folder, fcntl.LOCK_EX)  # the file itself is replaced, and its lock would go with it
            yield

    @contextmanager
    def filling(self) -> Iterator[str]:
        """A path at which to make a folder, which takes the target's name only if all goes well."""
        with self._draft() as draft:
            yield draft
            self.files.claim(draft, self.path)

    @contextmanager
    def _draft(self) -> Iterator[str]:
        """A hidden name beside the target, which no input picks up."""
        draft = f"{os.path.dirname(self.path)}/.tide-{secrets.token_hex(6)}"
        try:
            yield draft
        finally:
            with suppress(OSError):  # the first failure is the one to tell of
                self.files.remove(draft)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            slip = isinstance(error, PermissionError | NotADirectoryError | FileNotFoundError)
            why = os.strerror(error.errno) if error.errno else error
            raise (InputError if slip else OSError)(f"{self.label} cannot be written: {why}.") from None

    @property
    def _codec(self) -> str | None:
        return _CODECS.get(os.path.splitext(self.path)[1]) if self.content.compressible else None

    @property
    def _is_stream(self) -> bool:
        return self.is_local and _is_stream(self.path)


def _is_stream(path: str) -> bool:
    """Whether a path is a pipe, a device or an open descriptor, which is written to and never replaced."""
    return path.startswith(("/dev/std", "/dev/fd/")) or Path(path).is_fifo() or Path(path).is_char_device()
