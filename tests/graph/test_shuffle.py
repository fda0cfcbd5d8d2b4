"""Null models keep what they should, are uniform, and depend on the seed alone."""

from collections import Counter

import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import chisquare

import tide
from tests.commands import tide_command
from tests.engines.comparing import on_cluster
from tests.models.replay import random_changes, table_of
from tests.streams import random_events
from tide.events.table import Op

WHAT = pytest.mark.parametrize(("what", "column"), [("times", "time"), ("targets", "dst")])


def rows(events, *names):
    table = pa.concat_tables(events.table.parts.collect())
    return Counter(zip(*(table[name].to_pylist() for name in names or table.column_names), strict=True))


@WHAT
def test_just_one_column_moves(what, column):
    frame = random_events(text=True, weighted=True).assign(kind=lambda f: f["src"].str[-1])
    events = tide.read(frame, weight="weight")
    shuffled, others = events.shuffle(what), frame.columns.drop(column)
    assert rows(shuffled, *others) == rows(events, *others) and rows(shuffled, column) == rows(events, column)
    assert (rows(shuffled) & rows(events)).total() < len(frame) / 2


@WHAT
def test_loops_and_deletions_stay(what, column):
    events = tide.read(table_of(random_changes(0, count=200, vertices=6, span=50, deleting=0.2)))
    before, after = (rows(each, "src", "dst", "time", "op") for each in (events, events.shuffle(what)))
    fixed = Counter({row: count for row, count in before.items() if row[0] == row[1] or row[3] != Op.ADD})
    assert fixed and fixed <= after and before != after


@WHAT
def test_only_the_seed_matters(what, column):
    frame = random_events()
    parts = [pa.Table.from_pandas(frame[i::3], preserve_index=False) for i in (2, 0, 1)]
    here, there = tide.read(frame), on_cluster(tide.read(pa.concat_tables(parts)))
    assert rows(here.shuffle(what, seed=3)) == rows(there.shuffle(what, seed=3)) != rows(here.shuffle(what, seed=4))


def test_spark_gives_the_same_shuffle(spark):
    frame = random_events(text=True).assign(time=lambda f: pd.to_datetime(f["time"], unit="h", utc=True))
    here, there = (tide.read(source).shuffle("times", seed=1) for source in (frame, spark.createDataFrame(frame)))
    assert rows(here) == rows(there)
    counts = [tide.motifs(each.graph(every="1h"), within="3h").to_arrow() for each in (here, there)]
    assert counts[0].equals(counts[1])


def test_every_order_is_as_likely_even_among_equal_rows():
    events = tide.read({"src": [1, 1, 2, 3], "dst": [9] * 4, "time": [0, 0, 1, 2]})
    times = (dict(list(rows(events.shuffle(seed=seed), "src", "time"))) for seed in range(150))
    seen = Counter((found[2], found[3]) for found in times)
    ways = {(0, 0): 1, (0, 1): 1, (0, 2): 1, (1, 0): 1, (2, 0): 1, (1, 2): 0.5, (2, 1): 0.5}
    assert chisquare([seen[pair] for pair in ways], [25 * share for share in ways.values()]).pvalue > 0.001


def test_bad_options_are_refused_and_nothing_to_shuffle_is_fine():
    loops = tide.read({"src": [1], "dst": [1], "time": [0]})
    assert rows(loops.shuffle()) == rows(loops)
    with pytest.raises(tide.InputError, match="times or of targets"):
        loops.shuffle("sources")
    with pytest.raises(tide.InputError, match="seed"):
        loops.shuffle(seed=0.5)


def test_the_command_writes_what_python_gives_and_replaces_only_its_own_file(tmp_path):
    source, out, other = (tmp_path / name for name in ("in.parquet", "null.parquet", "other.parquet"))
    frame = tide.read(table_of(random_changes(1, count=80, vertices=6, span=50, deleting=0.2)))
    for path in source, other:
        pa.table(table_of(random_changes(1, count=80, vertices=6, span=50, deleting=0.2))).to_pandas().to_parquet(path)
    for seed in (1, 2):
        assert tide_command("shuffle", source, "--out", out, "--what", "targets", "--seed", seed).status == 0
    assert rows(tide.read(out)) == rows(frame.shuffle("targets", seed=2))
    assert [tide_command("shuffle", source, "--out", path).status for path in (source, other, "x.csv")] == [2, 2, 2]
