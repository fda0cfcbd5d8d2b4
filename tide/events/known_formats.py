"""The columns of common exports, by the names that `--format` takes."""

from collections.abc import Collection
from typing import Any, NamedTuple

from tide.errors import InputError


class KnownFormat(NamedTuple):
    src: str
    dst: str
    time: str


FORMATS = {
    # Version 2 of the Twitter (X) API. `note_tweet` has the whole of a long tweet.
    "twitter": KnownFormat("author_id", "entities.mentions.id|note_tweet.entities.mentions.id", "created_at"),
    # Whole responses of version 2, as twarc2 and the filtered stream give them.
    "twitter-pages": KnownFormat(
        "data.author_id", "data.entities.mentions.id|data.note_tweet.entities.mentions.id", "data.created_at"
    ),
    "twitter-v1": KnownFormat(
        "user.screen_name",
        "entities.user_mentions.screen_name|extended_tweet.entities.user_mentions.screen_name",
        "created_at",
    ),
    # `acct` has the domain of an account on another server, which `username` lacks.
    "mastodon": KnownFormat("account.acct", "mentions.acct", "created_at"),
    "gab": KnownFormat("account.username", "mentions.username", "created_at"),
    "ethereum-etl": KnownFormat("from_address", "to_address", "block_timestamp"),
    "bitcoin-etl": KnownFormat("inputs.addresses", "outputs.addresses", "block_timestamp"),
}


def with_format(options: dict[str, Any]) -> dict[str, Any]:
    """The keywords of `tide.read`, with the columns of their `format` in its place. A column that is given wins."""
    options = dict(options)
    if (name := options.pop("format", None)) is None:
        return options
    if name not in FORMATS:
        raise InputError(f"--format must be one of {', '.join(FORMATS)}, not {name!r}.")
    return options | {role: column for role, column in FORMATS[name]._asdict().items() if options.get(role) is None}


def format_of(names: Collection[str]) -> str | None:
    """The format that a source with these columns seems to be in. Its first records may mention nobody."""
    for name, known in FORMATS.items():
        nested = "." in known.src or any(own.startswith(known.dst.partition(".")[0]) for own in names)
        if known.src in names and known.time in names and nested:
            return name
    return None
