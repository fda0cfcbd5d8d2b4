"""Algorithms by name, and `analyze`, which runs several at once."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import MISSING, fields, replace
from importlib import import_module
from typing import Any

from tide.algorithms.adapter import Mapped, name_of
from tide.algorithms.importing import imported
from tide.algorithms.wrapper import Wrapper
from tide.analysis.algorithm import Algorithm
from tide.analysis.running import run
from tide.analysis.scores import Scores
from tide.errors import InputError
from tide.graph.views import View

# Each is a class in the module of the same name.
BUILT_IN = {
    "degree": "Degree",
    "expected_degree": "ExpectedDegree",
    "katz": "Katz",
    "pagerank": "PageRank",
    "hits": "Hits",
    "betweenness": "Betweenness",
    "components": "Components",
    "strong_components": "StrongComponents",
    "communities": "Communities",
    "core": "Core",
    "triangles": "Triangles",
    "clustering": "Clustering",
    "distance": "Distance",
    "spread": "Spread",
    "top_probability": "TopProbability",
    "refine": "Refine",
}
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def analyze(
    graph: View, algorithms: Iterable[Any], options: Mapping[str, Any] | None = None, *, tol: float | None = None
) -> dict[str, Scores]:
    """Run several algorithms in one pass over a graph or a history, which is faster than one call for each.

    Each is a name, `module:name`, a vertex program, or a function as for `map_samples`. `options` are as in
    `{"katz.alpha": 0.002}`.
    """
    return run(graph, resolve(algorithms, options, tol))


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
        algorithms[name] = _with_option(algorithms[name], option, value)
    for name, algorithm in algorithms.items():
        for option in (option for option, value in vars(algorithm).items() if value is MISSING):
            raise InputError(f"{name} needs a value for its option {name}.{option}.")
    wrappers = {name: _with_option(algorithms[name], "of", algorithms[of]) for name, of in inner.items() if of}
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
        if wanted.name == "summary":
            raise InputError("An algorithm cannot be named summary, which is the table of measures.")
        return wanted
    if (name := wanted.strip()) not in BUILT_IN:
        raise InputError(f"There is no algorithm {name!r}. There are: {', '.join(BUILT_IN)}, and your own module:name.")
    return getattr(import_module(f"tide.algorithms.{name}"), BUILT_IN[name])()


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
    return name if getattr(given, "__module__", None) == f"tide.algorithms.{name}" else Mapped(name, given)


def _with_option(algorithm: Algorithm, option: str, value: Any) -> Algorithm:
    key, internal = f"{algorithm.name}.{option}", ("function", "name", "arguments")
    own = {field.name: field for field in fields(algorithm) if field.name not in internal}
    passed = _parameters(algorithm.function) if isinstance(algorithm, Mapped) else {}
    if option in passed and isinstance(algorithm, Mapped):
        default, declared = passed[option].default, passed[option].annotation
        value = _typed(key, value, default, "number | str" if declared is inspect.Parameter.empty else declared)
        return replace(algorithm, arguments=tuple((dict(algorithm.arguments) | {option: value}).items()))
    if option not in own:
        raise InputError(f"{algorithm.name} has no option {option!r}. It has: {', '.join(own | passed) or 'none'}.")
    return replace(algorithm, **{option: _typed(key, value, getattr(algorithm, option), own[option].type)})


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    """Those that follow the graph and may be given by keyword."""
    try:
        _, *rest = inspect.signature(function).parameters.values()
    except ValueError:
        return {}
    return {p.name: p for p in rest if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _typed(key: str, value: Any, default: Any, declared: Any) -> Any:
    """Text as what the option holds, going by its default and its annotation."""
    if not isinstance(value, str) or isinstance(default, str):
        return tuple(value) if isinstance(value, list) else value
    kinds = f"{type(default).__name__} {declared}"
    if "tuple" in kinds or "list" in kinds:
        return tuple(item.strip() for item in value.split(","))
    if "bool" in kinds:
        if value.lower() not in _FLAGS:
            raise InputError(f"{key} must be true or false, not {value!r}.")
        return _FLAGS[value.lower()]
    if "str" in kinds and "number" not in kinds:
        return value
    for number in (float,) if "float" in kinds else (int, float):
        with suppress(ValueError):
            return number(value)
    if "str" in kinds and not isinstance(default, int | float):
        return value
    raise InputError(f"{key} must be a number, not {value!r}.")
