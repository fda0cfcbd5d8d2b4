import csv

import pyarrow as pa

from tide.report.spreadsheet import write_csv


def written(table, path):
    write_csv(pa.table(table), path)
    assert path.read_bytes().startswith("\ufeff".encode())
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_ids_stay_text(tmp_path):
    formulas = ["=1+1", "+1", "-x", "@SUM(A1)", " =1", "\t=1", "\uff1d1", "'a"]
    altered = ["007", "1e5", "1" * 19, "1/2", "MARCH1", "true", "1.50", "$5"]
    plain = ["ann", "Zoë", "7", "-7", 'a,"b"\nc', "<script>", "[red]", "NA"]
    rows = written({"vertex": formulas + altered + plain}, tmp_path / "out.csv")
    assert [row[0] for row in rows[1:]] == [f"'{text}" for text in formulas + altered] + plain


def test_numbers_stay_numbers_and_all_text_is_guarded(tmp_path):
    table = {"vertex": [7, 10**18], "mean": [-1.5, None], "=name": ["=A1", "\x1b[31m"], "tags": [["a"], None]}
    assert written(table, tmp_path / "out.csv") == [
        ["vertex", "mean", "'=name", "tags"],
        ["7", "-1.5", "'=A1", "['a']"],
        [f"'{10**18}", "", "\\x1b[31m", ""],
    ]
