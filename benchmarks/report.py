"""What `report.html` adds to a run of the main job, in a fresh process, so that its imports count too."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, Timing, public_data, timed_process

_RUNS = 3
_ALLOWED = 0.10
# The run without a report, which no option asks for. Its modules are replaced, so their imports are saved too.
_WITHOUT = """
import sys, types

class Digest:
    moments = [types.SimpleNamespace(time=0)]
    of = classmethod(lambda cls, *arguments, **options: cls())
    after = lambda self, *arguments, **options: self
    __bool__ = lambda self: False

digest = {"Digest": Digest, "TOP": 100, "Ranking": dict, "Row": tuple}
for name, members in {"digest": digest, "page": {"render": None}}.items():
    sys.modules[f"tide.report.{name}"] = module = types.ModuleType(name)
    vars(module).update(members)
"""
_RUN = "import sys; from tide.cli import main; main(sys.argv[1:])"


def rows(large: bool) -> Iterator[Row]:
    sanremo = public_data("sanremo/Sanremo2016_final-activity.txt.gz")
    overflow = public_data("sx-mathoverflow.txt.gz")
    if sanremo:
        yield _share("Sanremo, 10min", sanremo, "--every", "10min", "--analyze", "degree,katz,pagerank")
    if overflow and large:
        yield _share("MathOverflow, 1w, 4w window", overflow, "--every", "1w", "--window", "4w")


def _share(name: str, *arguments: object) -> Row:
    timings: dict[str, list[Timing]] = {"": [], _WITHOUT: []}
    for _ in range(_RUNS + 1):  # the first also compiles
        for prelude, found in timings.items():
            with TemporaryDirectory() as out:
                found.append(timed_process(sys.executable, "-c", prelude + _RUN, "run", *arguments, "--out", out))
                page = Path(out, "report.html")
                assert page.exists() == (not prelude)
                if not prelude:
                    size = page.stat().st_size
    whole, bare = (min(found, key=lambda timing: timing.seconds) for found in timings.values())
    assert whole.result == bare.result
    note = f"the page adds {whole.seconds / bare.seconds - 1:.1%}, and is {size / 1000:.0f} KB"
    return Row("report", "tide run", name, whole, "the same run without it", bare.seconds, 1 / (1 + _ALLOWED), note)
