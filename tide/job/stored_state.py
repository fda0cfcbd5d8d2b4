"""The state of a job with `--state`, through one run."""

import time as wall
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial

import pyarrow as pa

from tide.api.events import Events
from tide.api.graphs import History
from tide.engines import Parts, engine_for
from tide.errors import InputError
from tide.events.table import Traits
from tide.files.locating import locate
from tide.graph.erasure import Erased
from tide.graph.log import Log
from tide.graph.partitions import extend_logs
from tide.graph.repeats import Deliveries
from tide.graph.sampling import Sampling
from tide.graph.timeline import Census, now, paced, surveyed
from tide.graph.views import View, joint_traits
from tide.job.committing import attempting, commit, finish
from tide.job.flow import Advanced, RunState
from tide.job.options import JobOptions
from tide.job.publishing.published import erased_in
from tide.job.publishing.reporting import Report
from tide.job.result import Result
from tide.job.schedule import Schedule
from tide.job.sources.intake import Intake, from_memory, with_batch
from tide.job.sources.kafka import from_kafka
from tide.job.sources.landing import from_files
from tide.job.sources.redelivery import is_retry, new_rows
from tide.job.sources.rereading import reread
from tide.job.sources.source import Source
from tide.job.sources.spark_table import from_catalog
from tide.job.sources.versioned import from_versioned
from tide.models.clock import EARLIEST, LATEST
from tide.notices import notice
from tide.state.consumed import load_consumed, save_consumed
from tide.state.erasing import erased_state
from tide.state.ledger import Ledger
from tide.state.logs import load_logs, save_logs
from tide.state.manifest import Manifest
from tide.state.opening import tell_if_inexact
from tide.state.records import Record, pace_from, traits_record
from tide.state.settings import differences, graph_settings, model_recipe
from tide.state.warm_files import load_warm, save_warm


