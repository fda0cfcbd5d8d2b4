"""Warm states on disk."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.engines import Engine
from tide.files.base import Named
from tide.files.parquet import packed, unpacked
from tide.graph.views import View
from tide.graph.warm import WarmStart, WarmState
from tide.kernels.lanes import LANES
from tide.programs.algorithm import fingerprint
from tide.programs.program import Program, code_of
from tide.state.ledger import Ledger
from tide.state.settings import algorithm_settings, changed_options, plain


def save_warm(
    ledger: Ledger, attempt: str, views: Sequence[View], algorithms: Sequence[Algorithm], before: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, int]]:
    """The manifest's `warm`, and the sizes of the files."""
    warm = dict(before)
    sizes: dict[str, int] = {}
    for number, view in enumerate(views):
        starts = [view.produced[algorithm.warm_key] for algorithm in algorithms]
        prefixes = [f"{attempt}/warm-{number}.{slot}" for slot in range(len(starts))]
        for blocks in dict.fromkeys(start.states for start in starts):
            mine = {s.name: prefix for s, prefix in zip(starts, prefixes, strict=True) if s.states is blocks}
            sizes |= ledger.write(attempt, blocks.map_parts(partial(_tables, mine)))
        entries = {}
        for algorithm, prefix in zip(algorithms, prefixes, strict=True):
            if files := sorted(name for name in sizes if name.startswith(f"{prefix}-")):
                entries[algorithm.name] = {
                    "settings": algorithm_settings(algorithm),
                    "code": _code(algorithm),
                    "files": files,
                }
        warm[view.model.label] = entries
    return warm, sizes


def load_warm(
    ledger: Ledger, entries: dict[str, Any], algorithms: Sequence[Algorithm], engine: Engine, sets: int
) -> dict[Hashable, WarmStart]:
    """What a view inherits from one model's entries. The files are read where and when the algorithms start."""
    known = [(a, entries[a.name]) for a in algorithms if a.name in entries and _suits(entries[a.name], a)]
    owners = {name: algorithm.name for algorithm, entry in known for name in entry["files"]}
    # Under the plan by block a set is in many files, and may be too large for one task.
    routed = len(owners) <= sets * len(set(owners.values()))
    count = max(n for n in range(1, engine.slots + 1) if sets % n == 0) if routed else engine.partitions
    places = {name: _set_and_type(name)[0] if routed else number for number, name in enumerate(owners)}
    groups = [[name for name in owners if places[name] % count == group] for group in range(count)]

    def states(_: int, files: Iterator[Named]) -> Iterator[WarmState]:
        keys = np.empty(0, np.uint64)
        for name, table in files:
            index, dtype = _set_and_type(name)
            found = unpacked(table["key"], np.uint64)
            keys = keys if np.array_equal(keys, found) else found  # states that share an array are aligned once
            lanes = 1 if pa.types.is_primitive(table["state"].type) else LANES
            yield WarmState(owners[name], index, keys, unpacked(table["state"], dtype, lanes).reshape(-1, lanes))

    blocks = ledger.files.read_tables(engine, ledger.data, groups).map_parts(states)
    return {a.warm_key: WarmStart(a.name, blocks, routed) for a, _ in known}


def _suits(entry: dict[str, Any], algorithm: Algorithm) -> bool:
    """Whether an algorithm may start from a stored entry. Another tolerance only moves where it stops."""
    settings = entry["settings"] | {"tol": getattr(algorithm, "tol", None)}
    return entry["code"] == _code(algorithm) and not changed_options(settings, algorithm)


def _code(algorithm: Algorithm) -> list[Any] | None:
    """What tells one version of a user's program from another. A built-in one is known by its name."""
    if not isinstance(algorithm, Program) or code_of(algorithm).cached:
        return None
    return plain(fingerprint(algorithm))


def _tables(prefixes: dict[str, str], partition: int, blocks: Iterator[WarmState]) -> Iterator[Named]:
    states = (block for block in blocks if block.name in prefixes and len(block.keys))
    for number, warm in enumerate(states):
        name = f"{prefixes[warm.name]}-{partition}.{number}-{warm.index}-{warm.state.dtype}.parquet"
        yield name, packed({"key": warm.keys, "state": warm.state[:, 0] if warm.state.shape[1] == 1 else warm.state})


def _set_and_type(name: str) -> tuple[int, str]:
    index, dtype = name.removesuffix(".parquet").split("-")[-2:]
    return int(index), dtype
