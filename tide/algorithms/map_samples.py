"""A user's function of one graph, mapped over all the samples.

A GraphFrames function starts Spark jobs of its own, so the driver calls it, one sample at a time. The edges stay on
Spark, and only the values of the vertices come back to be tallied.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.algorithms.degree import Degree
from tide.analysis.frame_result import FrameResult, ResultSummary
from tide.analysis.ranking import TableOptions
from tide.api.scores import Scores, run_one
from tide.errors import InputError
from tide.graph.aggregate import EdgelessAggregate
from tide.graph.masked_frames import MaskedFrames
from tide.graph.vertices import Vertices
from tide.graph.views import View
from tide.kernels.lanes import LANES
from tide.notices import progress
from tide.programs.mapped import Answer, Mapped, name_of


def map_samples(
    graph: View,
    function: Callable[[Any], Any],
    *,
    library: str = "networkx",
    simple: bool = False,
    missing: float = 0.0,
    name: str | None = None,
    processes: bool = True,
) -> Scores:
    """Call `function` with each sample as a `networkx`, `scipy`, `networkit` or `graphframes` graph, and combine.

    For scores it returns a dict by vertex, an array in the order of the ids, a set of vertices or a DataFrame of `id`
    and a value. For the summary it returns a number, or several as a named tuple or a dataclass. A vertex without a
    value counts as `missing`; if that is NaN, means are over the samples that have one, whose share is `defined`.

    >>> import networkx, tide
    >>> events = tide.read({"src": ["a", "b"], "dst": ["b", "c"], "time": [1, 1]})
    >>> tide.map_samples(events.graph(every=1), networkx.harmonic_centrality).to_pandas()["mean"].tolist()
    [1.5, 1.0, 0.0]
    """
    mapped = Mapped(name or name_of(function), function, library, simple, missing, processes)
    if library != "graphframes":
        return run_one(graph, mapped)
    return _map_graphframes(graph, mapped)


def _map_graphframes(view: View, mapped: Mapped) -> Scores:
    sizes = run_one(view, Degree()).all_measures  # which every summary has
    results = [_analysed(view.at(time), mapped) for time in view.moments]
    tables = view.engine.distribute([table for result in results for table in result.tables])
    return Scores.of(view, mapped, tables, [ResultSummary(sizes, {}), *(result.summary() for result in results)])


def _analysed(graph: View, mapped: Mapped) -> FrameResult:
    frames, options, result = MaskedFrames.of(graph), TableOptions(attributes=graph.attributes), FrameResult()
    try:
        frames.edges.persist()
        found = frames.vertices.persist().select("id").distinct().toArrow()
        ids = found["id"].cast(graph.id_type).combine_chunks().sort()
        aggregate = EdgelessAggregate(Vertices.empty().extend([ids])[0], graph.sampling, graph.moments, graph.traits)
        with progress(mapped.name, graph.samples) as tick:
            for index in range(graph.sampling.sets):
                samples = range(index * LANES, index * LANES + aggregate.lanes)
                outcome = mapped.outcome(len(ids), (_answer(frames.sample(i), mapped, ids, tick) for i in samples))
                result.add(FrameResult.of(mapped, aggregate, index, np.ones(len(ids), np.uint16), outcome, options))
        return result.finished()
    finally:
        frames.edges.unpersist()
        frames.vertices.unpersist()


def _answer(sample: Any, mapped: Mapped, ids: pa.Array, tick: Callable[[], None]) -> tuple[np.ndarray, Answer]:
    """The function's answer for one sample, as if all the `ids` were its vertices."""
    everyone = np.arange(len(ids))
    if not len(ids):
        return everyone, (None, {})
    result = mapped.function(sample)
    result = getattr(result, "vertices", result)  # PageRank, for one, gives a whole GraphFrame
    tick()
    if not hasattr(result, "sparkSession"):
        return everyone, mapped.understood(result, ids)
    added = [name for name in result.columns if name not in sample.vertices.columns]
    if "id" not in result.columns or len(added) != 1:
        raise InputError(f"{mapped.name} must return `id` and one new column of numbers, not {result.columns}.")
    table = result.select("id", result[added[0]].cast("double").alias("value")).toArrow()
    places = pc.index_in(table["id"].cast(ids.type), ids)
    if places.null_count or pc.count_distinct(places).as_py() != len(places):
        raise InputError(f"{mapped.name} must return at most one row for each vertex of the sample, and no others.")
    return places.to_numpy(), (table["value"].fill_null(float(mapped.missing)).to_numpy(), {})
