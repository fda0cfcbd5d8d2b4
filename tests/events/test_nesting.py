"""Merged fields, and the limits on what lists give."""

import json
import random
from collections import Counter
from datetime import UTC, date, datetime

import pandas as pd
import pyarrow as pa
import pytest

import tide
from tests.events.reads import T, read_rows


def test_merged_fields_give_the_union_of_their_values(file):
    rng = random.Random(0)

    def some():
        return rng.choice([None, [rng.randrange(4) for _ in range(rng.randrange(5))]])

    records = [{"src": f"s{i}", "to": some(), "more": {"cc": some()}, "one": "2", "time": T} for i in range(300)]
    expected = Counter()
    for record in records:
        union = Counter(record["to"]) | Counter(record["more"]["cc"]) | Counter([2])
        expected.update((record["src"], str(dst), T) for dst in union.elements())
    for source in (records, file("".join(json.dumps(record) + "\n" for record in records))):
        assert Counter(read_rows(source, dst="to|more.cc|one|absent")) == expected
    assert read_rows(file(f"src,a|b,a,b,time\ns,x,y,z,{T}\n"), dst="a|b") == [("s", "x", T)]


@pytest.mark.parametrize(
    ("src", "dst", "rows", "cause"),
    [
        (range(20_000), range(20_000), 1, "line 1 would give more than 10,000,000 events"),
        (range(3000), range(3000), 30, "events, since separate lists"),
        (["x" * 500_000], range(5000), 1, "bytes of text, since separate lists"),
    ],
)
def test_lists_are_refused_before_they_are_spread(file, src, dst, rows, cause):
    name = file((json.dumps({"src": list(src), "dst": list(dst), "time": T}) + "\n") * rows)
    before = pa.default_memory_pool().total_bytes_allocated()
    with pytest.raises(tide.InputError, match=cause):
        tide.read(name)
    assert pa.default_memory_pool().total_bytes_allocated() - before < 100e6


@pytest.mark.parametrize("late", [datetime(2024, 1, 31, 9, 30), datetime(2024, 1, 31, 9, 30, tzinfo=UTC)])
@pytest.mark.parametrize("dates", [1, 1500])
def test_a_date_does_not_cut_the_times_after_it(late, dates):
    times = [date(2024, 1, 31)] * dates + [late]
    rows, expected = [("a", "b", time) for time in times], [("a", "b", T - 34_200)] * dates + [("a", "b", T)]
    assert read_rows(rows) == read_rows(pd.DataFrame(rows, columns=["src", "dst", "time"])) == expected
    assert read_rows([{"src": "a", "dst": "b", "at": [{"t": time}]} for time in times], time="at.t") == expected
