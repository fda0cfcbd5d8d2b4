"""Clients of object stores, and their errors. Credentials are read by obstore, and pass through no code of Tide's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING

from tide.errors import InputError

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_SETTINGS = ("AWS_", "GOOGLE_", "AZURE_")
_SECRET = re.compile(r"KEY|SECRET|TOKEN|PASSWORD|SAS")


def split_url(url: str) -> tuple[str, str]:
    """The URL of the bucket, and the key inside it. A URL that may hold a secret is refused without being quoted."""
    scheme, _, rest = url.partition("://")
    bucket, _, key = rest.partition("/")
    if ":" in bucket or re.search(r"\?[\w-]+=", key):
        raise InputError(
            f"A path in an object store reads {scheme}://bucket/folder. Give credentials and the endpoint in the "
            "environment, as in AWS_ACCESS_KEY_ID and AWS_ENDPOINT_URL."
        )
    if not bucket:
        raise InputError(f"{url} names no bucket.")
    return f"{scheme}://{bucket}", "/".join(filter(None, key.split("/")))


def client_of(bucket: str) -> ObjectStore:
    """The client for a bucket's URL. It is kept, with its connections, for as long as the settings stay the same."""
    return _client(bucket, hash(frozenset(_settings().items())))


@contextmanager
def translated(path: str) -> Iterator[None]:
    """Turn obstore's errors into the `OSError`s that local disk would give."""
    errors = _obstore_errors()
    kinds = {
        errors.AlreadyExistsError: FileExistsError,
        errors.NotFoundError: FileNotFoundError,
        errors.PermissionDeniedError: PermissionError,
        errors.UnauthenticatedError: PermissionError,
    }
    try:
        yield
    except errors.PreconditionError:
        raise OSError(f"{path}: it was replaced while it was being read") from None
    except (errors.BaseError, OSError, ValueError) as error:
        kind = type(error) if isinstance(error, OSError) else kinds.get(type(error), OSError)
        kind = PermissionError if "403 Forbidden" in str(error) else kind  # a listing has no such class
        raise kind(f"{path}: {without_secrets(error)}") from None


def without_secrets(error: BaseException) -> str:
    """The gist of a library's error. A store's answer may quote the request, with its key and token."""
    text = str(error).partition("\n\nDebug source")[0]
    if code := re.search(r"<Code>(\w+)</Code>", text):
        message = re.search(r"<Message>([^<]*)</Message>", text)
        text = f"{code[1]}: {message[1]}" if message else code[1]
    text = re.sub(r"(https?://)(?:[^/\s]*@)?([^\s?]*)(?:\?\S*)?", r"\1\2", " ".join(text.split()))
    for name, value in _settings().items():
        if len(value) > 3 and _SECRET.search(name):
            text = text.replace(value, "***")
    return text.removesuffix(".")


def _settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_SETTINGS)}


@lru_cache(16)
def _client(bucket: str, _settings_hash: int) -> ObjectStore:
    with translated(bucket):
        from obstore.store import from_url

        return from_url(bucket)


def _obstore_errors() -> ModuleType:
    try:
        from obstore import exceptions
    except ImportError:
        raise InputError("An object store needs obstore: install Tide with its `s3` extra.") from None
    return exceptions
