"""The least that a PySpark job can do: start a session, and run one trivial Python task."""

from pyspark.sql import SparkSession

if __name__ == "__main__":
    assert SparkSession.builder.getOrCreate().sparkContext.parallelize([-1], 1).map(abs).collect() == [1]
