"""What the executors have: memory for a task, and the packages that tasks import."""

import sys
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from weakref import WeakSet, finalize
from zipfile import ZipFile

from pyspark import SparkContext
from pyspark.errors import IllegalArgumentException

from tide.engines.spark.internals import jvm, scala_context
from tide.engines.spark.jobs import run_job
from tide.engines.spilling import memory_limit
from tide.errors import InputError

_NEEDED = ("numpy", "numba", "pyarrow", "pandas", "scipy")
_LEAST_OVERHEAD = 384 << 20  # Spark's own default
_prepared: WeakSet[Any] = WeakSet()


def task_memory(spark: Any, slots: int, cpus: Fraction) -> float:
    """The bytes that one task's Python process may hold."""
    context = spark.sparkContext

    def setting(name: str, default: str = "0") -> int:
        size = spark.conf.get(name, default)
        try:
            return jvm().org.apache.spark.util.Utils.byteStringAsMb(size) << 20
        except IllegalArgumentException:
            raise InputError(f"{name} must be a size such as 512m or 4g, not {size!r}.") from None

    if given := setting("spark.tide.taskMemory"):
        return given
    if scala_context(context).isLocal():
        machine = memory_limit()
        return max(machine / 4, 0.8 * machine - jvm().Runtime.getRuntime().maxMemory()) / slots
    heap, executors = (
        setting("spark.executor.memory", f"{scala_context(context).executorMemory()}m"),
        _executors(context),
    )
    memory = setting("spark.executor.pyspark.memory")
    if not memory and context.master.startswith(("yarn", "k8s")):  # where a container that outgrows this is killed
        factor = float(spark.conf.get("spark.executor.memoryOverheadFactor", "0.1"))
        memory = setting("spark.executor.memoryOverhead") or max(_LEAST_OVERHEAD, int(factor * heap))
    tasks = int(spark.conf.get("spark.executor.cores", "0")) // cpus or -(-slots // executors)
    return (memory or heap) / tasks


def prepare(context: SparkContext) -> None:
    """Once for each SparkContext: send Tide to executors that lack it, and name any library that they lack."""
    if context in _prepared:
        return
    needed = _NEEDED

    def probe(_: Any) -> list[tuple[str, list[str]]]:  # local, so that it is sent without importing Tide
        from importlib.util import find_spec

        return [(sys.executable, [name for name in ("tide", *needed) if find_spec(name) is None])]

    rdd = context.parallelize([], 1).mapPartitions(probe)
    [(python, missing)] = run_job(context, "checking the executors", rdd.collect)
    if libraries := [name for name in missing if name != "tide"]:
        raise InputError(
            f"The executors' Python ({python}) lacks {', '.join(libraries)}. Install tide-graph there, or point "
            "PYSPARK_PYTHON at an environment that has it, which spark-submit --archives can ship."
        )
    if missing:
        _ship(context)
    _prepared.add(context)


def _executors(context: SparkContext) -> int:
    return max(1, len(scala_context(context).statusTracker().getExecutorInfos()) - 1)  # one is the driver


def _ship(context: SparkContext) -> None:
    package = Path(__file__).parents[2]
    if package.parent.is_file():  # it was imported from a zip
        context.addPyFile(str(package.parent))
        return
    folder = TemporaryDirectory(prefix="tide-")
    finalize(context, folder.cleanup)  # executors that start later fetch it from here too
    with ZipFile(Path(folder.name, "tide.zip"), "w", strict_timestamps=False) as archive:
        for path in package.rglob("*"):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(package.parent))
    context.addPyFile(str(archive.filename))
