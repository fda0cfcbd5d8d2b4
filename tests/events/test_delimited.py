import csv
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.events.reads import T, read_rows, rows_of
from tide import InputError
from tide.events.reading import read_table

ROWS = [("ann", "bob", T), ("bob", "cy", T + 60), ("cy", "ann", T + 120)]
NUMBERED = [("1", "2", T), ("2", "3", T + 60), ("3", "1", T + 120)]


def lines(form, rows=ROWS):
    return "".join(form.format(*row) for row in rows)


@pytest.mark.parametrize("rows", [ROWS, NUMBERED])
@pytest.mark.parametrize(
    ("top", "form"),
    [
        ("", "{},{},{}\n"),
        ("src;dst;time\r\n", "{};{};{}\r\n"),
        ("\ufeffSOURCE\tTarget\tTimeStamp\n", "{}\t{}\t{}\n"),
        ("from|to|created_at\r", "{}|{}|{}\r"),
        ("", "  {}   {} \t {} \n"),
        ("", "{} {}\t{}\n"),
        ("", "{}\t\t{}\t\t{}\n"),
        ("", "{} {}\t1\t{}\n"),
        ('"u","v","t"\n', '"{}","{}","{}"\n'),
        ("sender , recipient , date\n", ' {} , "{}" , {}\u00a0\n'),
        ("u v t\n", '"{}"  "{}" {}\n'),
        ("# A graph, with 3 nodes\n# FromNodeId\tToNodeId\tTime\n", "{}\t{}\t{}\n% so\n\n"),
        ("#time,to,from\n", "{2},{1},{0}\n"),
        ("Mentions, January 2024\n\nsrc,dst,time\n", "{},{},{}\n,,\n"),
        ("Exported,2024-02-01,\nsrc,dst,time\n", "{},{},{}\n"),
        ("sep=;\n", "{};{};{}\n"),
        ("src,dst,time\n", "{},{},{},\n"),
        ("src,dst,time,\n", "{},{},{}\n"),
        (",src,dst,time\n", "0,{},{},{}\n"),
        ("person_a,person_b,moment\n", "{},{},{}\n"),
        ("", "src,dst,time\n{},{},{}\n"),
        ("", "\ufeffsrc,dst,time\n{},{},{}\n"),
        ("src,note,dst,time\n", '{},"two\n#lines, ""quoted""",{},{}\n'),
        ("src,note,dst,time\n", '{},a 5" disk,{},{}\n'),
        ("", "{2} {0} {1} 1A 2B\n"),
        ("% asym positive\n% 3 3 3\n", "{} {} 5 {}\n"),
    ],
)
def test_dialects(file, top, form, rows):
    if form == "{} {}\t1\t{}\n" and rows is ROWS:
        top = "% asym positive\n"
    assert read_rows(file(top + lines(form, rows))) == rows


@settings(max_examples=60)
@given(
    notes=st.lists(st.text('ab ,;\t|"#\n', max_size=8), min_size=1, max_size=40),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_reads_what_the_csv_module_writes_wherever_blocks_end(notes, delimiter, quoting):
    rows = [(f"a{note}z", f"b{i}", T + i) for i, note in enumerate(notes)]
    csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting).writerows([("src", "dst", "time"), *rows])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tide.events.formats.opening.HEAD", 64)
        patch.setattr("tide.events.formats.opening.CHUNK", 50)
        assert read_rows(io.StringIO(text.getvalue()), split="none") == rows


def test_ids_are_as_typed(file):
    ids = ["NA", "null", "nan", "007", "7", "1e5", "+7", "-0", "0xAB", "9" * 19, "1" * 25, "[red]", "=1+1", "7.0"]
    for odd in ids:
        table = read_table(file(f"src,dst,time\n1,2,{T}\n{odd},1,{T}\n"))
        assert rows_of(table) == [("1", "2", T), (odd, "1", T)]
        assert table.traits.integer_ids == (odd == "7")


def test_one_late_text_id_makes_all_text(file, small_chunks):
    table = read_table(file(lines("{},{},{}\n", NUMBERED * 100) + f"007,-5,{T}\n"))
    assert not table.traits.integer_ids
    assert rows_of(table) == [*NUMBERED * 100, ("007", "-5", T)]
    assert len({part.schema for part in table.parts.collect()}) == 1


def test_ids_that_pandas_wrote_as_floats_or_lists(file):
    assert read_rows(file(f"src,dst,time\n1,2.0,{T}\n2,,{T}\n2,1.0,{T}\n")) == [("1", "2", T), ("2", "1", T)]
    text = f"src,dst,time\nann,\"['bob', 'cy, jr']\",{T}\nbob,[],{T}\ncy,['ann'],{T}\n"
    assert read_rows(file(text)) == [("ann", "bob", T), ("ann", "cy, jr", T), ("cy", "ann", T)]


