"""`tide track`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from tide.cli.modelling import Master, Modelling, Set, assignments, spark_session
from tide.cli.printing import Json, print_json, print_table
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError
from tide.notices import inform


def track(
    inputs: Inputs = None,
    *,
    show: Annotated[str, Option(metavar="changes|communities|members", help="Which table to print.")] = "changes",
    overlap: Annotated[
        float, Option(metavar="X", help="The share of the smaller of two communities that makes them related.")
    ] = 0.3,
    min_size: Annotated[float, Option(metavar="N", help="Smaller communities are not followed.")] = 3,
    memory: Annotated[int, Option(metavar="N", help="For how many times a community may be away and keep its id.")] = 3,
    start: Annotated[str | None, Option("--from", metavar="T", help="The first batch end.")] = None,
    end: Annotated[str | None, Option("--to", metavar="T", help="The last one.")] = None,
    settings: Set = None,
    as_json: Json = False,
    reading: Reading,
    modelling: Modelling,
    master: Master = None,
) -> None:
    """Follow communities through time, and list their births, splits, merges and deaths."""
    from tide.catalog.analyze import analyze
    from tide.studies import tracking

    if show not in ("changes", "communities", "members"):
        raise InputError(f"--show must be changes, communities or members, not {show!r}.")
    tracking.require_options(overlap, min_size, memory)
    model, events = modelling.model(), reading.read(inputs, spark_session(master))
    history = events.history(
        model, every=modelling.every, start=start, end=end, samples=modelling.samples, seed=modelling.seed
    )
    inform(history.sampling.description)
    history = replace(history, traits=replace(history.traits, integer_ids=False))  # JSON readers round long integers
    scores = analyze(history, "communities", assignments(settings))["communities"]
    tracks = tracking.track(scores, overlap=overlap, min_size=min_size, memory=memory)
    table = {"changes": tracks.change_table, "communities": tracks.community_table, "members": tracks.member_table}[
        show
    ]
    if as_json:
        print_json(table.to_pylist())
    else:
        print_table(table)
