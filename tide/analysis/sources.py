"""The option `sources`: the vertices that an algorithm starts from."""

from typing import Any

import numpy as np

from tide.analysis.algorithm import Algorithm
from tide.checks import first_few
from tide.errors import InputError
from tide.graph.bulk import BulkSet
from tide.graph.log import Log
from tide.graph.vertices import NOBODY, id_texts
from tide.graph.views import View
from tide.graph.weighted import WeightedGraph
from tide.notices import notice


def as_sources(ids: Any) -> tuple[str, ...]:
    """One id or several, as the texts that options hold."""
    return () if ids is None else tuple(sorted(set(id_texts(ids).to_pylist())))


def check_sources(algorithm: Algorithm, sources: tuple[str, ...], view: View) -> None:
    """Refuse a source that no event has. Once old events have been dropped it may have faded, which is no error."""
    name = algorithm.name
    if not sources:
        raise InputError(f"{name} needs the vertices to start from: sources=[...], or --set {name}.sources=a,b.")
    ids = id_texts(sources)

    def look(log: Log) -> tuple[np.ndarray, int]:
        return log.vertices.find(ids) != NOBODY, log.forgotten

    found = view.logs.map(look).collect()
    known = np.any([np.zeros(len(ids), bool), *(flags for flags, _ in found)], axis=0)
    if known.all():
        return
    listed = first_few(ids.filter(~known).to_pylist())
    if not any(forgotten for _, forgotten in found):
        raise InputError(f"{name}.sources names vertices that no event has: {listed}.")
    notice(f"{name}.sources names vertices that no recent event has: {listed}.")


def source_lanes(bulk: BulkSet | WeightedGraph, ids: Any) -> np.ndarray:
    """For each vertex, the lanes that it is in if it is one of the `ids`, and else none."""
    sources = as_sources(ids)
    numbers = bulk.aggregate.memo(("sources", sources), lambda: bulk.aggregate.find(sources))
    numbers, lanes = numbers[numbers < len(bulk)], np.zeros(len(bulk), np.uint16)
    lanes[numbers] = bulk.present[numbers]
    return lanes
