"""Spark Connect, against a real server in a process of its own."""

import pickle
import socket
import subprocess
import sys

import pandas as pd
import pytest

import tide
from tests.store.feeds import arrivals, dated
from tests.streams import edge_rows
from tide.events.reading import read_table
from tide.events.tables import connect

pytestmark = pytest.mark.services
EVENTS = dated(arrivals(3)[0]).sort_values("time", ignore_index=True)
SERVER = """
import sys
from pyspark.sql import SparkSession
settings = {
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.connect.grpc.binding.port": sys.argv[1],
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.session.timeZone": "Asia/Tokyo",
}
spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
print("ready", flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "cwd": tmp_path_factory.mktemp("connect")}
    with subprocess.Popen([sys.executable, "-c", SERVER, str(port)], **pipes) as server:
        assert server.stdout.readline() == b"ready\n"
        yield f"sc://127.0.0.1:{port}"


@pytest.fixture(scope="module")
def remote(url):
    """Made directly, since PySpark's builder refuses if this process has a classic session."""
    from pyspark.sql.connect.session import SparkSession

    session = SparkSession(url)
    yield session
    session.stop()


def test_a_frame_is_analysed_here_and_its_scores_go_back(remote, caplog):
    frame = remote.createDataFrame(EVENTS.assign(unused=1))
    graph = tide.read(frame).graph(every="1h", samples=16)
    assert f"{len(EVENTS)} rows are brought to this process" in caplog.text
    assert edge_rows(graph) == edge_rows(tide.read(EVENTS).graph(every="1h", samples=16))
    scores = tide.degree(graph)
    assert scores.to_spark().sparkSession is remote
    pd.testing.assert_frame_equal(scores.to_spark().toArrow().to_pandas(), scores.to_pandas())
    assert edge_rows(pickle.loads(pickle.dumps(graph))) == edge_rows(graph)
    named = tide.read(EVENTS, attributes=remote.createDataFrame([(0, "zero")], "vertex long, name string"))
    assert named.attributes.table.num_rows == 1
    late = read_table(frame, where="time>=2026-01-01 22:00").counts
    assert late.events == (EVENTS["time"] >= "2026-01-01 22:00Z").sum() and late.rows < len(EVENTS)


def test_a_job_carries_a_state_from_frames_and_from_the_catalog(remote, tmp_path):
    expected = edge_rows(tide.read(EVENTS).graph(every="1h", samples=16))
    frames, named = (tide.Job(every="1h", samples=16, analyze="degree", state=tmp_path / name) for name in "ab")
    for stop in (60, 120):
        result = frames.run(remote.createDataFrame(EVENTS[stop - 60 : stop]))
        remote.createDataFrame(EVENTS[:stop]).createOrReplaceTempView("events")
        named.run("table:events", spark=remote)
    assert result.scores["decay 0.8"]["degree"].to_spark().sparkSession is remote
    assert edge_rows(tide.open_graph(frames.state)) == edge_rows(tide.open_graph(named.state)) == expected


def test_what_cannot_be_read_is_refused_with_the_reason(remote, monkeypatch):
    with pytest.raises(tide.InputError, match="foreachBatch"):
        tide.read(remote.readStream.format("rate").load())
    with pytest.raises(tide.InputError, match="classic Spark"):
        tide.read("hdfs:///events", spark=remote)
    monkeypatch.setattr(connect, "_EVENT", 10**12)
    with pytest.raises(tide.InputError, match=r"1,000 rows.*fit this machine.*spark-submit"):
        tide.read(remote.range(1000).selectExpr("id as src", "id as dst", "id as time"))


def test_the_command_line_takes_a_connect_url(remote, url):
    remote.createDataFrame(EVENTS).createOrReplaceGlobalTempView("shared")
    command = ["run", "table:global_temp.shared", "--every", "1h", "--analyze", "degree", "--master", url]
    done = subprocess.run([sys.executable, "-m", "tide", *command], capture_output=True, text=True)
    assert f"{len(EVENTS)} events so far" in done.stdout, done.stderr
