"""The events that sums run over, as whole columns in time order."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import pyarrow as pa

from tide.engines.spilling import require_memory
from tide.engines.threads import in_threads
from tide.graph.log import Log
from tide.graph.pieces import Piece, stable_order
from tide.graph.vertices import NOBODY, Vertices, id_keys

_EVENT_BYTES = 40  # for an event's columns, and its places among those of its vertices and its pair


@dataclass(frozen=True, eq=False)
class Edges:
    """Events with two ends, as codes of `vertices`. `weight` and `until` are empty if no event has one."""

    vertices: Vertices
    src: np.ndarray
    dst: np.ndarray
    time: np.ndarray
    weight: np.ndarray
    until: np.ndarray

    @classmethod
    def of_log(cls, log: Log, before: int) -> Edges:
        pieces = log.before(before) or (Piece.empty(),)
        require_memory(sum(map(len, pieces)) * _EVENT_BYTES, "Making these features")
        names = {"src", "dst", "time", "weight", "until"} & {name for piece in pieces for name in piece.columns}
        columns = {name: np.concatenate([piece.column(name) for piece in pieces]) for name in names}
        if not (paired := columns["dst"] != NOBODY).all():
            columns = {name: column[paired] for name, column in columns.items()}
        return cls._in_time_order(log.vertices, columns)

    @classmethod
    def of_tables(cls, tables: Sequence[pa.Table], vertices: Vertices) -> Edges:
        """From timed events that all add an edge. An end that is not among the `vertices` is `NOBODY`.

        Threads can share the lookups in a fixed dictionary, and no event is keyed, so this is quicker than a log.
        """
        *starts, count = accumulate(map(len, tables), initial=0)
        require_memory(count * _EVENT_BYTES, "Making these features")
        columns = {"src": np.empty(count, np.uint32), "dst": np.empty(count, np.uint32)}
        numbers: dict[str, np.ndarray] = {"time": np.empty(count, np.int64)}
        if any("weight" in table.column_names for table in tables):
            numbers["weight"] = np.empty(count)

        def fill(block: tuple[int, pa.Table]) -> None:
            start, table = block
            for end, codes in columns.items():
                codes[start : start + len(table)] = vertices.find_keys(id_keys(table[end]))
            for name, values in numbers.items():
                values[start : start + len(table)] = table[name].to_numpy()

        list(in_threads(fill, zip(starts, tables, strict=True)))
        return cls._in_time_order(vertices, columns | numbers)

    @classmethod
    def _in_time_order(cls, vertices: Vertices, columns: dict[str, np.ndarray]) -> Edges:
        if (columns["time"][1:] < columns["time"][:-1]).any():
            order = stable_order(columns["time"])
            columns = dict(zip(columns, in_threads(lambda column: column[order], columns.values()), strict=True))
        return cls(vertices, **{"weight": np.empty(0), "until": np.empty(0, np.int64)} | columns)
