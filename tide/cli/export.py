"""`tide export`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from tide.cli.modelling import At, Master, Modelling, spark_session
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError
from tide.files.paths import is_remote
from tide.notices import inform

if TYPE_CHECKING:
    from tide.files.writing import Target


def export(
    inputs: Inputs = None,
    *,
    out: Annotated[str, Option(metavar="FILE", help="The Parquet file; with a URL such as hdfs://, a new folder.")],
    reading: Reading,
    modelling: Modelling,
    at: At = None,
    master: Master = None,
) -> None:
    """Write the aggregate graph as Parquet: src, dst, time, mask."""
    from pyarrow import parquet

    from tide.files.writing import Content, Reads

    if is_remote(out) and not master:
        raise InputError(f"Writing to {out} needs Spark: give --master.")
    spark = spark_session(master)
    reads = Reads.of(inputs, reading.attributes, spark=spark)
    as_folder = "://" in out and spark is not None
    if as_folder:
        target = reads.new_folder(out, "--out", holds=["part-00000.snappy.parquet"])
    else:
        target = reads.file(out, "--out", Content("an exported graph", _is_export), on_driver=True)
    graph = modelling.graph(reading.read(inputs, spark), at)
    if as_folder:
        with target.filling() as draft:
            graph.edges.write.parquet(f"file:{draft}" if target.is_local else draft)
    else:
        tables, schema = graph.edge_tables()
        with target.writing() as file, parquet.ParquetWriter(file, schema) as writer:
            for table in tables.collect():
                writer.write_table(table)
    inform(f"Wrote the aggregate graph at {graph.clock.show(graph.moments[0])} to {out}.")


def _is_export(target: "Target") -> bool:
    schema = target.schema()
    names = [name for name in schema.names if name not in ("weight", "kind")]
    return names == ["src", "dst", "time", "mask"] and schema.field("mask").type == "large_binary"
