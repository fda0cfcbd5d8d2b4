"""Opening a state to look at it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tide.api.graphs import Graph
from tide.engines import engine_for
from tide.errors import InputError
from tide.events.table import Traits
from tide.files.locating import session_for
from tide.graph.sampling import Sampling
from tide.graph.timeline import paced, surveyed
from tide.models import Clock, Model
from tide.models.clock import LATEST
from tide.state.ledger import Ledger
from tide.state.logs import load_logs
from tide.state.manifest import Manifest
from tide.state.records import pace_from
from tide.state.settings import model_from, model_recipe


def open_graph(path: Any, model: Model | str | None = None, spark: Any = None) -> Graph:
    """The graph that a state holds, at its own time. `model`, or its label, picks one of several."""
    spark = session_for([path], spark)
    ledger, manifest = open_state(path, spark)
    settings, clock, engine = manifest.settings, clock_of(manifest), engine_for(spark)
    sampling = Sampling.of(_chosen(manifest, model), clock, settings["samples"] or 1, settings["seed"] or 0)
    if manifest.due != LATEST:
        sampling = replace(sampling, before=max(manifest.due, manifest.reached))
    with ledger.guard(manifest.number):
        ledger.verify(manifest)
        logs, census = surveyed(load_logs(ledger, manifest, engine), clock, "loading the state")
    census = paced(logs, census, clock, pace_from(manifest.pace), manifest.time, manifest.newest)
    # Warm files are left, since the next run removes them while this graph lives on.
    return Graph(logs, census, sampling, (manifest.time,), Traits(**manifest.traits))


def open_state(path: Any, spark: Any) -> tuple[Ledger, Manifest]:
    ledger = Ledger.at(path, spark)
    manifest = ledger.latest()
    if not manifest.partitions:
        raise InputError(f"There is no state in {ledger.root}: `tide run --state` makes one.")
    return ledger, manifest


def clock_of(manifest: Manifest) -> Clock:
    return Clock.of(manifest.settings["every"], manifest.settings["timezone"])


def _chosen(manifest: Manifest, model: Model | str | None) -> Model:
    held = ", ".join(manifest.models)
    if model is None and len(manifest.models) > 1:
        raise InputError(f"This state has several models, so choose one: {held}.")
    label = next(iter(manifest.models)) if model is None else model if isinstance(model, str) else model.label
    if label not in manifest.models:
        raise InputError(f"This state has no model {label!r}. It has: {held}.")
    if model is None or isinstance(model, str):
        return model_from(manifest.models[label])
    if model_recipe(model) != manifest.models[label]:
        raise InputError(f"This state's {label} gives other chances than the function of that name now does.")
    return model
