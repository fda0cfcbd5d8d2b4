"""The file in which rows that cannot be read are set aside."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from tide.errors import InputError
from tide.events.rows import BadRow
from tide.files.writing import Content, Reads, Target

_RECORD = re.compile(rb'\{"place": "[^\n]*?", "problem": "')
_BAD_ROWS = Content("a file of bad rows", lambda target: bool(_RECORD.match(target.start())))


def check_bad_rows(path: Any, reads: Reads) -> None:
    """Refuse, before the rows are read, a file that could not keep them. The working folder may never be needed."""
    if path or _driver_is_disposable(reads.spark):
        _target(path, reads, "0" * 8)


def _target(path: Any, reads: Reads, digest: str) -> Target:
    """The file that `--bad-rows` names, or else one named after the `digest` of its rows, unless it is refused."""
    name = os.fsdecode(path) if path else _default_name(digest)
    disposable = _driver_is_disposable(reads.spark)
    label = "--bad-rows" if path else "Without --bad-rows, the file"
    target = reads.file(name, label, _BAD_ROWS, on_driver=not (path or disposable))
    if disposable and target.is_local and not name.startswith("file:"):
        raise InputError(
            "In cluster deploy mode bad rows would be on the driver's own disk, which is gone when the run ends. Give "
            "--bad-rows a URL such as hdfs:///tide/bad-rows.jsonl, or a file: URL in a folder that all hosts share."
        )
    return target


def set_aside(rows: Iterable[BadRow], path: Any, reads: Reads) -> str:
    """Add those of the rows that the file does not have yet, and give its name."""
    lines = [json.dumps(row._asdict()).encode() for row in rows]
    digest = hashlib.sha256(b"\n".join([*lines, b""])).hexdigest()[:8]
    target = _target(path, reads, digest)
    with target.locked():
        recorded = target.read().splitlines()
        if new := Counter(lines) - Counter(recorded):
            with target.writing() as file:
                file.write(b"\n".join([*recorded, *new.elements(), b""]))
    return os.fsdecode(path or _default_name(digest)) if target.is_local else target.path


def _default_name(digest: str) -> str:
    return f"bad-rows-{digest}.jsonl"


def _driver_is_disposable(spark: Any) -> bool:
    """Whether Spark is in cluster deploy mode. On Kubernetes such a driver is started again in client mode."""
    if spark is None:
        return False
    setting = spark.sparkContext.getConf().get
    return setting("spark.submit.deployMode") == "cluster" or setting("spark.kubernetes.submitInDriver") == "true"
