"""Choosing the layout: from the first rows, and from all the rows for what those leave open."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from tide.engines import Parts
from tide.engines.threads import in_threads
from tide.errors import InputError
from tide.events.column_names import unit_of
from tide.events.conditions import Condition
from tide.events.detect.columns import choose_columns
from tide.events.detect.preview import Preview
from tide.events.formats.graph_files import EDGE_TYPE
from tide.events.formats.typed import ArrowBlock
from tide.events.layout import ROLES, Layout, Options
from tide.events.rows import Chunk, match, shown
from tide.events.values.arrays import is_text, matches
from tide.events.values.cells import INTERVALS, LISTED, TIMESTAMPS, ends_refusal, has_ends, look_like_lists
from tide.events.values.dates import DAY_FIRST, MONTH_FIRST, is_dated, orders_of, short_dates
from tide.events.values.ids import FLOATED
from tide.events.values.numbers import decimal_clues


def choose_layout(preview: Preview, options: Options) -> Layout:
    columns, optional = choose_columns(preview, options.columns, options.bipartite)
    time, ends, dialect = columns["time"], (columns["src"], columns["dst"]), getattr(preview.block, "dialect", None)
    if options.time_unit and is_dated(preview.values(time)):
        raise InputError(f"--time-unit is for numbers, but the column {time!r} has dates.")
    if not options.time_unit and dialect and preview.share(time, r"^\d[.,]\d{1,5}E\+(09|1\d)$") == 1:
        raise InputError(
            f"{preview.label} has times such as {shown(preview.values(time)[0])}, which a spreadsheet has rounded: "
            "export them with all their digits, or give --time-unit to take them as they are."
        )
    yearly = time.lower() == "year" and not options.time_unit and preview.share(time, r"^[12]\d{3}$") == 1
    time_format = options.time_format or (
        "%Y" if yearly else None if options.time_unit else preview.month_pattern(time)
    )
    dated = bool(time_format) or (not options.time_unit and _has_no_numbers(preview, time))
    integral = [
        name for name in ends if dialect and 1 in (preview.share(name, FLOATED), preview.share(name, r"^-?\d+$"))
    ]
    listed = [name for name in ends if is_text(preview.values(name)) and preview.share(name, LISTED) == 1]
    split = options.split or ("none" if preview.block.whole_ids else None)
    if split is None:
        _refuse_lists(preview, [name for name in ends if name not in listed])
    _refuse_pairs(preview, time)
    types = (name for name in preview.names if name.lower() in ("type", EDGE_TYPE) and name not in columns.values())
    return Layout(
        columns={role: columns[role] for role in ROLES if role in columns},
        optional=optional,
        clock=[name for name in preview.clock(time) if name not in columns.values()] if _wants_clock(options) else [],
        dated=dated,
        time_format=time_format,
        time_unit=options.time_unit or (None if dated else unit_of(time)),
        time_set=_time_set(preview, time, options.time_set),
        first_year=options.first_year,
        decimal=options.decimal,
        floated=len(integral) == 2,
        listed=listed,
        split=split,
        direction=next((name for name in types if preview.share(name, "(?i)^((un)?directed|mutual)$") > 0.5), None),
        undirected="sym" in preview.konect,
        bipartite=options.bipartite or "bip" in preview.konect,
        delimiter=dialect.delimiter if dialect else None,
        width=dialect.width if dialect else None,
        header=list(dialect.header) if dialect and dialect.header else None,
    )


def _refuse_lists(preview: Preview, ends: Sequence[str]) -> None:
    for name, other in zip(ends, reversed(ends), strict=True):
        if (several := look_like_lists(preview.values(name), preview.values(other))) is not None:
            cell = preview.values(name)[int(several.argmax())].as_py()
            mark = next(mark for mark in ";|," if mark in cell)
            raise InputError(
                f"{preview.label} has cells such as {shown(cell)} in the column {shown(name)}, which may be several "
                f"ids: give --split '{mark}' for an event with each, or --split none if a cell is one id."
            )


def _refuse_pairs(preview: Preview, time: str) -> None:
    """Lists of lists would be spread into times, although they are (time, index) pairs or (start, end) pairs."""
    if isinstance(block := preview.block, ArrowBlock) and time in block.table.column_names:
        items = getattr(block.table[time].type, "value_type", None)
        if hasattr(items, "value_field"):
            raise InputError(
                f"{preview.label} has lists of lists in {shown(time)}: give --time a column of times alone."
            )


def _time_set(preview: Preview, time: str, asked: str | None) -> str | None:
    """What Gephi's sets of times hold. `<[2020, 2021]>` alone may be two times or one interval."""
    if (cells := preview.time_sets(time)) is None or asked:
        return asked
    if "interval" in time.lower() or matches(cells, r"(?i)[;()]|inf").any():
        if any(map(has_ends, cells.to_pylist())):
            raise ends_refusal(preview.label)
        return INTERVALS
    if "stamp" in time.lower() or matches(cells, r"^<\[[^,]*\]>$|,.*,").any():
        return TIMESTAMPS
    raise InputError(
        f"{preview.label} has times such as {shown(cells[0])}, which may be two events or the span of one: give "
        f"--time-set {TIMESTAMPS} or --time-set {INTERVALS}."
    )


