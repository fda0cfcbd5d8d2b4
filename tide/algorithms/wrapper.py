"""Algorithms that run another."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from tide.analysis.algorithm import Algorithm, require
from tide.analysis.scores import Scores
from tide.errors import InputError
from tide.graph.views import View


@dataclass(frozen=True)
class Wrapper(Algorithm):
    """It is about the top `k` of the algorithm `of`."""

    of: Any = None
    k: int = 10

    def bind(self, view: View) -> Algorithm:
        require(isinstance(self.of, Algorithm), self, "of", "an algorithm, such as katz")
        require(isinstance(self.k, Integral) and self.k > 0, self, "k", "a positive whole number")
        inner = self.of.bind(view)
        if inner.needs_whole(view) or type(inner).conclude is not Algorithm.conclude:
            raise self.unsuited()
        return replace(self, of=inner)

    def unsuited(self) -> InputError:
        return InputError(
            f"{self.name} needs a score for each vertex in each sample, which {self.of.name} does not give."
        )

    @property
    def lineage(self) -> Hashable:
        return self.name, getattr(self.of, "lineage", None)


def view_and_algorithm(graph: View | Scores, algorithm: Any) -> tuple[View, Algorithm]:
    """From a graph and an algorithm in any form that `analyze` takes, or from the scores of one."""
    from tide.algorithms.catalog import resolve

    if isinstance(graph, Scores) != (algorithm is None):
        raise InputError("Give either a graph and an algorithm, as in (graph, tide.katz), or an algorithm's scores.")
    return (graph.view, graph.algorithm) if isinstance(graph, Scores) else (graph, resolve([algorithm])[0])
