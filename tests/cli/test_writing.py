"""Tide never writes where it reads or over someone else's file, and writes whole or not at all."""

import gzip
import os
from itertools import product
from pathlib import Path

import pytest

import tide
from tests.commands import tide_command
from tide.events.files import list_files
from tide.files.writing import NO_READS, Content, Reads, is_report

EVENTS = "src,dst,time,kind\nann,bob,2026-01-01 00:10:00Z,reply\nbob,cy,2026-01-01 01:10:00Z,reply\n"
ANYTHING = Content("anything", lambda _: True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/a.csv").write_text(EVENTS)


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def succeeds(*arguments):
    finished = tide_command(*arguments)
    if finished.status:
        raise tide.InputError(finished.err)


def scores():
    return tide.degree(tide.read("in").graph(every="1h"))


WRITERS = {
    "export": lambda path: succeeds("export", "in", "--every", "1h", "--out", path),
    "generate": lambda path: succeeds("generate", path, "--per-batch", 2000, "--batches", 2),
    "to_csv": lambda path: scores().to_csv(path),
    "write_report": lambda path: tide.write_report(path, scores()),
}


@pytest.mark.parametrize("name", ["x.csv", "x.csv.gz", "x.parquet"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_writer_replaces_its_own_file_and_no_other(writer, name):
    WRITERS[writer](name)
    WRITERS[writer](name)
    for other in WRITERS.keys() - {writer}:
        before = everything()
        with pytest.raises(tide.InputError, match="that Tide wrote"):
            WRITERS[other](name)
        assert everything() == before
    Path(name).write_bytes(theirs := gzip.compress(EVENTS.encode()) if name.endswith("gz") else EVENTS.encode())
    with pytest.raises(tide.InputError, match="that Tide wrote"):
        WRITERS[writer](name)
    assert Path(name).read_bytes() == theirs


def test_a_path_is_refused_just_if_the_reader_would_pick_it_up(tmp_path):
    for name in ("in/deep", "far", "out"):
        Path(name).mkdir()
    for link, to in {"alias": "in", "in/link": "../far", "in/deep/up": "..", "down": "in/deep"}.items():
        os.symlink(to, link)
    inputs = ["in", "alias/", ".", "in/a.csv", "in/*.csv", "*/*.csv", "i?", "in/*/*", f"file://{tmp_path}/in"]
    inputs += ["down/..", "fa*/**/*.csv", "[f]ar/**"]
    folders = [".", "in", "alias", "in/deep", "in/new", "in/_mine", "far", "far/a/b", "out", "down/..", "out/../in"]
    Path("far/b.csv").touch()
    for source, place, name in product(inputs, folders, ["x.csv", "x.html", ".x.csv"]):
        try:
            Reads.of(source).file(path := Path(place, name), "--csv", ANYTHING)
            refused = False
        except tide.InputError:
            refused = True
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        assert refused == any(path.samefile(file.path) for file in list_files([source])), (source, path)
        path.unlink()


def test_a_folder_is_refused_by_what_it_will_hold():
    holds = ["run.json", "degree/1.parquet"]
    for source, out in [("in", "in/out"), ("in", "in"), ("**/*.parquet", "out"), ("*.json", "."), ("o/degree", "o")]:
        with pytest.raises(tide.InputError, match="inside the input"):
            Reads.of(source).folder(out, "--out", holds)
    for source, out in [("in", "."), ("in", "in/_out"), ("in/*.csv", "in/out"), ("**/*.csv", "out"), ("in", "in2")]:
        Reads.of(source).folder(out, "--out", holds)


def test_export_keeps_off_its_input_and_attributes():
    WRITERS["export"]("g.parquet")
    before = everything()
    for arguments in (["in", "--out", "in/g.parquet"], ["in", "--attributes", "g.parquet", "--out", "./g.parquet"]):
        finished = tide_command("export", "--every", "1h", *arguments)
        assert finished.status == 2 and "never writes where it reads" in finished.err
    assert everything() == before


def test_a_failed_write_changes_nothing():
    before = everything()
    with pytest.raises(KeyboardInterrupt), NO_READS.file("in/a.csv", "--csv", ANYTHING).writing() as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert everything() == before


def test_links_modes_and_pipes_outlive_a_write():
    Path("real.csv").touch(0o600)
    os.symlink("real.csv", "link.csv")
    scores().to_csv("link.csv")
    assert Path("link.csv").is_symlink() and Path("real.csv").stat().st_mode & 0o777 == 0o600
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        scores().to_csv("pipe")
        assert pipe.read() == Path("real.csv").read_bytes()


def test_a_report_is_known_with_or_without_its_generator():
    WRITERS["write_report"]("report.html")
    page = Path("report.html").read_bytes()
    released = page.replace(b'<meta name="generator" content="Tide">\n', b"")
    assert page != released and is_report(page) and is_report(released)
    assert not is_report(b"<!DOCTYPE html>\n<title>Who matters, by me</title><p>From the Tide report</p>")
