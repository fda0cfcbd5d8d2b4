"""The graph among a few vertices, counted where the log is."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tide.graph.log import Log
from tide.graph.vertices import NOBODY, id_texts
from tide.graph.views import View


def ties_among(view: View, vertices: Sequence[Any]) -> np.ndarray:
    """Item `[i, j]` is how many edges lead from vertex i to vertex j at the view's last time, in the mean sample."""
    sampling, time, ids, size = view.sampling, view.moments[-1], id_texts(vertices), len(vertices)

    def count(log: Log) -> np.ndarray:
        place, found = np.full(len(log.vertices), -1, np.int16), np.zeros((size, size))
        place[log.vertices.find(ids)] = np.arange(size)
        place[NOBODY] = -1
        for piece in log.pieces:
            piece = piece.take(piece.between(sampling.reach(time), time))
            piece = piece.take((place[piece.src] >= 0) & (place[piece.dst] >= 0))
            if not len(piece):
                continue
            held = sampling.select(piece, (time,))
            pairs = place[piece.src[held.rows]], place[piece.dst[held.rows]]
            for index in range(sampling.sets):
                bits = np.unpackbits(sampling.masks(held, index).view(np.uint8))
                np.add.at(found, pairs, bits.reshape(-1, 16).sum(axis=1, dtype=float))
        return found

    found = sum(view.logs.map(count).collect(), np.zeros((size, size))) / view.samples
    return found if view.traits.directed else np.triu(found) + np.tril(found, -1).T
