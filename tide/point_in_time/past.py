"""Where features come from: a stream of events, a graph, or a state."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from tide.api.events import Events
from tide.api.graphs import Graph, History
from tide.engines import Parts, engine_for
from tide.errors import InputError
from tide.files.locating import session_for
from tide.graph.log import Log
from tide.graph.sampling import Sampling
from tide.graph.timeline import Census
from tide.kernels.lanes import LANES
from tide.models import Clock, Decay, Model
from tide.models.clock import EARLIEST
from tide.state.opening import StoredGraph, open_graph, open_state
from tide.state.settings import model_from, model_recipe

_AHEAD = 2  # batches beyond a state's time that it serves: the next, and one more while the run for that is under way


@dataclass(frozen=True, eq=False)
class Past:
    """Events or a graph, with the `models` by their labels. `sampling` is that of the first model.

    Old events may have been dropped, so that features can be had only from the time `earliest` on. Labels without a
    time are at the `present`, if there is one.
    """

    source: Events | Graph
    sampling: Sampling
    models: dict[str, Model]
    plan: str = "auto"
    earliest: int = EARLIEST
    present: int | None = None

    @property
    def clock(self) -> Clock:
        return self.sampling.clock

    @property
    def time_format(self) -> str | None:
        """That of the events' dates, if it is known."""
        layout = self.source.table.layout if isinstance(self.source, Events) else None
        return layout.time_format if layout else None

    @cached_property
    def survey(self) -> tuple[Parts[Log], Census]:
        """The keyed logs and their census. Events are keyed only if this is asked for."""
        source = self.source
        return source.survey(self.clock, None) if isinstance(source, Events) else (source.logs, source.census)

    @cached_property
    def tables(self) -> list[pa.Table] | None:
        """The events as they were read, if sums need no log: they are in one partition here, and only add edges."""
        source = self.source
        if not isinstance(source, Events) or source.engine.spark or source.engine.partitions > 1:
            return None
        tables = source.table.timed(self.clock.calendar).collect()
        return None if any("op" in table.column_names for table in tables) else tables

    @cached_property
    def start(self) -> int | None:
        """The start of the batch of the first event, if there is one."""
        if self.tables is None:
            batches = self.survey[1].batches[:1].tolist()
        else:
            batches = [self.clock.batch(pc.min(table["time"]).as_py()) for table in self.tables if len(table)]
        return self.clock.start(min(batches)) if batches else None

    def require_known(self, time: int, place: str) -> None:
        """Refuse a label at a time whose events have been dropped, or have not yet been read into a state."""
        clock, source = self.clock, self.source
        if time < self.earliest:
            raise InputError(
                f"{place} is at {clock.show(time)}, but this graph has kept only what is needed from "
                f"{clock.show(self.earliest)} on. For earlier labels, make the features from the events."
            )
        if isinstance(source, StoredGraph):
            known = max(source.moments[0], source.census.newest)
            if time > clock.start(clock.batch(known - 1) + 1 + _AHEAD):
                raise InputError(
                    f"{place} is at {clock.show(time)}, but the state stands at {clock.show(known)} and lacks the "
                    "events since. Run its job first, with --to if there have been none. For features at the state's "
                    "own time, give labels without times."
                )

    def history(self, model: Model, times: tuple[int, ...]) -> History:
        """The graphs at some times. No event waits, as in a graph at a time that was asked for."""
        sampling = Sampling.of(model, self.clock, self.sampling.asked_sets * LANES, self.sampling.seed)
        return History(*self.survey, sampling, times, self.source.traits, plan=self.plan)


def past_of(source: object, models: Any, every: Any, samples: int, seed: int, plan: str, spark: Any) -> Past:
    """From the arguments of `tide.features`. With a SparkSession, the work is done on Spark."""
    asked = _by_label(models)
    if isinstance(source, Events):
        if spark is not None and source.engine.spark is None:
            source = replace(source, table=replace(source.table, parts=engine_for(spark).adopt(source.table.parts)))
        asked, clock = asked or {Decay().label: Decay()}, source.clock(every)
        samplings = [Sampling.of(model, clock, samples, seed) for model in asked.values()]  # which checks each
        return Past(source, samplings[0], asked, plan)
    if isinstance(source, Graph):
        graph, held, earliest = source, _of_graph(source, asked), source.moments[0]
    elif isinstance(source, str | os.PathLike):
        graph, held, earliest = _of_state(source, asked, spark)
    else:
        raise InputError(
            "Features come from events, as from tide.read, or from a graph or the folder of a state, "
            f"and not from {type(source).__name__}."
        )
    if every is not None and Clock.of(every, graph.clock.timezone) != graph.clock:
        raise InputError(f"--every is {every}, but the graph has batches of {graph.clock.every}: leave it out.")
    if spark is not None:
        graph = replace(graph, logs=engine_for(spark).adopt(graph.logs))
    return Past(graph, graph.sampling, held, plan, earliest, graph.moments[0])


def _by_label(models: Any) -> dict[str, Model]:
    several = isinstance(models, Iterable) and not isinstance(models, str)
    found: dict[str, Model] = {}
    for model in () if models is None else models if several else [models]:
        if not isinstance(model, Model):
            raise InputError(f"Each model must be a tide.Decay, tide.Window or tide.Snapshot, not {model!r}.")
        if found.setdefault(model.label, model) != model:
            raise InputError(f"Two of the models are named {model.label}: give their functions different names.")
    return found


def _of_graph(graph: Graph, asked: dict[str, Model]) -> dict[str, Model]:
    for model in asked.values():
        if model != graph.model:
            raise InputError(
                f"This graph has just the events that {graph.model.label} needs. For features under {model.label}, "
                "give the events or the folder of the state in its place."
            )
    return {graph.model.label: graph.model}


def _of_state(path: str | os.PathLike[str], asked: dict[str, Model], spark: Any) -> tuple[Graph, dict[str, Model], int]:
    """The graph of a state, its models, and the earliest time for which it has kept the events."""
    if os.path.isfile(path):
        raise InputError(f"{os.fspath(path)} is a file, and not the folder of a state. For events, use tide.read.")
    held = open_state(path, session_for([path], spark))[1].models
    for label, model in asked.items():
        if held.get(label) != model_recipe(model):
            raise InputError(f"This state has no model {label!r}. It has: {', '.join(held)}.")
    models = asked or {label: model_from(recipe) for label, recipe in held.items()}
    graph = open_graph(path, next(iter(models)), spark)
    # The floor is read after the graph: if a run has committed in between, it errs on the late side.
    floor, clock = open_state(path, graph.engine.spark)[1].floor, graph.clock
    return graph, models, clock.start(clock.batch(floor - 1))
