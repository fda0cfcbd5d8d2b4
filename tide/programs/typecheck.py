"""Compiling a user's functions one by one, so that an error is about their lines and not about the kernel."""

import linecache
import re
from collections import namedtuple
from collections.abc import Mapping
from functools import lru_cache
from numbers import Real

import numba
from numba.extending import make_attribute_wrapper, models, register_model

from tide.errors import InputError
from tide.kernels.compiling import inline
from tide.kernels.sweep import Vertex
from tide.programs.code import METHODS, Code

_NOISE = re.compile(r"\x1b\[[\d;]*m|^(Failed in nopython|During: ).*", re.MULTILINE)


class _VertexType(numba.types.Type):
    """A vertex that has only some `facts`, and only as attributes. Code that reaches for any other does not compile."""

    def __init__(self, facts: tuple[str, ...]) -> None:
        self.facts = facts
        super().__init__(f"Vertex({', '.join(facts)})")


@register_model(_VertexType)
class _VertexModel(models.StructModel):
    def __init__(self, manager: object, vertex: _VertexType) -> None:
        members = [(name, numba.int64 if name == "id" else numba.float64) for name in vertex.facts]
        super().__init__(manager, vertex, members)


for _fact in Vertex._fields:
    make_attribute_wrapper(_VertexType, _fact, _fact)


def check_types(name: str, code: Code, options: Mapping[str, Real], dtype: type) -> None:
    """Refuse a user's program that cannot be compiled, or that returns something other than a number."""
    if not code.cached:
        _check_types(name, code, tuple((option, numba.typeof(value)) for option, value in options.items()), dtype)


@lru_cache(maxsize=64)
def _check_types(name: str, code: Code, options: tuple[tuple[str, numba.types.Type], ...], dtype: type) -> None:
    own = numba.types.BaseTuple.from_types([kind for _, kind in options], namedtuple("self", dict(options)))
    state, vertex = numba.typeof(dtype(0)), _VertexType(code.facts)
    for (method, states), function in zip(METHODS.items(), code.functions, strict=True):
        path, line = function.__code__.co_filename, function.__code__.co_firstlineno
        where = f'{name}.{method}\n  File "{path}", line {line}\n    {linecache.getline(path, line).strip()}\n'
        if function.__code__.co_argcount != states + 2:
            raise InputError(f"{where}must take (self, {'state, ' * (states > 0)}{'total, ' * (states > 1)}vertex).")
        compiled = inline(function)
        try:
            compiled.compile((own, *[state] * states, vertex))
        except Exception as error:  # Numba's errors have no common base
            said = re.sub(r"\n\s*\n+", "\n", _NOISE.sub("", str(error))).strip()
            raise InputError(
                f"{where}cannot be compiled. It may use numbers, math, plain functions, and facts of the vertex "
                f"by name, as in vertex.out_degree.\n{said}"
            ) from None
        result = compiled.nopython_signatures[0].return_type
        if not isinstance(result, numba.types.Integer | numba.types.Float | numba.types.Boolean):
            raise InputError(f"{where}must return a number on every path, not {result}.")
        if dtype is int and isinstance(result, numba.types.Float):
            raise InputError(f"{where}returns a float, but the state is an int. Use int(...), or self.infinity.")
