"""Settings as JSON, to be stored and compared."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm
from tide.errors import InputError
from tide.events.layout import ROLES
from tide.events.table import Traits
from tide.graph.sampling import Sampling
from tide.models import Clock, Decay, Model, Snapshot, Window

_AGES = np.array([0, 1, 2, 3, 5, 8, 16, 32, 128, 1024])


def graph_settings(samplings: Sequence[Sampling], traits: Traits, reading: Mapping[str, Any]) -> dict[str, Any]:
    """What decides the graphs, by the names of the options."""
    clock = samplings[0].clock
    return {
        "every": str(clock.every),
        "timezone": clock.timezone,
        **model_settings(samplings),
        "undirected": not traits.directed,
        "weighted": traits.weighted,
        "no-self-loops": reading.get("self_loops") is False,
        "where": sorted([where] if isinstance(where := reading.get("where") or [], str) else where) or None,
    } | {role: str(reading[role]) for role in ROLES if reading.get(role) is not None}


def model_settings(samplings: Sequence[Sampling]) -> dict[str, Any]:
    """The part of `graph_settings` that is about the models and their samples."""
    sampled = next((sampling for sampling in samplings if sampling.sampled), None)
    recipes = {sampling.model.label: model_recipe(sampling.model) for sampling in samplings}
    return {
        "models": sorted(sampling.model.label for sampling in samplings),
        "chances": {label: recipe["chances"] for label, recipe in recipes.items() if "chances" in recipe} or None,
        "samples": sampled and sampled.samples,
        "seed": sampled and sampled.seed,
    }


def model_recipe(model: Model) -> dict[str, Any]:
    """What makes a model again. A function cannot be stored, so some of its values stand for it."""
    if isinstance(model, Decay) and model.function:  # whose label says whether it is sampled
        return {"chances": [float(f"{chance:.12g}") for chance in model.chance(_AGES, Clock.of(1))]}
    parameters = {name: getattr(model, name, None) for name in ("p", "half_life", "power", "table", "length")}
    if isinstance(model, Decay) and not model.sampled:
        parameters["sampled"] = False
    return {name: plain(value) for name, value in parameters.items() if value is not None}


def model_from(recipe: dict[str, Any]) -> Model:
    if "chances" in recipe:
        raise InputError("This state's decay is a function, which is not stored: pass that Decay as the model.")
    if "length" in recipe:
        return Window(recipe["length"])
    if "table" in recipe:
        return Decay(recipe["table"], sampled=recipe.get("sampled", True))
    return Decay(**recipe) if recipe else Snapshot()


def algorithm_settings(algorithm: Algorithm) -> dict[str, Any]:
    """An algorithm's options, by the names that `--set` takes."""
    return {option.name: _option(getattr(algorithm, option.name)) for option in fields(algorithm)}


def _option(value: object) -> Any:
    return {"name": value.name} | algorithm_settings(value) if isinstance(value, Algorithm) else plain(value)


def changed_options(stored: Mapping[str, Any], algorithm: Algorithm, prefix: str = "") -> list[str]:
    """How an algorithm's options differ from its `stored` settings, in words.

    An option that is newer than those settings had its default then, and one that no longer exists is passed over.
    """
    prefix, found = prefix or algorithm.name, []
    for option in fields(algorithm):
        value, name = getattr(algorithm, option.name), f"{prefix}.{option.name}"
        was = stored.get(option.name, _option(value if option.default is MISSING else option.default))
        if not (isinstance(value, Algorithm) and isinstance(was, dict)):
            found += differences({name: was}, {name: _option(value)})
        elif was.get("name", value.name) != value.name:
            found += differences({name: was["name"]}, {name: value.name})
        else:
            found += changed_options(was, value, name)
    return found


def differences(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Each setting that differs, in words, with both its values. One that is missing counts as not set."""
    found = []
    for name in dict.fromkeys([*old, *new]):
        was, now = old.get(name), new.get(name)
        if isinstance(was, dict) and isinstance(now, dict):
            found += differences(was, now, f"{name}.")
        elif was != now:
            found.append(f"{prefix}{name} was {_shown(was)} and is now {_shown(now)}")
    return found


def plain(value: Any) -> Any:
    """A value as JSON holds it, the same in every process."""
    if value is None or isinstance(value, bool | str):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "isoformat"):
        return value.isoformat()
    return getattr(value, "__qualname__", None) or str(value).partition(" at 0x")[0]


def _shown(value: Any) -> str:
    return "not set" if value is None else ", ".join(map(str, value)) if isinstance(value, list | dict) else str(value)
