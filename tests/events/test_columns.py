import logging

import pandas as pd
import pytest

from tests.events.reads import T, read_rows, rows_of
from tide import InputError
from tide.events.reading import read_table
from tide.events.table import Op


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 2 5\n1 3 9\n2 3 7\n", ("1", "2", 5)),
        (f"1 2 {T} RT\n", ("1", "2", T, "RT")),
        (f"1 2 {T} 0.5\n", ("1", "2", T)),
        (f"1,2,-4,{T}.5\n", ("1", "2", T + 0.5)),
        ("% asym positive\n1 2 3 4\n", ("1", "2", 4)),
        (f"{T} 1 2\n{T} 2 3\n", ("1", "2", T)),
        ("20 7 8\n40 8 9\n40 9 7\n80 7 8\n", ("7", "8", 20)),
        ("100 200 5\n200 300 3\n300 100 4\n", ("100", "200", 5)),
        (f"0,1,2\n1,2,{T}\n", ("1", "2", T)),
        ("5 ann bob\n", ("ann", "bob", 5)),
        (f"{T + 5} {T + 6} {T}\n{T + 1} {T + 5} {T + 1}\n", (str(T + 5), str(T + 6), T)),
        ("1 2 2024-01-31 09:30:00\n", ("1", "2", T)),
        ("1/31/2024 10:30 AM +0100 ann bob\n", ("ann", "bob", T)),
        ("src dst time\n1 2 2024-01-31 09:30:00\n", ("1", "2", T)),
        ("Time,Date,From,To\n09:30,2024-01-31,1,2\n", ("1", "2", T)),
        (f"dt,ts,source_id,target_id,weight\n2024-01-31,{T},1,2,9\n", ("1", "2", T)),
        ("0,1,2\n1,2,2024-01-31T09:30\n", ("1", "2", T)),
        (f"src,dst,time,op\n1,2,{T},vodafone\n", ("1", "2", T)),
        (f"% bip unweighted\n1 1 1 {T}\n", ("left:1", "right:1", T)),
    ],
)
def test_columns_are_found(file, text, expected):
    assert read_rows(file(text))[0] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2\n2 3\n", "three columns"),
        ("1 2 0.5\n2 3 0.25\n", "may have weights in column 3"),
        ("% asym positive\n1 2 3\n", "KONECT"),
        ("1 2 3 4\n2 3 5 1\n", "time in column 3 or 4"),
        (f"1 2 {T} {T + 5}\n", "time in column 3 or 4"),
        ("1,2,\n2,3,\n", "no column of times"),
        ("1,2,soon\n2,3,later\n", "time="),
        ("".join(f"{i} {100 + i % 3} {100 + i % 4} {T}\n" for i in range(9)), "row numbers"),
        ("".join(f"{i} {100 + i % 3} {100 + i % 4}\n" for i in range(9)), "time in column 1 or 3"),
        (f"user,item,time\n1,2,{T}\n", "give src= and dst=.*'user', 'item'"),
        (f"source,from_user,to,time\na,b,c,{T}\n", "'source' or 'from_user': give src="),
        (f"u,v,created_at,timestamp\n1,2,{T},{T}\n", "give time="),
        ("u,v,date,time\n1,2,20240131,93000\n", "give time="),
        ("u,v,t,op\n1,2,3,insert\n1,2,4,remove\n", "has the op 'insert'"),
        ("%%MatrixMarket matrix\n2 2 1\n1 2 5\n", "without times"),
        ("u,v,weight\n1,2,3\n", "give time="),
        (f"src,dst,dst,time\n1,2,3,{T}\n", "dst"),
    ],
)
def test_what_is_unclear_is_asked(file, text, message):
    with pytest.raises(InputError, match=message):
        read_table(file(text))


def test_columns_by_name_or_position(file, caplog):
    name = file(f"When,Who,Whom,Stars\n{T},ann,bob,4\n")
    with caplog.at_level(logging.INFO, "tide"):
        assert read_rows(name, src="whom", dst=2, weight="4") == [("bob", "ann", T, 4)]
    assert caplog.messages == [
        "Read 1 event from events.csv: src = 'Whom', dst = 'Who', time = 'When' (seconds since 1970), weight = 'Stars'."
    ]
    with pytest.raises(InputError, match=r"no column 'Star'\. Its columns are 'When', 'Who', 'Whom', 'Stars'"):
        read_table(name, src=2, dst=3, weight="Star")
    with pytest.raises(InputError, match="both the column 'Who'"):
        read_table(name, src=2, dst="who")


