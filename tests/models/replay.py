"""The oracle for every model: a stream replayed through plain dictionaries, in time order."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

SCHEMA = pa.schema({"src": pa.string(), "dst": pa.string(), "time": pa.int64(), "op": pa.string()})


def random_changes(seed, count=60, vertices=6, span=24, deleting=0.2):
    """Rows of `(src, dst, time, op)` in no order, with ties, repeats, self-loops and quiet stretches."""
    rng = np.random.default_rng(seed)
    times = rng.choice(np.arange(-4, span - 4), span * 2 // 3)
    odds = [0.9 - deleting, 0.1, deleting * 0.75, deleting * 0.25]
    rows = []
    for op in rng.choice(["add", "add_vertex", "delete", "delete_vertex"], count, p=odds).tolist():
        src, dst = (f"v{int(vertices * share**2)}" for share in rng.random(2))
        rows.append((src, None if op.endswith("vertex") else dst, int(rng.choice(times)), op))
    return rows


def table_of(rows):
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=SCHEMA)


def surviving(rows, time, directed=True):
    """The `(src, dst, time)` of each event before `time` that no deletion before `time` has removed."""
    events = defaultdict(list)
    for src, dst, when, op in sorted(rows, key=lambda row: (row[2], row[3].startswith("delete"))):
        pair = (src, dst) if directed or dst is None else tuple(sorted((src, dst)))
        if when >= time:
            break
        if op == "delete":
            events.pop(pair, None)
        elif op == "delete_vertex":
            events = defaultdict(list, {ends: whens for ends, whens in events.items() if src not in ends})
        else:
            events[pair].append(when)
    return [(*pair, when) for pair, whens in events.items() for when in whens]
