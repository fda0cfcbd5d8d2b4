"""What the spelling of a path says."""

import re


def is_remote(path: str) -> bool:
    """Whether a path has a scheme other than `file:`."""
    return bool(re.match(r"[a-zA-Z][\w+.-]+:/", path)) and not path.startswith("file:")
