"""Whether an input would pick up a file, which need not exist yet."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import Any

from tide.files.base import Entry, Files
from tide.files.local import LocalFiles
from tide.files.locating import locate
from tide.files.objects import ObjectFiles
from tide.files.paths import is_finished, on_disk

# The parts of a glob that are still to be matched. With none left, all that lies below is read.
Pattern = tuple[str, ...]


def picks_up(source: str, spark: Any, files: Files, paths: Sequence[str]) -> bool:
    """Whether reading the file, folder or glob `source` would read one of the whole `paths` on `files`."""
    own, whole = locate(source, spark)
    if type(own) is not type(files):
        return False
    if isinstance(own, LocalFiles):
        return _on_disk(on_disk(source), [PurePath(os.path.realpath(path)) for path in paths])
    globs = [_split(glob, "/") for glob in ([whole] if isinstance(own, ObjectFiles) else _hadoop_globs(whole))]
    for root, pattern in [(whole, ())] if own.find(whole) else globs:
        depth = root.rstrip("/").count("/") + 1
        for parts in (path.split("/") for path in paths):
            if _matches(pattern, parts[depth:]) and _same_remote(own, root, files, "/".join(parts[:depth])):
                return True
    return False


def matching(files: Files, path: str, literal: bool) -> tuple[str, list[Entry], list[Entry]]:
    """For a glob, or a `literal` folder: the folder where it starts, all files below that, and those it picks up."""
    root, pattern = (path, ()) if literal else _split(path, "/")
    listed = files.walk(root := root.rstrip("/"))
    return root, listed, [file for file in listed if _matches(pattern, file.path[len(root) + 1 :].split("/"))]


def _on_disk(source: str, paths: Sequence[PurePath]) -> bool:
    root, pattern = (source, ()) if os.path.lexists(source) else _split(source, os.sep)
    return any(
        _matches(left, path.relative_to(above).parts) and _same_local(start, above)
        for start, left in [(root, pattern), *_links(root, pattern, set())]
        for path in paths
        for above in (path, *path.parents)
    )


def _split(glob: str, separator: str) -> tuple[str, Pattern]:
    """The folder in which a glob starts, and its parts from there on."""
    parts = glob.rstrip(separator).split(separator)
    fixed = next((place for place, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
    return separator.join([*parts[:fixed], ""]) or ".", tuple(part for part in parts[fixed:] if part)


def _hadoop_globs(glob: str) -> Iterator[str]:
    """The globs of `fnmatch` that together say what one of Hadoop's does."""
    if choice := re.search(r"\{([^{}]*)\}", glob):
        for option in choice[1].split(","):
            yield from _hadoop_globs(glob[: choice.start()] + option + glob[choice.end() :])
    else:
        yield re.sub(r"\*+", "*", glob).replace("[^", "[!")


def _after(pattern: Pattern, name: str) -> set[Pattern]:
    """What may be left of a pattern below the file or folder `name`: nothing if it is passed over."""
    if not is_finished(name):
        return set()
    if pattern[:1] == ("**",):
        return {pattern} | _after(pattern[1:], name)
    return {pattern[1:]} if not pattern or fnmatchcase(name, pattern[0]) else set()


def _matches(pattern: Pattern, names: Iterable[str]) -> bool:
    left = {pattern}
    for name in names:
        left = {rest for each in left for rest in _after(each, name)}
    return () in left


def _links(folder: str, pattern: Pattern, seen: set[tuple[str, Pattern]]) -> Iterator[tuple[str, Pattern]]:
    """The links that reading a folder follows, each with what is left of the pattern there."""
    if (visit := (os.path.realpath(folder), pattern)) in seen:  # a link may lead back up
        return
    seen.add(visit)
    with suppress(OSError), os.scandir(folder) as entries:  # the reader tells of what cannot be listed
        for entry in [entry for entry in entries if entry.is_symlink() or entry.is_dir()]:
            for left in _after(pattern, entry.name):
                if entry.is_symlink():
                    yield entry.path, left
                yield from _links(entry.path, left, seen)


def _same_local(one: str, real: PurePath) -> bool:
    try:
        return os.path.samefile(one, real)
    except OSError:
        return PurePath(os.path.realpath(one)) == real


def _same_remote(files: Files, path: str, other_files: Files, other: str) -> bool:
    """A file system may go by several names. Under two of them, one path has the same size and time of change."""
    path, other = path.rstrip("/"), other.rstrip("/")
    if path == other:
        return True
    if isinstance(files, ObjectFiles) or path.split("/")[3:] != other.split("/")[3:]:
        return False
    one, two = files.find(f"{path}/"), other_files.find(f"{other}/")
    return bool(one and two and one.modified and (one.size, one.modified) == (two.size, two.modified))
