"""A graph as a file for other programs, in the format that the file's name says."""

import os
import re
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from tide.analysis.scores import ScoreTables
from tide.errors import InputError
from tide.events.rows import shown
from tide.events.values.arrays import as_text, is_text, matches, whole
from tide.files.writing import Content, Target
from tide.graph.views import View
from tide.graph.whole import edge_table, multigraph, vertex_ids
from tide.report.spreadsheet import write_csv

GRAPH_FORMATS = ("gexf", "graphml")  # which have vertices as well as edges
_FORMATS = {
    "": "parquet",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".gexf": "gexf",
    ".graphml": "graphml",
}
_GRAPH_NAME = "Tide-export"
_OURS = re.compile(
    rb'\xef\xbb\xbf"src","dst","time",("weight",)?("kind",)?"chance"|(?s:<\?xml.*?)<graph [^>]*"%b"'
    % _GRAPH_NAME.encode()
)
_NOT_IN_XML = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x{fffe}\x{ffff}]"
_RESERVED = ("id", "pid", "start", "end", "viz", "parents", "spells", "slices", "key")  # by NetworkX's GEXF writer


def format_named(path: str) -> str:
    """The format that a file's name asks for. A name with no ending, such as /dev/stdout, gets Parquet."""
    stem = re.sub(r"\.(gz|bz2|lz4|zst)$", "", path)
    found = _FORMATS.get(os.path.splitext(stem)[1].lower())
    if found is None or (found == "parquet" and stem != path):
        raise InputError(f"--out {path} names no format that Tide writes: end it in .parquet, .csv, .gexf or .graphml.")
    return found


def _is_export(target: Target) -> bool:
    schema = target.schema()
    if schema.names[:4] == ["src", "dst", "time", "mask"]:
        return bool(schema.field("mask").type == "large_binary")
    return bool(_OURS.match(target.start()))


EXPORT = Content("an exported graph", _is_export, compressible=True)


def write_graph(view: View, scores: Mapping[str, ScoreTables], target: Target, form: str) -> None:
    """Write the aggregate graph, with the scores and the attributes of its vertices."""
    if form in GRAPH_FORMATS:
        _write_xml(view, _vertex_table(view, scores), target, form)
        return
    vertices = _vertex_table(view, scores) if scores or view.attributes else None
    if form == "csv":
        write_csv(
            _with_ends(_with_iso_times(edge_table(view).drop_columns("mask")), vertices), target, for_programs=True
        )
        return
    tables, schema = view.edge_tables()
    with target.writing() as file, parquet.ParquetWriter(file, _with_ends(schema.empty_table(), vertices).schema) as to:
        for table in tables.collect():
            to.write_table(_with_ends(table, vertices))


def _vertex_table(view: View, scores: Mapping[str, ScoreTables]) -> pa.Table:
    """`vertex`, a column for each algorithm's mean or label, and the attributes."""
    table = pa.table({"vertex": vertex_ids(view)})
    for name, found in scores.items():
        if found.schema is not None:
            ranked = found.to_arrow()
            rows = pc.index_in(table["vertex"], whole(ranked["vertex"].cast(view.id_type)))
            values = ranked["label"].cast(view.id_type) if "label" in found.schema.names else ranked["mean"]
            table = table.append_column(name, values.take(rows))
    return view.attributes.joined(table) if view.attributes else table


def _with_ends(edges: pa.Table, vertices: pa.Table | None) -> pa.Table:
    """With what is known of each edge's ends, in columns such as `src_degree`."""
    if vertices is None:
        return edges
    for end in ("src", "dst"):
        facts = vertices.take(pc.index_in(edges[end], whole(vertices["vertex"])))
        for name in facts.column_names[1:]:
            edges = edges.append_column(f"{end}_{name}", facts[name])
    return edges


def _with_iso_times(edges: pa.Table) -> pa.Table:
    """With times in whole seconds if that loses nothing, since those are spelt without a fraction."""
    time = edges["time"]
    if pa.types.is_timestamp(time.type) and not pc.any(pc.not_equal(pc.subsecond(time), 0)).as_py():
        return edges.set_column(2, "time", time.cast(pa.timestamp("s", "UTC")))
    return edges


def _write_xml(view: View, vertices: pa.Table, target: Target, form: str) -> None:
    import networkx

    edges = _with_iso_times(edge_table(view).drop_columns("mask"))
    if view.clock.calendar:
        edges = edges.set_column(2, "time", pc.strftime(edges["time"], "%Y-%m-%dT%H:%M:%SZ"))
    if form == "gexf":  # an interval of no length, from which Gephi makes its timeline
        edges = edges.append_column("start", edges["time"]).append_column("end", edges["time"])
    vertices = _for_xml(
        vertices.rename_columns([f"vertex_{n}" if n in _RESERVED else n for n in vertices.column_names])
    )
    graph = multigraph(vertices["vertex"], _for_xml(edges), view.traits.directed)
    for row in vertices.to_pylist():
        vertex = row.pop("vertex")
        label = row.pop("vertex_label", None) or row.get("name") or vertex
        graph.nodes[vertex].update({name: value for name, value in row.items() if value is not None}, label=str(label))
    with target.writing() as file:
        if form == "gexf":
            graph.name = _GRAPH_NAME
            networkx.write_gexf(graph, file)
        else:
            graph.graph["id"] = _GRAPH_NAME
            for number, (_, _, attributes) in enumerate(graph.edges(data=True)):
                attributes["id"] = number  # the default is the edge's key, which other pairs have too
            networkx.write_graphml_xml(graph, file, edge_id_from_attribute="id")


def _for_xml(table: pa.Table) -> pa.Table:
    """With text for all but numbers and truth values. XML has no way to spell most control codes."""
    columns = []
    for name, column in zip(table.column_names, map(whole, table.columns), strict=True):
        plain = (
            pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type)
        )
        columns.append(column := column if plain else as_text(column))
        if is_text(column) and (unfit := matches(column, _NOT_IN_XML)).any():
            value = shown(column[int(unfit.argmax())])
            raise InputError(f"The {name} {value} has a control code, which XML cannot hold: export as .parquet.")
    return pa.table(columns, table.column_names)
