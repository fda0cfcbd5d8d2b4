"""All that a report says, in a size that grows neither with the graph nor with the number of runs."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from tide.analysis.scores import ScoreTables
from tide.errors import InputError
from tide.graph.views import View
from tide.models import Clock, Decay, Window
from tide.report.excerpts import arrivals, last_tops, ties_among
from tide.report.wording import display_names, shown
from tide.trends.places import scorers

TOP = 100  # rows of each time that are read
LISTED = 10  # rows of each table on the page
DRAWN = 30  # vertices in the drawing
RANKED_TIMES = 72  # the newest times, whose rankings are kept
OLDER_TIMES = 128  # at most so many earlier ones keep their measures
# These give the chance of belonging to something, so their first rows are no leaders.
STRUCTURAL = ("components", "strong_components", "communities")
_RELATIVE = ("distance", "spread")  # these rank by nearness to the sources, so they lead a page only if alone
_FORMAT = 1
_KEYS = ("every", "timezone", "look_back", "names", "health", "source", "simulated")
_MOMENT_KEYS = ("time", "complete", "measures", "rankings")
_FRONT_KEYS = ("time", "models", "tables", "rankings", "ties", "directed", "ascending")


class Row(NamedTuple):
    vertex: str
    mean: float
    low: float
    high: float

    @property
    def error(self) -> float:
        """The longer side of the interval, which may be cut off on the other."""
        return max(self.high - self.mean, self.mean - self.low)


Ranking = dict[str, float]  # the scores of the first vertices that have one, best first


@dataclass(frozen=True)
class Moment:
    """One time under the main model, with a ranking for each algorithm. A measure is `mean, low, high`."""

    time: int
    complete: bool
    measures: dict[str, list[float]]
    rankings: dict[str, Ranking]


@dataclass(frozen=True)
class Front:
    """The newest time in detail.

    `tables` are by model and then by algorithm, with the main one of each first, and `rankings` are the main
    algorithm's under each model. A tie is two places in the main ranking and the mean number of edges between them.
    """

    time: int
    models: dict[str, str]  # how each is described
    tables: dict[str, dict[str, list[Row]]]
    rankings: dict[str, Ranking]
    ties: list[tuple[int, int, float]]
    directed: bool
    ascending: list[str]  # the algorithms whose least score is the best


@dataclass(frozen=True)
class Digest:
    """The main model is the first decay that was run, or else the first model. Ranks are compared `look_back` batches
    apart."""

    every: str
    timezone: str
    look_back: int
    moments: list[Moment]
    front: Front
    names: dict[str, str]
    health: dict[str, Any]
    source: str = ""
    simulated: bool = False

    @classmethod
    def of(
        cls,
        results: Mapping[str, Mapping[str, ScoreTables]],
        health: Mapping[str, Any] | None = None,
        *,
        source: str = "",
        simulated: bool = False,
    ) -> Digest:
        """From each model's scores by algorithm. `health` is facts about the run, where a dict is a group of them."""
        if not (results and all(results.values())):
            raise InputError("A report needs the scores of at least one algorithm.")
        everything = [scores.view for model in results.values() for scores in model.values()]
        if len({view.clock for view in everything}) > 1:
            raise InputError("The scores in one report must have the same batch length and time zone.")
        if any(len({scores.view.moments for scores in model.values()}) > 1 for model in results.values()):
            raise InputError("In a report, the scores under one model must be of the same times.")
        views = {label: next(iter(scores.values())).view for label, scores in results.items()}
        labels = sorted(views, key=lambda label: not views[label].sampling.sampled)
        view = views[labels[0]]
        heads = {label: _heads(results[label], RANKED_TIMES if label == labels[0] else 1) for label in labels}
        every_table = [table for model in heads.values() for tables in model.values() for table in tables.values()]
        return cls(
            str(view.clock.every),
            view.clock.timezone,
            _look_back(view),
            _moments(view, results[labels[0]], heads[labels[0]]),
            _front(views, results, heads),
            {vertex: name for table in every_table for vertex, name in display_names(table).items()},
            dict(health or {}),
            source,
            simulated,
        )

    @property
    def clock(self) -> Clock:
        return Clock.of(self.every, self.timezone)

    @property
    def model(self) -> str:
        return next(iter(self.front.models))

    @property
    def algorithm(self) -> str | None:
        """The main one: the first that ranks vertices."""
        return next(iter(self.front.tables[self.model]), None)

    def after(self, previous: Digest | None, ends: bool = False) -> Digest:
        """With the times of earlier runs, which this run's replace. If it `ends` the history, later ones go.

        The newer front stands, with the name of the input and the facts of the run that it came from.
        """
        if previous is None or (previous.clock, previous.model) != (self.clock, self.model):
            return self
        earlier = [moment for moment in previous.moments if not ends or moment.time <= self.front.time]
        by_time = {moment.time: moment for moment in (*earlier, *self.moments)}
        times = _kept(sorted(by_time), self.clock)
        moments = [replace(by_time[time], rankings={}) for time in times[:-RANKED_TIMES]]
        moments += [by_time[time] for time in times[-RANKED_TIMES:]]
        newer = self if ends or self.front.time >= previous.front.time else previous
        front = newer.front
        used = {vertex for moment in moments for ranking in moment.rankings.values() for vertex in ranking}
        used |= {vertex for ranking in front.rankings.values() for vertex in ranking}
        used |= {row.vertex for tables in front.tables.values() for rows in tables.values() for row in rows}
        names = {vertex: name for vertex, name in (previous.names | self.names).items() if vertex in used}
        return replace(newer, moments=moments, names=names)

    def to_json(self) -> str:
        """`_report.json`. Its keys are spelt out, so that a change to these classes cannot change it."""
        moments = [{key: getattr(moment, key) for key in _MOMENT_KEYS} for moment in self.moments]
        front = {key: getattr(self.front, key) for key in _FRONT_KEYS}
        record = {"format": _FORMAT, "moments": moments, "front": front} | {key: getattr(self, key) for key in _KEYS}
        return json.dumps(record, separators=(",", ":"), default=str)

    @classmethod
    def from_json(cls, text: str | bytes) -> Digest:
        try:
            record = json.loads(text)
            if record["format"] != _FORMAT:
                raise ValueError(f"it has format {record['format']}, and this version of Tide reads format {_FORMAT}")
            front = {key: record["front"][key] for key in _FRONT_KEYS}
            front["ties"] = list(map(tuple, front["ties"]))
            for tables in front["tables"].values():
                tables.update({name: [Row(*row) for row in rows] for name, rows in tables.items()})
            moments = [Moment(**{key: moment[key] for key in _MOMENT_KEYS}) for moment in record["moments"]]
            return cls(moments=moments, front=Front(**front), **{key: record[key] for key in _KEYS})
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"The stored digest of the report cannot be read: {error}.") from None


