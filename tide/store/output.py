"""The folder under `--out`. A run stages its files inside it, and publishes them by moving each into place."""

from __future__ import annotations

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tide.errors import InputError
from tide.files.base import Files, damaged
from tide.files.paths import is_remote
from tide.store.settings import differences

ABANDONED_AFTER = 24 * 3600  # seconds


@dataclass(frozen=True)
class Output:
    """Each staged file moves once. So publishing may be cut off, repeated, or done by two runs at once, and a run
    that stalls cannot put old tables over newer ones."""

    files: Files
    root: str

    @property
    def url(self) -> str:
        """The root, in a form that means the same on either engine."""
        return self.root if is_remote(self.root) else f"file:{self.root}"

    def staging(self, name: str) -> str:
        return f"{self.root}/_staging/{name}"

    def displaced(self, settings: dict[str, Any], overwrite: bool, afresh: bool) -> list[str] | None:
        """The tables that must go before a run with these settings publishes, or None if it adds to them.

        With `overwrite` and `afresh` they go even if their settings are the same.
        """
        before = self.files.read_json(f"{self.root}/run.json")
        if before is not None and not (isinstance(before, dict) and "analyze" in before.get("settings", ())):
            raise InputError(f"{self.root}/run.json was not written by Tide: give --out another folder.")
        ours = [] if before is None else [*before["settings"]["analyze"], "summary"]
        for table in sorted({*settings["analyze"], "summary"} - set(ours)):
            if self.files.entries(f"{self.root}/{table}"):
                raise InputError(f"{self.root}/{table} has files that Tide did not write: give --out another folder.")
        changes = "" if before is None else differences(before["settings"], settings)
        if changes and not overwrite:
            raise InputError(
                f"{self.root} was written with other settings: {changes}. "
                "Give --out another folder, or add --overwrite to replace all its tables."
            )
        if before is not None and not changes and not (overwrite and afresh):
            return None
        return [table for table in ours if "/" not in table and self.files.entries(f"{self.root}/{table}")]

    def seal(self, name: str, tables: list[str], pages: dict[str, str], displaced: list[str] | None) -> None:
        """Stage the `pages`, among which is `run.json`, and the plan of what `publish` does."""
        folder, moves = self.staging(name), [(file, file) for file in (*tables, *pages)]
        for file, text in pages.items():
            self.files.write(f"{folder}/{file}", text.encode())
        if displaced is not None:  # no table is ever there without the record of its settings
            self.files.write(f"{folder}/first.json", pages["run.json"].encode())
            moves.insert(0, ("first.json", "run.json"))
        self.files.write_json(f"{folder}/plan.json", {"displaced": displaced or [], "moves": moves})

    def publish(self, name: str) -> None:
        """Do what is left of a sealed plan."""
        folder = self.staging(name)
        plan = self.files.read_json(f"{folder}/plan.json")
        if plan is None:
            return
        for table in plan["displaced"]:
            with suppress(FileExistsError, FileNotFoundError):
                self.files.claim(f"{self.root}/{table}", f"{folder}/displaced-{table}")
        for staged, target in plan["moves"]:
            try:
                self.files.replace(f"{folder}/{staged}", f"{self.root}/{target}")
            except FileNotFoundError:
                if not self.files.find(f"{self.root}/{target}"):
                    raise damaged(f"{folder}/{staged}", "it was staged, but never published") from None
        self.discard(name)

    def discard(self, name: str) -> None:
        """Remove a staging folder. It is moved aside first, so that no run follows a plan whose files are going."""
        folder = self.staging(name.removesuffix(".gone"))
        with suppress(FileExistsError, FileNotFoundError):
            self.files.claim(folder, f"{folder}.gone")
        self.files.remove(f"{folder}.gone")
        self.files.remove(folder)
        self.files.prune(f"{self.root}/_staging")

    def sweep(self, state: str | None = None, number: int = 0) -> None:
        """Discard what was staged by the runs of a state up to a number, or long ago by runs without a state."""
        for entry in self.files.entries(f"{self.root}/_staging"):
            found = re.fullmatch(r"(\w+)-(\d+)-\w+(\.gone)?", entry.name)
            abandoned = entry.name.startswith("once-") and entry.modified < time.time() - ABANDONED_AFTER
            if abandoned or (found and found[1] == state and int(found[2]) <= number):
                self.discard(entry.name)
