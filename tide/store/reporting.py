"""One run's report: its tables, `report.html` and `run.json`, staged together and then published."""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from tide import __version__
from tide.analysis.running import run
from tide.errors import InputError
from tide.events.table import Traits
from tide.graph.attributes import Attributes
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.models.clock import EARLIEST
from tide.notices import inform
from tide.store.files import is_remote, locate
from tide.store.output import Output
from tide.store.result import Result, latest_of, one_table
from tide.store.settings import algorithm_settings, graph_settings
from tide.store.tables import Results, Stage

if TYPE_CHECKING:
    from tide.store.job import Job

_ROWS = 100  # of each time, for the page


class Report:
    """Used in this order: `prepare`, `stage` inside `staging`, and `publish`. Only the last changes what readers see."""

    def __init__(
        self, job: Job, samplings: Sequence[Sampling], spark: Any, source: str, reading: Mapping[str, Any], name: str
    ) -> None:
        self.job, self.samplings, self.source, self.reading, self.name = job, samplings, source, reading, name
        self.output = None if job.out is None else Output(*locate(job.out, spark, durable=job.state is not None))
        self._began = time.time()
        if job.csv is not None and (is_remote(job.csv) or not os.path.isdir(os.path.dirname(job.csv) or ".")):
            raise InputError(f"--csv {job.csv} must be a file in a folder that exists on local disk.")

    def prepare(self, traits: Traits, attributes: Attributes | None) -> None:
        """Choose the algorithms, and refuse a folder that has other settings."""
        job, self.algorithms = self.job, self.job.algorithms(traits.weighted)
        self.settings = graph_settings(self.samplings, traits, self.reading) | {
            "analyze": algorithm_settings(self.algorithms),
            "keep": job.keep,
            "attributes": attributes and [f"{field.name}: {field.type}" for field in attributes.table.schema],
        }
        self._displaced = self.output and self.output.displaced(self.settings, job.overwrite, job.state is None)

    @contextmanager
    def staging(self) -> Iterator[None]:
        """Leave nothing behind if the work inside fails."""
        existed = self.output is None or self.output.files.matching(self.output.root)
        try:
            yield
        except BaseException:
            with suppress(Exception):  # the first failure is the one to tell of
                if self.output:
                    self.output.discard(self.name)
                if self.output and not existed:
                    self.output.files.prune(self.output.root)
            raise

    def stage(self, views: Sequence[View], health: dict[str, Any], extra: dict[str, float] | None = None) -> Result:
        """Analyse the views, of which there are none if nothing is new. `extra` measures go in the summary."""
        job, results, files = self.job, {}, []
        rows = None if job.csv is not None else max(job.top, _ROWS)
        for view in views:
            inform(view.sampling.description)
        if views and self.output:
            stage = Stage(self.output.files, self.output.staging(self.name), rows)
            results, files = stage.analyse(views, self.algorithms, job.keep)
            files = sorted(files) + stage.summarise(results, views[0].clock, extra or {})
        elif views:
            keep = min(filter(None, (job.keep, rows)), default=None)
            results = {view.model.label: run(view, self.algorithms, keep=keep, text_ids=True) for view in views}
        record = self._record(views, health)
        if self.output:
            self.output.seal(self.name, files, self._pages(results, record), self._displaced)
        if job.csv is not None and results:
            from tide.results.spreadsheet import write_csv

            write_csv(one_table(results), job.csv)
        return Result(record, latest_of(results, max(job.top, 10)), results)

    def publish(self) -> None:
        if self.output:
            self.output.publish(self.name)
            self.output.sweep()

    def _record(self, views: Sequence[View], health: dict[str, Any]) -> dict[str, Any]:
        clock, times = self.samplings[0].clock, sorted({time for view in views for time in view.moments})
        record = {"source": self.source, "files": 0, "rows": 0, "late_rows": 0, "skipped_rows": 0, "newest_event": None}
        if views:
            census = views[0].census
            newest = None if census.newest == EARLIEST else clock.show(census.newest)
            record |= {"rows": int(census.counts.sum()), "newest_event": newest, "waiting_rows": census.waiting}
        return (record | health) | {
            "times_published": len(times) if self.output else 0,
            "first_time": clock.show(times[0]) if times else None,
            "last_time": clock.show(times[-1]) if times else None,
            "started": datetime.fromtimestamp(self._began, UTC).isoformat(timespec="seconds"),
            "seconds": round(time.time() - self._began, 2),
        }

    def _pages(self, results: Results, record: dict[str, Any]) -> dict[str, str]:
        facts = {"tide": __version__, "settings": self.settings, "last_run": record}
        return {"run.json": json.dumps(facts, indent=2) + "\n"}


def source_name(source: Any) -> str:
    """A short name for the input, without any user name, password or query."""
    paths = source if isinstance(source, list | tuple) else [source]
    if not paths or not all(isinstance(path, str | os.PathLike) for path in paths):
        return type(source).__name__
    first = re.sub(r"(?<=://)[^/]*@|\?.*=.*", "", os.fspath(paths[0]))
    first = first if ":" in first or "*" in first else os.path.basename(os.path.abspath(first))
    return first + (f" and {len(paths) - 1:,} more" if len(paths) > 1 else "")
