"""`tide serve` in another process, on 127.0.0.1."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def served(state: Path, log: Path, *options, **environment):
    """The URL of a server in another process."""
    command = [sys.executable, "-m", "tide", "serve", "--state", state, "--port", "0", *options]
    environment = {name: value for name, value in os.environ.items() if name != "TIDE_TOKEN"} | environment
    with log.open("w") as file, subprocess.Popen(command, stdout=file, stderr=file, env=environment) as process:

        def url():
            assert process.poll() is None, log.read_text()
            return re.search(r"http://127\.0\.0\.1:\d+(?=/)", log.read_text())

        try:
            yield until(url, 300)[0]
        finally:
            process.terminate()
