"""Threads for the answers that take long, so that they hold up no feed or top list."""

from collections.abc import Callable

from anyio import CapacityLimiter, to_thread

from tide.serve.limits import WAITING, WORKERS, Refusal


class Workers:
    """Only the event loop calls it."""

    def __init__(self) -> None:
        self._limiter, self._waiting = CapacityLimiter(WORKERS), 0

    async def run[T](self, work: Callable[[], T]) -> T:
        """Do the work on a thread, or refuse at once if too much is waiting."""
        if self._waiting >= WAITING:
            raise Refusal(429, f"{WAITING} slow requests are waiting already, which is the limit.")
        self._waiting += 1
        try:
            return await to_thread.run_sync(work, limiter=self._limiter)
        finally:
            self._waiting -= 1
