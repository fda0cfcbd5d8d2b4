"""The peers of `windows`: what a careful user would write with NumPy and SciPy, one time slice after another."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csgraph, csr_array


class Slices:
    """Events, sorted by time and with coded ends, cut into batches of `every`. A `window` of None is the snapshot."""

    def __init__(self, table: pa.Table, every: int, window: int | None = None) -> None:
        order = np.argsort(table["time"].to_numpy(), kind="stable")
        ends = pa.chunked_array(table["src"].chunks + table["dst"].chunks).combine_chunks().dictionary_encode()
        by_id = np.argsort(ends.dictionary.to_numpy())
        self.ids, codes = ends.dictionary.to_numpy()[by_id], np.argsort(by_id)[ends.indices.to_numpy()]
        self.src, self.dst = codes[: len(order)][order], codes[len(order) :][order]
        self.time = table["time"].to_numpy()[order]
        self.times = np.arange(self.time[0] // every + 1, self.time[-1] // every + 2) * every
        self.stops = self.time.searchsorted(self.times)
        self.firsts = self.time.searchsorted(self.times - window) if window else self.stops * 0

    def _graphs(self) -> Iterator[tuple[np.ndarray, np.ndarray, slice]]:
        """Each time's vertices, their in-degrees, and its events. Counts are carried from one time to the next."""
        sent, received = np.zeros((2, len(self.ids)), np.int64)
        tail = head = 0
        for first, stop in zip(self.firsts.tolist(), self.stops.tolist(), strict=True):
            if stop - first < len(self.ids) // 16:  # too small to be worth a pass over all the ids
                vertices, codes = np.unique([self.dst[first:stop], self.src[first:stop]], return_inverse=True)
                yield vertices, np.bincount(codes[0], minlength=len(vertices)), slice(first, stop)
                continue
            for counts, ends in ((sent, self.src), (received, self.dst)):
                np.add.at(counts, ends[head:stop], 1)
                np.subtract.at(counts, ends[tail:first], 1)
            tail, head, vertices = first, stop, np.flatnonzero((sent | received) != 0)
            yield vertices, received[vertices], slice(first, stop)

    def _matrices(self) -> Iterator[tuple[np.ndarray, csr_array]]:
        numbers = np.empty(len(self.ids), np.int32)
        for vertices, _, rows in self._graphs():
            size = len(vertices)
            numbers[vertices] = np.arange(size)
            ends = numbers[self.dst[rows]], numbers[self.src[rows]]
            yield vertices, csr_array((np.ones(len(ends[0])), ends), shape=(size, size))

    def _ranked(self, results: Iterator[dict[str, np.ndarray]]) -> pa.Table:
        parts = []
        for time, columns in zip(self.times, results, strict=True):
            order = np.argsort(-columns["mean"], kind="stable")
            columns = {name: column[order] for name, column in columns.items()}
            parts.append(columns | {"time": np.full(len(order), time), "rank": np.arange(1, len(order) + 1)})
        return pa.table({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    def degree(self) -> pa.Table:
        return self._ranked({"vertex": self.ids[vertices], "mean": counts} for vertices, counts, _ in self._graphs())

    def pagerank(self, tol: float = 1e-4, damping: float = 0.85) -> pa.Table:
        """Power iteration from the last time's scores, to Tide's bound on each vertex's error."""

        def solve() -> Iterator[dict[str, np.ndarray]]:
            last = np.full(len(self.ids), 1 / len(self.ids))
            for vertices, matrix in self._matrices():
                size, out = len(vertices), matrix.sum(axis=0)
                matrix.data *= damping / out[matrix.indices]
                rank, change = last[vertices] / last[vertices].sum(), np.inf
                while change > tol * (1 - damping) / damping:
                    before, rank = rank, matrix @ rank
                    rank += (1 - rank.sum()) / size
                    change = (np.abs(rank - before) / np.maximum(rank, 1 / size)).max()
                last[vertices] = rank
                yield {"vertex": self.ids[vertices], "mean": rank}

        return self._ranked(solve())

    def components(self) -> pa.Table:
        def solve() -> Iterator[dict[str, np.ndarray]]:
            for vertices, matrix in self._matrices():
                count, groups = csgraph.connected_components(matrix, directed=False)
                ids, least = self.ids[vertices], np.empty(count, self.ids.dtype)
                least[groups[::-1]] = ids[::-1]
                giant = groups == np.bincount(groups).argmax()
                yield {"vertex": ids, "mean": giant.astype(np.int8), "label": least[groups]}

        return self._ranked(solve())

    def precisions(self, shares: list[float], windows: list[int], top: int) -> np.ndarray:
        """As `tide.tune` scores decays, and windows of so many batches, in each complete batch after the first."""

        def chances(scores: np.ndarray, k: int) -> np.ndarray:
            positive = scores[scores > 0]
            if len(positive) <= k:
                return scores > 0
            cutoff = np.partition(positive, -k)[-k]
            above, tied = scores > cutoff * (1 + 3e-11), np.abs(scores - cutoff) <= cutoff * 3e-11
            return above + tied * ((k - np.count_nonzero(above)) / np.count_nonzero(tied))

        batches = np.split(self.dst, self.stops[:-1])[:-1]
        scores, found = np.zeros((len(shares) + len(windows), len(self.ids))), []
        for step, batch in enumerate(batches):
            vertices, counts = np.unique(batch, return_counts=True)
            if step and (k := min(top, len(vertices))):
                actual = chances(counts, k)
                found.append([chances(row, k)[vertices] @ actual.astype(float) / k for row in scores])
            scores[: len(shares)] *= np.array(shares)[:, None]
            scores[:, vertices] += counts
            for row, window in zip(scores[len(shares) :], windows, strict=True):
                if step >= window:
                    np.subtract.at(row, batches[step - window], 1.0)
        return np.array(found).T

    def spread(self, source: int, probability: float, cascades: int) -> dict[int, float]:
        """Each vertex's chance of being reached. A Python integer holds all the cascades, so one pass does."""
        rng, masks = np.random.default_rng(0), [(1 << cascades) - 1] * len(self.time)
        if probability < 1:
            coins = np.packbits(rng.random((len(self.time), cascades), np.float32) < probability, axis=1)
            masks = list(map(int.from_bytes, coins.view(f"V{coins.shape[1]}").ravel().tolist()))
        reached, pending, now = [0] * len(self.ids), [], None
        reached[self.ids.searchsorted(source)] = (1 << cascades) - 1
        for a, b, time, mask in zip(self.src.tolist(), self.dst.tolist(), self.time.tolist(), masks, strict=True):
            if time != now:
                for vertex, lanes in pending:
                    reached[vertex] |= lanes
                pending, now = [], time
            if lanes := reached[a] & mask & ~reached[b]:
                pending.append((b, lanes))
        for vertex, lanes in pending:
            reached[vertex] |= lanes
        return {vertex: lanes.bit_count() / cascades for vertex, lanes in zip(self.ids.tolist(), reached, strict=True)}
