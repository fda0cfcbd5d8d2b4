import json

import pytest

from tests.commands import tide_command

EVENTS = """src,dst,time,kind,op
me,ann,2020-01-01T00:00:00Z,follow,add
me,bob,2026-01-01T08:00:00Z,follow,add
me,eve,2026-01-01T08:00:00Z,follow,add
me,\x1b[2Jcy,2026-01-01T08:30:00Z,reply,add
ann,bob,2026-01-01T09:00:00Z,reply,add
ann,bob,2026-01-01T09:00:00Z,reply,add
bob,ann,2026-01-01T09:10:00Z,reply,add
eve,bob,2026-01-01T09:20:00Z,reply,add
me,eve,2026-01-01T09:30:00Z,follow,delete
\x1b[2Jcy,bob,2026-01-01T09:40:00Z,reply,add
"""


@pytest.fixture
def events(tmp_path):
    (path := tmp_path / "events.csv").write_text(EVENTS)
    return path


def ask(*arguments):
    done = tide_command(*arguments, "--json")
    assert done.status == 0, done.err
    return json.loads(done.out)


def senders(*arguments):
    return [row["src"] for row in ask("feed", *arguments, "--vertex", "me", "--follows", "follow")]


def test_following_fades_only_under_a_model_that_is_named(events):
    assert senders(events) == senders(events, "--every", "1h") == ["bob", "ann", "ann"]
    assert (
        senders(events, "--every", "1h", "--decay", 0.5)
        == senders(events, "--every", "1h", "--window", "1d")
        == ["bob"]
    )
    assert senders(events, "--at", "2026-01-01T09:25") == ["eve", "bob", "ann", "ann"]


def test_a_feed_pages_by_the_cursor_that_it_prints(events):
    first = tide_command("feed", events, "--vertex", "me", "--top", 3)
    cursor = first.err.split("--cursor ")[1].strip()
    assert [row["cursor"] for row in ask("feed", events, "--vertex", "me")].index(cursor) == 2
    (last,) = ask("feed", events, "--vertex", "me", "--cursor", cursor)
    assert (last["src"], last["dst"], last["time"]) == ("ann", "bob", "2026-01-01T09:00:00+00:00")
    assert "--cursor" not in tide_command("feed", events, "--vertex", "me", "--top", 4).err


def test_ids_are_text_and_times_are_in_the_zone_or_else_counters(events, tmp_path):
    (row,) = ask("feed", events, "--vertex", "bob", "--top", 1, "--timezone", "Europe/Rome")
    assert row["time"] == "2026-01-01T10:00:00+01:00"
    (counted := tmp_path / "counted.csv").write_text("src,dst,time\n1,2,5\n2,3,6\n")
    assert [(row["src"], row["time"]) for row in ask("feed", counted, "--vertex", 1)] == [("2", 6)]
    assert ask("explain", counted, "--vertex", 3, "--every", 1)[0]["source"] == "2"


def test_explain_gives_each_grouping_of_each_score(events):
    rows = ask("explain", events, "--every", "1h", "--snapshot", "--vertex", "bob", "--analyze", "degree,pagerank")
    parts = {(row["by"], row[row["by"]]): row["part"] for row in rows if row["algorithm"] == "degree"}
    assert (parts["source", "ann"], parts["kind", "reply"], parts["age", 1]) == (2, 4, 1)
    assert sum(row.get("jump", 0) for row in rows) == 3
    lines = tide_command("explain", events, "--every", "1h", "--vertex", "bob", "--analyze", "degree", "--top", 1).out
    first, rest = (line.split() for line in lines.splitlines()[4:6])
    assert (first[0], rest[:2]) == ("ann", ["(3", "more)"])
    assert float(first[1]) + float(rest[2]) == pytest.approx(4.8, abs=0.05)


def test_neighbors_and_paths(events):
    assert [row["neighbor"] for row in ask("neighbors", events, "--vertex", "me", "--vertex", "eve")] == ["bob"]
    near = ask("neighbors", events, "--vertex", "me", "--hops", 2, "--direction", "out", "--kinds", "reply")
    assert [(row["neighbor"], row["hops"]) for row in near] == [("\x1b[2Jcy", 1), ("bob", 2)]
    assert ask("path", events, "--vertex", "eve", "--vertex", "ann")[0]["path"] == ["eve", "bob", "ann"]
    assert "No path" in tide_command("path", events, "--vertex", "ann", "--vertex", "eve").out


@pytest.mark.parametrize("command", ["explain", "neighbors", "path", "feed"])
def test_a_state_answers_as_its_input_does_and_ids_stay_text(events, tmp_path, command):
    options = ["--vertex", "me", "--vertex", "\x1b[2Jcy"] if command == "path" else ["--vertex", "bob"]
    options = ["--vertex", "me"] if command == "feed" else options
    model = ["--every", "1h", "--decay", 0.5, "--samples", 16]
    assert tide_command("run", events, *model, "--snapshot", "--state", tmp_path / "state").status == 0
    stored = tide_command(command, "--state", tmp_path / "state", "--decay", 0.5, *options)
    assert stored.out == tide_command(command, events, *model, *options).out
    assert "\\x1b[2Jcy" in stored.out and "\x1b" not in stored.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["feed", "INPUT", "--vertex", "nobody"], "Unknown vertex 'nobody'"),
        (["explain", "INPUT", "--every", "1h", "--vertex", "nobody"], "Unknown vertex 'nobody'"),
        (["explain", "INPUT", "--every", "1h", "--vertex", "me", "--analyze", "components"], "not components"),
        (["path", "INPUT", "--vertex", "me"], "takes two vertices"),
        (["neighbors", "--vertex", "me"], "Give the input files, or --state"),
        (["neighbors", "--vertex", "me", "--state", "state", "--at", "2026-01-01"], "at its own time"),
    ],
)
def test_bad_input_exits_with_2(events, arguments, message):
    done = tide_command(*(events if argument == "INPUT" else argument for argument in arguments))
    assert (done.status, done.out) == (2, "") and message in done.err
