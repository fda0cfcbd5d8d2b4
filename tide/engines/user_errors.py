"""Marking the exceptions that come from a user's own code."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def user_code() -> Iterator[None]:
    """An engine does not retry a task for an exception raised inside, but hands it to the user with its traceback."""
    try:
        yield
    except Exception as error:
        vars(error)["from_user_code"] = True
        raise
