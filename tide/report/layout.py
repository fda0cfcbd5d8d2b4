"""Communities and positions for a picture of a few hundred vertices. Both depend only on the ties.

Dense NumPy does these in milliseconds, where importing a graph library would cost a run more than its whole report.
Nor is BLAS used, whose threads take longer to start than this takes to run.
"""

from collections.abc import Sequence

import numpy as np

from tide.report.records import Tie

_STEPS, _NUDGES = 120, 30
_APART = 2.2  # how much longer a tie between communities is than one inside


def closeness(size: int, ties: Sequence[Tie]) -> np.ndarray:
    """A symmetric matrix of the ties. Roots keep one very heavy tie from deciding everything."""
    matrix = np.zeros((size, size))
    for i, j, weight in ties:
        matrix[i, j] += weight
    return np.sqrt(matrix + matrix.T)


def communities_of(matrix: np.ndarray) -> np.ndarray:
    """Each vertex's community, numbered from the largest, by greedy merging for modularity (Clauset, Newman, Moore)."""
    shares, groups = matrix / (matrix.sum() or 1), np.arange(len(matrix))
    for _ in range(len(matrix) - 1):
        totals = shares.sum(axis=1)
        gains = np.triu(shares - np.outer(totals, totals), 1)
        kept, merged = np.unravel_index(gains.argmax(), gains.shape)
        if gains[kept, merged] <= 1e-12:
            break
        shares[kept] += shares[merged]
        shares[:, kept] += shares[:, merged]
        shares[merged], shares[:, merged] = 0, 0
        groups[groups == merged] = kept
    by_size = np.argsort(-np.bincount(groups), kind="stable")
    return np.argsort(by_size)[groups]


def positions(matrix: np.ndarray, groups: np.ndarray, radii: np.ndarray, width: float, height: float) -> np.ndarray:
    """`[vertices, 2]` centres in a box, by stress majorisation: distances on the page follow those along the ties."""
    wanted = _distances(matrix, groups)
    weights = np.divide(1, wanted**2, out=np.zeros_like(wanted), where=wanted > 0)
    points = _classical_scaling(wanted)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    for _ in range(_STEPS):  # each moves most of the way to where the others would have it
        gaps = points[:, None] - points
        points = points + 0.9 * (weights * (wanted / np.maximum(np.abs(gaps), 1e-9) - 1) * gaps).sum(axis=1)
    points = points * np.exp(-0.5j * np.angle(np.sum((points - points.mean()) ** 2)))  # the long way across
    edge = radii.max() + 4
    points = _stretched(points.real, edge, width - edge) + 1j * _stretched(points.imag, edge, height - edge)
    for _ in range(_NUDGES):  # until no two dots overlap
        gaps = points[:, None] - points
        overlap = (radii[:, None] + radii + 6 - np.abs(gaps)).clip(0)
        points = points + 0.5 * (gaps / np.maximum(np.abs(gaps), 1e-9) * overlap).sum(axis=1)
        points = points.real.clip(edge, width - edge) + 1j * points.imag.clip(edge, height - edge)
    return np.column_stack([points.real, points.imag])


def _distances(matrix: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Along the ties. Vertices that no path joins are a little further apart than any that one does."""
    same = groups[:, None] == groups
    found = np.where(matrix > 0, np.where(same, 1.0, _APART), np.inf)
    np.fill_diagonal(found, 0)
    for middle in range(len(found)):
        np.minimum(found, found[:, middle, None] + found[middle], out=found)
    joined = np.isfinite(found)
    return np.where(joined, found, 1 + 0.8 * found[joined].max()) + np.where(same, 0, _APART)


def _classical_scaling(distances: np.ndarray) -> np.ndarray:
    """Starting points as complex numbers, shaken a little so that vertices with the same ties do not coincide."""
    squares = distances**2
    centred = squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares - squares.mean()
    shake, axes = np.exp(2.4j * np.arange(len(centred))), []
    for axis in (shake.real, shake.imag):
        for _ in range(_NUDGES):  # the power method, for the two main axes
            axis = (centred * axis).sum(axis=1)
            size = np.sqrt((axis**2).sum())
            axis = axis / max(size, 1e-9)
        centred = centred - size * np.outer(axis, axis)
        axes.append(axis * np.sqrt(size / 2))
    return axes[0] + 1j * axes[1] + 0.3 * shake


def _stretched(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Halfway to evenly spaced, in the same order, so that a few outliers do not crowd the rest together."""
    span = np.ptp(values)
    if span < 1e-6:
        return np.full(len(values), (low + high) / 2)
    evenly = np.argsort(np.argsort(values)) / (len(values) - 1)
    return low + (high - low) * ((values - values.min()) / span + evenly) / 2
