"""Erasing vertices from an output folder: from its tables, its records and its report."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import pyarrow as pa

from tide.engines import Engine
from tide.events.values.ids import TEXT
from tide.files.base import Named
from tide.graph.erasure import Erased
from tide.job.publishing.monitoring import json_text
from tide.job.publishing.names import DIGEST, ERASED, LATEST_JSON, PAGE, RUN
from tide.job.publishing.output import Output
from tide.job.publishing.published import Published, erased_in
from tide.report.digest import Digest
from tide.report.page import render
from tide.report.records import Backing, Front, Moment
from tide.report.wording import shown
from tide.state.erasing import listed_without, rows_without, tops_without
from tide.state.records import Record


def stage_erasure(output: Output, folder: Published, name: str, ids: list[str], engine: Engine) -> int:
    """Stage and seal the folder's files without some vertices, and return how many files of tables change."""
    erased, changed = Erased.of(pa.array(ids, TEXT)), []
    paths = [path for table in folder.tables if table != "summary" for path in folder.paths(table)]
    if paths:
        tables = folder.read(paths, engine).flat_map(partial(_changed, erased))
        changed = sorted(output.files.write_tables(output.staging(name), tables))
    pages, removed = {}, [DIGEST, PAGE]  # a page cannot be made again without its digest
    if digest := folder.digest():
        digest = _digest_without(digest, {shown(vertex) for vertex in ids})
        pages, removed = {DIGEST: digest.to_json(), PAGE: render(digest)}, []
    if latest := folder.latest():
        rows = {"models": tops_without(latest["models"], erased), "changes": listed_without(latest["changes"], erased)}
        pages[LATEST_JSON] = json_text(latest | rows)
    stored = output.files.read_json(f"{output.root}/{RUN}")  # in its own format, which may have yet to be upgraded
    stored["settings"]["analyze"] = options_without(stored["settings"]["analyze"], ids)
    output.files.write(
        f"{output.staging(name)}/{ERASED}",
        erased_text(erased.plus(erased_in(folder.files, folder.root).hashes)).encode(),
    )
    output.seal(name, [ERASED, *changed], pages | {RUN: json_text(stored)}, removed=removed)
    return len(changed)


def erased_text(erased: Erased) -> str:
    """`_erased.json`."""
    return json.dumps({"hashes": erased.hashes}) + "\n"


def _changed(erased: Erased, named: Named) -> list[Named]:
    table = rows_without(named[1], erased)
    return [] if table is named[1] else [(named[0], table)]


def options_without(options: Record, ids: list[str]) -> Record:
    """Algorithms' options, with the vertices taken out of lists such as `sources`."""
    inner = {name: options_without(value, ids) for name, value in options.items() if isinstance(value, dict)}
    lists = {name: value for name, value in options.items() if isinstance(value, list)}
    return options | inner | {name: [item for item in items if item not in ids] for name, items in lists.items()}


def _digest_without(digest: Digest, gone: set[str]) -> Digest:
    return replace(
        digest,
        moments=[_moment_without(moment, digest.algorithm or "", gone) for moment in digest.moments],
        front=_front_without(digest.front, gone),
        names=_without(digest.names, gone),
        changes=[change for change in digest.changes if change.vertex not in gone],
    )


def _moment_without(moment: Moment, main: str, gone: set[str]) -> Moment:
    pairs = zip(moment.rankings.get(main, ()), moment.errors or (), strict=False)
    return replace(
        moment,
        rankings={name: _without(ranking, gone) for name, ranking in moment.rankings.items()},
        errors=moment.errors and [error for vertex, error in pairs if vertex not in gone],
        backings=_backings_without(moment.backings, gone),
    )


def _front_without(front: Front, gone: set[str]) -> Front:
    staying = [place for place, vertex in enumerate(front.drawn) if vertex not in gone]
    places = {old: new for new, old in enumerate(staying)}
    return replace(
        front,
        tables={
            model: {name: [row for row in rows if row.vertex not in gone] for name, rows in tables.items()}
            for model, tables in front.tables.items()
        },
        rankings={model: _without(ranking, gone) for model, ranking in front.rankings.items()},
        drawn=[front.drawn[place] for place in staying],
        ties=[(places[a], places[b], weight) for a, b, weight in front.ties if a in places and b in places],
        backings=_backings_without(front.backings, gone),
    )


def _backings_without(backings: Mapping[str, Backing], gone: set[str]) -> dict[str, Backing]:
    return {
        vertex: one._replace(largest=_without(one.largest, gone)) for vertex, one in _without(backings, gone).items()
    }


def _without[T](by_vertex: Mapping[str, T], gone: set[str]) -> dict[str, T]:
    return {vertex: value for vertex, value in by_vertex.items() if vertex not in gone}
