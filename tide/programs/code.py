"""A vertex program's functions, made ready for Numba.

Numba bakes globals into machine code, and cannot call plain functions. So a user's functions are copied along with all
that they read, helpers are compiled too, and copies are kept by content: a changed global compiles anew, and a program
that is unpickled again on an executor does not.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tide.kernels.compiling import bytecode, inline
from tide.kernels.sweep import Vertex

METHODS = {"initial": 0, "message": 1, "update": 2, "pool": 1}  # and how many states each takes
_KNOWN_TO_NUMBA = {"cmath", "math", "numba", "numpy", "operator", "random"}


@dataclass(frozen=True)
class Code:
    """The functions of `METHODS`, the `names` that they read, and whether they may be `cached` on disk."""

    digest: str
    names: frozenset[str] = field(compare=False)
    functions: tuple[Any, ...] = field(compare=False)
    cached: bool = field(compare=False)

    @property
    def facts(self) -> tuple[str, ...]:
        """The attributes of a vertex that are worked out. `check_types` makes sure that no others can be reached."""
        return tuple(name for name in Vertex._fields if name in self.names)

    @classmethod
    def of(cls, program: type) -> Code:
        functions = tuple(getattr(program, name) for name in METHODS)
        if all(str(function.__module__).startswith("tide.") for function in functions):
            return _built_in(functions)
        seen: dict[Any, None] = {}
        digest = hashlib.sha256(b"\0".join(part for function in functions for part in _content(function, seen)))
        reads = frozenset(name for function in seen for name in _names(function.__code__))
        return _copied(cls(digest.hexdigest()[:16], reads, functions, False))


@cache
def _built_in(functions: tuple[Any, ...]) -> Code:
    names = " ".join(f"{function.__module__}.{function.__qualname__}" for function in functions)
    return Code(names, frozenset(name for function in functions for name in _names(function.__code__)), functions, True)


@lru_cache(maxsize=64)
def _copied(code: Code) -> Code:
    copies: dict[Any, Any] = {}
    return Code(code.digest, code.names, tuple(_copy(function, copies).py_func for function in code.functions), False)


def _names(code: CodeType) -> list[str]:
    nested = (name for inner in code.co_consts if isinstance(inner, CodeType) for name in _names(inner))
    return sorted({*code.co_names, *nested})


def _outside(function: Any) -> dict[str, Any]:
    """The globals and enclosed variables that a function reads."""
    names = _names(function.__code__)
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return _members(function.__globals__, names) | {name: cell.cell_contents for name, cell in cells}


def _members(namespace: dict[str, Any], names: list[str]) -> dict[str, Any]:
    return {name: namespace[name] for name in names if name in namespace}


def _is_own(value: Any, kind: type) -> bool:
    """Whether this is a function, or a module, that Numba does not know by itself."""
    if not isinstance(value, kind):
        return False
    return str(getattr(value, "__name__" if kind is ModuleType else "__module__")).split(".")[0] not in _KNOWN_TO_NUMBA


def _content(value: Any, seen: dict[Any, None], names: tuple[str, ...] = ()) -> Iterator[bytes]:
    """All that decides what a value compiles to. Of a module, that is the members among `names`."""
    if _is_own(value, FunctionType):
        code = value.__code__  # whose place is in the errors that it raises
        yield bytecode(code) + repr((code.co_filename, code.co_firstlineno, value.__defaults__)).encode()
        if value not in seen:
            seen[value] = None
            for used in _outside(value).values():
                yield from _content(used, seen, tuple(_names(value.__code__)))
    elif _is_own(value, ModuleType):
        for name, member in _members(vars(value), list(names)).items():
            yield from _content(member, seen, tuple(other for other in names if other != name))
    elif isinstance(value, tuple):
        yield from (part for item in value for part in _content(item, seen, names))
    elif isinstance(value, np.ndarray):
        yield repr((value.dtype, value.shape)).encode() + value.tobytes()
    else:
        yield repr(value).encode()
        if isinstance(original := getattr(value, "py_func", None), FunctionType):
            yield from _content(original, seen)


def _copy(value: Any, copies: dict[Any, Any], names: tuple[str, ...] = ()) -> Any:
    """A value as it is now, with functions compiled."""
    if _is_own(value, ModuleType):
        module = ModuleType(value.__name__)
        for name, member in _members(vars(value), list(names)).items():
            setattr(module, name, _copy(member, copies, tuple(other for other in names if other != name)))
        return module
    if not _is_own(value, FunctionType):
        return value.copy() if isinstance(value, np.ndarray) else value
    if value not in copies:
        code, space = value.__code__, {"__builtins__": value.__builtins__, "__name__": "<dynamic>"}
        cells = {name: CellType() for name in code.co_freevars}
        # Numba imports a function's module unless it has that name, and an executor may not have it.
        copies[value] = inline(FunctionType(code, space, value.__name__, value.__defaults__, tuple(cells.values())))
        space |= {name: _copy(used, copies, tuple(_names(code))) for name, used in _outside(value).items()}
        for name, cell in cells.items():
            cell.cell_contents = space[name]
    return copies[value]
