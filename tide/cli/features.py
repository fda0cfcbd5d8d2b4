"""`tide features`."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Option

from tide.cli.modelling import Master, Modelling, Set, Tol, assignments, spark_session, split
from tide.cli.reading import Inputs, Reading
from tide.errors import InputError
from tide.notices import inform, notice


@dataclass(frozen=True)
class Labelling:
    label_vertex: Annotated[str | None, Option(metavar="COLUMN", help="The labels' vertex, if it is not clear.")] = None
    label_src: Annotated[str | None, Option(metavar="COLUMN", help="For labels of pairs, one end.")] = None
    label_dst: Annotated[str | None, Option(metavar="COLUMN", help="The other end.")] = None
    label_time: Annotated[str | None, Option(metavar="COLUMN", help="The labels' time.")] = None
    label_time_format: Annotated[str | None, Option(metavar="FORMAT", help="As --time-format, for the labels.")] = None
    label_time_unit: Annotated[str | None, Option(metavar="UNIT", help="As --time-unit, for the labels.")] = None
    label_encoding: Annotated[str, Option(metavar="NAME", help="As --encoding, for the labels.")] = "utf-8"


def features(
    inputs: Inputs = None,
    *,
    labels: Annotated[str, Option(metavar="FILE", help="Rows of vertex, time or of src, dst, time.")],
    out: Annotated[
        str, Option(metavar="FILE", help="A .parquet or .csv file; with a URL such as hdfs://, a new folder.")
    ],
    state: Annotated[str | None, Option(metavar="DIR", help="Features for the present, from this state.")] = None,
    analyze: Annotated[
        list[str] | None, Option(metavar="NAME,...", help="Algorithms, and in_degree and out_degree. Default: degree.")
    ] = None,
    settings: Set = None,
    tol: Tol = None,
    common_neighbors: Annotated[bool, Option(help="Whether pairs get their weighted common neighbours.")] = True,
    labelling: Labelling,
    reading: Reading,
    modelling: Modelling,
    master: Master = None,
) -> None:
    """Add to each labelled row what the graph looked like just before it, for machine learning."""
    from tide.files.writing import Reads
    from tide.point_in_time.features import feature_table
    from tide.point_in_time.label_columns import LabelOptions
    from tide.point_in_time.past import past_of
    from tide.point_in_time.writing import features_target, write_features

    if state is None and not inputs:
        raise InputError("Give the input files, or --state DIR.")
    if state is not None and inputs:  # as a job's config file has both
        notice("The features come from --state, so the input is not read.")
    label_options = LabelOptions(**{name.removeprefix("label_"): value for name, value in asdict(labelling).items()})
    spark = spark_session(master)
    target = features_target(out, Reads.of(inputs, labels, state, reading.attributes, spark=spark))

    named = modelling.decay or modelling.half_life or modelling.window or modelling.snapshot
    models = modelling.models() if named or state is None else None
    source = reading.read(inputs, spark) if state is None else state
    past = past_of(source, models, modelling.every, modelling.samples, modelling.seed, "auto", spark)
    algorithms = split(analyze) or ["degree"]
    table = feature_table(past, labels, label_options, algorithms, assignments(settings), tol, common_neighbors)
    write_features(table, target)
    inform(f"Wrote the labels with {len(table.names):,} feature{'s' * (len(table.names) > 1)} to {out}.")
