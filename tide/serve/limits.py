"""The limits on requests, and the error that refuses one."""

from tide.errors import TideError

PAGE_SIZE = 1000  # rows or activities in one answer
HOPS = 3
BATCHES = 1000  # between `from` and `to`
DEFAULT_BATCHES = 100
KIND_FILTERS = 8  # for each model and commit, since each has its own lists of edges
TEXT_LENGTH = 1024  # characters of an id or any other value
QUERY_BYTES = 16_384
REQUEST_BYTES = 65_536  # with all its headers
WORKERS = 4  # threads for the answers that read files or walk the graph
WAITING = 64  # such requests at one time


class Refusal(TideError):
    """A request gets no answer, but this HTTP status and the cause."""

    on_command_line = True  # a flag in its message is one of the job's or the server's

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status
