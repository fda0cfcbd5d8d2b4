"""The job on a standalone cluster whose tasks fail, stall and die, through the plugin in `Faults.java`."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

import pyspark

import tide
from tests.engines.scenarios import application
from tests.store.feeds import arrivals, assert_same_scores, deliver, measure, table
from tests.store.hdfs import running_hdfs
from tests.streams import edge_rows
from tide.files.hadoop import HadoopFiles
from tide.files.local import LocalFiles
from tide.state.opening import open_graph

JARS = Path(pyspark.__file__).with_name("jars")
EVENTS, PARTS = arrivals(2, text=True)
RUNS = count()
HOSTS = ("127.0.0.1", "localhost")
JOB = tide.Job(every=1, samples=16, analyze="pagerank", tol=1e-2, start=1)
BY_SET, BY_BLOCK = ("set", "hdfs"), ("block", "local")
KILLS = [
    (BY_SET, "Tide: reading the events"),
    (BY_SET, "Tide: advancing the state"),
    (BY_SET, "Tide: pagerank.*"),
    (BY_BLOCK, "Tide: .*superstep 2"),
    (BY_BLOCK, "files in .*/out/.*"),
    (BY_SET, "Tide: writing .*/out/.*"),
    (BY_SET, "files in .*/state/.*"),
]


@contextmanager
def standalone_cluster():
    """Give the master's URL. Spark speculates only on another host, so each worker has its own name for this one."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"spark://127.0.0.1:{port}"
    options = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dspark.master.rest.enabled=false"
    environment = os.environ | {"SPARK_HOME": str(JARS.parent), "SPARK_DAEMON_JAVA_OPTS": options}
    servers = [f"master.Master --host 127.0.0.1 --port {port} --webui-port 0"]
    servers += [f"worker.Worker --host {host} -c 1 -m 1g -d work --webui-port 0 {url}" for host in HOSTS]
    with ExitStack() as stack:
        log = stack.enter_context(open("cluster.log", "w"))
        for server in servers:
            arguments = [JARS.with_name("bin") / "spark-class", *f"org.apache.spark.deploy.{server}".split()]
            process = stack.enter_context(subprocess.Popen(arguments, env=environment, stdout=log, stderr=log))
            stack.callback(process.terminate)
            wait_until(lambda: "Successfully started service 'sparkMaster'" in Path("cluster.log").read_text())
        yield url


def wait_until(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def describe_writes():
    """Name the jobs that write files, which otherwise have no description."""
    for files in (LocalFiles, HadoopFiles):

        def described(self, folder, tables, write=files.write_tables):
            context = tables.engine.spark.sparkContext
            context.setJobDescription(f"files in {folder}/")
            try:
                return write(self, folder, tables)
            finally:
                context.setJobDescription(None)

        files.write_tables = described


def assert_survives(spark, hdfs, fault, jobs, plan, system):
    """The fault strikes, and the state and the tables are those of a run in this process."""
    context, folder = spark.sparkContext, Path.cwd() / f"run-{next(RUNS)}"
    root, proof = f"{hdfs}/{folder.name}" if system == "hdfs" else str(folder), folder.with_suffix(".struck")
    wait_until(lambda: len(context._jsc.sc().statusTracker().getExecutorInfos()) == 3)  # with the driver
    for name, value in {"kind": fault, "jobs": jobs, "proof": str(proof)}.items():
        context.setLocalProperty(f"fault.{name}", value)
    replace(JOB, plan=plan, state=f"{root}/state", out=f"{root}/out").run("landing", spark=spark)
    if system == "hdfs":
        files = HadoopFiles(spark, root)
        files._system.copyToLocalFile(False, files._path(root), files._path(folder.as_uri()), True)
    assert proof.exists(), jobs
    assert edge_rows(open_graph(folder / "state")) == edge_rows(tide.read(EVENTS).graph(every=1, samples=16))
    assert measure(folder / "out", "events") == measure(Path("expected"), "events")
    assert_same_scores(table(folder / "out", "pagerank"), table(Path("expected"), "pagerank"), JOB.tol)


def every_fault():
    here = Path.cwd()
    for number, part in enumerate(PARTS):
        deliver(here / "landing", f"{number}.csv", part)
    replace(JOB, out="expected", tol=None).run("landing")
    describe_writes()
    subprocess.run(["javac", "-cp", f"{JARS}/*", "-d", "plugin", Path(__file__).with_name("Faults.java")], check=True)
    settings = {f"{side}_extraClassPath": here / "plugin" for side in ("driver", "executor")}
    settings |= {"plugins": "Faults", "locality_wait": 0, "tide_partitions": 2, "hadoop_dfs_replication": 1}
    settings |= {"storage_cachedPeersTtl": 0}  # or for a minute no replica goes to an executor that replaces another
    eager = {"speculation": "true", "speculation_quantile": 0.3, "speculation_efficiency_enabled": "false"}
    (here / "hdfs").mkdir()
    with running_hdfs(os.environ["TIDE_HDFS_JARS"], here / "hdfs") as hdfs, standalone_cluster() as master:
        with application(master, **settings) as spark:
            for setup in (BY_SET, BY_BLOCK):
                assert_survives(spark, hdfs, "fail", ".*", *setup)
            print("survived failed tasks")
            for setup, jobs in KILLS:
                assert_survives(spark, hdfs, "halt", jobs, *setup)
            print("survived dead executors")
        with application(master, **settings, **eager) as spark:
            for setup in (BY_SET, BY_BLOCK):
                assert_survives(spark, hdfs, "stall", ".*", *setup)
            spark.sparkContext.setCheckpointDir(f"{hdfs}/checkpoints")
            assert_survives(spark, hdfs, "halt", "Tide: advancing the state", "set", "local")
            print("survived speculation")
