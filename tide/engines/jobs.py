"""Running a Spark job so that it has a name in the UI, and so that an interrupt cancels it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeVar
from uuid import uuid4

T = TypeVar("T")


def run_job(context: Any, description: str, action: Callable[[], T]) -> T:
    """Call `action` on a thread of its own, with the caller's job group and scheduler pool.

    An interrupt in the middle of a call to the JVM would break this thread's connection, and leave the job running.
    """
    tag, properties = f"tide-{uuid4()}", context._jsc.sc().getLocalProperties().clone()

    def work() -> T:
        context._jsc.sc().setLocalProperties(properties)
        context.addJobTag(tag)
        if description:
            context.setJobDescription(f"Tide: {description}")
        return action()

    with ThreadPoolExecutor(1, "tide-job") as pool:
        future = pool.submit(work)
        try:
            return future.result()
        finally:
            while not future.done():  # again and again, since the job may not have been submitted yet
                context.cancelJobsWithTag(tag)
                wait([future], 0.1)
