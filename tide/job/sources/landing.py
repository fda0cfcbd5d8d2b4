"""Files and landing folders as the source: each finished file is read once."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any
from zlib import crc32

from tide.errors import InputError
from tide.events.files import File, NoMatchError, list_files
from tide.files.locating import locate
from tide.files.paths import is_remote
from tide.job.sources.intake import Intake
from tide.job.sources.redelivery import sketches
from tide.job.sources.source import Source, names_of
from tide.notices import notice
from tide.state.consumed import Consumed, Sketch


def from_files(
    source: Source, before: dict[str, Consumed], layout: Any, calendar: bool, mark_read: Sequence[Any]
) -> Intake:
    """`Intake.consumed` is None if the record of the files has not changed."""
    marked = _listed(names_of(mark_read), source.spark)
    files = _listed(names_of(source.given), source.spark) | marked
    gone = _missing([path for path, file in before.items() if path not in files and not file.gone], source.spark)
    consumed = {path: replace(file, gone=True) if path in gone else file for path, file in before.items()}
    versions = {path: (file.size, _stamp(file)) for path, file in files.items()}  # taken before any is read
    new: list[str] = []
    touched: list[str] = []
    skipped: list[str] = []
    for path, version in versions.items():
        old = before.get(path)
        if old and not old.gone and version == (old.size, old.stamp):
            continue
        if old and old.gone:  # a name that comes back is a new file, which may not have the rows of the old one
            consumed[f"{path} (deleted {old.stamp})"] = consumed.pop(path)
        (skipped if path in marked else touched if old and not old.gone and old.sketch.rows else new).append(path)

    def by_path(paths: list[str], found: dict[str, tuple[Sketch, set[int]]]) -> dict[str, Sketch]:
        """The sketch of an archive is that of all its files."""
        parts: dict[str, list[Sketch]] = {files[path].path: [] for path in paths}
        for name, (sketch, _) in found.items():
            parts[name if name in parts else name.rpartition("/")[0]].append(sketch)
        return {path: Sketch.sum(parts[files[path].path]) for path in paths}

    def sketched(paths: list[str]) -> dict[str, Sketch]:
        """Of files that are not counted. They have no rows if they cannot be read."""
        try:
            tables = source.read([files[path] for path in paths], layout).timed(calendar) if paths else None
            return by_path(paths, sketches(tables, {})) if tables else {}
        except InputError:
            return dict.fromkeys(paths, Sketch()) if len(paths) == 1 else {p: sketched([p])[p] for p in paths}

    found = sketched(touched)
    for path in touched:
        if not found[path].same_rows(before[path].sketch):  # as it would if it were touched, or copied over itself
            if source.repeats != "once":
                raise _changed(path, before[path].size, files[path].size)
            new.append(path)
    if skipped:
        found |= sketched(skipped)
        notice(f"Files recorded as read, without counting their rows: {len(skipped):,}.")
    intake = Intake()
    if new:
        table = source.read([files[path] for path in new], layout)
        arrived = sketches(table.timed(calendar), consumed)
        intake = replace(Intake.of(table, len(new)), arrived=arrived, known=dict(consumed))
        found |= by_path(new, arrived)
    consumed |= {path: Consumed(*versions[path], sketch) for path, sketch in found.items()}
    return replace(intake, consumed=None if consumed == before else consumed)


def _changed(path: str, old_size: int, size: int) -> InputError:
    how = f"has grown from {old_size:,} to {size:,} bytes" if size > old_size else "has changed"
    return InputError(
        f"{path} {how} since it was read, so its rows could be missed or counted twice. Put it back as it was, record "
        "it as read with --mark-read, or count just its new rows with --repeats once. While a file is being written, "
        "end its name in .tmp."
    )


def _listed(paths: list[str], spark: Any) -> dict[str, File]:
    """By real path, so that a file is the same one from any working folder and through any link."""
    files = []
    for path in paths:
        try:
            files += list_files([path], spark)
        except NoMatchError:
            if not re.search(r"[*?[]", path):  # a glob may match nothing between two deliveries
                raise
    return {file.path if is_remote(file.path) else os.path.realpath(file.path): file for file in files}


def _stamp(file: File) -> int:
    """On local disk it is the time of the last change, which, unlike that of the last write, cannot be set back."""
    if file.tag:  # an object's time is in whole seconds
        return int(file.modified) << 30 | crc32(file.tag.encode()) >> 2
    return round(file.modified * 1000) if is_remote(file.path) else os.stat(file.path).st_ctime_ns


def _missing(paths: list[str], spark: Any) -> set[str]:
    """Those of the files that are no longer there. Each file system is asked about all of its own at once."""
    present = {path for path in paths if not is_remote(path) and os.path.exists(path)}
    for _, group in groupby(sorted(filter(is_remote, paths)), lambda path: path.split("/")[:3]):
        together = set(group)
        present |= locate(min(together), spark)[0].present(together)
    return set(paths) - present
