import json

import pandas as pd
import pytest

import tide
from tests.commands import tide_command
from tests.events.reads import T


def test_inspect(file):
    name = file(f"From;To;Date;Kind\nann;bob;{T};RT\nbob;bob;{T + 60};\x1b[31m\ncy;;{T};RT\nann;cy;{T + 9};RE\n")
    options = "--where", "kind!=RE", "--timezone", "Europe/Rome"
    assert json.loads(tide_command("inspect", name, *options, "--json").out) == {
        "delimiter": "semicolon",
        "header": True,
        "columns": {"src": "From", "dst": "To", "time": "Date", "kind": "Kind"},
        "times": "seconds since 1970",
        "ids": "text",
        "directed": True,
        "rows": 4,
        "skipped": {"no src or dst": 1, "filtered": 1},
        "events": 2,
        "vertices": 2,
        "self_loops": 1,
        "kinds": {"RT": 1, "\x1b[31m": 1},
        "first": "2024-01-31T10:30:00+01:00",
        "last": "2024-01-31T10:31:00+01:00",
        "suggested_every": "1s",
    }
    status, out, _ = tide_command("inspect", name, "--no-self-loops", "--undirected")
    assert status == 0 and "self-loops = 1" in out
    assert "\x1b" not in tide_command("inspect", name).out


@pytest.mark.parametrize("arguments", [[], ["missing.csv"], ["events.csv"], ["events.csv", "--time-unit", "x"]])
def test_bad_input_is_one_message(file, arguments):
    file("a,b,03/04/2024\n")
    status, out, err = tide_command("inspect", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "sanremo/Sanremo2016_final-activity.txt.gz",
            {"events": 466_678, "vertices": 55_897, "kinds": {"RT": 287_150, "MT": 165_338, "RE": 14_190}},
        ),
        ("sx-mathoverflow.txt.gz", {"events": 506_550, "vertices": 24_818, "self_loops": 116_109}),
        ("CollegeMsg.txt.gz", {"events": 59_835, "vertices": 1899}),
        ("collegemsg.csv.gz", {"events": 59_835, "vertices": 1899, "times": "month-first dates"}),
        ("soc-sign-bitcoinotc.csv.gz", {"events": 35_592, "vertices": 5881}),
        ("out.radoslaw_email", {"events": 82_927, "vertices": 167}),
        ("lotr.csv", {"events": 2649, "vertices": 139, "times": "counters"}),
        ("OBS_data.txt", {"events": 3196, "rows": 5377, "vertices": 21, "times": "day-first dates"}),
        ("transactions_03300000_03399999_small.csv.gz", {"events": 19_968, "rows": 19_999}),
    ],
)
def test_public_data_needs_no_options(data, name, expected):
    found = json.loads(tide_command("inspect", data / name, "--json").out)
    assert {fact: found[fact] for fact in expected} == expected


def test_negative_ratings_are_no_deletions(data):
    assert len(tide.read(data / "soc-sign-bitcoinotc.csv.gz", weight=3, where="weight<0")) == 3563


def test_the_two_collegemsg_files_give_the_same_daily_windows(data):
    streams = (tide.read(data / name) for name in ("CollegeMsg.txt.gz", "collegemsg.csv.gz"))
    one, other = (tide.degree(events.history(tide.Window("1d"), every="1d")).to_pandas() for events in streams)
    assert one["mean"].sum() == 59_835
    pd.testing.assert_frame_equal(one, other)
