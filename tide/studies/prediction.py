"""How well a model's top k, at the start of each batch, predicts that batch's busiest vertices."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.algorithm import Algorithm
from tide.analysis.results import Ranked, Rankings
from tide.engines import Parts
from tide.engines.threads import in_threads, stop_if_abandoned
from tide.errors import InputError
from tide.graph.expected import ExpectedEdges
from tide.graph.log import Log
from tide.graph.pieces import Piece
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY, id_keys
from tide.graph.views import View
from tide.kernels import leaders
from tide.models import Clock, Decay, Model, Window
from tide.models.clock import LATEST
from tide.plans.running import run
from tide.trends.places import scorers

_UNSEEN = 1e-17  # a chance below the rounding of a float64 sum
_NOTHING_LEFT = 2200  # halvings, of any float


@dataclass(frozen=True, eq=False)
class Trial:
    """`batches` are all those up to some time that have events. `ends` are the ends of an event that it counts for."""

    clock: Clock
    batches: np.ndarray
    top: int
    ends: tuple[str, ...]
    weighted: bool

    def precisions(self, logs: Parts[Log], models: Sequence[Model]) -> np.ndarray:
        """`[models, batches]`: the share of a batch's top that was predicted, or NaN where it has none.

        Each partition adds up its events into cells, and each task tries some of the models on all the cells.
        """
        tasks, cuts = min(logs.engine.slots, len(models)), self._cuts(models)

        def address(log: Log) -> Iterator[tuple[int, Log]]:
            cells = self._cells(log, cuts)
            return ((task, cells) for task in range(tasks))

        def work(task: int, parts: Iterator[Log]) -> Iterator[tuple[int, np.ndarray]]:
            rows = self._try(Log.merge(list(parts)), models[task::tasks])
            return zip(range(task, len(models), tasks), rows, strict=True)

        found = dict(logs.flat_map(address).exchange(tasks).map_parts(work).collect())
        return np.array([found[index] for index in range(len(models))])

    def precisions_of(self, algorithm: Algorithm, views: Sequence[View]) -> np.ndarray:
        """As `precisions`, by an algorithm's scores in views whose times are the starts of the batches but the first.

        Each ranked table is compared with its batch's top where it is made, so that only one number is kept of it.
        """
        logs, cuts = views[0].logs, self._cuts([])
        cells = logs.map(lambda log: (0, self._cells(log, cuts))).exchange(1)
        [leaders_at] = cells.map_parts(lambda _, parts: [self._leaders(Log.merge(list(parts)))]).collect()
        sizes = np.array([size for size, _, _ in leaders_at.values()])

        def hits(ranked: Ranked) -> float:
            size, keys, memberships = leaders_at[ranked.time]
            table = scorers(ranked.table, algorithm.ascending)
            ranks = table["rank"].to_numpy()
            tied = ranks.searchsorted(ranks, "right") - ranks + 1
            chosen = ((size - ranks + 1) / tied).clip(0, 1)
            places = pc.index_in(pa.array(keys), pa.array(id_keys(table["vertex"]))).fill_null(len(table))
            return float(np.append(chosen, 0)[places.to_numpy()] @ memberships)

        found = np.zeros((len(views), len(sizes)))
        for row, view in zip(found, views, strict=True):
            scores = run(view, [algorithm], sink=partial(_reduced, hits))[algorithm.name]
            if scores.schema is None:
                raise InputError(f"tune needs a score for each vertex, which {algorithm.name} does not give.")
            row[1:] = scores.to_arrow()["hits"]
        return found / np.where(sizes, sizes, np.nan)

    def _leaders(self, log: Log) -> dict[int, tuple[int, np.ndarray, np.ndarray]]:
        """By the start of each batch: how long its top is, the keys in it, and how much of a place each has."""
        sizes, starts, members, memberships = self._tops(Piece.join(log.pieces), len(log.vertices))[2]
        spans = (slice(*span) for span in pairwise(starts))
        tops = zip(self.clock.starts(self.batches).tolist(), sizes, spans, strict=False)
        return {time: (size, log.vertices.keys[members[span]], memberships[span]) for time, size, span in tops}

    def _tops(self, piece: Piece, vertices: int) -> tuple[tuple, np.ndarray, tuple]:
        """The columns of some cells, the row at which each batch starts, and the tops of the batches."""
        cells = tuple(np.require(piece.column(name), requirements=("C", "W")) for name in ("dst", "weight", "until"))
        ends = self.clock.starts(self.batches + 1)
        rows = piece.time.searchsorted(np.append(self.clock.starts(self.batches), ends[-1]))
        return cells, rows, leaders.batch_tops(cells, rows, ends, self.top, vertices)

    def _cuts(self, models: Sequence[Model]) -> np.ndarray:
        """The times between which all events are alike to every model: batch starts, and window starts inside them."""
        starts, ends = self.clock.starts(self.batches), self.clock.starts(self.batches + 1)
        cuts = [starts, ends[-1:]]
        for model in models:
            if isinstance(model, Window):
                firsts = self.clock.starts(self.batches, model.length)
                batch = ends.searchsorted(firsts, "right")
                cuts.append(firsts[firsts > starts[batch]])
        return np.unique(np.concatenate(cuts))

    def _cells(self, log: Log, cuts: np.ndarray) -> Log:
        """A log of *cells*: self-loops that stand for all a vertex's events between two cuts, at the first of them."""

        def gather(job: tuple[Piece, str]) -> Piece:
            piece, vertex = job[0], getattr(*job)
            segments, cell = piece.time.searchsorted(cuts), np.empty(len(piece), np.int64)
            until, edge = piece.column("until"), piece.dst != NOBODY
            count = leaders.gather_cells(vertex, edge, until != LATEST, segments, len(log.vertices), cell)
            rows = np.empty(count + 1, np.int64)
            rows[cell] = np.arange(len(piece))
            rows, cell = rows[:-1], cell + 1
            weight = np.bincount(cell, piece.weight if self.weighted else None)[1:].astype(np.float64)
            vertex, time = vertex[rows], cuts[segments.searchsorted(rows, "right") - 1]
            deleted = None if piece.until is None else until[rows]
            return Piece(vertex, vertex, time, np.zeros(count, np.uint64), weight, until=deleted)

        jobs = [(piece, end) for piece in log.before(cuts[-1]) for end in self.ends]
        return Log(vertices=log.vertices, pieces=tuple(filter(len, in_threads(gather, jobs))))

    def _try(self, log: Log, models: Sequence[Model]) -> Iterator[np.ndarray]:
        piece, clock, vertices = Piece.join(log.pieces), self.clock, len(log.vertices)
        log = replace(log, pieces=(piece,))
        cells, rows, tops = self._tops(piece, vertices)
        deaths = np.flatnonzero(cells[2] != LATEST)
        deaths = deaths[np.argsort(cells[2][deaths])]
        times = clock.starts(self.batches)
        gaps = np.append([0, 0], np.diff(self.batches[:-1]))  # between the batches that enter at each step

        def attempt(model: Model) -> np.ndarray:
            hits, firsts, rate = np.zeros(len(times)), np.zeros(len(times), np.int64), 0.0
            if isinstance(model, Window):
                firsts = piece.time.searchsorted(clock.starts(self.batches, model.length))
            elif isinstance(model, Decay) and model.p != 1:
                life = model.half_life_in_batches(clock)
                if life is None:
                    return _recounted(log, Sampling(model, clock), times, tops)
                rate = 1 / life
            growth = np.minimum(rate * gaps, _NOTHING_LEFT).cumsum()
            leaders.predict(cells, deaths, (times, firsts, rows[:-1]), growth, tops, vertices, hits)
            return hits

        return (hits / np.where(tops[0], tops[0], np.nan) for hits in in_threads(attempt, models))


def _recounted(log: Log, sampling: Sampling, times: np.ndarray, tops: tuple) -> np.ndarray:
    """A decay that is not exponential reorders old scores, so they are added up afresh at each time."""
    sizes, starts, members, memberships = tops
    hits = np.zeros(len(times))
    for step in np.flatnonzero(sizes):
        stop_if_abandoned()
        edges = ExpectedEdges(log, sampling, int(times[step]), _UNSEEN, weighted=True)
        scores, here = edges.multiply(None), slice(*starts[step : step + 2])
        values = scores[scores > 0]
        cutoff, share = leaders.cut(values, len(values), sizes[step])
        hits[step] = leaders.overlap(scores, cutoff, share, members[here], memberships[here])
    return hits


def _reduced(hits: Callable[[Ranked], float], rankings: Rankings) -> Rankings:
    """In place of each time's table, one row with its hits."""
    found = [hits(ranked) for ranked in rankings.by_time()]
    return replace(rankings, sizes=[1] * len(found), table=pa.table({"hits": found, "rank": [1] * len(found)}))
