"""PySpark's private attributes. No other file touches them.

They are the way to the JVM, whose objects have no types in Python.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pyspark import RDD, SparkContext, StorageLevel
from pyspark.serializers import Serializer
from pyspark.sql import DataFrame, SparkSession

JavaObject = Any


def jvm() -> JavaObject:
    """The root of the JVM's packages."""
    return SparkContext._jvm


def connect_to_jvm() -> None:
    """Reach the JVM that `spark-submit` started, without starting a SparkContext."""
    SparkContext._ensure_initialized()


def java_array(kind: JavaObject, items: Sequence[JavaObject]) -> JavaObject:
    gateway: JavaObject = SparkContext._gateway
    array = gateway.new_array(kind, len(items))
    for place, item in enumerate(items):
        array[place] = item
    return array


def scala_context(context: SparkContext) -> JavaObject:
    return context._jsc.sc()


def storage_level(context: SparkContext, level: StorageLevel) -> JavaObject:
    return context._getJavaStorageLevel(level)


def hadoop_configuration(spark: SparkSession) -> JavaObject:
    """Hadoop's settings, with those of the session."""
    return spark._jsparkSession.sessionState().newHadoopConf()


def cloned(spark: SparkSession) -> SparkSession:
    """A session with a copy of another's settings."""
    to_frame = RDD.toDF  # which each new SparkSession binds to itself
    session = type(spark)(spark.sparkContext, spark._jsparkSession.cloneSession())
    RDD.toDF = to_frame  # type: ignore[method-assign]
    return session


def java_frame(frame: DataFrame) -> JavaObject:
    return frame._jdf


def java_rdd(rdd: RDD[Any]) -> JavaObject:
    """The JVM's RDD of what a Python one gives, as its serializer writes that."""
    return rdd._jrdd


def written_by(rdd: RDD[Any], serializer: Serializer) -> JavaObject:
    """The JVM's RDD of what `serializer` writes."""
    if rdd._jrdd_deserializer != serializer:
        rdd = rdd.mapPartitions(iter, True)
        rdd._jrdd_deserializer = serializer
    return rdd._jrdd


class PythonStage(NamedTuple):
    """The JVM's RDD that a Python one reads, how that is written, and any function applied to each partition."""

    source: JavaObject
    serializer: Serializer
    function: Callable[[int, Iterator[Any]], Iterable[Any]] | None


def python_stage(rdd: Any) -> PythonStage:
    if hasattr(rdd, "func"):
        return PythonStage(rdd._prev_jrdd, rdd._prev_jrdd_deserializer, rdd.func)
    return PythonStage(rdd._jrdd, rdd._jrdd_deserializer, None)


def connect_responses(frame: Any) -> Iterator[object]:
    """What the server of Spark Connect sends for a DataFrame, as it comes: its schema, and Arrow tables."""
    client = frame.sparkSession.client
    return client.to_table_as_iterator(frame._plan.to_proto(client), frame._plan.observations)
