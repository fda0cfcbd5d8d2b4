"""Choosing a model by how well it predicts the next batch."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from html import escape
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.api.events import Events
from tide.api.graphs import History
from tide.catalog.names import resolve
from tide.checks import require_count, require_direction
from tide.errors import InputError
from tide.events.values.ids import TEXT
from tide.graph.sampling import Sampling
from tide.models import Clock, Decay, Model, Snapshot, Window
from tide.studies.prediction import Trial

if TYPE_CHECKING:
    import pandas as pd

_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999)
_FEW_SHARES = (0.3, 0.5, 0.8, 0.95, 0.99)
_WINDOWS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024)  # in batches
_ENDS = {"in": ("dst",), "out": ("src",), "both": ("src", "dst")}


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """What `tune` found. `models` are in the order of the rows of `table`: best first, by the training batches alone.

    The columns are `model`; its `half_life`; its mean precision on the earlier batches (`train`) and on the later
    ones (`test`); how far it is `behind` the best on those, with the `stderr` of that gap; and whether it was `chosen`.
    """

    models: tuple[Model, ...]
    table: pa.Table
    top: int
    train_batches: int
    test_batches: int
    test_start: Any

    @property
    def best(self) -> Model:
        """The model to use."""
        return self.models[0]

    @property
    def verdict(self) -> str:
        """The best model, and how the best of each other kind and the default did, in a few lines."""
        rows = dict(zip(self.models, self.table.to_pylist(), strict=True))
        leading = {(type(model), getattr(model, "sampled", None)): model for model in reversed(self.models)}.values()
        best, *others = (row for model, row in rows.items() if model in leading or model == Decay())
        life = f" (half-life {best['half_life']})" if best["half_life"] else ""
        score = f"{best['test']:.1%} of the top {self.top:,}"
        lines = [
            f"Best of {len(rows)} models on the first {self.train_batches:,} batches: {best['model']}{life}.",
            f"On the {self.test_batches:,} from {self.test_start} it predicts {score}.",
        ]
        for row in others:
            gap = f"{abs(row['behind']) * 100:.1f} points {'behind' if row['behind'] >= 0 else 'ahead'}"
            error = "" if row["stderr"] is None else f", standard error {row['stderr'] * 100:.1f}"
            lines.append(f"  {row['model']}: {row['test']:.1%} ({gap}{error})")
        return "\n".join(lines)

    def to_arrow(self) -> pa.Table:
        return self.table

    def to_pandas(self) -> pd.DataFrame:
        return self.table.to_pandas()

    def __repr__(self) -> str:
        return self.verdict

    def _repr_html_(self) -> str:
        return f"<pre>{escape(self.verdict)}</pre>{self.to_pandas().round(4).to_html(index=False, na_rep='')}"


def tune(
    events: Events,
    *,
    every: Any,
    top: int = 100,
    models: Model | Iterable[Model] | None = None,
    test: float = 0.5,
    direction: str = "in",
    weight: bool = True,
    end: Any = None,
    algorithm: Any = None,
    options: Mapping[str, Any] | None = None,
    samples: int = 96,
    seed: int = 0,
) -> Tuning:
    """Score models by how well their `top` by exact degree, at the start of a batch, predicts that batch's own.

    The best is chosen on the earlier batches, and the last `test` of them show how it does. Only complete batches
    with events count, up to `end`. Where fewer than `top` vertices are active in one, both lists are that long. Ties
    count as if broken at random. By default many half-lives and windows and the snapshot are tried; so they are if
    `models` is just one, which joins them.

    With an `algorithm` and its `options`, in any form that `analyze` takes, the top by its scores is the prediction.
    That runs it at every batch under every model, so fewer are tried by default, each decay sampled and unsampled.

    >>> import tide
    >>> events = tide.read({"src": ["x"] * 12, "dst": list("aaaabbbbcccc"), "time": range(12)})
    >>> tide.tune(events, every=1, top=1, models=[tide.Snapshot(), tide.Decay(0.4)]).best
    Decay(0.4)
    """
    if not isinstance(events, Events):
        raise InputError(f"tune takes events, as from tide.read, not {type(events).__name__}.")
    require_count(top, "--top")
    if not (isinstance(test, Real) and 0 < test < 1):
        raise InputError(f"--test is the share of the batches to test on, between 0 and 1, not {test!r}.")
    require_direction(direction)
    if algorithm is None and options:
        raise InputError("--set needs an algorithm: give --analyze.")
    scorer = None if algorithm is None else resolve([algorithm], options)[0]
    graph = events.graph(Snapshot(), every=every, at=end)
    clock, census = graph.clock, graph.census
    batches = census.batches[census.batches < clock.batch(min(census.newest, graph.moments[0]))]
    if len(batches) < 3:
        raise InputError(
            f"Tuning needs at least 3 complete batches with events, but there are {len(batches)} of {clock.every}: "
            "use a shorter --every."
        )
    split = max(2, len(batches) - math.ceil(test * (len(batches) - 1)))
    tried = _candidates(models, clock, int(batches[split - 1] - batches[0]), scorer)
    ends = _ENDS[graph.traits.way(direction)]
    trial = Trial(clock, batches, int(top), ends, bool(weight))
    if scorer is None:
        found = trial.precisions(graph.logs, tried)
    else:
        times, samplings = (
            tuple(clock.starts(batches[1:]).tolist()),
            (Sampling.of(m, clock, samples, seed) for m in tried),
        )
        views = [History(graph.logs, census, sampling, times, graph.traits, plan="set") for sampling in samplings]
        found = trial.precisions_of(scorer, views)
    train, later = (part[:, ~np.isnan(part[0])] for part in (found[:, 1:split], found[:, split:]))
    if not (train.size and later.size):
        which = "later" if train.size else "earlier"
        raise InputError(
            f"No vertex has a positive degree in any of the {which} batches, so there is no top to predict."
        )
    order = np.argsort(-train.mean(axis=1).round(12), kind="stable")
    ranked = tuple(tried[index] for index in order)
    table = _table(ranked, clock, train[order], later[order])
    return Tuning(ranked, table, top, train.shape[1], later.shape[1], clock.value(clock.start(int(batches[split]))))


def _candidates(models: Any, clock: Clock, span: int, scorer: Algorithm | None) -> list[Model]:
    """Models that remember more than the `span` of the training batches cannot be told from the snapshot there."""
    given = [] if models is None else list(models) if isinstance(models, Iterable) else [models]
    for model in given:
        if not isinstance(model, Model):
            raise InputError(f"Each model must be a tide.Decay, tide.Window or tide.Snapshot, not {model!r}.")
        model.check(clock)
    if len(set(given)) < 2:
        shares, windows = (_SHARES, _WINDOWS) if scorer is None else (_FEW_SHARES, _WINDOWS[::3])
        decays = [Decay(p) for p in shares if math.log(0.5, p) <= max(span, 4)]
        given += decays + ([decay.unsampled() for decay in decays] if scorer and scorer.takes_strengths else [])
        given += [Window(clock.every * length) for length in windows if length <= span]
        given.append(Snapshot())
    return list(dict.fromkeys(given))


def _table(models: tuple[Model, ...], clock: Clock, train: np.ndarray, test: np.ndarray) -> pa.Table:
    lives = [model.half_life_in_batches(clock) if isinstance(model, Decay) else None for model in models]
    gaps, count = test[0] - test, test.shape[1]
    errors = gaps.std(axis=1, ddof=1) / math.sqrt(count) if count > 1 else pa.nulls(len(models), pa.float64())
    return pa.table(
        {
            "model": pa.array([model.label for model in models], TEXT),
            "half_life": pa.array([life and clock.every.times(life) for life in lives], TEXT),
            "train": train.mean(axis=1),
            "test": test.mean(axis=1),
            "behind": gaps.mean(axis=1),
            "stderr": errors,
            "chosen": np.arange(len(models)) == 0,
        }
    )
