"""`tide path`."""

from itertools import pairwise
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
    in_time: Annotated[bool, Option("--in-time", help="Only paths whose every step is later than the last.")] = False,
    same_time: Annotated[bool, Option("--same-time", help="A step may also be at the time of the last.")] = False,
    max_wait: Annotated[
        str | None, Option(metavar="LENGTH", help="The longest time between two steps. Implies --in-time.")
    ] = None,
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
    answer = find_paths(graph, vertex[0], vertex[1], direction, kinds_of(kinds), True, in_time, same_time, max_wait)
    rows, timed = answer.to_arrow().to_pylist(), "times" in answer.schema.names
    title = f"{'in time order ' * timed}from {vertex[0]} to {vertex[1]} {when(graph)}"
    directed = graph.traits.directed and direction != "both"
    if as_json:
        print_json(rows)
        return
    if rows[0]["path"] is None:
        print(plain(f"No path {title}." + " --direction both also goes against edges." * directed))
        return
    arrow = {"out": " -> ", "in": " <- "}[direction] if directed else " - "
    words = {True: "yes", False: "no", None: ""}
    shown = [
        row | {"path": arrow.join(map(str, row["path"] or ["none"])), "in_time": words[row.get("in_time")]}
        for row in rows
    ]
    columns = ["distance", "share", "path", "path_share"] if graph.sampling.sampled else ["distance", "path"]
    print_table(pa.Table.from_pylist(shown).select(columns + ["in_time"] * (not timed)), f"Shortest paths {title}")
    if timed and rows[0]["times"]:
        steps = [arrow.join(map(str, step)) for step in pairwise(rows[0]["path"])]
        print()
        print_table(pa.table({"time": rows[0]["times"], "step": steps}), "The steps of the shortest")
    elif rows[0].get("in_time") is False:
        print("The steps of the shortest cannot be taken in time order. --in-time looks for a path whose steps can.")
