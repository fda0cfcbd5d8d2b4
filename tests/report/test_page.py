import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tide
from tests.report.pages import HOSTILE, digest_of, explored, mentions, results_of, story, text_of
from tests.streams import random_events
from tide.models import Clock
from tide.report.digest import Digest
from tide.report.findings import Findings
from tide.report.page import render, write_report
from tide.report.records import Change, Moment
from tide.report.wording import time_marks, when
from tide.trends.changes import find_changes


def answers_of(counts, models=None, **options):
    return text_of(render(digest_of(tide.read(mentions(counts)), models, **options)), "answers")


def test_the_page_opens_with_the_three_answers():
    answers = text_of(render(digest_of(tide.read(story()), [tide.Window(3)], end=7)), "answers")
    assert "Who matters now? Too close to call: fading and steady0 are level at 60." in answers
    assert re.search(r"Who is rising\? comet received 40 events from 40 sources, against \S+ expected", answers)
    assert re.search(r"Who has gone quiet\? fading received no events, against \d\d expected", answers)


@pytest.mark.parametrize("algorithm", ["degree", "katz", "pagerank"])
@pytest.mark.parametrize("model", [tide.Decay(), tide.Window(3)])
def test_equal_accounts_have_no_leader_and_no_riser(model, algorithm):
    events = tide.read(mentions({name: [10] * 24 for name in ("al", "bo", "cy")}))
    page = render(digest_of(events, [model], algorithm))
    answers = text_of(page, "answers")
    assert "Too close to call" in answers and "leads" not in answers
    assert answers.count("Nobody, beyond the usual ups and downs.") == 2
    assert re.findall('"rank soft">([^<]*)', page)[:3] == ["=1"] * 3


def test_it_is_the_silent_leader_who_has_gone_quiet_and_not_one_who_was_overtaken():
    others = {f"other{i}": [10] * 24 + [25] * 11 for i in range(8)}
    answers = answers_of(others | {"leader": [300] * 24 + [0] * 11, "grown": [20] * 24 + [30] * 11})
    quiet = answers.partition("Who has gone quiet?")[2]
    assert re.findall(r"(\w+) received", quiet) == ["leader"]


def test_three_who_rose_eightfold_are_rising_though_their_ranks_stay():
    steady = {f"steady{i}": [5] * 25 for i in range(30)}
    answers = answers_of(steady | {f"star{i}": [10 + i] * 22 + [80 + 8 * i] * 3 for i in range(3)})
    rising = answers.partition("Who is rising?")[2].partition("Who has gone quiet?")[0]
    assert sorted(re.findall(r"(\w+) received", rising)) == ["star0", "star1", "star2"]


def test_the_headline_and_the_tables_are_of_the_last_complete_batch():
    events = tide.read(mentions({"old": [9] * 6, "second": [4] * 6, "lone": [0] * 6 + [1]}))
    page = render(digest_of(events, [tide.Window(1), tide.Snapshot()]))
    assert "As of time 6" in text_of(page)
    assert "old leads with 9, ahead of second with 4." in text_of(page, "answers")
    assert "1 old 9 9 2 second 4 4 Before is the score at time 5." in text_of(page, "top")
    assert "1 old 54 2 second 24" in text_of(page, "others")
    assert "lone" not in text_of(page, "answers") + text_of(page, "others")
    assert "up to time 7 is incomplete, with 1 event so far" in text_of(page, "provisional")
    assert 'id="incomplete"' not in render(digest_of(events, end=6))


@pytest.mark.parametrize("at", [14, 15])
def test_one_graph_still_knows_its_changes(at):
    frame = story().assign(time=lambda rows: 2 * rows["time"])
    answers = text_of(render(Digest.of({"decay 0.8": {"degree": tide.degree(tide.read(frame).graph(every=2, at=at))}})))
    assert "comet received 40 events" in answers and "Up to time 14" in answers
    assert "Too early" not in answers
    assert ("Provisional" in answers) == (at == 15)


def test_it_is_too_early_only_at_the_start():
    assert answers_of({"a": [5, 5, 5]}).count("Too early to say") == 2


def test_a_given_table_of_changes_is_the_one_that_is_shown():
    results = results_of(tide.read(story()))
    found = find_changes(results["decay 0.8"]["degree"].view)
    assert Digest.of(results, changes=found) == Digest.of(results)
    assert Digest.of(results).changes and not Digest.of(results, changes=found[:0]).changes


def test_a_lasting_change_is_one_event_and_a_second_wave_is_another():
    sizes = {3: 30, 4: 200, 5: 220, 6: 60, 7: 40, 8: 300, 9: 250}
    changes = [Change(time, "comet", "surge", size, 10, size, 1) for time, size in sizes.items()]
    digest = replace(digest_of(tide.read(story())), changes=changes)
    assert [event.time for event in Findings(digest).main_events] == [4, 8]


