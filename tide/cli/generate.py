"""`tide generate`."""

from itertools import chain
from typing import Annotated

from typer import Argument, Option

from tide.notices import inform


def generate(
    file: Annotated[str, Argument(metavar="FILE", help="Parquet if it ends in .parquet, else CSV; .gz compresses.")],
    vertices: Annotated[int, Option(metavar="N")] = 2000,
    per_batch: Annotated[int, Option(metavar="N", help="Events in each hourly batch.")] = 2000,
    batches: Annotated[int, Option(metavar="N")] = 48,
    seed: Annotated[int, Option(metavar="N")] = 0,
) -> None:
    """Write a simulated stream of mentions."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    from tide.events.simulation import SIMULATED, simulate
    from tide.files.writing import NO_READS

    target = NO_READS.file(file, "The path", SIMULATED)
    tables = simulate(vertices, per_batch, batches, seed).tables()
    first = next(tables)
    schema = first.schema.set(2, pa.field("time", pa.timestamp("s", "UTC")))
    with target.writing() as sink:
        if file.lower().endswith(".parquet"):
            writer = parquet.ParquetWriter(sink, schema)
        else:
            sink.write(",".join(schema.names).encode() + b"\n")
            writer = csv.CSVWriter(
                sink, schema, write_options=csv.WriteOptions(include_header=False, quoting_style="none")
            )
        with writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(schema))
    inform(f"Wrote {per_batch * batches:,} simulated events to {file}. Try: tide run {file} --every 1h")
