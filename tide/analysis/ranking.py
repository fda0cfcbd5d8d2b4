"""Estimates, as the ranked table that users get: best first, and equal scores in the order of their ids.

Ids that spell an integer come first and go by value, whether or not they are text. So the first id that is no integer
changes no earlier rank.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.analysis.algorithm import Algorithm
from tide.analysis.estimates import Estimates
from tide.analysis.results import Rankings
from tide.engines.threads import in_threads
from tide.graph.aggregate import Aggregate
from tide.graph.attributes import Attributes
from tide.graph.bulk import count_lanes
from tide.graph.pieces import stable_order
from tide.kernels import ranks

_WORTH_THREADS = 1 << 19  # rows of a frame


@dataclass(frozen=True)
class TableOptions:
    """Tables have just the top `keep` rows, a column of each sample's own values, and the vertices' `attributes`."""

    keep: int | None = None
    samples: bool = False
    attributes: Attributes | None = None


@dataclass(frozen=True, eq=False)
class SortedVertices:
    """The numbers of an aggregate graph's vertices and their ids, both in the order of the ids."""

    numbers: np.ndarray
    ids: pa.Array

    @classmethod
    def of(cls, aggregate: Aggregate) -> SortedVertices:
        def compute() -> SortedVertices:
            vertices, codes = aggregate.log.vertices, aggregate.codes
            numbers = stable_order(vertices.order[codes])
            if vertices.texts is not None:
                numbers = numbers[integers_first(vertices.texts.take(codes[numbers]), aggregate.keys[numbers])]
            return cls(numbers, aggregate.ids_of(codes[numbers]))

        return aggregate.memo("sorted vertices", compute)

    def first_by(self, precedence: np.ndarray | None) -> SortedVertices:
        """In the order of an integer for each vertex, if there are any, and only then of the ids."""
        if precedence is None:
            return self
        order = stable_order(precedence[self.numbers])
        return SortedVertices(self.numbers[order], self.ids.take(order))


def integers_first(texts: pa.Array, keys: np.ndarray) -> np.ndarray:
    """From ids that are sorted as text, and their keys: the positions that put them in the order of ties."""
    values, integers = keys.view(np.int64), spells_integer(texts, keys)
    first = np.flatnonzero(integers)
    return np.concatenate([first[np.argsort(values[first])], np.flatnonzero(~integers)])


def spells_integer(texts: pa.Array, keys: np.ndarray) -> np.ndarray:
    """Which ids are integers. Such an id is its own key."""
    found = np.zeros(len(keys), bool)
    likely = np.flatnonzero(pc.less(texts, ":").to_numpy(zero_copy_only=False))  # which follows the digits
    found[likely] = pc.equal(pa.array(keys[likely].view(np.int64)).cast(texts.type), texts.take(likely))
    return found


def rankings(
    algorithm: Algorithm,
    times: tuple[int, ...],
    estimates: Estimates,
    vertices: SortedVertices,
    options: TableOptions,
    present: np.ndarray | None = None,
) -> Rankings:
    """`vertex, mean, stderr, low, high, rank` and any further columns. Lane i of the estimates is for `times[i]`.

    If there are masks of the lanes that each vertex is `present` in, it has a row in just those.
    """
    values = estimates.mean if estimates.mean.ndim == 2 else estimates.mean[:, None]
    present = np.ones(len(values), np.uint16) if present is None else present
    # Integer ids come straight out of the sort, unless other columns need to know the vertices.
    direct = pa.types.is_integer(vertices.ids.type) and estimates.is_exact and not estimates.columns
    items = np.array(vertices.ids.to_numpy()) if direct else np.arange(len(values))
    sizes = count_lanes(present)[: len(times)]
    found, mean = rank_lanes(values, present, vertices.numbers, items, sizes, algorithm.ascending, options.keep)
    sizes = sizes if options.keep is None else sizes.clip(max=options.keep)

    columns = {"vertex": found, "mean": mean, "stderr": np.zeros(len(mean)), "low": mean, "high": mean}
    counting = pa.array(np.arange(1, sizes.max() + 1))
    columns["rank"] = pa.chunked_array([counting[:size] for size in sizes.tolist()])
    if not direct:
        cells = vertices.numbers[found]
        if values.shape[1] > 1:
            cells = cells * values.shape[1] + np.repeat(np.arange(len(sizes)), sizes)
        columns["vertex"] = vertices.ids.take(found)
        if not estimates.is_exact:
            columns |= {name: getattr(estimates, name).take(cells) for name in ("stderr", "low", "high")}
        for name, column in estimates.columns.items():
            taken = column.take(cells)
            columns[name] = taken.dictionary_decode() if pa.types.is_dictionary(taken.type) else taken
    table = options.attributes.joined(pa.table(columns)) if options.attributes else pa.table(columns)
    return Rankings(algorithm.name, times, sizes.tolist(), table)


def rank_lanes(
    values: np.ndarray,
    present: np.ndarray,
    numbers: np.ndarray,
    items: np.ndarray,
    sizes: np.ndarray,
    ascending: bool,
    keep: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Sort the vertices of each lane by value, with NaN last, and then by their place in `numbers`.

    Lane i has `sizes[i]` vertices. It returns one lane after another: the `items` at those places, and the values.
    """
    sign, bits, ends = 1.0 if ascending else -1.0, len(numbers).bit_length(), sizes.cumsum()
    values = np.ascontiguousarray(values, np.float32 if values.dtype == np.float32 else np.float64)
    keys, means = np.empty(ends[-1], np.uint64), np.empty(ends[-1])
    lossless = ranks.pack_keys(values, present, numbers, sign, bits, ends - sizes, keys)
    spans = [slice(start, stop) for start, stop in zip((ends - sizes).tolist(), ends.tolist(), strict=True)]

    def sort(lane: int) -> None:
        part, mean = keys[spans[lane]], means[spans[lane]]
        part.sort()
        if lossless:
            ranks.unpack_keys(part[:keep], sign, bits, items, mean)
            return
        places = (part & np.uint64((1 << bits) - 1)).view(np.int64)
        own = values.take(numbers.take(places) * values.shape[1] + lane)
        order = np.argsort(sign * own, kind="stable")  # nearly in order, which a stable sort is quick to finish
        part.view(np.int64)[:], mean[:] = items.take(places.take(order)), own.take(order)

    list(in_threads(sort, range(len(spans)), None if len(keys) > _WORTH_THREADS else 1))
    if keep is not None:
        keys, means = (np.concatenate([column[span][:keep] for span in spans]) for column in (keys, means))
    return keys.view(np.int64), means
