"""`tide neighbors`."""

from typing import Annotated

from typer import Option

from tide.cli.modelling import Modelling
from tide.cli.printing import Json, print_json, print_table
from tide.cli.questions import Kinds, Questioning, kinds_of, when
from tide.cli.reading import Reading
from tide.errors import InputError, plain

_SHOWN = 20


def neighbors(
    *,
    vertex: Annotated[
        list[str], Option(metavar="ID", help="Whose neighbours. Give it twice for those that two share.")
    ],
    hops: Annotated[int, Option(metavar="K", min=1, help="How far to go.")] = 1,
    direction: Annotated[str, Option(metavar="in|out|both", help="Which edges to go along.")] = "both",
    kinds: Kinds = None,
    top: Annotated[
        int | None, Option(metavar="K", min=0, help=f"How many to print. Default: {_SHOWN}, or all with --json.")
    ] = None,
    as_json: Json = False,
    questioning: Questioning,
    reading: Reading,
    modelling: Modelling,
) -> None:
    """Those near a vertex, or near both of two, and in what share of the samples. Without --every nothing fades."""
    from tide.queries.neighbors import find_neighbors

    if len(vertex) > 2:
        raise InputError(f"neighbors takes one --vertex, or two for those that they share, not {len(vertex)}.")
    graph = questioning.graph(reading, modelling, fade=modelling.every is not None)
    found = find_neighbors(graph, vertex[0], hops, direction, kinds_of(kinds), vertex[1:] or None).to_arrow()
    if as_json:
        print_json(found[:top].to_pylist())
        return
    shown, sampled = found[: _SHOWN if top is None else top], graph.sampling.sampled
    near = f"{len(found):,} within {hops} hop{'s' * (hops > 1)} of {' and of '.join(vertex)} {when(graph)}"
    print(plain(near + (f"; {found['share'].to_numpy().sum():,.1f} in the mean sample" if sampled else "")))
    if len(shown):
        print_table(shown.drop_columns(["vertex", "other"][: len(vertex)] + ["share"] * (not sampled)))
    if len(shown) < len(found):
        print(f"and {len(found) - len(shown):,} more: see --top and --json")
