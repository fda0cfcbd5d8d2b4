"""`run`: several algorithms over one graph or history, sharing the work of building it."""

from collections.abc import Sequence

from tide.analysis.algorithm import Algorithm
from tide.analysis.frame_result import Sink
from tide.analysis.ranking import TableOptions
from tide.analysis.requirements import refuse_extreme_weights
from tide.analysis.scores import ScoreTables
from tide.errors import InputError
from tide.graph.views import View
from tide.graph.warm import WarmStart
from tide.partitioned.plan import run_by_block
from tide.plans.by_set import run_by_set
from tide.plans.choice import choose


def run(
    view: View,
    algorithms: Sequence[Algorithm],
    *,
    keep: int | None = None,
    samples: bool = False,
    sink: Sink | None = None,
    whole_sink: Sink | None = None,
) -> dict[str, ScoreTables]:
    """Each algorithm's tables, by name. The warm states that they leave are recorded in the view.

    A table that is finished in one piece, as all are by set, goes through the `whole_sink` if there is one, and any
    other through the `sink`.
    """
    if not isinstance(view, View):
        raise InputError(
            f"An algorithm takes a graph or a history, as from events.graph(every='1d'), not {type(view).__name__}."
        )
    names = [algorithm.name for algorithm in algorithms]
    for name in {name for name in names if names.count(name) > 1}:
        raise InputError(f"{name} is asked for twice in one run.")
    refuse_extreme_weights(least=view.census.weight, most=view.census.mean_weight)
    options, bound = TableOptions(keep, samples, view.attributes), [algorithm.bind(view) for algorithm in algorithms]
    if view.sampling.unsampled and (refused := [one.name for one in bound if not one.takes_strengths]):
        raise InputError(
            f"{' and '.join(refused)} need{'s' * (len(refused) == 1)} samples, and {view.model.label} is one graph "
            "whose weights are strengths. Leave out --unsampled."
        )
    starts = {one.name: view.inherited[one.warm_key] for one in algorithms if one.warm_key in view.inherited}

    plan = choose(view, bound)
    found: dict[str, tuple[ScoreTables, WarmStart]] = {}
    if some := [one for one in bound if one.name not in plan.by_block]:
        found |= run_by_set(view, some, starts, options, whole_sink or sink, plan.stretches, plan.groups)
    if some := [one for one in bound if one.name in plan.by_block]:
        found |= run_by_block(view, some, starts, options, sink, plan.blocks)
    view.produced.update({algorithm.warm_key: found[algorithm.name][1] for algorithm in algorithms})
    return {name: found[name][0] for name in names}
