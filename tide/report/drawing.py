"""A network picture: dots sized by score and coloured by community, and as many names as fit without overlapping."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tide.report.layout import closeness, communities_of, positions
from tide.report.records import Tie

# Communities after these, and vertices with no tie, are grey.
PALETTE = ("#2f74d0", "#e8890c", "#1fa37a", "#d9579b", "#9558cf", "#19a7c4", "#d6493a", "#8a9a1b", "#a5703f")
GREY = "#9aa3b2"
FONT = 15
_WIDTH, _HEIGHT = 1120, 630  # a slide's proportions
_MOST_NAMES, _ALWAYS_NAMED, _LONGEST_NAME = 36, 12, 22
_SMALL = 7  # the radius of a dot that a name may cover
# Where a name is tried, in order. The last is on its own dot.
_AROUND = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (0.8, -0.8), (-0.8, -0.8), (0.8, 0.8), (-0.8, 0.8), (0, 0)])


@dataclass(frozen=True)
class Node:
    """Its `name` is centred at `name_at`, and is left out if that is None."""

    vertex: str
    x: float
    y: float
    radius: float
    community: int
    color: str
    name: str
    name_at: tuple[float, float] | None


@dataclass(frozen=True)
class Arc:
    """`strength` runs up to 1, for the heaviest tie."""

    src: Node
    dst: Node
    interactions: float
    strength: float

    @property
    def color(self) -> str:
        return self.dst.color if self.src.community == self.dst.community else GREY


@dataclass(frozen=True)
class Drawing:
    nodes: list[Node]
    arcs: list[Arc]
    width: int
    height: int


def draw(
    vertices: Sequence[str], ties: Sequence[Tie], scores: Mapping[str, float], labels: Mapping[str, str]
) -> Drawing:
    """The first `vertices` are named first. One that has no positive score is a small dot."""
    scale = min(1, 0.3 + len(vertices) / 60)
    width, height = round(_WIDTH * scale), round(_HEIGHT * scale)
    if not vertices:
        return Drawing([], [], width, height)
    matrix = closeness(len(vertices), ties)
    groups = communities_of(matrix)
    sizes = np.array([max(0, scores.get(vertex, 0)) for vertex in vertices], float)
    radii = (4.5 + 19 * np.sqrt(sizes / (sizes.max() or 1))) * min(1, math.sqrt(150 / len(vertices)))
    points = positions(matrix, groups, radii, width, height).round(1)
    names = [_short(labels[vertex]) for vertex in vertices]
    spots, nodes = _name_spots(names[:_MOST_NAMES], points, radii, width, height), []
    for i, (vertex, (x, y)) in enumerate(zip(vertices, points.tolist(), strict=True)):
        group = int(groups[i])
        color = PALETTE[group] if group < len(PALETTE) and matrix[i].any() else GREY
        nodes.append(Node(vertex, x, y, round(float(radii[i]), 1), group, color, names[i], spots.get(i)))
    heaviest = max((weight for _, _, weight in ties), default=1)
    arcs = [Arc(nodes[i], nodes[j], weight, math.sqrt(weight / heaviest)) for i, j, weight in ties]
    return Drawing(nodes, arcs, width, height)


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_NAME else f"{label[: _LONGEST_NAME - 8]}…{label[-7:]}"


def _name_spots(
    names: Sequence[str], points: np.ndarray, radii: np.ndarray, width: int, height: int
) -> dict[int, tuple[float, float]]:
    """The centre of each name that fits. A name covers no other, nor a large dot, whose name it would seem to be.
    It is on its own dot if it fits there, and so are the first few if there is no room beside them."""
    spots: dict[int, tuple[float, float]] = {}
    centres, halves = np.empty((0, 2)), np.empty((0, 2))
    for i, name in enumerate(names):
        letters = sum(1 if ord(letter) > 0x2E7F or letter in "MW@mw" else 0.7 for letter in name)
        half = FONT * np.array([letters / 2 + 0.1, 0.62])
        tried = (points[i] + _AROUND * (radii[i] + 1 + half)).clip(half, [width, height] - half)
        covered = (np.abs(tried[:, None] - points) < half + 0.9 * radii[:, None]).all(axis=2)
        covered[:, i] = False
        costs = covered @ np.where(radii > _SMALL, 100, 1).astype(float)
        costs[-1] = -1 if half[0] <= radii[i] + 2 else 99 if i < _ALWAYS_NAMED else 100
        costs[(np.abs(tried[:, None] - centres) < half + halves).all(axis=2).any(axis=1)] = 100
        if costs.min() < 100:
            x, y = spots[i] = tuple(tried[costs.argmin()].round(1).tolist())
            centres, halves = np.vstack([centres, [x, y]]), np.vstack([halves, half])
    return spots
