"""What the surges and lulls add to a run of the main job, and how long finding them takes beside pandas' counting."""

import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import tide
from benchmarks.harness import Row, public_data, timed, timed_process

_RUNS = 4
_ALLOWED = 0.10
# The run without changes, which no option asks for: no batch is judged.
_WITHOUT = "import tide.trends.changes as changes; changes.judged_batches = lambda view: []; "
_RUN = "import sys; from tide.cli import main; main(sys.argv[1:])"


def rows(large: bool) -> Iterator[Row]:
    if sanremo := public_data("sanremo/Sanremo2016_final-activity.txt.gz"):
        yield _beside_pandas(sanremo)
        if large:
            yield _share(sanremo)


def _share(path: Path) -> Row:
    with TemporaryDirectory() as out:
        options = "--every", "10min", "--analyze", "degree,katz,pagerank", "--out", out, "--overwrite"
        bare = timed_process(sys.executable, "-c", _WITHOUT + _RUN, "run", path, *options, repeats=_RUNS)
        assert pd.read_parquet(Path(out, "changes")).empty
        whole = timed_process(sys.executable, "-c", _RUN, "run", path, *options, repeats=_RUNS)
        assert len(pd.read_parquet(Path(out, "changes"))) and whole.result == bare.result
    note, peer = f"the changes add {whole.seconds / bare.seconds - 1:.1%}", "the same run without them"
    return Row("changes", "tide run", "Sanremo, 10min", whole, peer, bare.seconds, 1 / (1 + _ALLOWED), note)


def _beside_pandas(path: Path) -> Row:
    """The peer only counts each vertex's distinct sources in each batch, which is where any test starts."""
    history = tide.read(path).history(every="10min")
    frame = pd.read_csv(path, sep=" ", names=["src", "dst", "time", "kind"])
    frame["time"] = pd.to_datetime(frame["time"], unit="s", utc=True)

    def count() -> pd.Series:
        return frame.groupby([frame["time"].dt.floor("10min") + pd.Timedelta("10min"), "dst"])["src"].nunique()

    ours, peer = timed(lambda: tide.changes(history), _RUNS), timed(count, _RUNS)
    single = ours.result.query("batches == 1").set_index(["time", "vertex"])["sources"]
    assert len(single) and single.tolist() == peer.result.reindex(single.index, fill_value=0).tolist()
    note = f"{len(ours.result):,} rows"
    return Row("changes", "tide.changes", "Sanremo, 10min", ours, "pandas, counting alone", peer.seconds, None, note)
