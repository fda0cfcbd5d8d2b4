"""The JSON that is stored, key by key and format by format.

Nothing here is derived from a class, so a change to a class cannot change what is on disk. To store something new,
add its key, raise the format, and give `tide.state.upgrades` a step from the format before.
"""

from typing import Any

from tide.errors import InputError
from tide.events.layout import Layout
from tide.events.table import Traits
from tide.files.base import damaged
from tide.graph.pace import Pace
from tide.state.manifest import Manifest
from tide.state.upgrades import MANIFEST_STEPS, RUN_STEPS, Step

Record = dict[str, Any]  # a JSON object

FORMAT = 2  # of a state's manifest and of an output folder's run.json
_MANIFEST = (
    *("number", "name", "settings", "models", "traits", "sizes", "partitions", "warm", "whole_from", "erased"),
    *("time", "floor", "reached", "newest", "fed", "due", "tail", "reported", "late", "pace"),
    *("reading", "consumed", "offsets", "topics", "batch_ids", "table", "table_version"),
    *("out", "staged", "last_run", "latest", "shown"),
)
_TRAITS = ("integer_ids", "directed", "weighted", "kinded", "negative", "time_unit", "timezone")
_LAYOUT = (
    *("columns", "optional", "clock", "dated", "time_format", "time_unit", "decimal", "floated", "listed"),
    *("undirected", "bipartite", "delimiter", "width", "header", "time_set", "first_year", "split", "direction"),
)


def manifest_record(manifest: Manifest) -> Record:
    """What is stored of a manifest."""
    return {"format": FORMAT} | _record(manifest, _MANIFEST)


def manifest_from(stored: object, path: str) -> Manifest:
    """The manifest that was stored at `path`, in this format or an earlier one."""
    if not isinstance(stored, dict) or "format" not in stored:
        raise damaged(path, "it is no manifest")
    record = _upgraded(stored, MANIFEST_STEPS, path)
    if missing := [key for key in _MANIFEST if key not in record]:
        raise damaged(path, f"it lacks {', '.join(missing)}")
    return Manifest(format=stored["format"], **{key: record[key] for key in _MANIFEST})


def traits_record(traits: Traits) -> Record:
    """What a state stores of the traits of its events."""
    return _record(traits, _TRAITS)


def layout_record(layout: Layout) -> Record:
    """What a state stores of how its first input was read."""
    return _record(layout, _LAYOUT)


def pace_record(pace: Pace) -> Record:
    """What a state stores of the pace of its stream."""
    counts = {"recent": list(pace.recent.items()), "strays": list(pace.strays.items())}
    return counts | {"deliveries": pace.deliveries, "places": pace.places}


def pace_from(record: Record) -> Pace:
    """The stored pace. A new state, or one of the first format, has none."""
    if not record:
        return Pace()
    return Pace(
        dict(record["recent"]), dict(record["strays"]), record["deliveries"], tuple(map(tuple, record["places"]))
    )


def run_record(
    version: str, settings: Record, state: Record | None, last_run: Record, packed_until: str = ""
) -> Record:
    """`run.json`. `state` has the `name` and the last `commit` of the state that publishes to the folder, and the
    days before `packed_until` have been made one file each."""
    record = {"format": FORMAT, "tide": version, "settings": settings, "state": state, "last_run": last_run}
    return record | {"packed_until": packed_until}


def run_from(stored: Record, path: str) -> Record:
    """A `run.json` of this format or an earlier one, in this format. The first format has no number."""
    return _upgraded({"format": 1} | stored, RUN_STEPS, path)


def _record(value: object, keys: tuple[str, ...]) -> Record:
    return {key: getattr(value, key) for key in keys}


def _upgraded(record: Record, steps: dict[int, Step], path: str) -> Record:
    found = record["format"]
    if found not in range(1, FORMAT + 1):
        raise InputError(f"{path} has format {found}, and this Tide reads formats up to {FORMAT}: upgrade it.")
    try:
        for number in range(found, FORMAT):
            record = steps[number](record)
    except (LookupError, TypeError, AttributeError, ValueError, SyntaxError) as error:
        raise damaged(path, f"it is not as format {found} has it: {error!r}") from None
    return record
