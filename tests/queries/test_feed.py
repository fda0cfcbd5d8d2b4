from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tide
from tests.queries.cases import events_of, graphs, read, records, rows, vertices_of
from tests.streams import random_events


def pages(graph, vertex, k, **options):
    found = [tide.feed(graph, vertex, k, **options)]
    while found[-1].cursor:
        found.append(tide.feed(graph, vertex, k, cursor=found[-1].cursor, **options))
    assert all(len(page) == k for page in found[:-1]) and (len(found) == 1 or len(found[-1]))
    return [post for page in found for post in page]


@settings(max_examples=40)
@given(graphs(), st.integers(1, 5), st.sampled_from([None, "x"]), st.sampled_from([None, "y"]))
def test_pages_add_up_to_a_plain_sort(graph, k, follows, kinds):
    ways = (1,) if graph.traits.directed else (1, -1)
    edges, posts = events_of(graph, follows), events_of(graph, kinds)
    for vertex in vertices_of(graph):
        expected = []
        for post in posts:
            links = {(vertex, post[:2][::way][0]) for way in ways}
            lanes = post.lanes & set().union(*(e.lanes for e in edges if links & {e[:2][::way] for way in ways}))
            expected += [(post.src, post.dst, post.time, None, post.kind, len(lanes) / graph.samples)] * bool(lanes)
        found = pages(graph, vertex, k, follows=follows, kinds=kinds)
        assert Counter(found) == Counter(expected)
        assert [post.time for post in found] == sorted((row[2] for row in expected), reverse=True)
        assert found == list(tide.feed(graph, vertex, 1000, follows=follows, kinds=kinds))


@settings(max_examples=25)
@given(rows(), st.integers(1, 7), st.randoms(use_true_random=False))
def test_a_snapshot_feed_comes_from_the_undeleted_rows_in_any_order(found, at, random):
    def undeleted(src, dst, time, *_):
        later = [row for row in found if time <= row[2] < at]
        pair = any(row[5] == "delete" and row[:2] == (src, dst) for row in later)
        return time < at and not pair and not any(row[5] == "delete_vertex" and row[0] in (src, dst) for row in later)

    live = [row for row in found if row[5] == "add" and undeleted(*row)]
    followed = {row[1] for row in live if row[0] == 0}
    feed = pages(read(found).graph(tide.Snapshot(), every=1, at=at), 0, 3)
    assert sorted(post[:3] for post in feed) == sorted(row[:3] for row in live if row[0] in followed)
    shuffled = random.sample(found, len(found))
    advanced = read([(0, 0, -9, "x", 1.0, "delete"), *shuffled[:5]]).graph(tide.Snapshot(), every=1, at=0)
    assert pages(advanced.advance(read(shuffled[5:]), at=at), 0, 2) == feed


def test_a_cursor_outlives_advancing_and_the_deletion_of_its_event():
    posts = [(1, dst, 3, "x", 1.0, "add") for dst in range(2, 12)]
    graph = read([(0, 1, 0, "x", 1.0, "add"), *posts]).graph(tide.Snapshot(), every=1)
    everything, page = list(tide.feed(graph, 0, 99)), tide.feed(graph, 0, 4)
    later = graph.advance(read([(1, everything[3].dst, 4, "x", 1.0, "delete"), (1, 50, 4, "x", 1.0, "add")]))
    assert list(tide.feed(later, 0, 99, cursor=page.cursor)) == everything[4:]
    assert [post.dst for post in tide.feed(later, 0, 1)] == [50]
    assert list(tide.feed(graph, 0, 99)) == everything


def test_many_ties_among_many_followed_page_without_loss():
    rng = np.random.default_rng(1)
    posts = pd.DataFrame({"src": rng.integers(1, 400, 3000), "dst": 1000 + np.arange(3000), "time": 5})
    follows = pd.DataFrame({"src": 0, "dst": np.arange(1, 300), "time": 0})
    graph = tide.read(pd.concat([follows, posts])).graph(tide.Snapshot(), every=1)
    assert sorted(post.dst for post in pages(graph, 0, 15)) == posts.query("src < 300")["dst"].tolist()


def test_several_feeds_are_one_table_whose_rows_have_cursors():
    graph = read([(a, b, a * b % 4, "x", 1.0, "add") for a in range(4) for b in range(4)]).graph(every=1)
    first = tide.feed(graph, [2, 1], 3)
    second = tide.feed(graph, [2, 1], 3, cursor=first.groupby("vertex", sort=False)["cursor"].last())
    for vertex in (1, 2):
        both = pd.concat([first, second]).query("vertex == @vertex").drop(columns=["vertex", "cursor"])
        assert records(both) == records(tide.feed(graph, vertex, 6).to_pandas())


def test_an_event_with_one_end_is_shown_and_long_ids_keep_their_digits():
    long, noon = 2**62 + 1, datetime(2026, 1, 1, 12, tzinfo=UTC)
    frame = pd.DataFrame({"src": [1, 2, 2], "dst": pd.array([2, long, None], "Int64")})
    frame = frame.assign(time=pd.date_range(noon, periods=3, freq="min"), op=["add", "add", "add_vertex"])
    page = tide.feed(tide.read(frame).graph(every="1h"), 1)
    assert [post[:3] for post in page] == [(2, None, noon.replace(minute=2)), (2, long, noon.replace(minute=1))]
    assert page["dst"].tolist() == [pd.NA, long]


@pytest.mark.parametrize("cursor", ["", "soon", 5, "0" * 31])
def test_a_cursor_that_no_page_gave_is_refused(cursor):
    with pytest.raises(tide.InputError, match="cursor= must be"):
        tide.feed(read([(0, 1, 0, "x", 1.0, "add")]).graph(every=1), 0, cursor=cursor)


@pytest.mark.parametrize("model", [tide.Decay(0.9), tide.Snapshot()], ids=repr)
def test_a_log_of_pieces_that_overlap_in_time_gives_the_same_feed(model, monkeypatch):
    frame = random_events()
    whole = tide.read(frame).graph(model, every=1)
    monkeypatch.setattr("tide.graph.log._SMALL", 1)
    pieces = tide.read(frame[::2]).graph(model, every=1).advance(tide.read(frame[1::2]))
    assert len(pieces.aggregate.log.pieces) == 2
    assert pages(pieces, 7, 50) == pages(whole, 7, 50) != []