def test_ids_that_a_spreadsheet_rounded_are_refused(file):
    with pytest.raises(InputError, match=r"line 2 .*1.23457E\+18"):
        read_table(file(f"src,dst,time\n1.23457E+18,5,{T}\n"))


def test_rows_without_an_end_are_counted(file, caplog):
    table = read_table(file(f"src,dst,time\nann,,{T}\n ,bob,never\nann,bob,{T}\n"))
    assert rows_of(table) == ROWS[:1]
    assert "Skipped 2 of 3 rows" in caplog.text


def test_hashtags_are_ids_and_numbered_comments_are_asked_about(file):
    text = f"#metoo,ann,{T}\n#not a row\n# ann,bob,{T}\nann,#metoo,{T}\n"
    assert read_rows(file(text)) == [("#metoo", "ann", T), ("ann", "#metoo", T)]
    assert read_rows(file(text), comments="#") == [("ann", "#metoo", T)]
    with pytest.raises(InputError, match=r"line 2 could be a row or a comment.*comments="):
        read_table(file(f"1 2 {T}\n#2 3 {T}\n"))
    assert read_rows("events.csv", comments="none") == [("1", "2", T), ("#2", "3", T)]


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        (b"ann,bob", "has 2 fields in place of 3"),
        (b"ann,bob,1,2", "has 4 fields"),
        (b"ann,bob,soon", "has the time 'soon'"),
        (b"ann,bob,", "has the time ''"),
        (b'"ann,bob,1', "opens a quote"),
        (b"Zo\xeb,bob,1", "is not UTF-8"),
    ],
)
@pytest.mark.parametrize("copies", [0, 50])
def test_a_bad_row_is_named_or_set_aside(file, small_chunks, row, problem, copies):
    good = lines('{},"{}",{}\n\n', ROWS * copies)
    name = file(f"# top\nsrc,dst,time\n{good}".encode() + row + b"\n" + lines('{},"{}",{}\n').encode())
    place = f"events.csv, line {3 + 6 * copies}"
    with pytest.raises(InputError, match=f"{place} {problem}"):
        read_table(name)
    table = read_table(name, skip_bad_rows=True)
    assert rows_of(table) == ROWS * (copies + 1)
    with open(table.bad_rows) as aside:
        (found,) = map(json.loads, aside)
    assert (found["place"], found["row"]) == (place, row.decode(errors="backslashreplace"))
    assert (table.counts.rows, table.counts.bad) == (3 * copies + 4, 1)


@pytest.mark.parametrize("first", ["ann,bob", "ann,bob,yesterday", "1,2"])
def test_a_bad_first_row_is_not_taken_for_a_title_or_a_header(file, first):
    with pytest.raises(InputError, match="line 1 has"):
        read_table(file(f"{first}\n" + lines("{},{},{}\n")))


def test_a_header_that_is_a_name_short_does_not_shift_the_columns(file):
    with pytest.raises(InputError, match="line 2 has 4 fields in place of 3"):
        read_table(file("src dst time\n" + lines("9 {} {} {}\n")))


def test_skipping_every_row_is_refused(file):
    with pytest.raises(InputError, match="all of them"):
        read_table(file("src,dst,time\nann,bob,soon\n"), skip_bad_rows=True)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_must_be_named(file, encoding):
    name = file(f"src,dst,time\r\nZoë,bob,{T}\r\n".encode(encoding))
    with pytest.raises(InputError, match="encoding="):
        read_table(name)
    assert read_rows(name, encoding=encoding) == [("Zoë", "bob", T)]


@pytest.mark.parametrize(
    ("form", "weights", "expected"),
    [
        ("{};{};{};", ["1,5", "1.234", "2.000,25"], [1.5, 1234, 2000.25]),
        ("{} {} {} ", ["1,5", "1,234", "\u22122"], [1.5, 1.234, -2]),
        ("{},{},{},", ['"1,234.5"', '"1,234"', "1e3"], [1234.5, 1234, 1000]),
        ("{},{},{},", ["1.234", "+2", "5" + "0" * 22], [1.234, 2, 5e22]),
        ("{};{};{};", ["1 234,5", "0,125", "1'000"], [1234.5, 0.125, 1000]),
    ],
)
def test_decimal_marks_are_told_by_the_whole_column(file, form, weights, expected):
    text = "".join(f"{form.format(*row)}{weight}\n" for row, weight in zip(NUMBERED, weights, strict=True))
    assert [row[3] for row in read_rows(file(text), weight=4)] == expected


@pytest.mark.parametrize("weight", ["1,234", "1.234"])
def test_a_number_that_reads_two_ways_is_asked_about(file, small_chunks, weight):
    text = lines("{};{};{};" + weight + "\n", ROWS * 50)
    with pytest.raises(InputError, match="decimal="):
        read_table(file(text), weight=4)
    assert read_rows("events.csv", weight=4, decimal=weight[1])[0][3] == 1.234
    assert read_rows(file(f"{text}a;b;{T};2{weight[1]}5\n"), weight=4)[0][3] == 1.234
