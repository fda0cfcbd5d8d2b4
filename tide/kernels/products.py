"""The product of one weighted graph with a vector, straight from its list of events.

Events come in runs of one age: run r is the rows `starts[r]..starts[r + 1]`, and has `chances[r]`. An event whose
`until` is before `time` has been deleted. Code 0 is the missing end of an event that only adds a vertex.
"""

import numpy as np

from tide.kernels.compiling import kernel


@kernel
def add_product(
    senders: np.ndarray,
    receivers: np.ndarray,
    weight: np.ndarray | None,
    until: np.ndarray | None,
    time: int,
    starts: np.ndarray,
    chances: np.ndarray,
    loops: bool,
    vector: np.ndarray | None,
    out: np.ndarray,
) -> None:
    """Add to `out` what each vertex receives of the `vector`, or of ones. Self-loops count only with `loops`."""
    for run in range(len(chances)):
        chance = chances[run]
        for i in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            if (until is not None and until[i] < time) or (not loops and senders[i] == receivers[i]):
                continue
            sent = chance * (senders[i] != 0) if vector is None else chance * vector[senders[i]]
            out[receivers[i]] += sent if weight is None else sent * weight[i]


@kernel
def add_variances(
    src: np.ndarray,
    dst: np.ndarray,
    weight: np.ndarray | None,
    until: np.ndarray | None,
    time: int,
    starts: np.ndarray,
    chances: np.ndarray,
    directed: bool,
    out: np.ndarray,
) -> None:
    """Add to each vertex the variances of the edges that a walk from it can take twice in a row."""
    for run in range(len(chances)):
        spread = chances[run] * (1 - chances[run])
        for i in range(np.uint64(starts[run]), np.uint64(starts[run + 1])):
            if (src[i] == dst[i] or not directed) and dst[i] != 0 and (until is None or until[i] >= time):
                variance = spread if weight is None else spread * weight[i] * weight[i]
                out[src[i]] += variance
                out[dst[i]] += variance * (src[i] != dst[i])


@kernel
def mark_ends(
    src: np.ndarray, dst: np.ndarray, until: np.ndarray | None, time: int, start: int, stop: int, present: np.ndarray
) -> int:
    """Flag both ends of the events in some rows, and return how many of those are edges."""
    edges = 0
    for i in range(np.uint64(start), np.uint64(stop)):
        if until is None or until[i] >= time:
            present[src[i]] = present[dst[i]] = True
            edges += dst[i] != 0
    return edges
