"""`tide path`."""

from typing import Annotated

from typer import Option

from tide.cli.modelling import Modelling
from tide.cli.printing import Json, print_json, print_table
from tide.cli.questions import Kinds, Questioning, kinds_of, when
from tide.cli.reading import Reading
from tide.errors import InputError, plain


def path(
    *,
    vertex: Annotated[list[str], Option(metavar="ID", help="Give it twice: where the path starts, and where it ends.")],
    direction: Annotated[str, Option(metavar="out|in|both", help="Which way to go along edges.")] = "out",
    kinds: Kinds = None,
    as_json: Json = False,
    questioning: Questioning,
    reading: Reading,
    modelling: Modelling,
) -> None:
    """The shortest path between two vertices, and their distance in the samples. Without --every nothing fades."""
    import pyarrow as pa

    from tide.queries.path import find_paths

    if len(vertex) != 2:
        raise InputError("path takes two vertices, as in --vertex FROM --vertex TO.")
    graph = questioning.graph(reading, modelling, fade=modelling.every is not None)
    rows = find_paths(graph, vertex[0], vertex[1], direction, kinds_of(kinds), True).to_arrow().to_pylist()
    title = f"from {vertex[0]} to {vertex[1]} {when(graph)}"
    directed = graph.traits.directed and direction != "both"
    if as_json:
        print_json(rows)
    elif rows[0]["path"] is None:
        print(plain(f"No path {title}." + " --direction both also goes against edges." * directed))
    else:
        arrow = {"out": " -> ", "in": " <- "}[direction] if directed else " - "
        shown = [row | {"path": arrow.join(map(str, row["path"] or ["none"]))} for row in rows]
        columns = ["distance", "share", "path", "path_share"] if graph.sampling.sampled else ["distance", "path"]
        print_table(pa.Table.from_pylist(shown).select(columns), f"Shortest paths {title}")
