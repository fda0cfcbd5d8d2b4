"""Vertices that have been erased for good, known by hashes so that their ids are stored nowhere."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from tide.graph.log import Log
from tide.graph.pieces import Piece
from tide.graph.vertices import NOBODY, id_keys
from tide.kernels.hashing import GOLDEN, scramble


@dataclass(frozen=True)
class Erased:
    """`hashes` are in order, as hexadecimal text. The way in which they are made is part of the stored format."""

    hashes: tuple[str, ...] = ()

    @classmethod
    def of(cls, ids: pa.Array) -> Erased:
        return cls().plus(f"{value:016x}" for value in _hashes(id_keys(ids)).tolist())

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def plus(self, hashes: Iterable[str]) -> Erased:
        return Erased(tuple(sorted({*self.hashes, *hashes})))

    def among(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """Which of some ids have been erased."""
        return self._has(id_keys(ids)) & np.asarray(ids.is_valid(), bool)

    def from_events(self, table: pa.Table) -> pa.Table:
        """A table of events, without those that have an erased vertex at either end."""
        gone = self.among(table["src"]) | self.among(table["dst"])
        return table.filter(~gone) if gone.any() else table

    def from_log(self, log: Log) -> Log:
        """A log without the erased vertices, their events and their deletions."""
        gone = self._has(log.vertices.keys)
        gone[NOBODY] = False
        if not gone.any():
            return log
        vertices, codes = log.vertices.only(~gone)

        def without(piece: Piece) -> Piece:
            return piece.take(~(gone[piece.src] | gone[piece.dst])).recoded(codes)

        pieces = tuple(filter(len, map(without, log.pieces)))
        return replace(log, vertices=vertices, pieces=pieces, deletions=without(log.deletions))

    def _has(self, keys: np.ndarray) -> np.ndarray:
        return np.isin(_hashes(keys), np.array([int(text, 16) for text in self.hashes], np.uint64))


def _hashes(keys: np.ndarray) -> np.ndarray:
    """An integer id is its own key, and `scramble` alone could be run backwards."""
    return scramble(keys + GOLDEN) ^ scramble(~keys)
