"""Opening a state to look at it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from tide.analysis.algorithm import Algorithm
from tide.api.graphs import Graph, History
from tide.api.scores import Scores, run_one
from tide.engines import engine_for
from tide.errors import InputError
from tide.events.table import Traits
from tide.files.locating import session_for
from tide.graph.sampling import Sampling
from tide.graph.timeline import paced, reported_times, surveyed
from tide.models import Clock, Model, Snapshot
from tide.models.clock import EARLIEST, LATEST
from tide.notices import notice
from tide.state.ledger import Ledger
from tide.state.logs import load_logs
from tide.state.manifest import Manifest
from tide.state.records import pace_from
from tide.state.settings import model_from, model_recipe


@dataclass(frozen=True, eq=False, repr=False)
class StoredGraph(Graph):
    """The graph of a state. It also holds the graphs from the time `oldest` on, and every event from `whole_from`."""

    oldest: int = field(kw_only=True)
    whole_from: int = field(default=EARLIEST, kw_only=True)

    def history(self) -> History:
        """The graphs at the last few batch ends, as far back as the state's `--lateness` and one batch more."""
        times = reported_times(self.logs, self.census, self.sampling, self.oldest, self.moments[0])
        return self._history(tuple(times))

    def scores_at(self, times: tuple[int, ...], algorithm: Algorithm) -> Scores:
        """An algorithm's scores at some of the times of `history`."""
        return run_one(self._history(times), algorithm)

    def _history(self, times: tuple[int, ...]) -> History:
        return History(self.logs, self.census, self.sampling, times, self.traits, self.attributes, plan=self.plan)


def open_graph(path: Any, model: Model | str | None = None, spark: Any = None) -> StoredGraph:
    """The graph that a state holds, at its own time. `model`, or its label, picks one of several."""
    graph = _opened(path, lambda manifest: _chosen(manifest, model), spark)
    tell_if_inexact(graph.sampling, graph.moments[0], graph.whole_from)
    return graph


def open_recent(path: Any, spark: Any = None) -> History:
    """The last few times of a state, for what depends on their events alone and not on a model."""
    return _opened(path, lambda _: Snapshot(), spark).history()


def tell_if_inexact(sampling: Sampling, time: int, whole_from: int) -> None:
    """Say if a state lacks events inside the horizon of its graph at `time`, as one may that has been migrated."""
    if sampling.model.horizon(sampling.clock, time) < whole_from:
        show = sampling.clock.show
        notice(
            f"This state was migrated from one that had dropped events before {show(whole_from)}, and the graph of "
            f"{sampling.model.label} at {show(time)} lacks them. For exact scores, start a new state from the source."
        )


def oldest_graph(clock: Clock, floor: int, time: int) -> int:
    """The first time whose graph a state holds: a batch before its `floor`, and at least two complete ones back."""
    return clock.start(min(clock.batch(floor - 1), clock.batch(time) - 2))


def _opened(path: Any, model_of: Callable[[Manifest], Model], spark: Any) -> StoredGraph:
    spark = session_for([path], spark)
    ledger, manifest = open_state(path, spark)
    settings, clock, engine = manifest.settings, clock_of(manifest), engine_for(spark)
    sampling = Sampling.of(model_of(manifest), clock, settings["samples"] or 1, settings["seed"] or 0)
    if manifest.due != LATEST:
        sampling = replace(sampling, before=max(manifest.due, manifest.reached))
    with ledger.guard(manifest.number):
        ledger.verify(manifest)
        logs, census = surveyed(load_logs(ledger, manifest, engine), clock, "loading the state")
    census = paced(logs, census, clock, pace_from(manifest.pace), manifest.time, manifest.newest)
    oldest = oldest_graph(clock, manifest.floor, manifest.time)
    if manifest.format == 1:  # which held nothing for the sake of `rising`
        oldest = clock.start(clock.batch(manifest.floor - 1))
    # Warm files are left, since the next run removes them while this graph lives on.
    traits, whole_from = Traits(**manifest.traits), EARLIEST if manifest.whole_from is None else manifest.whole_from
    return StoredGraph(logs, census, sampling, (manifest.time,), traits, oldest=oldest, whole_from=whole_from)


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
