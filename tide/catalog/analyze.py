"""The public functions that take algorithms in any form: by name, as a function or as a vertex program."""

from collections.abc import Iterable, Mapping
from typing import Any

from tide.algorithms.refine import Refine
from tide.algorithms.top_probability import TopProbability
from tide.analysis.algorithm import Algorithm
from tide.api.scores import Scores, run_one, run_scores
from tide.catalog.names import resolve
from tide.errors import InputError
from tide.graph.views import View
from tide.notices import notice


def analyze(
    graph: View, algorithms: Iterable[Any], options: Mapping[str, Any] | None = None, *, tol: float | None = None
) -> dict[str, Scores]:
    """Run several algorithms in one pass over a graph or a history, which is faster than one call for each.

    Each is a name, `module:name`, a vertex program, or a function as for `map_samples`. `options` are as in
    `{"katz.alpha": 0.002}`.
    """
    return run_scores(graph, resolve(algorithms, options, tol))


def top_probability(graph: View | Scores, algorithm: Any = None, *, k: int = 10) -> Scores:
    """Each vertex's probability of being in a sample's top k by an algorithm. Ties share the last places evenly.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "b", "b"], "dst": ["x", "y", "x", "y"], "time": [1, 1, 1, 1]})
    >>> tide.top_probability(events.graph(every=1), tide.degree, k=1).to_pandas()["mean"].tolist()
    [0.5, 0.5, 0.0, 0.0]
    """
    view, inner = _view_and_algorithm(graph, algorithm)
    return run_one(view, TopProbability(inner, k))


def refine(
    graph: View | Scores, algorithm: Any = None, *, error: float = 0.01, k: int = 10, max_samples: int = 1024
) -> Scores:
    """An algorithm's scores, from as many more samples as bring the top k's intervals within `error` of their means.

    The summary has the `refine.samples` that were used, the `refine.error` reached, and whether it is `refine.met`.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 3], "dst": [0, 0, 0], "time": [1, 2, 3]})
    >>> best = tide.refine(events.graph(every=1), tide.degree, error=0.01, k=1).top(1).iloc[0]
    >>> bool(best["high"] <= 1.01 * best["mean"])
    True
    """
    view, inner = _view_and_algorithm(graph, algorithm)
    scores = run_one(view, Refine(inner, k, error, max_samples))
    if view.engine.spark and any(row.measure == "refine.met" and not row.mean for row in scores.measures):
        notice(f"The top {k} are not within {error:.2%} after {max_samples:,} samples: raise max_samples.")
    return scores


def _view_and_algorithm(graph: View | Scores, algorithm: Any) -> tuple[View, Algorithm]:
    """From a graph and an algorithm in any form that `analyze` takes, or from the scores of one."""
    if isinstance(graph, Scores) != (algorithm is None):
        raise InputError("Give either a graph and an algorithm, as in (graph, tide.katz), or an algorithm's scores.")
    return (graph.view, graph.algorithm) if isinstance(graph, Scores) else (graph, resolve([algorithm])[0])
