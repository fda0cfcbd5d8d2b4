"""A command's own process, which has imported nothing yet, gives what one that has imported everything does."""

import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.commands import tide_command

MOMENT = 1_700_000_000_123_456_789


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nanos = [MOMENT, MOMENT + 1, None]
    times = pa.array([MOMENT] * 3, pa.timestamp("ns", "Europe/Rome"))
    pq.write_table(pa.table({"src": ["a", "b", "c"], "dst": ["b", "c", "b"], "time": times}), "events.parquet")
    facts = {
        "id": ["a", "b", "c"],
        "joined": pa.array(nanos, pa.timestamp("ns")),
        "up": pa.array(nanos, "duration[ns]"),
    }
    pq.write_table(pa.table(facts), "facts.parquet")
    (tmp_path / "odd.csv").write_text("src,dst,time\na,b,01|02|2024\nb,c,31|02|2024\nb,a,03|02|2024\n")
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "run events.parquet --every 1h --attributes facts.parquet --out out --overwrite",
        "inspect events.parquet",
        "neighbors events.parquet --vertex a --attributes facts.parquet --json",
        "explain events.parquet --every 1h --vertex b --attributes facts.parquet",
        "feed events.parquet --vertex a",
        "run odd.csv --every 1d --time-format %d|%m|%Y --skip-bad-rows --analyze degree",
    ],
)
def test_a_fresh_process_prints_the_same(folder, command):
    fresh = subprocess.run([sys.executable, "-m", "tide", *command.split()], capture_output=True, text=True)
    assert fresh.returncode == 0, fresh.stderr
    assert fresh.stdout == tide_command(*command.split()).out != ""


def test_tables_have_no_nanoseconds_which_spark_would_refuse(folder):
    tide_command("run", "events.parquet", "--every", "1h", "--attributes", "facts.parquet", "--out", "out")
    assert pq.read_table("out/degree")["joined"].type == pa.timestamp("us")
