"""What a state holds, for `tide inspect --state`."""

from typing import Any

from tide.files.locating import session_for
from tide.models.clock import EARLIEST
from tide.state.consumed import load_consumed
from tide.state.opening import clock_of, open_state


def describe_state(path: Any, spark: Any = None) -> dict[str, Any]:
    """Facts as JSON holds them. It checks that every file is there and whole, but reads no events."""
    ledger, manifest = open_state(path, session_for([path], spark))
    clock = clock_of(manifest)
    with ledger.guard(manifest.number):
        ledger.verify(manifest)
        consumed = load_consumed(ledger, manifest)
    facts = {
        "state": ledger.root,
        "format": manifest.format,
        "commit": manifest.number,
        **{name: value for name, value in manifest.settings.items() if value is not None},
        "time": clock.show(manifest.time),
        "open_from": clock.show(manifest.floor),
        "newest_event": None if manifest.newest == EARLIEST else clock.show(manifest.newest),
        "events_read": manifest.held + sum(part["forgotten"] for part in manifest.partitions),
        "events_held": manifest.held,
        "late_events": manifest.late,
        "partitions": len(manifest.partitions),
        "bytes": sum(manifest.sizes.values()),
        "files_tracked": len(consumed),
    }
    sources = {name: getattr(manifest, name) for name in ("offsets", "batch_ids", "table", "out")}
    if manifest.table_version is not None:
        facts["table_version"] = manifest.table_version
    return facts | {name: value for name, value in sources.items() if value} | {"last_run": manifest.last_run}