def _has_no_numbers(preview: Preview, time: str) -> bool:
    return is_dated(values := preview.values(time)) or (len(values) > 0 and preview.numbers(time) is None)


def _wants_clock(options: Options) -> bool:
    pattern = options.time_format or ""
    return "%" not in pattern or "%H" in pattern or "%I" in pattern


def check_layout(layout: Layout, preview: Preview | None, options: Options) -> None:
    """Refuse options that ask for another reading than the one that is fixed."""
    given = {role: preview.resolve(name) if preview and name else name for role, name in options.columns.items()}
    differences = [
        (role, name, layout.columns.get(role))
        for role, name in given.items()
        if preview
        and name.casefold() != layout.columns.get(role, "").casefold()
        and preview.block.named == bool(layout.header or not layout.delimiter)
    ]
    for option in ("time_format", "time_unit", "decimal"):
        asked, fixed = getattr(options, option), getattr(layout, option)
        if asked and asked != fixed and (fixed or (option != "decimal" and (option == "time_format") != layout.dated)):
            differences.append((option.replace("_", "-"), asked, fixed))
    for option in ("split", "time_set", "first_year"):
        asked, fixed = getattr(options, option), getattr(layout, option)
        if asked and fixed and asked != fixed:
            differences.append((option.replace("_", "-"), asked, fixed))
    if options.bipartite and not layout.bipartite:
        raise InputError("--bipartite is given, but not in the first run, and that fixes how the input is read.")
    for option, asked, fixed in differences:
        before = f"took {fixed!r}" if fixed else "had none"
        raise InputError(f"--{option} is {asked!r}, but the first run {before}, and that fixes how the input is read.")


def conditions_of(options: Options, layout: Layout, preview: Preview) -> tuple[Condition, ...]:
    """A condition may name a column, give its position, or give its role, such as `kind`."""

    def column(name: str) -> str:
        role = name.lower()
        if match(name, preview.names, preview.label) is None and role in layout.columns and role not in layout.optional:
            return layout.columns[role]
        return "3" if role == "weight" and preview.konect else preview.resolve(name)

    return tuple(replace(condition, column=column(condition.column)) for condition in parsed_conditions(options))


def parsed_conditions(options: Options) -> list[Condition]:
    return [
        Condition.parse(text) for text in ([options.where] if isinstance(options.where, str) else options.where or ())
    ]


def settled(
    layout: Layout, preview: Preview, conditions: Sequence[Condition], blocks: Callable[[], Parts[Chunk]]
) -> Layout:
    """With the order of day and month, and the decimal mark, where the data needs them."""
    time, gathered = layout.columns["time"], partial(_gathered, preview, blocks)
    if layout.dated and layout.time_format is None:
        # With two digits to the year, all the dates are needed to see that it does not come first.
        dates = gathered([time], short_dates, lambda seen: bool(seen) and (not orders_of(seen) or min(seen)[0] < 100))
        if dates and len(orders := orders_of(dates)) != 1:
            cause = "Some have the day first and some the month" if orders else "They do not show which part is the day"
            raise InputError(
                f"{preview.label} has dates such as {shown(preview.values(time)[0])}. {cause}: give --time-format "
                f"{DAY_FIRST} or {MONTH_FIRST}, or a pattern such as '%y/%m/%d'."
            )
        layout = replace(layout, time_format=orders.pop() if dates else None)

    names = [layout.columns[role] for role in ("weight", "time")[: 2 - layout.dated] if role in layout.columns]
    names += [condition.column for condition in conditions if condition.operator[0] in "<>"]
    if layout.decimal is None and layout.delimiter and names:
        doubts = {"?,", "?."} if layout.delimiter == ";" else {"?,"}  # semicolons come from where 1.234 is 1234

        def is_open(clues: set[str]) -> bool:
            return bool(clues & doubts) and len(clues & {".", ","}) != 1

        if is_open(clues := gathered(names, decimal_clues, is_open)):
            example = "1,234" if "?," in clues else "1.234"
            raise InputError(
                f"{preview.label} has numbers like {example}, which can be read two ways: give --decimal . or ,"
            )
        marks = clues & {".", ","}
        layout = replace(layout, decimal=marks.pop() if len(marks) == 1 else None)
    return layout


def _gathered(
    preview: Preview,
    blocks: Callable[[], Parts[Chunk]],
    names: Sequence[str],
    clues_of: Callable[[pa.Array], set[Any]],
    is_open: Callable[[set[Any]], bool],
) -> set[Any]:
    """The clues in some columns of the preview, and in all the blocks if those leave the question open."""

    def in_block(block: Chunk) -> set[Any]:
        return set().union(*map(clues_of, block.rows(names).columns.values()))

    clues = set().union(*(clues_of(preview.values(name)) for name in names))
    if not is_open(clues):
        return clues
    return clues.union(*blocks().map_parts(lambda _, some: [set().union(*in_threads(in_block, some))]).collect())
