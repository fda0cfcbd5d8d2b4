import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
settings.register_profile(
    "tide", deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("tide")


def pytest_addoption(parser):
    parser.addoption(
        "--services", action="store_true", help="also run the cluster, HDFS, Kafka, browser and notebook tests"
    )


def pytest_collection_modifyitems(config, items):
    items.sort(key=lambda item: item.path.name != "test_cluster.py")  # the longest file goes first
    for item in items:
        if item.get_closest_marker("services") and not config.getoption("--services"):
            item.add_marker(pytest.mark.skip(reason="needs --services"))
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.spark)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if "TIDE_DATA" not in os.environ:
        pytest.skip("TIDE_DATA names no folder of public data")
    return Path(os.environ["TIDE_DATA"])


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    options = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.hadoop.dfs.replication": "1",
        "spark.tide.partitions": "3",
    }
    session = SparkSession.builder.master("local[2]").config(map=options).getOrCreate()
    yield session
    session.stop()
