"""Runs the algorithms and stages their tables: one file for each table and time, so that a time is whole or absent."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from threading import Lock
from zlib import crc32

import pyarrow as pa

from tide.analysis.algorithm import Algorithm
from tide.analysis.results import Measure, Ranked, Rankings, summary_table
from tide.api.scores import run_scores
from tide.engines import LocalEngine, Parts
from tide.engines.threads import cores, in_threads
from tide.events.values.ids import TEXT
from tide.files.base import Files, Named
from tide.files.local import LocalFiles
from tide.files.parquet import from_parquet, to_parquet
from tide.graph.views import View
from tide.job.publishing.days import split_by_time
from tide.job.publishing.names import CHANGES, file_name
from tide.job.result import Results, measures_of
from tide.models import Clock

_Placed = tuple[tuple[str, int, int], pa.Table]  # rows, with their file, their model's place and their first rank
_EDGES_A_TASK = 8_000_000  # bounds the rows that one writing task holds
_ROWS_ON_DRIVER = 500_000  # the most first rows, of all the tables and times together, that are brought to the driver


def analysed(views: Sequence[View], algorithms: Sequence[Algorithm], keep: int | None) -> Results:
    """The scores under each model. Their ids are text, so that a table's type does not depend on its rows."""
    return {view.model.label: run_scores(view, algorithms, keep=keep, sink=Rankings.with_text_ids) for view in views}


def stage_tables(
    files: Files,
    folder: str,
    views: Sequence[View],
    algorithms: Sequence[Algorithm],
    keep: int | None,
    rows: int | None,
) -> tuple[Results, list[str]]:
    """Analyse the views into a folder. Return scores that hold the first `rows` of each time, and the files' names."""
    if not views[0].engine.spark:
        return _streamed(files, folder, views, algorithms, keep, rows)
    if len(views) == 1 and isinstance(files, LocalFiles):
        return _written_by_tasks(files, folder, views[0], algorithms, keep, rows)
    results = analysed(views, algorithms, keep)
    names = list(files.write_tables(folder, _joined(results, views[0])))
    return _first_rows(results, rows), names


def stage_summaries(files: Files, folder: str, results: Results, clock: Clock, extra: dict[str, float]) -> list[str]:
    """Write the summary of each time, with the `extra` measures, and return the files' names."""
    tables = []
    for model, scores in results.items():
        measures = measures_of(scores)
        measures += [Measure.exact(t, *item) for t in {m.time for m in measures} for item in extra.items()]
        tables.append(summary_table(measures, clock, model))
    return _stage_by_time(files, folder, "summary", pa.concat_tables(tables).sort_by("time"), clock)


def stage_changes(files: Files, folder: str, changes: pa.Table, clock: Clock, blank_at: int | None) -> list[str]:
    """Write the changes of each time that has any, and return the files' names.

    If there are none, an empty file is written for the time `blank_at`, so that readers still find a table.
    """
    changes = changes.set_column(1, "vertex", changes["vertex"].cast(TEXT))
    if len(changes) or blank_at is None:
        return _stage_by_time(files, folder, CHANGES, changes, clock)
    name = file_name(CHANGES, clock, blank_at)
    files.write(f"{folder}/{name}", to_parquet(changes))
    return [name]


def _stage_by_time(files: Files, folder: str, name: str, table: pa.Table, clock: Clock) -> list[str]:
    """Write a table that is in time order as a file for each time."""
    tables = {file_name(name, clock, time): rows for time, rows in split_by_time(table).items()}
    for path, rows in tables.items():
        files.write(f"{folder}/{path}", to_parquet(rows))
    return list(tables)


def _streamed(
    files: Files,
    folder: str,
    views: Sequence[View],
    algorithms: Sequence[Algorithm],
    keep: int | None,
    rows: int | None,
) -> tuple[Results, list[str]]:
    """Write each table while the next is worked out. Those of several models are joined afterwards."""
    alone, results = len(views) == 1, {}
    drafts: dict[str, list[str]] = {}

    def sink(view: View, number: int, rankings: Rankings) -> Rankings:
        rankings = rankings.with_text_ids()
        for ranked in rankings.by_time():
            name = file_name(ranked.name, view.clock, ranked.time)
            path = f"{folder}/{name}" if alone else f"{folder}/_models/{number}/{name}"
            drafts.setdefault(name, []).append(path)
            writer.write(path, ranked.labelled(view.clock, view.model.label))
        return rankings if rows is None else rankings.top(rows)

    with _Writer(LocalFiles() if isinstance(files, LocalFiles) and not alone else files) as writer:
        for number, view in enumerate(views):
            results[view.model.label] = run_scores(view, algorithms, keep=keep, sink=partial(sink, view, number))
    if alone:
        return results, list(drafts)
    blanks = _blanks(results, views[0].clock)

    def join(name: str) -> Named:
        tables = [from_parquet(pa.BufferReader(files.read(path)), path) for path in drafts[name]]
        files.remove_files(drafts[name])
        return _stacked(name, tables, blanks)

    joined = LocalEngine().distribute(list(drafts)).map_parts(lambda _, names: in_threads(join, names))
    return results, list(files.write_tables(folder, joined))


