"""Where features come from: a stream of events, a graph, or a state."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from tide.api.events import Events
from tide.api.graphs import Graph
from tide.engines import engine_for
from tide.errors import InputError
from tide.files.locating import session_for
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.models import Clock, Decay, Model
from tide.models.clock import EARLIEST
from tide.state.opening import open_graph, open_state
from tide.state.settings import model_from, model_recipe


@dataclass(frozen=True, eq=False)
class Past:
    """The logs, as a view under the first of the `models`, which are listed by their labels.

    Old events may have been dropped, so that features can be had only from the time `earliest` on. Labels without a
    time are at the `present`, if there is one. `time_format` is that of the events' dates.
    """

    view: View
    models: dict[str, Model]
    earliest: int = EARLIEST
    present: int | None = None
    time_format: str | None = None

    def sampling(self, model: Model) -> Sampling:
        """The samples of one of the models. No event waits, as in a graph at a time that was asked for."""
        first = self.view.sampling
        return Sampling.of(model, first.clock, first.asked_sets * LANES, first.seed)


def past_of(source: object, models: Any, every: Any, samples: int, seed: int, plan: str, spark: Any) -> Past:
    """From the arguments of `tide.features`. With a SparkSession, the work is done on Spark."""
    asked = _by_label(models)
    if isinstance(source, Events):
        if spark is not None and source.engine.spark is None:
            source = replace(source, table=replace(source.table, parts=engine_for(spark).adopt(source.table.parts)))
        return _of_events(source, asked or {Decay().label: Decay()}, source.clock(every), samples, seed, plan)
    if isinstance(source, Graph):
        past = _of_graph(source, asked)
    elif isinstance(source, str | os.PathLike):
        past = _of_state(source, asked, spark)
    else:
        raise InputError(
            f"Features come from events, as from tide.read, or from a graph or the folder of a state, "
            f"and not from {type(source).__name__}."
        )
    view = past.view
    if every is not None and Clock.of(every, view.clock.timezone) != view.clock:
        raise InputError(f"--every is {every}, but the graph has batches of {view.clock.every}: leave it out.")
    logs = view.logs if spark is None else engine_for(spark).adopt(view.logs)
    return replace(past, view=replace(view, logs=logs, plan=plan))


def _by_label(models: Any) -> dict[str, Model]:
    several = isinstance(models, Iterable) and not isinstance(models, str)
    found: dict[str, Model] = {}
    for model in () if models is None else models if several else [models]:
        if not isinstance(model, Model):
            raise InputError(f"Each model must be a tide.Decay, tide.Window or tide.Snapshot, not {model!r}.")
        if found.setdefault(model.label, model) != model:
            raise InputError(f"Two of the models are named {model.label}: give their functions different names.")
    return found


def _of_events(events: Events, models: dict[str, Model], clock: Clock, samples: int, seed: int, plan: str) -> Past:
    first, *_ = [Sampling.of(model, clock, samples, seed) for model in models.values()]  # which checks each
    logs, census = events.survey(clock, None)
    layout = events.table.layout
    view = View(logs, census, first, (census.newest,), events.traits, plan=plan)
    return Past(view, models, time_format=layout.time_format if layout else None)


def _of_graph(graph: Graph, asked: dict[str, Model]) -> Past:
    for model in asked.values():
        if model != graph.model:
            raise InputError(
                f"This graph has just the events that {graph.model.label} needs. For features under {model.label}, "
                "give the events or the folder of the state in its place."
            )
    return Past(graph, {graph.model.label: graph.model}, graph.moments[0], graph.moments[0])


def _of_state(path: str | os.PathLike[str], asked: dict[str, Model], spark: Any) -> Past:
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
    return Past(graph, models, clock.start(clock.batch(floor - 1)), graph.moments[0])
