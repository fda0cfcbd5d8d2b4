"""`migrate`: a new state under other models, from the events that an old one holds."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

from tide.engines import engine_for
from tide.errors import InputError
from tide.files.locating import session_for
from tide.files.writing import Reads
from tide.graph.sampling import Sampling
from tide.job.committing import attempting, commit, finish
from tide.job.options import JobOptions, Path, samplings_of
from tide.job.schedule import Schedule
from tide.models import Model
from tide.models.clock import EARLIEST
from tide.state.ledger import Ledger
from tide.state.logs import load_logs, save_logs
from tide.state.manifest import Manifest
from tide.state.opening import clock_of, open_state
from tide.state.settings import model_from, model_recipe, model_settings

_FURTHEST = 1 << 20  # batches ahead, beyond which a state is said never to become exact


@dataclass(frozen=True)
class Migration:
    """The new state stands at `time`, and has every event from `events_from` on, or all of them if that is None.

    `exact_from` has, for each model, the first time from which its graphs equal those of a state that was built from
    the source, or None if they never will.
    """

    time: datetime | int
    events_from: datetime | int | None
    exact_from: dict[str, datetime | int | None]


def migrate(
    state: Path,
    to_state: Path,
    models: Model | Sequence[Model] = (),
    *,
    samples: int | None = None,
    seed: int | None = None,
    spark: Any = None,
) -> Migration:
    """Make a new state with other models, samples or seed from the events that a state holds, with no source files.

    What is not given stays as it was. The new state knows what the old one has read and forgotten, so the job
    carries on with it, into a new output folder. The old state is left as it is.

    >>> import tide
    >>> events = {"src": ["a"] * 300, "dst": ["b"] * 300, "time": list(range(300))}
    >>> _ = tide.Job(every=1, models=tide.Window(200), analyze="degree", state="old").run(events)
    >>> tide.migrate("old", "new", [tide.Window(100), tide.Window(250)])
    Migration(time=300, events_from=97, exact_from={'window 100': 298, 'window 250': 347})
    """
    spark = session_for([state, to_state], spark)
    old, before = open_state(state, spark)
    new, clock = _new_ledger(old, to_state, spark), clock_of(before)
    samples = before.settings["samples"] or JobOptions.samples if samples is None else samples
    seed = before.settings["seed"] or JobOptions.seed if seed is None else seed
    samplings = samplings_of(models or [model_from(recipe) for recipe in before.models.values()], clock, samples, seed)
    blank = new.latest()
    after = replace(
        before,
        number=1,
        name=blank.name,
        settings=before.settings | model_settings(samplings),
        models={sampling.model.label: model_recipe(sampling.model) for sampling in samplings},
        whole_from=_whole_from(before),
        warm={},
        reported={},
        out=None,
        staged="",
        latest=[],
        shown=before.shown | {"analyze": {}},
    )
    schedule, attempt = Schedule.of(samplings, None, None, None).from_state(after), new.attempt(blank)
    with attempting(new, 0, attempt):
        with old.guard(before.number):
            old.verify(before)
            logs = load_logs(old, before, engine_for(spark)).map(partial(schedule.thinned, after))
            partitions, sizes = save_logs(new, attempt, logs, blank)
            consumed = before.consumed and f"{attempt}/consumed.parquet"
            if before.consumed and consumed:
                new.files.write(f"{new.data}/{consumed}", old.files.read(f"{old.data}/{before.consumed}"))
                sizes[consumed] = before.sizes[before.consumed]
        stored = replace(after, partitions=partitions, sizes=sizes, consumed=consumed)
        stored = replace(stored, whole_from=schedule.whole_from_after(stored))
        new.draft(stored, attempt)
    commit(new, stored, attempt)
    finish(new, stored, None, spark)
    exact = {one.model.label: _exact_from(one, schedule.whole_from, before.floor) for one in samplings}
    events_from = schedule.whole_from_after(stored)
    return Migration(clock.value(before.time), None if events_from == EARLIEST else clock.value(events_from), exact)


def _new_ledger(old: Ledger, path: Path, spark: Any) -> Ledger:
    """An empty folder, or one with no more than a migration that was cut off has left."""
    Reads.of(old.root, spark=spark).folder(path, "--to-state", ["manifests/1.json", "data/1/events.parquet"])
    new = Ledger.at(path, spark)
    if new.latest().number or {entry.name for entry in new.files.entries(new.root)} - {"data", "manifests"}:
        raise InputError(f"--to-state {new.root} is in use: name a new folder.")
    new.files.require_claims(new.root, "--to-state")
    return new


def _whole_from(manifest: Manifest) -> int:
    """The time from which a state has every event. One of the first format does not say, but its models do."""
    if manifest.whole_from is not None:
        return manifest.whole_from
    if any("chances" in recipe for recipe in manifest.models.values()):
        raise InputError("This state is from an earlier Tide, and its decay is a function: run its job once first.")
    clock = clock_of(manifest)
    samplings = [Sampling.of(model_from(recipe), clock, 1, 0) for recipe in manifest.models.values()]
    return Schedule.of(samplings, None, None, None).from_state(manifest).whole_from


def _exact_from(sampling: Sampling, whole_from: int, floor: int) -> datetime | int | None:
    """The first time from `floor` on at which no lane could hold an event from before `whole_from`."""
    clock, first = sampling.clock, sampling.clock.batch(floor)

    def is_exact(batch: int) -> bool:
        return sampling.reach(clock.start(batch)) >= whole_from

    ahead = 1
    while not is_exact(first + ahead):
        ahead *= 2
        if ahead > _FURTHEST or (clock.calendar and clock.start(first + ahead) > clock.parse("9000-01-01")):
            return None
    return clock.value(clock.start(first + bisect_left(range(first, first + ahead), True, key=is_exact)))
