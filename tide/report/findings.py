"""What a digest says: who leads, who has moved, and whom other models miss."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from tide.events.values.ids import TEXT
from tide.report.digest import TOP, Digest, Moment, Ranking
from tide.trends.missed import missed
from tide.trends.movers import changes
from tide.trends.places import scorers

NOTABLE = 25  # the top that models are compared on
_MOVERS = 5


class Move(NamedTuple):
    """A vertex's rank in two rankings, or None where it is not listed."""

    vertex: str
    before: int | None
    after: int | None


class Miss(NamedTuple):
    """Those of the main model's `top` that are not in another's, which lists `depth` vertices."""

    model: str
    top: int
    depth: int
    moves: list[Move]


@dataclass(frozen=True)
class Findings:
    digest: Digest

    @cached_property
    def ranked(self) -> list[Moment]:
        """The times at which the main algorithm's ranking is known."""
        return [moment for moment in self.digest.moments if self.digest.algorithm in moment.rankings]

    @cached_property
    def span(self) -> tuple[Moment, Moment] | None:
        """The two times that are compared. Both end complete batches, as a short one would make everyone fall."""
        complete = [moment for moment in self.ranked if moment.complete]
        if len(complete) < 2:
            return None
        clock = self.digest.clock
        wanted = clock.start(clock.batch(complete[-1].time) - self.digest.look_back)
        return [complete[0], *(moment for moment in complete if moment.time <= wanted)][-1], complete[-1]

    @cached_property
    def leaders(self) -> list[str]:
        return list(self.digest.front.rankings.get(self.digest.model, ()))

    @cached_property
    def risers(self) -> list[Move]:
        return self._movers(rising=True)

    @cached_property
    def fallers(self) -> list[Move]:
        return self._movers(rising=False)

    @cached_property
    def trail(self) -> list[dict[str, int]]:
        """The main algorithm's ranks at each of the `ranked` times."""
        return [self.ranks(moment, self.digest.algorithm) for moment in self.ranked]

    @cached_property
    def misses(self) -> list[Miss]:
        rankings, main, found = self.digest.front.rankings, self.digest.model, []
        for model, ranking in rankings.items():
            kind = model.split()[0]
            if main.startswith("decay") and kind in ("window", "snapshot") and rankings[main]:
                table = missed(_table(rankings[main]), {kind: _table(ranking)}, NOTABLE, ascending=self._ascending)
                rows = (row.values() for row in table.to_pylist())
                moves = [Move(vertex, rank, other) for vertex, _, rank, other, lost in rows if lost]
                found.append(Miss(model, len(table), len(ranking), moves))
        return found

    def ranks(self, moment: Moment, algorithm: str | None) -> dict[str, int]:
        """Equal scores share a rank."""
        ranking = moment.rankings.get(algorithm or "", {})
        table = scorers(_table(ranking), algorithm in self.digest.front.ascending)
        return dict(zip(ranking, table["rank"].to_pylist(), strict=True))

    def moves(self, algorithm: str) -> dict[str, Move]:
        """For those listed now, their rank at the start of the span and now."""
        if not self.span or algorithm not in self.span[0].rankings:
            return {}
        before, now = self.ranks(self.span[0], algorithm), self.ranks(self.digest.moments[-1], algorithm)
        return {vertex: Move(vertex, before.get(vertex), rank) for vertex, rank in now.items()}

    @property
    def _ascending(self) -> bool:
        return self.digest.algorithm in self.digest.front.ascending

    def _movers(self, rising: bool) -> list[Move]:
        """Those whose share changed most, but for any whose rank hardly did: neighbours swap places all the time."""
        if not self.span:
            return []
        before, after = (_table(moment.rankings[self.digest.algorithm or ""]) for moment in self.span)
        by, last = "rank" if self._ascending else "share", max(len(before), len(after)) + 1
        table = changes(before, after, TOP, rising=rising, by=by, ascending=self._ascending, cut=TOP)
        moves = [Move(row["vertex"], row["rank_before"], row["rank_after"]) for row in table.to_pylist()]

        def far(better: int | None, worse: int | None) -> bool:
            return better is not None and (worse or last) >= max(1.5 * better, better + (2 if worse else 0))

        return [m for m in moves if (far(m.after, m.before) if rising else far(m.before, m.after))][:_MOVERS]


def _table(ranking: Ranking) -> pa.Table:
    return pa.table({"vertex": pa.array(ranking.keys(), TEXT), "mean": pa.array(ranking.values(), pa.float64())})
