"""Questions on Spark, or asked just once: one bulk request for each hop, and then the usual code on what came back.

The questions are dealt to *askers*, one to a partition. An asker answers from the events that it has, at first none,
and hears which vertices' rows that answer rests on. In each round all askers request the rows that they lack from
every partition of the log. An answer that rests on nothing but fetched rows is the one that the whole graph gives.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa

from tide.engines import Engine, Parts
from tide.events.table import Traits
from tide.events.values.ids import TEXT
from tide.graph.aggregate import Aggregate
from tide.graph.log import Log
from tide.graph.pieces import Piece
from tide.graph.sampling import Sampling
from tide.graph.vertices import NOBODY, Vertices
from tide.graph.views import View
from tide.queries.index import SIDES, Index

# From an index, the codes of the vertices that the questions are about, and their other columns, to the answers.
Answering = Callable[..., pa.Table]
Keys = tuple[np.ndarray, ...]  # of the vertices whose events are meant: of sources, and of destinations
_NONE: Keys = (np.empty(0, np.uint64),) * 2


@dataclass(frozen=True, eq=False)
class _Request:
    """For the events of the `wanted` vertices, but for those that came with the `fetched` ones."""

    asker: int
    wanted: Keys
    fetched: Keys


@dataclass(frozen=True, eq=False)
class _Asker:
    """Some of the questions, with either a `request` or the `answer`."""

    number: int
    vertices: list[pa.Array]
    more: list[list[Any]]
    log: Log
    request: _Request | None = None
    answer: pa.Table | None = None


@dataclass(frozen=True)
class _Rounds:
    """What each side does in a round."""

    answering: Answering
    sampling: Sampling
    moments: tuple[int, ...]
    traits: Traits

    def attempt(self, _: int, blocks: Iterator[Any]) -> Iterator[_Asker]:
        """An asker takes in its replies, and tries again."""
        asker, *replies = blocks
        if asker.answer is not None:
            yield asker
            return
        log = Log.merge([asker.log, *replies])
        index = Index(Aggregate(log, self.sampling, self.moments, self.traits))
        index.reads = []
        answer = self.answering(index, *map(log.vertices.find, asker.vertices), *asker.more)
        read = np.zeros((2, len(log.vertices)), bool)
        for direction, codes in index.reads:
            read[SIDES[direction], codes[:, None]] = True
        had = asker.request
        fetched = tuple(map(np.concatenate, zip(had.fetched, had.wanted, strict=True))) if had else _NONE
        wanted = tuple(log.vertices.keys[flags] for flags in read & ~_flags(log, fetched))
        if any(map(len, wanted)):
            yield replace(asker, log=log, request=_Request(asker.number, wanted, fetched))
        else:
            yield replace(asker, log=Log(), request=None, answer=answer)

    def reply(self, _: int, blocks: Iterator[Any]) -> Iterator[tuple[int, Log]]:
        """A partition of the log is scanned once, however many askers there are."""
        log, *requests = blocks
        anyone = np.zeros((2, len(log.vertices)), bool)
        for request in requests:
            anyone |= _flags(log, request.wanted)
        found = Piece.join([piece.take(_touches(piece, anyone)) for piece in log.before(self.moments[0])])
        found = found.take(self.sampling.select(found, self.moments).rows) if len(found) else found
        for request in requests:
            new = _touches(found, _flags(log, request.wanted)) & ~_touches(found, _flags(log, request.fetched))
            yield request.asker, Log(log.directed).extend([log.to_table(found.take(new))])


def answer_by_requests(
    graph: View, answering: Answering, vertices: list[list[str]], more: list[list[Any]]
) -> tuple[Parts[pa.Table], pa.Schema]:
    """The answers, in the order of the questions, and their schema."""
    rounds, logs = _Rounds(answering, graph.sampling, graph.moments, graph.traits), graph.logs
    partitions, dealt = logs.count, []
    for number, share in enumerate(share_out(len(vertices[0]), graph.engine)):
        ids = [pa.array(column[share], TEXT).cast(graph.id_type) for column in vertices]
        log = Log(graph.traits.directed, Vertices.empty().extend(ids)[0])
        dealt.append(_Asker(number, ids, [column[share] for column in more], log))
    arrived: Parts[Any] = graph.engine.distribute(dealt)
    for hop in count():
        askers = arrived.map_parts(rounds.attempt).keep(_schema, f"questions, hop {hop}")
        if len(askers.notes) == len(dealt):
            break
        requests = askers.flat_map(lambda asker: [(i, asker.request) for i in range(partitions) if asker.request])
        replies = logs.beside(requests.exchange(partitions)).map_parts(rounds.reply)
        arrived = askers.beside(replies.exchange(len(dealt)))
    return askers.map(lambda asker: asker.answer), askers.notes[0]


def share_out(questions: int, engine: Engine) -> list[slice]:
    """The questions of each task, of which there is at least one."""
    tasks = max(1, min(questions, engine.slots))
    return [slice(questions * task // tasks, questions * (task + 1) // tasks) for task in range(tasks)]


def _schema(asker: _Asker) -> pa.Schema | None:
    return None if asker.answer is None else asker.answer.schema


def _flags(log: Log, keys: Keys) -> np.ndarray:
    flags = np.zeros((2, len(log.vertices)), bool)
    for side, some in zip(flags, keys, strict=True):
        side[log.vertices.find_keys(some)] = True
    flags[:, NOBODY] = False
    return flags


def _touches(piece: Piece, flags: np.ndarray) -> np.ndarray:
    return flags[0][piece.src] | flags[1][piece.dst]
