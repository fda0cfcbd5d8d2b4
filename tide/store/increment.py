"""One run with a state: read what is new, advance, analyse, stage, commit, publish."""

from __future__ import annotations

import time as wall
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from tide.engines import Engine, Parts, engine_for
from tide.errors import InputError, StateBusyError
from tide.events.table import Traits
from tide.files.locating import locate
from tide.graph.log import Log, extend_logs
from tide.graph.repeats import Deliveries
from tide.graph.sampling import Sampling
from tide.graph.stream import Events
from tide.graph.timeline import Census, now, paced, surveyed
from tide.graph.views import History, View, joint_traits
from tide.models.clock import EARLIEST, LATEST
from tide.notices import notice
from tide.store.catalog import from_catalog, reread
from tide.store.consumed import load_consumed, save_consumed
from tide.store.intake import Intake, from_memory, with_batch
from tide.store.kafka import from_kafka
from tide.store.landing import from_files
from tide.store.ledger import Ledger
from tide.store.logs import load_logs, save_logs
from tide.store.manifest import Manifest
from tide.store.output import Output
from tide.store.records import pace_from, traits_record
from tide.store.redelivery import new_rows
from tide.store.reporting import Report
from tide.store.result import Result
from tide.store.schedule import Schedule
from tide.store.settings import differences, graph_settings, model_recipe
from tide.store.sources import Source
from tide.store.warmth import load_warm, save_warm

if TYPE_CHECKING:
    from tide.store.job import Job


