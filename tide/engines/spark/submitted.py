"""`spark-submit` prints a Python job's stderr on its own stdout, among the results. This takes it to the JVM's."""

import io
import os
import sys
from contextlib import redirect_stderr
from typing import Any


def part_stderr_from_stdout() -> None:
    """It does nothing in a process that `spark-submit` did not start."""
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        return
    with redirect_stderr(io.StringIO()) as warnings:
        from tide.engines.spark.internals import connect_to_jvm, jvm

        connect_to_jvm()
    raw = _JvmStream(jvm())
    sys.stderr = io.TextIOWrapper(io.BufferedWriter(raw), sys.stderr.encoding, "backslashreplace", line_buffering=True)
    sys.stderr.write(warnings.getvalue())


class _JvmStream(io.RawIOBase):
    def __init__(self, jvm: Any) -> None:
        self._stream = jvm.java.lang.System.err

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        try:
            self._stream.write(bytes(data), 0, len(data))
        except Exception:  # the JVM has ended, as on SIGTERM
            return os.write(2, data)
        return len(data)
