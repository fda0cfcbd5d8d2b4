"""Which columns of the labels have their vertices and times, and how those times are read."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from tide.engines import Parts
from tide.errors import InputError
from tide.events.column_names import role_of, unit_of
from tide.events.detect.choosing import settled
from tide.events.detect.preview import Preview
from tide.events.layout import Layout, Options
from tide.events.rows import Chunk, listed, match
from tide.events.values.dates import is_dated, parse_dates
from tide.events.values.epochs import UnitClues, look_like_instants
from tide.events.values.ids import FLOATED
from tide.point_in_time.past import Past

_VERTEX_NAMES = ("vertex", "node", "user", "user_id", "account", "account_id", "id")


@dataclass(frozen=True)
class LabelOptions:
    """What the user has said of the labels. A column is a name, or a position from 1."""

    vertex: str | int | None = None
    src: str | int | None = None
    dst: str | int | None = None
    time: str | int | None = None
    time_format: str | None = None
    time_unit: str | None = None
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        Options(time_format=self.time_format, time_unit=self.time_unit, encoding=self.encoding)  # which checks them
        if self.vertex is not None and (self.src is not None or self.dst is not None):
            raise InputError("Labels are about a vertex, or about a src and a dst: name one or the other.")

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> LabelOptions:
        known = [field.name for field in fields(cls)]
        for name in keywords.keys() - known:
            raise InputError(f"{name!r} is no option of features. Those that read the labels are: {', '.join(known)}.")
        return cls(**keywords)


def label_layout(preview: Preview, options: LabelOptions, past: Past, blocks: Callable[[], Parts[Chunk]]) -> Layout:
    """The reading of the labels. Its columns are `vertex` or else `src` and `dst`, and `time` if there is one."""
    columns = _ends(preview, options)
    floated = all(1 in (preview.share(name, FLOATED), preview.share(name, r"^-?\d+$")) for name in columns.values())
    time = _column(preview, "time", options.time)
    if time is None and past.present is None:
        raise InputError(f"{preview.label} has no column of times: name it with --label-time. {listed(preview.names)}")
    if time is None:
        others = [name for name in preview.names if name not in columns.values()]
        for name in filter(preview.has_dates, others):  # to ignore these would be to look into their future
            raise InputError(f"{preview.label} has dates in {name!r}: name the labels' times with --label-time.")
        return Layout(columns=columns, floated=floated)

    values, form = preview.values(time), options.time_format
    dated = bool(form) or is_dated(values) or (len(values) > 0 and preview.numbers(time) is None)
    if not (form or options.time_unit) and past.time_format and not is_dated(values):
        fits = len(values) and not parse_dates(values, past.time_format, "UTC").null_count
        dated, form = (True, past.time_format) if fits else (dated, None)
    if dated and not past.clock.calendar:
        raise InputError(f"{preview.label} has dates for times, but the events' times are read as counters.")
    if dated and options.time_unit:
        raise InputError(f"--label-time-unit is for numbers, but the column {time!r} has dates.")
    unit = options.time_unit or unit_of(time)
    layout = Layout(columns=columns | {"time": time}, dated=dated, time_format=form, time_unit=unit, floated=floated)
    try:
        return settled(layout, preview, (), blocks)
    except InputError as error:
        raise for_labels(str(error)) from None


def for_labels(message: str) -> InputError:
    """A refusal of the reader of events, with the options that labels have in place of its own."""
    return InputError(re.sub(r"--(time-|encoding)", r"--label-\1", message))


def time_unit(layout: Layout, clues: UnitClues, past: Past) -> str:
    """The unit of labels whose times are numbers: that of the events, unless the sizes of both speak for themselves."""
    of_events = past.source.traits.time_unit
    recent = past.start is None or look_like_instants(np.array([past.start // 10**6]))
    evident = of_events is None or (recent and of_events in ("s", "ms", "us", "ns", "date"))
    unit = layout.time_unit or (clues.unit if evident or of_events is None else of_events)
    if past.start is not None and recent and not (layout.time_unit or clues.recent or unit == "date") and evident:
        raise InputError(f"{clues.high}, which is in no unit near the events' times: give --label-time-unit.")
    if objection := clues.objection(unit, asked=bool(layout.time_unit) or not evident):
        raise for_labels(objection)
    return unit


def _ends(preview: Preview, options: LabelOptions) -> dict[str, str]:
    if options.vertex is not None:
        return {"vertex": preview.resolve(str(options.vertex))}
    named_pair = options.src is not None or options.dst is not None
    if not named_pair and (vertex := match("vertex", preview.names, preview.label)):
        return {"vertex": vertex}
    src, dst = _column(preview, "src", options.src), _column(preview, "dst", options.dst)
    if src and dst:
        return {"src": src, "dst": dst}
    if not (src or dst) and len(found := _present(preview, _VERTEX_NAMES)) == 1:
        return {"vertex": found[0]}
    raise InputError(
        f"{preview.label} needs a column `vertex`, or `src` and `dst`: name them with --label-vertex, or with "
        f"--label-src and --label-dst. {listed(preview.names)}"
    )


def _present(preview: Preview, names: Sequence[str]) -> list[str]:
    return [found for name in names if (found := match(name, preview.names, preview.label))]


def _column(preview: Preview, role: str, given: str | int | None) -> str | None:
    """The column that was named, or has the role's own name, or else the one whose name usually means it."""
    if given is not None:
        return preview.resolve(str(given))
    found = _present(preview, [role]) or [name for name in preview.names if role_of(name) == role]
    if len(found) > 1:
        raise InputError(f"The labels' {role} could be {' or '.join(map(repr, found))}: name it with --label-{role}.")
    return found[0] if found else None
