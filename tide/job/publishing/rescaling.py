"""The step that takes an output folder from format 1 to 2, where Katz's default scores are in interactions.

They were the textbook's values, which are those times alpha. Whole new tables are staged and then swapped in, so a
reader never sees both scales, and a run that is cut off leaves a plan that the next one finishes.
"""

import secrets
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from tide import __version__
from tide.engines import Engine
from tide.errors import InputError
from tide.files.base import Named
from tide.job.publishing.monitoring import json_text
from tide.job.publishing.names import DIGEST, PAGE, RUN
from tide.job.publishing.output import Output
from tide.job.publishing.published import Published
from tide.notices import notice
from tide.report.digest import Digest
from tide.report.page import render
from tide.report.records import Ranking, Row
from tide.state.records import run_record

UPGRADE = "upgrade"  # the name under which the plan is staged


@dataclass(frozen=True)
class _Alphas:
    """The published alphas of one table: for each model, its times in order and the alpha of each."""

    by_model: dict[str, list[tuple[int, float]]]

    def at(self, model: str, time: int) -> float:
        """A run that was cut off may have left a time without its summary. That run had the alpha of the next."""
        known = self.by_model[model]
        return known[min(bisect_left(known, (time,)), len(known) - 1)][1]

    def rescaled(self, named: Named) -> Named:
        path, table = named
        if not len(table):
            return named
        time, models = table["time"].cast(pa.int64())[0].as_py(), pc.unique(table["model"])
        alphas = pa.array([self.at(model, time) for model in models.to_pylist()]).take(
            pc.index_in(table["model"], models)
        )
        for name in ("mean", "stderr", "low", "high"):
            table = table.set_column(table.column_names.index(name), name, pc.divide(table[name], alphas))
        return path, table


def rescale(output: Output, folder: Published, engine: Engine, state: str | None) -> None:
    """Put the folder's textbook scores into interactions. `state` is the name of the run's state, if it has one."""
    assert folder.record is not None
    if waiting := [name for name in output.plans_of_states() if name.partition("-")[0] != state]:
        raise InputError(
            f"{output.staging(waiting[0])} holds a run of an earlier Tide that may still be published. "
            "Run the job with its --state once, and then this one."
        )
    tables = folder.removable(folder.record["textbook"])
    summaries, name = folder.summaries(list(folder.times().values()), engine), f"once-{secrets.token_hex(6)}"
    alphas = {table: _alphas(summaries, table) for table in tables}
    try:
        for table in tables:
            output.files.write_tables(
                output.staging(name),
                folder.read(list(folder.times(table).values()), engine).map(alphas[table].rescaled),
            )
        output.seal(name, tables, _pages(folder, alphas), displaced=tables)
        if Published.at(folder.files, folder.root).record == folder.record:  # or another run has been quicker
            with suppress(FileExistsError):
                output.files.claim(output.staging(name), output.staging(UPGRADE))
    finally:
        output.discard(name)
    output.publish(UPGRADE)
    notice(f"The earlier scores of {' and '.join(tables)} in {folder.root} are now in interactions, like the new ones.")


def _alphas(summaries: pa.Table, table: str) -> _Alphas:
    rows = summaries.filter(pc.field("measure") == f"{table}.alpha").sort_by("time")
    found: dict[str, list[tuple[int, float]]] = {}
    for row in rows.to_pylist():
        found.setdefault(row["model"], []).append((row["time"], row["mean"]))
    return _Alphas(found)


def _pages(folder: Published, alphas: dict[str, _Alphas]) -> dict[str, str]:
    assert folder.record is not None
    record, pages = folder.record, {}
    if digest := folder.digest():
        for table, known in alphas.items():
            digest = _rescaled_digest(digest, table, known)
        pages = {DIGEST: digest.to_json(), PAGE: render(digest)}
    facts = run_record(__version__, record["settings"], record["state"], record["last_run"])
    return pages | {RUN: json_text(facts)}


def _rescaled_digest(digest: Digest, name: str, alphas: _Alphas) -> Digest:
    def ranking(scores: Ranking, model: str, time: int) -> Ranking:
        return {vertex: score / alphas.at(model, time) for vertex, score in scores.items()}

    def rows(some: list[Row], model: str) -> list[Row]:
        return [Row(row.vertex, *(value / alphas.at(model, front.time) for value in row[1:])) for row in some]

    front, moments = digest.front, []
    for moment in digest.moments:
        own = {name: ranking(moment.rankings[name], digest.model, moment.time)} if name in moment.rankings else {}
        moments.append(replace(moment, rankings=moment.rankings | own))
    tables = {m: some | ({name: rows(some[name], m)} if name in some else {}) for m, some in front.tables.items()}
    if digest.algorithm == name:
        front = replace(front, rankings={m: ranking(scores, m, front.time) for m, scores in front.rankings.items()})
    return replace(digest, moments=moments, front=replace(front, tables=tables))
