"""How labels meet events. Each vertex has an owner among the partitions, which gets its events and its queries.

Answers go back to the partition that holds the label. In one process there is one partition, and nothing moves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tide.engines import Parts
from tide.graph.log import Log
from tide.graph.pieces import stable_order
from tide.graph.vertices import NOBODY
from tide.kernels.hashing import GOLDEN, scramble
from tide.models.clock import LATEST

ROW_BITS = 40  # a label's number is that of its partition, and then so many bits for its row there


@dataclass(frozen=True, eq=False)
class Queries:
    """Labels as numbers. `ends` has a row of the keys of their vertices, or two rows for pairs.

    The queries are about the vertices in the row `end`.
    """

    labels: np.ndarray
    ends: np.ndarray
    time: np.ndarray
    end: int = 0

    @classmethod
    def in_time_order(cls, parts: Sequence[Queries]) -> Queries:
        """One block of them all."""
        labels, time = (np.concatenate([getattr(part, name) for part in parts]) for name in ("labels", "time"))
        return cls(labels, np.hstack([part.ends for part in parts]), time, parts[0].end).take(stable_order(time))

    def take(self, rows: np.ndarray) -> Queries:
        return Queries(self.labels[rows], self.ends.take(rows, axis=1), self.time[rows], self.end)


@dataclass(frozen=True, eq=False)
class Answers:
    """`[labels, models]` values of one feature, from the model numbered `first_model` on.

    They are `terms` if other partitions have more to add to them.
    """

    feature: str
    labels: np.ndarray
    values: np.ndarray
    first_model: int = 0
    terms: bool = False


def owners(keys: np.ndarray, count: int) -> np.ndarray:
    """The partition that owns each vertex."""
    return (scramble(keys + GOLDEN) % np.uint64(count)).astype(np.int64)


def rows_by_target(targets: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each target that occurs, with its rows."""
    groups = np.split(stable_order(targets), np.cumsum(np.bincount(targets))[:-1])
    return ((target, rows) for target, rows in enumerate(groups) if len(rows))


def logs_by_owner(logs: Parts[Log], before: int) -> Parts[Log]:
    """One log in each partition, with every event `before` a time that has an end which the partition owns."""
    count = logs.count

    def address(log: Log) -> Iterator[tuple[int, Log]]:
        owner = owners(log.vertices.keys, count)
        owner[NOBODY] = -1
        log = replace(log, pieces=log.before(before), ids_in_use=0)
        for target in range(count):
            yield target, _touching(log, owner == target)

    if count == 1:
        return logs
    return logs.flat_map(address).exchange(count).map_parts(lambda _, arrived: [Log.merge(list(arrived))])


def _touching(log: Log, wanted: np.ndarray) -> Log:
    return log.thinned(lambda piece: piece.take(wanted[piece.src] | wanted[piece.dst]), LATEST)


def queries_by_owner(queries: Parts[Queries], count: int) -> Parts[Queries]:
    """Each label, at the owner of each of its ends. A partition has a block for each end, in time order."""

    def address(block: Queries) -> Iterator[tuple[int, Queries]]:
        for end, keys in enumerate(block.ends):
            about = replace(block, end=end)
            if count == 1:
                yield 0, about
            else:
                yield from ((target, about.take(rows)) for target, rows in rows_by_target(owners(keys, count)))

    def join(_: int, arrived: Iterator[Queries]) -> Iterator[Queries]:
        blocks = list(arrived)
        for end in sorted({block.end for block in blocks}):
            yield Queries.in_time_order([block for block in blocks if block.end == end])

    return queries.flat_map(address).exchange(count).map_parts(join)


def answers_by_label(answers: Parts[Answers], count: int) -> Parts[Answers]:
    """The answers, in the partitions of their labels, of which there are `count`."""

    def address(block: Answers) -> Iterator[tuple[int, Answers]]:
        if count == 1:
            yield 0, block
            return
        for target, rows in rows_by_target(block.labels >> ROW_BITS):
            yield target, replace(block, labels=block.labels[rows], values=block.values[rows])

    return answers.flat_map(address).exchange(count)
