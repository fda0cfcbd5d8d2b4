"""Which file system a path is on."""

import os
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any

from tide.engines import is_connect
from tide.errors import InputError
from tide.files.base import Files
from tide.files.local import LocalFiles
from tide.files.objects import ObjectFiles
from tide.files.paths import is_catalog_name, is_in_store, is_remote, on_disk


def session_for(paths: Iterable[Any], spark: Any) -> Any:
    """The caller's SparkSession, or else one if a path needs Spark or names a table in its catalog."""
    if spark is None and any(_needs_spark(os.fspath(path)) for path in paths if path is not None):
        from tide.engines.spark.engine import session

        return session()
    return spark


def locate(path: Any, spark: Any, durable: bool = False) -> tuple[Files, str]:
    """The file system that a path is on, and the whole path there. On Spark a path means what it does to Spark."""
    path = os.fspath(path)
    if path.startswith(("kafka:", "table:", "http:", "https:")) or is_catalog_name(path) or not path:
        raise InputError(
            f"Tide writes to folders, on local disk, an object store or a Hadoop file system, and {path!r} is none."
        )
    if on_hadoop(path, spark := session_for([path], spark)):
        from tide.files.hadoop import HadoopFiles

        files = HadoopFiles(spark, path)
        return files, files.qualified(path)
    return locate_without_spark(path, durable)


def locate_without_spark(path: str, durable: bool = False) -> tuple[Files, str]:
    """Like `locate`, for a path that this process reaches by itself."""
    if is_in_store(path):
        files = ObjectFiles(path)
        return files, files.qualified(path)
    if is_remote(path):
        raise InputError(
            f"{path} is not on this machine. Tide reads s3://, gs:// and az:// by itself, and HDFS and the like "
            "through classic Spark: give --master, or spark=."
        )
    return LocalFiles(durable), os.path.abspath(on_disk(path))


def on_hadoop(path: str, spark: Any) -> bool:
    """Whether a path is reached through Spark's JVM. Spark Connect has none on this side."""
    if spark is None or is_connect(spark) or path.startswith("file:"):
        return False
    from tide.files.hadoop import default_is_local

    return is_remote(path) or not default_is_local(spark)


def _needs_spark(name: str) -> bool:
    """An object store is left to Spark if a running session has a connector for it, or if only Spark is installed."""
    if not is_in_store(name):
        elsewhere = name.startswith(("kafka:", "http")) or is_catalog_name(name)
        return name.startswith("table:") or (is_remote(name) and not elsewhere)
    if find_spec("obstore") is None:
        return find_spec("pyspark") is not None
    if "pyspark" not in sys.modules:
        return False
    from tide.files.hadoop import running_session_reaches

    return running_session_reaches(name)
