"""Algorithms by name, and `analyze`, which runs several at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from importlib import import_module
from typing import Any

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
    "components": "Components",
    "strong_components": "StrongComponents",
    "communities": "Communities",
    "distance": "Distance",
    "spread": "Spread",
}


def analyze(
    graph: View, algorithms: Iterable[Any], options: Mapping[str, Any] | None = None, *, tol: float | None = None
) -> dict[str, Scores]:
    """Run several algorithms, given by name or as objects, in one pass over a graph or a history.

    This is faster than one call for each. `options` are as in `{"katz.alpha": 0.002}`.
    """
    return run(graph, resolve(algorithms, options, tol))


def resolve(
    wanted: Iterable[Any], options: Mapping[str, Any] | None = None, tol: float | None = None
) -> list[Algorithm]:
    """Algorithms from names, with their options set. An option given as text is read as its default's type."""
    wanted = wanted.split(",") if isinstance(wanted, str) else wanted
    algorithms = {algorithm.name: algorithm for algorithm in map(_find, wanted)}
    for name, algorithm in algorithms.items():
        if tol is not None and hasattr(algorithm, "tol"):
            algorithms[name] = replace(algorithm, **{"tol": tol})
    for key, value in (options or {}).items():
        name, _, option = key.partition(".")
        if name not in algorithms:
            raise InputError(f"The option {key} is for none of the algorithms being run: {', '.join(algorithms)}.")
        known = [field.name for field in fields(algorithms[name]) if field.name != "automatic"]
        if option not in known:
            raise InputError(f"{name} has no option {option!r}. It has: {', '.join(known) or 'none'}.")
        value = _typed(key, value, getattr(algorithms[name], option))
        algorithms[name] = replace(algorithms[name], **{option: value})
    return list(algorithms.values())


def _find(wanted: Any) -> Algorithm:
    if isinstance(wanted, Algorithm):
        return wanted
    name = wanted.strip() if isinstance(wanted, str) else getattr(wanted, "__name__", repr(wanted))
    if name not in BUILT_IN:
        raise InputError(f"There is no algorithm {name!r}. There are: {', '.join(BUILT_IN)}.")
    return getattr(import_module(f"tide.algorithms.{name}"), BUILT_IN[name])()


def _typed(key: str, value: Any, default: Any) -> Any:
    if not isinstance(value, str) or isinstance(default, str):
        return value
    if isinstance(default, tuple):
        return tuple(item.strip() for item in value.split(","))
    try:
        if isinstance(default, bool):
            return {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}[value.lower()]
        return int(value) if isinstance(default, int) else float(value)
    except (KeyError, ValueError):
        raise InputError(
            f"{key} must be {'true or false' if isinstance(default, bool) else 'a number'}, not {value!r}."
        ) from None
