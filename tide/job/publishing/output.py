"""The folder under `--out`. A run stages its files inside it, and publishes them by moving each into place."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from tide.files.base import Files, damaged
from tide.files.paths import is_remote
from tide.state.ledger import ABANDONED_AFTER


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

    def seal(
        self,
        name: str,
        tables: list[str],
        pages: dict[str, str],
        displaced: Sequence[str] = (),
        removed: Sequence[str] = (),
        starts_table: bool = False,
    ) -> None:
        """Stage the `pages`, among which is `run.json`, and the plan of what `publish` does.

        The `displaced` tables and the `removed` files go before any staged file moves in.
        """
        folder, moves = self.staging(name), [(file, file) for file in (*tables, *pages)]
        for file, text in pages.items():
            self.files.write(f"{folder}/{file}", text.encode())
        if starts_table:  # no table is ever there without the record of its settings
            self.files.write(f"{folder}/first.json", pages["run.json"].encode())
            moves.insert(0, ("first.json", "run.json"))
        self.files.write_json(f"{folder}/plan.json", {"displaced": displaced, "removed": removed, "moves": moves})

    def publish(self, name: str) -> None:
        """Do what is left of a sealed plan."""
        folder = self.staging(name)
        plan = self.files.read_json(f"{folder}/plan.json")
        if plan is None:
            return
        for table in plan["displaced"]:
            self.files.remove_once(f"{self.root}/{table}", f"{folder}/displaced-{table}", f"{folder}/plan.json")
        for file in plan.get("removed", ()):  # which a plan of the first format does not have
            self.files.remove(f"{self.root}/{file}")
            if (day := file.rpartition("/")[0]).count("/"):
                self.files.prune(f"{self.root}/{day}")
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
            if self.files.moves_in_one_step:
                self.files.claim(folder, f"{folder}.gone")
        self.files.remove_files([f"{folder}/plan.json"])  # first, where the folder cannot be moved
        self.files.remove(f"{folder}.gone")
        self.files.remove(folder)
        self.files.prune(f"{self.root}/_staging")

    def plans_of_states(self) -> list[str]:
        """The names of the sealed plans of runs with a state, which are published if those runs have committed."""
        names = (entry.name for entry in self.files.entries(f"{self.root}/_staging"))
        return [n for n in names if re.fullmatch(r"\w+-\d+-\w+", n) and self.files.find(f"{self.staging(n)}/plan.json")]

    def sweep(self, state: str | None = None, number: int = 0) -> None:
        """Discard what was staged by the runs of a state up to a number, or long ago by runs without a state."""
        for entry in self.files.entries(f"{self.root}/_staging"):
            found = re.fullmatch(r"(\w+)-(\d+)-\w+(\.gone)?", entry.name)
            abandoned = entry.name.startswith("once-") and entry.modified < time.time() - ABANDONED_AFTER
            if abandoned or (found and found[1] == state and int(found[2]) <= number):
                self.discard(entry.name)
