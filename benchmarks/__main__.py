"""`python -m benchmarks [--small] [NAME...]` runs each benchmark in a process of its own, and prints one table."""

import argparse
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.harness import Row

HEADER = "| feature | interface | input | Tide | peak MB | peer | peer's time | ratio | target | note |"


def line(row: Row) -> str:
    ratio = row.peer_seconds / row.tide.seconds
    target = "" if row.target is None else f"{row.target:.3g}x" + ("" if ratio >= row.target else ", missed")
    cells = [row.feature, row.interface, row.input, _seconds(row.tide.seconds), f"{row.tide.megabytes:,.0f}"]
    return (
        "| "
        + " | ".join([*cells, row.peer, _seconds(row.peer_seconds), f"{_figures(ratio)}x", target, row.note])
        + " |"
    )


def _seconds(value: float) -> str:
    return f"{_figures(value)} s" if value >= 0.1 else f"{_figures(value * 1000)} ms"


def _figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def main() -> None:
    known = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if "\ndef rows(" in path.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}; all by default")
    parser.add_argument("--small", action="store_true", help="leave out the large inputs")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        for row in import_module(f"benchmarks.{options.names[0]}").rows(not options.small):
            print(line(row), flush=True)
        return
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    print(HEADER, "|---" * 10 + "|", sep="\n", flush=True)
    command = [sys.executable, "-m", "benchmarks", "--child", *["--small"] * options.small]
    sys.exit(max(abs(subprocess.call([*command, name])) for name in options.names or known))


if __name__ == "__main__":
    main()
