"""`tide export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from tide.cli.files import replacing
from tide.cli.modelling import At, Master, Modelling, spark_session
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError
from tide.notices import inform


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

    if "://" in out and not master:
        raise InputError(f"Writing to {out} needs Spark: give --master.")
    if any(Path(name).resolve() == Path(out).resolve() for name in inputs or []):
        raise InputError(f"--out {out} would replace the input.")
    graph = modelling.graph(reading.read(inputs, spark_session(master)), at)
    if "://" in out:
        graph.edges.write.parquet(out)
    else:
        tables, schema = graph.edge_tables()
        with replacing(Path(out)) as draft, parquet.ParquetWriter(draft, schema) as writer:
            for table in tables.collect():
                writer.write_table(table)
    inform(f"Wrote the aggregate graph at {graph.clock.show(graph.moments[0])} to {out}.")
