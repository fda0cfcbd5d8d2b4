"""Which column is which: from the options, from the names, or from the conventions of the field."""

from collections.abc import Mapping, Sequence

import numpy as np

from tide.errors import InputError
from tide.events.column_names import are_twins, role_of, side_of
from tide.events.detect.preview import Preview
from tide.events.formats.dialect import CLOCK
from tide.events.known_formats import format_of
from tide.events.rows import listed, match, shown
from tide.events.values.arrays import matches, trimmed

_MANY = 20  # rows, among which a vertex would come twice


def choose_columns(preview: Preview, asked: Mapping[str, str], bipartite: bool) -> tuple[dict[str, str], list[str]]:
    """The column of each role, and the roles that were not asked for and are taken wherever a file has them."""
    columns = {role: preview.resolve(name) for role, name in asked.items() if name}
    columns = _ends_by_pair(preview, columns, bipartite) | columns
    columns = _by_name(preview, columns) if preview.block.named else _by_convention(preview, columns, asked)
    for one, other in (("src", "dst"), ("src", "time"), ("dst", "time")):
        if columns[one] == columns[other]:
            raise InputError(f"--{one} and --{other} are both the column {columns[one]!r}.")
    optional = []
    for role in ("kind", "op"):
        if role in asked or role in columns or any(name.startswith(f"{role}.") for name in preview.names):
            continue
        name = match(role, preview.names, preview.label)
        if name is None and role == "op":
            others = (name for name in preview.names if name.lower() in ("operation", "action"))
            name = next((n for n in others if preview.share(n, "(?i)^(add|delete)(_vertex)?$") == 1), None)
        if name is None or (name not in columns.values() and (role == "kind" or preview.has_ops(name))):
            columns[role] = name or role
            optional.append(role)
    return columns, optional


def _ends_by_pair(preview: Preview, given: Mapping[str, str], bipartite: bool) -> dict[str, str]:
    """The ends whose names tell only together: `u` and `i`, or in `bipartite` data a user and an item."""
    names = [name for name in preview.names if name not in given.values()]
    ends = {name.lower(): name for name in names if role_of(name) in ("src", "dst")}
    if ends.keys() == {"u", "i"}:
        return {"src": ends["u"], "dst": ends["i"]}
    sides = {role: [name for name in names if side_of(name) == role] for role in ("src", "dst")}
    return {role: found[0] for role, found in sides.items() if len(found) == 1 and bipartite and not ends}


