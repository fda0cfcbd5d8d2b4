"""Which events a time holds, and which times a range has."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

import tide
from tests.models.replay import table_of

MODELS = [tide.Snapshot(), tide.Window(9), tide.Decay(0.99)]


def at_times(*times, **options):
    """One event at each time, to a vertex named by its position."""
    times = pd.to_datetime(list(times), utc=True, format="ISO8601") if isinstance(times[0], str) else list(times)
    return tide.read({"src": [-1] * len(times), "dst": list(range(len(times))), "time": times}, **options)


def held(graph):
    return sorted(graph.edges["dst"])


def shown(history):
    return [time.isoformat() for time in history.times]


def test_intervals_are_half_open():
    events = at_times(2, 3, 9, 10)
    assert held(events.graph(tide.Window(7), every=5, at=10)) == [1, 2]
    assert held(events.graph(tide.Snapshot(), every=5, at=10)) == [0, 1, 2]
    assert held(events.graph(tide.Decay([1]), every=5, at=10)) == [2]


def test_the_last_batch_is_reported_and_marked_incomplete():
    history = at_times(0, 7, 11).history(tide.Snapshot(), every=5)
    assert history.times == [5, 10, 15]
    assert tide.degree(history).summary.query("measure == 'complete'")["mean"].tolist() == [1, 1, 0]
    assert not at_times(0, 7, 11).graph(every=5, at=8).complete


def test_days_start_at_midnight_across_a_daylight_saving_change():
    events = at_times(
        "2026-03-28T14:56+01:00", "2026-03-29T23:59+02:00", "2026-03-30T00:00+02:00", timezone="Europe/Rome"
    )
    history = events.history(tide.Window("1d"), every="1d")
    assert shown(history) == ["2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00", "2026-03-31T00:00:00+02:00"]
    assert [held(graph) for graph in history] == [[0], [1], [2]]


def test_an_event_leaves_a_window_of_a_local_day_after_23_hours_in_spring():
    events = at_times("2026-03-28T12:30+01:00", "2026-04-01T00:30+02:00", timezone="Europe/Rome")
    leaving = [shown(events.history(tide.Window(length), every="1h"))[1] for length in ("1d", "24h")]
    assert leaving == ["2026-03-29T13:00:00+02:00", "2026-03-29T14:00:00+02:00"]


def test_months_and_weeks_follow_the_calendar():
    events = at_times("2024-01-31T23:59", "2024-02-01T00:00", "2024-02-29T12:00", "2024-03-03T23:00")
    assert [held(graph) for graph in events.history(tide.Window("1mo"), every="1mo")] == [[0], [1, 2], [3]]
    assert shown(events.history(tide.Snapshot(), every="1w")) == [
        "2024-02-05T00:00:00+00:00",
        "2024-03-04T00:00:00+00:00",
    ]


def test_a_window_of_a_month_is_the_same_stepwise_and_at_once():
    events = at_times(*(f"2026-02-{day}T{hour:02}:00" for day in (27, 28) for hour in range(24)), "2026-03-01T05:00")
    graph = events.graph(tide.Window("1mo"), every="6h", at="2026-03-28")
    for _ in range(18):
        graph = graph.advance(at=graph.time + timedelta(hours=6))
        assert held(graph) == held(events.graph(graph.model, every="6h", at=graph.time))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_deletions_in_any_order(model):
    def vertices(*pieces):
        graph = tide.read(table_of(pieces[0])).graph(model, every=1, at=8)
        for piece in pieces[1:]:
            graph = graph.advance(tide.read(table_of(piece)), at=8)
        return sorted(tide.degree(graph).to_pandas()["vertex"])

    add, delete, vanish = ("a", "b", 5, "add"), ("a", "b", 5, "delete"), ("b", None, 6, "delete_vertex")
    assert vertices([add, delete]) == vertices([delete, add]) == vertices([delete], [add]) == []
    assert vertices([vanish], [add]) == vertices([add], [vanish]) == []
    assert vertices([delete, vanish]) == []
    assert vertices([add, ("b", "a", 6, "delete"), ("a", "b", 8, "delete")]) == ["a", "b"]
    assert vertices([add, vanish, ("b", None, 7, "add_vertex")]) == ["b"]


@pytest.mark.parametrize(
    ("model", "most"), [(tide.Snapshot(), 4), (tide.Window("2h"), 5), (tide.Decay(), 60)], ids=repr
)
def test_an_empty_stretch_of_decades_has_no_times(model, most):
    times = (
        at_times("1970-01-01", "2026-01-01T00:30", "2026-01-01T01:30", "2026-01-01T02:30")
        .history(model, every="1h")
        .times
    )
    assert len(times) <= most
    assert [time.year for time in times[-4:]] == [1970, 2026, 2026, 2026]


def test_an_event_in_the_future_waits_until_it_is_reached(caplog):
    events = at_times("2026-01-01T10:00", "2099-01-01T10:00")
    graph = events.graph(every="1d")
    assert (graph.time, held(graph)) == (datetime(2026, 1, 2, tzinfo=UTC), [0])
    assert "future" in caplog.text
    assert graph.advance().time == graph.time and len(events.history(every="1d")) == 1
    assert held(graph.advance(at="2099-01-02")) == held(events.graph(every="1d", at="2099-01-02")) == [1]
    with pytest.raises(tide.InputError, match="future"):
        at_times("2099-01-01").graph(every="1d")


def test_a_range_includes_both_its_ends():
    events = at_times(*range(30))
    assert events.history(every=5, start=10, end=20).times == [10, 15, 20]
    assert events.history(every=5, start=11, end=24).times == [15, 20]
    assert events.history(tide.Snapshot(), every=5, start=100, end=200).times == [200]


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"start": 9, "end": 3}, "is after"), ({"start": 11, "end": 14}, "No batch"), ({"end": "noon"}, "end=")],
)
def test_a_range_with_no_times_is_refused(options, cause):
    with pytest.raises(tide.InputError, match=cause):
        at_times(*range(30)).history(every=5, **options)


def test_a_range_with_too_many_times_is_refused(monkeypatch):
    monkeypatch.setattr("tide.graph.timeline.MOST_TIMES", 10)
    with pytest.raises(tide.InputError, match="limit"):
        at_times(*range(30)).history(every=1)


def test_times_at_the_ends_of_the_range_of_counters():
    events = at_times(-(2**62) + 1, 2**62 - 2, 0)
    assert held(events.graph(tide.Snapshot(), every=1)) == [0, 1, 2]
    assert events.history(tide.Window(2), every=1).times == [-(2**62) + 2, -(2**62) + 4, 1, 3, 2**62 - 1]
    assert held(events.graph(tide.Decay(0.5), every=1)) == [1]
