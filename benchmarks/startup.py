"""How long users wait before anything happens."""

import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, timed_process


def rows(large: bool) -> Iterator[Row]:
    numpy = timed_process(sys.executable, "-c", "import numpy", repeats=7).seconds
    imported = timed_process(sys.executable, "-c", "import tide", repeats=7)
    yield Row("import tide", "Python", "", imported, "import numpy", numpy, 0.5)
    helped = timed_process(sys.executable, "-m", "tide", "--help", repeats=7)
    yield Row("tide --help", "command line", "", helped, "import numpy", numpy, 0.5)
    with TemporaryDirectory() as cache:
        first, second = (timed_process(sys.executable, "-m", "tide", "demo", NUMBA_CACHE_DIR=cache) for _ in range(2))
    assert first.result == second.result
    yield Row("first tide demo", "command line", "nothing compiled", first, "the second", second.seconds, 0.25)
