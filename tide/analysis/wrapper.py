"""Algorithms that run another."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from tide.analysis.algorithm import Algorithm, ConsensusAlgorithm, FrameAlgorithm
from tide.analysis.requirements import require
from tide.errors import InputError
from tide.graph.aggregate import Aggregate
from tide.graph.views import View


@dataclass(frozen=True)
class Wrapper(Algorithm):
    """It is about the top `k` of the algorithm `of`."""

    reads_log = True  # as the other may

    of: Any = None
    k: int = 10

    def bind(self, view: View) -> Algorithm:
        require(isinstance(self.of, Algorithm), self, "of", "an algorithm, such as katz")
        require(isinstance(self.k, Integral) and self.k > 0, self, "k", "a positive whole number")
        inner = self.of.bind(view)
        if isinstance(inner, ConsensusAlgorithm) or (
            isinstance(inner, FrameAlgorithm) and inner.takes_frame(view.sampling) and not inner.has_samples
        ):
            raise self.unsuited()
        return replace(self, of=inner)

    def prepare(self, aggregate: Aggregate) -> None:
        self.of.prepare(aggregate)

    def unsuited(self) -> InputError:
        return InputError(
            f"{self.name} needs a score for each vertex in each sample, which {self.of.name} does not give."
        )

    @property
    def warm_key(self) -> Hashable:
        return self.name, getattr(self.of, "warm_key", None)
