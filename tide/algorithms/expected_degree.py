"""The mean of `degree`, under the name that it has as a table of its own."""

from dataclasses import dataclass

from tide.algorithms.degree import Degree
from tide.api.scores import Scores, run_one
from tide.graph.expected_degrees import DegreeDirection
from tide.graph.views import View


def expected_degree(graph: View, *, direction: DegreeDirection = "in", weight: bool = True) -> Scores:
    """The exact sum of `weight * f(age)` over each vertex's `in`, `out` or `both` events.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b"], "dst": ["c", "c"], "time": [0, 1]})
    >>> tide.expected_degree(events.graph(tide.Decay(0.5), every=1)).top(1)["mean"].tolist()
    [1.5]
    """
    return run_one(graph, ExpectedDegree(direction, weight=weight))


@dataclass(frozen=True)
class ExpectedDegree(Degree):
    name = "expected_degree"
    has_samples = False
