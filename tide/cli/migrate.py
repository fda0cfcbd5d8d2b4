"""`tide migrate`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from typer import Option

from tide.cli.modelling import Master, Modelling, spark_session
from tide.cli.printing import Json, print_json
from tide.errors import InputError, plain
from tide.notices import inform


@dataclass(frozen=True)
class NewModelling(Modelling):
    """The options of the models, of which those that are not given stay as the old state has them."""

    samples: Annotated[int | None, Option(metavar="N", help="Default: the old state's.")] = None  # type: ignore[assignment]
    seed: Annotated[int | None, Option(metavar="N", help="Default: the old state's.")] = None  # type: ignore[assignment]


def migrate(
    *,
    state: Annotated[str, Option(metavar="DIR", help="The old state, which is left as it is.")],
    to_state: Annotated[str, Option(metavar="DIR", help="A new folder for the new state.")],
    modelling: NewModelling,
    as_json: Json = False,
    master: Master = None,
) -> None:
    """Make a new state under other models or samples, from the events that an old one holds."""
    from tide.job import migrating
    from tide.models import Clock
    from tide.state.opening import clock_of, open_state

    spark = spark_session(master)
    if modelling.every is not None:
        every = clock_of(open_state(state, spark)[1]).every
        if Clock.of(modelling.every).every != every:
            raise InputError(f"The state has batches of {every}. Another --every needs a new state, from the source.")
    named = modelling.decay or modelling.half_life or modelling.window or modelling.snapshot
    if modelling.unsampled and not named:
        raise InputError("--unsampled is for decays, so name them: add --decay or --half-life.")
    models = modelling.models() if named else ()
    done = migrating.migrate(state, to_state, models, samples=modelling.samples, seed=modelling.seed, spark=spark)
    if as_json:
        print_json(vars(done))
        return
    held = "of the source" if done.events_from is None else f"from {_shown(done.events_from)} on"
    print(f"The new state stands at {_shown(done.time)}, and has every event {held}.")
    for model, time in done.exact_from.items():
        print(f"{plain(model)}: {_exactness(time, done.time)}")
    inform(f"Run the job with these settings, --state {to_state} and a new --out.")


def _exactness(first: datetime | int | None, present: datetime | int) -> str:
    if first is None:
        return "never exact, since it counts events that the old state had dropped."
    if first <= present:  # type: ignore[operator]
        return f"exact from {_shown(first)} on, and so already."
    return f"exact from {_shown(first)} on. Until then it may lack events that the old state had dropped."


def _shown(time: datetime | int) -> str:
    return time.isoformat() if isinstance(time, datetime) else str(time)
