"""Settling the slowest vertices of all the blocks together.

A small closed cycle that spans blocks would need a superstep for each step that it takes: about 70 for PageRank. So
each block names its vertices that changed most. In the next superstep each describes those to all the others, with
the edges among them and what they receive from the rest. Then every block solves that small graph for itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tide.graph.vertices import Vertices
from tide.kernels.hashing import scramble
from tide.kernels.lanes import AHEAD, rows
from tide.kernels.layout import spans
from tide.partitioned.block import EdgeBlock, PartitionVertices
from tide.partitioned.division import Division, locate
from tide.partitioned.sweeps import BlockRows, BlockSweeps, SetProgress, linked_weights
from tide.programs.program import Program

_LEAST = 256  # vertices that a block may name
_SHARE = 32  # all the blocks together name at most one in so many of one block's vertices
_EDGES = 16  # that a block may describe, for each slow vertex
_STEPS = 100


@dataclass(frozen=True, eq=False)
class Description:
    """One block's slow vertices; and, by their places among all of them, the edges that it holds into any slow vertex.

    Each of the `fed` rows gets the row of `rest` from the vertices that are no slow vertices.
    """

    ids: pa.Array
    state: np.ndarray
    present: np.ndarray
    degrees: dict[str, np.ndarray]
    fed: np.ndarray
    rest: np.ndarray
    row: np.ndarray
    src: np.ndarray
    mask: np.ndarray
    weight: np.ndarray | None


def slowest(members: PartitionVertices, changes: np.ndarray, limit: float, blocks: int) -> np.ndarray:
    """The keys of a block's vertices that changed most."""
    moving, most = np.flatnonzero(changes > limit), max(_LEAST, len(members) // (_SHARE * blocks))
    return members.keys[
        moving if len(moving) <= most else np.sort(moving[np.argpartition(changes[moving], -most)[-most:]])
    ]


def describe(
    keys: np.ndarray, iteration: BlockSweeps, members: PartitionVertices, block: EdgeBlock, division: Division
) -> Description:
    """What a block knows of the slow vertices that all the blocks named."""
    bulk = iteration.bulk
    assert isinstance(bulk, BlockRows)
    (mine, own), (ghostly, ghosts) = locate(scramble(members.keys), keys), locate(block.ghost_hashes, keys)
    busy, hubs = locate(scramble(division.hubs), keys)
    place = np.full(len(block), -1, np.int32)
    place[own], place[block.ghost_starts[0] + ghosts] = mine, ghostly
    fed, numbers = np.append(mine, busy), np.append(own, len(members) + hubs)
    lengths = block.indptr[numbers + 1] - block.indptr[numbers]
    indptr = np.append(0, np.cumsum(lengths))
    edges = spans(block.indptr[numbers], lengths)
    src, weight = bulk.src[edges], None if bulk.weight is None else bulk.weight[edges]
    mask = bulk.mask[edges] * ((src < len(members)) | (src >= block.ghost_starts[0]))  # each block tells its own share
    among = np.flatnonzero((place[src] >= 0) & (mask != 0))
    among = among if len(among) <= _EDGES * max(_LEAST, len(keys)) else among[:0]
    outside = mask.copy()
    outside[among] = 0
    return Description(
        members.vertices.ids.take(own + 1),
        iteration.state[own],
        bulk.present[own],
        {name: degrees[own] for name, degrees in bulk.degrees.items()},
        fed,
        iteration.received(indptr, np.pad(src, (0, AHEAD)), outside, weight),
        fed[indptr.searchsorted(among, "right") - 1],
        place[src[among]],
        mask[among],
        None if weight is None else weight[among],
    )


def solve(
    told: Sequence[Description],
    program: Program,
    progress: SetProgress,
    division: Division,
    own_rows: BlockRows,
    members: PartitionVertices,
    block: EdgeBlock,
    state: np.ndarray,
    inbox: np.ndarray,
) -> None:
    """Settle the slow vertices, and write what follows into a block's `state` and into what it has heard."""
    vertices, _ = Vertices.empty().extend([part.ids for part in told])
    count, keys = len(vertices) - 1, vertices.keys[1:]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in told])

    rest, edges = joined("rest"), sum(len(part.row) for part in told)
    links = edges + np.arange(len(rest))
    row, src = np.append(joined("row"), joined("fed")), np.append(joined("src"), count + np.arange(len(rest)))
    mask = np.append(joined("mask"), np.full(len(rest), 0xFFFF, np.uint16))
    weight = None if own_rows.weight is None else np.pad(joined("weight"), (0, len(rest)))
    weight = linked_weights(program, weight, len(row), links, inbox.dtype)
    senders = np.tile(np.arange(len(told)), 2).repeat([len(getattr(part, n)) for n in ("row", "fed") for part in told])
    order = np.argsort(row, kind="stable")
    indptr, src = np.append(0, np.cumsum(np.bincount(row, minlength=count))), np.pad(src[order], (0, AHEAD))
    graph = indptr, src.astype(np.uint32), mask[order], None if weight is None else weight[order]
    degrees = {name: np.concatenate([part.degrees[name] for part in told]) for name in own_rows.degrees}
    small = BlockRows(
        division.edgeless(vertices), own_rows.index, own_rows.direction, *graph, joined("present"), degrees
    )
    heard = rows(count + len(rest), inbox.dtype)
    heard[count:] = rest
    iteration = BlockSweeps(program, small, joined("state"), heard, progress)
    iteration.advance(_STEPS)

    (mine, own), (ghostly, ghosts) = locate(scramble(members.keys), keys), locate(block.ghost_hashes, keys)
    state[own], inbox[block.ghost_starts[0] + ghosts] = iteration.state[mine], iteration.messages[ghostly]
    busy, hubs = locate(scramble(division.hubs), keys)
    from_others = iteration.received(graph[0], graph[1], graph[2] * (senders[order] != members.index), graph[3])
    inbox[len(members) + hubs] = from_others[busy]
