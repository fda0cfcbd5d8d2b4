"""Following a state: each new commit is loaded beside the one in use, and then takes its place in one step."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from tide.engines.threads import allowed, cores
from tide.errors import InputError, StateBusyError, TideError
from tide.files.base import Entry
from tide.files.locating import locate
from tide.files.paths import is_remote
from tide.notices import inform, notice
from tide.serve.commit import Commit, newest_commit
from tide.serve.limits import Refusal
from tide.state.ledger import Ledger
from tide.state.manifest import Manifest

Folder = str | os.PathLike[str]
POLL = 0.25  # seconds between looks at the state
_AFTER_FAILURE = 5.0  # seconds, since a load that fails may have read much
_PATIENCE = 30.0  # seconds for which the first load waits for runs that are in its way


class Watcher:
    """Making one loads the last commit. `problem` says why a newer one is not in use, if that could not be loaded."""

    def __init__(self, state: Folder, out: Folder | None = None) -> None:
        for path in (state, out):
            if path is not None and is_remote(os.fspath(path)):
                raise InputError(f"The server reads only local folders, and {path} is none: copy it or mount it.")
        self._ledger = Ledger.at(state, None)
        self._out = None if out is None else locate(out, None)[1]
        self._listed: list[Entry] | None = None
        self._commit = self._first()
        self._newest = self._commit.manifest
        self.problem: str | None = None

    def current(self) -> Commit:
        """The commit to answer from. One that has an id which has since been erased is never given out."""
        commit = self._commit
        try:
            newest = self.newest()
        except TideError, OSError:
            raise Refusal(503, "The state cannot be read. `tide inspect --state` says why.") from None
        if not newest.partitions:
            raise Refusal(503, "The state has been removed.")
        if newest.erased != commit.manifest.erased:
            raise Refusal(503, "A vertex has been erased, and the commit without it is not yet loaded.")
        return commit

    def newest(self) -> Manifest:
        """The state's last commit, loaded or not. It is read only when the folder of manifests has changed."""
        while (listed := self._ledger.files.entries(f"{self._ledger.root}/manifests")) != self._listed:
            with suppress(StateBusyError):
                self._newest, self._listed = self._ledger.latest(), listed
        return self._newest

    def refresh(self) -> None:
        """Take up the last commit, if it is new. If it cannot be loaded, the one before stays in use."""
        before = self._commit
        try:
            self._commit, self.problem = newest_commit(self._ledger, self._out, before), None
        except StateBusyError:
            return
        except Exception as error:  # whatever the cause, the next commit may be sound
            problem = f"Commit {before.manifest.number} stays in use: {str(error) or type(error).__name__}"
            if problem != self.problem:
                notice(problem)
            self.problem = problem
        if self._commit.manifest.number != before.manifest.number:
            inform(f"Serving commit {self._commit.manifest.number}.")

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Refresh on a thread of its own for as long as the block lasts."""
        stop = Event()

        def watch() -> None:
            allowed.set(max(1, cores() - 1))  # which leaves a core for the requests
            while not stop.wait(_AFTER_FAILURE if self.problem else POLL):
                self.refresh()

        thread = Thread(target=watch, name="tide-watcher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def _first(self) -> Commit:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(StateBusyError):
                return newest_commit(self._ledger, self._out, None)
            time.sleep(POLL)
        return newest_commit(self._ledger, self._out, None)