def test_konect_headers_say_what_the_graph_is(file):
    table = read_table(file(f"% sym dynamic\n1 2 +1 {T}\n1 2 -1 {T + 1}\n"))
    assert rows_of(table) == [("1", "2", T, Op.ADD), ("1", "2", T + 1, Op.DELETE)]
    assert not table.traits.directed
    assert read_rows(file(f"% asym signed\n1 2 -1 {T}\n")) == [("1", "2", T)]


def test_ops(file):
    text = "src,dst,time,w,op\na,b,1,2,add\na,b,2,,Delete\nc,,3,,add_vertex\nc,x,4,,delete_vertex\na,,5,1,delete\n"
    expected = [("a", "b", 1, 2, 0), ("a", "b", 2, 1, 1), ("c", None, 3, 1, 2), ("c", None, 4, 1, 3)]
    assert read_rows(file(text), weight="w") == expected
    assert read_rows(file(text), weight="w", where="w>5") == expected[1:]
    with pytest.raises(InputError, match="line 7 has the op 'remove'"):
        read_table(file(text + "a,b,6,,remove\n"))


def test_a_column_named_kind_or_op_can_be_ignored():
    assert read_rows({"u": [1], "v": [2], "t": [3], "kind": ["a"], "op": ["remove"]}, kind="", op="") == [("1", "2", 3)]


def test_a_later_file_may_bring_ops_and_kinds(file):
    names = [file("src,dst,time\na,b,1\n", "1.csv"), file("op;time;Kind;DST;SRC\ndelete;2;RT;b;a\n", "2.csv")]
    assert read_rows(names) == [("a", "b", 1, "", Op.ADD), ("a", "b", 2, "RT", Op.DELETE)]


@pytest.mark.parametrize("weight", [float("nan"), float("inf"), None])
def test_a_weight_that_is_not_finite_is_named(weight):
    with pytest.raises(InputError, match="row 2 has the weight"):
        read_table({"src": [1, 2], "dst": [2, 3], "time": [0, 0], "w": [1.0, weight]}, weight="w")


def test_the_first_negative_weight_is_noted(file):
    table = read_table(file(f"# top\n1,,-1,{T}\n1,2,3,{T}\n1,2,-2,{T}\n1,2,-9,{T}\n"), weight=3)
    assert table.traits.negative == "events.csv, line 4 has the weight -2"


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("rating<0", [1]),
        ("rating >= 2", [0, 2]),
        ("rating=2", [2]),
        ("rating!=2", [0, 1, 3]),
        ("rating=", [3]),
        ("kind=RT,MT", [0, 1, 3]),
        ("kind != 'RT'", [1, 2]),
        (["kind=RT", "4>5"], [0]),
        ("src=7", [1]),
        ("src=007", [0]),
        ("time>=2024-01-31T09:32", [2, 3]),
        (f"time<{T + 60}", [0]),
    ],
)
def test_where(file, where, kept):
    columns = {"from": ["007", "7", "a", "b"], "to": "z", "ts": range(T, T + 240, 60), "rating": [10, -1, 2, None]}
    frame = pd.DataFrame(columns).assign(kind=["RT", "MT", "RE", "RT"])
    for source in (frame, file(frame.to_csv(index=False))):
        assert [(row[2] - T) / 60 for row in read_rows(source, where=where)] == kept


@pytest.mark.parametrize("where", ["rating", "rating<", "rating<1,2", "rating<high", "rating=>1", "rating=1 and u=1"])
def test_a_where_that_makes_no_sense(where):
    with pytest.raises(InputError, match="where="):
        read_table({"u": [1], "v": [2], "t": [3], "rating": [4]}, where=where)


def test_self_loops_can_be_left_out():
    table = read_table({"src": [1, 1], "dst": ["1", "2"], "time": [1, 2]}, self_loops=False)
    assert (rows_of(table), table.counts.self_loops) == ([("1", "2", 2)], 1)


@pytest.mark.parametrize(
    "options",
    [{"time_unit": "fortnight"}, {"time_format": "dd/mm"}, {"timezone": "Mars"}, {"encoding": "rot13"}, {"sorce": 1}],
)
def test_bad_options(options):
    ((name, value),) = options.items()
    with pytest.raises(InputError, match=f"{name}|{value}"):
        read_table({"src": [1], "dst": [2], "time": [3]}, **options)
