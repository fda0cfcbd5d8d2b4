"""Inputs that could be misread: each is read rightly, or a question names the option that settles it."""

import json
from datetime import UTC, datetime

import networkx as nx
import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.events.reads import T, read_rows, rows_of
from tide import InputError
from tide.events.reading import read_table
from tide.events.table import Op
from tide.state.records import layout_record


def day(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def pairs(source, **options):
    return [row[:2] for row in read_rows(source, **options)]


@pytest.mark.parametrize(
    ("header", "times", "pattern", "first"),
    [
        ("date", [1987, 1990], "%Y", (1987, 1, 1)),
        ("time", [1987, 2020], "%Y", (1987, 1, 1)),
        ("t", [201911, 202001], "%Y%m", (2019, 11, 1)),
        ("ts", [230228, 231130], "%y%m%d", (2023, 2, 28)),
        ("time", [2024013109, 2024020123], "%Y%m%d%H", (2024, 1, 31, 9)),
        ("time", [240131093000], "%y%m%d%H%M%S", (2024, 1, 31, 9, 30)),
        ("sentDate", [31012024], "%d%m%Y", (2024, 1, 31)),
    ],
)
def test_dates_written_as_numbers_are_not_seconds(file, header, times, pattern, first):
    frame = pd.DataFrame({"from": "a", "to": "b", header: times})
    for source in (frame, file(frame.to_csv(index=False))):
        with pytest.raises(InputError, match=f"time_format=.*'{pattern}'"):
            read_rows(source, time=header)
        assert read_rows(source, time=header, time_format=pattern)[0][2] == day(*first)
        assert [row[2] for row in read_rows(source, calendar=False, time=header)] == times


def test_small_numbers_are_seconds_only_under_a_name_that_allows_it():
    for name in ("day", "week_no", "date"):
        with pytest.raises(InputError, match="time_unit="):
            read_rows({"u": [1], "v": [2], name: [3]}, time=name)
        assert read_rows({"u": [1], "v": [2], name: [3]}, time=name, time_unit="d")[0][2] == 3 * 86_400
    for name, time in (("time", 3), ("updated", 3), ("date", T), ("date", -6 * 10**8)):
        assert read_rows({"u": [1], "v": [2], name: [time]}, time=name)[0][2] == time


@pytest.mark.parametrize("form", [None, "%d/%m/%y"])
def test_a_year_of_two_digits_is_not_put_in_the_future(form):
    source = {"u": [1, 1], "v": [2, 2], "date": ["24/12/67", "13/01/03"]}
    with pytest.raises(InputError, match=r"row 1 .*first_year="):
        read_rows(source, time_format=form)
    times = [row[2] for row in read_rows(source, time_format=form, first_year=1950)]
    assert times == [day(1967, 12, 24), day(2003, 1, 13)]
    assert read_rows(source, time_format=form, first_year=1900)[1][2] == day(1903, 1, 13)
    assert read_rows({"u": [1], "v": [2], "date": ["24/12/2067"]})[0][2] == day(2067, 12, 24)


@pytest.mark.parametrize("month", ["2021-03", "2021/3", "03/2021", "Mar 2021", "March 2021"])
def test_months(file, month):
    assert read_rows(file(f"from,to,date\na,b,{month}\n")) == [("a", "b", day(2021, 3, 1))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ann,2024-01-31,bob\nbob,2024-02-01,ann\n", "does not tell who sent"),
        (f"ann {T} bob\n", "give src="),
        (f"{T} Cx1 10.0.0.1 10.0.0.2\n{T} Cx2 10.0.0.1 10.0.0.3\n", "each row of column 2"),
        (f"m1,ann,bob,{T}\nm2,bob,ann,{T}\n", "each row of column 1"),
        (f"907,1,2,{T}\n512,2,3,{T}\n777,3,1,{T}\n", "vertices in column 3"),
        ("".join(f"{9000 + 7 * i},{i % 4},{T}\n" for i in range(30)), "each row of column 1"),
        (f"ann,likes,bob,{T}\nbob,likes,ann,{T}\nann,hates,bob,{T}\n", "vertices in column 3"),
        (f"id,to,time\n1,2,{T}\n2,1,{T}\n", "give src="),
    ],
)
def test_ends_that_the_data_do_not_show_are_asked_for(file, text, message):
    with pytest.raises(InputError, match=message):
        read_table(file(text))