def test_the_page_says_who_led_when_and_who_is_behind_the_leader():
    frame = pd.concat([story(), pd.DataFrame({"src": "loyal", "dst": "comet", "time": [11] * 7})])
    page = render(digest_of(tide.read(frame), [tide.Window(1)]))
    assert "Who led when time 1 to 6fading time 7 to 12comet" in text_of(page, "timeline")
    assert "count for 47. The largest parts are with loyal (7), fan0 (1) and fan1 (1)." in text_of(page, "answers")


def test_sanremos_timeline_has_the_evenings_events(data):
    events = tide.read(data / "sanremo/Sanremo2016_final-activity.txt.gz")
    page = render(Digest.of({"window 1h": {"degree": tide.degree(events.history(tide.Window("1h"), every="10min"))}}))
    timeline = text_of(page, "timeline")
    assert "23:00 77 surge" in timeline and "20:20 150 surge" in timeline
    assert not re.search(r"14 Feb 2016, 0[34]:\d\d \d+ surge", timeline)
    assert "Who is rising? Nobody" in text_of(page, "answers")


def test_namesakes_are_told_apart():
    people = pd.DataFrame({"id": ["steady0", "steady1", "comet"], "name": ["Sam", "Sam", "steady2"]})
    top = text_of(render(digest_of(tide.read(story()).with_attributes(people))), "top")
    assert all(label in top for label in ("Sam (steady0)", "Sam (steady1)", "steady2 (comet)"))


def test_a_graph_of_the_open_batch_is_labelled_with_its_own_time():
    events = tide.read(story())
    window = tide.degree(events.graph(tide.Window(1), every=1))
    text = text_of(render(Digest.of(results_of(events) | {"window 1": {"degree": window}})))
    assert "Under window 1, batches of 1, exact, at time 13" in text
    assert "Its scores are of time 13, so both are compared then." in text


def test_long_ids_at_every_time_leave_the_page_under_3_mb():
    digest = digest_of(tide.read(story()), [tide.Window(1)])
    rankings = [{f"{time} {i}".ljust(120, "<"): 200.0 - i for i in range(100)} for time in range(-72, 0)]
    past = [Moment(time - 72, True, {}, {"degree": ranking}, [0] * 100) for time, ranking in enumerate(rankings)]
    names = {vertex: vertex[:100] + "語" * 20 for ranking in rankings for vertex in ranking}
    page = render(replace(digest, moments=past + digest.moments, names=names))
    assert len(page.encode()) < 3_000_000
    assert len(explored(page)["moments"][0]["vertices"]) >= 10


def test_whom_a_window_and_the_snapshot_miss():
    steady = {f"steady{i:02}": [3] * 31 for i in range(30)}
    events = tide.read(mentions(steady | {"paused": [9] * 27, "newcomer": [0] * 28 + [20, 20, 20]}))
    page = render(digest_of(events, [tide.Snapshot(), tide.Decay(), tide.Window(2)]))
    missed = text_of(page, "missed")
    assert re.search(r"The snapshot misses 1 of the top 25 .* newcomer\s*1st\s*32nd", missed)
    assert re.search(r"A window of 2 misses 1 of the top 25 .* paused\s*2nd\s*outside the top 31", missed)
    assert 'id="missed"' not in render(digest_of(events))


def test_display_names_are_used_where_there_are_any():
    people = pd.DataFrame({"id": ["comet", "fading"], "Display Name": ["Halley", None]})
    answers = text_of(render(digest_of(tide.read(story()).with_attributes(people))), "answers")
    assert "Halley leads" in answers
    assert "fading received" in answers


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
    assert "a leads with 0, ahead of b with 1." in text_of(page)
    assert not re.search(r"\b(nan|inf)\b", text_of(page))


@pytest.mark.parametrize("times", [[0], [0, 1], [5, 5], [0, 1_700_000_000], [-86_400, 0, 86_400]])
@pytest.mark.parametrize("every", [1, "1s", "1d", "1mo"])
def test_tiny_inputs_make_a_page(times, every):
    events = tide.read({"src": ["a"] * len(times), "dst": ["b"] * len(times), "time": times})
    page = render(digest_of(events, [tide.Decay(), tide.Snapshot()], every=every))
    assert re.search(r"b leads with|Provisional .* may still change: b \(1\)", text_of(page))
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
    page = render(Digest.from_json(digest.to_json()))
    assert not re.search(r"\b(nan|NaN|inf|Infinity|None)\b", page.partition("<script>")[0])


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

    assert tags(HOSTILE) == tags([text.translate(str.maketrans('<>"&', ";?#%")) for text in HOSTILE])  # sorted alike


def test_huge_ids_leave_the_page_small_and_stay_distinct():
    events = tide.read(mentions({"x" * 20_000 + str(i): [i + 1] * 3 for i in range(12)}))
    digest = digest_of(events, [tide.Snapshot()])
    assert len(digest.front.rankings["snapshot"]) == 12
    assert len(render(digest)) + len(digest.to_json()) < 200_000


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
