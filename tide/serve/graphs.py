"""One model's graph at one commit, with what has been prepared for questions about it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from threading import Lock

import pandas as pd

from tide.api.graphs import Graph
from tide.api.scores import Scores
from tide.catalog.analyze import analyze
from tide.catalog.names import BUILT_IN
from tide.errors import InputError
from tide.queries.feed import prepare_feeds
from tide.serve.limits import KIND_FILTERS, Refusal
from tide.state.records import Record

Kinds = tuple[str, ...] | None  # None is every kind
FeedFilter = tuple[Kinds, Kinds]  # the kinds that mean following, and those that are shown
UNFILTERED: FeedFilter = (None, None)


def as_kinds(kinds: Sequence[str]) -> Kinds:
    """A request's kinds, in the one form that stands for them in any order."""
    return tuple(sorted(set(kinds))) or None


class ServedGraph:
    """Its ids are text, since a JSON reader may round a long integer."""

    def __init__(self, graph: Graph) -> None:
        self.graph = replace(graph, traits=replace(graph.traits, integer_ids=False))
        self.quick_feeds: set[FeedFilter] = set()  # those whose lists have been built
        self.asked_feeds: set[FeedFilter] = set()
        self._filters: set[tuple[Kinds, ...]] = set()
        self._scores: dict[str, tuple[Record, Scores]] = {}
        self._explaining = Lock()

    def prepare(self, before: ServedGraph | None) -> None:
        """Build the lists for the plain feed, and for the filtered ones that were read from the graph before."""
        for wanted in {UNFILTERED, *(before.asked_feeds.copy() if before else ())}:
            with suppress(InputError), self.filtered(*wanted):  # an unsampled graph has no feeds
                prepare_feeds(self.graph, follows=wanted[0], kinds=wanted[1])
                self.quick_feeds.add(wanted)

    @contextmanager
    def filtered(self, *kinds: Kinds) -> Iterator[None]:
        """Count a filter by kind against the limit, if the question inside is answered."""
        if any(kinds) and kinds not in self._filters and len(self._filters) >= KIND_FILTERS:
            raise Refusal(
                429, f"{KIND_FILTERS} other filters by kind are in use, which is the limit until the graph advances."
            )
        yield
        if any(kinds):
            self._filters.add(kinds)

    def explain(self, algorithm: str, settings: Record, vertex: str, by: Sequence[str]) -> pd.DataFrame:
        """The parts of a score. The algorithm runs once, with the job's `settings`, when it is first asked about."""
        with self._explaining:
            if algorithm not in self._scores or self._scores[algorithm][0] != settings:
                names = [option.name for option in fields(BUILT_IN[algorithm]) if option.name in settings]
                options = {f"{algorithm}.{name}": settings[name] for name in names}
                self._scores[algorithm] = settings, analyze(self.graph, [algorithm], options)[algorithm]
            return self._scores[algorithm][1].explain(vertex, by=by)
