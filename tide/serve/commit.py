"""All that the server answers from, as of one commit of the state."""

from dataclasses import dataclass, replace
from functools import cached_property

from tide.errors import InputError, StateBusyError
from tide.job.publishing.output import Output
from tide.job.publishing.published import Published
from tide.models import Clock
from tide.serve.graphs import ServedGraph
from tide.serve.limits import Refusal
from tide.serve.tables import Tables
from tide.state.ledger import Ledger
from tide.state.manifest import Manifest
from tide.state.opening import clock_of, open_graph
from tide.state.records import Record


@dataclass(frozen=True, eq=False)
class Commit:
    """A request takes one of these and asks nothing else, so no answer mixes two commits."""

    manifest: Manifest
    folder: Published | None
    graphs: dict[str, ServedGraph]
    published: Tables | None

    @cached_property
    def clock(self) -> Clock:
        return clock_of(self.manifest)

    @property
    def analyzed(self) -> Record:
        """The options of the job's algorithms, by name."""
        return self.manifest.shown.get("analyze") or (self.folder.analyze if self.folder else {})

    @property
    def tables(self) -> Tables:
        if self.published is None:
            raise Refusal(404, "This state publishes no tables or report: give `tide run` an --out.")
        return self.published

    def complete(self, time: int) -> bool:
        """False if the batch that ends at a time may still grow, since no later event has been seen."""
        return time <= self.manifest.newest and self.clock.start(self.clock.batch(time)) == time

    def model(self, label: str | None) -> str:
        """The label of a model, which may be left out if the state has just one."""
        models = self.manifest.models
        if label is None and len(models) > 1:
            raise InputError(f"This state has several models, so choose one with `model`: {', '.join(models)}.")
        if label is not None and label not in models:
            raise Refusal(404, f"This state has no model {label!r}. It has: {', '.join(models)}.")
        return label or next(iter(models))

    def graph(self, model: str) -> ServedGraph:
        if model not in self.graphs:
            raise Refusal(404, f"{model} is a function, which a state does not store, so only its tables are served.")
        return self.graphs[model]


def newest_commit(ledger: Ledger, out: str | None, before: Commit | None) -> Commit:
    """Load the last commit, unless it is the one `before`. Raise `StateBusyError` if a run is in the way.

    A run commits before it publishes. So what is read after a commit has been published, and before the next one
    is made, is all of that commit.
    """
    manifest = ledger.latest()
    if not manifest.partitions:
        raise InputError(f"There is no state in {ledger.root}: `tide run --state` makes one.")
    with ledger.guard(manifest.number):
        folder = _published(ledger, out, manifest)
        if before and (before.manifest, before.folder) == (manifest, folder):
            return before
        tables = Tables(folder, manifest) if folder else None
        kept = before.graphs if before and _graph_of(before.manifest) == _graph_of(manifest) else None
        graphs = _opened(ledger, manifest) if kept is None else kept
    if ledger.latest() != manifest:
        raise StateBusyError(f"Runs commit to {ledger.root} faster than it can be read.")
    for model, graph in graphs.items() if kept is None else ():
        graph.prepare(before.graphs.get(model) if before else None)
    return Commit(manifest, folder, graphs, tables)


def _published(ledger: Ledger, out: str | None, manifest: Manifest) -> Published | None:
    """The output folder, once the commit has been published there. By default it is the one that the state names."""
    if out is None and manifest.out is None:
        return None
    if out is None and not str(manifest.out).startswith("file:"):
        raise InputError(f"This state publishes to {manifest.out}, and the server reads only local folders.")
    output = Output(ledger.files, out or str(manifest.out).removeprefix("file:"))
    if manifest.staged in output.plans_of_states():
        raise StateBusyError(f"The last run has not finished publishing to {output.root}. If it died, run it again.")
    folder = Published.at(output.files, output.root)
    if folder.record is None:
        raise InputError(f"{output.root} is no output folder of Tide's: give --out as it was given to `tide run`.")
    if folder.state and (folder.state["name"] != manifest.name or folder.state["commit"] > manifest.number):
        raise InputError(f"{output.root} was published by another state than {ledger.root}, or by a later copy of it.")
    if folder.state is None and manifest.out is None:
        raise InputError(f"The state in {ledger.root} has not published to {output.root}.")
    return folder


def _graph_of(manifest: Manifest) -> tuple[object, ...]:
    """What decides the graphs. A run that finds nothing new commits, but changes none of this."""
    return manifest.partitions, manifest.settings, manifest.traits, manifest.time, manifest.due, manifest.reached


def _opened(ledger: Ledger, manifest: Manifest) -> dict[str, ServedGraph]:
    """The graph of each model that can be made again. They share one copy of the events."""
    graphs: dict[str, ServedGraph] = {}
    for model, recipe in manifest.models.items():
        if "chances" not in recipe:
            graph = open_graph(ledger.root, model)
            logs = next(iter(graphs.values())).graph.logs if graphs else graph.logs
            graphs[model] = ServedGraph(replace(graph, logs=logs))
    return graphs