def _by_name(preview: Preview, columns: dict[str, str]) -> dict[str, str]:
    def free() -> list[str]:
        clock = preview.clock(columns["time"]) if "time" in columns else []
        return [name for name in preview.names if name not in columns.values() and name not in clock]

    for role in ("time", "src", "dst"):
        if role not in columns:
            found = _times_by_name(preview, free()) if role == "time" else _ends_by_name(preview, free(), role)
            if len(found) > 1:
                raise InputError(
                    f"{preview.label} could have its {role} in {' or '.join(map(shown, found))}: give --{role}."
                )
            columns |= {role: found[0]} if found else {}
    missing = [role for role in ("src", "dst", "time") if role not in columns]
    left = [
        name for name in free() if name.lower() not in ("weight", "kind", "op") and name not in preview.block.beside
    ]
    if missing and len(left) == len(missing) and not any(map(role_of, left)):
        guess = columns | dict(zip(missing, left, strict=True))
        ends = guess["src"], guess["dst"]
        known = len({"src", "dst"} & columns.keys())
        paired = known == 2 or (_overlap(preview, *ends) > 0.1 if known else are_twins(*ends))
        guessed = [guess[role] for role in missing if role != "time"]
        paired &= not any(
            name.lower() in ("id", "index", "1") or _is_unique(preview, name, _MANY) for name in guessed if known
        )
        if paired and ("time" in columns or preview.has_instants(left[-1])):
            return guess
    if missing:
        what, options = (
            " and ".join(dash + role for role in missing).replace(" and", ",", len(missing) // 3) for dash in ("", "--")
        )
        hint = ""
        if known_format := format_of(preview.names):
            hint = f" It looks like an export that --format {known_format} reads."
        elif {"src", "dst"} <= set(map(side_of, preview.names)):
            hint = " If it joins two separate sets of ids, such as users and items, give --bipartite."
        raise InputError(
            f"{preview.label} does not say which column is its {what}: give {options}. {listed(preview.names)}{hint}"
        )
    return columns


def _times_by_name(preview: Preview, names: Sequence[str]) -> list[str]:
    found = [name for name in names if role_of(name) == "time"]
    if len(found) < 2:
        return found or [name for name in names if role_of(name) is None and preview.has_dates(name)]
    found = [name for name in found if preview.share(name, CLOCK) < 0.9] or found
    found = [name for name in found if name not in preview.block.beside] or found
    instants = [name for name in found if preview.has_instants(name)]
    if own := [name for name in found if name.lower() == "time" and (name in instants or not instants)]:
        return own
    finer = [name for name in found if name.lower() not in ("date", "dt")]  # those are often kept beside a full time
    return finer if len(finer) == 1 and finer[0] in instants else found


def _ends_by_name(preview: Preview, names: Sequence[str], role: str) -> list[str]:
    found = [name for name in names if role_of(name) == role]
    found = [name for name in found if name not in preview.block.beside] or found
    return [name for name in found if name.lower() == role] or found


def _by_convention(preview: Preview, columns: dict[str, str], asked: Mapping[str, str]) -> dict[str, str]:
    """SNAP's `src dst time`, KONECT's `src dst weight time`, Higgs's `src dst time kind` or `time src dst`."""
    names = [name for name in preview.block.names if len(preview.values(name))]
    names = names if len(names) >= 3 else list(preview.block.names)
    for name in [name for name in names if preview.has_dates(name)]:
        names = [other for other in names if other not in preview.clock(name)]
    if "time" not in columns:
        columns["time"] = _time_position(preview, names, columns)
    left = [name for name in names if name not in columns.values()]
    if len(left) > 1 and not ({"src", "dst"} & columns.keys() or preview.konect):
        _refuse_doubtful_ends(preview, names, columns["time"], left)
    for role in ("src", "dst"):
        if role not in columns:
            if not left:
                raise _unclear(preview, "does not have the three columns src, dst and time")
            columns[role] = left.pop(0)
    if ("dynamic" in preview.konect and left and "op" not in asked) or (
        len(left) == 1 and preview.has_ops(left[0], words=True) and "op" not in asked
    ):
        columns["op"] = left[0]
    elif left == names[3:] and len(left) == 1 and preview.numbers(left[0]) is None and "kind" not in asked:
        columns["kind"] = left[0]
    return columns


def _time_position(preview: Preview, names: Sequence[str], columns: Mapping[str, str]) -> str:
    free = [name for name in names if name not in columns.values()]
    if preview.konect and len(names) == 3:
        raise _unclear(preview, "has no times, since the third column of a KONECT file is a weight")
    if preview.konect and len(names) > 3:
        return names[3]
    if len(names) < 3:
        raise _unclear(preview, "does not have the three columns src, dst and time")
    dated = [name for name in free if preview.has_dates(name)]
    usual = [name for name in free if name != names[1] or "dst" in columns or columns.get("src") == names[2]]
    numeric = [name for name in usual if preview.numbers(name) is not None]
    found = dated or [name for name in numeric if preview.has_instants(name)]
    if not found or (not dated and found[0] == names[0] and "src" not in columns):
        found = _among_numbers(preview, names, found, numeric)
    if len(found) == 1:
        return found[0]
    raise _unclear(
        preview, f"could have its time in column {' or '.join(found)}" if found else "has no column of times"
    )


def _among_numbers(preview: Preview, names: Sequence[str], instants: list[str], numeric: list[str]) -> list[str]:
    """Where times are small, or ids are as large as times, it is order and shared values that tell them apart."""
    first, second, third = names[:3]
    later = [name for name in instants if name != first] or [name for name in numeric if name != first]
    leading = preview.numbers(first) if first in numeric else None
    if leading is not None:
        if instants == [first] and not preview.has_instants(second):
            return [first]
        if not later:
            return [first] if instants or preview.numbers(second) is None else []
        ordered = _ascends(leading) and not all(_ascends(preview.numbers(name)) for name in later)
        shared = _overlap(preview, second, third) - 2 * _overlap(preview, first, second) if ordered else 0
        if shared > 0 and len(set(leading)) > 2 and not (leading % 20).any():  # SocioPatterns' sensors tick every 20 s
            return [first]
        if instants == [first] or shared > 0.1:
            return [first, *later]
    values = preview.numbers(later[0]) if len(later) == 1 and not instants else None
    if values is not None and values.dtype.kind == "f" and not _ascends(values):
        raise _unclear(preview, f"may have weights in column {later[0]}, and no times")
    return later


def _refuse_doubtful_ends(preview: Preview, names: Sequence[str], time: str, left: Sequence[str]) -> None:
    """Ask, unless the data fit the convention that the first two of the columns that are `left` are src and dst."""
    src, dst, *spare = left
    if time in names[names.index(src) : names.index(dst)]:
        raise _unclear(preview, f"has its time in column {time}, so it does not tell who sent")
    numbers = preview.numbers(src) if spare else None
    if numbers is not None and len(numbers) >= 8 and numbers[0] in (0, 1) and (np.diff(numbers) == 1).all():
        raise _unclear(preview, f"may have row numbers in column {src}")
    shared, many = _overlap(preview, src, dst), len(preview.values(src)) >= _MANY
    for end, other in ((src, dst), (dst, src)):
        if not shared and _is_unique(preview, end, 2):
            recurs = 1 < len(preview.values(other).unique()) < len(preview.values(other))
            if (many and (spare or recurs)) or (spare and _shapes(preview, end).isdisjoint(_shapes(preview, other))):
                raise _unclear(preview, f"has another value in each row of column {end}, which may be the row's own id")
        for name in spare:
            telling = many or preview.numbers(name) is None or (not shared and _is_unique(preview, end, 3))
            if telling and len(preview.values(name).unique()) > 1 and _overlap(preview, other, name) > 2 * shared + 0.2:
                raise _unclear(preview, f"may have vertices in column {name}, which shares values with column {other}")


def _is_unique(preview: Preview, name: str, least: int) -> bool:
    """Whether a column has at `least` so many values, and none of them twice."""
    return len(preview.values(name).unique()) == len(preview.values(name)) >= least


def _shapes(preview: Preview, name: str) -> set[tuple[bool, bool]]:
    """For each value of a column, whether it has digits and whether it has letters."""
    text = trimmed(preview.values(name))
    return set(zip(matches(text, r"\d").tolist(), matches(text, r"\pL").tolist(), strict=True))


def _ascends(numbers: np.ndarray | None) -> bool:
    return numbers is not None and bool((numbers[1:] >= numbers[:-1]).all())


def _overlap(preview: Preview, one: str, other: str) -> float:
    """The share of two columns' values that both have."""
    a, b = (set(trimmed(preview.values(name)).to_pylist()) for name in (one, other))
    return len(a & b) / max(1, len(a | b))


def _unclear(preview: Preview, what: str) -> InputError:
    rows = preview.block.parse([])
    first = f" Its first row is {shown(rows.text(0))}." if rows.count and rows.text(0) else ""
    return InputError(
        f"{preview.label} has no header, and {what}: give --src, --dst and --time by position from 1.{first}"
    )
