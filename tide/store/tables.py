"""Runs the algorithms and stages their tables: one file for each table and time, so that a time is whole or absent."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from threading import Lock
from typing import Any
from zlib import crc32

import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.analysis.running import run
from tide.analysis.scores import Scores
from tide.engines import LocalEngine, Parts
from tide.engines.threads import cores, in_threads
from tide.files.base import Files, Named
from tide.files.local import LocalFiles
from tide.files.parquet import from_parquet, to_parquet
from tide.graph.views import View
from tide.models import Clock
from tide.results.blocks import Measure, Ranked, head, ranked_in, summary_table
from tide.store.published import file_name

Results = dict[str, dict[str, Scores]]  # by model, then by algorithm
_EDGES_A_TASK = 8_000_000  # bounds the rows that one writing task holds


def measures_of(scores: dict[str, Scores]) -> list[Measure]:
    """Those of all the algorithms under one model, each once."""
    return list({(m.time, m.measure): m for one in scores.values() for m in one.measures}.values())


@dataclass(frozen=True)
class Stage:
    """A folder for the tables of one run. The `Scores` that come back hold at least the first `rows` of each time."""

    files: Files
    folder: str
    rows: int | None

    def analyse(
        self, views: Sequence[View], algorithms: Sequence[Algorithm], keep: int | None
    ) -> tuple[Results, list[str]]:
        """The scores, and the files that were written."""
        if not views[0].engine.spark:
            return self._streamed(views, algorithms, keep)
        results = {view.model.label: run(view, algorithms, keep=keep, text_ids=True) for view in views}
        files = list(self.files.write_tables(self.folder, _joined(results, views[0])))
        return results if self.rows is None else _first_rows(results, self.rows), files

    def summarise(self, results: Results, clock: Clock, extra: dict[str, float]) -> list[str]:
        """Write the summary of each time, with the `extra` measures, and name the files."""
        tables = []
        for model, scores in results.items():
            measures = measures_of(scores)
            measures += [Measure.exact(t, *item) for t in {m.time for m in measures} for item in extra.items()]
            tables.append(summary_table(measures, clock, model))
        table, names, start = pa.concat_tables(tables).sort_by("time"), [], 0
        for time, rows in groupby(table["time"].cast(pa.int64()).to_pylist()):
            names.append(file_name("summary", clock, time))
            count = len(list(rows))
            self.files.write(f"{self.folder}/{names[-1]}", to_parquet(table.slice(start, count)))
            start += count
        return names

    def _streamed(
        self, views: Sequence[View], algorithms: Sequence[Algorithm], keep: int | None
    ) -> tuple[Results, list[str]]:
        """Write each table while the next is worked out. Those of several models are joined afterwards."""
        alone, results = len(views) == 1, {}
        drafts: dict[str, list[str]] = {}

        def sink(view: View, number: int, block: Ranked) -> Ranked:
            name = file_name(block.name, view.clock, block.time)
            path = f"{self.folder}/{name}" if alone else f"{self.folder}/_models/{number}/{name}"
            drafts.setdefault(name, []).append(path)
            writer.write(path, block.labelled(view.clock, view.model.label))
            return block if self.rows is None else replace(block, table=head(block.table, self.rows))

        with _Writer(self.files if alone else LocalFiles()) as writer:
            for number, view in enumerate(views):
                into = partial(sink, view, number)
                results[view.model.label] = run(view, algorithms, keep=keep, text_ids=True, sink=into)
        if alone:
            return results, list(drafts)
        blanks = _blanks(results, views[0].clock)

        def join(name: str) -> Named:
            tables = [from_parquet(path, path) for path in drafts[name]]
            for path in drafts[name]:
                self.files.remove(path)
            return _stacked(name, tables, blanks)

        joined = LocalEngine().distribute(list(drafts)).map_parts(lambda _, names: in_threads(join, names))
        return results, list(self.files.write_tables(self.folder, joined))


class _Writer:
    """Writes on threads of its own, with few tables waiting."""

    def __init__(self, files: Files) -> None:
        self._files, self._width, self._lock = files, cores(), Lock()
        self._pool = ThreadPoolExecutor(self._width, thread_name_prefix="tide-writer")
        self._pending: deque[Future[None]] = deque()

    def __enter__(self) -> _Writer:
        return self

    def __exit__(self, failure: Any, *_: Any) -> None:
        self._pool.shutdown(cancel_futures=failure is not None)
        for future in self._pending if failure is None else ():
            future.result()

    def write(self, path: str, table: pa.Table) -> None:
        with self._lock:
            while len(self._pending) > self._width:
                self._pending.popleft().result()
            self._pending.append(self._pool.submit(lambda: self._files.write(path, to_parquet(table))))


def _joined(results: Results, view: View) -> Parts[Named]:
    """The files of all the tables, left on the executors. A file's rows may come from several blocks and models."""
    clock, blanks = view.clock, _blanks(results, view.clock)
    sizes = [m.mean for by in results.values() for one in by.values() for m in one.measures if m.measure == "edges"]
    count = min(len(sizes), max(view.engine.slots, int(sum(sizes)) // _EDGES_A_TASK))

    def address(model: str, names: list[str], block: Ranked) -> Iterator[tuple[int, Any]]:
        if block.name in names:
            name = file_name(block.name, clock, block.time)
            order = name, models.index(model), block.first_rank
            yield crc32(name.encode()) % count, (order, block.labelled(clock, model))

    def join(_: int, blocks: Iterator[Any]) -> Iterator[Named]:
        for name, group in groupby(sorted(blocks, key=lambda block: block[0]), lambda block: block[0][0]):
            yield _stacked(name, [table for _, table in group], blanks)

    models, sides = list(results), []
    for model, scores in results.items():
        for blocks in dict.fromkeys(one.blocks for one in scores.values()):
            names = [name for name, one in scores.items() if one.blocks is blocks]
            sides.append(blocks.flat_map(ranked_in).flat_map(partial(address, model, names)).exchange(count))
    return sides[0].beside(*sides[1:]).map_parts(join)


def _first_rows(results: Results, rows: int) -> Results:
    """Cut in one pass, so that the report does not read the whole tables again for each thing that it shows."""

    @cache
    def cut(blocks: Parts[Any]) -> Parts[Ranked]:
        return blocks.flat_map(ranked_in).map(lambda block: block.top(rows)).keep(description="the top of each table")

    return {
        model: {name: replace(one, blocks=cut(one.blocks)) for name, one in scores.items()}
        for model, scores in results.items()
    }


def _blanks(results: Results, clock: Clock) -> dict[str, pa.Table]:
    """For each algorithm, an empty table with the columns of every model, since readers take one file's for all."""
    tables: dict[str, list[pa.Table]] = {}
    for model, scores in results.items():
        for name, one in scores.items():
            if one.schema is not None:
                tables.setdefault(name, []).append(Ranked(name, 0, one.schema.empty_table()).labelled(clock, model))
    return {name: pa.concat_tables(found, promote_options="permissive") for name, found in tables.items()}


def _stacked(name: str, tables: list[pa.Table], blanks: dict[str, pa.Table]) -> Named:
    return name, pa.concat_tables([blanks[name.partition("/")[0]], *tables], promote_options="permissive")
