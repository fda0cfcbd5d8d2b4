"""`tide forget`."""

from typing import Annotated

from typer import Option

from tide.cli.modelling import Master, spark_session
from tide.notices import inform, notice


def forget(
    *,
    vertex: Annotated[list[str], Option(metavar="ID", help="The id to erase. Repeat the option for several.")],
    state: Annotated[str | None, Option(metavar="DIR", help="The state to erase it from.")] = None,
    out: Annotated[str | None, Option(metavar="DIR", help="The output folder. Default: the state's.")] = None,
    master: Master = None,
) -> None:
    """Erase a vertex from a state and its output for good, and drop its events from later input."""
    from tide.job import forgetting

    done = forgetting.forget(vertex, state=state, out=out, spark=spark_session(master))
    if not (done.events or done.files):
        notice("No stored event and no published row had the id. If it was not erased before, check its spelling.")
    inform(
        f"Events erased: {done.events:,}. Files of tables written again: {done.files:,}. Later input loses the id's "
        "events too. The published scores of others stay as they were, and later ones no longer count it."
    )
