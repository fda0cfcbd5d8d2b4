"""The options of a job, checked and turned into algorithms, samplings and a source."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

from tide.analysis.algorithm import Algorithm
from tide.api.events import Events
from tide.catalog.names import resolve
from tide.checks import require_count
from tide.engines import engine_for, is_connect
from tide.errors import InputError
from tide.files.locating import locate, session_for
from tide.graph.repeats import require_mode
from tide.graph.sampling import Sampling
from tide.job.sources.source import Source, names_of
from tide.models import Clock, Decay, Model
from tide.models.lengths import Length
from tide.plans.choice import require_plan

Path = str | PathLike[str]


@dataclass(frozen=True)
class JobOptions:
    """The fields of `tide.Job`."""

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
    retain: Any = None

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

    def check(self, source: Any, batch_id: Any, reading: Mapping[str, Any]) -> None:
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
            seconds_in(self.fail_if_stale, "--fail-if-stale")
        stateful = {"--lateness": self.lateness, "--fail-if-stale": self.fail_if_stale, "batch_id": batch_id}
        stateful |= {"--mark-read": self.mark_read or None, "--skip-lost-offsets": self.skip_lost_offsets or None}
        for name, value in stateful.items():
            if value is not None and self.state is None:
                raise InputError(f"{name} needs --state.")
        if self.retain is not None and self.out is None:
            raise InputError("--retain needs --out.")
        if self.state is not None and self.at is not None:
            raise InputError("A state moves forward batch by batch: use --to with --state, not --at.")
        if self.analyze:
            self.algorithms(False)

    def samplings(self, source: Source) -> list[Sampling]:
        """One for each model."""
        if self.every is None:
            if (
                source.kind in ("kafka", "table", "versioned") or self.state is not None
            ):  # which may hold far too much to look at
                raise InputError("--every is required: give the length of a batch, such as --every 1h.")
            Events(source.read(source.given)).clock(None)
        given = source.given
        timezone = given.traits.timezone if isinstance(given, Events) else source.reading.get("timezone") or "UTC"
        clock = Clock.of(self.every, timezone)
        for name, value in (("--at", self.at), ("--from", self.start), ("--to", self.end)):
            if value is not None:
                clock.parse(value, name)
        return samplings_of(self.models, clock, self.samples, self.seed)

    def source(self, source: Any, spark: Any, reading: Mapping[str, Any]) -> Source:
        """The source, with the SparkSession that it belongs to, or that a remote path needs."""
        if isinstance(source, Events):
            spark = source.engine.spark or spark
        if type(source).__module__.startswith("pyspark") or is_connect(source):
            spark = source.sparkSession
        engine_for(spark)  # which refuses what is no session
        found = Source(source, session_for([*names_of(source), self.out, self.state], spark), reading, self.kafka)
        found.reads.folder(
            self.out, "--out", ["run.json", "report.html", "summary/1.parquet", "summary/date=1/1.parquet"]
        )
        found.reads.folder(self.state, "--state", ["state.json", "manifests/1.json", "data/1/events.parquet"])
        if self.state is not None:
            files, root = locate(self.state, found.spark)
            files.require_claims(root, "--state")
        return found


def samplings_of(models: Model | Sequence[Model], clock: Clock, samples: int, seed: int) -> list[Sampling]:
    """One for each model, or for the default decay if there are none."""
    listed: Sequence[Any] = models if isinstance(models, list | tuple) else [models]
    samplings = [Sampling.of(model, clock, samples, seed) for model in listed or [Decay()]]
    labels = [sampling.model.label for sampling in samplings]
    for label in {label for label in labels if labels.count(label) > 1}:
        raise InputError(f"Two models are both named {label!r}, so their rows could not be told apart.")
    return samplings


def seconds_in(value: Any, option: str) -> float:
    length = Length.parse(value, option)
    if not length.unit:
        raise InputError(f"{option} needs a unit, as in 30s or 2h.")
    return float(length.span) / 1e6
