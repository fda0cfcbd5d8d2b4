"""Files and landing folders as the source: each finished file is read once."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tide.errors import InputError
from tide.events.files import File, list_files
from tide.files.locating import locate
from tide.files.paths import is_remote
from tide.notices import notice
from tide.store.consumed import Consumed, Sketch
from tide.store.intake import Intake
from tide.store.rewrites import refuse_changed, refuse_rewritten, sketches
from tide.store.sources import Source, names_of


def from_files(
    source: Source, before: dict[str, Consumed], layout: Any, calendar: bool, mark_read: Sequence[Any]
) -> Intake:
    """`Intake.consumed` is None if the record of the files has not changed."""
    marked = _listed(names_of(mark_read), source.spark)
    files = _listed(names_of(source.given), source.spark) | marked
    consumed = {
        path: file if path in files or file.gone or _exists(path, source.spark) else replace(file, gone=True)
        for path, file in before.items()
    }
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

    def sketched(paths: list[str]) -> dict[str, Sketch]:
        """Of files that are not counted. They have no rows if they cannot be read."""
        wanted = {files[path].path: path for path in paths}
        try:
            tables = source.read([files[path] for path in paths], layout).timed(calendar) if paths else None
            return sketches(tables, wanted, {})[0] if tables else {}
        except InputError:
            return dict.fromkeys(paths, Sketch()) if len(paths) == 1 else {p: sketched([p])[p] for p in paths}

    found = sketched(touched)
    for path in touched:
        refuse_changed(path, before[path], files[path].size, found[path])
    if skipped:
        found |= sketched(skipped)
        notice(f"Files recorded as read, without counting their rows: {len(skipped):,}.")
    intake = Intake()
    if new:
        table = source.read([files[path] for path in new], layout)
        fresh, witnessed = sketches(table.timed(calendar), {files[path].path: path for path in new}, consumed)
        refuse_rewritten(consumed, fresh, witnessed)
        intake, found = Intake.of(table, len(new)), found | fresh
    consumed |= {path: Consumed(*versions[path], sketch) for path, sketch in found.items()}
    return replace(intake, consumed=None if consumed == before else consumed)


def _listed(paths: list[str], spark: Any) -> dict[str, File]:
    """By real path, so that a file is the same one from any working folder and through any link."""
    files = []
    for path in paths:
        try:
            files += list_files([path], spark)
        except InputError as error:
            if not (re.search(r"[*?[]", path) and str(error).startswith("No file")):  # as between two deliveries
                raise
    return {file.path if is_remote(file.path) else os.path.realpath(file.path): file for file in files}


def _stamp(file: File) -> int:
    """On local disk it is the time of the last change, which, unlike that of the last write, cannot be set back."""
    return round(file.modified * 1000) if is_remote(file.path) else os.stat(file.path).st_ctime_ns


def _exists(path: str, spark: Any) -> bool:
    return locate(path, spark)[0].find(path) is not None if is_remote(path) else os.path.exists(path)
