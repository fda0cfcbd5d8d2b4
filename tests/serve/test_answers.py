"""Each answer is what the published tables have, or what the Python API gives on the events themselves."""

import logging

import pandas as pd
import pytest

import tide
from tests.serve.sites import ODD, START, Site, get, hours
from tide.serve import limits


@pytest.fixture(scope="module")
def graph():
    return tide.read(hours(0, 10), kind="kind").graph(every="1h", samples=16)


def assert_rows(answer, expected):
    found = pd.DataFrame(answer["rows"])
    if "time" in found:
        found["time"] = pd.to_datetime(found["time"])
    assert len(expected)
    pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False, rtol=1e-3)


def hour(number):
    return START + pd.Timedelta(hours=number)


@pytest.mark.parametrize("at", [None, 9, 2])
def test_top_lists_are_pages_of_the_published_table(site, client, at):
    table = site.table("pagerank")
    table = table[table["time"] == hour(at or 10)]
    answer = get(client, "/top", algorithm="pagerank", limit=5, offset=3, **{"at": hour(at).isoformat()} if at else {})
    assert_rows(answer, table[3:8])
    assert (answer["total"], answer["complete"], answer["commit"]) == (len(table), at is not None, 1)


def test_a_vertex_has_its_scores_and_its_history(site, client):
    table = site.table("degree").query("vertex == 'user1'")
    assert_rows(get(client, "/history", vertex="user1"), table)
    between = {"from": "2026-01-01T03:00", "to": "2026-01-01T09:00"}
    assert_rows(get(client, "/history", vertex="user1", **between), table[table["time"].between(hour(3), hour(9))])
    last = {name: site.table(name).query("vertex == @ODD").iloc[-1]["mean"] for name in ("degree", "pagerank")}
    assert {row["algorithm"]: row["mean"] for row in get(client, "/scores", vertex=ODD)["rows"]} == last
    assert get(client, "/history", vertex="nobody")["rows"] == []


def test_changes_are_those_published(site, client):
    assert_rows(get(client, "/changes", vertex=ODD), site.table("changes").query("vertex == @ODD")[::-1])
    assert get(client, "/changes")["total"] == len(site.table("changes"))
    assert get(client, "/changes", to="2026-01-01T02:00")["rows"] == []


def test_explain_uses_the_options_of_the_job(site, client, graph):
    answer = get(client, "/explain", vertex="user1", algorithm="pagerank", by=["kind"])
    assert_rows(answer, tide.pagerank(graph, damping=0.6).explain("user1", by="kind"))
    published = site.table("pagerank").query("vertex == 'user1'").iloc[-1]["mean"]
    assert sum(row["part"] for row in answer["rows"]) == pytest.approx(published, rel=1e-3)


def test_neighbors_and_paths(client, graph):
    answer = get(client, "/neighbors", vertex=ODD, hops=2, direction="out", kinds=["mention", "reply"])
    assert_rows(answer, tide.neighbors(graph, ODD, 2, direction="out", kinds=["mention", "reply"]))
    rows, expected = get(client, "/path", source=ODD, target="user7")["rows"], tide.path(graph, ODD, "user7")
    assert [row["share"] for row in rows] == expected["share"].tolist()
    assert rows[0]["path"] == list(expected["path"][0])
    assert (type(rows[0]["distance"]), rows[-1]["distance"]) == (int, None)


@pytest.mark.parametrize("kinds", [[], ["mention", "reply"]])
def test_a_feed_is_a_collection_whose_links_lead_through_all_of_it(client, graph, kinds):
    response = client.get("/feed", params={"vertex": ODD, "limit": 2, "kinds": kinds})
    feed = response.json()
    assert response.headers["content-type"] == "application/activity+json"
    assert (feed["@context"][0], feed["type"]) == ("https://www.w3.org/ns/activitystreams", "OrderedCollection")
    pages = [feed["first"]]
    while "next" in pages[-1]:
        pages.append(client.get(pages[-1]["next"]).json())
        assert (pages[-1]["id"], pages[-1]["partOf"]) == (pages[-2]["next"], feed["id"])
    items = [item for page in pages for item in page["orderedItems"]]
    found = [(i["actor"]["name"], i["object"]["name"], pd.Timestamp(i["published"]), i["tide:share"]) for i in items]
    posts = tide.feed(graph, ODD, 1000, kinds=kinds or None)
    assert found == [(post.src, post.dst, post.time, post.share) for post in posts]
    assert len({item["id"] for item in items}) == len(items) > 2


