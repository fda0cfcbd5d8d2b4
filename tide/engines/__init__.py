"""Where the work runs: threads in this process, or Spark. Everything above is written against `base`."""

from typing import Any

from tide.engines.base import Engine, Parts
from tide.engines.connect import ConnectEngine
from tide.engines.local import LocalEngine, is_connect

__all__ = ["Engine", "LocalEngine", "Parts", "engine_for", "is_connect"]


def engine_for(spark: Any = None) -> Engine:
    """The engine of a SparkSession, or the one in this process for None and for Spark Connect."""
    if spark is None:
        return LocalEngine()
    if is_connect(spark):
        return ConnectEngine(spark)
    from tide.engines.spark.engine import SparkEngine

    return SparkEngine(spark)
