"""From the ways in which users name algorithms to the algorithms themselves."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields, replace
from typing import Any

from tide.algorithms.betweenness import Betweenness
from tide.algorithms.clustering import Clustering
from tide.algorithms.communities import Communities
from tide.algorithms.components import Components
from tide.algorithms.core import Core
from tide.algorithms.degree import Degree
from tide.algorithms.distance import Distance
from tide.algorithms.expected_degree import ExpectedDegree
from tide.algorithms.hits import Hits
from tide.algorithms.katz import Katz
from tide.algorithms.motifs import Motifs
from tide.algorithms.pagerank import PageRank
from tide.algorithms.refine import Refine
from tide.algorithms.spread import Spread
from tide.algorithms.strong_components import StrongComponents
from tide.algorithms.top_probability import TopProbability
from tide.algorithms.triangles import Triangles
from tide.analysis.algorithm import Algorithm
from tide.analysis.wrapper import Wrapper
from tide.catalog.importing import imported
from tide.catalog.options import with_option
from tide.errors import InputError
from tide.programs.mapped import Mapped, name_of

BUILT_IN: dict[str, type[Algorithm]] = {
    algorithm.name: algorithm
    for algorithm in (
        Degree,
        ExpectedDegree,
        Katz,
        PageRank,
        Hits,
        Betweenness,
        Components,
        StrongComponents,
        Communities,
        Core,
        Triangles,
        Clustering,
        Distance,
        Spread,
        Motifs,
        TopProbability,
        Refine,
    )
}


def resolve(
    wanted: Iterable[Any], options: Mapping[str, Any] | None = None, tol: float | None = None
) -> list[Algorithm]:
    """Algorithms from names, with their options set. An option given as text is read as its default's type."""
    wanted = wanted.split(",") if isinstance(wanted, str) else wanted if isinstance(wanted, Iterable) else [wanted]
    algorithms: dict[str, Algorithm] = {}
    for algorithm in map(_find, wanted):
        if algorithms.setdefault(algorithm.name, algorithm) != algorithm:
            raise InputError(f"Two of the algorithms are named {algorithm.name}: rename one, or run them apart.")
    names, options = list(algorithms), dict(options or {})
    inner = {name: _wrapped(name, algorithms, options) for name in names if isinstance(algorithms[name], Wrapper)}
    for name, algorithm in algorithms.items():
        if tol is not None and "tol" in vars(algorithm):
            algorithms[name] = replace(algorithm, **{"tol": tol})
    for key, value in options.items():
        name, _, option = key.partition(".")
        if name.lower() not in algorithms and name not in algorithms:
            raise InputError(f"The option {key} is for none of the algorithms being run: {', '.join(algorithms)}.")
        name = name if name in algorithms else name.lower()
        algorithms[name] = with_option(algorithms[name], option, value)
    for name, algorithm in algorithms.items():
        for option in (option for option, value in vars(algorithm).items() if value is MISSING):
            raise InputError(f"{name} needs a value for its option {name}.{option}.")
    wrappers = {name: with_option(algorithms[name], "of", algorithms[of]) for name, of in inner.items() if of}
    return [wrappers.get(name, algorithms[name]) for name in names]


def _wrapped(name: str, algorithms: dict[str, Any], options: dict[str, Any]) -> str | None:
    """The name of what a wrapper is to run, by default the first other algorithm. It then takes options too."""
    if (wanted := options.pop(f"{name}.of", None)) is None and algorithms[name].of is not None:
        return None
    wanted = wanted or next((other for other in algorithms.values() if not isinstance(other, Wrapper)), None)
    if wanted is None:
        raise InputError(f"{name} needs an algorithm to run: --set {name}.of=katz, say.")
    found = algorithms[wanted] if isinstance(wanted, str) and wanted in algorithms else _find(wanted)
    return algorithms.setdefault(found.name, found).name


def _find(wanted: Any) -> Algorithm:
    if isinstance(wanted, str) and ":" in wanted:
        wanted = _own(imported(wanted.strip()), wanted)
    elif not isinstance(wanted, str):
        wanted = _own(wanted, repr(wanted))
    if isinstance(wanted, Algorithm):
        if held := {"summary": "measures", "changes": "surges and lulls", "runs": "runs"}.get(wanted.name):
            raise InputError(f"An algorithm cannot be named {wanted.name}, which is the table of {held}.")
        return wanted
    if (name := wanted.strip()) not in BUILT_IN:
        raise InputError(f"There is no algorithm {name!r}. There are: {', '.join(BUILT_IN)}, and your own module:name.")
    return BUILT_IN[name]()


def _own(given: Any, shown: str) -> Algorithm | str:
    """The algorithm that an object stands for, or the name of a built-in one."""
    if isinstance(given, Algorithm):
        return given
    if isinstance(given, type) and issubclass(given, Algorithm):
        needed = (f.name for f in fields(given) if f.default is MISSING and f.default_factory is MISSING)
        return given(**dict.fromkeys(needed, MISSING))
    if not callable(given):
        raise InputError(f"{shown} is no algorithm: it must be a tide.VertexProgram, or a function of one graph.")
    name = name_of(given)
    built_in = name in BUILT_IN and str(getattr(given, "__module__", None)).partition(".")[0] == "tide"
    return name if built_in else Mapped(name, given)
