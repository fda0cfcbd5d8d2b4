"""The expected graph under decay: one graph, in which each event weighs its chance of being in a sample."""

from __future__ import annotations

import numpy as np

from tide.graph.log import Log
from tide.graph.pieces import Piece
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY
from tide.models import Decay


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
