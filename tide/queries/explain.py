"""Why a vertex has its score: the parts that add up to it, by source, kind and age."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.algorithm import Algorithm
from tide.analysis.scores import ScoreTables
from tide.analysis.terms import Explainable, Terms
from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.graph.attributes import Attributes
from tide.graph.pieces import stable_order
from tide.graph.views import View
from tide.queries import dispatch
from tide.queries.breakdown import Breakdown, masks_in
from tide.queries.index import count_samples

BY = ("source", "kind", "age")
# For the scores that are still in use: the breakdown at the last time that was asked about.
_kept: WeakKeyDictionary[ScoreTables, Breakdown] = WeakKeyDictionary()


def explain(scores: ScoreTables, vertex: Any, *, by: Any = "source", at: Any = None) -> Any:
    """What the degree, Katz or PageRank of one vertex, or of each of several, is made of.

    `by` is one or more of `source`, `kind` and `age`, in batches. The table has `vertex`, those columns, and `part`,
    `fraction`, `events` and `share`, largest part first, or youngest first by age alone. The parts add up to the
    score; `share` is that of the samples that hold any of a part's events. PageRank's random jump is a part of its
    own, marked in `jump`. `at` picks a time of a history, by default the last. It is a pandas DataFrame or, on Spark,
    a Spark one.

    >>> import tide
    >>> events = tide.read({"src": ["a", "a", "a", "b"], "dst": ["c", "c", "c", "c"], "time": [1, 1, 1, 1]})
    >>> tide.degree(events.graph(every=1)).explain("c")[["source", "part", "fraction"]].values.tolist()
    [['a', 3.0, 0.75], ['b', 1.0, 0.25]]
    """
    if not isinstance(scores, ScoreTables):
        raise InputError(f"explain takes scores, as from tide.katz(graph), not {type(scores).__name__}.")
    terms_of(scores.algorithm)
    grouping, graph = as_grouping(by), _graph_at(scores, at)
    (ids,) = dispatch.askable(graph, [dispatch.texts(vertex)], None)
    return find_parts(scores, graph, ids, [grouping])[0].frame()


def find_parts(
    scores: ScoreTables, graph: View, ids: list[str], groupings: list[tuple[str, ...]]
) -> list[dispatch.Answer]:
    """For known vertices of the graph at one of the scores' times: an answer for each way of grouping the parts."""
    terms = terms_of(scores.algorithm)
    breakdown = Breakdown.of(graph, terms, ids) if graph.asked_once else _kept.get(scores)
    if breakdown is None or breakdown.graph is not graph:
        breakdown = _kept[scores] = Breakdown.of(graph, terms)
    asked, parts, totals = pa.array(ids, TEXT).cast(graph.id_type), breakdown.parts(ids), np.full(len(ids), np.nan)
    if terms.passed:
        rows = reported(scores, graph, ids)
        totals = rows["mean"].take(pc.index_in(asked, rows["vertex"].cast(asked.type))).to_numpy()
    jumps = terms.walk is not None
    sums = [_Sum(by, asked, totals, jumps, graph.samples, graph.attributes) for by in groupings]
    return [dispatch.Answer(parts.map(each.table), each.schema) for each in sums]


def reported(scores: ScoreTables, graph: View, ids: list[str]) -> pa.Table:
    """The rows of some vertices in the scores at a graph's time."""
    assert scores.schema is not None
    time, wanted = graph.moments[0], pa.array(ids, TEXT).cast(scores.schema.field("vertex").type)
    tables = scores.ranked().filter(lambda block: block.time == time).map(lambda block: block.table)
    found = tables.map(lambda table: table.take(pc.indices_nonzero(pc.is_in(table["vertex"], wanted)))).collect()
    return pa.concat_tables(found or [scores.schema.empty_table()])


def terms_of(algorithm: Algorithm) -> Terms:
    """How the algorithm's score is a sum, or a refusal if it is none."""
    if not isinstance(algorithm, Explainable):
        raise InputError(f"explain is for degree, expected_degree, katz and pagerank, not {algorithm.name}.")
    return algorithm.terms()


def as_grouping(by: Any) -> tuple[str, ...]:
    names = [name.strip() for name in by.split(",")] if isinstance(by, str) else dispatch.texts(by)
    if not names or not set(names) <= set(BY):
        raise InputError(f"--by must be one or more of source, kind and age, not {by!r}.")
    return tuple(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class _Sum:
    """Adds up the parts of the events. `totals` has the reported score of each asked vertex, if it was iterated."""

    by: tuple[str, ...]
    asked: pa.Array
    totals: np.ndarray
    jumps: bool
    samples: int
    attributes: Attributes | None

    @property
    def schema(self) -> pa.Schema:
        types = dict.fromkeys(("number", "age", "events"), pa.int64()) | {"source": self.asked.type, "kind": TEXT}
        return self.table(pa.schema(types | {"part": pa.float64(), "mask 0": pa.uint64()}).empty_table()).schema

    def table(self, parts: pa.Table) -> pa.Table:
        group = parts["number"].to_numpy()
        for name in self.by:
            coded = parts[name].combine_chunks().dictionary_encode("encode")
            pairs = pa.array(group * len(coded.dictionary) + coded.indices.to_numpy())
            group = pairs.dictionary_encode().indices.to_numpy().astype(np.int64)
        order = stable_order(group)
        starts = np.flatnonzero(np.diff(group[order], prepend=-1))
        part, events = (np.add.reduceat(parts[name].to_numpy()[order], starts) for name in ("part", "events"))
        held = count_samples(np.bitwise_or.reduceat(masks_in(parts).take(order, axis=0), starts))
        keys = parts.select(["number", *BY]).take(order[starts])
        numbers, jump = keys["number"].to_numpy(), keys["source"].is_null().to_numpy()
        total = np.bincount(numbers, part)[numbers]
        fraction = part / np.where(total == 0, np.nan, total)
        # An iterated score was solved again, to within `tol` of the one that was reported.
        part = np.where(np.isnan(fraction * self.totals[numbers]), part, fraction * self.totals[numbers])
        columns = {"number": numbers, "vertex": self.asked.take(numbers), **{name: keys[name] for name in self.by}}
        columns |= {"part": part, "fraction": pa.array(fraction, from_pandas=True), "events": events}
        columns["share"] = pa.array(held / self.samples, mask=jump)
        table = pa.table(columns | ({"jump": jump} if self.jumps else {}))
        largest = [] if self.by == ("age",) else [("part", "descending")]
        table = table.sort_by([("number", "ascending"), *largest, *((name, "ascending") for name in self.by)])
        attributes = self.attributes if "source" in self.by else None
        return dispatch.with_attributes(table.drop_columns("number"), "source", attributes)


def _graph_at(scores: ScoreTables, at: Any) -> View:
    view, clock = scores.view, scores.view.clock
    time = view.moments[-1] if at is None else clock.parse(at, "at")
    if time not in view.moments:
        nearest = min(view.moments, key=lambda moment: abs(moment - time))
        raise InputError(f"There are no scores at {clock.show(time)}. The nearest are at {clock.show(nearest)}.")
    if scores in _kept and _kept[scores].graph.moments == (time,):
        return _kept[scores].graph
    return view.at(time)
