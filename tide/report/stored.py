"""`_report.json`, as plain values. Its keys are spelt out, so that a change to the classes cannot change it."""

from typing import Any

from tide.report.records import Backing, Change, Counting, Front, Moment, Row
from tide.report.wording import title

Record = dict[str, Any]
_FORMAT = 2
_KEYS = ("every", "timezone", "look_back", "names", "health", "source", "simulated", "changes")
_MOMENT_KEYS = ("time", "complete", "measures", "rankings", "errors", "backings")
_FRONT_KEYS = (
    *("time", "complete", "models", "tables", "rankings", "drawn", "ties", "directed", "ascending"),
    *("titles", "backings", "backed_by", "tested", "changed"),
)
_DRAWN_IN_FORMAT_1 = 30


def to_record(fields: Record) -> Record:
    """From the fields of a digest."""
    moments = [{key: getattr(moment, key) for key in _MOMENT_KEYS} for moment in fields["moments"]]
    front = {key: getattr(fields["front"], key) for key in _FRONT_KEYS}
    return {"format": _FORMAT, "moments": moments, "front": front} | {key: fields[key] for key in _KEYS}


def from_record(record: Record) -> Record:
    """The fields of a digest, from a record of this format or an earlier one."""
    if record["format"] == 1:
        record = _upgraded(record)
    elif record["format"] != _FORMAT:
        raise ValueError(f"it has format {record['format']}, and this version of Tide reads up to format {_FORMAT}")
    front = _with_backings(record["front"], _FRONT_KEYS)
    front["models"] = {label: Counting(*counting) for label, counting in front["models"].items()}
    front["ties"] = list(map(tuple, front["ties"]))
    for tables in front["tables"].values():
        tables.update({name: [Row(*row) for row in rows] for name, rows in tables.items()})
    return {key: record[key] for key in _KEYS} | {
        "moments": [Moment(**_with_backings(moment, _MOMENT_KEYS)) for moment in record["moments"]],
        "front": Front(**front),
        "changes": [Change(*change) for change in record["changes"]],
    }


def _with_backings(record: Record, keys: tuple[str, ...]) -> Record:
    backings = {vertex: Backing(*backing) for vertex, backing in record["backings"].items()}
    return {key: record[key] for key in keys} | {"backings": backings}


def _upgraded(record: Record) -> Record:
    """Format 1 had no errors, backings or changes, and knew a model only by its label."""
    front, models = record["front"], {}
    for label, description in front["models"].items():
        kind, _, rest = label.partition(" ")
        models[label] = [kind, description, rest if kind == "window" else "", front["time"]]
    front = front | {
        "complete": any(moment["complete"] and moment["time"] == front["time"] for moment in record["moments"]),
        "models": models,
        "drawn": list(next(iter(front["rankings"].values()), ()))[:_DRAWN_IN_FORMAT_1],
        "titles": {name: title(name) for tables in front["tables"].values() for name in tables},
        "backings": {},
        "backed_by": "in",
        "tested": None,
        "changed": {},
    }
    moments = [moment | {"errors": None, "backings": {}} for moment in record["moments"]]
    return record | {"front": front, "moments": moments, "changes": []}
