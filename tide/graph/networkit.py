"""Handing graphs to NetworKit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np


def networkit_graph(size: int, src: np.ndarray, dst: np.ndarray, weight: np.ndarray | None, directed: bool) -> Any:
    import networkit

    graph = networkit.Graph(size, weighted=weight is not None, directed=directed)
    if len(src):
        ends = src.astype(np.uint64), dst.astype(np.uint64)
        graph.addEdges(ends if weight is None else (weight.astype(np.float64), ends))
    return graph


@contextmanager
def networkit_threads(count: int) -> Iterator[None]:
    """Limit the OpenMP threads that NetworKit starts from the calling thread."""
    import networkit

    before = networkit.getMaxNumberOfThreads()
    networkit.setNumberOfThreads(count)
    try:
        yield
    finally:
        networkit.setNumberOfThreads(before)
