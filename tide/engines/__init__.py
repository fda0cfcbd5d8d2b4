"""Where the work runs: threads in this process, or Spark. Everything above is written against `base`."""

from typing import Any

from tide.engines.base import Engine, Parts
from tide.engines.local import LocalEngine

__all__ = ["Engine", "LocalEngine", "Parts", "engine_for"]


def engine_for(spark: Any = None) -> Engine:
    """The engine of a SparkSession, or the one in this process for None."""
    if spark is None:
        return LocalEngine()
    from tide.engines.spark.engine import SparkEngine

    return SparkEngine(spark)
