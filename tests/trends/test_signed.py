import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.store.feeds import deliver


def degrees(*batches):
    rows = [("x", vertex, time, weight) for time, batch in enumerate(batches) for vertex, weight in batch.items()]
    events = tide.read(pd.DataFrame(rows, columns=["src", "dst", "time", "weight"]), weight="weight")
    return tide.expected_degree(events.history(tide.Window(1), every=1))


@pytest.mark.parametrize("by", ["share", "rank"])
def test_distrust_that_grows_is_no_rise_and_distrust_that_shrinks_is_no_fall(by):
    before, after = {"a": 100, "b": 50, "worse": -192, "c": -100}, {"a": 50, "b": 2000, "worse": -221, "c": -900}
    assert degrees(before, after | {"new": -1}, {"z": 1}).rising(by=by).vertex.tolist() == ["b"]
    assert degrees(after | {"gone": -1}, before, {"z": 1}).falling(by=by).vertex.tolist() == ["b"]


def test_distrust_that_shrinks_is_a_rise():
    assert degrees({"a": 100, "b": -200}, {"a": 100, "b": -20}, {"z": 1}).rising().vertex.isin(["b"]).any()


def test_explain_shows_large_negative_parts_and_does_not_net_the_rest(tmp_path):
    weights = [5, 4, 1, 1, 1, -2, -2, -700]
    frame = pd.DataFrame({"src": list("abcdefgh"), "dst": "v", "time": 1, "weight": weights})
    options = "--every 1 --snapshot --weight weight --analyze expected_degree --vertex v --by source --top 2"
    lines = tide_command("explain", deliver(tmp_path, "e.csv", frame), *options.split()).out.strip().splitlines()
    rows = [tuple(line.rsplit(maxsplit=3)[:2]) for line in lines[-4:]]
    assert rows == [("h", "-700"), ("a", "5"), ("(4 more)", "7"), ("(2 more, negative)", "-4")]
