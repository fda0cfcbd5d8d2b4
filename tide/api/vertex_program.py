"""`VertexProgram`: a user's own algorithm, in the style of Pregel."""

import inspect

from tide.api.scores import Scores, run_one
from tide.errors import InputError
from tide.graph.views import View
from tide.programs.algorithm import ProgramAlgorithm

_RESERVED = {
    "initial",
    "message",
    "update",
    "pool",
    "values",
    "bind",
    "prepare",
    "run",
    "wanted_rows",
    "warm_key",
    "reads_log",
}


class VertexProgram(ProgramAlgorithm):
    """Subclass this, with options as annotated attributes, and write `initial`, `message` and `update` on numbers.

    Numba compiles them, and inside them `self` has just the attributes that are numbers. Each step, every vertex sends
    its `message` along its edges, and `update` gets the `combine` of those that arrive. Steps are synchronous and
    start cold, unless the program says that `in_place` or `warm` is sound, as they are for a contraction.
    """

    def __init_subclass__(cls) -> None:
        for option in _RESERVED & inspect.get_annotations(cls).keys():
            raise InputError(f"{cls.__name__} cannot have an option named {option}, which Tide uses: rename it.")
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()
        super().__init_subclass__()

    def __call__(self, graph: View) -> Scores:
        """Run the program on a graph or a history."""
        return run_one(graph, self)
