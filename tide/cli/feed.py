"""`tide feed`."""

from typing import Annotated

from typer import Option

from tide.cli.modelling import Modelling
from tide.cli.printing import Json, print_json, print_table
from tide.cli.questions import Kinds, Questioning, kinds_of, when
from tide.cli.reading import Reading
from tide.notices import inform


def feed(
    *,
    vertex: Annotated[str, Option(metavar="ID", help="Whose feed it is.")],
    top: Annotated[int, Option(metavar="K", min=1, help="How many events a page has.")] = 10,
    follows: Annotated[
        list[str] | None, Option(metavar="KIND,...", help="Only an edge of these kinds means following.")
    ] = None,
    kinds: Kinds = None,
    cursor: Annotated[str | None, Option(metavar="TEXT", help="Go on from where an earlier page ended.")] = None,
    as_json: Json = False,
    questioning: Questioning,
    reading: Reading,
    modelling: Modelling,
) -> None:
    """The newest events by those whom a vertex has an edge to. Nothing fades unless a model is named."""
    from tide.queries.feed import find_feeds

    graph = questioning.graph(reading, modelling, fade=False)
    found = find_feeds(graph, vertex, top + 1, kinds_of(follows), kinds_of(kinds), cursor).to_arrow()
    page = found[:top].drop_columns(["vertex"] + ["share"] * (not graph.sampling.sampled))
    if graph.clock.calendar:
        page = page.set_column(2, "time", [[graph.clock.value(time.value) for time in page["time"]]])
    if as_json:
        print_json(page.to_pylist())
    elif len(page):
        print_table(page.drop_columns("cursor"), f"The feed of {vertex} {when(graph)}")
    else:
        inform(f"The feed has no {'more ' if cursor else ''}events {when(graph)}.")
    if len(found) > top:
        inform(f"For the next page, add --cursor {page['cursor'][-1].as_py()}")
