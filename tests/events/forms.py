"""One stream, in each form that people have."""

import bz2
import gzip
import io
import zipfile
from functools import partial

import networkx as nx
import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import feather, orc, parquet

from tests.events.reads import T
from tests.streams import random_events


def written(write, frame):
    write(pa.Table.from_pandas(frame), sink := io.BytesIO())
    return sink.getvalue()


def text_of(frame, **options):
    return frame.to_csv(index=False, **options).encode()


FILES = {
    "csv": text_of,
    "european": lambda frame: text_of(frame, sep=";", decimal=",", lineterminator="\r\n"),
    "iso": lambda frame: text_of(frame.assign(time=pd.to_datetime(frame.time, unit="s")), sep="\t"),
    "gzip": lambda frame: gzip.compress(text_of(frame)[:999]) + gzip.compress(text_of(frame)[999:]),
    "bzip2": lambda frame: bz2.compress(text_of(frame)),
    "zstd": lambda frame: pa.compress(text_of(frame), "zstd", asbytes=True),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "json": lambda frame: frame.to_json(orient="records", indent=1).encode(),
    "parquet": lambda frame: written(partial(parquet.write_table, row_group_size=70), frame),
    "orc": lambda frame: written(orc.write_table, frame),
    "feather": lambda frame: written(feather.write_feather, frame),
}
TABLES = {
    "pandas": lambda frame: frame,
    "categories": lambda frame: frame.astype({"src": "category", "dst": object}).set_index("time"),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "dict": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "tuples": lambda frame: list(frame.itertuples(index=False)),
    "generator": lambda frame: frame.itertuples(index=False),
    "batches": lambda frame: pa.Table.from_pandas(frame).to_reader(50),
    "networkx": lambda frame: nx.from_pandas_edgelist(frame, "src", "dst", True, nx.MultiDiGraph),
}


def expected_rows(frame):
    return sorted((str(row.src), str(row.dst), row.time, row.weight) for row in frame.itertuples())


def stream(seed):
    frame = random_events(seed, events=200, text=seed % 2, weighted=True)
    return frame.assign(time=T + 1000 * frame.time)


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()
