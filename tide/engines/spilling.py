"""Keeping within this machine's memory: what grows with the input goes to disk, and what cannot is refused."""

import mmap
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import pyarrow as pa

from tide.errors import InputError

BUDGET = 1 << 30  # bytes that one collection holds in memory
_SEGMENT = 1 << 28  # each map takes a file descriptor, so blocks share them


class Spill:
    """Takes the blocks of one collection, and past the budget gives them back mapped from nameless temporary files.

    A block is a NumPy array, an Arrow table, or something with a method `spilled(spill)`; others pass as they are.
    """

    def __init__(self, held: int = 0) -> None:
        self._held, self._free = held, memoryview(b"")
        self._file: Any = None

    def __call__(self, block: Any) -> Any:
        if not isinstance(block, np.ndarray | pa.Table):
            return block.spilled(self) if hasattr(block, "spilled") else block
        # A table's `nbytes` is slow, which tells among many small ones. The size of its buffers is never less.
        bound = block.get_total_buffer_size() if isinstance(block, pa.Table) else BUDGET
        size = bound if bound < 1 << 16 else block.nbytes
        self._held += size
        if self._held <= BUDGET or not size:
            return block
        if isinstance(block, np.ndarray):
            return np.frombuffer(self._store(np.ascontiguousarray(block).data.cast("B")), block.dtype)
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, block.schema) as writer:
            writer.write_table(block)
        return pa.ipc.open_stream(pa.py_buffer(self._store(memoryview(sink.getvalue())))).read_all()

    def _store(self, data: memoryview) -> memoryview:
        size = len(data) + -len(data) % 64
        if size > len(self._free):
            self._close()
            self._file = TemporaryFile(prefix="tide-")  # noqa: SIM115
            self._file.truncate(max(size, _SEGMENT))
            self._free = memoryview(mmap.mmap(self._file.fileno(), 0))
        # Written, not assigned to the map, so that a full disk is an error and not a signal.
        self._file.write(data)
        self._file.write(bytes(size - len(data)))
        self._file.flush()
        stored, self._free = self._free[: len(data)], self._free[size:]
        return stored

    def _close(self) -> None:
        if self._file:
            self._file.close()  # its map keeps the data for as long as a block does

    __del__ = _close


def on_disk(array: np.ndarray) -> bool:
    """Whether a `Spill` gave this array back from a file."""
    return isinstance(getattr(array.base, "obj", None), mmap.mmap)


@cache
def memory_limit() -> float:
    """The bytes that this machine, or this container, has."""
    limits = [float("inf")]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_text()))
    return min(limits)


def require_memory(needed: float, what: str) -> None:
    if needed > memory_limit():
        raise InputError(
            f"{what} needs {needed / 1e9:.3g} GB or more, and this machine has {memory_limit() / 1e9:.3g} GB. "
            "Run it on Spark with --master, which splits the graph into blocks, or use a shorter half-life or window."
        )
