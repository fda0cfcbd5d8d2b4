"""`Job`: the main job, as `tide run` and `jobs/report.py` do it."""

from __future__ import annotations

import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from threading import Event
from typing import Any

from tide.algorithms.catalog import resolve
from tide.analysis.algorithm import Algorithm
from tide.analysis.plans import require_plan
from tide.checks import require_count
from tide.engines import engine_for
from tide.errors import InputError, TideError
from tide.events.files import list_files
from tide.files.locating import session_for
from tide.graph.repeats import require_mode, without_repeats
from tide.graph.sampling import Sampling
from tide.graph.stream import Events
from tide.graph.views import View
from tide.models import Clock, Decay, Model
from tide.models.clock import EARLIEST
from tide.models.lengths import Length
from tide.store.catalog import frame_of
from tide.store.increment import Increment
from tide.store.intake import Intake
from tide.store.kafka import from_kafka
from tide.store.manifest import Manifest
from tide.store.reporting import Report
from tide.store.result import Result
from tide.store.sources import Source, names_of
from tide.store.state import clock_of

Path = str | PathLike[str]


@dataclass(frozen=True)
class Job:
    """Reads events, analyses them under some models, and publishes tables and a report. Fields are as the options
    of `tide run`, with `start` and `end` for `--from` and `--to`, and `options` for `--set`.

    With a `state`, each run reads only what is new and carries on from the one before.

    >>> job = Job(every=1, models=Decay(0.5), analyze="expected_degree")
    >>> result = job.run({"src": ["a", "c"], "dst": ["b", "b"], "time": [0, 1]})
    >>> result.scores["decay 0.5"]["expected_degree"].top(1)[["vertex", "mean"]].values.tolist()
    [['b', 1.5]]
    """

    every: Any = None
    models: Model | Sequence[Model] = ()
    analyze: Any = None
    options: Mapping[str, Any] | None = None
    tol: float | None = None
    samples: int = 96
    seed: int = 0
    at: Any = None
    start: Any = None
    end: Any = None
    out: Path | None = None
    keep: int | None = None
    overwrite: bool = False
    csv: Path | None = None
    top: int = 10
    plan: str = "auto"
    state: Path | None = None
    lateness: Any = None
    fail_if_stale: Any = None
    mark_read: Sequence[Path] = ()
    skip_lost_offsets: bool = False
    kafka: Mapping[str, Any] = field(default_factory=dict, repr=False)
    simulated: bool = False  # labels the report
    replace_history: bool = False

    def run(self, source: Any, *, spark: Any = None, batch_id: int | str | None = None, **reading: Any) -> Result:
        """Run on anything that `tide.read` takes, with its options, or on `Events`.

        With a state, a `batch_id` that it has seen is ignored, so `job.run(frame, batch_id=n)` is exactly once.
        """
        self._check(source, batch_id, reading)
        source = self._source(source, spark, reading)
        samplings = self._samplings(source)
        if self.state is not None:
            return self._fresh(*Increment(self, samplings, source, batch_id).run())
        report = Report(self, samplings, source, f"once-{secrets.token_hex(6)}")
        events, health = _everything(source)
        report.prepare(events.traits, events.attributes)
        with report.staging():
            result = report.stage(report.fitted([self._view(events, sampling) for sampling in samplings]), health)
        report.publish()
        report.write_csv(result)
        return result

    def follow(
        self, source: Any, *, poll: Any = "10s", stop: Event | None = None, spark: Any = None, **reading: Any
    ) -> Iterator[Result]:
        """Run again and again on files, a topic or a table, and yield each run that reports, until `stop` is set."""
        pause, stop = _seconds(poll, "--poll"), stop or Event()
        if self.state is None or not names_of(source):
            raise InputError("--follow needs --state, and a source that grows: a folder, a glob, a topic or a table.")
        self._check(source, None, reading)
        source, began = self._source(source, spark, reading), time.time()
        increment = Increment(self, self._samplings(source), source, polling=True)
        while not stop.is_set():
            result, manifest = increment.run()
            if result.scores:
                yield result
            if manifest.partitions or (self.fail_if_stale and time.time() - began > _seconds(self.fail_if_stale, "")):
                self._fresh(result, manifest)
            if self.end is not None and manifest.newest >= manifest.time > EARLIEST:
                return  # the batch that ends at --to is complete
            increment = replace(increment, job=replace(self, mark_read=(), skip_lost_offsets=False))
            stop.wait(pause)

    def algorithms(self, weighted: bool) -> list[Algorithm]:
        default = "expected_degree,pagerank" if weighted else "degree,katz"
        algorithms = resolve(self.analyze or default, self.options, self.tol)
        if any(algorithm.name[0] in "._" for algorithm in algorithms):
            raise InputError("An algorithm's name is its table's, so it may not start with _ or a dot.")
        return algorithms

    @property
    def ranged(self) -> bool:
        """Whether many times are reported."""
        return self.at is None and (self.out is not None or self.start is not None or self.end is not None)

    def _fresh(self, result: Result, manifest: Manifest) -> Result:
        """Fail on a dead feed, once the run has done all else. Counters are as old as the run that last moved them."""
        if self.fail_if_stale is None:
            return result
        if manifest.newest == EARLIEST:
            raise TideError("The feed is stale: it has had no events.")
        clock = clock_of(manifest)
        age = time.time() - (manifest.newest / 1e6 if clock.calendar else manifest.fed)
        if age > _seconds(self.fail_if_stale, "--fail-if-stale"):
            raise TideError(
                f"The feed is stale: its newest event, at {clock.show(manifest.newest)}, is "
                f"{Length.parse('1s', '').times(age)} old, and --fail-if-stale is {self.fail_if_stale}."
            )
        return result

    def _view(self, events: Events, sampling: Sampling) -> View:
        common = {"every": self.every, "samples": self.samples, "seed": self.seed, "plan": self.plan}
        if self.ranged:
            return events.history(sampling.model, start=self.start, end=self.end, **common)
        return events.graph(sampling.model, at=self.at, **common)

    def _check(self, source: Any, batch_id: Any, reading: Mapping[str, Any]) -> None:
        """Refuse what can be refused before anything is read."""
        if isinstance(source, Events) and reading:
            raise InputError(f"These events have been read already, so {', '.join(reading)} cannot apply.")
        if self.at is not None and (self.start is not None or self.end is not None):
            raise InputError("Give --at for one time, or --from and --to for a range, but not both.")
        require_count(self.top, "--top", least=0)
        if self.keep is not None:
            require_count(self.keep, "--keep")
        require_plan(self.plan)
        require_mode(reading.get("repeats") or "auto")
        if self.fail_if_stale is not None:
            _seconds(self.fail_if_stale, "--fail-if-stale")
        stateful = {"--lateness": self.lateness, "--fail-if-stale": self.fail_if_stale, "batch_id": batch_id}
        stateful |= {"--mark-read": self.mark_read or None, "--skip-lost-offsets": self.skip_lost_offsets or None}
        for name, value in stateful.items():
            if value is not None and self.state is None:
                raise InputError(f"{name} needs --state.")
        if self.state is not None and self.at is not None:
            raise InputError("A state moves forward batch by batch: use --to with --state, not --at.")
        if self.analyze:
            self.algorithms(False)

    def _samplings(self, source: Source) -> list[Sampling]:
        if self.every is None:
            if source.kind in ("kafka", "table") or self.state is not None:  # which may hold far too much to look at
                raise InputError("--every is required: give the length of a batch, such as --every 1h.")
            Events(source.read(source.given)).clock(None)
        given = source.given
        timezone = given.traits.timezone if isinstance(given, Events) else source.reading.get("timezone") or "UTC"
        clock = Clock.of(self.every, timezone)
        for name, value in (("--at", self.at), ("--from", self.start), ("--to", self.end)):
            if value is not None:
                clock.parse(value, name)
        models: Sequence[Any] = self.models if isinstance(self.models, list | tuple) else [self.models]
        samplings = [Sampling.of(model, clock, self.samples, self.seed) for model in models or [Decay()]]
        labels = [sampling.model.label for sampling in samplings]
        for label in {label for label in labels if labels.count(label) > 1}:
            raise InputError(f"Two models are both named {label!r}, so their rows could not be told apart.")
        return samplings

    def _source(self, source: Any, spark: Any, reading: Mapping[str, Any]) -> Source:
        """With the SparkSession that it belongs to, or that a remote path needs."""
        if isinstance(source, Events):
            spark = source.engine.spark or spark
        if type(source).__module__.startswith("pyspark"):
            spark = source.sparkSession
        engine_for(spark)  # which refuses Spark Connect
        found = Source(source, session_for([*names_of(source), self.out, self.state], spark), reading, self.kafka)
        found.reads.folder(
            self.out, "--out", ["run.json", "report.html", "summary/1.parquet", "summary/date=1/1.parquet"]
        )
        found.reads.folder(self.state, "--state", ["state.json", "manifests/1.json", "data/1/events.parquet"])
        return found


def _everything(source: Source) -> tuple[Events, dict[str, Any]]:
    """All that a source holds, and the facts of its reading."""
    if source.kind == "kafka":
        intake = from_kafka(source, Manifest(), False)
    elif source.kind == "files":
        files = list_files(names_of(source.given), source.spark)
        intake = Intake.of(without_repeats(source.read(files), source.repeats), len(files))
    else:
        intake = Intake.of(source.read(frame_of(source) if source.kind == "table" else source.given))
    if isinstance(source.given, Events):
        return source.given, intake.health
    if intake.table is None:
        raise InputError(f"There are no events in {source.label}.")
    return Events(intake.table, source.attributes()), intake.health


def _seconds(value: Any, option: str) -> float:
    length = Length.parse(value, option)
    if not length.unit:
        raise InputError(f"{option} needs a unit, as in 30s or 2h.")
    return float(length.span) / 1e6
