"""The rule for writing, bad rows and the sinks of streams, on a real HDFS."""

import os

import pytest

import tide
from tests.commands import tide_command
from tests.store.hdfs import running_hdfs
from tide.events.files import list_files
from tide.files.locating import locate
from tide.files.writing import Reads
from tide.report.spreadsheet import csv_target

pytestmark = pytest.mark.services
TEXT = b"src,dst,time\na,b,1\nb,c,never\nc,d,3\n"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if "TIDE_HDFS_JARS" not in os.environ:
        pytest.skip("TIDE_HDFS_JARS names no folder of Hadoop's jars")
    with running_hdfs(os.environ["TIDE_HDFS_JARS"], tmp_path_factory.mktemp("hdfs")) as url:
        yield url


@pytest.fixture
def files(spark, url):
    files = locate(url, spark)[0]
    files.write(f"{url}/in/a.csv", TEXT)
    return files


def test_no_write_lands_in_the_input_or_on_another_file(spark, url, files):
    alias = url.replace("127.0.0.1", "localhost")
    for source in ("in", "in/", "i*", "in/*.{csv,gz}", "{in,other}/[^a].csv"):
        for path in (f"{url}/in/x.csv", f"{url}/out/..//in/x.csv", f"{alias}/in/x.csv"):
            with pytest.raises(tide.InputError, match="where it reads"):
                csv_target(path, Reads.of(f"{url}/{source}", spark=spark))
        for path in ("in/_x.csv", "out/x.csv"):
            csv_target(f"{url}/{path}", Reads.of(f"{url}/{source}", spark=spark))
    with pytest.raises(tide.InputError, match="that Tide wrote"):
        csv_target(f"{url}/in/a.csv", Reads.of(spark=spark))
    scores = tide.degree(tide.read([("a", "b", 1)]).graph(every=1))
    for _ in range(2):
        scores.to_csv(csv_target(f"{url}/out/x.csv.gz", Reads.of(spark=spark)))
    assert [entry.name for entry in files.entries(f"{url}/out")] == ["x.csv.gz"]


def test_bad_rows_go_to_the_default_file_system_once(spark, url, files, monkeypatch):
    settings = spark.sparkContext.getConf().set("spark.submit.deployMode", "cluster")
    monkeypatch.setattr(spark.sparkContext, "getConf", lambda: settings)
    spark.conf.set("fs.defaultFS", url)
    try:
        names = [tide.read("/in", spark=spark, skip_bad_rows=True, bad_rows=p).table.bad_rows for p in (None, "b", "b")]
    finally:
        spark.conf.unset("fs.defaultFS")
    assert all(name.startswith(url) and files.read(name).count(b"never") == 2 for name in names)  # problem and row


def test_export_makes_a_new_folder(spark, url, files, monkeypatch):
    monkeypatch.setattr("tide.cli.export.spark_session", lambda _: spark)
    export = ["export", f"{url}/in", "--where", "src!=b", "--every", 1, "--snapshot", "--master", "local", "--out"]
    assert [tide_command(*export, f"{url}/{out}").status for out in ("in/graph", "graph", "graph")] == [2, 0, 2]
    assert spark.read.parquet(f"{url}/graph").count() == 2


def test_the_sink_of_a_real_stream_is_read_by_its_log(spark, url, files):
    stream = spark.readStream.schema("src string, dst string, time long").csv(f"{url}/in", header=True).writeStream
    stream = stream.trigger(availableNow=True).partitionBy("src").option("checkpointLocation", f"{url}/checkpoint")
    stream.start(f"{url}/lake/x=1").awaitTermination()
    (written,) = (file for file in files.entries(f"{url}/lake/x=1/src=a") if file.name.endswith(".parquet"))
    files.write(f"{url}/lake/x=1/src=a/part-of-a-failed-task.parquet", files.read(written.path))
    for source in ("lake", "lake/x=1", "lake/x=1/src=a", "lake/*", "lake/*/*/*.parquet"):
        found = {file.path for file in list_files([f"{url}/{source}"], spark) if "/src=a/" in file.path}
        assert found == {written.path}
