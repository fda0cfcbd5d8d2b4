"""The output folder as one commit left it."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tide.job.publishing.names import CHANGES, PAGE
from tide.job.publishing.published import Published
from tide.job.publishing.reading import read_published
from tide.serve.limits import Refusal
from tide.state.manifest import Manifest
from tide.state.opening import clock_of


class Tables:
    """A later run may publish the times from the state's `floor` on again, so those are held in memory. Earlier
    times are final, and are read from the folder when they are asked for."""

    def __init__(self, folder: Published, manifest: Manifest) -> None:
        self._folder, self._clock = folder, clock_of(manifest)
        self._floor, self._time = min(manifest.floor, manifest.time), manifest.time
        analyzed = dict.fromkeys([*manifest.shown.get("analyze", ()), *folder.analyze])
        self.algorithms = [name for name in analyzed if name in folder.tables and self._has_files(name)]
        names = [*self.algorithms, *[CHANGES] * folder.has_changes, "summary"]
        self._recent = {name: self._read(name, self._floor, self._time) for name in names}
        self.last_times = {model: self._last_time(model) for model in manifest.models}
        self._latest = {
            (name, model): self.rows(name, time, time, model=model)
            for name in self.algorithms
            for model, time in self.last_times.items()
        }
        self.report: bytes | None = None
        with suppress(FileNotFoundError):
            self.report = folder.files.read(f"{folder.root}/{PAGE}")

    def algorithm(self, name: str | None) -> str:
        """The name of a table of scores, by default that of the job's first algorithm."""
        if name is None and self.algorithms:
            return self.algorithms[0]
        if name is None or name not in self.algorithms:
            raise Refusal(404, f"There is no table of scores {name!r}. There are: {', '.join(self.algorithms)}.")
        return name

    def latest(self, algorithm: str, model: str) -> pa.Table:
        """The ranked table of a model's last time. It is in memory."""
        return self._latest[algorithm, model]

    def scores(self, model: str, vertex: str) -> list[dict[str, object]]:
        """A vertex's row at a model's last time in each table that has one, with the name of its `algorithm`."""
        time = self.last_times[model]
        found = {name: _selected(self.latest(name, model), time, time, None, vertex) for name in self.algorithms}
        return [{"algorithm": name} | row for name, table in found.items() for row in table.to_pylist()]

    def changes(self, start: int, end: int, vertex: str | None) -> pa.Table:
        """The surges and lulls between two times, newest first."""
        if not self._folder.has_changes:
            raise Refusal(404, "The output has no table of changes yet. The next run starts one.")
        found = self.rows(CHANGES, start, end, vertex=vertex)
        return found.sort_by([("time", "descending")]) if len(found) else found

    def rows(self, name: str, start: int, end: int, model: str | None = None, vertex: str | None = None) -> pa.Table:
        """A table's rows from `start` to `end`, in time order. The result may have no columns if it has no rows."""
        parts = [_selected(self._recent[name], start, end, model, vertex)]
        if start < self._floor:
            earlier = self._read(name, start, min(end, self._floor - 1), vertex)
            parts.insert(0, _selected(earlier, start, end, model, None))
        return pa.concat_tables(parts, promote_options="permissive")

    def _read(self, name: str, start: int | None, end: int, vertex: str | None = None) -> pa.Table:
        return read_published(self._folder.files, self._folder.root, name, self._clock, start, end, vertex)

    def _has_files(self, name: str) -> bool:
        """An algorithm that gives only measures has no folder."""
        return self._folder.files.find(f"{self._folder.root}/{name}") is not None

    def _last_time(self, model: str) -> int:
        """A model is not reported at a time when its graph is as before, so its last time may be long ago."""
        found = _selected(self._recent["summary"], self._floor, self._time, model, None)
        if not len(found):
            found = _selected(self._read("summary", None, self._time), None, self._time, model, None)
        return pc.max(found["time"].cast(pa.int64())).as_py() if len(found) else self._time


def _selected(table: pa.Table, start: int | None, end: int, model: str | None, vertex: str | None) -> pa.Table:
    """Some rows of a table that is in time order."""
    if not len(table):
        return table
    times = table["time"].cast(pa.int64()).to_numpy()
    first = 0 if start is None else int(np.searchsorted(times, start))
    table = table.slice(first, max(0, int(np.searchsorted(times, end, "right")) - first))
    for column, value in (("vertex", vertex), ("model", model)):
        if value is not None:
            wanted = pc.equal(table[column], value)
            table = table if pc.all(wanted).as_py() else table.filter(wanted)  # a filter would copy all of it
    return table
