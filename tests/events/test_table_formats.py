"""Tables that have a log are not read as plain files. The names are as deltalake, PyIceberg and Spark write them."""

import os
import shutil

import pytest

import tide

TEXT = "src,dst,time\na,b,1\n"
LOGS = {
    "Delta": "_delta_log/00000000000000000000.json",
    "Iceberg": "metadata/00001-f1643a90-c0af-4973-b2c0-fbdd6b27ffb6.metadata.json",
    "Hudi": ".hoodie/hoodie.properties",
}


@pytest.mark.parametrize("kind", LOGS)
def test_the_files_of_a_table_are_refused_however_they_are_named(file, kind):
    inside = "lake/t/data" if kind == "Iceberg" else "lake/t"
    one = file(TEXT, f"{inside}/day=1/0.csv")
    file("{}", f"lake/t/{LOGS[kind]}")
    os.symlink(f"{inside}/day=1", "link")
    for source in ("lake", "lake/t/*", f"{inside}/day=1", f"{inside}/*/*.csv", "lake/**/*.csv", one, "link"):
        with pytest.raises(tide.InputError, match=f"lake/t is .*{kind}.*pass Tide"):
            tide.read(source)


def test_files_beside_a_table_are_read(file):
    for name in (f"lake/t/{LOGS['Delta']}", "lake/metadata/survey.metadata.json", "lake/_spark_metadata/0"):
        file("{}", name)
    assert (
        len(tide.read([file(TEXT, "lake/landing/a.csv"), file(TEXT, "lake/t/_exports/a.csv")], repeats="separate")) == 2
    )


def test_a_streaming_sink_is_read_by_its_log(spark, tmp_path):
    session, sink = spark.newSession(), tmp_path / "sink"
    session.conf.set("spark.sql.streaming.fileSink.log.compactInterval", 2)
    (tmp_path / "in").mkdir()
    for batch in range(3):
        (tmp_path / f"in/{batch}.csv").write_text(f"a,b,{batch},x y\nb,c,{batch},z\n")
    stream = session.readStream.schema("src string, dst string, time int, k string")
    stream = stream.option("maxFilesPerTrigger", 1).csv(str(tmp_path / "in"))
    writer = stream.writeStream.partitionBy("k").option("checkpointLocation", str(tmp_path / "progress"))
    writer.trigger(availableNow=True).start(str(sink)).awaitTermination()
    shutil.copy(next(sink.glob("k=z/*.parquet")), sink / "k=z/part-of-a-failed-task.parquet")
    (sink / "_spark_metadata/0").unlink()  # as Spark does some time after it has compacted the log
    assert len(tide.read(sink, repeats="separate")) == spark.read.parquet(str(sink)).count() == 6
    assert len(tide.read(sink / "k=z", repeats="separate")) == 3
    job = tide.Job(every=1, analyze="degree", state=tmp_path / "state")
    assert job.run(sink, repeats="separate").record["rows"] == 6
    (sink / "_spark_metadata/1.compact").unlink()
    with pytest.raises(tide.InputError, match="batch 0 is missing"):
        tide.read(sink)
