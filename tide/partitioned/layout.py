"""Sending a frame's edges to their blocks, and working out the routes between those, once for all its supersteps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from tide.engines import Parts
from tide.graph.aggregate import Aggregate, Direction
from tide.graph.bulk import count_lanes
from tide.graph.log import Log
from tide.graph.pieces import stable_order
from tide.graph.vertices import NOBODY, Vertices
from tide.kernels.blocks import mark
from tide.kernels.hashing import scramble
from tide.kernels.lanes import AHEAD
from tide.partitioned.block import EdgeBlock, PartitionVertices, Route
from tide.partitioned.division import Division, locate


@dataclass(frozen=True, eq=False)
class BlockStatistics:
    """What the driver hears of a block. Arrays have an item for each set; `sent` is the values that it reads."""

    vertices: int
    edges: int
    sent: int
    sizes: np.ndarray
    held: np.ndarray
    weight: np.ndarray
    weight_range: tuple[float, float]


@dataclass(frozen=True, eq=False)
class BlockLayout:
    """Each partition of `blocks` has a `EdgeBlock`, and that of `rolls` its `Roll`."""

    blocks: Parts[EdgeBlock]
    members: Parts[PartitionVertices]
    facts: list[BlockStatistics]


@dataclass(frozen=True, eq=False)
class _Arcs:
    """Edges on their way to a block: the keys of their rows and sources, and a row of masks for each."""

    row: np.ndarray
    src: np.ndarray
    masks: np.ndarray
    weight: np.ndarray | None

    def take(self, rows: np.ndarray) -> _Arcs:
        return _Arcs(*(None if column is None else column.take(rows, axis=0) for column in vars(self).values()))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class _Names:
    """The ids of some of a block's vertices, and the lanes that one partition of the log has them in."""

    ids: pa.Array
    present: np.ndarray


def lay_out(logs: Parts[Log], division: Division, direction: Direction, description: str) -> BlockLayout:
    arrived = logs.flat_map(partial(_dispatch, division, direction)).exchange(division.count)
    built = arrived.map_parts(partial(_build, division, direction))
    home, requests = built.post(
        lambda block: block if isinstance(block, BlockStatistics) else None, f"blocks of {description}"
    )
    members = requests.map_parts(_routed).keep(None, f"routes of {description}")
    return BlockLayout(home.filter(lambda block: isinstance(block, EdgeBlock)), members, list(home.notes))


def groups(targets: np.ndarray, count: int) -> list[np.ndarray]:
    """For each of `count` targets, the positions that have it."""
    order = np.argsort(targets.astype(np.uint16) if count <= 1 << 16 else targets, kind="stable")  # a radix sort
    return np.split(order, np.cumsum(np.bincount(targets, minlength=count))[:-1])


def _dispatch(division: Division, direction: Direction, log: Log) -> Iterator[tuple[int, Any]]:
    sampling, keys = division.sampling, log.vertices.keys
    owner, busy = division.owners(keys), np.zeros(len(keys), np.int64)
    busy[log.vertices.find_keys(division.hubs)] = division.hub_degrees
    present, used = np.zeros((len(keys), len(division.sets)), np.uint16), np.zeros(len(keys), bool)
    for held in Aggregate(log, sampling, division.times, division.traits).held:
        src, dst = held.piece.src[held.rows], held.piece.dst[held.rows]
        masks = np.stack([sampling.masks(held, index) for index in division.sets], axis=1)
        weight = sampling.weights(held, division.times[-1], division.traits.weighted)
        for end in (src, dst):
            mark(end, masks, present)
            used[end] = True
        edges = dst != NOBODY
        if len(division.sets) < sampling.sets:
            edges &= masks.any(axis=1)
        ways = {
            "in": [(dst, src, edges)],
            "out": [(src, dst, edges)],
            "both": [(dst, src, edges), (src, dst, edges & (src != dst))],
        }
        for row, end, wanted in ways[direction]:
            arcs = _Arcs(keys[row], keys[end], masks, weight)
            targets = np.where(wanted, owner[np.where(busy[row] > busy[end], end, row)], division.count)
            for target, rows in enumerate(groups(targets, division.count + 1)[:-1]):
                if len(rows):
                    yield target, arcs.take(rows)
    used[NOBODY] = False
    for target, codes in enumerate(groups(np.where(used, owner, division.count), division.count + 1)[:-1]):
        yield target, _Names(log.vertices.ids.take(codes), present[codes])


