"""`tide.features`."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from tide.api.events import Events
from tide.api.graphs import Graph
from tide.models import Model
from tide.point_in_time.columns import Columns, algorithms_by_name
from tide.point_in_time.label_columns import LabelOptions
from tide.point_in_time.labels import read_labels
from tide.point_in_time.past import Past, past_of
from tide.point_in_time.table import FeatureTable


def features(
    events: Events | Graph | str | os.PathLike[str],
    labels: Any,
    algorithms: Iterable[Any] = ("degree",),
    options: Mapping[str, Any] | None = None,
    *,
    models: Model | Iterable[Model] | None = None,
    every: Any = None,
    common_neighbors: bool = True,
    samples: int = 96,
    seed: int = 0,
    tol: float | None = None,
    plan: str = "auto",
    spark: Any = None,
    **label_options: Any,
) -> Any:
    """The rows of `labels`, with a column for each algorithm and model that depends only on the events before the row.

    Labels are a file or a table of `vertex, time` or of `src, dst, time`. The keywords `vertex`, `src`, `dst`, `time`,
    `time_format`, `time_unit` and `encoding` say how to read them where that is not clear. In place of `events`, a
    graph or the folder of a state gives features for the present, with its own batches, models, samples and seed.

    `algorithms` and `options` are as for `analyze`, with `in_degree` and `out_degree` too. Degrees are exact at the
    label's own time, and other scores are those of the last batch end that is not after it. An absent vertex scores 0.
    Pairs get the scores of both ends, the sums of their events each way, and their weighted `common_neighbors`.

    The result is a pandas DataFrame. On Spark it is a Spark one, unless the labels are a table in this process.

    >>> import tide
    >>> events = tide.read({"src": ["a", "b", "a"], "dst": ["c", "c", "c"], "time": [1, 2, 3]})
    >>> labels = {"vertex": ["c", "x"], "time": [3, 3], "churned": [0, 1]}
    >>> tide.features(events, labels, ["degree"], models=[tide.Decay(0.5), tide.Snapshot()], every=1)
      vertex  time  churned  degree_decay_0.5  degree_snapshot
    0      c     3        0               1.5              2.0
    1      x     3        1               0.0              0.0
    """
    import pandas as pd

    on_spark = type(labels).__module__.startswith("pyspark.")
    if on_spark:
        labels = labels.to_spark() if type(labels).__module__.startswith("pyspark.pandas") else labels
        spark = labels.sparkSession
    reading = LabelOptions.of(label_options)
    past = past_of(events, models, every, samples, seed, plan, spark)
    table = feature_table(past, labels, reading, algorithms, options, tol, common_neighbors)
    if isinstance(labels, pd.DataFrame):  # which keeps its own index and types
        found = table.to_arrow().select(table.names).to_pandas()
        return pd.concat([labels, found.set_axis(labels.index)], axis=1)
    paths = labels if isinstance(labels, list | tuple) else [labels]
    in_files = all(isinstance(path, str | os.PathLike) for path in paths)
    return table.to_spark() if past.source.engine.spark and (on_spark or in_files) else table.to_arrow().to_pandas()


def feature_table(
    past: Past,
    labels: Any,
    reading: LabelOptions,
    algorithms: Iterable[Any],
    options: Mapping[str, Any] | None,
    tol: float | None,
    common_neighbors: bool,
) -> FeatureTable:
    """Read the labels and make their features, which stay on the engine."""
    wanted = algorithms_by_name(algorithms, options, tol)
    read = read_labels(labels, reading, past)
    return FeatureTable.of(past, read, Columns.of(past, wanted, read.pairs, common_neighbors))
