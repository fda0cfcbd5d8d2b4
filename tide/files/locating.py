"""Which file system a path is on."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from tide.errors import InputError
from tide.files.base import Files
from tide.files.local import LocalFiles
from tide.files.paths import is_remote, on_disk


def session_for(paths: Iterable[Any], spark: Any) -> Any:
    """The caller's SparkSession, or else one if a path is remote or names a catalog's table."""
    names = [os.fspath(path) for path in paths if path is not None]
    needed = (n.startswith("table:") or (is_remote(n) and not n.startswith(("kafka:", "http"))) for n in names)
    if spark is None and any(needed):
        from tide.engines.spark.engine import session

        return session()
    return spark


def locate(path: Any, spark: Any, durable: bool = False) -> tuple[Files, str]:
    """The file system that a path is on, and the whole path there. On Spark a path means what it does to Spark."""
    path = os.fspath(path)
    if path.startswith(("kafka:", "table:", "http:", "https:")) or not path:
        raise InputError(f"Tide writes to folders, on local disk or a Hadoop file system, and {path!r} is none.")
    if on_hadoop(path, spark := session_for([path], spark)):
        from tide.files.hadoop import HadoopFiles

        files = HadoopFiles(spark, path)
        return files, files.qualified(path)
    return LocalFiles(durable), os.path.abspath(on_disk(path))


def on_hadoop(path: str, spark: Any) -> bool:
    """Whether a path is on a file system that only Spark reaches."""
    if spark is None or path.startswith("file:"):
        return False
    from tide.files.hadoop import default_is_local

    return is_remote(path) or not default_is_local(spark)
