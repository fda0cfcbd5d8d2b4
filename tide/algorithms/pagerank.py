"""PageRank, iterated in place from the last batch's scores.

The scores are `x = jump + damping * (what the sources pass on)`, scaled to sum to 1. Any jump gives the same result,
since sinks spread their rank just as jumps do. So the jump is free to speed things up: while it follows the rank that
leaves the graph, the slowest part of the error, which is in the total, cancels.
"""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from tide.analysis.algorithm import SHARES, Algorithm, LaneAlgorithm, Outcome
from tide.analysis.lanes import Lanes, Values
from tide.analysis.requirements import refuse_extreme_weights, refuse_negative_weights, require
from tide.analysis.sources import as_sources
from tide.analysis.terms import Explainable, RandomWalk, Terms
from tide.api.scores import Scores, run_one
from tide.errors import ConvergenceError, InputError
from tide.graph.views import View
from tide.kernels.sweep import Vertex
from tide.programs.algorithm import ProgramAlgorithm
from tide.programs.iteration import Iteration
from tide.programs.starting import iterate

_FOLLOWING = range(2, 10)  # the steps after which the jump follows; later, what is slow is local


def pagerank(
    graph: View, *, damping: float = 0.85, sources: Any = None, weight: bool = True, tol: float = 1e-4
) -> Scores:
    """The share of its time that a random walk spends at each vertex. It sums to 1 in each sample.

    The walk follows an edge with probability `damping`, and otherwise, or from a sink, jumps to any vertex. With
    `sources` it jumps only to those, which is personalised PageRank; a sample that has none of them scores 0.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b"], "dst": ["b", "a"], "time": [1, 1]})
    >>> tide.pagerank(events.graph(every=1)).to_pandas()["mean"].round(3).tolist()
    [0.5, 0.5]
    """
    if sources is not None and not (sources := as_sources(sources)):
        raise InputError("pagerank.sources names no vertex.")
    return run_one(graph, PageRank(damping=damping, sources=sources or (), weight=weight, tol=tol))


class PageRank(ProgramAlgorithm, Explainable):
    name = "pagerank"
    in_place = warm = settles_at_once = True

    damping: float = 0.85
    sources: tuple[str, ...] = ()
    weight: bool = True

    def initial(self, vertex: Vertex) -> float:
        return 1 / vertex.count

    def message(self, state: float, vertex: Vertex) -> float:
        return self.damping * state / vertex.out_degree if vertex.out_degree > 0 else state - state

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        new = vertex.pooled / vertex.count + total
        if vertex.loops > 0:  # solving for what a vertex passes to itself spares a step for each time round
            return state + (new - state) * vertex.out_degree / (vertex.out_degree - self.damping * vertex.loops)
        return new

    def pool(self, state: float, vertex: Vertex) -> float:
        return state - self.damping * state if vertex.out_degree > 0 else state

    @property
    def contraction(self) -> float:
        return max(self.damping, 0.1)

    def bind(self, view: View) -> Algorithm:
        if self.sources and type(self) is PageRank:
            return PersonalPageRank(**vars(self)).bind(view)
        super().bind(view)
        require(isinstance(self.damping, Real) and 0 <= self.damping < 1, self, "damping", "from 0 to below 1")
        if self.weight:
            refuse_negative_weights(self, view)
        return replace(self, damping=float(self.damping))

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        bulk = bulk if self.weight else bulk.unweighted()
        least, most = bulk.weight_range
        refuse_extreme_weights(least, most)  # a rank is divided by its vertex's weight, so a single one can overflow
        bulk = bulk.scaled(1 / most)
        iteration = iterate(bulk, self, warm)
        self._run_to_end(iteration)
        iteration.state /= np.where(iteration.mass > 0, iteration.mass, 1).astype(iteration.dtype)
        unit = 1 / max(1, bulk.sizes.mean())
        return Outcome(iteration.state, {"iterations": iteration.steps}, bounds=SHARES, unit=unit, warm=iteration.state)

    def terms(self) -> Terms:
        return Terms(
            "in", self.weight, passed=self, walk=RandomWalk(self.damping, _OutWeight(self.weight), self.sources)
        )

    def _run_to_end(self, iteration: Iteration[Values]) -> None:
        jump = np.where(iteration.pooled > 0, iteration.pooled, 1 - self.damping)
        while True:
            iteration.step(jump)
            if iteration.settled:
                return
            if iteration.steps > self.max_steps / (1 - self.damping):
                raise ConvergenceError(f"PageRank does not converge in {iteration.steps} steps: loosen --tol.")
            # A moving jump moves every vertex, so it stays put where few move, or where the total settles by itself.
            if iteration.steps in _FOLLOWING and not iteration.few_move:
                jump = np.where(iteration.pooled < 0.5 * iteration.mass, iteration.pooled, jump)
            iteration.settle_slow_vertices()


class PersonalPageRank(PageRank):
    """Its jump is fixed. It starts cold, so that a vertex which the sources no longer reach scores exactly 0."""

    warm = False

    def initial(self, vertex: Vertex) -> float:
        return vertex.value

    def update(self, state: float, total: float, vertex: Vertex) -> float:
        return vertex.value + total

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        return replace(super().run(bulk, None), warm=None)


@dataclass(frozen=True)
class _OutWeight(LaneAlgorithm):
    """The out-degree that PageRank divides by, in which an undirected self-loop counts once."""

    name = "out-degree"
    takes_strengths = True

    weight: bool

    def run(self, bulk: Lanes[Values], warm: Values | None) -> Outcome[Values]:
        return Outcome((bulk if self.weight else bulk.unweighted()).out_degree())
