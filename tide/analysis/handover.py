"""What a run gives, under either plan, and what it hands on to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.analysis.warm import Warm
from tide.engines import Parts
from tide.results.blocks import Measure, Ranked, Rankings, ranked_in

Sink = Callable[[Ranked], Ranked | None]


@dataclass(frozen=True, eq=False)
class Start:
    """The algorithm as it was run, and `blocks` among which are its `Warm` states.

    Set i is in partition `i % blocks.count` if they are `routed`. If `divided`, each vertex is in its own block.
    """

    algorithm: Algorithm
    blocks: Parts[Any]
    routed: bool = False
    divided: bool = False


@dataclass(frozen=True, eq=False)
class Heading:
    """What the driver hears of a table."""

    name: str
    schema: pa.Schema


@dataclass(frozen=True, eq=False)
class Run:
    """One algorithm's `blocks` with its `Ranked` tables, the small blocks of its run, and its warm states."""

    blocks: Parts[Any]
    notes: list[Any]
    start: Start


def sunk(blocks: Iterable[Any], sink: Sink | None) -> Iterator[Any]:
    """The blocks, with what the sink gives in place of each table."""
    for block in blocks:
        if sink and isinstance(block, Ranked | Rankings):
            yield from filter(None, map(sink, ranked_in(block)))
        else:
            yield block


def small(block: Any) -> Any:
    """What the driver needs to know of a block, if anything."""
    if isinstance(block, Ranked | Rankings):
        return Heading(block.name, block.table.schema)
    return block if isinstance(block, Measure) else None


def is_warm(names: Container[str], block: Any) -> bool:
    return isinstance(block, Warm) and block.name in names


def joined(states: Iterable[Warm]) -> dict[tuple[str, int], Warm]:
    """One state for each algorithm and set, from states of different vertices."""
    found = defaultdict(list)
    for state in states:
        found[state.name, state.index].append(state)
    return {name: parts[0] if len(parts) == 1 else _join(parts) for name, parts in found.items()}


def _join(parts: list[Warm]) -> Warm:
    alike = len({part.state.dtype for part in parts}) == 1
    states = [part.state if alike else part.take(np.arange(len(part.keys))) for part in parts]
    return Warm(parts[0].name, parts[0].index, np.concatenate([part.keys for part in parts]), np.concatenate(states))
