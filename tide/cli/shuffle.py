"""`tide shuffle`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from tide.cli.modelling import Master, spark_session
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError
from tide.notices import inform

if TYPE_CHECKING:
    import pyarrow as pa

_MARK = b"tide.shuffled"  # in the file's metadata, so that Tide knows that it may replace the file


def shuffle(
    inputs: Inputs = None,
    *,
    out: Annotated[str, Option(metavar="FILE", help="The Parquet file to write.")],
    what: Annotated[str, Option(metavar="times|targets", help="What is dealt out again among the events.")] = "times",
    seed: Annotated[int, Option(metavar="N", help="Picks the shuffle.")] = 0,
    reading: Reading,
    master: Master = None,
) -> None:
    """Write a null model of the events: the same ones, with their times or their targets shuffled."""
    import pyarrow as pa
    from pyarrow import parquet

    from tide.files.writing import Content, Reads

    if not out.lower().endswith(".parquet"):
        raise InputError(f"The shuffled events are written as Parquet, so --out must end in .parquet, unlike {out}.")
    spark = spark_session(master)
    content = Content("a shuffled stream", lambda target: _MARK in (target.schema().metadata or {}))
    target = Reads.of(inputs, reading.attributes, spark=spark).file(out, "--out", content, on_driver=True)
    tables = reading.read(inputs, spark).shuffle(what, seed=seed).table.parts.collect()
    if not any(map(len, tables)):
        raise InputError("There are no events to shuffle.")
    table = _with_named_ops(pa.concat_tables(tables)).replace_schema_metadata({_MARK: what})
    with target.writing() as file:
        parquet.write_table(table.sort_by([(name, "ascending") for name in ("time", "src", "dst")]), file)
    inform(f"Wrote {len(table):,} events with shuffled {what} to {out}.")


def _with_named_ops(table: pa.Table) -> pa.Table:
    """With any `op` column in the words that Tide reads."""
    import pyarrow as pa

    from tide.events.table import Op

    if "op" not in table.column_names:
        return table
    names = pa.array([op.name.lower() for op in Op])
    return table.set_column(table.column_names.index("op"), "op", names.take(table["op"]))
