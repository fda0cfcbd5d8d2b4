"""What the spelling of a path says."""

import os
import re

_UNFINISHED = (
    ".tmp",
    ".temp",
    ".part",
    ".partial",
    ".filepart",
    ".inprogress",
    ".crdownload",
    "._copying_",
    ".crc",
    "~",
)


def is_remote(path: str) -> bool:
    """Whether a path has a scheme other than `file:`."""
    return bool(re.match(r"[a-zA-Z][\w+.-]+:/", path)) and not path.startswith("file:")


def is_in_store(path: str) -> bool:
    """Whether a path is in an object store that can be reached without Spark. `s3a://` is Hadoop's own scheme."""
    return path.startswith(("s3://", "gs://", "az://", "abfs://", "abfss://"))


def is_catalog_name(path: str) -> bool:
    """Whether it names a table in the catalog of PyIceberg or in Unity Catalog, which need no Spark."""
    return path.startswith(("iceberg:", "uc://"))


def is_finished(name: str) -> bool:
    """Whether a file or folder with this name holds data: it is not hidden, a marker, or still being written."""
    hidden = name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)
    return not hidden and not name.lower().endswith(_UNFINISHED) and not name.endswith("_$folder$")


def on_disk(path: str) -> str:
    """A local path as the operating system takes it: without `file:`, and with `~` spelt out."""
    return os.path.expanduser(re.sub(r"^file:(//)?", "", path))
