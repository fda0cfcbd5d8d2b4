"""The events of an aggregate graph as one sequence, for algorithms that follow time."""

import numpy as np

from tide.graph.aggregate import Aggregate
from tide.graph.pieces import Piece, stable_order
from tide.graph.sampling import Held


def in_time_order(aggregate: Aggregate) -> Held:
    """All the events that some lane holds, with just their ends, times and keys."""
    if len(aggregate.held) == 1:
        return aggregate.held[0]
    piece, levels = Piece.empty(), np.empty(0, np.uint32)
    if shares := aggregate.held:
        columns = ([held.piece.column(name, held.rows) for held in shares] for name in ("src", "dst", "time", "key"))
        piece, levels = Piece(*map(np.concatenate, columns)), np.concatenate([held.levels for held in shares])
    order = stable_order(piece.time)
    return Held(piece.take(order), np.arange(len(piece)), levels[order])
