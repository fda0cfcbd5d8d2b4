"""Answers and refusals as HTTP responses."""

from collections.abc import Mapping
from datetime import UTC, datetime

from pydantic_core import to_json
from starlette.responses import Response

from tide.models import Clock
from tide.serve.limits import Refusal

JSON, ACTIVITY_JSON = "application/json", "application/activity+json"
# No cache may keep an answer, since a vertex in it may be erased.
_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_ADVICE = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "1"}, 503: {"retry-after": "1"}}


def answered(commit: int, body: bytes | Mapping[str, object], media_type: str = JSON) -> Response:
    """An answer from the commit of this number. In JSON, NaN and the infinities are null."""
    if not isinstance(body, bytes):
        body = to_json(body, inf_nan_mode="null", bytes_mode="base64", serialize_unknown=True)
    return Response(body, headers=_HEADERS | {"tide-commit": str(commit)}, media_type=media_type)


def refused(refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    """A refusal's status, with its cause as `detail`."""
    headers = {**_HEADERS, **_ADVICE.get(refusal.status, {}), **(headers or {})}
    return Response(to_json({"detail": str(refusal)}), refusal.status, headers, JSON)


def moment(clock: Clock, time: int) -> datetime | int:
    """A time as answers give it: in UTC, as the tables have it, or else the counter."""
    value = clock.value(time)
    return value.astimezone(UTC) if isinstance(value, datetime) else value
