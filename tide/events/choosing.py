"""Choosing the layout: from the first rows, and from all the rows for what those leave open."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa

from tide.engines import Parts
from tide.errors import InputError
from tide.events.columns import Sample, choose_columns
from tide.events.conditions import Condition
from tide.events.dates import DAY_FIRST, MONTH_FIRST, is_dated, order_clues
from tide.events.ids import FLOATED
from tide.events.layout import Layout, Options
from tide.events.names import unit_of
from tide.events.numbers import decimal_clues
from tide.events.rows import Block, match, shown

Clues = Callable[[pa.Array], set[str]]


def choose_layout(sample: Sample, options: Options) -> Layout:
    columns, optional = choose_columns(sample, options.columns)
    time, dialect = columns["time"], getattr(sample.block, "dialect", None)
    if options.time_unit and is_dated(sample.values(time)):
        raise InputError(f"--time-unit is for numbers, but the column {time!r} has dates.")
    dated = bool(options.time_format) or (not options.time_unit and _has_no_numbers(sample, time))
    ends = [end for end in ("src", "dst") if dialect and sample.share(columns[end], FLOATED) == 1]
    integral = (
        all(end in ends or sample.share(columns[end], r"^-?\d+$") == 1 for end in ("src", "dst")) if ends else False
    )
    return Layout(
        columns=columns,
        optional=optional,
        clock=[name for name in sample.clock(time) if name not in columns.values()] if _wants_clock(options) else [],
        dated=dated,
        time_format=options.time_format,
        time_unit=options.time_unit or (None if dated else unit_of(time)),
        decimal=options.decimal,
        floated=ends if integral and len(ends) == 1 else [],
        undirected="sym" in sample.konect,
        bipartite="bip" in sample.konect,
        delimiter=dialect.delimiter if dialect else None,
        width=dialect.width if dialect else None,
        header=list(dialect.header) if dialect and dialect.header else None,
    )


def _has_no_numbers(sample: Sample, time: str) -> bool:
    return is_dated(values := sample.values(time)) or (len(values) > 0 and sample.numbers(time) is None)


def _wants_clock(options: Options) -> bool:
    pattern = options.time_format or ""
    return "%" not in pattern or "%H" in pattern or "%I" in pattern


def check_layout(layout: Layout, sample: Sample | None, options: Options) -> None:
    """Refuse options that ask for another reading than the one that is fixed."""
    given = {role: sample.resolve(name) if sample and name else name for role, name in options.columns.items()}
    differences = [
        (role, name, layout.columns.get(role))
        for role, name in given.items()
        if sample
        and name.casefold() != layout.columns.get(role, "").casefold()
        and sample.block.named == bool(layout.header or not layout.delimiter)
    ]
    for option in ("time_format", "time_unit", "decimal"):
        asked, fixed = getattr(options, option), getattr(layout, option)
        if asked and asked != fixed and (fixed or (option != "decimal" and (option == "time_format") != layout.dated)):
            differences.append((option.replace("_", "-"), asked, fixed))
    for option, asked, fixed in differences:
        before = f"took {fixed!r}" if fixed else "had none"
        raise InputError(f"--{option} is {asked!r}, but the first run {before}, and that fixes how the input is read.")


def conditions_of(options: Options, layout: Layout, sample: Sample) -> tuple[Condition, ...]:
    """A condition may name a column, give its position, or give its role, such as `kind`."""

    def column(name: str) -> str:
        role = name.lower()
        if match(name, sample.names, sample.label) is None and role in layout.columns and role not in layout.optional:
            return layout.columns[role]
        return "3" if role == "weight" and sample.konect else sample.resolve(name)

    return tuple(replace(condition, column=column(condition.column)) for condition in parsed_conditions(options))


def parsed_conditions(options: Options) -> list[Condition]:
    return [
        Condition.parse(text) for text in ([options.where] if isinstance(options.where, str) else options.where or ())
    ]


def settled(
    layout: Layout, sample: Sample, conditions: Sequence[Condition], blocks: Callable[[], Parts[Block]]
) -> Layout:
    """With the order of day and month, and the decimal mark, where the data needs them."""

    def gathered(names: Sequence[str], clues_of: Clues, is_open: Callable[[set[str]], bool]) -> set[str]:
        def in_block(block: Block) -> set[str]:
            return set().union(*map(clues_of, block.rows(names).columns.values()))

        clues = set().union(*(clues_of(sample.values(name)) for name in names))
        return clues.union(*blocks().map(in_block).collect()) if is_open(clues) else clues

    time = layout.columns["time"]
    if layout.dated and layout.time_format is None:
        clues = gathered([time], order_clues, lambda clues: clues == {"?"})
        orders = clues - {"?"}
        if clues and len(orders) != 1:
            cause = (
                "Some have the day first and some the month" if orders else "None says if the day or the month is first"
            )
            raise InputError(
                f"{sample.label} has dates such as {shown(sample.values(time)[0])}. {cause}: give --time-format "
                f"{DAY_FIRST} or {MONTH_FIRST}, or a pattern such as '%y/%m/%d'."
            )
        layout = replace(layout, time_format=orders.pop() if orders else None)

    names = [layout.columns[role] for role in ("weight", "time")[: 2 - layout.dated] if role in layout.columns]
    names += [condition.column for condition in conditions if condition.operator[0] in "<>"]
    if layout.decimal is None and layout.delimiter and names:
        doubts = {"?,", "?."} if layout.delimiter == ";" else {"?,"}  # semicolons come from where 1.234 is 1234

        def is_open(clues: set[str]) -> bool:
            return bool(clues & doubts) and len(clues & {".", ","}) != 1

        clues = gathered(names, decimal_clues, is_open)
        if is_open(clues):
            example = "1,234" if "?," in clues else "1.234"
            raise InputError(
                f"{sample.label} has numbers like {example}, which can be read two ways: give --decimal . or ,"
            )
        marks = clues & {".", ","}
        layout = replace(layout, decimal=marks.pop() if len(marks) == 1 else None)
    return layout
