"""The job on Spark, with local folders."""

import dataclasses
import json
import subprocess
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import ROOT, SUBMIT, arrivals, assert_same_scores, dated, deliver, measure, table
from tests.streams import edge_rows, random_events
from tide.state.inspection import describe_state
from tide.state.opening import open_graph

EVENTS, PARTS = arrivals(4, delay=1, text=True)


@pytest.mark.services
def test_either_engine_carries_on_from_the_other(spark, tmp_path):
    events = EVENTS.assign(op=["add"] * 19 + ["delete"] + ["add"] * 140)
    models = [tide.Decay(0.5), tide.Window(2)]
    job = tide.Job(every=1, models=models, samples=32, analyze="pagerank", state=tmp_path / "s", out=tmp_path / "out")
    partitions = []
    for part, plan in zip(PARTS, [None, "block", "set", None], strict=True):
        dataclasses.replace(job, plan=plan or "auto").run(events.loc[part.index], spark=plan and spark)
        partitions.append(describe_state(job.state)["partitions"])
    assert partitions == [1, 3, 3, 1]

    dataclasses.replace(job, state=None, out=tmp_path / "once").run(events)
    assert_same_scores(table(job.out, "pagerank"), table(tmp_path / "once", "pagerank"))
    assert measure(job.out, "events") == measure(tmp_path / "once", "events")
    whole = tide.read(events).graph(models[0], every=1, samples=32)
    assert edge_rows(open_graph(job.state, models[0], spark)) == edge_rows(whole)
    assert spark.read.parquet(str(job.out / "pagerank")).count() == len(table(job.out, "pagerank"))


@pytest.mark.services
def test_foreach_batch_is_exactly_once(spark, tmp_path):
    job = tide.Job(every=1, samples=16, analyze="degree", state=tmp_path / "state")

    def drain():
        stream = spark.readStream.schema("src string, dst string, time long").parquet(str(tmp_path / "landing"))
        writer = stream.writeStream.foreachBatch(lambda frame, number: job.run(frame, batch_id=number))
        query = writer.option("checkpointLocation", str(tmp_path / "log")).trigger(availableNow=True).start()
        query.awaitTermination()

    deliver(tmp_path / "landing", "0.parquet", EVENTS[:90])
    drain()
    for commit in (tmp_path / "log/commits").iterdir():  # as if Spark had died just after Tide committed
        commit.unlink()
    drain()
    deliver(tmp_path / "landing", "1.parquet", EVENTS[90:])
    drain()
    assert describe_state(job.state)["commit"] == 3
    assert edge_rows(open_graph(job.state)) == edge_rows(tide.read(EVENTS).graph(every=1, samples=16))


@pytest.mark.services
@pytest.mark.parametrize("times", ["timestamps", "epochs"])
def test_a_catalog_table_is_read_by_time_range(spark, tmp_path, times):
    events, parts = arrivals(8, delay=1)
    events, name = dated(events), f"mentions_{times}"
    if times == "epochs":
        events["time"] = events["time"].dt.as_unit("ms").astype("int64")
    job = tide.Job(every="1h", samples=16, analyze="degree", state=tmp_path / "state", out=tmp_path / "out")
    for group in (parts[:6], parts[6:]):
        rows = events.loc[pd.concat(group).index]
        pq.write_table(pa.table(rows.reset_index(drop=True)), tmp_path / "rows.parquet", coerce_timestamps="us")
        spark.read.parquet(str(tmp_path / "rows.parquet")).write.mode("append").saveAsTable(name)
        result = job.run(f"table:default.{name}", spark=spark)
        assert result.record["rows"] == len(rows)
    assert edge_rows(open_graph(job.state)) == edge_rows(tide.read(events).graph(every="1h", samples=16))
    assert job.run(f"table:default.{name}", spark=spark).record["times_published"] == 0
    with pytest.raises(tide.InputError, match="only source"):
        job.run(events)
    with pytest.raises(tide.InputError, match="no table 'nowhere'"):
        tide.Job(every="1h").run("table:nowhere", spark=spark)


