"""The expected graph under decay: one graph, in which each event weighs its chance of being in a sample."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tide.graph.log import Log
from tide.graph.pieces import Piece
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY
from tide.models import Decay

_NEGLIGIBLE = 1e-17  # below the rounding of a float64 sum


def expected_log(log: Log, sampling: Sampling, time: int, weighted: bool, least: float) -> Log:
    """The events whose chance at `time` is at least `least`, with that chance, times any own weight, as their weight.

    Deleted events, and those that only add a vertex, weigh 0.
    """
    model, pieces = sampling.model, []
    assert isinstance(model, Decay)
    for whole in log.pieces:
        starts, ages = sampling.ages(whole, time, model.horizon(sampling.clock, time, least))
        piece = whole.take(slice(starts[0], starts[-1]))
        weight = np.repeat(model.chance(ages, sampling.clock), np.diff(starts))
        weight[piece.dst == NOBODY] = 0
        if piece.until is not None:
            weight[piece.until < time] = 0
        if weighted and piece.weight is not None:
            weight *= piece.weight
        pieces.append(Piece(piece.src, piece.dst, piece.time, piece.key, weight))
    return Log(log.directed, log.vertices, pieces=tuple(filter(len, pieces)))


def expected_totals(log: Log, sampling: Sampling, time: int, direction: str, weighted: bool) -> np.ndarray:
    """The expected degree under decay of each code in a log."""
    totals = np.zeros(len(log.vertices))
    for piece in log.pieces:  # one at a time, so that a long history needs no weight for all its events at once
        for part in expected_log(replace(log, pieces=(piece,)), sampling, time, weighted, _NEGLIGIBLE).pieces:
            for ends in {"in": [part.dst], "out": [part.src], "both": [part.src, part.dst]}[direction]:
                np.add.at(totals, ends, part.column("weight"))
    return totals
