"""Setting an algorithm's options, with text read as the type that the option holds."""

import inspect
import typing
from annotationlib import Format
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any, Union, get_args, get_origin

from tide.analysis.algorithm import Algorithm
from tide.errors import InputError
from tide.programs.mapped import Mapped

_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def with_option(algorithm: Algorithm, option: str, value: object) -> Algorithm:
    """The algorithm with one option changed. For a mapped function that may be one of its keyword arguments."""
    key, internal = f"{algorithm.name}.{option}", ("function", "name", "arguments")
    own = {field.name: field for field in fields(algorithm) if field.name not in internal}
    passed = _parameters(algorithm.function) if isinstance(algorithm, Mapped) else {}
    if option in passed and isinstance(algorithm, Mapped):
        default, declared = passed[option].default, passed[option].annotation
        value = _typed(key, value, default, declared)
        return replace(algorithm, arguments=tuple((dict(algorithm.arguments) | {option: value}).items()))
    if option not in own:
        raise InputError(f"{algorithm.name} has no option {option!r}. It has: {', '.join(own | passed) or 'none'}.")
    return replace(algorithm, **{option: _typed(key, value, getattr(algorithm, option), own[option].type)})


def _parameters(function: Any) -> dict[str, inspect.Parameter]:
    """Those that follow the graph and may be given by keyword."""
    try:
        _, *rest = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters.values()
    except ValueError:
        return {}
    return {p.name: p for p in rest if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def _typed(key: str, value: object, default: object, annotation: object) -> object:
    """Text as what the option holds, going by its default and its annotation. With neither, a number is one."""
    if not isinstance(value, str) or isinstance(default, str):
        return tuple(value) if isinstance(value, list) else value
    kinds = {type(default), *_declared(annotation)}
    if kinds & {tuple, list, Sequence}:
        return tuple(item.strip() for item in value.split(","))
    if bool in kinds:
        if value.lower() not in _FLAGS:
            raise InputError(f"{key} must be true or false, not {value!r}.")
        return _FLAGS[value.lower()]
    if str in kinds:
        return value
    for number in (float,) if float in kinds else (int, float):
        with suppress(ValueError):
            return number(value)
    if kinds & {int, float}:
        raise InputError(f"{key} must be a number, not {value!r}.")
    return value


def _declared(annotation: object) -> set[object]:
    """The classes that an annotation allows. There are none if it is text that names a class of its own module."""
    try:
        hint = typing.get_type_hints(type("Option", (), {"__annotations__": {"value": annotation}}), vars(typing))[
            "value"
        ]
    except NameError, SyntaxError, TypeError:
        return set()
    members = get_args(hint) if get_origin(hint) is Union else [hint]
    return {get_origin(member) or member for member in members}
