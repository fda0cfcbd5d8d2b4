"""The server takes up each commit, and no answer mixes two."""

import gc
import shutil
import weakref
from dataclasses import replace

import pytest

import tide
from tests.commands import tide_command
from tests.serve.process import until
from tests.serve.sites import ODD, Site, get, hours
from tide.job.publishing.output import Output
from tide.queries.index import Index
from tide.serve import commit
from tide.serve.watcher import Watcher

URLS = ["/top", "/top?at=2026-01-01T04:00", "/history?vertex=user1", "/scores?vertex=user1", "/changes", "/report"]
URLS += ["/feed?vertex=user1", "/neighbors?vertex=user1", "/explain?vertex=user1"]


@pytest.fixture
def growing(tmp_path):
    """Half of its last hour is yet to come, so the next run publishes that time again."""
    return Site.at(tmp_path, hours(0, 4)[:-30], analyze="degree")


@pytest.fixture
def unwatched(growing, monkeypatch):
    """A client whose server looks at the state only when the test says so."""
    monkeypatch.setattr("tide.serve.watcher.POLL", 3600)
    with growing.client() as client:
        yield client


def grow(site):
    site.run(hours(3, 8)[30:])


def answers(client):
    responses = [client.get(url) for url in URLS]
    assert {response.status_code for response in responses} == {200}
    return [(response.headers["tide-commit"], response.text) for response in responses]


def fresh_answers(site):
    with site.client() as client:
        return answers(client)


def test_a_commit_is_taken_up_without_a_restart(growing):
    with growing.client() as client:
        link = get(client, "/feed", vertex="user1", limit=1, kinds="mention")["first"]["next"]
        grow(growing)
        until(lambda: get(client, "/")["commit"] == 2)
        assert answers(client) == fresh_answers(growing)
        assert client.get(link).json()["orderedItems"]


def test_an_old_graph_is_freed_with_no_help_from_the_garbage_collector(growing, unwatched):
    """The command freezes the collector's objects, among which are those of the first commit."""
    watcher = unwatched.app.state.watcher
    gc.disable()
    try:
        answers(unwatched)
        for url in ("/path?source=user1&target=user2", "/explain?vertex=user1&algorithm=katz", "/feed?vertex=nobody"):
            unwatched.get(url)
        unwatched.get("/neighbors?vertex=nobody")
        aggregate = watcher.current().graph("decay 0.8").graph.aggregate
        old = [weakref.ref(part) for part in (watcher.current(), aggregate, aggregate.log, Index.of(aggregate))]
        del aggregate
        grow(growing)
        watcher.refresh()
        answers(unwatched)
        assert [reference() for reference in old] == [None] * 4
    finally:
        gc.enable()


def test_answers_stay_those_of_one_commit_whatever_a_run_has_published(growing, unwatched):
    before = answers(unwatched)
    grow(growing)
    assert answers(unwatched) == before
    assert (get(unwatched, "/")["commit"], get(unwatched, "/")["newest_commit"]) == (1, 2)
    unwatched.app.state.watcher.refresh()
    assert all(new[1] != old[1] for new, old in zip(answers(unwatched), before, strict=True))


def test_a_commit_waits_until_it_has_been_published(growing, unwatched, monkeypatch):
    before, watcher = answers(unwatched), unwatched.app.state.watcher
    with monkeypatch.context() as patch:
        patch.setattr(Output, "publish", lambda *_: None)
        patch.setattr(Output, "sweep", lambda *_: None)
        grow(growing)
    watcher.refresh()
    assert answers(unwatched) == before
    growing.run(hours(8, 9))
    watcher.refresh()
    assert answers(unwatched) == fresh_answers(growing)


def test_a_load_that_a_run_overtakes_is_dropped(growing, unwatched, monkeypatch):
    before, watcher = answers(unwatched), unwatched.app.state.watcher
    grow(growing)

    def overtaken(*arguments):
        growing.run(hours(8, 9))
        return tide.open_graph(*arguments)

    monkeypatch.setattr(commit, "open_graph", overtaken)
    watcher.refresh()
    assert answers(unwatched) == before


def test_a_damaged_commit_leaves_the_one_before_in_use(growing, unwatched):
    before = answers(unwatched)
    grow(growing)
    next(growing.job.state.glob("data/00000002-*/events-*")).write_bytes(b"")
    unwatched.app.state.watcher.refresh()
    assert answers(unwatched) == before
    assert "damaged" in get(unwatched, "/")["problem"]
    shutil.rmtree(growing.job.state)
    assert "removed" in get(unwatched, "/top", 503)["detail"]


def test_an_erased_id_is_not_shown_from_the_moment_of_its_erasure(growing, unwatched):
    grow(growing)
    watcher, job = unwatched.app.state.watcher, growing.job
    watcher.refresh()
    assert "x?&" in unwatched.get("/top").text
    assert tide_command("forget", "--vertex", ODD, "--state", job.state, "--out", job.out).status == 0
    assert {unwatched.get(url).status_code for url in URLS} == {503}
    watcher.refresh()
    assert not any("x?&" in text for _, text in answers(unwatched))
    assert get(unwatched, "/history", vertex=ODD)["rows"] == []
    get(unwatched, "/feed", 404, vertex=ODD)


def test_folders_that_do_not_belong_together_are_refused(growing, site, tmp_path):
    replace(growing.job, state=tmp_path / "alone", out=None).run(hours(0, 1))
    for state, out, cause in [
        (tmp_path / "none", None, "There is no state"),
        (growing.job.state, tmp_path / "none", "no output folder"),
        (growing.job.state, site.job.out, "another state"),
        (tmp_path / "alone", site.job.out, "another state"),
    ]:
        with pytest.raises(tide.InputError, match=cause):
            Watcher(state, out)
