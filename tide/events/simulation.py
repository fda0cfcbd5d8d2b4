"""A simulated stream of mentions, for the demo, the docs and tests. Nobody in it is real."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.errors import InputError
from tide.events.values.dates import TIMESTAMP
from tide.files.writing import Content, Target

_START, _HOUR = 1_767_225_600, 3600  # 2026-01-01 00:00 UTC
_KINDS = {"mention": 0.5, "repost": 0.35, "reply": 0.15}
_ROLES = ("steady", "dormant", "rising")
_LOYALTY = 0.9  # the share of mentions that stay inside the sender's community
_MOST = 1 << 31
_ORIGIN = {b"origin": b"simulated by Tide"}
# Real events may well have the same header, so the rows must be simulated ones too. The last may be cut short.
_ROW = rf"user\d+,user\d+,[-\d]+ [:\d]+Z,(?:{'|'.join(_KINDS)})\n"
_CSV = re.compile(rf"src,dst,time,kind\n(?=\w+,\w+,2026-01-01 00)(?:{_ROW})+[^\n]*".encode())


def _is_simulated(target: Target) -> bool:
    return bool(_CSV.fullmatch(target.start())) or target.schema().metadata == _ORIGIN


SIMULATED = Content("a simulated stream", _is_simulated, compressible=True)


def simulate(vertices: int = 2000, per_batch: int = 2000, batches: int = 48, seed: int = 0) -> Simulation:
    """A seeded, heavy-tailed stream in hourly batches from 2026-01-01, with planted communities.

    Of the most mentioned accounts, a third are steady, a third go dormant near the end, and a third rise only then.

    >>> import tide
    >>> len(tide.read(tide.simulate(vertices=50, per_batch=10, batches=3).events))
    30
    """
    for name, value, least in (("vertices", vertices, 2), ("per-batch", per_batch, 1), ("batches", batches, 1)):
        if not least <= value < _MOST:
            raise InputError(f"--{name} must be from {least} to {_MOST - 1:,}, not {value}.")
    return Simulation(vertices, per_batch, batches, seed % (1 << 64))


@dataclass(frozen=True)
class Simulation:
    """`events` has `src, dst, time, kind`, and `truth` has each `vertex` with its planted `community` and `role`."""

    vertices: int
    per_batch: int
    batches: int
    seed: int

    @cached_property
    def events(self) -> pa.Table:
        return pa.concat_tables(self.tables())

    @property
    def truth(self) -> pa.Table:
        places = np.arange(self.vertices)
        roles = pa.array([*_ROLES, "ordinary"]).take(np.where(places < self._influencers, places % 3, 3))
        return pa.table({"vertex": self._ids, "community": places % self._communities, "role": roles})

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.events.__arrow_c_stream__(requested_schema)

    def tables(self) -> Iterator[pa.Table]:
        """The events of each batch in turn. A vertex's place is its rank by popularity."""
        rng, size, groups = np.random.default_rng([self.seed, 1]), self.per_batch, self._communities
        activity = np.cumsum(rng.permutation((np.arange(self.vertices) + 10.0) ** -0.7))
        by_community = np.argsort(np.arange(self.vertices) % groups, kind="stable")
        firsts = np.searchsorted(by_community % groups, np.arange(groups + 1))
        for batch in range(self.batches):
            src = activity.searchsorted(rng.random(size) * activity[-1])
            group = np.where(rng.random(size) < _LOYALTY, src % groups, rng.integers(0, groups, size))
            bounds = np.concatenate([[0], np.cumsum(self._popularity((batch + 1) / self.batches)[by_community])])
            low, high = bounds[firsts[group]], bounds[firsts[group + 1]]
            dst = by_community[bounds[1:].searchsorted(low + rng.random(size) * (high - low))]
            dst = np.where(dst == src, (dst + min(groups, self.vertices - 1)) % self.vertices, dst)
            seconds = _START + batch * _HOUR + np.sort(rng.integers(0, _HOUR, size))
            kinds = pa.array(_KINDS).take(rng.choice(len(_KINDS), size, p=list(_KINDS.values())))
            ends = {"src": self._ids.take(src), "dst": self._ids.take(dst)}
            columns = ends | {"time": pa.array(seconds * 1_000_000, TIMESTAMP), "kind": kinds}
            yield pa.table(columns, metadata=_ORIGIN)

    def _popularity(self, progress: float) -> np.ndarray:
        popularity = (np.arange(self.vertices) + 10.0) ** -0.95
        popularity[: self._influencers] *= 2
        dormant, rising = popularity[1 : self._influencers : 3], popularity[2 : self._influencers : 3]
        dormant *= np.where(progress <= np.linspace(0.95, 0.5, len(dormant)), 1.5, 0.01)
        onset = np.linspace(0.7, 0.92, len(rising))
        rising *= 0.02 + 1.5 * ((progress - onset) / (1 - onset)).clip(0, 1)
        return popularity

    @property
    def _communities(self) -> int:
        return min(8, max(1, self.vertices // 50))

    @property
    def _influencers(self) -> int:
        return min(60, self.vertices // 10)

    @cached_property
    def _ids(self) -> pa.Array:
        numbers = pa.array(np.random.default_rng([self.seed, 0]).permutation(self.vertices))
        return pc.binary_join_element_wise("user", numbers.cast(pa.string()), "")
