"""One run's report: its tables, `report.html` and `run.json`, staged together and then published."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from tide import __version__
from tide.analysis.running import run
from tide.errors import InputError
from tide.events.table import Traits
from tide.files.locating import locate
from tide.files.paths import is_remote
from tide.graph.attributes import Attributes
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.models.clock import EARLIEST
from tide.notices import inform, notice
from tide.report.digest import TOP, Digest
from tide.report.page import render
from tide.store.output import Output
from tide.store.result import Result, latest_of, one_table
from tide.store.settings import algorithm_settings, graph_settings
from tide.store.sources import Source
from tide.store.tables import Results, Stage

if TYPE_CHECKING:
    from tide.store.job import Job

_DIGEST = "_report.json"  # what the page keeps of earlier runs


class Report:
    """In order: `prepare`, `stage` inside `staging`, and `publish`. Only the last changes what readers see."""

    def __init__(self, job: Job, samplings: Sequence[Sampling], source: Source, name: str) -> None:
        self.job, self.samplings, self.source, self.name = job, samplings, source, name
        self.output = None if job.out is None else Output(*locate(job.out, source.spark, durable=job.state is not None))
        self._began = time.time()
        if self.output:
            self.output.files.require_folder(self.output.root, "--out")
        if job.csv is not None and (is_remote(str(job.csv)) or not os.path.isdir(os.path.dirname(job.csv) or ".")):
            raise InputError(f"--csv {job.csv} must be a file in a folder that exists on local disk.")

    def prepare(self, traits: Traits, attributes: Attributes | None) -> None:
        """Choose the algorithms, and refuse a folder that has other settings."""
        job, self.algorithms, self.attributes = self.job, self.job.algorithms(traits.weighted), attributes
        self.settings = graph_settings(self.samplings, traits, self.source.reading) | {
            "analyze": algorithm_settings(self.algorithms),
            "keep": job.keep,
            "attributes": attributes and [f"{field.name}: {field.type}" for field in attributes.table.schema],
        }
        self._displaced = (
            self.output.displaced(self.settings, job.overwrite, job.state is None) if self.output else None
        )

    @property
    def starts_folder(self) -> bool:
        """Whether the output will have nothing but this run's tables."""
        return self._displaced is not None

    @property
    def shown(self) -> dict[str, Any]:
        """What decides `Result.latest`, besides the graph."""
        return {name: self.settings[name] for name in ("analyze", "keep", "attributes")} | {
            "top": max(self.job.top, 10)
        }

    @contextmanager
    def staging(self) -> Iterator[None]:
        """Leave nothing behind if the work inside fails."""
        existed = self.output is None or self.output.files.find(self.output.root)
        try:
            yield
        except BaseException:
            with suppress(Exception):  # the first failure is the one to tell of
                self.discard()
                if self.output and not existed:
                    self.output.files.prune(self.output.root)
            raise

    def stage(self, views: Sequence[View], health: dict[str, Any], extra: dict[str, float] | None = None) -> Result:
        """Analyse the views, of which there are none if nothing is new. `extra` measures go in the summary."""
        job = self.job
        results: Results = {}
        files: list[str] = []
        rows = None if job.csv is not None else max(job.top, TOP)
        for view in views:
            inform(view.sampling.description)
        if views and self.output:
            stage = Stage(self.output.files, self.output.staging(self.name), rows)
            results, files = stage.analyse(views, self.algorithms, job.keep)
            files = sorted(files) + stage.summarise(results, views[0].clock, extra or {})
        elif views:
            keep = min(filter(None, (job.keep, rows)), default=None)
            results = {view.model.label: run(view, self.algorithms, keep=keep, text_ids=True) for view in views}
        record = self.record(views, health)
        if self.output:
            self.output.seal(self.name, files, self._pages(results, record), self._displaced)
        if job.csv is not None and results:
            from tide.results.spreadsheet import write_csv

            write_csv(one_table(results), job.csv)
        return Result(record, latest_of(results, self.shown["top"]), results)

    def discard(self) -> None:
        if self.output:
            self.output.discard(self.name)

    def publish(self) -> None:
        if self.output:
            self.output.publish(self.name)
            self.output.sweep()

    def record(self, views: Sequence[View], health: dict[str, Any]) -> dict[str, Any]:
        clock, times = self.samplings[0].clock, sorted({time for view in views for time in view.moments})
        record = {
            "source": self.source.label,
            "files": 0,
            "rows": 0,
            "late_rows": 0,
            "skipped_rows": 0,
            "newest_event": None,
        }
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
        """`run.json` comes last, so that whoever sees it sees all of its run."""
        assert self.output is not None
        pages, health = {}, {name: value for name, value in record.items() if name != "source"}
        health["settings"] = {name: _brief(value) for name, value in self.settings.items() if value is not None}
        digest = self._earlier_digest()
        if results:
            new = Digest.of(results, health, source=self.source.label, simulated=self.job.simulated)
            digest = new.after(digest) if digest else new
        elif digest:
            digest = replace(digest, health=health)
        if digest:
            pages = {_DIGEST: digest.to_json(), "report.html": render(digest)}
        facts = {"tide": __version__, "settings": self.settings, "last_run": record}
        return pages | {"run.json": json.dumps(facts, indent=2) + "\n"}

    def _earlier_digest(self) -> Digest | None:
        if self.output is None or self.starts_folder:
            return None
        try:
            return Digest.from_json(self.output.files.read(f"{self.output.root}/{_DIGEST}").decode())
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError):
            notice(f"{self.output.root}/{_DIGEST} cannot be read, so report.html starts again from this run.")
            return None


def _brief(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list | dict) else value
