"""The options that choose the batches, the models and the engine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tide.errors import InputError
from tide.notices import inform

if TYPE_CHECKING:
    from tide.api.events import Events
    from tide.api.graphs import Graph
    from tide.models import Decay, Model

At = Annotated[str | None, Option(metavar="T", help="One time. Default: the end of the last batch.")]
Set = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="An algorithm's option, as in katz.alpha=0.002.")
]
Tol = Annotated[float | None, Option(metavar="X", help="Relative error of iterated scores (default 1e-4).")]
Master = Annotated[str | None, Option(metavar="URL", help="Run on Spark, as with local[*] or yarn.")]


@dataclass(frozen=True)
class Modelling:
    every: Annotated[
        str | None, Option(metavar="LENGTH", help="Batch length: 30s 10min 6h 1d 1w 1mo, or a number for counters.")
    ] = None
    decay: Annotated[
        list[str] | None,
        Option(metavar="P", help="Share of events that survives a batch (default 0.8), power:1.5, or table:1/0.5/0.1."),
    ] = None
    half_life: Annotated[list[str] | None, Option(metavar="LENGTH", help="Decay by half-life, as in 3d,9d.")] = None
    unsampled: Annotated[bool, Option("--unsampled", help="Make each decay one weighted graph, with no samples.")] = (
        False
    )
    window: Annotated[list[str] | None, Option(metavar="LENGTH", help="Sliding windows, as in 7d,30d.")] = None
    snapshot: Annotated[bool, Option("--snapshot", help="Keep every event for ever.")] = False
    samples: Annotated[int, Option(metavar="N", help="Sample graphs under decay, rounded up to a multiple of 16.")] = 96
    seed: Annotated[int, Option(metavar="N", help="Picks the samples.")] = 0

    def models(self) -> list[Model]:
        """The models that were asked for, or else the default decay."""
        from tide.models import Decay, Snapshot, Window

        decays = [_decay(text) for text in split(self.decay)] + [
            Decay(half_life=text) for text in split(self.half_life)
        ]
        exact: list[Model] = [*(Window(text) for text in split(self.window)), *[Snapshot()] * self.snapshot]
        if self.unsampled and exact and not decays:
            raise InputError("--unsampled is for decays, and this run has none: add --decay or --half-life.")
        decays = decays if decays or exact else [Decay()]
        return list(dict.fromkeys([*(decay.unsampled() if self.unsampled else decay for decay in decays), *exact]))

    def model(self) -> Model:
        """For a command that takes one model."""
        model, *others = self.models()
        if others:
            raise InputError("This command takes one model: one --decay, --half-life or --window, or --snapshot.")
        return model

    def graph(self, events: Events, at: str | None) -> Graph:
        graph = events.graph(self.model(), every=self.every, at=at, samples=self.samples, seed=self.seed)
        inform(graph.sampling.description)
        return graph


def split(values: list[str] | None) -> list[str]:
    """The items of an option that may be repeated, or hold a list."""
    return [item.strip() for value in values or [] for item in value.split(",")]


def assignments(values: list[str] | None, option: str = "--set") -> dict[str, str]:
    """The `name=value` items of an option. Those of `--kafka` may be secret, so they are not quoted."""
    for number, value in enumerate(values or [], 1):
        if "=" not in value and option == "--kafka":
            raise InputError(f"{option} takes name=value, with no space between, but its setting {number} has no =.")
        if "=" not in value:
            raise InputError(f"{option} takes name=value, not {value!r}.")
    return {name.strip(): text.strip() for name, _, text in (value.partition("=") for value in values or [])}


def spark_session(master: str | None) -> Any:
    """The SparkSession for `--master`, or None to run in this process."""
    if master is None:
        return None
    from tide.engines.spark.engine import session

    return session(master)


def _decay(text: str) -> Decay:
    from tide.models import Decay

    kind, _, numbers = text.rpartition(":")
    try:
        values = [float(number) for number in numbers.split("/")]
    except ValueError:
        values = []
    if kind == "table" and values:
        return Decay(values)
    if kind in ("", "power") and len(values) == 1:
        return Decay(power=values[0]) if kind else Decay(values[0])
    raise InputError(f"--decay must be a share such as 0.8, power:1.5 or table:1/0.5/0.1, not {text!r}.")
