"""The folder under `--state`, and its one commit point.

    manifests/00000012.json      the last commit
    data/00000012-3fa9c1d2e4b7/  the files that one run wrote, for as long as a commit needs them

There is no lock. A run writes into a folder of its own, and commits by creating the next manifest, which only one can.
"""

import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

from tide.engines import Parts
from tide.errors import StateBusyError
from tide.files.base import Entry, Files, Named, damaged
from tide.files.locating import locate
from tide.state.manifest import Manifest
from tide.state.records import manifest_from, manifest_record

ABANDONED_AFTER = 24 * 3600  # seconds after which the files of a run that never finished are removed


@dataclass(frozen=True)
class Ledger:
    files: Files
    root: str

    @classmethod
    def at(cls, path: Any, spark: Any) -> Ledger:
        files, root = locate(path, spark, durable=True)
        files.require_folder(root, "--state")
        return cls(files, root)

    @property
    def data(self) -> str:
        return f"{self.root}/data"

    def latest(self) -> Manifest:
        """The last commit, or a blank one."""
        used = self.files.find(f"{self.root}/state.json")
        number = self._last_number()
        if not number:
            if used:  # to start afresh would count the landing folder again, or silently not at all
                raise damaged(f"{self.root}/manifests", "it has no manifest")
            return Manifest(name=f"{crc32(self.root.encode()):08x}")
        path = self._manifest(number)
        with self.guard(number):
            return manifest_from(self.files.read_json(path), path)

    def verify(self, manifest: Manifest) -> None:
        """Refuse a state that lacks a file or a part of one. Checksums are checked as pages are read."""
        found = {name: file.size for name, file in self._stored().items()}
        for name, size in manifest.sizes.items():
            if found.get(name) != size:
                why = f"it has {found[name]:,} of {size:,} bytes" if name in found else "it is not there"
                raise damaged(f"{self.data}/{name}", why)

    @contextmanager
    def guard(self, number: int) -> Iterator[None]:
        """Whatever fails after another run has committed, that is the cause: it may have removed what was in use."""
        try:
            yield
        except Exception as error:
            overtaken = False
            with suppress(OSError):
                overtaken = self._last_number() > number
            if overtaken:
                raise self._busy() from error
            raise

    def attempt(self, before: Manifest) -> str:
        """The name of a new run's folder in `data`."""
        return f"{before.number + 1:08d}-{secrets.token_hex(6)}"

    def write(self, attempt: str, tables: Parts[Named]) -> dict[str, int]:
        """Write tables that are named from `data` into a run's folder, and give their sizes."""
        inside = tables.map(lambda named: (named[0].partition("/")[2], named[1]))
        sizes = self.files.write_tables(f"{self.data}/{attempt}", inside)
        return {f"{attempt}/{name}": size for name, size in sizes.items()}

    def draft(self, manifest: Manifest, attempt: str) -> None:
        """Write the manifest, and check that it still comes next.

        The order matters. `clean` removes drafts before it removes manifests, so a run that stalls after this check
        has lost its draft by the time that its number is free again.
        """
        self.files.write_json(f"{self.data}/{attempt}/manifest.json", manifest_record(manifest))
        if self._last_number() != manifest.number - 1:
            raise self._busy()

    def commit(self, manifest: Manifest, attempt: str) -> None:
        """Make the draft the last commit, or raise `StateBusyError`, after which no commit needs the run's files.

        An object store leaves two doubts, which the last commit settles. A run may stall between reading its draft and
        writing it, until its number is free again. And a write whose answer was lost is repeated, and finds itself.
        """
        with suppress(FileExistsError, FileNotFoundError):
            self.files.claim(f"{self.data}/{attempt}/manifest.json", self._manifest(manifest.number))
            if self.files.moves_in_one_step or self._last_number() == manifest.number:
                return
        if self.files.moves_in_one_step or not self._rests_on(attempt):
            raise self._busy()

    def clean(self, manifest: Manifest) -> None:
        """Remove what a commit supersedes, and what runs that can no longer commit have left."""
        if not self.files.find(f"{self.root}/state.json"):
            self.files.write_json(f"{self.root}/state.json", {"about": "A state of Tide: see `tide inspect --state`."})
        needed = {name.partition("/")[0] for name in manifest.sizes}
        for number, folder in self._numbered(self.data, r"(\d+)-[0-9a-f]{12}"):
            if number <= manifest.number and folder.name not in needed:
                self.files.remove(folder.path)
        unused = (file for name, file in self._stored().items() if name not in manifest.sizes)
        self.files.remove_files([file.path for file in unused if file.path.split("/")[-2] in needed])
        for number, file in self._numbered(f"{self.root}/manifests", r"(\d+)\.json"):
            if number < manifest.number:
                self.files.remove(file.path)

    def fenced(self, before: Manifest) -> Manifest:
        """If killed runs have left files a day ago and none has committed since, commit the same state again.

        None of them can commit after that, so their files may go, and a job that keeps dying does not fill the disk.
        """
        old = time.time() - ABANDONED_AFTER
        folders = self._numbered(self.data, r"(\d+)-[0-9a-f]{12}")
        if not any(number > before.number and folder.modified < old for number, folder in folders):
            return before
        again, attempt = replace(before, number=before.number + 1), self.attempt(before)
        self.draft(again, attempt)
        self.commit(again, attempt)
        return again

    def _stored(self) -> dict[str, Entry]:
        """The files in the runs' folders, by their names from `data`."""
        return {"/".join(file.path.split("/")[-2:]): file for file in self.files.walk(self.data)}

    def _rests_on(self, attempt: str) -> bool:
        """Whether the last commit is that of a run, or needs any of its files."""
        while True:
            with suppress(StateBusyError):  # yet another commit came while that one was read
                last = self.latest()
                return last.staged.endswith(attempt) or any(name.startswith(attempt) for name in last.sizes)

    def _manifest(self, number: int) -> str:
        return f"{self.root}/manifests/{number:08d}.json"

    def _last_number(self) -> int:
        return max((number for number, _ in self._numbered(f"{self.root}/manifests", r"(\d+)\.json")), default=0)

    def _numbered(self, folder: str, pattern: str) -> list[tuple[int, Entry]]:
        entries = self.files.entries(folder)
        return [(int(found[1]), entry) for entry in entries if (found := re.fullmatch(pattern, entry.name))]

    def _busy(self) -> StateBusyError:
        return StateBusyError(
            f"Another run has committed to {self.root} meanwhile, so this one gave way and changed nothing. "
            "Whatever that run did not read is left for the next."
        )
