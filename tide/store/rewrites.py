"""Catches rows that a state has read already when they come again in other files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.errors import InputError
from tide.notices import notice
from tide.store.consumed import Consumed, Sketch, row_hashes

_WAY_OUT = "Put it back as it was, or record it as read with --mark-read"


def sketches(
    tables: Parts[pa.Table], paths: Mapping[str, str], consumed: Mapping[str, Consumed]
) -> tuple[dict[str, Sketch], dict[str, set[int]]]:
    """Each file's sketch, and the witnesses of deleted files that it has. `paths` are by the names in the tables."""
    wanted = np.array([w for file in consumed.values() if file.gone for w in file.sketch.witnesses], np.int64)

    def look(table: pa.Table) -> Iterator[tuple[str, Sketch, list[int]]]:
        if len(table):
            hashes = row_hashes(table)
            seen = np.unique(hashes[np.isin(hashes, wanted)]).tolist()
            yield table.schema.metadata[b"file"].decode(), Sketch.of(hashes, table["time"].to_numpy()), seen

    found: dict[str, Sketch] = dict.fromkeys(paths.values(), Sketch())
    witnessed: dict[str, set[int]] = {}
    for name, sketch, seen in tables.flat_map(look).collect():
        path = paths[name]
        found[path] = Sketch.sum([found[path], sketch])
        witnessed.setdefault(path, set()).update(seen)
    return found, witnessed


def refuse_changed(path: str, file: Consumed, size: int, sketch: Sketch) -> None:
    """A file that was only touched, or copied over itself, has the same rows."""
    if not sketch.same_rows(file.sketch):
        how = f"has grown from {file.size:,} to {size:,} bytes" if size > file.size else "has changed"
        raise InputError(
            f"{path} {how} since it was read, so its rows could be missed or counted twice. {_WAY_OUT}, and deliver "
            "the new rows in a new file. While a file is being written, end its name in .tmp."
        )


def refuse_rewritten(
    consumed: Mapping[str, Consumed], new: Mapping[str, Sketch], witnessed: Mapping[str, set[int]]
) -> None:
    """Refuse new files that have the rows of deleted ones, or all the rows of a folder that is being compacted."""
    seen = set().union(*(witnessed.get(path, ()) for path in new))
    for path, file in consumed.items() if seen else ():
        if file.gone and file.sketch.among(seen):
            again = next(name for name in new if witnessed.get(name, set()).intersection(file.sketch.witnesses))
            raise _rewritten(again, f"{path}, which was read and is gone")
    old, arrived = _by_folder({path: file.sketch for path, file in consumed.items() if not file.gone}), _by_folder(new)
    for folder in old.keys() & arrived.keys():
        whole = Sketch.sum(old[folder].values())
        for path, sketch in (*arrived[folder].items(), (min(arrived[folder]), Sketch.sum(arrived[folder].values()))):
            if len(old[folder]) > 1 and sketch.same_rows(whole):
                raise _rewritten(path, f"the {len(old[folder]):,} files that were read there")
    originals = {(file.sketch.rows, file.sketch.total): path for path, file in consumed.items() if file.sketch.rows > 1}
    for path, sketch in new.items():
        if original := originals.get((sketch.rows, sketch.total)):
            notice(f"{path} has the same rows as {original}. Both are there, so both count.")


def _rewritten(path: str, source: str) -> InputError:
    folder = path.rpartition("/")[0]
    return InputError(
        f"{folder} has been rewritten or compacted: its new files, such as {path}, have the rows of {source}, and "
        f"they would be counted twice. {_WAY_OUT} for each rewritten file, or for the folder if it has no new rows."
    )


def _by_folder(files: Mapping[str, Sketch]) -> dict[str, dict[str, Sketch]]:
    folders: dict[str, dict[str, Sketch]] = {}
    for path, sketch in files.items():
        if sketch.rows:
            folders.setdefault(path.rpartition("/")[0], {})[path] = sketch
    return folders
