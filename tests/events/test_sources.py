import gzip
import io
import json
import os
import threading
from datetime import UTC, datetime
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import tide
from tests.events.forms import FILES, TABLES, expected_rows, stream
from tests.events.reads import T, read_rows, rows_of
from tests.streams import edge_rows
from tide import InputError
from tide.engines import LocalEngine
from tide.events.attributes import read_attributes
from tide.events.reading import read_table
from tide.events.records import Records


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("form", [*FILES, *TABLES])
def test_every_form_gives_the_same_events(file, small_chunks, form, seed):
    frame = stream(seed)
    table = read_table(file(FILES[form](frame), "events") if form in FILES else TABLES[form](frame), weight="weight")
    assert sorted(rows_of(table)) == expected_rows(frame)
    assert table.traits.integer_ids == (seed % 2 == 0)


def test_the_form_does_not_change_the_samples(file):
    frame = stream(2)
    graphs = (tide.read(source).graph(every="1h") for source in (frame, file(FILES["iso"](frame.sample(frac=1)))))
    assert edge_rows(next(graphs)) == edge_rows(next(graphs))


@pytest.mark.parametrize("form", FILES)
def test_files_that_are_cut_off_or_damaged_give_a_message(file, form):
    frame, rng = stream(1)[["src", "dst", "weight", "time"]], np.random.default_rng(0)
    content = FILES[form](frame)
    for end in [len(content) - 3, *rng.integers(40, len(content) - 3, 12)]:
        # Nothing shows that a text was cut where a line ends.
        if b"\n" not in content[end - 1 : end + 2] or form not in ("csv", "european", "iso", "jsonl"):
            with pytest.raises(InputError):
                read_table(file(content[:end]))
    for _ in range(12):
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(0, len(content), 3)] = rng.integers(0, 256, 3)
        try:
            assert read_table(file(damaged.tobytes())).counts.rows >= 197
        except InputError:
            continue


def test_random_bytes_give_a_message(file):
    rng = np.random.default_rng(0)
    for start in [b"", b"\n", b"a,b,c\n", b"{", b'{"a":1}\n', b"PAR1", b"ORC", b"\x1f\x8b", b"PK\x03\x04"] * 8:
        with pytest.raises(InputError):
            read_table(file(start + rng.bytes(int(rng.integers(20, 3000)))))


@pytest.mark.parametrize("text", ["", "\n\n", "# nothing\n", "src,dst,time\n", "src,dst,time", "[]", "\ufeff"])
def test_nothing_to_read_is_no_events(file, text):
    table = read_table(file(text))
    assert (rows_of(table), table.layout) == ([], None)
    assert read_rows([file(text), file(f"src,dst,time\n1,2,{T}\n", "more.csv")]) == [("1", "2", T)]


def test_limits(file, monkeypatch):
    monkeypatch.setattr("tide.events.formats.lines.LONGEST", 1 << 20)
    with pytest.raises(InputError, match=r"line 2 starts a row.*limit"):
        read_table(file(gzip.compress(b"src,dst,time\n" + b"a" * 9_000_000)))
    with pytest.raises(InputError, match="line 2 is nested more than 32 deep"):
        read_table(file('{"src":1,"dst":2,"time":3}\n{"src":1,"time":3,"dst":' + "[" * 50_000 + "]" * 50_000 + "}"))
    with pytest.raises(InputError, match="row 1 would give more than 10,000,000 events"):
        read_table({"src": [list(range(4000))], "dst": [list(range(4000))], "time": [1]})
    with pytest.raises(InputError, match="more than 10,000 columns"):
        read_table(file("1," * 100_000 + "\n"))


def test_folders_and_globs(file):
    for index, name in enumerate(["in/dt=2024-01-31/kind=RT/a.csv", "in/dt=2024-02-01/kind=R%2FE/[b].csv"]):
        file(f"src,dst\n{index},9\n", name)
    for name in ("_SUCCESS", ".a.csv.crc", "c.csv.tmp", "d.csv._COPYING_", "_temporary/0/a.csv"):
        file("not data", f"in/{name}")
    expected = [("0", "9", T - 34_200, "RT"), ("1", "9", T + 52_200, "R/E")]
    for source in ("in", "in/*", "in/**/*.csv", ["in", "./in/dt=2024-01-31"], f"file://{os.getcwd()}/in"):
        assert read_rows(source) == expected
    assert read_rows("in/dt=2024-02-01/kind=R%2FE/[b].csv", where="dt>2024-01-31") == expected[1:]
    for source, message in (("out", "No file or folder"), ("*.tsv", "No file matches"), ("hdfs:///in", "spark=")):
        with pytest.raises(InputError, match=message):
            read_table(source)


def test_spark_parquet_times_are_instants(file):
    table = pa.table({"src": [1], "dst": [2], "time": [datetime.fromtimestamp(T, UTC)]})
    parquet.write_table(table, file(b""), use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_rows("events.csv", timezone="Asia/Tokyo") == [("1", "2", T)]


def test_standard_input_and_pipes(file, monkeypatch):
    content = gzip.compress(f"1 2 {T}\n".encode())
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(content)))
    assert read_rows("-") == [("1", "2", T)]
    os.mkfifo("pipe")
    threading.Thread(target=file, args=(content, "pipe"), daemon=True).start()
    assert read_rows("pipe") == [("1", "2", T)]


