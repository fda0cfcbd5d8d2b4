"""`run`: several algorithms over one graph or history, sharing the work of building it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tide.analysis.algorithm import Algorithm, reconciled, refuse_extreme_weights
from tide.analysis.by_block import run_by_block
from tide.analysis.by_set import run_by_set
from tide.analysis.handover import Heading, Run, Sink, Start
from tide.analysis.plans import Plan, choose, split
from tide.analysis.scores import Scores
from tide.analysis.tally import Form
from tide.errors import InputError
from tide.graph.views import History, View
from tide.kernels.lanes import LANES

_SCOUTS = 8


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
    table's place. It may be given a time again, and the later table then stands.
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
    bound = [a.bind(view, starts[a.name].algorithm if a.name in starts else None) for a in algorithms]
    plan = choose(view, bound)
    pending, lineages, scores = _scouted(view, bound, plan), {a.name: a.lineage for a in algorithms}, {}
    while pending:
        runs, again = _runs(view, pending, starts, form, sink, plan), []
        for algorithm in pending:
            done = runs[algorithm.name]
            final, agreed = reconciled(algorithm, done.notes)
            if not agreed:
                again.append(final)
                continue
            if algorithm.name in starts:
                final.announce(starts[algorithm.name].algorithm)
            view.produced[lineages[algorithm.name]] = replace(done.start, algorithm=final)
            scores[algorithm.name] = _scores(view, final, done)
        pending = again
    return {name: scores[name] for name in names}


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


def _scouted(view: View, algorithms: list[Algorithm], plan: Plan) -> list[Algorithm]:
    """Try tentative options on one set at a few times, so that a long history seldom has to be run twice."""
    tentative = [algorithm for algorithm in algorithms if algorithm.tentative]
    if not tentative or len(view.sampling.frames(view.moments)) < 3:
        return algorithms
    count, census = min(_SCOUTS, len(view.moments) // 3) if view.sampling.sampled else LANES, view.census
    ends = {view.clock.start(int(batch) + 1) for batch in census.batches[np.argsort(census.counts)[-count // 2 :]]}
    spread = view.moments[:: -math.ceil(2 * len(view.moments) / count)]
    times = tuple(sorted(ends.intersection(view.moments).union(spread)))
    scout = History(view.logs, census, replace(view.sampling, sets=1), times, view.traits)
    stretches, groups = split(scout, min(plan.stretches, len(scout.sampling.frames(times))))
    runs = _runs(scout, tentative, {}, Form(keep=0), None, replace(plan, stretches=stretches, groups=groups))
    return [reconciled(a, runs[a.name].notes)[0] if a.tentative else a for a in algorithms]


def _scores(view: View, algorithm: Algorithm, done: Run) -> Scores:
    schema = next((h.schema for h in done.notes if isinstance(h, Heading) and h.name == algorithm.name), None)
    return Scores(view, algorithm, done.blocks, schema, done.notes)
