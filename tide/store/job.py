"""`Job`: the main job, as `tide run` and `jobs/report.py` do it."""

from __future__ import annotations

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from os import PathLike
from typing import Any

from tide.algorithms.catalog import resolve
from tide.analysis.algorithm import Algorithm
from tide.errors import InputError
from tide.graph.sampling import Sampling
from tide.graph.stream import Events, read
from tide.graph.views import View
from tide.models import Clock, Decay, Model
from tide.store.files import is_remote
from tide.store.reporting import Report, source_name
from tide.store.result import Result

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
    kafka: Mapping[str, Any] = field(default_factory=dict, repr=False)
    simulated: bool = False  # labels the report

    def run(self, source: Any, *, spark: Any = None, batch_id: int | str | None = None, **reading: Any) -> Result:
        """Run on anything that `tide.read` takes, with its options, or on `Events`.

        With a state, a `batch_id` that it has seen is ignored, so `job.run(frame, batch_id=n)` is exactly once.
        """
        samplings = self._checked(source, batch_id, reading)
        spark = self._session(source, spark)
        report = Report(self, samplings, spark, source_name(source), reading, f"once-{secrets.token_hex(6)}")
        events = source if isinstance(source, Events) else read(source, spark=spark, **reading)
        report.prepare(events.traits, events.attributes)
        with report.staging():
            result = report.stage([self._view(events, sampling) for sampling in samplings], {})
        report.publish()
        return result

    def algorithms(self, weighted: bool) -> list[Algorithm]:
        default = "expected_degree,pagerank" if weighted else "degree,katz"
        algorithms = resolve(self.analyze or default, self.options, self.tol)
        if any(algorithm.name == "summary" or algorithm.name[0] in "._" for algorithm in algorithms):
            raise InputError("An algorithm's name is its table's, so it may not be `summary` or start with _.")
        return algorithms

    @property
    def ranged(self) -> bool:
        """Whether many times are reported."""
        return self.at is None and (self.out is not None or self.start is not None or self.end is not None)

    def _view(self, events: Events, sampling: Sampling) -> View:
        common = {"every": self.every, "samples": self.samples, "seed": self.seed, "plan": self.plan}
        if self.ranged:
            return events.history(sampling.model, start=self.start, end=self.end, **common)
        return events.graph(sampling.model, at=self.at, **common)

    def _checked(self, source: Any, batch_id: Any, reading: Mapping[str, Any]) -> list[Sampling]:
        """Refuse what can be refused before anything is read."""
        if isinstance(source, Events) and reading:
            raise InputError(f"These events have been read already, so {', '.join(reading)} cannot apply.")
        if self.at is not None and (self.start is not None or self.end is not None):
            raise InputError("Give --at for one time, or --from and --to for a range, but not both.")
        for name, least in (("keep", 1), ("top", 0)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and value >= least):
                raise InputError(f"--{name} must be a whole number from {least}, not {value!r}.")
        if self.plan not in ("auto", "set", "block"):
            raise InputError(f"--plan must be auto, set or block, not {self.plan!r}.")
        stateful = {"--lateness": self.lateness, "--mark-read": self.mark_read or None, "batch_id": batch_id}
        for name, value in stateful.items():
            if value is not None and self.state is None:
                raise InputError(f"{name} needs --state.")
        if self.state is not None and self.at is not None:
            raise InputError("A state moves forward batch by batch: use --to with --state, not --at.")
        if self.analyze:
            self.algorithms(False)
        if self.every is None:
            raise InputError("--every is required: give the batch length, as in --every 1h.")
        timezone = source.traits.timezone if isinstance(source, Events) else reading.get("timezone") or "UTC"
        clock = Clock.of(self.every, timezone)
        for name, value in (("--at", self.at), ("--from", self.start), ("--to", self.end)):
            if value is not None:
                clock.parse(value, name)
        models = self.models if isinstance(self.models, list | tuple) else [self.models]
        samplings = [Sampling.of(model, clock, self.samples, self.seed) for model in models or [Decay()]]
        labels = [sampling.model.label for sampling in samplings]
        for label in {label for label in labels if labels.count(label) > 1}:
            raise InputError(f"Two models are both named {label!r}, so their rows could not be told apart.")
        return samplings

    def _session(self, source: Any, spark: Any) -> Any:
        """The SparkSession that the source belongs to, or that a remote path needs."""
        if isinstance(source, Events):
            spark = source.engine.spark or spark
        spark = spark or getattr(source, "sparkSession", None) if "pyspark" in type(source).__module__ else spark
        paths = [*(source if isinstance(source, list | tuple) else [source]), self.out, self.state]
        if spark is None and any(map(is_remote, paths)):
            from tide.engines.spark import session

            return session()
        return spark
