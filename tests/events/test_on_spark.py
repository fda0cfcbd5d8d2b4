import os
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tide
from tests.events.forms import FILES, expected_rows, stream, zipped
from tests.events.reads import T, read_rows, rows_of
from tests.store.hdfs import running_hdfs
from tide import InputError
from tide.events.attributes import read_attributes
from tide.events.reading import read_table
from tide.events.summary import describe_events


def go_through_hadoop(monkeypatch):
    """Read local files as those on HDFS and object stores are."""
    monkeypatch.setattr("tide.events.files.on_hadoop", lambda path, spark: True)
    for module in ("files", "cluster"):
        monkeypatch.setattr(f"tide.events.{module}.is_remote", lambda path: True)


def rows_by_file(table):
    found = {}
    for part in table.timed(True).collect():
        found.setdefault(part.schema.metadata[b"file"].decode(), []).extend(tuple(r.values()) for r in part.to_pylist())
    return {name: sorted((str(s), str(d), t / 1e6, *rest) for s, d, t, *rest in rows) for name, rows in found.items()}


@pytest.mark.parametrize("through_hadoop", [False, True])
def test_every_form_of_file(spark, file, tmp_path, monkeypatch, through_hadoop):
    frame, forms = stream(1), sorted(FILES.keys() - {"iso", "european"}, reverse=True)
    names = [f"file:{tmp_path}/" * through_hadoop + file(FILES[form](frame), f"in/[{form}] 1%") for form in forms]
    file("", "in/_SUCCESS")
    if through_hadoop:
        go_through_hadoop(monkeypatch)
    table = read_table(f"file:{tmp_path}/i*" if through_hadoop else "in", spark=spark, weight="weight")
    assert table.parts.engine.spark is spark
    assert rows_by_file(table) == dict.fromkeys(names, expected_rows(frame))


