"""The files that come with a data set, and hold no events."""

import os
import re
from collections.abc import Collection

_NOTES = re.compile(r"(?i)(readme|licen[sc]e|citation)(\.(txt|md|rst|html|pdf|cff))?")


def companions(paths: Collection[str]) -> set[str]:
    """READMEs and licences, and the files that describe KONECT's `out.NAME`; but none if there is nothing else."""
    present, found = set(paths), set()
    for path in paths:
        folder, name = path.removesuffix(os.path.basename(path)), os.path.basename(path)
        konect = re.match(r"(?:README|meta|ent|rel)\.([^.]+)", name)
        if _NOTES.fullmatch(name) or (konect and f"{folder}out.{konect[1]}" in present):
            found.add(path)
    return found if found != present else set()
