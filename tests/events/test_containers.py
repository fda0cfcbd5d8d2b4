"""Zip archives, workbooks, GEXF and GraphML."""

import gzip
import io
from contextlib import nullcontext
from datetime import datetime

import networkx as nx
import openpyxl
import pandas as pd
import pytest

import tide
from tests.events.forms import zipped
from tests.events.reads import T, read_rows
from tide import InputError
from tide.events.reading import read_table

CSV = f"from,to,time\nann,bob,{T}\n"
ROW = ("ann", "bob", T)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    "content",
    [CSV, gzip.compress(CSV.encode()), pd.read_csv(io.StringIO(CSV)).to_parquet(), workbook(a=[ROW])],
    ids=["csv", "gzip", "parquet", "xlsx"],
)
def test_a_zip_archive_may_hold_any_format(file, content):
    assert read_rows(file(zipped({"d/e": content, "d/README.md": "Hello", "__MACOSX/d/._e": "\0"}))) == [ROW]


def test_archives_of_several_files(file):
    assert len(read_rows(file(zipped({"1.csv": CSV, "2.csv": CSV.replace("bob", "cy")})))) == 2
    for members in ({"1.csv": CSV, "copy.csv": CSV}, {"1.csv": CSV, "1.tsv": CSV.replace(",", "\t")}):
        with pytest.raises(InputError, match="unpack it"):
            read_table(file(zipped(members)))
    with pytest.raises(InputError, match=r"a\.zip/2\.csv, line 3"):
        read_table(file(zipped({"1.csv": CSV, "2.csv": CSV + "a,b\n"}), "a.zip"))
    with pytest.raises(InputError, match="cut off or damaged"):
        read_table(file(zipped({"1.csv": CSV})[:-9]))


def test_the_files_that_describe_a_konect_network_are_passed_over(file):
    for name, text in {"out.x": f"% asym\nann bob 1 {T}\n", "README.x": "A b c", "meta.x": "name: X"}.items():
        file(text, f"net/{name}")
    assert read_rows("net") == [ROW]


def test_workbooks(file):
    rows = [
        ["Calls"],
        [],
        ["From", "To", "Date"],
        [7, "007", datetime(2024, 1, 31, 9, 30)],
        [8, 7, datetime(2024, 2, 1)],
    ]
    expected = [("7", "007", T), ("8", "7", T + 52_200)]
    assert read_rows(file(workbook(calls=rows))) == expected
    name = file(workbook(people=[["id", "age"], [7, 30]], calls=rows))
    with pytest.raises(InputError, match=r"'people', 'calls'.*sheet="):
        read_table(name)
    assert read_rows(name, sheet="calls") == expected
    with pytest.raises(InputError, match="line 6 has the src"):
        read_table(file(workbook(calls=[*rows, [1.234567890123456e18, 1, datetime(2024, 2, 1)]])))


@pytest.mark.parametrize("write", [nx.write_gexf, nx.write_graphml])
@pytest.mark.parametrize("kind", [nx.MultiDiGraph, nx.MultiGraph])
def test_what_networkx_writes(file, write, kind):
    graph = kind([(1, 2, {"time": T + i, "weight": 0.5, "kind": "RT"}) for i in range(2)])
    graph.nodes[2]["city"] = "Rome"
    write(graph, name := file(""))
    events = tide.read(name, attributes=name)
    assert (events.traits.directed, events.traits.integer_ids) == (graph.is_directed(), True)
    assert read_rows(name, weight="weight") == [("1", "2", T + i, 0.5, "RT") for i in range(2)]
    assert events.graph(tide.Snapshot()).to_networkx().nodes[2]["city"] == "Rome"


def test_the_forms_of_time_in_gexf(file):
    edges = [
        '<edge source="a" target="b" start="1" end="9"/>',
        '<edge source="a" target="b" timestamp="2"/>',
        '<edge source="a" target="b"><spells><spell start="3" end="9"/><spell timestamp="4"/></spells></edge>',
        '<edge source="a" target="b" timestamps="&lt;[5, 6]&gt;"/>',
        '<edge source="a" target="b" intervals="&lt;[7, 9]; [8, 9]&gt;"/>',
    ]
    text = f'<gexf xmlns="http://gexf.net/1.3"><graph><edges>{"".join(edges)}</edges></graph></gexf>'
    assert [row[2] for row in read_rows(file(text), calendar=False, time_set="intervals")] == list(range(1, 9))
    for edge, has_end in zip(edges, [True, False, True, False, True], strict=True):
        with pytest.raises(InputError, match=r"end times.*time_set='intervals'") if has_end else nullcontext():
            read_table(file(f"<gexf><graph><edges>{edge}</edges></graph></gexf>"))
    for broken, message in ((text[:60], "not valid XML"), ("<?xml version='1.0'?><rss/>", "neither GEXF")):
        with pytest.raises(InputError, match=message):
            read_table(file(broken))
