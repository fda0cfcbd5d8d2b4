"""Rows that a state has read already, when they come again: as a copy, a compaction, an export or a retried table."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.engines import Parts
from tide.graph.repeats import STORED, Deliveries, Overlap, name_of
from tide.notices import notice
from tide.state.consumed import Consumed, Sketch, row_hashes


def sketches(tables: Parts[pa.Table], consumed: Mapping[str, Consumed]) -> dict[str, tuple[Sketch, set[int]]]:
    """For each file that has rows: their sketch, and those of them that are witnesses of `consumed` files."""
    wanted = np.unique(np.array([w for file in consumed.values() for w in file.sketch.witnesses], np.int64))

    def look(table: pa.Table) -> tuple[str, Sketch, list[int]]:
        hashes = row_hashes(table)
        seen = pc.is_in(hashes, pa.array(wanted)).to_numpy(zero_copy_only=False)
        return name_of(table), Sketch.of(hashes, table["time"].to_numpy()), np.unique(hashes[seen]).tolist()

    found: dict[str, tuple[Sketch, set[int]]] = {}
    for name, sketch, seen in tables.filter(len).map(look).collect():
        earlier, witnessed = found.get(name, (Sketch(), set()))
        found[name] = Sketch.sum([earlier, sketch]), witnessed.union(seen)
    return found


def is_retry(deliveries: Deliveries, stored_from: int, batch_id: int | str | None) -> bool:
    """Whether the rows under a batch id that has been seen are all in the log, or too old for it to have kept them.

    If they are not, the ids have started again, as Spark's do with a new checkpoint. A notice says which is so.
    """
    if deliveries.spans and any(deliveries.without_known(deliveries.spans, stored_from).map(len).collect()):
        notice(f"The batch id {batch_id} has been used before, but for other rows, so the new ones count.")
        return False
    notice(f"The batch id {batch_id} has been used before, and it has no new rows, so it is ignored.")
    return True


def new_rows(
    deliveries: Deliveries,
    arrived: Mapping[str, tuple[Sketch, set[int]]],
    consumed: Mapping[str, Consumed],
    mode: str,
    stored: tuple[int, float],
) -> Parts[pa.Table]:
    """The tables that have `arrived`, without the rows that are delivered again.

    The log has every event of the times that are `stored`, first to last. Of older ones just the sketches can tell.
    """
    if mode == "separate":
        return deliveries.tables
    overlaps = {overlap.name: overlap for overlap in deliveries.overlaps(mode, stored[1])}
    for name, overlap in overlaps.items():
        if overlap.earlier == STORED:
            overlaps[name] = replace(overlap, earlier=_original(overlap, arrived[name][1], consumed))
    unexplained = {name: found for name, found in arrived.items() if not (name in overlaps and overlaps[name].sure)}
    for overlap in (*_rewrites(unexplained, consumed, stored[0]), *_copies(arrived, consumed)):
        if overlap.sure or not (overlap.name in overlaps and overlaps[overlap.name].sure):
            overlaps[overlap.name] = replace(overlap, sure=overlap.sure or mode == "once")
    return deliveries.counted_once(overlaps.values(), stored[0])[0] if overlaps else deliveries.tables


def _original(overlap: Overlap, witnessed: set[int], consumed: Mapping[str, Consumed]) -> str:
    """The log does not say where its rows came from, so this is the likeliest of the files."""
    if not consumed:
        return "earlier input"

    def unlikeliness(path: str) -> tuple[bool, float]:
        sketch = consumed[path].sketch
        return witnessed.isdisjoint(sketch.witnesses), abs(sketch.newest - overlap.last)

    return min(consumed, key=unlikeliness)


def _copies(arrived: Mapping[str, tuple[Sketch, set[int]]], consumed: Mapping[str, Consumed]) -> Iterator[Overlap]:
    """The new files that have just the rows of an old one, or, alone or together, those of a whole old folder."""
    new = {name: sketch for name, (sketch, _) in arrived.items()}
    old = {path: file.sketch for path, file in consumed.items()}
    present = _by_folder({path: sketch for path, sketch in old.items() if not consumed[path].gone})
    old |= {
        f"the files that were read in {folder}": Sketch.sum(some.values())
        for folder, some in present.items()
        if len(some) > 1
    }
    originals = {(sketch.rows, sketch.total): path for path, sketch in old.items()}
    for some in (*_by_folder(new).values(), *({name: sketch} for name, sketch in new.items())):
        whole = Sketch.sum(some.values())
        if original := originals.get((whole.rows, whole.total)):
            yield from (Overlap(name, original, math.inf, len(whole.witnesses) > 1) for name in some)


def _rewrites(
    arrived: Mapping[str, tuple[Sketch, set[int]]], consumed: Mapping[str, Consumed], stored_from: int
) -> Iterator[Overlap]:
    """The new files that have the witnesses of one that has been deleted, or whose rows the log no longer has."""
    seen = set().union(*(witnessed for _, witnessed in arrived.values()))
    for path, file in consumed.items() if seen else ():
        faded = file.sketch.newest < stored_from
        if (faded or (file.gone and file.is_file)) and file.sketch.among(seen):
            names = (name for name, (_, witnessed) in arrived.items() if witnessed.intersection(file.sketch.witnesses))
            yield from (Overlap(name, path, file.sketch.newest, faded) for name in names)


def _by_folder(files: Mapping[str, Sketch]) -> dict[str, dict[str, Sketch]]:
    folders: dict[str, dict[str, Sketch]] = {}
    for path, sketch in files.items():
        folders.setdefault(path.rpartition("/")[0], {})[path] = sketch
    return folders
