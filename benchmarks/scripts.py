"""The peers of `commands` and `writing`, as whole programs: `python -m benchmarks.scripts NAME FILE ARGUMENT...`.

The file is a CSV of `src, dst, time`, in which ids are integers and a batch is 1,000 steps of the time.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

BATCH, BATCHES, WINDOW, HALF_LIFE, TOP = 1000, 48, 4, 4000, 15
SHARES = [0.3, 0.5, 0.8, 0.95]


def run(table: pa.Table, out: str) -> list[float]:
    """PageRank on sliding windows, written as one file."""
    from benchmarks.slices import Slices

    ranked = Slices(table, BATCH, WINDOW * BATCH).pagerank()
    parquet.write_table(ranked, Path(out, "pagerank.parquet"))
    return ranked["mean"].to_numpy()[ranked["time"].to_numpy() == ranked["time"][-1].as_py()][:TOP].tolist()


def tune(table: pa.Table) -> list[float]:
    from benchmarks.slices import Slices

    found = Slices(table, BATCH).precisions(SHARES, [], 100)
    return sorted(found[:, found.shape[1] // 2 :].mean(axis=1).tolist())


def explain(table: pa.Table, vertex: str) -> list[float]:
    """The parts of the expected degree at p = 0.8."""
    events = table.to_pandas()
    events["part"] = 0.8 ** (events["time"].max() // BATCH - events["time"] // BATCH)
    return events[events["dst"] == int(vertex)].groupby("src")["part"].sum().nlargest(TOP).tolist()


def neighbors(table: pa.Table, vertex: str) -> list[int]:
    """Those within two hops in."""
    events = table.to_pandas()
    near = events["src"][events["dst"] == int(vertex)]
    return sorted({*near.tolist(), *events["src"][events["dst"].isin(near)].tolist()} - {int(vertex)})


def path(table: pa.Table, source: str, target: str) -> list[int]:
    from scipy.sparse import csgraph, csr_array

    src, dst = table["src"].to_numpy(), table["dst"].to_numpy()
    matrix = csr_array((np.ones(len(src)), (src, dst)), shape=(max(src.max(), dst.max()) + 1,) * 2)
    before, vertex, hops = csgraph.breadth_first_order(matrix, int(source))[1], int(target), 0
    while vertex != int(source):
        vertex, hops = before[vertex], hops + 1
    return [hops]


def feed(table: pa.Table, vertex: str) -> list[int]:
    events = table.to_pandas()
    return events[events["src"].isin(events["dst"][events["src"] == int(vertex)])].nlargest(TOP, "time").time.tolist()


def shuffle(table: pa.Table, out: str) -> None:
    times = np.random.default_rng(0).permutation(table["time"].to_numpy())
    parquet.write_table(table.set_column(2, "time", [times]).sort_by("time"), out)


def export(table: pa.Table, out: str) -> None:
    """The edges of the last window."""
    parquet.write_table(table.filter(table["time"].to_numpy() >= (BATCHES - WINDOW) * BATCH), out)


def features(table: pa.Table, out: str) -> None:
    """The decayed in-degree of each row of the `labels.csv` beside `out`, by an as-of join on running sums."""
    import pandas as pd

    events, labels = table.to_pandas(), pd.read_csv(Path(out).with_name("labels.csv"))
    events["sum"] = np.exp2(events["time"] / HALF_LIFE).groupby(events["dst"], sort=False).cumsum()
    found = pd.merge_asof(labels, events, on="time", left_by="vertex", right_by="dst", allow_exact_matches=False)
    labels.assign(degree=found["sum"].fillna(0) * np.exp2((1 - found["time"]) / HALF_LIFE)).to_parquet(out)


if __name__ == "__main__":
    name, file, *arguments = sys.argv[1:]
    print(json.dumps(globals()[name](csv.read_csv(file), *arguments)))
