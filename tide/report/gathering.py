"""From scores to the parts of a digest."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from tide.analysis.scores import ScoreTables
from tide.analysis.terms import Explainable
from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.graph.views import View
from tide.models import Decay, Window
from tide.models.clock import EARLIEST
from tide.report.excerpts import arrivals, tops_at
from tide.report.interactions import backings, ties_among
from tide.report.network import TIES_A_VERTEX, with_backers
from tide.report.records import LISTED, RANKED_TIMES, TOP, Backing, Change, Counting, Front, Moment, Ranking, Row
from tide.report.retention import kept_changes, kept_times
from tide.report.wording import display_names, sampling_of, scores_title, shown
from tide.trends.changes import find_changes, judged_batches
from tide.trends.places import rows_of, scorers

_DRAWN = 105  # vertices in the picture
_BACKED = 3  # the first vertices of each time whose backings are kept

Results = Mapping[str, Mapping[str, ScoreTables]]  # by model, then by algorithm
Heads = dict[str, dict[int, pa.Table]]  # the first rows that have a score, by algorithm, then by time


@dataclass(frozen=True, eq=False)
class Gathering:
    """One run's results, with the table of its changes if that has been worked out."""

    results: Results
    found_changes: pa.Table | None

    def __post_init__(self) -> None:
        models = self.results.values()
        if not (models and all(models)):
            raise InputError("A report needs the scores of at least one algorithm.")
        if len({scores.view.clock for model in models for scores in model.values()}) > 1:
            raise InputError("The scores in one report must have the same batch length and time zone.")
        if any(len({scores.view.moments for scores in model.values()}) > 1 for model in models):
            raise InputError("In a report, the scores under one model must be of the same times.")

    @cached_property
    def views(self) -> dict[str, View]:
        """By model, with the main one first: the first decay, or else the first of all."""
        views = {label: next(iter(scores.values())).view for label, scores in self.results.items()}
        return dict(sorted(views.items(), key=lambda item: not isinstance(item[1].model, Decay)))

    @property
    def view(self) -> View:
        return self.views[self._label]

    @property
    def look_back(self) -> int:
        """Batches enough for the graph to have mostly turned over: two half-lives, or the window."""
        model, clock = self.view.model, self.view.clock
        batches = model.age_below(0.26, clock) if isinstance(model, Decay) else None
        if isinstance(model, Window):
            batches = round(model.length.span / clock.every.span)
        return min(max(1, 7 if batches is None else batches), RANKED_TIMES)

    def moments(self) -> list[Moment]:
        view, clock = self.view, self.view.clock
        measures: dict[int, dict[str, list[float]]] = {time: {} for time in self._times}
        for measure in (measure for scores in self.results[self._label].values() for measure in scores.measures):
            if measure.time in measures and measure.measure != "complete":
                measures[measure.time][measure.measure] = [measure.mean, measure.low, measure.high]
        moments = []
        for (time, found), count in zip(measures.items(), arrivals(view, self._times), strict=True):
            if clock.start(clock.batch(time)) == time:
                found["arrivals"] = [count] * 3
            tables = {name: by_time[time] for name, by_time in self._heads[self._label].items() if time in by_time}
            rankings = {name: _ranking(table) for name, table in tables.items()}
            errors = _errors(tables[self._main]) if self._main in tables else []
            complete = bool(view.census.complete(clock, time))
            backed = self._shown_backings(time, self._leaders(time)[:_BACKED])
            moments.append(Moment(time, complete, found, rankings, errors, backed))
        return moments

    def front(self) -> Front:
        view, time = self.view, self._time
        tables = {
            label: {name: by_time[self._time_of(label)] for name, by_time in heads.items() if by_time}
            for label, heads in self._heads.items()
        }
        kinds = Counter(change.change for change in self._all_changes if change.time == self._tested)
        return Front(
            time,
            bool(view.census.complete(view.clock, time)),
            {label: self._counting(label) for label in self.views},
            {label: {name: _rows(table) for name, table in own.items()} for label, own in tables.items()},
            {label: _ranking(own[self._main]) for label, own in tables.items() if self._main in own},
            list(map(shown, self._drawn)),
            ties_among(view, self._drawn, time, TIES_A_VERTEX * _DRAWN) if len(self._drawn) > 1 else [],
            view.traits.directed,
            [name for name, scores in self.results[self._label].items() if scores.algorithm.ascending],
            {name: scores_title(scores) for model in self.results.values() for name, scores in model.items()},
            self._shown_backings(time, list(self._backings[time])),
            self._counted[0],
            self._tested,
            dict(sorted(kinds.items())),
        )

    def changes(self) -> list[Change]:
        return [change._replace(vertex=shown(change.vertex)) for change in self._kept_changes]

    def names(self) -> dict[str, str]:
        """The display names of all the vertices that the parts mention."""
        if self.view.attributes is None:
            return {}
        tables = [table for heads in self._heads.values() for by_time in heads.values() for table in by_time.values()]
        ids = {str(vertex) for table in tables for vertex in table["vertex"].to_pylist()}
        ids |= {other for found in self._backings.values() for backing in found.values() for other in backing.largest}
        ids |= {change.vertex for change in self._kept_changes}
        return display_names(self.view.attributes.joined(pa.table({"vertex": pa.array(sorted(ids), TEXT)})))

    @property
    def _label(self) -> str:
        return next(iter(self.views))

    @property
    def _main(self) -> str:
        """The name of the main algorithm, which is empty if none ranks vertices."""
        return next(iter(self._heads[self._label]), "")

    @cached_property
    def _times(self) -> list[int]:
        return sorted({*kept_times(list(self.view.moments), self.view.clock), self._time})

    @cached_property
    def _time(self) -> int:
        """The time of the headline."""
        view = self.view
        return next((time for time in view.moments[::-1] if view.census.complete(view.clock, time)), view.moments[-1])

    def _time_of(self, label: str) -> int:
        """A model's time that holds at the headline's, or else its first. One whose graph stood still has fewer."""
        moments = self.views[label].moments
        return next((time for time in moments[::-1] if time <= self._time), moments[0])

    def _counting(self, label: str) -> Counting:
        view, time = self.views[label], self._time_of(label)
        description = sampling_of(next(iter(self.results[label].values())), time).description
        if view.is_history:
            time = max(time, self._time)
        if isinstance(view.model, Window):
            return Counting("window", description, str(view.model.length), time)
        return Counting("decay" if isinstance(view.model, Decay) else "snapshot", description, "", time)

    @cached_property
    def _heads(self) -> dict[str, Heads]:
        return {
            label: _heads(self.results[label], self._times if label == self._label else [self._time_of(label)])
            for label in self.views
        }

    def _leaders(self, time: int) -> list[str]:
        table = self._heads[self._label].get(self._main, {}).get(time)
        return [] if table is None else list(map(str, table["vertex"].to_pylist()))

    @cached_property
    def _drawn(self) -> list[str]:
        return with_backers(self._leaders(self._time), self._backings[self._time], _DRAWN)

    @cached_property
    def _counted(self) -> tuple[str, bool]:
        """The direction of the interactions that the main score comes from, and whether their weights count."""
        algorithm = self.results[self._label][self._main].algorithm if self._main else None
        if not isinstance(algorithm, Explainable):
            return "both", False
        terms = algorithm.terms()
        return self.view.traits.way(terms.direction), terms.weight

    @cached_property
    def _backings(self) -> dict[int, dict[str, Backing]]:
        wanted = {time: self._leaders(time)[:_BACKED] for time in self._times[-RANKED_TIMES:]}
        changed = [change.vertex for change in self._kept_changes if change.time == self._tested]
        return backings(self.view, wanted | {self._time: self._leaders(self._time) + changed}, *self._counted)

    def _shown_backings(self, time: int, vertices: Sequence[str]) -> dict[str, Backing]:
        found = self._backings.get(time, {})
        return {
            shown(vertex): backing._replace(largest={shown(other): part for other, part in backing.largest.items()})
            for vertex in vertices
            if (backing := found.get(vertex))
        }

    @cached_property
    def _tested(self) -> int | None:
        """The end of the last complete batch that has events, even if the scores are only of a later time, unless it
        has too short a past for a change to be found."""
        clock, census = self.view.clock, self.view.census
        if census.newest == EARLIEST:
            return None
        over = census.batches[census.batches < clock.batch(min(self._time, census.newest))]
        time = clock.start(int(over[-1]) + 1) if len(over) else None
        return time if time is not None and len(judged_batches(self.view.at(time))) else None

    @cached_property
    def _all_changes(self) -> list[Change]:
        view, tables = self.view, [find_changes(self.view) if self.found_changes is None else self.found_changes]
        if self._tested is not None and self._tested not in view.moments:
            tables.append(find_changes(view.at(self._tested)))
        found: list[Change] = []
        for table in tables:
            columns = [table["time"].cast(pa.int64()), table["vertex"].cast(TEXT)]
            columns += [table[name] for name in Change._fields[2:]]
            found += map(Change._make, zip(*(column.to_pylist() for column in columns), strict=True))
        return [change._replace(expected=float(f"{change.expected:.4g}")) for change in found]

    @cached_property
    def _kept_changes(self) -> list[Change]:
        return kept_changes(self._all_changes, self._times)


