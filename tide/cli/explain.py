"""`tide explain`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from tide.cli.modelling import Modelling, Set, Tol, assignments, split
from tide.cli.printing import Json, print_json, print_table
from tide.cli.questions import Questioning, when
from tide.cli.reading import Reading
from tide.errors import plain

if TYPE_CHECKING:
    import pyarrow as pa


def explain(
    *,
    vertex: Annotated[str, Option(metavar="ID", help="Whose score to explain.")],
    analyze: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="degree, expected_degree, katz (default) or pagerank (default with --weight)."),
    ] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMNS", help="One table, as in source,kind. Default: one each by source, kind and age."),
    ] = None,
    options: Set = None,
    tol: Tol = None,
    top: Annotated[int, Option(metavar="K", min=0, help="Rows of each table. --json prints them all.")] = 10,
    as_json: Json = False,
    questioning: Questioning,
    reading: Reading,
    modelling: Modelling,
) -> None:
    """What a vertex's score is made of, by source, kind and age."""
    from tide.catalog.names import resolve
    from tide.plans.running import run
    from tide.queries.dispatch import askable
    from tide.queries.explain import as_grouping, find_parts, reported, terms_of

    groupings = [as_grouping(text) for text in by or []]
    graph = questioning.graph(reading, modelling)
    groupings = groupings or [("source",), *[("kind",)] * graph.traits.kinded, ("age",)]
    algorithms = resolve(split(analyze) or ["pagerank" if graph.traits.weighted else "katz"], assignments(options), tol)
    for algorithm in algorithms:
        terms_of(algorithm)
    askable(graph, [[vertex]], None)  # before the scores, which may take long
    records = []
    for name, scores in run(graph, algorithms).items():
        tables = [answer.to_arrow() for answer in find_parts(scores, graph, [vertex], groupings)]
        if as_json:
            for grouping, table in zip(groupings, tables, strict=True):
                records += [{"algorithm": name, "by": ",".join(grouping)} | row for row in table.to_pylist()]
            continue
        score = reported(scores, graph, [vertex]).to_pylist()
        found = f"{score[0]['mean']:.6g}, rank {score[0]['rank']:,}" if score else "0"
        print(plain(f"{name} of {vertex} {when(graph)}: {found}"), end="\n\n")
        sampled = graph.sampling.sampled
        for grouping, table in zip(groupings, tables, strict=True):
            _show(table.drop_columns(["vertex"] + ["share"] * (not sampled)), grouping, top, str(graph.clock.every))
    if as_json:
        print_json(records)


def _show(table: pa.Table, by: tuple[str, ...], top: int, every: str) -> None:
    """The largest parts of either sign, or the youngest. The rest have a row for each sign, so that all adds up."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if by != ("age",):
        table = table.take(pc.array_sort_indices(pc.abs(table["part"]), "descending"))
    rows, rest = table[:top].to_pylist(), table[top:]
    for row in rows:
        row[by[0]] = "(random jump)" if row.pop("jump", False) else str(row[by[0]])
    negative = pc.less(rest["part"], 0)
    for others, label in ((rest.filter(pc.invert(negative)), "more"), (rest.filter(negative), "more, negative")):
        if len(others):
            sums = {name: pc.sum(others[name]).as_py() for name in ("part", "fraction", "events")}
            rows.append({by[0]: f"({len(others):,} {label})"} | sums)
    if rows:
        columns = {name: [row.get(name) for row in rows] for name in table.column_names if name != "jump"}
        columns["fraction"] = [None if part is None else f"{part:8.1%}" for part in columns["fraction"]]
        print_table(pa.table(columns), f"by {', '.join(by)}" + f" (age in batches of {every})" * ("age" in by))
        print()
