"""Refusals that many options share."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any
from zoneinfo import ZoneInfo

from tide.errors import InputError

_NAMED = 5


def require_count(value: Any, what: str, least: int = 1, most: float = 1 << 62) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{what} must be a whole number from {least}, not {value!r}.")


def require_direction(direction: Any) -> None:
    if direction not in ("in", "out", "both"):
        raise InputError(f"--direction must be in, out or both, not {direction!r}.")


def require_timezone(name: Any) -> None:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError, TypeError:
        raise InputError(f"Unknown time zone {name!r}: use a name such as UTC or Europe/Rome.") from None


def first_few(names: Sequence[str]) -> str:
    """Some names for a message.

    >>> first_few("abcdefg")
    "'a', 'b', 'c', 'd', 'e' and 2 more"
    """
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(map(repr, names[:_NAMED])) + more
