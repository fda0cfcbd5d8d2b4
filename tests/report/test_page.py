import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tide
from tests.report.pages import HOSTILE, digest_of, mentions, results_of, story, text_of
from tests.streams import random_events
from tide.models import Clock
from tide.report.digest import Digest
from tide.report.page import render, write_report
from tide.report.wording import time_marks, when


def test_the_page_opens_with_the_three_answers():
    answers = text_of(render(digest_of(tide.read(story()))), "answers")
    assert "Who matters now? comet leads, ahead of burst and steady0." in answers
    assert "Who is rising? comet climbed from outside the top 7 to 1st." in answers
    assert "Who has gone quiet? fading fell from 1st to 8th." in answers


def test_an_incomplete_batch_is_marked_and_makes_no_risers():
    events = tide.read(story())
    page = render(digest_of(events))
    assert 'id="incomplete"' in page
    assert "burst" not in text_of(page, "answers").partition("Who is rising?")[2]
    assert 'id="incomplete"' not in render(digest_of(events, end=12))


def test_neighbours_who_swap_places_are_no_news():
    page = render(digest_of(tide.read(mentions({"a": [9, 9, 8, 8], "b": [8, 8, 12, 12]}))))
    assert text_of(page, "answers").count("Nobody has moved far.") == 2


def test_equal_scores_share_the_lead():
    page = render(digest_of(tide.read(mentions({"a": [2], "b": [2], "c": [1]})), [tide.Snapshot()]))
    assert "a and b share the lead." in text_of(page, "answers")


def test_the_change_in_rank_is_from_the_start_of_the_span():
    top = text_of(render(digest_of(tide.read(story()), [tide.Window(3)])), "top")
    assert "since time 9" in top
    assert "1 burst 120 new 2 comet 120 – 3 steady0 60 ▼ 1" in top  # noqa: RUF001
    assert "Simulation error" not in top


def test_whom_a_window_and_the_snapshot_miss():
    steady = {f"steady{i:02}": [3] * 30 for i in range(30)}
    events = tide.read(mentions(steady | {"paused": [9] * 27, "newcomer": [0] * 28 + [20, 20]}))
    page = render(digest_of(events, [tide.Snapshot(), tide.Decay(), tide.Window(2)]))
    missed = text_of(page, "missed")
    assert re.search(r"The snapshot misses 1 of the top 25 .* newcomer\s*1st\s*32nd", missed)
    assert re.search(r"A window of 2 misses 1 of the top 25 .* paused\s*2nd\s*outside the top 31", missed)
    assert 'id="missed"' not in render(digest_of(events))


def test_display_names_are_used_where_there_are_any():
    people = pd.DataFrame({"id": ["comet", "fading"], "Display Name": ["Halley", None]})
    answers = text_of(render(digest_of(tide.read(story()).with_attributes(people))), "answers")
    assert "Halley leads" in answers
    assert "fading fell" in answers


def test_health_and_labels():
    health = {
        "late_rows": 1200,
        "started": "2026-01-02T03:04:05+00:00",
        "skipped_rows": 0,
        "settings": {"seed": 7, "options": {"katz.alpha": 0.5}},
    }
    digest = Digest.of(results_of(tide.read(story()), algorithms="katz"), health, source="in.csv")
    text = text_of(render(digest))
    for wanted in ("in.csv", "Rows that came late: 1,200", "Skipped rows0", "seed7", "katz.alpha = 0.5", "iterations"):
        assert wanted in text
    assert f"Events so far{len(story()):,}" in text
    assert "2026-01-02 03:04:05 UTC" in text
    assert "Simulated" not in text
    assert "Simulated data" in text_of(render(replace(digest, simulated=True)))


def test_components_are_charted_and_name_no_leaders():
    page = render(digest_of(tide.read(story()), algorithms="components"))
    assert "Separate groups" in text_of(page, "structure")
    assert 'id="answers"' not in page


def test_the_least_distance_leads_and_the_unreached_have_no_place():
    events = tide.read({"src": list("abx"), "dst": list("bcy"), "time": [0, 1, 2]})
    results = {"decay 0.8": {"distance": tide.distance(events.history(every=1), sources="a")}}
    page = render(Digest.of(results))
    assert "a leads, ahead of b and c." in text_of(page)
    assert not re.search(r"\b(nan|inf)\b", re.sub('title="[^"]*"', "", page))