def _heads(results: Mapping[str, ScoreTables], times: Sequence[int]) -> Heads:
    """For each algorithm that ranks vertices. Those that rank by nearness to sources lead a page only if alone."""
    ranking = [scores for scores in results.values() if scores.schema is not None and not scores.algorithm.forms_groups]
    return {
        scores.name: {
            time: _scoring(table, scores.algorithm.ascending) for time, table in tops_at(scores, TOP, times).items()
        }
        for scores in sorted(ranking, key=lambda scores: scores.algorithm.from_sources)
    }


def _scoring(table: pa.Table, ascending: bool) -> pa.Table:
    """The rows that earn a place, which a score of 0 does not."""
    table = table.select(Row._fields)
    scoring = scorers(table, ascending)["vertex"]
    return table if len(scoring) == len(table) else rows_of(table, scoring)


def _ranking(table: pa.Table) -> Ranking:
    rows = zip(table["vertex"].to_pylist(), table["mean"].to_pylist(), strict=True)
    return {shown(vertex): float(f"{mean:.7g}") for vertex, mean in rows}


def _errors(table: pa.Table) -> list[float]:
    mean, low, high = (table[name].to_numpy() for name in Row._fields[1:])
    return [float(f"{error:.3g}") for error in np.maximum(high - mean, mean - low).tolist()]


def _rows(table: pa.Table) -> list[Row]:
    return [Row(**row | {"vertex": shown(row["vertex"])}) for row in table.slice(0, LISTED).to_pylist()]