def test_the_report_is_the_published_one(site, client):
    assert client.get("/report").content == (site.job.out / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("url", "status", "cause"),
    [
        ("/neighbors?vertex=user1&hops=4", 400, "`hops`: Input should be less than or equal to 3"),
        ("/top?limit=1001", 400, "`limit`"),
        ("/top?limt=5", 400, "`limt`"),
        ("/top?at=soon", 400, "`at` must be a time"),
        ("/top?at=0001-01-01", 400, "between the years"),
        ("/top?at=2026-01-01T03:30", 404, "Nothing was published"),
        ("/top?algorithm=../state", 404, "There are: degree, pagerank"),
        ("/top?model=snapshot", 404, "It has: decay 0.8"),
        ("/history?vertex=a&from=2025-01-01", 400, "at most 1,000 batches"),
        ("/changes?from=2026-01-02&to=2026-01-01", 400, "must not be after"),
        ("/explain?vertex=user1&algorithm=own:function", 400, "`algorithm`"),
        ("/feed", 400, "`vertex`: Field required"),
        ("/feed?vertex=nobody", 404, "Unknown vertex 'nobody'"),
        ("/feed?vertex=user1&kinds=like", 400, "No event has the kind 'like'"),
        ("/feed/page?vertex=user1&cursor=7", 400, "`cursor`"),
        ("/path?source=user1&target=nobody", 404, "Unknown vertex 'nobody'"),
        ("/docs", 404, "/openapi.json"),
        ("/redoc", 404, "/openapi.json"),
        pytest.param("/feed?vertex=" + "x" * 20_000, 414, "16,384 bytes", id="long"),
    ],
)
def test_a_bad_request_is_told_the_cause(client, url, status, cause):
    response = client.get(url)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_filters_by_kind_and_waiting_requests_are_limited(site, monkeypatch):
    monkeypatch.setattr("tide.serve.graphs.KIND_FILTERS", 1)
    with site.client() as client:
        get(client, "/feed", 400, vertex="user1", kinds="like")  # which takes up no place
        get(client, "/feed", vertex="user1", kinds=["reply", "mention"])
        get(client, "/feed", vertex="user2", kinds=["mention", "reply"])
        assert "filters by kind" in get(client, "/neighbors", 429, vertex="user1", kinds="reply")["detail"]
        for _ in range(limits.WAITING + 1):
            get(client, "/explain", 404, vertex="nobody")  # each gives its place back
        monkeypatch.setattr("tide.serve.workers.WAITING", 0)
        assert "waiting" in get(client, "/history", 429, vertex="user1")["detail"]
        get(client, "/feed", vertex="user1")


def test_counters_long_integer_ids_and_several_models(tmp_path, caplog):
    long = 2**62 + 1
    events = {"src": [7, 1, long, long], "dst": [8, long, 2, 3], "time": [0, 8, 8, 9]}
    site = Site.at(tmp_path, events, {}, every=1, end=20, models=[tide.Snapshot(), tide.Window(15)], analyze="degree")
    with site.client() as client:
        assert "snapshot, window 15" in get(client, "/top", 400)["detail"]
        for model in ("snapshot", "window 15"):
            table = site.table("degree").query("model == @model")
            answer = get(client, "/top", model=model)
            assert answer["rows"] == table[table["time"] == table["time"].max()].to_dict("records")
        items = get(client, "/feed", vertex=1, model="snapshot")["first"]["orderedItems"]
        assert [(item["actor"]["name"], item["tide:time"]) for item in items] == [(str(long), 9), (str(long), 8)]
        assert get(client, "/neighbors", vertex=7, model="snapshot")["total"] == 1
        caplog.clear()
        with caplog.at_level(logging.INFO, "tide"):
            assert get(client, "/neighbors", vertex=7, model="window 15")["total"] == 0
        assert [record for record in caplog.records if record.name == "tide"] == []


def test_an_unsampled_state_without_output_says_what_it_cannot_answer(tmp_path):
    site = Site.at(tmp_path, hours(0, 3), models=tide.Decay(0.8, sampled=False), analyze="degree", out=None)
    with site.client() as client:
        assert "--out" in get(client, "/top", 404)["detail"]
        assert "needs samples" in get(client, "/feed", 400, vertex="user1")["detail"]
        assert get(client, "/explain", vertex="user1")["total"]