def test_conventions_hold_for_stars_and_chains(file):
    assert len(read_rows(file("".join(f"{i} 0 {T}\n" for i in range(1, 40))))) == 39
    assert len(read_rows(file("".join(f"n{i} n{i + 1} {T} RT\n" for i in range(40))))) == 40
    assert pairs(file(f"ann {T} bob\n"), src=3) == [("bob", "ann")]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (f"#path\tx\n#fields\tts\tuid\tid.orig_h\tid.resp_h\n#types\tt\ts\ta\ta\n{T}\tC\ta\tb\n#close\t1\n", {}, "a b"),
        ("#Version: 1\n#Fields: date time c-ip s-ip\n2024-01-31 09:30:00 a b\n", {"src": "c-ip", "dst": 4}, "a b"),
        (f"time,Bank,Account,Bank,Account\n{T},1,a,2,b\n", {"src": 3, "dst": 5}, "a b"),
        (f",u,i,ts,label,idx\n0,1,7,{T},0,1\n", {}, "1 7"),
        (f"user_id,item_id,timestamp,features\n0,0,{T},1,2,3,4\n", {"bipartite": True}, "left:0 right:0"),
        (f'[{{"from": "a",\n "to": "b", "t": {T}}}]', {}, "a b"),
    ],
)
def test_headers_of_other_tools(file, text, options, expected):
    assert read_rows(file(text), **options) == [(*expected.split(), T)]


def test_rows_that_are_longer_than_a_plain_header_are_still_refused(file):
    with pytest.raises(InputError, match="4 fields in place of 3"):
        read_table(file(f"src dst time\n1 7 8 {T}\n2 8 7 {T}\n"))


def test_plus_and_minus(file):
    assert [row[3] for row in read_rows(file("5 6 + 0\n5 6 - 2\n"))] == [Op.ADD, Op.DELETE]


@pytest.mark.parametrize(
    ("cell", "marks", "ids"),
    [
        ("bob; cy;", ";", ["bob", "cy"]),
        ("Lee, Ann; Wu, Bo", ";", ["Lee, Ann", "Wu, Bo"]),
        ("ann|cy", "|", ["ann", "cy"]),
        ("cy,ann", ",", ["cy", "ann"]),
        ("b@x.org, c@x.org; d@x.org", ";", ["b@x.org", "c@x.org", "d@x.org"]),
        ('"Lee, Ann" <a@x.org>, Wu, Bo <b@x.org>', ",", ['"Lee, Ann" <a@x.org>', "Wu, Bo <b@x.org>"]),
    ],
)
def test_cells_with_several_ids(file, cell, marks, ids):
    frame = pd.DataFrame({"from": "ann", "to": [cell, "zed"], "time": T})
    for source in (frame, file(frame.to_csv(index=False))):
        with pytest.raises(InputError, match="split='none'"):
            read_table(source)
        assert pairs(source, split=marks) == [("ann", id) for id in [*ids, "zed"]]
        assert pairs(source, split="none") == [("ann", cell), ("ann", "zed")]


def test_names_are_no_lists():
    names = ["Lee, Ann", "Lee, Bo", "Paris, Texas", "Paris", "auth0|17", "AT&amp;T", "Lee, Ann <a@x.org>"]
    assert pairs({"src": names, "dst": names[::-1], "time": [T] * 7}) == list(zip(names, names[::-1], strict=True))
    assert pairs(nx.DiGraph([("a;b", "a", {"time": T})])) == [("a;b", "a")]


def test_a_list_far_down_is_noticed_and_a_state_keeps_the_split(file, small_chunks):
    name = file("from,to,time\n" + f"a,b,{T}\n" * 200 + f"a,b;c,{T}\n")
    with pytest.raises(InputError, match=r"line 202 .*split="):
        read_table(name)
    stored = layout_record(read_table(name, split=";").layout)
    assert len(read_rows(name, layout=stored)) == 202
    for options in ({"split": "none"}, {"bipartite": True}):
        with pytest.raises(InputError, match="first run"):
            read_table(name, layout=stored, **options)


