"""The graph among the top vertices, on a ring: no two names can overlap there, however the edges lie."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_MOST_ARCS = 150


@dataclass(frozen=True)
class Node:
    """`angle` is in degrees, clockwise from the right."""

    vertex: str
    rank: int
    x: float
    y: float
    size: float
    angle: float


@dataclass(frozen=True)
class Arc:
    """`strength` runs up to 1, for the pair with the most edges."""

    src: str
    dst: str
    edges: float
    path: str
    strength: float


@dataclass(frozen=True)
class Drawing:
    """The faintest pairs are left out of a crowded one."""

    nodes: list[Node]
    arcs: list[Arc]
    pairs: int
    radius: float


def draw(vertices: Sequence[str], ties: Sequence[tuple[int, int, float]]) -> Drawing:
    """`vertices` are in rank order, and ties refer to their places."""
    radius, first = min(200, 70 + 8 * len(vertices)), -0.5 if len(vertices) < 4 else -0.25
    turns = {place: i / len(vertices) + first for i, place in enumerate(_around(len(vertices), ties))}
    points = {place: cmath.rect(radius, math.tau * turn) for place, turn in turns.items()}
    sizes = [4 + 11 / math.sqrt(place + 1) for place in range(len(vertices))]
    nodes = [Node(vertices[i], i + 1, at.real, at.imag, sizes[i], 360 * turns[i]) for i, at in points.items()]
    arcs, strongest = [], sorted(ties, key=lambda tie: tie[2])[-_MOST_ARCS:]
    for i, j, edges in strongest:
        start, end = points[i], points[j]
        # Bend towards the centre, and to one side, so that the two directions of a pair do not hide each other.
        bend = (start + end) * 0.35 * (1 - abs(end - start) / (2 * radius)) + (end - start) * 0.06j
        end += (bend - end) / abs(bend - end) * (sizes[j] + 2)
        path = f"M{start.real:.0f} {start.imag:.0f}Q{bend.real:.0f} {bend.imag:.0f} {end.real:.1f} {end.imag:.1f}"
        arcs.append(Arc(vertices[i], vertices[j], edges, path, math.sqrt(edges / strongest[-1][2])))
    return Drawing(nodes, arcs, len(ties), radius)


def _around(count: int, ties: Sequence[tuple[int, int, float]]) -> list[int]:
    """An order that puts close pairs side by side: the next is whoever is most tied to the last few."""
    closeness = np.zeros((count, count))
    for i, j, edges in ties:
        closeness[[i, j], [j, i]] += edges
    order: list[int] = []
    pull = np.zeros(count)
    while len(order) < count:
        order.append(max((place for place in range(count) if place not in order), key=pull.__getitem__))
        pull = pull / 2 + closeness[order[-1]]
    return order
