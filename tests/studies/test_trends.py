from collections import Counter

import pandas as pd
import pyarrow as pa
import pytest

import tide
from tests.streams import random_events
from tide.trends.movers import changes


def degrees(*batches, **options):
    """Scores over windows of one batch, each given as the text of its receivers."""
    rows = [("x", vertex, time) for time, batch in enumerate(batches) for vertex in batch]
    events = tide.read(pd.DataFrame(rows, columns=["src", "dst", "time"]), **options)
    return tide.degree(events.history(tide.Window(1), every=1))


def moves(frame):
    return list(zip(frame["vertex"], frame["change"], strict=True))


def test_shares_match_a_count_and_leave_out_the_last_batch():
    frame = random_events()
    before, after = (Counter(frame.dst[frame.time.between(end - 3, end - 1)]) for end in (10, 11))
    gain = {v: after[v] / after.total() - before[v] / before.total() for v in before | after}
    scores = tide.degree(tide.read(frame).history(tide.Window(3), every=1))
    for found, sign in ((scores.rising(99), 1), (scores.falling(99), -1)):
        assert dict(moves(found)) == pytest.approx({v: change for v, change in gain.items() if sign * change > 0})
        assert (sign * found["change"]).is_monotonic_decreasing
        assert found.attrs == {"start": "10", "end": "11"}
    assert moves(scores.rising(3)) == moves(scores.rising(99))[:3]


def test_more_traffic_for_everyone_is_no_rise():
    scores = degrees("abb", "abb" * 7, "z")
    assert scores.rising().empty and scores.falling().empty and scores.rising(by="rank").empty


def test_vertices_enter_and_leave():
    scores = degrees("aaab", "bbbc", "z")
    assert moves(scores.rising()) == [("b", 0.5), ("c", 0.25)]
    assert moves(scores.rising(by="rank")) == [("b", 1), ("c", 1)]
    (left,) = scores.falling(by="rank").itertuples()
    assert (left.vertex, left.change, left.share_after, left.rank_before) == ("a", -2, 0, 1)
    assert pd.isna(left.rank_after)


def test_ties_share_a_rank_whatever_their_ids():
    scores = degrees("abcdd", "abcd", "z")
    assert moves(scores.rising(by="rank")) == [("a", 1), ("b", 1), ("c", 1)]
    assert scores.falling(by="rank").empty


def test_moves_far_down_the_ranking_are_left_out():
    scores = degrees("a" * 9 + "b" * 8 + "cccddde", "b" * 9 + "a" * 8 + "cccdddeeee", "z")
    assert moves(scores.rising(1, by="rank")) == [("e", 2)]
    assert moves(scores.rising(1, by="rank", among=2)) == [("b", 1)]


def test_the_two_times_can_be_chosen():
    scores = degrees("a", "b", "c", "d", "z")
    asked = [{}, {"over": 2}, {"over": "3"}, {"start": 2}, {"end": 2}, {"end": 99}]
    assert [scores.falling(**options)["vertex"].item() for options in asked] == list("cbabac")


def test_an_empty_batch_is_a_time_like_any_other():
    assert moves(degrees("a", "", "b", "z").rising()) == [("b", 1)]
    assert moves(degrees("a", "", "z").falling()) == [("a", -1)]


def test_attributes_are_joined():
    names = pd.DataFrame({"id": ["b"], "name": ["Bea"], "change": [7]})
    found = degrees("a", "b", "z", attributes=names).rising()
    assert found[["name", "change", "vertex_change"]].values.tolist() == [["Bea", 1, 7]]


def test_cut_tables_give_the_least_change_that_is_certain():
    before = pa.table({"vertex": ["a", "b"], "mean": [8.0, 2.0]})
    after = pa.table({"vertex": ["c", "a"], "mean": [9.0, 1.0]})
    (riser,) = changes(before, after, rising=True, cut=2).to_pylist()
    assert (riser["vertex"], riser["change"], riser["share_before"]) == ("c", pytest.approx(0.7), None)
    fallers = changes(before, after, rising=False, cut=2)
    assert fallers["change"].to_pylist() == pytest.approx([-0.7, -0.1])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "score"}, "'share' or by 'rank'"),
        ({"k": -1}, "whole number"),
        ({"over": 5}, "before the history's first time"),
        ({"over": "1d"}, "unit"),
        ({"end": 1}, "two complete batches"),
        ({"over": 1, "start": 1}, "just one"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(tide.InputError, match=cause):
        degrees("a", "b", "c").rising(**options)


def test_one_graph_has_no_trend():
    with pytest.raises(tide.InputError, match="history"):
        tide.degree(tide.read(random_events()).graph(every=1)).rising()
