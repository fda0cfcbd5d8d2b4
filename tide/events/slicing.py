"""Events that have been read, filtered further or given back as a table."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.conditions import Condition
from tide.events.layout import Layout
from tide.events.rows import shown
from tide.events.table import EventTable, Op, with_whole_times
from tide.events.values.arrays import flags, whole
from tide.events.values.dates import TIMESTAMP
from tide.events.values.epochs import look_like_instants

_OP_NAMES = [op.name.lower() for op in Op]


def filtered(table: EventTable, tests: Sequence[str]) -> EventTable:
    """The events that pass all the tests, which are written as for `--where`."""
    schema, timezone = _schema(table), table.traits.timezone
    conditions = [_by_role(Condition.parse(test), table.layout, schema.names) for test in tests]
    dated = pa.types.is_timestamp(schema.field("time").type)
    layout = replace(
        table.layout or Layout(columns={}),
        columns={role: role for role in schema.names},
        dated=dated,
        time_unit=table.traits.time_unit,
    )
    if table.undated and any(condition.column == "time" and condition.is_dated(timezone) for condition in conditions):
        raise InputError(table.undated)

    def passing(part: pa.Table) -> pa.Table:
        wanted, named = np.ones(len(part), bool), _with_op_names(part)
        adds = part["op"].to_numpy() == Op.ADD if "op" in schema.names else wanted.copy()
        for condition in conditions:
            column = whole(named[condition.column])
            passed = condition.test(column, layout, timezone)[0]
            # A deletion that has no such value is about the events that do pass.
            silent = flags(pc.equal(column, "")) if condition.column == "kind" else flags(column.is_null())
            wanted &= passed | (~adds & (silent | (condition.column == "weight")))
        return part.filter(wanted)

    def note(part: pa.Table) -> tuple[int, float]:
        return len(part), (pc.min(part["weight"]).as_py() or 0) if "weight" in schema.names else 0

    parts = table.parts.map(passing).keep(note, "filtering the events")
    events, least = sum(size for size, _ in parts.notes), min(weight for _, weight in parts.notes)
    counts = replace(table.counts, events=events, filtered=table.counts.filtered + table.counts.events - events)
    traits = replace(table.traits, negative=f"an event has the weight {least:g}" if least < 0 else None)
    return replace(table, parts=parts, traits=traits, counts=counts, latest=None)


def collected(table: EventTable) -> pa.Table:
    """All the events in this process, with ops as words, and with instants for times unless they may be counters."""
    events = pa.concat_tables(part.replace_schema_metadata() for part in table.parts.collect())
    if not pa.types.is_timestamp(events["time"].type):
        small = table.traits.time_unit == "s" and not (len(events) and look_like_instants(events["time"].to_numpy()))
        if table.undated or small or not table.traits.time_unit:
            return _with_op_names(events)
        events = with_whole_times(events, table.traits, calendar=True)
    times = events["time"].cast(TIMESTAMP).cast(pa.timestamp("us", table.traits.timezone))
    return _with_op_names(events.set_column(2, "time", times))


def _schema(table: EventTable) -> pa.Schema:
    return table.parts.map(lambda part: part.schema).collect()[0]


def _by_role(condition: Condition, layout: Layout | None, roles: Sequence[str]) -> Condition:
    """A condition may name a role, or the column that the role was read from."""
    read_from = {name.casefold(): role for role, name in (layout.columns if layout else {}).items()}
    name = condition.column.casefold()
    if (role := name if name in roles else read_from.get(name)) not in roles:
        raise InputError(
            f"The events have {', '.join(roles)}, but no {shown(condition.column)}. To filter by another column of "
            "the source, give --where when it is read."
        )
    return replace(condition, column=str(role))


def _with_op_names(events: pa.Table) -> pa.Table:
    if "op" not in events.column_names:
        return events
    return events.set_column(events.column_names.index("op"), "op", pa.array(_OP_NAMES).take(events["op"]))
