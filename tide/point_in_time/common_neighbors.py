"""The weighted common neighbours of a pair: the sum over third vertices z of tie(src, z) * tie(dst, z).

A tie is the sum of weight times f(age) over the events between two vertices, either way. A partition has every tie of
the vertices that it owns, so it adds up the terms in which those are z.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tide.engines.threads import stop_if_abandoned
from tide.graph.log import Log
from tide.kernels import as_of
from tide.models.clock import LATEST
from tide.point_in_time.columns import COMMON_NEIGHBORS, Columns
from tide.point_in_time.counts import numbered, pair_keys
from tide.point_in_time.edges import Edges
from tide.point_in_time.routing import Answers, Queries, owners
from tide.point_in_time.sums import Groups, Summation

_WEDGES = 1 << 21  # that are held at once


def common_neighbors(
    log: Log, blocks: Iterable[Queries], columns: Columns, partition: int, partitions: int
) -> Iterator[Answers]:
    """This partition's terms for each block of labels."""
    edges = Edges.of_log(log, LATEST)
    ties = _Ties.of(edges, owners(edges.vertices.keys, partitions) == partition)
    for block in blocks:
        block = Queries.in_time_order([block])
        summation = Summation.of(edges, block.time, columns.models, columns.clock)
        src, dst = (edges.vertices.find_keys(keys) for keys in block.ends)
        for labels, pairs in ties.wedges(src, dst, summation.stops):
            stop_if_abandoned()
            strengths = summation.sums(ties.events, pairs.ravel(), np.repeat(labels, 2))
            firsts = np.flatnonzero(np.diff(labels, prepend=-1))
            totals = np.add.reduceat(strengths[0::2] * strengths[1::2], firsts)
            yield Answers(COMMON_NEIGHBORS, block.labels[labels[firsts]], totals, terms=True)


@dataclass(frozen=True, eq=False)
class _Ties:
    """The pairs of different vertices that ever had an event, numbered from 1."""

    events: Groups
    first_rows: np.ndarray  # of each tie's events
    adjacency: tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR: for each vertex, its owned neighbours and their ties

    @classmethod
    def of(cls, edges: Edges, owned: np.ndarray) -> _Ties:
        numbering, (numbers,) = numbered([pair_keys(edges.src, edges.dst, directed=False)])
        events = Groups.of(numbers, len(numbering))
        first_rows = np.append(np.uint32(0), events.rows[events.starts[1:-1]])

        low, high = (numbering.keys >> np.uint64(32)).astype(np.uint32), numbering.keys.astype(np.uint32)
        ties = np.flatnonzero(low[1:] != high[1:]).astype(np.uint32) + 1
        vertex, neighbor, ties = np.append(low[ties], high[ties]), np.append(high[ties], low[ties]), np.tile(ties, 2)
        wanted = owned[neighbor]
        # Codes depend on the order of the input, so neighbours go by their keys: later events then reorder no sum.
        places = np.argsort(np.argsort(edges.vertices.keys)).astype(np.uint32)
        matrix = sparse.csr_array((ties[wanted], (vertex[wanted], places[neighbor[wanted]])), (len(owned), len(owned)))
        return cls(events, first_rows, (matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data))

    def wedges(self, src: np.ndarray, dst: np.ndarray, stops: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The label and the two ties of each common neighbour, in runs of whole labels."""
        room, done = max(_WEDGES, int(np.diff(self.adjacency[0]).max())), 0
        while done < len(stops):
            labels, pairs = np.empty(room, np.int64), np.empty((room, 2), np.uint32)
            done, count = as_of.list_wedges(self.adjacency, self.first_rows, (src, dst), stops, done, labels, pairs)
            if count:
                yield labels[:count], pairs[:count]
