"""`tide export`."""

from dataclasses import replace
from typing import Annotated

from typer import Option

from tide.cli.modelling import Modelling, Set, assignments, spark_session, split
from tide.cli.questions import Questioning
from tide.cli.reading import Reading
from tide.errors import InputError
from tide.files.paths import is_remote
from tide.notices import inform, notice


def export(
    *,
    source: Questioning,
    out: Annotated[
        str,
        Option(metavar="FILE", help="A .parquet, .csv, .gexf or .graphml file; or the URL of a new Parquet folder."),
    ],
    reading: Reading,
    modelling: Modelling,
    analyze: Annotated[
        list[str] | None,
        Option(metavar="NAMES", help="Scores for the vertices, or none. Default in GEXF and GraphML: degree,pagerank."),
    ] = None,
    options: Set = None,
) -> None:
    """Write the aggregate graph in the format that the file's name says, with times, attributes and scores."""
    from tide.api.scores import run_scores
    from tide.catalog.names import resolve
    from tide.files.writing import Reads
    from tide.report.exporting import EXPORT, GRAPH_FORMATS, format_named, write_graph

    if is_remote(out) and not source.master:
        raise InputError(f"Writing to {out} needs Spark: give --master.")
    form, spark = format_named(out), spark_session(source.master)
    reads = Reads.of(source.inputs, source.state, reading.attributes, spark=spark)
    if as_folder := "://" in out and spark is not None and form == "parquet":
        target = reads.new_folder(out, "--out", holds=["part-00000.snappy.parquet"])
    else:
        target = reads.file(out, "--out", EXPORT, on_driver=True)
    if source.inputs and source.at is not None:  # a job's config names its state too, which has just one time
        source = replace(source, state=None)
    graph = source.whole_graph(reading, modelling)
    names = [name for name in split(analyze) if name != "none"]
    if not analyze and form in GRAPH_FORMATS:
        names = ["degree"] if graph.traits.negative else ["degree", "pagerank"]
    if as_folder:
        if names or graph.attributes:
            notice("A folder gets the edges alone. For scores and attributes, give --out a file.")
        with target.filling() as draft:
            graph.edges.write.parquet(f"file:{draft}" if target.is_local else draft)
    else:
        write_graph(graph, run_scores(graph, resolve(names, assignments(options))) if names else {}, target, form)
    inform(f"Wrote the aggregate graph at {graph.clock.show(graph.moments[0])} to {out}.")
