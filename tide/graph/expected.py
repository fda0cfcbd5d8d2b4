"""The expected graph under decay: one graph, in which each event weighs its chance of being in a sample.

It is read from the log as it lies, with no layout. Vectors have an item for each code in the log.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from tide.engines.threads import cores, in_threads
from tide.graph.aggregate import Direction
from tide.graph.log import Log
from tide.graph.pieces import Piece
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY
from tide.kernels import products
from tide.kernels.memory import aligned
from tide.models import Decay

_SHARE = 1 << 19  # events, from which another thread helps


class _Runs(NamedTuple):
    """Some rows of a piece, as runs of one age."""

    piece: Piece
    starts: np.ndarray
    chances: np.ndarray


class ExpectedEdges:
    """The events whose chance at `time` is at least `least`. With `weighted`, each also has its own weight."""

    def __init__(self, log: Log, sampling: Sampling, time: int, least: float, weighted: bool) -> None:
        model, clock = sampling.model, sampling.clock
        assert isinstance(model, Decay)
        self.log, self.time, self.weighted = log, time, weighted
        since, self._runs = model.horizon(clock, time, least), []
        for piece in log.pieces:
            if piece.time[-1] >= since and piece.time[0] < time:
                starts, ages = sampling.ages(piece, time, since)
                self._runs.append(_Runs(piece, starts, model.chance(ages, clock)))

    def __len__(self) -> int:
        return sum(int(runs.starts[-1] - runs.starts[0]) for runs in self._runs)

    def multiply(self, vector: np.ndarray | None, direction: Direction = "in", loops_twice: bool = False) -> np.ndarray:
        """What each code receives along its edges of a direction, of ones or of a vector that is 0 at `NOBODY`."""
        direction = direction if self.log.directed else "both"

        def share(some: list[_Runs]) -> np.ndarray:
            out = aligned(len(self.log.vertices), np.float64)
            out.fill(0)
            for piece, starts, chances in some:
                facts = piece.weight if self.weighted else None, piece.until, self.time, starts, chances
                if direction != "out":
                    products.add_product(piece.src, piece.dst, *facts, True, vector, out)
                if direction != "in":
                    products.add_product(piece.dst, piece.src, *facts, direction == "out" or loops_twice, vector, out)
            return out

        total, *others = in_threads(share, shares := self._shares(), len(shares))
        for other in others:
            total += other
        total[NOBODY] = 0
        return total

    def round_trips(self) -> np.ndarray:
        """By how much the mean of a sample's squared matrix exceeds the square of this graph's, on its diagonal.

        Edges are drawn independently, so the two differ only in walks that take one edge twice.
        """
        out = np.zeros(len(self.log.vertices))
        for piece, starts, chances in self._runs:
            facts = piece.weight if self.weighted else None, piece.until, self.time, starts, chances
            products.add_variances(piece.src, piece.dst, *facts, self.log.directed, out)
        return out

    def ends(self) -> tuple[np.ndarray, int]:
        """Which codes are an end of some event, and how many events are edges."""

        def share(some: list[_Runs]) -> tuple[np.ndarray, int]:
            present, time = np.zeros(len(self.log.vertices), bool), self.time
            counts = (products.mark_ends(p.src, p.dst, p.until, time, at[0], at[-1], present) for p, at, _ in some)
            return present, sum(counts)

        flags, counts = zip(*in_threads(share, shares := self._shares(), len(shares)), strict=True)
        return reduce(np.logical_or, flags), sum(counts)

    def edges(self) -> Iterator[tuple[Piece, np.ndarray]]:
        """The events that are edges, piece by piece, with their chances."""
        for whole, starts, chances in self._runs:
            piece = whole.take(slice(starts[0], starts[-1]))
            wanted = (piece.dst != NOBODY) & (piece.column("until") >= self.time)
            yield piece.take(wanted), np.repeat(chances, np.diff(starts))[wanted]

    def weight_range(self) -> tuple[float, float]:
        """Bounds on the least positive weight and the greatest."""
        least, most = math.inf, 0.0
        for piece, _, chances in self._runs:
            low, high = piece.weight_range if self.weighted else (1.0, 1.0)
            least, most = min(least, low * chances.min(initial=1)), max(most, high * chances.max(initial=0))
        return (least, most) if most else (1.0, 1.0)

    def _shares(self) -> list[list[_Runs]]:
        """An equal part of each piece for each thread."""
        count = max(1, min(cores(), len(self) // _SHARE))
        if count == 1:
            return [self._runs]
        cuts = [np.linspace(runs.starts[0], runs.starts[-1], count + 1).astype(np.int64) for runs in self._runs]
        return [
            [
                runs._replace(starts=runs.starts.clip(at[i], at[i + 1]))
                for runs, at in zip(self._runs, cuts, strict=True)
            ]
            for i in range(count)
        ]
