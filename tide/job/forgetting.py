"""`forget`: erase vertices from a state and its output, for good."""

import json
import os
import re
import secrets
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from tide.engines import engine_for
from tide.errors import InputError
from tide.files.local import LocalFiles
from tide.files.locating import locate, session_for
from tide.graph.erasure import Erased
from tide.graph.vertices import id_texts
from tide.job.committing import attempting, commit, finish
from tide.job.options import Path
from tide.job.publishing.erasing import options_without, stage_erasure
from tide.job.publishing.names import RUN
from tide.job.publishing.output import Output
from tide.job.publishing.published import Published
from tide.job.publishing.rescaling import UPGRADE
from tide.notices import notice
from tide.state.erasing import erased_state
from tide.state.manifest import Manifest
from tide.state.opening import open_state
from tide.state.records import Record


@dataclass(frozen=True)
class Forgotten:
    """How many `events` have left the state, and how many `files` of published tables were written again."""

    events: int
    files: int


def forget(
    vertices: str | int | Iterable[str | int], *, state: Path | None = None, out: Path | None = None, spark: Any = None
) -> Forgotten:
    """Erase one vertex or several from a state and its output folder, and drop their events from all later input.

    `out` is by default the folder that the state publishes to. The published scores of other vertices stay as they
    are, and later ones are those of input that never had the erased vertices. If it is cut off, call it again.

    >>> import tide
    >>> job = tide.Job(every=1, analyze="degree", state="state", out="out")
    >>> _ = job.run({"src": ["ann", "bo", "cy"], "dst": ["bo", "cy", "ann"], "time": [0, 0, 0]})
    >>> tide.forget("ann", state="state")
    Forgotten(events=2, files=1)
    """
    given = list(vertices) if isinstance(vertices, Iterable) and not isinstance(vertices, str) else [vertices]
    if not given or not all(isinstance(one, str | Integral) and one != "" for one in given):
        raise InputError("Give the id to erase as the tables have it: a text or a whole number.")
    ids, spark = id_texts(given).to_pylist(), session_for([state, out], spark)
    if state is not None:
        return _from_state(ids, state, out, spark)
    if out is None:
        raise InputError("Give --state, --out or both: the folders to erase the vertex from.")
    output, name = Output(*locate(out, spark, durable=True)), f"once-{secrets.token_hex(6)}"
    if any(re.fullmatch(r"\w+-\d+-\w+", entry.name) for entry in output.files.entries(f"{output.root}/_staging")):
        raise InputError(f"{output.root} has an unfinished run of a state: give that --state too.")
    folder = _settled(output)
    with output.discarding(name):
        files = stage_erasure(output, folder, name, ids, engine_for(spark))
    output.publish(name)
    if folder.state:
        notice(f"A state publishes to {folder.root}. It keeps the id until its next run, or until you give --state.")
    _name_settings(ids, folder.settings)
    return Forgotten(0, files)


def _from_state(ids: list[str], state: Path, out: Path | None, spark: Any) -> Forgotten:
    ledger, before = open_state(state, spark)
    spark = session_for([before.out], spark)
    with ledger.guard(before.number):
        ledger.verify(before)
        finish(ledger, before, out, spark)
    output, engine = _output_of(before, out, spark), engine_for(spark)
    folder, attempt, files = output and _settled(output, before.name), ledger.attempt(before), 0
    name = f"{before.name}-{attempt}"
    with attempting(ledger, before.number, attempt), output.discarding(name) if output else nullcontext():
        after = replace(erased_state(ledger, before, attempt, Erased.of(id_texts(ids)), engine), staged=name)
        if output and folder:
            files = stage_erasure(output, folder, name, ids, engine)
            after = replace(after, out=output.url if before.out else None)
        ledger.draft(after, attempt)
    commit(ledger, after, attempt, output)
    finish(ledger, after, out, spark)
    _name_settings(ids, folder.settings if folder else before.settings)
    return Forgotten(before.held - after.held, files)


def _output_of(manifest: Manifest, out: Path | None, spark: Any) -> Output | None:
    """The folder to erase from, which must be the state's own unless that has moved."""
    given, own = (Output(*locate(path, spark, durable=True)) if path else None for path in (out, manifest.out))
    if own is None or (given and given.url == own.url):
        return given
    if not own.files.find(f"{own.root}/{RUN}"):
        if given is None:
            notice(f"This state published to {own.root}, which is gone. If it has moved, give its place as --out.")
        return given
    if given and not (isinstance(own.files, LocalFiles) and os.path.realpath(own.root) == os.path.realpath(given.root)):
        raise InputError(
            f"This state publishes to {own.root}, so give that as --out. For another folder, leave out --state."
        )
    return own


def _settled(output: Output, state: str = "") -> Published:
    """The folder, with nothing left half done. What other runs have staged has the ids too, and so it goes.

    The runs of the `state` of this name are left to its commit, which decides between them.
    """
    output.finish_days()
    output.publish(UPGRADE)
    folder = Published.at(output.files, output.root)
    if folder.record is None:
        raise InputError(f"Tide has published nothing in {output.root}: check --out.")
    for entry in output.files.entries(f"{output.root}/_staging"):
        if entry.name.partition("-")[0] != state:
            output.discard(entry.name)
    return folder


def _name_settings(ids: list[str], settings: Record) -> None:
    """Tell of the settings that name an erased vertex, since they come from the job's own options."""
    pattern = re.compile("|".join(rf"(?<![\w.]){re.escape(json.dumps(one)[1:-1])}(?![\w.])" for one in ids))
    if pattern.search(json.dumps(settings.get("where"))):
        notice("--where names the id, and stays in the stored settings. Only a new state and output can be without it.")
    if options_without(settings.get("analyze", {}), ids) != settings.get("analyze", {}):
        notice("An algorithm's options named the id, and no longer do. Take it out of the job's --set too.")