def _members(index: int, division: Division, names: list[_Names]) -> PartitionVertices:
    """All the ids that have one key meet here, so a collision is found."""
    found, codes = Vertices.empty().extend([some.ids for some in names])
    present = np.zeros((len(found), len(division.sets)), np.uint16)
    for some, numbers in zip(names, codes, strict=True):
        mark(numbers, some.present, present)
    order = np.append(NOBODY, 1 + np.argsort(scramble(found.keys[1:])))
    vertices = Vertices(found.keys[order], None if found.texts is None else found.texts.take(order))
    hubs = locate(scramble(vertices.keys[1:]), division.hubs)[1]
    return PartitionVertices(index, vertices, np.ascontiguousarray(present[order[1:]].T), hubs)


def _build(division: Division, direction: Direction, index: int, blocks: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    arrived = list(blocks)
    members = _members(index, division, [block for block in arrived if isinstance(block, _Names)])
    arcs = [block for block in arrived if isinstance(block, _Arcs)]
    del arrived
    row, src, ghosts = _numbered(members, division, arcs)
    first_ghost, links = len(members) + len(division.hubs), len(members.hubs)
    masks = np.concatenate([*(some.masks for some in arcs), np.full((links, len(division.sets)), 0xFFFF, np.uint16)])
    weight = np.concatenate([*(some.weight for some in arcs), np.zeros(links)]) if division.weighted else None
    del arcs
    lanes = np.zeros((first_ghost + len(ghosts), len(division.sets)), np.uint16)
    mark(src, masks, lanes)
    lanes = np.ascontiguousarray(lanes[first_ghost:].T)
    indptr = np.append(0, np.cumsum(np.bincount(row, minlength=first_ghost + len(ghosts))))
    order = stable_order(row)
    src, masks = np.pad(src[order], (0, AHEAD)), np.ascontiguousarray(masks.take(order, axis=0).T)
    weight = None if weight is None else weight[order]
    del order, row
    starts = division.starts(ghosts)
    ends = indptr[members.hubs + 1] - 1
    block = EdgeBlock(direction, indptr, src, masks, weight, ends, scramble(ghosts), first_ghost + starts, lanes)
    yield None, block
    yield None, _facts(members, block)
    yield index, members
    for owner in range(division.count):
        theirs = slice(starts[owner], starts[owner + 1])
        yield owner, (ghosts[theirs], np.ascontiguousarray(lanes[:, theirs]))


def _numbered(
    members: PartitionVertices, division: Division, arcs: list[_Arcs]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The numbers of the rows and the sources of the edges and then of the links; and the ghosts' keys."""
    own = len(members)
    columns = [members.keys, division.hubs, *(some.row for some in arcs), *(some.src for some in arcs)]
    known, (_, hubs, *codes) = Vertices.empty().extend([pa.array(keys.view(np.int64)) for keys in columns])
    rows, sources = codes[: len(arcs)], codes[len(arcs) :]
    read = np.zeros(len(known), bool)
    for some in sources:
        read[some] = True
    ghosts = own + 1 + np.flatnonzero(read[own + 1 :])
    ghosts = ghosts[np.argsort(scramble(known.keys[ghosts]))]
    as_row = np.arange(-1, len(known) - 1).astype(np.uint32)
    as_source = as_row.copy()
    as_row[hubs[hubs > own]] = own + np.flatnonzero(hubs > own)
    as_source[ghosts] = own + len(hubs) + np.arange(len(ghosts))
    row = np.concatenate([*(as_row[some] for some in rows), members.hubs.astype(np.uint32)])
    links = (own + np.flatnonzero(hubs <= own)).astype(np.uint32)
    return row, np.concatenate([*(as_source[some] for some in sources), links]), known.keys[ghosts]


def _facts(members: PartitionVertices, block: EdgeBlock) -> BlockStatistics:
    sets, links = len(block.masks), len(block.links)
    held, weight, extremes = np.zeros(sets), np.zeros(sets), (np.inf, 0.0)
    if block.weight is not None:
        held = np.array([np.count_nonzero(mask) - links for mask in block.masks])
        magnitudes = np.abs(block.weight)
        weight = np.array([magnitudes.sum(where=mask != 0) for mask in block.masks])
        extremes = block.weight.min(where=block.weight > 0, initial=np.inf), block.weight.max(initial=0)
    sizes, sent = (
        np.array([count_lanes(present) for present in members.present]),
        count_lanes(block.ghost_lanes.ravel()),
    )
    return BlockStatistics(len(members), block.masks.shape[1] - links, int(sent.sum()), sizes, held, weight, extremes)


def _routed(_: int, blocks: Iterator[Any]) -> Iterator[PartitionVertices]:
    arrived = list(blocks)
    [members] = (block for block in arrived if isinstance(block, PartitionVertices))
    hashes, requests = scramble(members.keys), (block for block in arrived if block is not members)
    routes = (Route(hashes.searchsorted(scramble(keys)).astype(np.uint32), lanes) for keys, lanes in requests)
    yield replace(members, routes=tuple(routes))
