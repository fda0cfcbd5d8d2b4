"""What the user is told of a reading: what was taken, what was skipped, and what looks meant but was not used."""

from collections.abc import Sequence

from tide.events.column_names import side_of
from tide.events.conversion import ConversionStatistics
from tide.events.detect.preview import Preview
from tide.events.known_formats import FORMATS, format_of
from tide.events.layout import ROLES, Layout, Options
from tide.events.rows import mid_sentence, shown
from tide.events.table import EventTable
from tide.events.values.cells import INTERVALS
from tide.notices import inform, notice


def tell_reading(label: str, table: EventTable, findings: Sequence[ConversionStatistics]) -> None:
    """Say which columns were taken, and what became of the rows that gave no event."""
    layout, counts, traits = table.layout, table.counts, table.traits
    if layout is None:
        return
    roles = [role for role in ROLES if any(role in found.schema.names for found in findings)]
    small = all(found.clues.high.value < 1e8 for found in findings if found.clues) and layout.time_unit == "s"
    times = " (numbers)" if table.undated else f" ({'counters, or ' * small}{layout.time_form})"
    taken = (f"{role} = {layout.describe(role)}{times * (role == 'time')}" for role in roles)
    events = f"{counts.events:,} {'' if traits.directed else 'undirected '}event{'s' * (counts.events != 1)}"
    inform(f"Read {events} from {mid_sentence(label)}: {', '.join(taken)}.")
    if any(found.empty_items for found in findings):
        notice(f"Skipped {counts.empty:,} rows or items of their lists, which have no src or no dst.")
    elif counts.empty:
        notice(f"Skipped {counts.empty:,} of {counts.rows:,} rows, which have no src or no dst.")
    if counts.bad:
        notice(f"Set aside {counts.bad:,} of {counts.rows:,} rows, which cannot be read, in {table.bad_rows}.")
    if counts.filtered and not counts.events:
        notice(f"None of the {counts.rows:,} rows passes --where.")
    if marked := sum(found.marked for found in findings):
        notice(f"Read {marked:,} lines that start with # or % as rows. If they are comments, give --comments '#%'.")
    if layout.bipartite:
        notice("The two sides are separate sets of vertices, so their ids start with left: and right:.")
    if layout.time_set == INTERVALS:
        notice("Each interval is one event, at its start. Its end is not used.")
    if missing := sorted({each for found in findings for each in found.placeholders}):
        names = " and ".join(dict.fromkeys(shown(id) for _, id in missing))
        tests = " ".join(f"--where '{end}!={id}'" for end, id in missing)
        notice(f"An id is its text, so {names} is a vertex. If it stands for a missing value, give {tests}.")


def tell_unused(preview: Preview, layout: Layout, options: Options) -> None:
    """Point out a column of weights, a known format or two sets of ids that the reading takes no account of."""
    columns = layout.columns
    if options.weight is None:
        for name in preview.names:
            meant = name.lower() in ("weight", "count", "amount") and name not in columns.values()
            if meant and preview.numbers(name) is not None:
                notice(f"The column {shown(name)} is not used, so each event counts once. See --weight {name}.")
    if (known := format_of(preview.names)) and options.dst is None and columns["dst"] != FORMATS[known].dst:
        notice(f"This looks like an export that --format {known} reads, with {shown(FORMATS[known].dst)} as its dst.")
    if not layout.bipartite and (side_of(columns["src"]), side_of(columns["dst"])) == ("src", "dst"):
        src, dst = ({str(id) for id in preview.values(columns[end]).to_pylist()} for end in ("src", "dst"))
        if shared := src & dst:
            notice(
                f"{shown(min(shared))} is one vertex as {shown(columns['src'])} and as {shown(columns['dst'])}. "
                "If those are separate sets of ids, give --bipartite."
            )