@dataclass(frozen=True)
class Increment:
    """With `polling`, a run that finds nothing new leaves no record."""

    job: Job
    samplings: list[Sampling]
    source: Source
    batch_id: int | str | None = None
    polling: bool = False

    @property
    def engine(self) -> Engine:
        return engine_for(self.source.spark)

    def run(self) -> tuple[Result, Manifest]:
        job, ledger = self.job, Ledger.at(self.job.state, self.source.spark)
        before = ledger.latest()
        if before.partitions:
            self._refuse_changes(ledger, before)
        schedule = Schedule.of(self.samplings, job.start, job.end, job.lateness).from_state(before)
        with ledger.guard(before.number):
            ledger.verify(before)
            self._finish(ledger, before)
        before = self._fenced(ledger, before)
        attempt = ledger.attempt(before)
        report = Report(job, self.samplings, self.source, f"{before.name}-{attempt}", before)
        with ledger.guard(before.number), report.staging(), _attempting(ledger, attempt):
            intake = self._intake(ledger, before, schedule)
            still = intake.table is None and schedule.stands_still(before, now(schedule.clock))
            idle = still and self.polling and not intake.progress and intake.consumed is None
            if idle or (intake.table is None and not before.partitions):
                return Result(report.record([], self._health(before, intake, 0, 0)), before.latest), before
            traits = self._traits(before, intake)
            report.prepare(traits, self.source.attributes())
            if still and self._wanted_from(before, report) == LATEST:
                after, result = before, report.stage([], self._health(before, intake, 0, 0))
            else:
                after, result = self._advance(ledger, attempt, before, intake, schedule, traits, report)
            result = replace(result, latest=result.latest or before.latest)
            after = self._closed(ledger, attempt, replace(after, **intake.progress), intake, report, result)
            ledger.draft(after, attempt)
        try:
            ledger.commit(after, attempt)
        except StateBusyError:  # after any other failure it may have committed, so its files must stay
            ledger.files.remove(f"{ledger.data}/{attempt}")
            report.discard()
            raise
        self._finish(ledger, after)
        report.write_csv(result)
        return result, after

    def _wanted_from(self, before: Manifest, report: Report) -> int:
        """The first time to report although it has not changed: for a new folder, or for more than was kept to show."""
        if report.starts_folder:
            return before.floor
        if report.shows_more_than(before.shown):
            return before.time
        reprinted = self.job.csv is not None or before.shown["analyze"].keys() != report.shown["analyze"].keys()
        return before.time if reprinted and not report.output else LATEST

    def _fenced(self, ledger: Ledger, before: Manifest) -> Manifest:
        again = ledger.fenced(before)
        if again is not before:
            self._finish(ledger, again)
        return again

    def _intake(self, ledger: Ledger, before: Manifest, schedule: Schedule) -> Intake:
        source, job = self.source, self.job
        seen = before.batch_ids if self.batch_id is None else with_batch(before.batch_ids, self.batch_id)
        if self.batch_id is not None and seen == before.batch_ids:
            notice(f"Batch {self.batch_id} has been read before, so it is ignored.")
            return Intake()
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
        elif self.batch_id is None or source.repeats == "once":
            intake = from_memory(source, before, load_consumed(ledger, before), schedule.clock.calendar)
        else:  # the caller's ids say what is new
            intake = Intake.of(source.read(source.given, before.reading))
        return intake if self.batch_id is None else intake.having(batch_ids=seen)

    def _advance(
        self,
        ledger: Ledger,
        attempt: str,
        before: Manifest,
        intake: Intake,
        schedule: Schedule,
        traits: Traits,
        report: Report,
    ) -> tuple[Manifest, Result]:
        logs, census = self._extended(ledger, before, intake, schedule, traits)
        after, first, late = schedule.moved(before, logs, census)
        if late:
            notice(f"Late events enter at their true age: {late:,}.")
        if first <= after.time and before.out and self.job.out is None:
            where = before.out.removeprefix("file:")
            raise InputError(f"This state publishes to {where}. Give --out, or its next batches would go unreported.")
        views: list[View] = []
        reported, first = {}, min(first, self._wanted_from(before, report))
        for sampling in self.samplings:
            sampling, label = schedule.waiting(sampling, after, census.now), sampling.model.label
            if self.job.out is None and self.job.start is None:
                times = [after.time] if first <= after.time else []
            else:
                times = schedule.times(sampling, logs, census, first, after)
            reported[label] = sorted(t for t in {*times, *before.reported.get(label, [])} if t >= after.floor)
            if times:
                start = load_warm(ledger, before.warm.get(label, {}), report.algorithms, self.engine, sampling.sets)
                view = History(
                    logs, census, sampling, tuple(times), traits, report.attributes, start, plan=self.job.plan
                )
                views.append(view)
        views = report.fitted(views)
        logs = views[0].logs if views else logs
        rows = int(census.counts.sum()) - before.held
        health = self._health(after, intake, rows, late) | {"waiting_rows": census.waiting}
        result = report.stage(views, health, {"late": after.late})

        (sampling, *others), kept_from = self.samplings, schedule.kept_from(after.floor)
        thinned = logs.map(lambda log: sampling.forget(log, kept_from, others=others, deleted=True))
        partitions, sizes = save_logs(ledger, attempt, thinned, before)
        warm, more = save_warm(ledger, attempt, views, report.algorithms, before.warm)
        return replace(
            after,
            settings=graph_settings(self.samplings, traits, self.source.reading),
            models={sampling.model.label: model_recipe(sampling.model) for sampling in self.samplings},
            traits=traits_record(traits),
            sizes=before.sizes | sizes | more,
            partitions=partitions,
            warm=warm,
            reported=reported,
            shown=report.shown if views else before.shown,
            fed=int(wall.time()) if after.newest > before.newest else before.fed,
        ), result

    def _extended(
        self, ledger: Ledger, before: Manifest, intake: Intake, schedule: Schedule, traits: Traits
    ) -> tuple[Parts[Log], Census]:
        clock, pace = schedule.clock, pace_from(before.pace)
        logs = load_logs(ledger, before, self.engine) if before.partitions else None
        if intake.table is not None:
            tables = self.engine.adopt(intake.table.timed(clock.calendar))
            if logs is not None and intake.replaces_from is not None:
                logs, tables = reread(logs, tables, clock, schedule.horizon(before.floor), intake.replaces_from)
            elif intake.arrived and self.source.repeats != "separate":
                logs, tables = self._unrepeated(logs, tables, before, intake, schedule)
            logs = extend_logs(logs, tables, traits.directed, intake.table.counts.events)
            pace = pace.naming(intake.table.places(clock.calendar))
        assert logs is not None
        logs, census = surveyed(logs, clock, "advancing the state")
        reached = before.time if schedule.end is None else schedule.end
        return logs, paced(logs, census, clock, pace, reached, before.newest)

    def _unrepeated(
        self, logs: Parts[Log] | None, tables: Parts[pa.Table], before: Manifest, intake: Intake, schedule: Schedule
    ) -> tuple[Parts[Log] | None, Parts[pa.Table]]:
        """The logs, which are loaded if they must be looked at, and the rows that they do not have yet."""
        deliveries, stored = Deliveries.of(tables), (EARLIEST, EARLIEST)
        if logs is not None:
            waiting = before.due != LATEST or before.pace.get("strays")
            stored = schedule.horizon(before.floor), LATEST if waiting else before.newest
            if any(span.first <= stored[1] for span in deliveries.spans.values()):
                logs = logs.keep(description="loading the state")
                deliveries = replace(deliveries, stored=logs)
        return logs, new_rows(deliveries, intake.arrived, intake.known, self.source.repeats, stored)

    def _closed(
        self, ledger: Ledger, attempt: str, after: Manifest, intake: Intake, report: Report, result: Result
    ) -> Manifest:
        """The manifest as it is committed."""
        if intake.consumed is not None:
            horizon = min(sampling.model.horizon(sampling.clock, after.floor) for sampling in self.samplings)
            sizes = save_consumed(ledger, attempt, intake.consumed, horizon)
            after = replace(after, consumed=next(iter(sizes)), sizes=after.sizes | sizes)
        return replace(
            after,
            number=after.number + 1,
            sizes={name: after.sizes[name] for name in after.files},
            out=report.output.url if report.output else after.out,
            staged=report.name,
            last_run=result.record,
            latest=result.latest,
        )

    def _finish(self, ledger: Ledger, manifest: Manifest) -> None:
        """Do what follows a commit, or what is left of that."""
        if not manifest.number:
            return
        # The output may have moved, with its staged files, since they were committed.
        outputs = [Output(*locate(out, self.source.spark, True)) for out in (manifest.out, self.job.out) if out]
        for output in {output.url: output for output in outputs}.values():
            if manifest.staged:
                output.publish(manifest.staged)
            output.sweep(manifest.name, manifest.number)
        ledger.clean(manifest)

    def _traits(self, before: Manifest, intake: Intake) -> Traits:
        if intake.table is None:
            return Traits(**before.traits)
        return joint_traits(Traits(**before.traits), intake.table.traits) if before.traits else intake.table.traits

    def _refuse_changes(self, ledger: Ledger, before: Manifest) -> None:
        given, reading = self.source.given, self.source.reading
        undirected = reading.get("undirected") or (before.reading or {}).get("undirected")
        traits = replace(Traits(**before.traits), directed=not undirected)
        settings = graph_settings(self.samplings, given.traits if isinstance(given, Events) else traits, reading)
        if changes := differences(before.settings, settings):
            raise InputError(
                f"The state in {ledger.root} cannot change its settings: {'; '.join(changes)}. "
                "Use the earlier ones, or start a new state in another folder."
            )

    def _health(self, after: Manifest, intake: Intake, rows: int, late: int) -> dict[str, Any]:
        newest = None if after.newest == EARLIEST else self.samplings[0].clock.show(after.newest)
        return intake.health | {"rows": rows, "late_rows": late, "newest_event": newest}


@contextmanager
def _attempting(ledger: Ledger, attempt: str) -> Iterator[None]:
    """Remove a run's files if it fails before it tries to commit."""
    existed = ledger.files.find(ledger.root)
    try:
        yield
    except BaseException:
        with suppress(Exception):  # the first failure is the one to tell of
            ledger.files.remove(f"{ledger.data}/{attempt}")
            for folder in () if existed else (ledger.data, ledger.root):
                ledger.files.prune(folder)
        raise
