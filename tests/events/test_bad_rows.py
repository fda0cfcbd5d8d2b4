"""Where rows that cannot be read are set aside."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tide
from tide.events.bad_rows import set_aside
from tide.events.rows import BadRow
from tide.files.writing import NO_READS

TEXT = "src,dst,time\na,b,1\nb,c,never\nc,d,3\n"


def places(path):
    return [json.loads(line)["place"] for line in Path(path).read_text().splitlines()]


def test_a_row_is_recorded_once(file):
    file(TEXT, "in/a.csv")
    for _ in range(2):
        tide.read("in", skip_bad_rows=True, bad_rows="bad.jsonl")
        file(TEXT, "in/b.csv")
    assert places("bad.jsonl") == ["in/a.csv, line 3", "in/b.csv, line 3"]


@pytest.mark.parametrize(
    ("source", "path"), [("in", "in/a.csv"), ("in", "in/bad"), ("in", "names/bad"), ("in", "mine"), ("[bi]*", None)]
)
def test_the_users_files_are_left_alone(file, tmp_path, source, path):
    for name, text in {"in/a.csv": TEXT, "names/a.csv": "id,name\na,Ann\n", "mine": '{"place": "Oslo"}\n'}.items():
        file(text, name)
    before = {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")}
    with pytest.raises(tide.InputError, match=r"bad_rows=.*(where it reads|that Tide wrote)"):
        tide.read(source, attributes="names", skip_bad_rows=True, bad_rows=path)
    assert {path: path.is_file() and path.read_text() for path in tmp_path.rglob("*")} == before


def test_runs_that_share_a_file_lose_no_row(tmp_path):
    rows = [BadRow(f"line {number:02}", "is bad", "") for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda row: set_aside([row], tmp_path / "bad", NO_READS), rows))
    assert sorted(places(tmp_path / "bad")) == [row.place for row in rows]


@pytest.mark.parametrize("mode", [("spark.submit.deployMode", "cluster"), ("spark.kubernetes.submitInDriver", "true")])
def test_a_disposable_driver_keeps_no_bad_rows(spark, file, tmp_path, monkeypatch, mode):
    settings = spark.sparkContext.getConf().set(*mode)
    monkeypatch.setattr(spark.sparkContext, "getConf", lambda: settings)
    source = tmp_path / file(TEXT)
    for path in (None, "bad.jsonl"):
        with pytest.raises(tide.InputError, match="cluster deploy mode"):
            tide.read(source, spark=spark, skip_bad_rows=True, bad_rows=path)
    tide.read(source, spark=spark, skip_bad_rows=True, bad_rows=f"file:{tmp_path}/bad.jsonl")
    assert len(places("bad.jsonl")) == 1