class StoredState(RunState):
    """`manifest` is the last commit. With `polling`, a run that finds nothing new leaves no record."""

    def __init__(
        self,
        job: JobOptions,
        samplings: list[Sampling],
        source: Source,
        batch_id: int | str | None = None,
        polling: bool = False,
    ) -> None:
        """Open the state, and finish what the run before it left undone."""
        super().__init__(job, samplings, source)
        self.batch_id, self.polling, self.engine = batch_id, polling, engine_for(source.spark)
        self.ledger = Ledger.at(job.state, source.spark)
        latest = self.ledger.latest()
        if latest.partitions:
            self._refuse_changes(latest)
        self.schedule = Schedule.of(samplings, job.start, job.end, job.lateness).from_state(latest)
        with self.ledger.guard(latest.number):
            self.ledger.verify(latest)
            self._finish(latest)
        self.manifest = self.ledger.fenced(latest)
        if self.manifest is not latest:
            self._finish(self.manifest)
        self._erase_as_output()
        self._attempt = self.ledger.attempt(self.manifest)  # the name of this run's folder
        self._next = self.manifest  # what it will commit
        self._logs: Parts[Log] | None = None  # once they have been advanced
        self._arrived: Parts[pa.Table] | None = None  # the rows that were added to them
        self._revised = False  # whether stored rows were replaced by others

    def start_report(self) -> Report:
        return Report(self.job, self.samplings, self.source, f"{self.manifest.name}-{self._attempt}", self.manifest)

    def attempt(self) -> AbstractContextManager[None]:
        return attempting(self.ledger, self.manifest.number, self._attempt)

    def read(self) -> Intake:
        source, job, ledger, before, schedule = self.source, self.job, self.ledger, self.manifest, self.schedule
        seen = before.batch_ids if self.batch_id is None else with_batch(before.batch_ids, self.batch_id)
        retried = self.batch_id is not None and seen == before.batch_ids
        if source.kind == "versioned":
            return from_versioned(source, before, schedule)
        table = source.name if source.kind == "table" else None
        if before.partitions and table != before.table:
            raise InputError(
                f"This state reads {before.table or 'no table'}. A table is read by time range, so it must be the only "
                "source that its state ever has."
            )
        if table:
            intake = from_catalog(source, before, schedule)
        elif source.kind == "kafka":
            intake = from_kafka(source, before, job.skip_lost_offsets)
        elif source.kind == "files":
            consumed = load_consumed(ledger, before)
            intake = from_files(source, consumed, before.reading, schedule.clock.calendar, job.mark_read)
        elif self.batch_id is None or retried or source.repeats == "once":
            intake = from_memory(source, before, load_consumed(ledger, before), schedule.clock.calendar)
            intake = replace(intake, retried=retried)
        else:  # the caller's ids say what is new
            intake = Intake.of(source.read(source.given, before.reading))
        return intake if self.batch_id is None else intake.having(batch_ids=seen)

    def idle_result(self, intake: Intake, report: Report) -> Result | None:
        before = self.manifest
        idle = self.polling and self._stands_still(intake) and not intake.progress and intake.consumed is None
        if idle or (intake.table is None and not before.partitions):
            return Result(report.record([], self._health(intake)), before.latest)
        return None

    def traits(self, intake: Intake) -> Traits:
        stored = self.manifest.traits
        if intake.table is None:
            return Traits(**stored)
        return joint_traits(Traits(**stored), intake.table.traits) if stored else intake.table.traits

    def advance(self, intake: Intake, report: Report) -> Advanced:
        before, wanted_from = self.manifest, self._wanted_from(report)
        if self._stands_still(intake) and wanted_from == LATEST:
            return Advanced([], self._health(intake), {})
        traits = self.traits(intake)
        logs, census = self._extended(intake, traits, report.erased)
        wanted_from = before.floor if self._revised else wanted_from
        after, first, late = self.schedule.moved(before, logs, census)
        if late:
            notice(f"Late events enter at their true age: {late:,}.")
        if first <= after.time and before.out and self.job.out is None:
            where = before.out.removeprefix("file:")
            raise InputError(f"This state publishes to {where}. Give --out, or its next batches would go unreported.")
        views: list[View] = []
        reported, first = {}, min(first, wanted_from)
        for sampling in self.samplings:
            sampling, label = self.schedule.waiting(sampling, after, census.now), sampling.model.label
            if self.job.out is None and self.job.start is None:
                times = [after.time] if first <= after.time else []
            else:
                times = self.schedule.times(sampling, logs, census, first, after)
            reported[label] = sorted(t for t in {*times, *before.reported.get(label, [])} if t >= after.floor)
            if times:
                tell_if_inexact(sampling, times[0], self.schedule.whole_from)
                warm = load_warm(self.ledger, before.warm.get(label, {}), report.algorithms, self.engine, sampling.sets)
                view = History(
                    logs, census, sampling, tuple(times), traits, report.attributes, warm, plan=self.job.plan
                )
                views.append(view)
        views = report.fitted(views, after.floor)
        self._logs = views[0].logs if views else logs
        self._next = replace(
            after,
            settings=graph_settings(self.samplings, traits, self.source.reading),
            models={sampling.model.label: model_recipe(sampling.model) for sampling in self.samplings},
            traits=traits_record(traits),
            reported=reported,
            erased=list(report.erased.hashes),
            shown=report.shown if views else before.shown,
            fed=int(wall.time()) if after.newest > before.newest else before.fed,
        )
        health = self._health(intake, int(census.counts.sum()) - before.held, late) | {"waiting_rows": census.waiting}
        return Advanced(views, health | self._backfill(census), {"late": after.late})

    def stage(self, intake: Intake, views: list[View], report: Report, result: Result) -> Result:
        ledger, attempt, before = self.ledger, self._attempt, self.manifest
        after, sizes = replace(self._next, **intake.progress), dict(before.sizes)
        if self._logs is not None:
            thinned = self._logs.map(partial(self.schedule.thinned, after))
            partitions, log_sizes = save_logs(ledger, attempt, thinned, before)
            warm, warm_sizes = save_warm(ledger, attempt, views, report.algorithms, before.warm)
            after, sizes = replace(after, partitions=partitions, warm=warm), sizes | log_sizes | warm_sizes
            after = replace(after, whole_from=self.schedule.whole_from_after(after))
        if intake.consumed is not None:
            horizon = min(sampling.model.horizon(sampling.clock, after.floor) for sampling in self.samplings)
            written = save_consumed(ledger, attempt, intake.consumed, horizon)
            after, sizes = replace(after, consumed=next(iter(written))), sizes | written
        result = replace(result, latest=result.latest or before.latest)
        self._next = replace(
            after,
            number=after.number + 1,
            sizes={name: sizes[name] for name in after.files},
            out=report.output.url if report.output else after.out,
            staged=report.name,
            last_run=result.record,
            latest=result.latest,
        )
        ledger.draft(self._next, attempt)
        return result

    def commit(self, report: Report) -> None:
        commit(self.ledger, self._next, self._attempt, report.output)
        self.manifest = self._next

    def publish(self, report: Report) -> None:
        self._finish(self.manifest)

    def _stands_still(self, intake: Intake) -> bool:
        return intake.table is None and self.schedule.stands_still(self.manifest, now(self.schedule.clock))

    def _wanted_from(self, report: Report) -> int:
        """The first time to report although it has not changed: for a new folder, or for more than was kept to show."""
        before = self.manifest
        if report.starts_folder:
            return before.floor
        if report.shows_more_than(before.shown):
            return before.time
        reprinted = self.job.csv is not None or before.shown["analyze"].keys() != report.shown["analyze"].keys()
        return before.time if reprinted and not report.output else LATEST

    def _extended(self, intake: Intake, traits: Traits, erased: Erased) -> tuple[Parts[Log], Census]:
        """The stored logs with the new events, and their census."""
        before, schedule = self.manifest, self.schedule
        clock, pace = schedule.clock, pace_from(before.pace)
        arriving = 0 if intake.table is None else intake.table.counts.events
        logs = load_logs(self.ledger, before, self.engine, arriving) if before.partitions else None
        if intake.table is not None:
            tables = self.engine.adopt(intake.table.timed(clock.calendar))
            tables = tables.map(erased.from_events) if erased else tables
            if logs is not None and intake.replaces_from is not None:
                horizon = schedule.horizon(before.floor)
                logs, tables, self._revised = reread(logs, tables, clock, horizon, intake.replaces_from)
            elif intake.arrived and (intake.retried or self.source.repeats != "separate"):
                logs, tables = self._unrepeated(logs, tables, intake)
            self._arrived = tables
            logs = extend_logs(logs, tables, traits.directed, arriving)
            pace = pace.naming(intake.table.places(clock.calendar))
        assert logs is not None
        logs, census = surveyed(logs, clock, "advancing the state")
        reached = before.time if schedule.end is None else schedule.end
        return logs, paced(logs, census, clock, pace, reached, before.newest, lasting=True)

    def _unrepeated(
        self, logs: Parts[Log] | None, tables: Parts[pa.Table], intake: Intake
    ) -> tuple[Parts[Log] | None, Parts[pa.Table]]:
        """The logs, which are loaded if they must be looked at, and the rows that they do not have yet."""
        before, schedule = self.manifest, self.schedule
        deliveries, stored = Deliveries.of(tables), (EARLIEST, EARLIEST)
        if logs is not None:
            waiting = before.due != LATEST or before.pace.get("strays")
            stored = schedule.horizon(before.floor), LATEST if waiting else before.newest
            if any(span.first <= stored[1] for span in deliveries.spans.values()):
                logs = logs.keep(description="loading the state")
                deliveries = replace(deliveries, stored=logs)
        if intake.retried and is_retry(deliveries, stored[0], self.batch_id):
            return logs, tables.map(lambda table: table.slice(0, 0))
        # A file that had only the events of erased vertices has no rows by now.
        arrived = {name: found for name, found in intake.arrived.items() if name in deliveries.spans}
        return logs, new_rows(deliveries, arrived, intake.known, self.source.repeats, stored)

    def _backfill(self, census: Census) -> Record:
        """Name the published times that new rows have come too late for."""
        before, show = self.manifest, self.schedule.clock.show
        if not (before.out and self._arrived and (times := self.schedule.too_late(before, census, self._arrived))):
            return {}
        first, last = map(show, times)
        notice(
            "Some rows came too late for reports that are past --lateness. To bring those up to date, run the job "
            f"once with --no-state --from {first} --to {last}."
        )
        return {"backfill_from": first, "backfill_to": last}

    def _finish(self, manifest: Manifest) -> None:
        finish(self.ledger, manifest, self.job.out, self.source.spark)

    def _erase_as_output(self) -> None:
        """Erase what has been erased from the output folder, as a state must that was restored from a copy."""
        ledger, before, out = self.ledger, self.manifest, self.job.out
        if out is None or not before.partitions:
            return
        files, root = locate(out, self.source.spark)
        files.require_folder(root, "--out")
        if set((erased := erased_in(files, root)).hashes) <= set(before.erased):
            return
        attempt = ledger.attempt(before)
        with attempting(ledger, before.number, attempt):
            after = replace(
                erased_state(ledger, before, attempt, erased, self.engine), staged=f"{before.name}-{attempt}"
            )
            ledger.draft(after, attempt)
        commit(ledger, after, attempt)
        self.manifest = after
        self._finish(after)
        notice(f"The vertices that were erased from {root} have now been erased from the state too.")

    def _refuse_changes(self, before: Manifest) -> None:
        given, reading = self.source.given, self.source.reading
        undirected = reading.get("undirected") or (before.reading or {}).get("undirected")
        traits = replace(Traits(**before.traits), directed=not undirected)
        settings = graph_settings(self.samplings, given.traits if isinstance(given, Events) else traits, reading)
        if changes := differences(before.settings, settings):
            raise InputError(
                f"The state in {self.ledger.root} cannot change its settings: {'; '.join(changes)}. "
                "Use the earlier ones, or start a new state in another folder. For other models, samples or seed, "
                "`tide migrate` makes one from this."
            )

    def _health(self, intake: Intake, rows: int = 0, late: int = 0) -> Record:
        newest = None if self._next.newest == EARLIEST else self.schedule.clock.show(self._next.newest)
        return intake.health | {"rows": rows, "late_rows": late, "newest_event": newest}
