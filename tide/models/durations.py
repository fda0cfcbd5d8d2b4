"""Limits on the time that passes between two events."""

from datetime import timedelta

from tide.models.clock import Clock
from tide.models.lengths import Length

LengthLike = str | float | timedelta | Length


def duration(value: LengthLike, clock: Clock, what: str) -> int:
    """A length in the clock's integers. A day is 24 hours, and a month the mean one. `what` names it in errors."""
    length = Length.parse(value, what)
    clock.check(length, what)
    return length.steps
