"""The state of a job without `--state`: everything is new to it, and it keeps nothing."""

import secrets
from dataclasses import replace

from tide.api.events import Events
from tide.errors import InputError
from tide.events.files import list_files
from tide.events.table import Traits
from tide.graph.views import View
from tide.job.flow import Advanced, RunState
from tide.job.publishing.reporting import Report
from tide.job.sources.intake import Intake
from tide.job.sources.kafka import from_kafka
from tide.job.sources.source import names_of
from tide.job.sources.spark_table import frame_of
from tide.models import Model
from tide.state.manifest import Manifest


class EmptyState(RunState):
    def start_report(self) -> Report:
        return Report(self.job, self.samplings, self.source, f"once-{secrets.token_hex(6)}")

    def read(self) -> Intake:
        source = self.source
        if source.kind == "kafka":
            intake = from_kafka(source, Manifest(), False)
        elif source.kind == "files":
            files = list_files(names_of(source.given), source.spark)
            intake = Intake.of(source.read_once(files), len(files))
        else:
            intake = Intake.of(source.read_once(frame_of(source) if source.kind == "table" else source.given))
        if isinstance(source.given, Events):
            self._events = source.given  # whose log may be keyed already
        elif intake.table is None:
            raise InputError(f"There are no events in {source.label}.")
        else:
            self._events = Events(intake.table)
        return intake

    def traits(self, intake: Intake) -> Traits:
        return self._events.traits

    def advance(self, intake: Intake, report: Report) -> Advanced:
        if report.erased:
            table = self._events.table
            self._events = replace(self._events, table=replace(table, parts=table.parts.map(report.erased.from_events)))
        views = [replace(self._view(sampling.model), attributes=report.attributes) for sampling in self.samplings]
        return Advanced(report.fitted(views), intake.health, {})

    def _view(self, model: Model) -> View:
        job = self.job
        common = {"every": job.every, "samples": job.samples, "seed": job.seed, "plan": job.plan}
        if job.ranged:
            return self._events.history(model, start=job.start, end=job.end, **common)
        return self._events.graph(model, at=job.at, **common)