@pytest.mark.parametrize("form", ["european", "jsonl", "parquet"])
@pytest.mark.parametrize("through_hadoop", [False, True])
def test_a_large_file_is_shared_out(spark, file, tmp_path, monkeypatch, form, through_hadoop):
    frame = stream(0)
    name = f"file:{tmp_path}/" * through_hadoop + file(FILES[form](frame), "kind=RT/events")
    monkeypatch.setattr("tide.events.cluster.SPLIT_ABOVE", len(FILES[form](frame)) // 2)
    if through_hadoop:
        go_through_hadoop(monkeypatch)
    spark.conf.set("spark.sql.files.maxPartitionBytes", (len(FILES[form](frame)) + 1) // 2)
    try:
        table = read_table(name, spark=spark, weight="weight")
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert table.parts.count > 1
    assert rows_by_file(table) == {name: [(*row, "RT") for row in expected_rows(frame)]}


@pytest.mark.parametrize("large", [False, True])
def test_files_that_spark_takes_for_hidden_are_read_when_named(spark, file, tmp_path, monkeypatch, large):
    frame, folder = stream(0), "hour=2026-01-01 10%3A00%3A00"
    forms = {"_a.csv": "csv", ".a [1].jsonl": "jsonl", "_metadata": "parquet", "a._COPYING_": "csv", "a": "csv"}
    forms["_a.csv.bz2"] = "bzip2"
    names = [f"file:{tmp_path}/" + file(FILES[form](frame), f"{folder}/{name}") for name, form in forms.items()]
    go_through_hadoop(monkeypatch)
    if large:
        monkeypatch.setattr("tide.events.cluster.SPLIT_ABOVE", 100)
    assert rows_by_file(read_table(names, spark=spark, weight="weight")) == dict.fromkeys(names, expected_rows(frame))


def test_a_file_that_the_session_hides_is_refused(spark, file, tmp_path, monkeypatch):
    pytest.importorskip("pyspark", "4.3")
    names = [f"file:{tmp_path}/" + file(f"src,dst,time\na,b,{T}\n", name) for name in ("_in/a 1%3A.csv", "old.csv")]
    go_through_hadoop(monkeypatch)
    assert len(read_rows(names, spark=spark)) == 2
    spark.conf.set("spark.sql.files.ignoredPathSegmentRegex", "^old")
    try:
        with pytest.raises(InputError, match=r"Spark passes over \S*/old\.csv"):
            read_table(names, spark=spark)
    finally:
        spark.conf.unset("spark.sql.files.ignoredPathSegmentRegex")


@pytest.mark.parametrize(("zone", "column"), [(None, "time"), ("UTC", "time"), ("Europe/Oslo", "sent.at")])
def test_a_large_parquet_file_with_nanoseconds_reads_as_on_local_disk(spark, tmp_path, monkeypatch, zone, column):
    times = pa.array([(T + second) * 10**9 + 250_000_000 for second in range(300)], pa.timestamp("ns", zone))
    columns = {
        "src": range(300),
        "dst": range(1, 301),
        "time": times,
        "sent": pa.StructArray.from_arrays([times], ["at"]),
    }
    pq.write_table(pa.table(columns), tmp_path / "events")
    options = {"time": column, "timezone": "Asia/Tokyo"}
    expected = read_rows(tmp_path / "events", **options)
    assert expected[0][2] == T + 0.25 - 9 * 3600 * (zone is None)
    go_through_hadoop(monkeypatch)
    monkeypatch.setattr("tide.events.cluster.SPLIT_ABOVE", 1000)
    monkeypatch.setattr("tide.events.cluster.CHUNK", 1000)
    assert read_rows(f"file:{tmp_path}/events", spark=spark, **options) == expected
    assert spark.conf.get("spark.sql.legacy.parquet.nanosAsLong") == "false"
    assert spark.sparkContext.parallelize([(1,)], 1).toDF("n long").sparkSession is spark


def test_a_dataframe_keeps_its_instants_in_any_session_zone(spark):
    columns = "named_struct('id', id) `a.b`", "array(id + 1, id + 2) dst", f"timestamp_seconds({T} + id) time"
    frame = spark.range(0, 2, 1, 2).selectExpr(*columns, "interval 1 year gap")
    spark.conf.set("spark.sql.session.timeZone", "America/Los_Angeles")
    try:
        before = spark.sql("SET").collect()
        rows = read_rows(SimpleNamespace(vertices=None, edges=frame), src="a.b.id", timezone="Asia/Tokyo")
        assert spark.sql("SET").collect() == before
    finally:
        spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert rows == [("0", "1", T), ("0", "2", T), ("1", "2", T + 1), ("1", "3", T + 1)]
    assert rows_of(read_table(frame.limit(0), src=1)) == []
    assert read_attributes(spark.range(1).selectExpr("id", "'Ann' name")).to_pylist() == [{"id": "0", "name": "Ann"}]


@pytest.mark.parametrize("large", ["false", "true"])
def test_a_dataframe_of_text_and_lists_reads_whatever_the_width_of_arrows_offsets(spark, large):
    rows = [(f"u{i}", ["é" * (i % 3 + 1), "x"], i, {"by": f"k{i % 2}"}) for i in range(50)]
    frame = spark.createDataFrame(rows, "`a.b` string, to array<string>, time long, how struct<by: string>")
    spark.conf.set("spark.sql.execution.arrow.useLargeVarTypes", large)
    try:
        parts = read_table(frame.repartition(3), src="a.b", dst="to", kind="how.by").parts.collect()
    finally:
        spark.conf.unset("spark.sql.execution.arrow.useLargeVarTypes")
    found = [(row["src"], row["dst"], row["time"], row["kind"]) for part in parts for row in part.to_pylist()]
    assert sorted(found) == sorted((src, dst, time, how["by"]) for src, to, time, how in rows for dst in to)


def test_executors_settle_the_reading_and_name_bad_rows(spark, file):
    names = [file("a,b,03/04/2024\n", "1.csv"), file("b,c,13/04/2024\nc,d\n", "2.csv")]
    with pytest.raises(InputError, match=r"2\.csv, line 2 has 2 fields"):
        read_table(names, spark=spark)
    here, there = (read_table(names, spark=engine, skip_bad_rows=True) for engine in (None, spark))
    assert describe_events(there) == describe_events(here)
    assert (there.layout, there.bad_rows) == (here.layout, here.bad_rows)


def test_a_table_in_memory_can_go_to_spark(spark):
    assert read_rows(pd.DataFrame({"u": [1], "v": [2], "t": [T]}), spark=spark) == [("1", "2", T)]


@pytest.mark.services
def test_hdfs(spark, file, tmp_path, monkeypatch):
    if "TIDE_HDFS_JARS" not in os.environ:
        pytest.skip("TIDE_HDFS_JARS names no folder with Hadoop's servers")
    frame, forms = stream(0), ["csv", "gzip", "jsonl", "orc", "parquet", "zstd"]
    for form in forms:
        file(FILES[form](frame), f"in/kind={form}/part 0")
    file("not data", "in/_temporary/part 0")
    (tmp_path / "hdfs").mkdir()
    with running_hdfs(os.environ["TIDE_HDFS_JARS"], tmp_path / "hdfs") as url:
        path = spark._jvm.org.apache.hadoop.fs.Path
        system = path(url + "/").getFileSystem(spark._jsc.hadoopConfiguration())
        system.copyFromLocalFile(path(f"file:{tmp_path}/in"), path(f"{url}/in"))
        expected = {f"{url}/in/kind={form}/part 0": [(*row, form) for row in expected_rows(frame)] for form in forms}
        assert rows_by_file(read_table(f"{url}/in", spark=spark, weight="weight")) == expected
        monkeypatch.setattr("tide.events.cluster.SPLIT_ABOVE", 1000)
        monkeypatch.setattr("tide.events.cluster.CHUNK", 1000)
        found = rows_by_file(read_table(f"{url}/in/kind=[po]*", spark=spark, weight="weight"))
        assert found == {name: rows for name, rows in expected.items() if rows[0][-1] in ("orc", "parquet")}
        with pytest.raises(InputError, match="No file or folder matches"):
            read_table(f"{url}/out", spark=spark)


@pytest.mark.parametrize("through_hadoop", [False, True])
def test_archives_and_slices(spark, file, tmp_path, monkeypatch, through_hadoop):
    text = f"from,to,Type,time\nann,bob;cy,Undirected,{T}\nbob,cy,Undirected,{T + 1}\n"
    name = f"file:{tmp_path}/" * through_hadoop + file(zipped({"a.csv": text}))
    if through_hadoop:
        go_through_hadoop(monkeypatch)
        monkeypatch.setattr("tide.events.cluster.CHUNK", 64)  # so that the first bytes are not the whole archive
    events = tide.read(name, spark=spark, split=";").where("dst=cy")
    assert events.to_pandas()["src"].tolist() == ["ann", "bob"] and not events.traits.directed
