"""Reading, as plain Python values."""

from tide.events.reading import read_table

T = 1_706_693_400  # 2024-01-31 09:30 UTC


def rows_of(table, calendar=True):
    """Tuples with ids as text, and instants in seconds."""
    found = []
    for part in table.timed(calendar).collect():
        for row in part.to_pylist():
            src, dst, time, *rest = row.values()
            found.append((str(src), None if dst is None else str(dst), time / 1e6 if calendar else time, *rest))
    return found


def read_rows(source, calendar=True, **options):
    return rows_of(read_table(source, **options), calendar)
