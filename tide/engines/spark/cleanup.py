"""Giving back what Spark holds for a collection (cached blocks, checkpoint files, shuffle files) when it is dropped.

Left to itself, Spark does so only when the driver's JVM happens to collect garbage, and never for checkpoint files.
"""

import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from queue import SimpleQueue
from typing import Any

from pyspark import SparkContext

from tide.engines.spark.internals import JavaObject, jvm, scala_context

_PATIENCE = 2.0  # seconds
_pinned: dict[Any, Callable[[], None]] = {}  # by weak reference in the JVM


class Lease:
    """Calls `release` when it is dropped or ended. `holder` is the JVM's object for what is held."""

    def __init__(self, holder: JavaObject, release: Callable[[], None]) -> None:
        self._holder, self._release = holder, release
        self.end = weakref.finalize(self, _hand_over, _releases(), release)
        self.end.atexit = False

    def pin(self) -> None:
        """Hold on for as long as the JVM does: an RDD or a DataFrame that Tide cannot watch now reads this."""
        if self.end.detach():
            _pinned[jvm().java.lang.ref.WeakReference(self._holder)] = self._release


def release_unpinned() -> None:
    """Release what was pinned, and has since been collected by the JVM."""
    for reference in list(_pinned):
        gone = True
        with suppress(Exception):  # its JVM may have ended
            gone = reference.get() is None
        if gone and (release := _pinned.pop(reference, None)):
            _hand_over(_releases(), release)


def cache_lease(context: SparkContext, rdd: JavaObject, checkpoints: str | None) -> Lease:
    """Of a persisted RDD in the JVM, and of its files in a checkpoint directory."""
    return Lease(rdd, partial(_uncache, context, rdd.id(), checkpoints))


def shuffle_lease(context: SparkContext, shuffled: JavaObject) -> Lease:
    """Of the files of a ShuffledRDD."""
    dependency = shuffled.dependencies().head()
    number = dependency.shuffleId()
    return Lease(dependency, lambda: scala_context(context).cleaner().get().doCleanupShuffle(number, _waits(context)))


def _uncache(context: SparkContext, number: int, checkpoints: str | None) -> None:
    scala_context(context).unpersistRDD(number, _waits(context))  # `unpersist` warns of each local checkpoint
    if checkpoints:
        path = jvm().org.apache.hadoop.fs.Path(checkpoints, f"rdd-{number}")
        path.getFileSystem(scala_context(context).hadoopConfiguration()).delete(path, True)


def _waits(context: SparkContext) -> bool:
    """In local mode, stopping Spark while it removes blocks prints stack traces. Elsewhere an executor may be lost."""
    return scala_context(context).isLocal()


def _hand_over(releases: SimpleQueue, release: Callable[[], None]) -> None:
    """A finaliser may run in the middle of this thread's call to the JVM, so another thread makes the calls."""
    done = threading.Lock()
    done.acquire()
    releases.put((release, done))
    if threading.current_thread().name != __name__:
        done.acquire(timeout=_PATIENCE)


@cache
def _releases() -> SimpleQueue:
    releases: SimpleQueue = SimpleQueue()

    def serve() -> None:
        while True:
            release, done = releases.get()
            with suppress(Exception):  # the session may have stopped first
                release()
            done.release()

    threading.Thread(target=serve, name=__name__, daemon=True).start()
    return releases
