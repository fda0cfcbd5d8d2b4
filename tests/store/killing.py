"""Runs a job again and again in forked children, each killed by SIGKILL or starved of disk at another point.

    python -m tests.store.killing FOLDER steps|moments|full

FOLDER has `landing` and a `start` folder with `state` and `out`. What each death leaves is moved to `left/N`.
This is a process of its own, since pytest's has threads, and so cannot fork safely.
"""

import errno
import itertools
import os
import random
import shutil
import signal
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import tide
from tide.files.local import LocalFiles

CHANGES = {"os.mkdir", "os.rename", "os.link", "os.remove", "os.rmdir"}


def job_in(folder):
    models = [tide.Decay(0.5), tide.Window(2)]
    return tide.Job(every=1, models=models, samples=16, analyze="pagerank", lateness=1, **places(folder))


def places(folder):
    return {"state": folder / "state", "out": folder / "out"}


class _Killed(BaseException):
    pass


@contextmanager
def killed_after(steps):
    """In this process: after so many changes to the disk no more are made, as after SIGKILL. Gives a list that is not
    empty if that happened."""
    count, killed = itertools.count(), []

    def mortal(method):
        def call(*arguments):
            if next(count) >= steps:
                killed.append(method)
                raise _Killed
            return method(*arguments)

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(_Killed):
        for name in ("write", "replace", "claim", "remove", "prune"):
            patch.setattr(LocalFiles, name, mortal(getattr(LocalFiles, name)))
        yield killed


def at_step(step, harm):
    """Call `harm` before each change to the file system, from the one of this number on."""
    steps = itertools.count()

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and next(steps) >= step:
            harm(event)

    sys.addaudithook(hook)


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def run_out_of_room(event):
    if event not in ("os.remove", "os.rmdir"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def main(folder, mode):
    work, rng = folder / "work", random.Random(0)
    for _ in range(2):  # the first compiles the kernels, so that no child has to
        shutil.copytree(folder / "start", work)
        began = time.monotonic()
        job_in(work).run(folder / "landing")
        lasts = time.monotonic() - began
        shutil.rmtree(work)
    (folder / "left").mkdir()
    for step in range(12) if mode == "moments" else itertools.count():
        shutil.copytree(folder / "start", work)
        if not (child := os.fork()):
            if mode != "moments":
                at_step(step, die if mode == "steps" else run_out_of_room)
            try:
                job_in(work).run(folder / "landing")
            except BaseException as error:
                os._exit(1 if getattr(error, "errno", None) == errno.ENOSPC else 2)
            os._exit(0)
        if mode == "moments":
            time.sleep(rng.uniform(0, 1.5 * lasts))
            os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 1 if mode == "full" else -signal.SIGKILL), f"step {step} ended with {status}"
        work.rename(folder / "left" / str(step))
        if status == 0 and mode != "moments":
            return


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
