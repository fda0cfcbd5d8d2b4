"""The recipes of docs/scheduling.md, taken from the page, on real Spark and Airflow."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tide
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs/scheduling.md"
HOUR = pd.Timedelta("1h")


def ring(size, time):
    return pd.DataFrame({"src": np.arange(size), "dst": np.roll(np.arange(size), 1), "time": time})


def test_the_view_follows_the_folder_in_open_sessions(spark, tmp_path):
    job = tide.Job(every="1h", models=tide.Window("1h"), analyze="pagerank", out=tmp_path / "reports")
    create, query = (sql.replace("hdfs:///data/mentions", str(tmp_path)) for sql in blocks(PAGE, "sql"))
    sessions = spark, spark.newSession()

    def rows_by_day():
        found = (session.sql("SELECT date, vertex FROM pagerank").collect() for session in sessions)
        return [pd.Series([row.date.day for row in rows]).value_counts().to_dict() for rows in found]

    job.run(ring(200, "2026-01-01 09:30"))
    spark.sql(create)
    try:
        assert rows_by_day() == [{1: 200}] * 2
        job.run(ring(2000, "2026-01-01 09:30"))
        assert rows_by_day() == [{1: 2000}] * 2
        job.run(ring(30, "2026-01-02 09:30"))
        assert rows_by_day() == [{1: 2000, 2: 30}] * 2

        (other_day,) = (tmp_path / "reports/pagerank/date=2026-01-02").glob("*.parquet")
        other_day.write_text("A query of the first day fails if it opens this file.")
        assert len(spark.sql(query).collect()) == 10
    finally:
        spark.sql("DROP VIEW pagerank")


class Airflow:
    """An Airflow home in `folder`, with the page's DAG and `conf/hourly.toml` pointed at that folder."""

    def __init__(self, folder):
        import pyspark

        self.folder = folder
        (dag,) = blocks(PAGE, "python no-run")
        config = (ROOT / "conf/hourly.toml").read_text().replace("hdfs:///data/mentions", str(folder))
        for name in ("dags", "conf", "landing"):
            (folder / name).mkdir()
        (folder / "dags/tide_hourly.py").write_text(dag.replace("/opt/tide", str(folder)))
        (folder / "conf/hourly.toml").write_text(config)
        (folder / "conf/spark-defaults.conf").write_text("spark.ui.enabled false\nspark.driver.host 127.0.0.1\n")
        (folder / "jobs").symlink_to(ROOT / "jobs")
        self.environment = os.environ | {
            "AIRFLOW_HOME": str(folder),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__DEFAULT_TASK_RETRY_DELAY": "1",
            "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[1]"}),
            "SCARF_ANALYTICS": "false",
            "SPARK_HOME": str(Path(pyspark.__file__).parent),
            "SPARK_CONF_DIR": str(folder / "conf"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        }

    def command(self, *arguments):
        """What the `airflow` command prints."""
        line = [os.environ["TIDE_AIRFLOW"], *arguments]
        done = subprocess.run(line, env=self.environment, cwd=self.folder, capture_output=True, text=True, timeout=600)
        return done.stdout + done.stderr

    def run(self, hour):
        """Run the DAG as of five minutes past an hour, clearing any run that it has had. Returns its state and log."""
        log = self.command("dags", "test", "tide_hourly", (hour + pd.Timedelta("5min")).isoformat())
        with closing(sqlite3.connect(self.folder / "airflow.db")) as database:
            (state,) = database.execute("SELECT state FROM dag_run ORDER BY start_date DESC").fetchone()
        return state, log


@pytest.mark.services
@pytest.mark.skipif("TIDE_AIRFLOW" not in os.environ, reason="TIDE_AIRFLOW names no airflow command")
def test_the_dag_goes_on_after_a_stale_hour_and_a_cleared_task(tmp_path):
    airflow, now = Airflow(tmp_path), pd.Timestamp.now("UTC").floor("h")
    airflow.command("db", "migrate")

    def land(size, hour):
        ring(size, hour - HOUR / 60).to_csv(tmp_path / f"landing/{size}.csv", index=False)

    def events_by_hour():
        summary = pd.read_parquet(tmp_path / "reports/summary").query("measure == 'events'")
        return dict(zip((summary["time"] - now) // HOUR, summary["mean"], strict=True))

    land(10, now - 4 * HOUR)
    state, log = airflow.run(now - 2 * HOUR)
    assert state == "failed" and "The feed is stale" in log, log
    assert events_by_hour() == {-4: 10, -3: 10, -2: 10}

    for size, hour in ((20, now - HOUR), (40, now)):
        land(size, hour)
        state, log = airflow.run(hour)
        assert state == "success", log
    published = {-4: 10, -3: 10, -2: 10, -1: 30, 0: 70}
    assert events_by_hour() == published

    state, log = airflow.run(now - HOUR)
    assert state == "success", log
    assert events_by_hour() == published