def test_gephis_type_column(file, small_chunks):
    text = "Source,Target,Type,time\n" + f"a,b,Undirected,{T}\n" * 100
    assert not read_table(file(text)).traits.directed
    assert read_table(file(text.replace("Undirected", "Directed"))).traits.directed
    mixed = file(text + f"a,c,Directed,{T}\n")
    with pytest.raises(InputError, match=r"both directed and undirected.*undirected=True"):
        read_table(mixed)
    assert not read_table(mixed, undirected=True).traits.directed
    assert read_table(mixed, where="Type=Directed").traits.directed


def test_gephis_time_sets(file):
    def times(*cells, **options):
        text = "Source,Target,timeset\n" + "".join(f'a,b,"{cell}"\n' for cell in cells)
        return [row[2] for row in read_rows(file(text), calendar=False, **options)]

    assert times("<[1.0, 4.0]>", "<[2.0]>") == [1, 4, 2]
    assert times("<[1.0, 4.0]; [6.0, 9.0]>", "<[2.0, Infinity]>", time_set="intervals") == [1, 6, 2]
    assert times("<[1.0, 1.0]; [6.0, Infinity]>") == [1, 6]
    with pytest.raises(InputError, match="has edges with end times"):
        times("<[1.0, 4.0]; [6.0, 9.0]>")
    with pytest.raises(InputError, match="time_set='timestamps'"):
        times("<[1, 4]>")
    assert (times("<[1, 4]>", time_set="timestamps"), times("<[1, 4]>", time_set="intervals")) == ([1, 4], [1])


def test_time_and_index_pairs_are_one_time_each():
    history = [(T * 1000, 0), (T * 1000 + 5000, 1)]
    expected = [("a", "b", T), ("a", "b", T + 5)]
    graph = nx.MultiDiGraph([("a", "b", {"update_history": history})])
    assert read_rows(graph) == read_rows(nx.to_pandas_edgelist(graph)) == expected
    assert read_rows(nx.MultiDiGraph([("a", "b", {"update_history": pair}) for pair in history])) == expected
    with pytest.raises(InputError, match="lists of lists"):
        read_table({"u": [1], "v": [2], "t": [[list(pair) for pair in history]]})


@pytest.mark.parametrize("order", [1, -1])
def test_floats_in_one_file_are_the_integers_of_another(file, order):
    names = [file(f"src,dst,time\nann,7,{T}\n", "a.csv"), file(f"src,dst,time\n8,7.0,{T}\n9,,{T}\n", "b.csv")]
    assert sorted(pairs(names[::order])) == [("8", "7"), ("ann", "7")]
    assert pairs(file(f"src,dst,time\n1.5,2.0,{T}\n")) == [("1.5", "2.0")]


def test_what_looks_meant_is_pointed_out(file, caplog):
    name = file(f"user,item,time,Amount\n1,1,{T},5\n2,NA,{T},6\n")
    read_table(name, src="user", dst="item")
    assert all(hint in caplog.text for hint in ("--weight Amount", "--bipartite", "--where 'dst!=NA'"))
    caplog.clear()
    table = read_table(name, bipartite=True, weight="amount", where="dst!=NA")
    assert rows_of(table) == [("left:1", "right:1", T, 5)] and "--" not in caplog.text


def test_the_items_of_an_array_are_rows(file, caplog):
    records = [{"u": 1, "v": 2, "t": T}, {"u": 1, "t": T}, {"u": 1, "t": T}]
    read_table(file(json.dumps(records, indent=1)))
    assert "Skipped 2 of 3 rows" in caplog.text
    with pytest.raises(InputError, match="item 4 has the time 'x'"):
        read_table(file(json.dumps([*records, {"u": 1, "v": 2, "t": "x"}])))


def test_a_known_export_is_recognised_and_read_by_name(file):
    name = file(json.dumps({"created_at": T, "account": {"acct": "ann"}, "mentions": [{"acct": "bob"}]}))
    assert "--format mastodon" in tide_command("inspect", name).err
    assert pairs(name, format="mastodon") == [("ann", "bob")]
    for option in ("--format", "--config"):
        assert json.loads(tide_command("inspect", name, option, "mastodon", "--json").out)["events"] == 1


def test_python_names_keywords_and_the_command_line_flags(file):
    name = file("u,v,date\n1,2,03/04/2024\n")
    with pytest.raises(InputError, match="give time_format='day-first'") as refusal:
        tide.read(name)
    assert "--" not in str(refusal.value)
    assert "give --time-format day-first" in tide_command("inspect", name).err
    with pytest.raises(InputError, match="no column '--src'"):
        tide.read(name, src="--src")