class _Writer:
    """Writes on threads of its own, with few tables waiting."""

    def __init__(self, files: Files) -> None:
        self._files, self._width, self._lock = files, cores(), Lock()
        self._pool = ThreadPoolExecutor(self._width, thread_name_prefix="tide-writer")
        self._pending: deque[Future[None]] = deque()

    def __enter__(self) -> _Writer:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._pool.shutdown(cancel_futures=failure is not None)
        for future in self._pending if failure is None else ():
            future.result()

    def write(self, path: str, table: pa.Table) -> None:
        with self._lock:
            while len(self._pending) > self._width:
                self._pending.popleft().result()
            self._pending.append(self._pool.submit(lambda: self._files.write(path, to_parquet(table))))


def _written_by_tasks(
    files: LocalFiles, folder: str, view: View, algorithms: Sequence[Algorithm], keep: int | None, rows: int | None
) -> tuple[Results, list[str]]:
    """On Spark, the task that finishes a whole table writes it, so that just its first rows are cached or moved."""
    clock, model = view.clock, view.model.label

    def write(rankings: Rankings) -> Rankings:
        rankings = rankings.with_text_ids()
        for ranked in rankings.by_time():
            named = file_name(ranked.name, clock, ranked.time), ranked.labelled(clock, model)
            files.write_table(folder, named, on_spark=True)
        return rankings if rows is None else rankings.top(rows)

    def file_names(rankings: Rankings) -> list[str]:
        return [file_name(rankings.name, clock, time) for time in rankings.times]

    scores = run_scores(view, algorithms, keep=keep, sink=Rankings.with_text_ids, whole_sink=write)
    results = _first_rows({model: scores}, rows)
    written = dict.fromkeys(one.tables for one in results[model].values() if not one.in_runs)
    names = [name for tables in written for name in tables.flat_map(file_names).collect()]
    files.require_written(folder, names)
    if in_runs := {name: one for name, one in scores.items() if one.in_runs}:
        names += files.write_tables(folder, _joined({model: in_runs}, view))
    return results, names


def _joined(results: Results, view: View) -> Parts[Named]:
    """The files of all the tables, left on the executors. A file's rows may come from several blocks and models."""
    clock, blanks = view.clock, _blanks(results, view.clock)
    sizes = [m.mean for by in results.values() for one in by.values() for m in one.measures if m.measure == "edges"]
    count = min(len(sizes), max(view.engine.slots, int(sum(sizes)) // _EDGES_A_TASK))

    def address(model: str, names: list[str], block: Ranked) -> Iterator[tuple[int, _Placed]]:
        if block.name in names:
            name = file_name(block.name, clock, block.time)
            order = name, models.index(model), block.first_rank
            yield crc32(name.encode()) % count, (order, block.labelled(clock, model))

    def join(_: int, blocks: Iterator[_Placed]) -> Iterator[Named]:
        for name, group in groupby(sorted(blocks, key=lambda block: block[0]), lambda block: block[0][0]):
            yield _stacked(name, [table for _, table in group], blanks)

    models, sides = list(results), []
    for model, scores in results.items():
        for blocks in dict.fromkeys(one.tables for one in scores.values()):
            names = [name for name, one in scores.items() if one.tables is blocks]
            sides.append(blocks.flat_map(Rankings.by_time).flat_map(partial(address, model, names)).exchange(count))
    return sides[0].beside(*sides[1:]).map_parts(join)


def _first_rows(results: Results, rows: int | None) -> Results:
    """The scores with just the first `rows` of each time, or as they are for None.

    The report reads these for each thing that it shows, so unless they are many they come to the driver in one job.
    """
    if rows is None:
        return results
    most = rows * sum(len(one.view.moments) for scores in results.values() for one in scores.values())

    @cache
    def cut(tables: Parts[Rankings]) -> Parts[Rankings]:
        tops = tables.map(lambda rankings: rankings.top(rows))
        return LocalEngine().adopt(tops) if most <= _ROWS_ON_DRIVER else tops.keep(description="the top of each table")

    return {
        model: {name: replace(one, tables=cut(one.tables)) for name, one in scores.items()}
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
