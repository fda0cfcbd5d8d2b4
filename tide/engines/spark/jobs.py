"""Running a Spark job so that it has a name in the UI, and so that an interrupt cancels it."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from uuid import uuid4

from pyspark import SparkContext

from tide.engines.spark.internals import scala_context
from tide.notices import progress


def run_job[T](context: SparkContext, description: str, action: Callable[[], T], tasks: int = 0) -> T:
    """Call `action` on a thread of its own, with the caller's job group and scheduler pool.

    An interrupt in the middle of a call to the JVM would break this thread's connection, and leave the job running.
    A bar shows how many of the last stage's `tasks` are done.
    """
    tag, properties = f"tide-{uuid4()}", scala_context(context).getLocalProperties().clone()
    if sys.stderr.isatty() and context.getConf().get("spark.ui.showConsoleProgress") == "true":
        tasks = 0  # Spark draws its own bar

    def work() -> T:
        scala_context(context).setLocalProperties(properties)
        context.addJobTag(tag)
        if description:
            context.setJobDescription(f"Tide: {description}")
        return action()

    with ThreadPoolExecutor(2, "tide-job") as pool:
        future = pool.submit(work)
        try:
            with progress(description, tasks) as advance:
                seen = 0
                while wait([future], 0.5).not_done:
                    done = pool.submit(_finished, context, tag).result()
                    advance(done - seen)
                    seen = done
            return future.result()
        finally:
            while not future.done():  # again and again, since the job may not have been submitted yet
                context.cancelJobsWithTag(tag)
                wait([future], 0.1)


def _finished(context: SparkContext, tag: str) -> int:
    """A job's last stage has the highest id."""
    tracker = context.statusTracker()
    jobs = map(tracker.getJobInfo, scala_context(context).statusTracker().getJobIdsForTag(tag))
    stage = tracker.getStageInfo(max((stage for job in jobs if job for stage in job.stageIds), default=-1))
    return stage.numCompletedTasks if stage else 0
