"""Components by block.

Vertices first pass on the least label that they have heard, which settles most graphs in a few supersteps but needs
one for each hop of a chain. If that has not settled, the labels that still meet at an edge are merged by a distributed
union-find, whose supersteps grow only with the logarithm of a chain's length.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import SHARES, Outcome
from tide.analysis.results import Ranked
from tide.engines import Parts
from tide.graph.bulk import EXACT_IN_FLOAT32, BulkSet
from tide.graph.weighted import WeightedGraph
from tide.kernels.blocks import expand
from tide.kernels.components import list_borders
from tide.kernels.lanes import LANES, rows, unpack
from tide.kernels.sweep import Vertex
from tide.partitioned.block import PartitionVertices, squeezed
from tide.partitioned.division import matches, owners
from tide.partitioned.layout import groups
from tide.partitioned.protocol import PartitionedOutcome
from tide.partitioned.sets import PartitionedSets
from tide.partitioned.sorting import Order, merged
from tide.partitioned.unions import least_of_sets
from tide.programs.program import Program
from tide.programs.starting import iterate

_PASSING_STEPS = 8  # supersteps in which labels are passed on, before the rest are merged
_Answer = tuple[int, np.ndarray, pa.Array]  # the first place of a range, some places in it, and their ids


class _Least(Program):
    """Labels are places in the order of the ids."""

    combine, in_place = "min", True

    def values(self, bulk: BulkSet | WeightedGraph) -> np.ndarray:
        return bulk.aggregate.order

    def initial(self, vertex: Vertex) -> float:
        return vertex.value

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        return min(state, total)


@dataclass(frozen=True, eq=False)
class _IdRange:
    """Consecutive ids from the place `first` on, with the `block` and the `row` of each, and where this range is."""

    partition: int
    first: int
    table: pa.Table


def partitioned_components(sets: PartitionedSets) -> PartitionedOutcome:
    """Who is in the largest component, with the measures, and under an exact model the labels."""
    sets = sets.along("both").unweighted()
    directory = _directory(sets)
    sets = replace(sets, order=_places(directory, sets.layout.members))
    iteration = iterate(sets, _Least(), None, np.float32 if len(sets) <= EXACT_IN_FLOAT32 else np.float64)
    settled = iteration.settle(_PASSING_STEPS)
    passed = iteration.state.map(lambda own, _: own.astype(np.int64)).parts
    labelled = sets.layout.members.beside(passed if settled else _merged_labels(sets, passed))
    counts, sizes, giants = _giants(labelled, len(sets.aggregate.division.sets))

    def outcomes(_: int, given: Iterator[Any]) -> Iterator[list[Outcome[np.ndarray]]]:
        members, places, *answers = given
        labels = None if sampled else _ids(members, places[0], answers)
        inside = (
            (own == giant) & unpack(here) for own, giant, here in zip(places, giants, members.present, strict=True)
        )
        yield [Outcome(flags.astype(np.float32), bounds=SHARES, labels=labels) for flags in inside]

    sampled = sets.aggregate.sampling.sampled
    inputs = labelled if sampled else labelled.beside(_looked_up(labelled, directory))
    return PartitionedOutcome(inputs.map_parts(outcomes), {"count": counts, "giant": sizes})


def _directory(sets: PartitionedSets) -> Parts[_IdRange]:
    """All the ids, in order. Its notes are the first place and the partition of each range."""
    division, order, description = sets.aggregate.division, Order(None), f"ids for {sets.description}"

    def listed(members: PartitionVertices) -> Ranked:
        ids, own = division.edgeless(members.vertices).ids, np.arange(len(members))
        table = pa.table({"vertex": ids, "block": np.full(len(members), members.index), "row": own, "rank": own})
        return Ranked("ids", division.times[0], order.sorted(table))

    def ranges(partition: int, runs: Iterator[Ranked]) -> Iterator[_IdRange]:
        return (_IdRange(partition, run.first_rank - 1, run.table) for run in runs if len(run.table))

    tables = sets.layout.members.map(listed).keep(lambda ranked: order.marks([ranked]), description)
    return merged(tables, tables.notes, order).map_parts(ranges).keep(attrgetter("first", "partition"), description)


def _places(directory: Parts[_IdRange], members: Parts[PartitionVertices]) -> Parts[np.ndarray]:
    count = members.count

    def address(run: _IdRange) -> Iterator[tuple[int, Any]]:
        block, row, rank = (run.table[name].to_numpy() for name in ("block", "row", "rank"))
        return ((target, (row[own], rank[own] - 1)) for target, own in enumerate(groups(block, count)))

    def fill(_: int, given: Iterator[Any]) -> Iterator[np.ndarray]:
        places = np.empty(len(next(given)), np.int64)
        for own, found in given:
            places[own] = found
        yield places

    return members.beside(directory.flat_map(address).exchange(count)).map_parts(fill)


def _codes(labels: np.ndarray, place: int, sets: int) -> np.ndarray:
    """The labels in the set at a place, as numbers that differ between the lanes of all the sets."""
    return labels * (sets * LANES) + (place * LANES + np.arange(LANES))


def _borders(sets: PartitionedSets, labels: Parts[list[np.ndarray]]) -> Parts[np.ndarray]:
    """The `_codes` at the two ends of the edges where they differ.

    A block's own rows have every edge in at least one direction, so the rows that it holds for hubs are left out.
    """
    layout, width = sets.layout, len(sets.aggregate.division.sets)

    def send(_: int, given: Iterator[Any]) -> Iterator[tuple[int, list[np.ndarray]]]:
        members, own = given
        for target, route in enumerate(members.routes):
            yield target, [squeezed(some, route.rows, lanes) for some, lanes in zip(own, route.lanes, strict=True)]

    def compare(_: int, given: Iterator[Any]) -> Iterator[np.ndarray]:
        block, own, *heard = given
        for place, some in enumerate(own):
            known, mask = rows(len(block), np.int64), block.masks[place].copy()
            known[: len(some)], mask[block.links] = some, 0
            for sender, message in enumerate(heard):
                ghosts, lanes = block.ghosts_of(sender, place)
                expand(message[place], lanes, known[ghosts])
            graph = block.indptr[: len(some) + 1], block.src, mask, _codes(known, place, width)
            pairs = np.empty((2, list_borders(*graph, np.empty((2, 0), np.int64))), np.int64)
            list_borders(*graph, pairs)
            yield pairs

    messages = layout.members.beside(labels).map_parts(send).exchange(labels.count)
    return layout.blocks.beside(labels, messages).map_parts(compare)


def _merged_labels(sets: PartitionedSets, labels: Parts[list[np.ndarray]]) -> Parts[list[np.ndarray]]:
    """Replace each label with the least one that edges connect it to."""
    count, width = labels.count, len(sets.aggregate.division.sets)

    def ask(index: int, given: Iterator[list[np.ndarray]]) -> Iterator[tuple[int, tuple[int, np.ndarray]]]:
        wanted = np.concatenate([np.unique(_codes(own, place, width)) for place, own in enumerate(next(given))])
        for target, some in enumerate(groups(owners(wanted.view(np.uint64), count), count)):
            yield target, (index, wanted[some])

    def answer(_: int, given: Iterator[Any]) -> Iterator[tuple[int, np.ndarray]]:
        least = next(given)
        return ((sender, least[:, matches(least[0], wanted)[1]]) for sender, wanted in given)

    def relabel(_: int, given: Iterator[Any]) -> Iterator[list[np.ndarray]]:
        own, *answers = given
        least = np.hstack(answers)
        old, new = least[:, np.argsort(least[0])]
        merged = [_codes(some, place, width) for place, some in enumerate(own)]
        for codes in merged:
            found, places = matches(old, codes.ravel())
            codes.flat[found] = new[places]
            codes //= width * LANES
        yield merged

    least = least_of_sets(_borders(sets, labels), sets.description)
    answers = least.beside(labels.map_parts(ask).exchange(count)).map_parts(answer).exchange(count)
    return labels.beside(answers).map_parts(relabel).keep(None, f"labels of {sets.description}")


def _giants(labelled: Parts[Any], sets: int) -> np.ndarray:
    """For each set and lane: the number of components, and the size and the label of the largest.

    Of equals, the largest is the one with the least label.
    """
    count, lanes = labelled.count, sets * LANES

    def tally(_: int, given: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        members, labels = given
        for place, own in enumerate(labels):
            codes, sizes = np.unique(_codes(own, place, sets)[unpack(members.present[place])], return_counts=True)
            for target, some in enumerate(groups(codes // lanes % count, count)):
                yield target, (codes[some], sizes[some])

    def largest(_: int, given: Iterator[Any]) -> Iterator[np.ndarray]:
        codes, sizes = map(np.concatenate, zip(*given, strict=True))
        codes, where = np.unique(codes, return_inverse=True)
        best = _best(codes % lanes, np.bincount(where, sizes).astype(np.int64), codes // lanes, lanes)
        yield np.vstack([np.bincount(codes % lanes, minlength=lanes), best])

    counts, sizes, labels = np.hstack(labelled.map_parts(tally).exchange(count).map_parts(largest).collect())
    best = _best(np.tile(np.arange(lanes), count), sizes, labels, lanes)
    return np.vstack([counts.reshape(count, lanes).sum(axis=0), best]).reshape(3, sets, LANES)


def _best(lane: np.ndarray, sizes: np.ndarray, labels: np.ndarray, lanes: int) -> np.ndarray:
    most, least = np.zeros(lanes, np.int64), np.full(lanes, np.iinfo(np.int64).max)
    np.maximum.at(most, lane, sizes)
    tied = sizes == most[lane]
    np.minimum.at(least, lane[tied], labels[tied])
    return np.array([most, least])


def _looked_up(labelled: Parts[Any], directory: Parts[_IdRange]) -> Parts[_Answer]:
    """Ask the directory for the ids of each block's labels."""
    count, runs = labelled.count, sorted(directory.notes)
    firsts = np.array([first for first, _ in runs], np.int64)

    def ask(_: int, given: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        members, [labels] = given
        wanted = np.unique(labels[unpack(members.present[0])])
        for (first, partition), some in zip(runs, np.split(wanted, wanted.searchsorted(firsts[1:])), strict=False):
            yield partition, (members.index, first, some)

    def answer(_: int, given: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        ids = {}
        for block in given:
            if isinstance(block, _IdRange):
                ids[block.first] = block.table["vertex"].combine_chunks()
            else:
                sender, first, wanted = block
                yield sender, (first, wanted, ids[first].take(wanted - first))

    return directory.beside(labelled.map_parts(ask).exchange(count)).map_parts(answer).exchange(count)


def _ids(members: PartitionVertices, labels: np.ndarray, answers: list[_Answer]) -> pa.DictionaryArray:
    """A block's labels as ids, from what the directory answered."""
    _, known, ids = zip(*sorted(answers or [(0, labels[:0, 0], members.vertices.ids[:0])]), strict=True)
    places = np.concatenate(known).searchsorted(labels.ravel())
    return pa.DictionaryArray.from_arrays(places, pa.concat_arrays(ids), safe=False)
