"""Which days of an output folder are finished, and which times are past `--retain`."""

from collections.abc import Sequence
from dataclasses import dataclass

from tide.files.base import Files
from tide.job.publishing.names import day_name, file_name, is_day_name, is_table_file, time_of
from tide.models.clock import EARLIEST, Clock
from tide.models.lengths import Length


@dataclass(frozen=True)
class Upkeep:
    """No run with a state publishes a time before `open_from` again. Times before `kept_from` are dropped, and where
    they are instants, by whole days."""

    clock: Clock
    open_from: int
    kept_from: int = EARLIEST

    @classmethod
    def of(cls, clock: Clock, open_from: int, present: int, retain: Length | None) -> Upkeep:
        if retain is None or present == EARLIEST:
            return cls(clock, open_from)
        return cls(clock, open_from, max(EARLIEST, min(open_from, clock.before(present, retain))))

    @property
    def open_day(self) -> str:
        """The name of the first day that is not finished. It is empty where times are counters."""
        return day_name(self.clock, self.open_from) if self.clock.calendar and self.open_from != EARLIEST else ""

    def keeps(self, time: int) -> bool:
        """Whether the rows of a time are kept."""
        return time >= self.kept_from or not self.is_expired(file_name("", self.clock, time))

    def is_expired(self, path: str) -> bool:
        """Whether a file or a day's folder, by its path inside the output, is no longer kept."""
        if self.kept_from == EARLIEST:
            return False
        name = path.split("/")[1]
        if self.clock.calendar:
            return is_day_name(name) and name < day_name(self.clock, self.kept_from)
        return (time := time_of(name)) is not None and time < self.kept_from

    def expired(self, files: Files, root: str, tables: Sequence[str]) -> list[str]:
        """The paths of Tide's files in some tables that are no longer kept."""
        if self.kept_from == EARLIEST:
            return []
        old = list(filter(self.is_expired, _listed(files, root, tables)))
        if not self.clock.calendar:
            return old
        return [
            f"{day}/{entry.name}"
            for day in old
            for entry in files.entries(f"{root}/{day}")
            if _is_ours(day, entry.name)
        ]

    def finished(self, files: Files, root: str, tables: Sequence[str], since: str, staged: Sequence[str]) -> list[str]:
        """The folders of the finished days to pack: those of `staged` files, and all from the day `since` on."""
        open_day, days = max(self.open_day, since), [path.rpartition("/")[0] for path in staged]
        if since < open_day:
            days += [day for day in _listed(files, root, tables) if day.partition("/")[2] >= since]
        over = (day for day in days if is_day_name(name := day.partition("/")[2]) and name < open_day)
        return [day for day in dict.fromkeys(over) if not self.is_expired(day)]


def _listed(files: Files, root: str, tables: Sequence[str]) -> list[str]:
    return [f"{table}/{entry.name}" for table in tables for entry in files.entries(f"{root}/{table}")]


def _is_ours(day: str, name: str) -> bool:
    return is_table_file(f"{day.partition('/')[2]}/{name}")
