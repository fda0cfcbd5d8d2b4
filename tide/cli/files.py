"""Writing the one file that a command makes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tide.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A name to write to, which takes the place of `path` only if all goes well."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: name a file.")
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