@pytest.mark.parametrize("times", [[0], [0, 1], [5, 5], [0, 1_700_000_000], [-86_400, 0, 86_400]])
@pytest.mark.parametrize("every", [1, "1s", "1d", "1mo"])
def test_tiny_inputs_make_a_page(times, every):
    events = tide.read({"src": ["a"] * len(times), "dst": ["b"] * len(times), "time": times})
    page = render(digest_of(events, [tide.Decay(), tide.Snapshot()], every=every))
    assert "b leads." in text_of(page)
    assert not re.search(r"\b(nan|inf)\b", page)


@pytest.mark.parametrize("seed", range(12))
def test_any_stream_makes_a_page(seed):
    rng = np.random.default_rng(seed)
    frame = random_events(seed, rng.choice([3, 40, 400]), rng.choice([2, 9, 200]), rng.choice([2, 9, 90]), seed % 2)
    frame["time"] = 1_774_700_000 + frame["time"] * rng.choice([1, 3600, 200_000])
    frame["amount"] = rng.normal(size=len(frame)) * rng.choice([1e-9, 1, 1e22])
    frame["op"] = rng.choice(["add", "delete"], len(frame), p=[0.8, 0.2])
    events = tide.read(frame, weight="amount", op="op", undirected=seed % 3 == 0, timezone="Europe/Rome")
    models = [tide.Decay(0.3), tide.Window("2d"), tide.Snapshot()][seed % 3 :]
    digest = digest_of(events, models, "degree,components", every=rng.choice(["6h", "1d", "1w"]))
    assert not re.search(r"\b(nan|inf|None)\b", render(Digest.from_json(digest.to_json())))


def test_an_empty_window_makes_a_page():
    events = tide.read({"src": ["a", "a"], "dst": ["b", "b"], "time": [0, 20]})
    assert "Nobody has a score" in text_of(render(digest_of(events, [tide.Window(2)], end=10)))


def test_users_text_adds_no_markup():
    def tags(ids):
        frame = story()
        frame = frame.replace(dict(zip(["comet", "fading", "steady0", "steady1", "fan0", "fan1"], ids, strict=True)))
        frame = pd.concat([frame, pd.DataFrame({"src": ids[0], "dst": ids[1:4], "time": 12})])
        events = tide.read(frame).with_attributes(pd.DataFrame({"id": ids[:2], "name": ids[2:4]}))
        health = {ids[0]: ids[1], ids[2]: {ids[3]: ids[:2]}}
        page = render(Digest.of(results_of(events, [tide.Window(3)]), health, source=ids[0]))
        assert "\x1b" not in page
        return sorted(re.findall(r"</?\w+", page))

    assert tags(HOSTILE) == tags(list("abcdef"))


def test_huge_ids_leave_the_page_small_and_stay_distinct():
    events = tide.read(mentions({"x" * 20_000 + str(i): [i + 1] * 3 for i in range(12)}))
    digest = digest_of(events, [tide.Snapshot()])
    assert len(digest.front.rankings["snapshot"]) == 12
    assert len(render(digest)) + len(digest.to_json()) < 100_000


def test_write_report_groups_scores_by_model(tmp_path):
    events, path = tide.read(story()), tmp_path / "report.html"
    history = events.history(every=1)
    write_report(path, tide.analyze(history, "degree,katz"), tide.degree(events.graph(tide.Snapshot(), every=1)))
    tables = re.findall('data-model="([^"]*)" data-algorithm="([^"]*)"', path.read_text("utf-8"))
    assert tables == [("decay 0.8", "degree"), ("decay 0.8", "katz"), ("snapshot", "degree")]
    for scores, message in [
        ((), "at least one"),
        ((history,), "not History"),
        ((tide.degree(history), tide.degree(history)), "just once"),
        ((tide.degree(history), tide.katz(history[0])), "same times"),
        ((tide.degree(history), tide.degree(events.graph(tide.Snapshot(), every=2))), "same batch length"),
    ]:
        with pytest.raises(tide.InputError, match=message):
            write_report(path, *scores)


def test_times_are_in_the_clocks_zone():
    clock = Clock.of("1h", "Europe/Rome")
    first, last = clock.parse("2026-03-28T20:00"), clock.parse("2026-03-29T10:00")
    assert when(clock, last) == "29 Mar 2026, 10:00"
    marks = time_marks(clock, [first, last], 6)
    assert 2 <= len(marks) <= 6
    assert all(label in ("29 Mar", f"{clock.value(time):%H:%M}") for time, label in marks)
