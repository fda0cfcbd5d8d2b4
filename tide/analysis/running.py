"""`run`: several algorithms over one graph or history, sharing the work of building it."""

from __future__ import annotations

from collections.abc import Sequence

from tide.analysis.algorithm import Algorithm, refuse_extreme_weights
from tide.analysis.by_block import run_by_block
from tide.analysis.by_set import run_by_set
from tide.analysis.handover import Heading, Run, Sink, Start
from tide.analysis.plans import Plan, choose
from tide.analysis.scores import Scores
from tide.analysis.tally import Form
from tide.errors import InputError
from tide.graph.views import View


def run(
    view: View,
    algorithms: Sequence[Algorithm],
    *,
    keep: int | None = None,
    text_ids: bool = False,
    samples: bool = False,
    sink: Sink | None = None,
) -> dict[str, Scores]:
    """Each algorithm's scores, by name.

    `sink` is called, where the work runs, with each table as it is finished, and what it returns is kept in the
    table's place.
    """
    if not isinstance(view, View):
        raise InputError(
            f"An algorithm takes a graph or a history, as from events.graph(every='1d'), not {type(view).__name__}."
        )
    names = [algorithm.name for algorithm in algorithms]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"{name} is asked for twice in one run.")
    refuse_extreme_weights(least=view.census.weight, most=view.census.mean_weight)
    form = Form(keep, text_ids, samples, view.attributes)
    starts = {a.name: view.inherited[a.lineage] for a in algorithms if a.lineage in view.inherited}
    bound = [algorithm.bind(view) for algorithm in algorithms]
    runs = _runs(view, bound, starts, form, sink, choose(view, bound))
    view.produced.update({algorithm.lineage: runs[algorithm.name].start for algorithm in algorithms})
    return {algorithm.name: _scores(view, algorithm, runs[algorithm.name]) for algorithm in bound}


def run_one(view: View, algorithm: Algorithm) -> Scores:
    return run(view, [algorithm])[algorithm.name]


def _runs(
    view: View, algorithms: list[Algorithm], starts: dict[str, Start], form: Form, sink: Sink | None, plan: Plan
) -> dict[str, Run]:
    runs: dict[str, Run] = {}
    if some := [a for a in algorithms if a.name not in plan.by_block]:
        warm = [starts[a.name] for a in some if a.name in starts]
        runs |= run_by_set(view, some, warm, form, sink, plan.stretches, plan.groups)
    if some := [a for a in algorithms if a.name in plan.by_block]:
        runs |= run_by_block(view, some, [starts[a.name] for a in some if a.name in starts], form, sink, plan.blocks)
    return runs


def _scores(view: View, algorithm: Algorithm, done: Run) -> Scores:
    schema = next((h.schema for h in done.notes if isinstance(h, Heading) and h.name == algorithm.name), None)
    return Scores(view, algorithm, done.blocks, schema, done.notes)
