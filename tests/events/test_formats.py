"""The files in conf/formats, on records with made-up ids."""

import json
import tomllib
from pathlib import Path

import pytest

from tests.commands import tide_command
from tests.events.reads import T, read_rows

FORMATS = Path(__file__).parents[2] / "conf" / "formats"
ISO = "2024-01-31T09:30:00.000Z"


def tweet(author, *mentioned):
    entities = {"entities": {"mentions": [{"start": 0, "username": f"u{i}", "id": i} for i in mentioned]}}
    return {"id": "9", "text": "hello,\nall", "author_id": author, "created_at": ISO} | (entities if mentioned else {})


def old_tweet(author, *mentioned):
    return {
        "created_at": "Wed Jan 31 09:30:00 +0000 2024",
        "source": "<a>web</a>",
        "user": {"id": 1, "screen_name": author, "created_at": "Mon Jan 01 00:00:00 +0000 2018"},
        "entities": {"hashtags": [{"text": "a"}], "user_mentions": [{"screen_name": name} for name in mentioned]},
    }


def status(author, *mentioned):
    account, *mentions = ({"username": name.split("@")[0], "acct": name} for name in (author, *mentioned))
    return {"id": "1", "created_at": ISO, "reblog": None, "account": account, "mentions": mentions}


def transfer(sender, recipient):
    return {"hash": "0x01", "from_address": sender, "to_address": recipient, "value": 5 * 10**22, "block_timestamp": T}


def payment(inputs, outputs):
    ends = ([{"index": 0, "addresses": [address], "value": 5} for address in side] for side in (inputs, outputs))
    return {"hash": "ab", "block_timestamp": T, "inputs": next(ends), "outputs": next(ends)}


SAMPLES = {
    "twitter": ([tweet("3"), tweet("1", "2", "3")], ["1 2", "1 3"]),
    "twitter-pages": ([{"data": [tweet("1", "2"), tweet("2", "3")]}, {"data": tweet("3", "1")}], ["1 2", "2 3", "3 1"]),
    "twitter-v1": ([old_tweet("cy"), {"delete": {"status": {}}}, old_tweet("ann", "bob", "cy")], ["ann bob", "ann cy"]),
    "mastodon": ([[status("ann", "bob@a.example", "bob"), status("bob")]], ["ann bob@a.example", "ann bob"]),
    "gab": ([status("ann", "bob"), status("bob")], ["ann bob"]),
    "ethereum-etl": ([transfer("0x0a", "0x0b"), transfer("0x0a", None)], ["0x0a 0x0b"]),
    "bitcoin-etl": ([payment([], ["m"]), payment("ab", "cd")], ["a c", "a d", "b c", "b d"]),
}


@pytest.mark.parametrize("config", sorted(FORMATS.glob("*.toml")), ids=lambda path: path.stem)
def test_format(file, config):
    records, pairs = SAMPLES[config.stem]
    name = file("".join(json.dumps(record) + "\n" for record in records))
    assert read_rows(name, **tomllib.loads(config.read_text())) == [(*pair.split(), T) for pair in pairs]
    assert json.loads(tide_command("inspect", name, "--config", config, "--json").out)["events"] == len(pairs)


def long_tweet(author, start, whole):
    return tweet(author, *start) | {"note_tweet": {"text": "long"} | tweet(author, *whole)}


LONG = {  # a reply's leading mentions need not be in the note, and a tweet may mention an account twice
    "twitter": ([long_tweet("1", "92", "2334"), long_tweet("2", "", "5")], "19 12 13 13 14 25"),
    "twitter-pages": ([{"data": [tweet("1", "2"), long_tweet("1", "3", "23")]}], "12 13 12"),
    "twitter-v1": ([old_tweet("a", "b") | {"extended_tweet": old_tweet("a", *"bcb")}], "ab ac ab"),
}


@pytest.mark.parametrize("name", LONG)
@pytest.mark.parametrize("short", [0, 150])
def test_the_mentions_of_a_long_tweet_count_once(file, name, short):
    (records, pairs), options = LONG[name], tomllib.loads((FORMATS / f"{name}.toml").read_text())
    plain = {"twitter": tweet("7", "8"), "twitter-pages": {"data": [tweet("7", "8")]}}.get(name, old_tweet("7", "8"))
    records, expected = [plain] * short + records, [(*pair, T) for pair in ["78"] * short + pairs.split()]
    text = "".join(json.dumps(record) + "\n" for record in records)
    for source in (file(text), file(" " + text, "parsed-by-python"), records):
        assert read_rows(source, **options) == expected
    assert read_rows([plain], **options) == [("7", "8", T)]
