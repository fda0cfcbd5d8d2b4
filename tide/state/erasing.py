"""Erasing vertices from a state, and from the rows of results that it keeps."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.ranking import integers_first
from tide.engines import Engine
from tide.events.values.ids import TEXT
from tide.graph.erasure import Erased
from tide.graph.timeline import Census, surveyed
from tide.graph.vertices import id_keys
from tide.state.ledger import Ledger
from tide.state.logs import load_logs, save_logs
from tide.state.manifest import Manifest
from tide.state.opening import clock_of
from tide.state.records import Record, pace_from, pace_record


def erased_state(ledger: Ledger, before: Manifest, attempt: str, erased: Erased, engine: Engine) -> Manifest:
    """Write the log without some vertices, and return the manifest that is to come next.

    The warm files go, since every score in them may owe something to those vertices. The next run starts cold, and
    works out the present time again.
    """
    clock = clock_of(before)
    logs, had = surveyed(load_logs(ledger, before, engine), clock, "loading the state")
    logs, left = surveyed(logs.map(erased.from_log), clock, "erasing")
    partitions, sizes = save_logs(ledger, attempt, logs, before)
    lost, pace = _counts(had) - _counts(left), pace_from(before.pace)
    after = replace(
        before,
        number=before.number + 1,
        partitions=partitions,
        warm={},
        tail=[[batch, count - lost[batch]] for batch, count in before.tail if count > lost[batch]],
        pace=pace_record(replace(pace, recent=Counter(pace.recent) - lost, strays=Counter(pace.strays) - lost)),
        erased=list(erased.plus(before.erased).hashes),
        latest=tops_without(before.latest, erased),
        shown=before.shown | {"analyze": {}},
    )
    return replace(after, sizes={name: (sizes.get(name) or before.sizes[name]) for name in after.files})


def rows_without(table: pa.Table, erased: Erased) -> pa.Table:
    """A table of results without the rows of erased vertices, or the same object if it does not name any.

    The ranks below such a row close up, and a group that it was the `label` of takes the name of another member.
    """
    if "vertex" not in table.column_names:
        return table
    gone = erased.among(table["vertex"])
    if gone.any():
        table = (_closed_up(table, gone) if "rank" in table.column_names else table).filter(~gone)
    if "label" in table.column_names and not pa.types.is_null(table["label"].type):
        return _relabelled(table, erased.among(table["label"]))
    return table


def tops_without(items: list[Record], erased: Erased) -> list[Record]:
    """The items of `Result.latest`, as `rows_without` leaves them."""
    return [
        item | {"top": {name: listed_without(rows, erased) for name, rows in item["top"].items()}} for item in items
    ]


def listed_without(rows: list[Record], erased: Erased) -> list[Record]:
    """`rows_without`, for rows as JSON holds them."""
    names = [name for name in ("vertex", "rank", "label") if rows and name in rows[0]]
    table = pa.table({name: [row[name] for row in rows] for name in names} | {"row": range(len(rows))})
    return [rows[row.pop("row")] | row for row in rows_without(table, erased).to_pylist()]


def _counts(census: Census) -> Counter[int]:
    return Counter(dict(zip(census.batches.tolist(), census.counts.tolist(), strict=True)))


def _rankings(table: pa.Table) -> list[slice]:
    """The rows of each time and model, which lie together."""
    starts = np.zeros(len(table), bool)
    for name in {"time", "model"} & set(table.column_names):
        starts[1:] |= np.asarray(pc.not_equal(table[name][1:], table[name][:-1]), bool)
    return [slice(*ends) for ends in pairwise([0, *np.flatnonzero(starts).tolist(), len(table)])]


def _closed_up(table: pa.Table, gone: np.ndarray) -> pa.Table:
    ranks = table["rank"].to_numpy().copy()
    for rows in _rankings(table):
        ranks[rows] -= np.sort(ranks[rows][gone[rows]]).searchsorted(ranks[rows])
    return table.set_column(table.column_names.index("rank"), "rank", pa.array(ranks))


def _relabelled(table: pa.Table, orphaned: np.ndarray) -> pa.Table:
    """Each group of `orphaned` rows takes the first id among them that is no label yet, or else has none."""
    if not orphaned.any():
        return table
    labels, vertices = (table[name].cast(TEXT).combine_chunks() for name in ("label", "vertex"))
    sources = np.arange(len(table))  # of each row's label, among the labels, the vertices and a null
    for rows in _rankings(table):
        own = labels[rows]
        for label in pc.unique(own.filter(orphaned[rows])):
            members = rows.start + np.flatnonzero(pc.equal(own, label).fill_null(False))
            free = members[~np.asarray(pc.is_in(vertices.take(members), own))]
            free = free[pc.sort_indices(vertices.take(free)).to_numpy()]
            free = free[integers_first(vertices.take(free), id_keys(vertices.take(free)))]
            sources[members] = len(table) + (free[0] if len(free) else len(table))
    column = pa.concat_arrays([labels, vertices, pa.nulls(1, TEXT)]).take(sources).cast(table["label"].type)
    return table.set_column(table.column_names.index("label"), "label", column)
