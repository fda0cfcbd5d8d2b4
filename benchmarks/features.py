"""Point-in-time features beside as-of joins in pandas, Polars and DuckDB.

Each peer takes the running sum of 2^(time / half-life) for each key, joins the last one before each label, and scales
it back. That is the quickest way that they have, and the half-lives here are long enough for it not to overflow.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import tide
from benchmarks.harness import Row, timed
from benchmarks.streams import heavy_tailed

SPAN = 30 * 86_400
HALF_LIVES = [3_600, 21_600, 86_400, 259_200, 604_800]
# By the key of the events: each feature, with the labels' column that is looked up.
JOINS = {
    "pair": {"pair": "pair", "reverse": "reverse"},
    "dst": {"src_degree": "src", "dst_degree": "dst"},
    "src": {"src_out_degree": "src", "dst_out_degree": "dst"},
}
COLUMNS = [f"{feature}_decay_{life}" for joins in JOINS.values() for feature in joins for life in HALF_LIVES]


def inputs(events: int, labels: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Events over 30 days in seconds, and labels in no order. Half the labels are pairs that have an event."""
    rng = np.random.default_rng(0)
    frame = heavy_tailed(events // 20, events, 1).to_pandas().astype("int64")
    frame["time"] = np.sort(rng.integers(0, SPAN, events))
    asked = frame.take(rng.integers(0, events, labels)).reset_index(drop=True)
    asked.loc[::2, "dst"] = rng.integers(0, events // 20, len(asked[::2]))
    return frame, asked


def with_tide(events: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    models = [tide.Decay(half_life=life) for life in HALF_LIVES]
    wanted = ["degree", "out_degree"]
    return tide.features(tide.read(events), labels, wanted, models=models, every=1, common_neighbors=False)


def with_pandas(events: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    events = events.assign(pair=events["src"] * 2**32 + events["dst"])
    labels = labels.assign(pair=labels["src"] * 2**32 + labels["dst"], reverse=labels["dst"] * 2**32 + labels["src"])
    labels, found = labels.sort_values("time"), {}
    grown = pd.DataFrame({life: np.exp2(events["time"] / life) for life in HALF_LIVES})
    for key, joins in JOINS.items():
        asked = pd.concat([labels[["time"]].assign(key=labels[column]) for column in joins.values()], keys=list(joins))
        asked = asked.sort_values("time", kind="stable")
        wanted = events[key].isin(asked["key"]) if key == "pair" else slice(None)
        keys = events[key][wanted]
        sums = grown[wanted].groupby(keys, sort=False).cumsum().assign(key=keys, time=events["time"][wanted])
        joined = pd.merge_asof(asked, sums, on="time", by="key", allow_exact_matches=False).set_axis(asked.index)
        for life in HALF_LIVES:
            values = joined[life].fillna(0) * np.exp2((1 - joined["time"]) / life)
            found |= {f"{feature}_decay_{life}": values[feature] for feature in joins}
    return pd.DataFrame(found).sort_index()


def with_polars(events: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    import polars as pl

    src, dst, time = pl.col("src"), pl.col("dst"), pl.col("time")
    grown = {str(life): (time * (np.log(2) / life)).exp() for life in HALF_LIVES}
    rows = pl.from_pandas(events).with_columns(pair=src * 2**32 + dst, **grown)
    found = pl.from_pandas(labels).with_row_index().with_columns(pair=src * 2**32 + dst, reverse=dst * 2**32 + src)
    found = found.sort("time")
    for key, joins in JOINS.items():
        asked = pl.concat([found[column] for column in joins.values()]).implode()
        wanted = rows.filter(pl.col(key).is_in(asked)) if key == "pair" else rows
        sums = wanted.select(pl.col(key).alias("key"), time, pl.col(list(grown)).cum_sum().over(key))
        for feature, column in joins.items():
            joined = found.select(column, time).join_asof(
                sums, on="time", by_left=column, by_right="key", allow_exact_matches=False, check_sortedness=False
            )
            values = {
                f"{feature}_decay_{life}": pl.col(str(life)).fill_null(0) * ((1 - time) * (np.log(2) / life)).exp()
                for life in HALF_LIVES
            }
            found = found.hstack(joined.select(**values))
    return found.sort("index").to_pandas()


def with_duckdb(events: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    import duckdb

    database, found = duckdb.connect(), []
    database.register("events", events)
    database.register("labels", labels.reset_index())
    keyed = "SELECT *, (src << 32) + dst AS pair, (dst << 32) + src AS reverse FROM"
    sums = ", ".join(f"sum(exp(time * ln(2) / {life})) OVER running AS s{life}" for life in HALF_LIVES)
    values = ", ".join(f"coalesce(s{life}, 0) * exp((1 - asked.time) * ln(2) / {life})" for life in HALF_LIVES)
    for key, joins in JOINS.items():
        asked = " UNION ALL ".join(
            f"SELECT {side} AS side, index, time, {column} AS key FROM ({keyed} labels)"
            for side, column in enumerate(joins.values())
        )
        query = f"""
            WITH asked AS ({asked}), sums AS (
                SELECT {key} AS key, time, {sums} FROM ({keyed} events) WHERE {key} IN (SELECT key FROM asked)
                WINDOW running AS (PARTITION BY {key} ORDER BY time)
            )
            SELECT {values} FROM asked ASOF LEFT JOIN sums ON asked.key = sums.key AND asked.time > sums.time
            ORDER BY side, index
        """
        found += np.split(database.sql(query).df().to_numpy(), len(joins))
    return pd.DataFrame(np.hstack(found), columns=COLUMNS)


def rows(large: bool) -> Iterator[Row]:
    with_tide(*inputs(2_000, 100))
    events, labels = inputs(20_000_000, 1_000_000) if large else inputs(1_000_000, 50_000)
    described = f"{len(labels):,} pairs, {len(events):,} events, 5 half-lives"
    ours = timed(lambda: with_tide(events, labels), repeats=2)
    fewer = timed(lambda: with_tide(events, labels[: len(labels) // 10]))
    np.testing.assert_array_equal(fewer.result, ours.result[: len(labels) // 10])
    yield Row("features", "Python", described, ours, "12 runs with a tenth of the labels", 12 * fewer.seconds, 1)
    for name, peer in {"pandas": with_pandas, "Polars": with_polars, "DuckDB": with_duckdb}.items():
        theirs = timed(lambda peer=peer: peer(events, labels), repeats=2 if name == "pandas" else 1)  # the quickest
        np.testing.assert_allclose(ours.result[COLUMNS], theirs.result[COLUMNS], rtol=1e-9)
        yield Row("features", "Python", described, ours, f"{name} as-of joins", theirs.seconds, 2 if large else None)
