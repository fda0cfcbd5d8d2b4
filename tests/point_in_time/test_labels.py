"""Labels come from any table, and keep their rows, their order and their own columns."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tide

NOON = 1_768_392_000  # 2026-01-14 12:00 UTC
EVENTS = {"src": [1, 2, 3], "dst": [7, 7, 7], "time": [NOON - 3600, NOON, NOON + 3600]}


def degrees(labels, events=EVENTS, reading=None, **options):
    return tide.features(tide.read(events, **reading or {}), labels, models=tide.Snapshot(), every="1h", **options)


def written(tmp_path, text, name="labels.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_a_pandas_frame_keeps_its_index_and_types():
    own = {"grade": pd.Categorical(["b", "a"]), "tags": [["x", "y"], []], "any": [1, "one"]}
    labels = pd.DataFrame({"vertex": ["7", "07"], "time": [NOON + 1, NOON + 1], **own}, index=[5, 5])
    pd.testing.assert_frame_equal(degrees(labels), labels.assign(degree_snapshot=[2.0, 0.0]))


@pytest.mark.parametrize("make", [dict, pa.table, pl.DataFrame])
def test_other_tables_in_memory(make):
    found = degrees(make({"vertex": [7, 7], "time": [NOON + 1, NOON], "tags": [["x", "y"], []]}))
    assert found["degree_snapshot"].tolist() == [2, 1]
    assert found["tags"].map(list).tolist() == [["x", "y"], []]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Vertex,Time,y\n7,2026-01-14T12:00:01Z,1\n7,2026-01-14T13:00:00+01:00,0\n"),
        ("a.csv", "\ufeffuser_id;date;y\r\n7.0;14/01/2026 12:01;1\r\n\r\n7.0;14/01/2026 12:00;0\r\n"),
        ("a.tsv", f"y\tnode\ttimestamp\n1\t 7\t{NOON}001\n0\t7\t{NOON}000\n"),
        ("a.jsonl", f'{{"vertex": 7, "time": {NOON}.5, "y": 1}}\n{{"vertex": 7, "time": {NOON}, "y": 0}}\n'),
    ],
)
def test_files_as_people_write_them(tmp_path, name, text):
    assert degrees(written(tmp_path, text, name))[["y", "degree_snapshot"]].values.tolist() == [[1, 2], [0, 1]]


def test_a_column_has_one_type_in_all_the_files(tmp_path):
    written(tmp_path, f"vertex,time,zip,amount\n7,{NOON},12345,3\n", "1.csv")
    written(tmp_path, f"vertex,time,zip,amount\nx,{NOON},01234,2.5\n7,{NOON + 1},,\n", "2.csv")
    found = degrees(tmp_path)
    assert found[["vertex", "zip"]].fillna("").values.tolist() == [["7", "12345"], ["x", "01234"], ["7", ""]]
    np.testing.assert_array_equal(found[["amount", "degree_snapshot"]], [[3, 1], [2.5, 0], [np.nan, 2]])


def test_times_are_read_as_those_of_the_events_were():
    in_rome = degrees({"vertex": [7], "time": ["2026-01-14 13:00"]}, reading={"timezone": "Europe/Rome"})
    assert in_rome["degree_snapshot"].item() == 1
    since_start = EVENTS | {"time": [400_000_000, 500_000_000, 600_000_000]}
    in_milliseconds = degrees({"vertex": [7], "time": [500_000_000]}, since_start, {"time_unit": "ms"})
    assert in_milliseconds["degree_snapshot"].item() == 1
    dated = EVENTS | {"time": ["01/02/2026", "02/02/2026", "01/03/2026"]}
    day_first = degrees({"vertex": [7], "time": ["03/02/2026"]}, dated, {"time_format": "day-first"})
    assert day_first["degree_snapshot"].item() == 2


def test_columns_may_be_named():
    found = degrees({"a": [1], "b": [7], "cutoff": [NOON], "time": [0]}, src="a", dst="b", time="cutoff")
    assert found[["pair_snapshot", "reverse_snapshot", "dst_degree_snapshot"]].values.tolist() == [[1, 0, 1]]


def test_no_labels_and_no_events(tmp_path):
    for labels in (written(tmp_path, "vertex,time\n"), pd.DataFrame({"vertex": [], "time": []})):
        found = degrees(labels, algorithms=["degree", "core"])
        assert (len(found), list(found)) == (0, ["vertex", "time", "degree_snapshot", "core_snapshot"])
    found = degrees({"src": [1], "dst": [7], "time": [NOON]}, reading={"where": "src>5"}, algorithms="degree,core")
    assert found.iloc[0, 3:].tolist() == [0] * 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"vertex,time\n7,{NOON}\n,{NOON}\n", "line 3 has no vertex"),
        (f"vertex,time\n7,{NOON}\n7,{NOON}\n7,\n", "line 4 has no time"),
        ("vertex,time\n7,2026-01-14\n7,soon\n", "line 3 has the time 'soon'"),
        ("vertex,time\n7,03/04/2026\n", "give time_format="),
        (f"vertex,time\n7,{NOON}\n7,{NOON}000\n", "give time_unit="),
        (f"vertex,time\n7,{NOON}\n7,{NOON}\n7,{NOON},1\n", "line 4 has 3 fields"),
        ("vertex,time\n7,46036.5\n", "46036.5, which is in no unit near the events' times"),
        (f"who,time\n7,{NOON}\n", "vertex="),
        ("vertex,y\n7,1\n", "name it with time="),
        (f"vertex,date,created_at\n7,{NOON},{NOON}\n", "could be 'date' or 'created_at'"),
        (f"vertex,time,degree_snapshot\n7,{NOON},1\n", "already have a column"),
        ("", "no rows or no header"),
    ],
)
def test_bad_labels_are_refused(tmp_path, text, message):
    with pytest.raises(tide.InputError, match=message):
        degrees(written(tmp_path, text))


def test_bad_arguments_are_refused():
    events, labels = tide.read(EVENTS), {"vertex": [7], "time": [NOON + 0.5]}
    alike = [tide.Decay(lambda age: 0.5**age), tide.Decay(lambda age: 0.9**age)]
    for message, options in {
        "Two of the models": {"models": alike, "every": "1h"},
        "Each model must be": {"models": "7d", "every": "1h"},
        "no counter": {"every": 10},
        "'model' is no option": {"model": tide.Snapshot(), "every": "1h"},
        "every=, the batch length, is required": {},
    }.items():
        with pytest.raises(tide.InputError, match=message):
            tide.features(events, labels, **options)


def test_a_half_life_inside_a_batch_gets_a_notice(caplog):
    tide.features(tide.read(EVENTS), {"vertex": [7], "time": [NOON]}, models=tide.Decay(half_life="5min"), every="1d")
    assert "a half-life of 5min needs a shorter --every" in caplog.text


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
@pytest.mark.parametrize(
    ("times", "during", "after"),
    [
        (["2026-01-01", "2026-01-02", "2026-01-03"], "2026-01-02 09:30", "2026-01-03 00:00"),
        (pd.to_datetime(["2026-03-07", "2026-03-08", "2026-03-09"]), "2026-03-08 23:59", "2026-03-09 00:01"),
        ([20260101, 20260102, 20260103], "2026-01-02 09:30", "2026-01-03 09:30"),
        (["2026-01", "2026-02", "2026-03"], "2026-02-20 09:30", "2026-03-01 09:30"),
    ],
)
def test_an_event_with_only_a_date_counts_once_that_date_is_over(times, during, after, zone):
    labels = {"vertex": [7, 7], "time": [after, during]}
    assert degrees(labels, EVENTS | {"time": times}, {"timezone": zone})["degree_snapshot"].tolist() == [2, 1]


def test_a_state_of_dates_has_no_leak_either(tmp_path):
    events = EVENTS | {"time": ["2026-01-01", "2026-01-02", "2026-01-03"]}
    tide.Job("1d", tide.Snapshot(), "degree", state=tmp_path).run(events)
    assert tide.features(tmp_path, {"vertex": [7], "time": ["2026-01-03 09:30"]})["degree_snapshot"].tolist() == [2]


def test_an_event_at_midnight_among_events_with_times_counts_at_once():
    events = EVENTS | {"time": ["2026-01-01 00:00", "2026-01-02 00:00", "2026-01-02 11:00"]}
    assert degrees({"vertex": [7], "time": ["2026-01-02 09:30"]}, events)["degree_snapshot"].tolist() == [2]
