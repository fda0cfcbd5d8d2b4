"""Connected components, whatever the direction of the edges. They never start warm, since edges leave."""

from dataclasses import dataclass, replace

import numpy as np

from tide.analysis.algorithm import SHARES, Outcome
from tide.api.scores import Scores, run_one
from tide.graph.bulk import BulkSet
from tide.graph.views import View
from tide.kernels import components as kernels
from tide.kernels.lanes import LANES, rows
from tide.partitioned.components import partitioned_components
from tide.partitioned.protocol import PartitionedAlgorithm, PartitionedOutcome
from tide.partitioned.sets import PartitionedSets

_FLOODS = 2


def components(graph: View) -> Scores:
    """Each vertex's probability of being in the largest weakly connected component, the backbone of the graph.

    The summary has `components.count` and the size of that one, `components.giant`. Exact models add a `label`, the
    least id in the vertex's component.

    >>> import tide
    >>> events = tide.read({"src": [1, 2, 8], "dst": [2, 3, 9], "time": [1, 1, 1]})
    >>> tide.components(events.graph(tide.Snapshot(), every=1)).to_pandas()["label"].tolist()
    [1, 1, 1, 8, 8]
    """
    return run_one(graph, Components())


@dataclass(frozen=True)
class Components(PartitionedAlgorithm):
    name = "components"
    forms_groups = True
    both_ways = True

    def run(self, bulk: BulkSet, warm: np.ndarray | None) -> Outcome[np.ndarray]:
        return component_outcome(bulk, weak_roots(bulk))

    def run_partitioned(self, sets: PartitionedSets) -> PartitionedOutcome:
        return partitioned_components(sets)


def weak_roots(bulk: BulkSet) -> np.ndarray:
    """`[vertices, 16]` uint32 vertex numbers, equal just for the members of one weak component."""
    wet, roots = np.zeros(len(bulk), np.uint16), rows(len(bulk), np.uint32)
    wet[:1] = 0xFFFF
    for _ in range(_FLOODS):
        kernels.flood(bulk.indptr, bulk.src, bulk.mask, wet)
    kernels.find_roots(bulk.indptr, bulk.src, bulk.mask, wet, roots)
    return roots


def component_outcome(bulk: BulkSet, roots: np.ndarray) -> Outcome[np.ndarray]:
    """Who is in the largest component, the measures and any labels, from the root of each vertex's component."""
    aggregate, present = bulk.aggregate, bulk.present
    sizes, counts = rows(len(roots), np.uint32, zeroed=True), np.zeros(LANES, np.int64)
    largest, inside = kernels.count_members(roots, present, sizes, counts), rows(len(roots))
    kernels.mark_giant(roots, present, aggregate.order, sizes, largest, inside)
    outcome = Outcome(inside, {"count": counts, "giant": largest}, bounds=SHARES)
    if aggregate.sampling.sampled:
        return outcome
    return replace(outcome, labels=aggregate.labels(group_names(roots, present, np.argsort(aggregate.order))))


def group_names(groups: np.ndarray, present: np.ndarray, precedence: np.ndarray) -> np.ndarray:
    """For each vertex and lane, the member of its group that comes first in the list `precedence`."""
    names = np.zeros(groups.shape, np.uint32)
    kernels.name_groups(groups, present, precedence, names)
    return names
