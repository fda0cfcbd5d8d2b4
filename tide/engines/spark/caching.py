"""Holding an RDD of the JVM in Spark's cache, with its lineage or free of it."""

from collections.abc import Callable

from pyspark import SparkContext, StorageLevel

from tide.engines.spark.cleanup import Lease, cache_lease, release_unpinned
from tide.engines.spark.internals import JavaObject, scala_context, storage_level
from tide.engines.spark.jobs import run_job


def cached(
    context: SparkContext,
    rdd: JavaObject,
    level: StorageLevel = StorageLevel.MEMORY_AND_DISK_DESER,
    checkpoints: str | None = None,
) -> Lease:
    """Cache each partition when it is first computed, until the lease ends."""
    release_unpinned()
    rdd.persist(storage_level(context, level))
    return cache_lease(context, rdd.rdd(), checkpoints)


def materialized[T](
    context: SparkContext, rdd: JavaObject, read: Callable[[], T], description: str, tasks: int
) -> tuple[Lease, T]:
    """Compute and cache an RDD, and cut its lineage. Give its lease, and what `read` finds in the partitions held.

    `read` runs one job over all the partitions, which as a rule is also the job that computes them.
    """
    folder = context.getCheckpointDir()
    if folder or scala_context(context).isLocal():
        lease = cached(context, rdd, checkpoints=folder)
    else:
        # A local checkpoint is the only copy, so with one replica the loss of an executor would fail the job.
        # Replicas go to disk, and so to the page cache: copying blocks between heaps can exhaust those.
        lease = cached(context, rdd, StorageLevel.DISK_ONLY_2)

    # A checkpoint computes again any partition that was lost, and a source may then give other rows than it first did.
    # So `read` has the last word.
    def checkpoint_and_read() -> T:
        rdd.checkpoint()
        rdd.rdd().doCheckpoint()
        return read()

    def read_and_checkpoint() -> T:
        rdd.rdd().localCheckpoint()  # which follows the next job, and needs one of its own only if a partition is lost
        scheduler = scala_context(context).dagScheduler()
        jobs, found = scheduler.numTotalJobs(), read()
        return found if scheduler.numTotalJobs() == jobs + 1 else read()

    try:
        return lease, run_job(context, description, checkpoint_and_read if folder else read_and_checkpoint, tasks)
    except BaseException:
        lease.end()  # now, since a notebook keeps the traceback, and with it the lease
        raise
