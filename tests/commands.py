"""Running the command line in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from tide.cli import main


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def tide_command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as end:
            return Finished(end.code, out.getvalue(), err.getvalue())
