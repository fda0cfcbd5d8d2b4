"""Brandes' accumulation of shortest paths in one graph. NetworKit's draws its pivots from a generator that all
threads share, so that no seed repeats it, and gives no spread."""

from typing import Any

import numpy as np

from tide.kernels.compiling import kernel


@kernel
def add_dependencies(
    indptr: np.ndarray, ends: np.ndarray, pivots: np.ndarray, totals: np.ndarray, squares: np.ndarray
) -> None:
    """For each pivot, add to each vertex its share of the shortest paths from there to others, and the square."""
    size = len(totals)
    depth, queue = np.full(size, -1, np.int32), np.empty(size, np.uint32)
    paths, onward = np.zeros(size), np.zeros(size)
    for pivot in pivots:
        queue[0], depth[pivot], paths[pivot] = pivot, 0, 1.0
        head, count = 0, 1
        while head < count:
            v = queue[head]
            head += 1
            for w in ends[indptr[v] : indptr[v + 1]]:
                if depth[w] < 0:
                    depth[w], paths[w], queue[count] = depth[v] + 1, 0.0, w
                    count += 1
                if depth[w] == depth[v] + 1:
                    paths[w] += paths[v]
        for v in queue[count - 1 : 0 : -1]:
            share: Any = 0.0
            for w in ends[indptr[v] : indptr[v + 1]]:
                if depth[w] == depth[v] + 1:
                    share += onward[w]
            share *= paths[v]
            onward[v] = (1 + share) / paths[v]
            totals[v] += share
            squares[v] += share * share
        for v in queue[:count]:
            depth[v] = -1
