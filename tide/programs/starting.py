"""`iterate`: the way to start a vertex program under either plan."""

from functools import singledispatch

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tide.analysis.lanes import Lanes, Values
from tide.engines.threads import cores
from tide.graph.bulk import BulkSet
from tide.graph.weighted import WeightedGraph
from tide.programs.iteration import Iteration
from tide.programs.program import Program
from tide.programs.shared import SharedSweeps
from tide.programs.sparse import SparseSweeps
from tide.programs.sweeps import Sweeps
from tide.programs.vectors import VectorSweeps

WORTH_SHARING = 1 << 22  # edges in a bulk set, from which spare cores help with it
_SPARSE = 0.7  # the share of the vertices with an edge in, below which the others are left to rest


@singledispatch
def iterate(
    bulk: Lanes[Values],
    program: Program,
    start: Values | None = None,
    dtype: DTypeLike | None = None,
    lane_values: ArrayLike = 0.0,
) -> Iteration[Values]:
    """An iteration that has taken no step yet. The program sees a lane's item of `lane_values` as `vertex.lane_value`.

    The by-block plan registers its own kind of lanes.
    """
    raise TypeError(f"No iteration is registered for {type(bulk).__name__}.")


def _in_this_task(
    bulk: BulkSet,
    program: Program,
    start: np.ndarray | None = None,
    dtype: DTypeLike | None = None,
    lane_values: ArrayLike = 0.0,
) -> Sweeps:
    if program.in_place and (order := bulk.aggregate.along_chains(bulk.direction)) is not None:
        return Sweeps(bulk, program, start, dtype, lane_values, order[order < len(bulk)])
    if cores() > 1 and len(bulk.mask) >= WORTH_SHARING:
        return SharedSweeps(bulk, program, start, dtype, lane_values)
    if program.in_place and program.settles_at_once and len(bulk.receivers) < _SPARSE * len(bulk):
        return SparseSweeps(bulk, program, start, dtype, lane_values)
    return Sweeps(bulk, program, start, dtype, lane_values)


iterate.register(BulkSet, _in_this_task)


iterate.register(WeightedGraph, VectorSweeps)
