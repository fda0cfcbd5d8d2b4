"""The folder under `--out`. A run stages its files inside it, and publishes them by moving each into place."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby

from tide.files.base import Files, damaged
from tide.files.paths import is_remote
from tide.job.publishing.days import Day
from tide.job.publishing.names import ERASED, RUNS, is_day_name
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
        finished: Sequence[str] = (),
    ) -> None:
        """Stage the `pages`, among which is `run.json`, and the plan of what `publish` does.

        The `displaced` tables and the `removed` files go before any staged file moves in. The `finished` days become
        one file each. Files are named as if each time had its own, whether or not its day has been packed.
        """
        folder, moves = self.staging(name), [(file, file) for file in (*tables, *pages)]
        for file, text in pages.items():
            self.files.write(f"{folder}/{file}", text.encode())
        if starts_table:  # no table is ever there without the record of its settings
            self.files.write(f"{folder}/first.json", pages["run.json"].encode())
            moves.insert(0, ("first.json", "run.json"))
        plan = {"displaced": displaced, "removed": removed, "moves": moves, "finished": finished}
        self.files.write_json(f"{folder}/plan.json", plan)

    def publish(self, name: str) -> None:
        """Do what is left of a sealed plan."""
        folder = self.staging(name)
        plan = self.files.read_json(f"{folder}/plan.json")
        if plan is None:
            return
        self.finish_days()
        for table in plan["displaced"]:
            self.files.remove_once(f"{self.root}/{table}", f"{folder}/displaced-{table}", f"{folder}/plan.json")
        *moves, last = plan["moves"]
        self._change_files(folder, moves, plan.get("removed", ()), set(plan.get("finished", ())))  # not in format 1
        self._move(folder, [last])
        self.discard(name)

    def finish_days(self) -> None:
        """Move in the files of the days that a run was packing when it was cut off."""
        for day in Day.waiting(self.files, self.root):
            day.finish()

    @contextmanager
    def discarding(self, name: str) -> Iterator[None]:
        """Discard a staging folder if the work inside fails."""
        try:
            yield
        except BaseException:
            with suppress(Exception):  # the first failure is the one to tell of
                self.discard(name)
            raise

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

    def is_erasing(self) -> bool:
        """Whether a sealed plan has yet to erase vertices from the folder."""
        return any(self.files.find(f"{self.staging(name)}/{ERASED}") for name in self.plans_of_states())

    def sweep(self, state: str | None = None, number: int = 0) -> None:
        """Discard what was staged by the runs of a state up to a number, or long ago by runs without a state."""
        for entry in self.files.entries(f"{self.root}/_staging"):
            found = re.fullmatch(r"(\w+)-(\d+)-\w+(\.gone)?", entry.name)
            abandoned = entry.name.startswith("once-") and entry.modified < time.time() - ABANDONED_AFTER
            if abandoned or (found and found[1] == state and int(found[2]) <= number):
                self.discard(entry.name)

    def _change_files(self, folder: str, moves: list[list[str]], removed: Sequence[str], finished: set[str]) -> None:
        """Remove files, move in those that are staged in `folder`, and pack the `finished` days."""
        gone: dict[str, list[str]] = {}  # by folder
        for file in removed:
            self.files.remove(f"{self.root}/{file}")
            gone.setdefault(_folder_of(file), []).append(file)
        groups = [(inner, list(some)) for inner, some in groupby(moves, lambda move: _folder_of(move[1]))]
        filled = {inner for inner, _ in groups}
        for inner, some in [*((inner, []) for inner in gone if inner not in filled), *groups]:
            if is_day_name(inner.partition("/")[2]):
                self._update_day(folder, inner, [file for file, _ in some], gone.get(inner, []), inner in finished)
            else:
                self._move(folder, some)
        for name in sorted(finished - filled):
            if not (day := Day(self.files, self.root, name)).is_packed():
                day.pack(f"{folder}/plan.json", [], [])

    def _update_day(self, folder: str, name: str, staged: list[str], removed: list[str], finished: bool) -> None:
        """Move in the staged files of one day, or join them to the day's file if it has one or is to have one."""
        day, plan = Day(self.files, self.root, name), f"{folder}/plan.json"
        self._move(folder, [(file, file) for file in staged if day.time_of(file) is None])
        single = [file for file in staged if day.time_of(file) is not None]
        sources, at_once = [f"{folder}/{file}" for file in single], name.startswith(f"{RUNS}/")
        packs = bool(single or removed) and (finished or at_once or day.is_packed())
        if not (packs and day.pack(plan, sources, removed, at_once)):
            self._move(folder, [(file, file) for file in single], day)
            if single and day.is_packed():  # by another run, meanwhile
                day.pack(plan, sources, removed)
        if removed:
            self.files.prune(f"{self.root}/{name}")

    def _move(self, folder: str, moves: Sequence[Sequence[str]], day: Day | None = None) -> None:
        for staged, target in moves:
            try:
                self.files.replace(f"{folder}/{staged}", f"{self.root}/{target}")
            except FileNotFoundError:
                moved = self.files.find(f"{self.root}/{target}") or (day and day.is_packed())
                if not moved and self.files.find(f"{folder}/plan.json"):  # or another run has finished the plan
                    raise damaged(f"{folder}/{staged}", "it was staged, but never published") from None


def _folder_of(path: str) -> str:
    return path.rpartition("/")[0]