@pytest.mark.services
def test_a_catalog_tables_late_rows_count_and_its_old_ones_may_go(spark, tmp_path):
    events = random_events(events=900, batches=12).assign(op=["add"] * 880 + ["delete"] * 20)
    late = events[events["time"].isin([2, 5])][::4]
    job = tide.Job(every=1, samples=16, analyze="degree", state=tmp_path / "state")
    records = []
    for rows in (events.drop(late.index), events, events, events[events["time"] >= 4]):
        spark.createDataFrame(rows.values.tolist(), list(rows.columns)).createOrReplaceTempView("late_mentions")
        records.append(job.run("table:late_mentions", spark=spark).record)
    assert [(record["rows"], record["late_rows"]) for record in records[1:]] == [(len(late),) * 2, (0, 0), (0, 0)]
    assert edge_rows(open_graph(job.state)) == edge_rows(tide.read(events).graph(every=1, samples=16))


@pytest.mark.services
def test_a_catalog_tables_updates_replace_the_old_rows(spark, tmp_path):
    events = random_events(events=900, batches=12).assign(op=["add"] * 880 + ["delete"] * 20)
    job = tide.Job(1, tide.Snapshot(), "degree", state=tmp_path / "state", out=tmp_path / "out")
    old = events[events["time"] == 3]
    updated = events.assign(dst=events["dst"].mask(events.index.isin(old.index[:5]), 999))
    mended = pd.concat([events.query("op == 'add' or time == 0").drop(events.index[events["time"] == 6][:3]), old[:2]])
    for rows in (events, updated, mended):
        spark.createDataFrame(rows.values.tolist(), list(rows.columns)).createOrReplaceTempView("updated_mentions")
        job.run("table:updated_mentions", spark=spark)
        whole = tide.read(rows).graph(tide.Snapshot(), every=1)
        assert edge_rows(open_graph(job.state)) == edge_rows(whole)
        assert table(job.out).query("time == 12")["mean"].sum() == len(whole.edges)


@pytest.mark.services
def test_rows_that_come_again_count_once_on_spark(spark, tmp_path):
    events = dated(random_events(events=900, vertices=300, batches=9)).sort_values("time")
    job = tide.Job(every="1h", samples=16, analyze="degree", state=tmp_path / "state")
    for names in ({"a.csv": events[:400], "a.csv.gz": events[:400]}, {"b.parquet": events[300:]}):
        for name, rows in names.items():
            deliver(tmp_path / "landing", name, rows)
        job.run(tmp_path / "landing", spark=spark)
    whole = edge_rows(tide.read(events).graph(every="1h", samples=16))
    assert edge_rows(open_graph(job.state)) == whole
    assert len(tide.read(tmp_path / "landing", spark=spark)) == len(events)


@pytest.mark.services
def test_spark_submit_gives_what_tide_run_does(tmp_path):
    source = deliver(tmp_path, "events.csv", dated(EVENTS))
    options = [source, "--every", "1h", "--analyze", "degree,katz,pagerank", "--samples", "32", "--json", "--out"]
    done = subprocess.run([*SUBMIT, *options, tmp_path / "spark"], capture_output=True, text=True)
    assert done.returncode == 0 and "SparkContext" in done.stderr, done.stderr[-3000:]
    local = tide_command("run", *options, tmp_path / "local")
    assert [row["rank"] for row in json.loads(done.stdout)] == [row["rank"] for row in json.loads(local.out)]
    assert "Published" in done.stderr
    for name in ("degree", "katz", "pagerank"):
        assert_same_scores(table(tmp_path / "spark", name), table(tmp_path / "local", name))


def test_without_java_a_remote_path_says_what_to_do(tmp_path):
    command = [sys.executable, "-m", "tide", "run", "events.csv", "--every", "1", "--out", "hdfs://127.0.0.1:1/out"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2 and "Java 17" in done.stderr and "Traceback" not in done.stderr
