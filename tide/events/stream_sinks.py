"""The sink of a Spark stream. Its folder also keeps files of tasks that failed, which its log does not list."""

import json
import re
from urllib.parse import unquote

from tide.errors import InputError
from tide.files.base import Files


def committed_names(files: Files, log: str) -> set[str]:
    """The names, each of which has a UUID, of the files that the folder `_spark_metadata` lists.

    That has a file for each batch. Every so often one is a `.compact`, which also lists those of all earlier batches.
    """
    batches = {
        int(found[1]): entry
        for entry in files.entries(log)
        if (found := re.fullmatch(r"(\d+)(\.compact)?", entry.name))
    }
    first = max((number for number, entry in batches.items() if entry.name.endswith(".compact")), default=0)
    names = set()
    for number in range(first, max(batches, default=-1) + 1):
        try:
            version, *lines = files.read(batches[number].path).splitlines()
            if version != b"v1":
                raise ValueError
            listed = (file for file in map(json.loads, lines) if file["action"] == "add")
            names |= {unquote(file["path"].rpartition("/")[2]) for file in listed}
        except LookupError, ValueError, TypeError:
            raise InputError(
                f"{log} is the log of a Spark stream's sink, and its batch {number} is missing, damaged or of an "
                "unknown version, so it does not show which files count."
            ) from None
    return names
