"""The product of one weighted graph with a vector, straight from its list of events."""

import numpy as np

from tide.kernels.compiling import kernel


@kernel
def add_product(
    src: np.ndarray, dst: np.ndarray, weight: np.ndarray, directed: bool, vector: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` what each vertex receives of the `vector`. An undirected self-loop counts once."""
    for i in range(len(weight)):
        out[dst[i]] += weight[i] * vector[src[i]]
        if not directed and src[i] != dst[i]:
            out[src[i]] += weight[i] * vector[dst[i]]
