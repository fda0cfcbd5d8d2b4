"""`tide changes`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Option

from tide.cli.modelling import Master, spark_session
from tide.cli.printing import Json, print_json, print_table
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError
from tide.notices import notice

if TYPE_CHECKING:
    import pyarrow as pa

    from tide.graph.views import View

_SHOWN = 20


def changes(
    *,
    inputs: Inputs = None,
    state: Annotated[str | None, Option(metavar="DIR", help="Look at the last batches of this state.")] = None,
    every: Annotated[
        str | None, Option(metavar="LENGTH", help="Batch length: 30s 10min 6h 1d 1w 1mo, or a number for counters.")
    ] = None,
    start: Annotated[str | None, Option("--from", metavar="T", help="The first batch end to report.")] = None,
    end: Annotated[str | None, Option("--to", metavar="T", help="The last one.")] = None,
    fdr: Annotated[
        float | None, Option(metavar="RATE", help="The false discovery rate at each time (default 0.025).")
    ] = None,
    top: Annotated[
        int, Option(metavar="K", min=0, help="How many of the largest to print. --json prints every row.")
    ] = _SHOWN,
    as_json: Json = False,
    reading: Reading,
    master: Master = None,
) -> None:
    """Surges and lulls: who has far more sources, or far fewer, than their past and the stream's volume explain."""
    from tide.models import Snapshot
    from tide.trends.changes import FDR, find_changes, require_rate

    fdr = FDR if fdr is None else fdr
    require_rate(fdr)
    if state is not None:
        if inputs:  # as a job's config file has both
            notice("The answer comes from --state, so the input is not read.")
        view = _stored(state, every, start, end, reading, master)
    elif inputs:
        view = reading.read(inputs, spark_session(master)).history(Snapshot(), every=every, start=start, end=end)
    else:
        raise InputError("Give the input files, or --state DIR.")
    # Ids are text, as in all that the commands write: a JSON reader may round a long integer.
    found = find_changes(replace(view, traits=replace(view.traits, integer_ids=False)), fdr)
    if as_json:
        print_json(_for_readers(found, view).to_pylist())
    else:
        _show(found, view, fdr, top)


def _stored(
    state: str, every: str | None, start: str | None, end: str | None, reading: Reading, master: str | None
) -> View:
    from tide.events.attributes import read_attributes
    from tide.graph.attributes import Attributes
    from tide.models import Clock
    from tide.state.opening import open_recent

    view = open_recent(state, spark_session(master))
    clock, times = view.clock, view.moments
    if every is not None and Clock.of(every, clock.timezone).every.span != clock.every.span:
        raise InputError(f"This state has batches of {clock.every}: for --every {every}, give the input in its place.")
    first = times[0] if start is None else clock.parse(start, "--from")
    last = times[-1] if end is None else clock.parse(end, "--to")
    if not (asked := tuple(time for time in times if first <= time <= last)):
        raise InputError(
            f"This state has the times from {clock.show(times[0])} to {clock.show(times[-1])}. "
            "For others, read the changes table under --out, or give the input in its place."
        )
    attributes = None if reading.attributes is None else Attributes.of(read_attributes(reading.attributes))
    return replace(view, moments=asked, attributes=attributes)


def _for_readers(table: pa.Table, view: View) -> pa.Table:
    """With times in the clock's zone, and with the attributes."""
    import pyarrow as pa

    for index, field in enumerate(table.schema):
        if pa.types.is_timestamp(field.type):
            table = table.set_column(index, field.name, table[index].cast(pa.timestamp("us", view.clock.timezone)))
    return view.attributes.joined(table) if view.attributes else table


def _show(found: pa.Table, view: View, fdr: float, top: int) -> None:
    import pyarrow as pa

    from tide.trends.changes import judged_batches
    from tide.trends.episodes import episodes, largest

    clock, batches = view.clock, judged_batches(view)
    if not len(batches):
        print("It is too early to say: a change needs a complete batch, and three with events before it.")
        return
    span = " to ".join(dict.fromkeys(clock.show(clock.start(int(batches[i]) + 1)) for i in (0, -1)))
    listed = episodes(found, clock)
    kinds = listed["change"].to_pylist()
    counts = " and ".join(f"{kinds.count(kind):,} {kind}{'s' * (kinds.count(kind) != 1)}" for kind in ("surge", "lull"))
    print(f"{counts}, {span}, in batches of {clock.every}, at a false discovery rate of {fdr * 100:g}%")
    if len(shown := largest(listed, top)):
        shown = shown.set_column(4, "expected", pa.array(f"{value:10,.1f}" for value in shown["expected"].to_pylist()))
        rates = (f"{value:.2g}" for value in shown["q"].to_pylist())
        print_table(_for_readers(shown.set_column(6, "q", pa.array(rates)), view))
    if len(shown) < len(listed):
        print(f"and {len(listed) - len(shown):,} smaller: see --top and --json")
