"""Union-find over pairs of integers that are spread across partitions, in a logarithmic number of supersteps.

Each number belongs to the partition of its hash, and a link goes to the partitions of both its ends. In a superstep a
partition solves the links that it has, and replaces them with links to the least number of each set. That hooks and
shortcuts at once, so the distance that a link spans about doubles. Only one member from each partition is linked to
the least number itself, and the others to that member, so a giant set makes no partition large (Park, Myaeng and
Kang's partition-aware connected components).
"""

from collections.abc import Iterator
from functools import partial
from itertools import count as counting

import numpy as np

from tide.engines import Parts
from tide.kernels.components import join_pairs
from tide.partitioned.division import owners
from tide.partitioned.layout import groups


def least_of_sets(pairs: Parts[np.ndarray], description: str) -> Parts[np.ndarray]:
    """Join the two numbers in each column of some `[2, n]` int64 arrays.

    Each partition of the result has one such array: in its first row the numbers that `owners` gives it, in order, and
    in its second the least of each one's set. A number that is in no pair is left out.
    """
    count, steps = pairs.count, counting(1)
    links = pairs.flat_map(lambda some: _relinked(*_solved(some), count)).exchange(count)
    while True:
        stepped = links.map_parts(partial(_superstep, count))
        home, sent = stepped.post(_verdict, f"{description}, merging step {next(steps)}")
        if all(home.notes):
            return _arrays(home)
        links = _arrays(sent)


def _verdict(block: np.ndarray | bool) -> bool | None:
    return block if isinstance(block, bool) else None


def _arrays(blocks: Parts[np.ndarray | bool]) -> Parts[np.ndarray]:
    return blocks.flat_map(lambda block: [] if isinstance(block, bool) else [block])


def _superstep(count: int, index: int, arrived: Iterator[np.ndarray]) -> Iterator[tuple[int | None, np.ndarray | bool]]:
    """Keep a partition's own numbers with their least, and whether it is done; and send its new links.

    It is done if each link to another partition has the least of its set at one end. Once that holds at both ends of
    every such link, all the partitions agree on the least.
    """
    links = np.hstack([np.empty((2, 0), np.int64), *arrived])
    numbers, least = _solved(links)
    foreign = (owners(links.ravel().view(np.uint64), count) != index).reshape(2, -1).any(axis=0)
    lower = links.min(axis=0)[foreign]
    yield None, bool((least[numbers.searchsorted(lower)] == lower).all())
    yield None, np.array([numbers, least])[:, owners(numbers.view(np.uint64), count) == index]
    yield from _relinked(numbers, least, count)


def _solved(links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct numbers in order, and for each the least that these links connect it to."""
    numbers, ends = np.unique(links.ravel(), return_inverse=True)
    return numbers, numbers[join_pairs(ends.reshape(2, -1), len(numbers))]


def _relinked(numbers: np.ndarray, least: np.ndarray, count: int) -> Iterator[tuple[int, np.ndarray]]:
    """Links that connect the same sets, each addressed to the partitions of its ends."""
    upward = []
    for target, own in enumerate(groups(owners(numbers.view(np.uint64), count), count)):
        members = numbers[own]
        roots, firsts, sets = np.unique(least[own], return_index=True, return_inverse=True)
        within, across = np.array([members, members[firsts][sets]]), np.array([members[firsts], roots])
        upward.append(across[:, across[0] != across[1]])
        yield target, np.hstack([within[:, within[0] != within[1]], upward[-1]])
    links = np.hstack(upward)
    for target, own in enumerate(groups(owners(links[1].view(np.uint64), count), count)):
        yield target, links[:, own]
