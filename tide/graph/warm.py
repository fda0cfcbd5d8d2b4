"""The state that one batch hands to the next."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

import numpy as np

from tide.engines import Parts
from tide.graph.aggregate import Aggregate
from tide.kernels.lanes import LANES, rows
from tide.kernels.warming import narrow, take_rows, widen

_LARGE = 1 << 18  # vertices


@dataclass(frozen=True, eq=False)
class WarmState:
    """An algorithm's `[vertices, 16]` state in one bulk set, with a row for each vertex key. That of a
    `WeightedGraph` has one lane.

    A batch changes scores by far more than 1%, so a large float32 state is kept as its upper halves (uint16).
    """

    name: str
    index: int
    keys: np.ndarray
    state: np.ndarray

    @classmethod
    def of(cls, name: str, index: int, keys: np.ndarray, state: np.ndarray) -> WarmState:
        if state.dtype != np.float32 or len(state) < _LARGE or state.shape[1] == 1:
            return cls(name, index, keys, state)
        halves = rows(len(state), np.uint16)
        narrow(state.view(np.uint32).ravel(), halves.ravel())
        return cls(name, index, keys, halves)

    def take(self, positions: np.ndarray) -> np.ndarray:
        """A new state of the rows at `positions`, with zeros where a position is -1."""
        if self.state.shape[1] == 1:
            return np.append(self.state, self.state.dtype.type(0)).take(positions)[:, None]
        if self.state.dtype == np.uint16:
            state = rows(len(positions))
            widen(self.state, positions, state.view(np.uint32))
            return state
        state = rows(len(positions), self.state.dtype)
        take_rows(np.ascontiguousarray(self.state), positions, state)
        return state

    def aligned(self, aggregate: Aggregate, lanes: int = LANES) -> np.ndarray:
        """A new state with a row for each vertex of another graph."""

        def match() -> tuple[np.ndarray, np.ndarray]:
            before = np.full(len(aggregate) + 1, -1)
            before[aggregate.numbers[aggregate.log.vertices.find_keys(self.keys)]] = np.arange(len(self.keys))
            return before[:-1], self.keys  # held, so that its id is not reused

        state = self.take(aggregate.memo(("warm rows", id(self.keys)), match)[0])
        return state if state.shape[1] == lanes else np.repeat(state[:, :1], lanes, axis=1)


WarmStates = dict[tuple[str, int], WarmState]  # by algorithm and set


@dataclass(frozen=True, eq=False)
class WarmStart:
    """Where the warm states of the algorithm `name` are: among `states`, which other algorithms may share.

    If they are `routed`, set i is in partition `i % states.count`. If `divided`, each vertex is in its own block's.
    """

    name: str
    states: Parts[WarmState]
    routed: bool = False
    divided: bool = False


def joined_states(states: Iterable[WarmState]) -> WarmStates:
    """One state for each algorithm and set, from states of different vertices."""
    found = defaultdict(list)
    for state in states:
        found[state.name, state.index].append(state)
    return {name: parts[0] if len(parts) == 1 else _join(parts) for name, parts in found.items()}


def _join(parts: list[WarmState]) -> WarmState:
    alike = len({part.state.dtype for part in parts}) == 1
    states = [part.state if alike else part.take(np.arange(len(part.keys))) for part in parts]
    return WarmState(
        parts[0].name, parts[0].index, np.concatenate([part.keys for part in parts]), np.concatenate(states)
    )


def states_of(names: Container[str], states: Parts[WarmState]) -> Parts[WarmState]:
    """The states of just some algorithms."""
    return states.filter(lambda state: state.name in names)