Heads = dict[str, dict[int, pa.Table]]  # by algorithm, then by time


def _heads(results: Mapping[str, ScoreTables], times: int) -> Heads:
    """The first rows of the last few times, for each algorithm that ranks vertices."""
    names = [name for name, scores in results.items() if scores.schema is not None and name not in STRUCTURAL]
    return {name: last_tops(results[name], TOP, times) for name in sorted(names, key=_RELATIVE.__contains__)}


def _ranking(table: pa.Table) -> Ranking:
    rows = zip(table["vertex"].to_pylist(), table["mean"].to_pylist(), strict=True)
    return {shown(vertex): float(f"{mean:.7g}") for vertex, mean in rows}


def _moments(view: View, results: Mapping[str, ScoreTables], heads: Heads) -> list[Moment]:
    clock, census = view.clock, view.census
    measures: dict[int, dict[str, list[float]]] = {time: {} for time in _kept(list(view.moments), clock)}
    for measure in (measure for scores in results.values() for measure in scores.measures):
        if measure.time in measures and measure.measure != "complete":
            measures[measure.time][measure.measure] = [measure.mean, measure.low, measure.high]
    moments = []
    for (time, found), count in zip(measures.items(), arrivals(view, list(measures)), strict=True):
        if clock.start(clock.batch(time)) == time:
            found["arrivals"] = [count] * 3
        tables = {name: by_time[time] for name, by_time in heads.items() if time in by_time}
        rankings = {name: _ranking(scorers(table, results[name].algorithm.ascending)) for name, table in tables.items()}
        moments.append(Moment(time, bool(census.complete(clock, time)), found, rankings))
    return moments


def _front(views: dict[str, View], results: Mapping[str, Mapping[str, ScoreTables]], heads: dict[str, Heads]) -> Front:
    # A model whose graph stood still ends earlier than the others, and its last table still holds.
    newest = {label: {name: found[max(found)] for name, found in heads[label].items() if found} for label in heads}
    label = next(iter(heads))
    view, main = views[label], next(iter(newest[label]), "")
    ascending = [name for name, scores in results[label].items() if scores.algorithm.ascending]
    scoring = {model: scorers(tables[main], main in ascending) for model, tables in newest.items() if main in tables}
    drawn = scoring[label]["vertex"][:DRAWN].to_pylist() if main else []
    counts = ties_among(view, drawn).tolist() if len(drawn) > 1 else []
    return Front(
        view.moments[-1],
        {model: views[model].sampling.description for model in heads},
        {model: {name: _rows(table) for name, table in tables.items()} for model, tables in newest.items()},
        {model: _ranking(table) for model, table in scoring.items()},
        [(i, j, count) for i, row in enumerate(counts) for j, count in enumerate(row) if count and i != j],
        view.traits.directed,
        ascending,
    )


def _rows(table: pa.Table) -> list[Row]:
    rows = table.slice(0, LISTED).select(Row._fields).to_pylist()
    return [Row(**row | {"vertex": shown(row["vertex"])}) for row in rows]


def _look_back(view: View) -> int:
    """Long enough for the graph to have mostly turned over: two half-lives, or the window."""
    model, clock = view.model, view.clock
    batches = model.age_below(0.26, clock) if isinstance(model, Decay) else None
    if isinstance(model, Window):
        batches = round(model.length.span / clock.every.span)
    return min(max(1, 7 if batches is None else batches), RANKED_TIMES)


def _kept(times: list[int], clock: Clock) -> list[int]:
    """The newest times, and of the rest the last in every 2, 4, 8... batches, so that they span the whole past."""
    older = {clock.batch(time): time for time in times[:-RANKED_TIMES]}
    while len(older) > OLDER_TIMES:
        older = {batch // 2: time for batch, time in older.items()}
    return [*older.values(), *times[-RANKED_TIMES:]]