def test_ids_in_tables():
    def ids(column):
        table = read_table({"src": column, "dst": column, "time": [1] * len(column)})
        return [row[0] for row in rows_of(table)], table.traits.integer_ids

    assert ids(["7", " 7", "", None]) == (["7", " 7"], False)
    assert ids(pd.Series([7, None])) == (["7"], True)
    assert ids([7, "x", 10**25, float("nan")]) == (["7", "x", str(10**25)], False)
    assert ids(np.array([2**64 - 1], np.uint64)) == ([str(2**64 - 1)], False)
    assert ids([b"ann", b"\xff\x00"]) == (["ann", "0xff00"], False)
    for column in (pd.Series([2**60 + 1, None]), np.array([2**24 + 1], np.float32), [0.5]):
        with pytest.raises(InputError, match=r"row 1 has the src .* a float"):
            ids(column)


def test_changing_the_table_later_changes_no_event():
    columns = {"src": np.array([1]), "dst": np.array([2]), "time": np.array([3]), "weight": np.array([4.0])}
    tables = [read_table(source, weight="weight") for source in (columns, pd.DataFrame(columns, copy=False))]
    for column in columns.values():
        column[0] = 9
    assert [rows_of(table) for table in tables] == [[("1", "2", 3, 4)]] * 2


@pytest.mark.parametrize(
    "source", [5, None, pd.Series([1]), {"src": {1}}, {"src": [1], "dst": []}, [(1, 2, 3), (1, 2)]]
)
def test_what_is_no_table(source):
    with pytest.raises(InputError):
        read_table(source)


def test_an_undirected_graph_gives_undirected_events():
    assert not read_table(nx.Graph([(1, 2, {"time": 3})])).traits.directed


NESTED = [
    {"by": {"id": "a"}, "at": T, "to": [{"ids": ["b", "c"], "w": 2}, {"ids": ["d"], "w": 3}], "tags": ["x", "y"]},
    {"by": {"id": "b"}, "at": T, "to": [], "tags": ["x"]},
    {"by": None, "at": T, "to": [{"ids": ["a"], "w": 1}], "tags": ["x"]},
    {"by": {"id": "c"}, "at": T, "to": [{"ids": ["a"], "w": 4}], "tags": []},
]


@pytest.mark.parametrize("form", ["arrow", "polars", "parquet", "jsonl", "untidy jsonl"])
def test_nested_fields_and_lists(file, form):
    source, text = pa.Table.from_pylist(NESTED), "".join(json.dumps(record) + "\n" for record in NESTED)
    if form == "parquet":
        parquet.write_table(source, source := file(b""))
    elif form != "arrow":
        source = pl.from_arrow(source) if form == "polars" else file(text if form == "jsonl" else "\n" + text)
    options = {"src": "by.id", "dst": "to.ids", "time": "at", "weight": "to.w"}
    expected = [("a", "b", T, 2), ("a", "c", T, 2), ("a", "d", T, 3), ("c", "a", T, 4)]
    assert read_rows(source, **options) == expected
    assert read_rows(source, **options, where="to.w>2") == expected[2:]
    assert read_rows(source, **options, where="tags=x,y") == expected[:3]
    assert read_rows(source, **options, where="tags!=x") == expected[3:]
    with pytest.raises(InputError, match=r"no column 'to\.id'.*'to\.ids'"):
        read_table(source, **options | {"dst": "to.id"})
    with pytest.raises(InputError, match="has fields of its own"):
        read_table(source, **options | {"src": "by"})


def test_json_keeps_ids_whole_whatever_their_types(file):
    records = [{"src": 1, "dst": 10**25, "time": T}, {"src": "007", "dst": [2, "x"], "time": str(T)}]
    text = "\n".join(map(json.dumps, records))
    assert read_rows(file(text)) == [("1", str(10**25), T), ("007", "2", T), ("007", "x", T)]


def test_a_json_field_may_first_appear_late(file, small_chunks):
    text = f'{{"src":1,"time":{T}}}\n' * 200 + f'{{"src":1,"time":{T},"to":[{{"id":2}}]}}\n'
    assert read_rows(file(text), dst="to.id") == [("1", "2", T)]


@pytest.mark.parametrize("form", ['{{"u": "{}",\n "v": "{}"}}\n', "{};{};x"])
def test_messages(file, form):
    def records(*values):
        table = pa.table({"value": pa.array(values, pa.binary()), "place": [f"offset {i}" for i in range(len(values))]})
        return Records(LocalEngine().distribute([table.append_column("at", [range(T, T + len(values))])]))

    good, options = form.format("a", "b").encode(), {"src": 1, "dst": 2, "time": "at"}
    first = read_table(records(None, good, b"", good), **options)
    assert [row[:3] for row in rows_of(first)] == [("a", "b", T + 1), ("a", "b", T + 3)]
    later = records(b'"\xff', b'"{', good)
    with pytest.raises(InputError, match="offset 0 "):
        read_table(later, layout=first.layout)
    table = read_table(later, layout=first.layout, skip_bad_rows=True)
    assert ([row[:3] for row in rows_of(table)], table.counts.bad) == ([("a", "b", T + 2)], 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name;ID;zip;age\nAnn Lee; 007 ;01234;30\n", {"name": "Ann Lee", "ID": "007", "zip": "01234", "age": 30}),
        ("People\n\nvertex,name\nann,Ann van der Lee\n", {"vertex": "ann", "name": "Ann van der Lee"}),
        ("7\tAnn Lee\n", {"1": "7", "2": "Ann Lee"}),
        ('{"id": 7, "bio": {"city": "Rome"}, "pets": ["a", "b"]}\n', {"id": "7", "bio.city": "Rome"}),
    ],
)
def test_attributes(file, text, expected):
    assert read_attributes(file(text)).to_pylist() == [expected]
