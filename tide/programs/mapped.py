"""A user's function of one graph, mapped over all the samples."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field, fields, is_dataclass
from numbers import Real
from typing import Any

import numpy as np

from tide.analysis.algorithm import UNBOUNDED, Algorithm, Outcome
from tide.analysis.requirements import require
from tide.engines.processes import Pool
from tide.engines.threads import cores, in_threads, stop_if_abandoned
from tide.engines.user_errors import user_code
from tide.errors import InputError
from tide.graph.bulk import BulkSet
from tide.graph.lane import Lane, lanes_of
from tide.graph.networkit import networkit_threads
from tide.graph.views import View
from tide.kernels.lanes import LANES

Answer = tuple[np.ndarray | None, dict[str, float]]  # a value for each vertex of one sample, and its measures


def name_of(function: Any) -> str:
    """A name for a function's table."""
    name = getattr(getattr(function, "func", function), "__name__", "")
    return name.lower().lstrip("_") if re.fullmatch(r"_*[A-Za-z]\w*", name) else "function"


@dataclass(frozen=True)
class Mapped(Algorithm):
    """`arguments` are further ones for the function, by keyword."""

    takes_strengths = True  # as far as Tide can tell: the function is given the weights

    name: str = field()  # type: ignore[misc]
    function: Callable[..., Any]
    library: str = "networkx"
    simple: bool = False
    missing: float = 0.0
    processes: bool = True
    arguments: tuple[tuple[str, object], ...] = ()

    @property
    def partial(self) -> str | None:
        return "defined" if math.isnan(self.missing) else None

    @property
    def warm_key(self) -> Hashable:
        return self.name, self.library, self.simple, repr(self.missing), repr(self.arguments)

    def bind(self, view: View) -> Algorithm:
        require(callable(self.function), self, "function", "a function of one graph")
        libraries = "networkx, scipy or networkit (or, in map_samples, graphframes)"
        require(self.library in ("networkx", "scipy", "networkit"), self, "library", libraries)
        require(isinstance(self.missing, Real), self, "missing", "a number or NaN")
        spread = self.processes and self.library != "networkit" and not view.engine.spark
        options = {option.name: getattr(self, option.name) for option in fields(Mapped)}
        return _Pooled(**options, pool=Pool(cores())) if spread else Mapped(**options)

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        lane_at = lanes_of(bulk)

        def answer(index: int) -> tuple[np.ndarray, Answer]:
            stop_if_abandoned()
            lane = lane_at(index)
            return lane.numbers, self._call(lane)

        with user_code():
            return self.outcome(len(bulk), in_threads(answer, range(bulk.aggregate.lanes)))

    def _call(self, lane: Lane) -> Answer:
        return self.answer(lane)

    def outcome(self, size: int, answers: Iterable[tuple[np.ndarray, Answer]]) -> Outcome[np.ndarray]:
        """From the numbers of each lane's vertices, and the answer about them."""
        values, scored = np.full((size, LANES), self.missing, np.float64), False
        measures: dict[str, np.ndarray] = {}
        for index, (numbers, (scores, named)) in enumerate(answers):
            if scores is not None:
                values[numbers, index], scored = scores, True
            for name, value in named.items():
                measures.setdefault(name, np.full(LANES, np.nan))[index] = value
        if measures and not scored:
            return Outcome(None, measures)
        # What one event adds is not known, so the mean size of a value stands for it.
        sizes = np.abs(values[np.isfinite(values) & (values != 0)])
        return Outcome(values, measures, bounds=UNBOUNDED, unit=float(sizes.mean()) if len(sizes) else 0.0)

    def answer(self, lane: Lane) -> Answer:
        """Call the function on one sample."""
        graph = lane.to_scipy() if self.library == "scipy" else getattr(lane, f"to_{self.library}")(self.simple)
        try:
            with networkit_threads(cores()) if self.library == "networkit" else nullcontext():
                result = self.function(graph, **dict(self.arguments))
                result = list(result) if isinstance(result, Iterator) else result
        except Exception:
            if len(lane):
                raise
            return None, {}  # few functions expect a graph with no vertices
        return self.understood(result, lane.ids)

    def understood(self, result: Any, ids: Any) -> Answer:
        """What a result says of the vertices with these ids, or of the whole graph."""
        keys = range(len(ids)) if self.library in ("scipy", "networkit") else None  # these go by position
        try:
            if isinstance(result, Real | np.bool_):
                return None, {"value": float(result)}
            if hasattr(result, "_asdict") or (is_dataclass(result) and not isinstance(result, type)):
                named = result._asdict() if hasattr(result, "_asdict") else asdict(result)
                return None, {name: float(value) for name, value in named.items()}
            if isinstance(result, Set):
                result = dict.fromkeys(keys or ids.to_pylist(), 0.0) | dict.fromkeys(result, 1.0)
            elif hasattr(result, "items") or (not isinstance(result, np.ndarray) and _has_pairs(result)):
                result = dict(result)
            if isinstance(result, Mapping):
                return self._by_vertex(result, keys or ids.to_pylist()), {}
            values = np.asarray(result, np.float64)
            if result is not None and values.size == len(ids) and values.squeeze().ndim <= 1:
                return values.ravel(), {}
        except InputError:
            raise
        except TypeError, ValueError:
            pass
        raise InputError(
            f"{self.name} must return a number, a named tuple of numbers, a set of vertices, or a number for each of "
            f"the {len(ids):,} vertices as a dict or an array. It returned {result!r:.80}."
        )

    def _by_vertex(self, result: Mapping[Any, Any], ids: Iterable[Any]) -> np.ndarray:
        for stranger in result.keys() - set(ids):
            raise InputError(
                f"{self.name} gave a value for {stranger!r}, which is no vertex of the sample. "
                "For several numbers about the whole graph, return a named tuple."
            )
        return np.array([result.get(vertex, self.missing) for vertex in ids], np.float64)


@dataclass(frozen=True)
class _Pooled(Mapped):
    """The function, with the processes that it moves to if it is slow."""

    pool: Pool = field(kw_only=True, compare=False)

    def _call(self, lane: Lane) -> Answer:
        return self.pool.call(self.answer, lane)


def _has_pairs(result: Any) -> bool:
    """Whether it lists `(vertex, value)`, as NetworkX's degree views and NetworKit's rankings do."""
    return isinstance(next(iter(result), None), tuple)
