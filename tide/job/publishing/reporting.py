"""One run's report: its tables, `report.html` and `run.json`, staged together and then published."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import pyarrow as pa

from tide import __version__
from tide.engines import engine_for
from tide.engines.threads import meanwhile
from tide.errors import InputError, StateBusyError
from tide.events.table import Traits
from tide.files.locating import locate
from tide.graph.attributes import Attributes
from tide.graph.erasure import Erased
from tide.graph.sampling import Sampling
from tide.graph.views import View
from tide.job.options import JobOptions
from tide.job.publishing.continuity import continuation
from tide.job.publishing.erasing import erased_text
from tide.job.publishing.monitoring import RUN_CLOCK, json_text, next_latest, stage_run
from tide.job.publishing.names import CHANGES, DIGEST, ERASED, LATEST_JSON, PAGE, RUN, RUNS, file_name
from tide.job.publishing.output import Output
from tide.job.publishing.published import Published, erased_in
from tide.job.publishing.rescaling import UPGRADE, rescale
from tide.job.publishing.tables import analysed, stage_changes, stage_summaries, stage_tables
from tide.job.publishing.upkeep import Upkeep
from tide.job.result import Result, Results, latest_of, one_table
from tide.job.sources.source import Source
from tide.models.clock import EARLIEST
from tide.models.lengths import Length
from tide.notices import inform, notice
from tide.report.digest import Digest
from tide.report.page import render
from tide.report.records import TOP
from tide.report.spreadsheet import csv_target, write_csv
from tide.state.manifest import Manifest
from tide.state.records import Record, run_record
from tide.state.settings import algorithm_settings, changed_options, graph_settings
from tide.trends.changes import find_changes, first_needed


class Report:
    """In order: `prepare`, then `fitted` and `stage` inside `staging`, then `publish` and `write_csv`. Only the last
    two change what readers see. `before` is the last commit of the run's state, if it has one."""

    def __init__(
        self, job: JobOptions, samplings: Sequence[Sampling], source: Source, name: str, before: Manifest | None = None
    ) -> None:
        self.job, self.samplings, self.source, self.name, self.before = job, samplings, source, name, before
        self.output = None if job.out is None else Output(*locate(job.out, source.spark, durable=job.state is not None))
        self._csv = None if job.csv is None else csv_target(job.csv, source.reads)
        self._began = time.time()
        self._folder: Published | None = None  # unless the run starts it
        self._displaced: list[str] = []  # tables
        self._removed: list[str] = []  # files
        self._ends_folder = False  # whether the times after this run's last are among those
        self._whole_from = EARLIEST  # the run may lack earlier events that the folder's times were built on
        self._erased_there = Erased()  # from the folder
        if self.output:
            self.output.files.require_folder(self.output.root, "--out")
            self._erased_there = erased_in(self.output.files, self.output.root)
        self.erased = self._erased_there.plus(before.erased if before else ())
        clock, self._retain = samplings[0].clock, None if job.retain is None else Length.parse(job.retain, "--retain")
        if self._retain:
            clock.check(self._retain, "--retain")
        self._upkeep = Upkeep(clock, EARLIEST)
        if before:
            self._upkeep = Upkeep.of(clock, before.floor, min(before.time, before.newest), self._retain)

    def prepare(self, traits: Traits, attributes: Attributes | None) -> None:
        """Choose the algorithms, and refuse a folder that has other settings."""
        job, self.algorithms, self.attributes = self.job, self.job.algorithms(traits.weighted), attributes
        self.settings: Record = graph_settings(self.samplings, traits, self.source.reading) | {
            "analyze": {algorithm.name: algorithm_settings(algorithm) for algorithm in self.algorithms},
            "keep": job.keep,
            "attributes": attributes and [f"{field.name}: {field.type}" for field in attributes.table.schema],
        }
        if self.output is None:
            return
        self.output.finish_days()
        self.output.publish(UPGRADE)
        if self.before is None and self.output.is_erasing():
            raise InputError(f"A vertex has yet to be erased from {self.output.root}: run `tide forget` again first.")
        folder = Published.at(self.output.files, self.output.root)
        folder.refuse_taken([*self.settings["analyze"], CHANGES, "summary", RUNS])
        self._latest = folder.latest()
        changes = folder.changes(self.settings, self.algorithms)
        if changes and not job.overwrite:
            rebuilt = "" if self.before is None else " A state publishes again only the batches within --lateness."
            raise InputError(
                f"{folder.root} was written with other settings: {'; '.join(changes)}. Give --out another folder, or "
                f"add --overwrite, which deletes {folder.extent()}.{rebuilt}"
            )
        if changes or (job.overwrite and self.before is None):
            self._displaced = folder.removable(folder.tables)
        elif folder.record:
            self._folder = folder

    @property
    def starts_folder(self) -> bool:
        """Whether the output will have nothing but this run's tables."""
        return self.output is not None and self._folder is None

    @property
    def shown(self) -> Record:
        """What decides `Result.latest`, besides the graph."""
        return {name: self.settings[name] for name in ("analyze", "keep", "attributes")} | {
            "top": max(self.job.top, 10)
        }

    def shows_more_than(self, shown: Record) -> bool:
        """Whether this run asks for something that the one which had `shown` did not give."""
        stored = shown.get("analyze", {})
        if any(one.name not in stored or changed_options(stored[one.name], one) for one in self.algorithms):
            return True
        return any(shown[name] != self.shown[name] for name in ("keep", "attributes", "top"))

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

    def fitted(self, views: list[View], floor: int | None = None) -> list[View]:
        """The views as they must be to stand among the published times. Those that lack history are refused.

        A state gives its `floor`, before which it publishes no time again.
        """
        folder, job = self._folder, self.job
        if views:
            last = max(view.moments[-1] for view in views)
            present = min(last, views[0].census.newest)
            self._upkeep = Upkeep.of(views[0].clock, last if floor is None else floor, present, self._retain)
        if self._retain:
            kept = ((view, tuple(filter(self._upkeep.keeps, view.moments))) for view in views)
            views = [replace(view, moments=times) for view, times in kept if times]
        if folder is None or not views:
            return views
        if not self._is_own(folder):
            whole = self.before is None and job.at is None and job.end is None
            fit = continuation(folder, views, carries_on=bool(self.before), whole=whole, asked=job.replace_history)
            views, self._ends_folder = [fit.fitted(view) for view in views], bool(fit.unfounded)
            self._whole_from = fit.whole_from
            self._removed += self._files(folder.tables, fit.unfounded)
            if fit.unfounded:
                notice(f"Later times rested on events that are gone, and are removed: {len(fit.unfounded):,}.")
        dropped = [name for name in folder.analyze if name not in self.settings["analyze"]]
        stale = self._files(dropped, sorted({time for view in views for time in view.moments}))
        stale = folder.existing(stale)
        if stale and self.before is None and not job.replace_history:
            names = ", ".join(dict.fromkeys(path.partition("/")[0] for path in stale))
            raise InputError(
                f"{folder.root} also has {names} at these times, and a time is replaced as a whole. Add {names} to "
                f"--analyze, or add --replace-history, which deletes {len(stale):,} of those files."
            )
        self._removed += stale
        return views

    def stage(self, views: Sequence[View], health: Record, extra: dict[str, float]) -> Result:
        """Analyse the views, of which there are none if nothing is new. `extra` measures go in the summary."""
        job = self.job
        results: Results = {}
        files: list[str] = []
        changes = None
        rows = None if job.csv is not None else max(job.top, TOP)
        for view in views:
            inform(view.sampling.description)
        if views and self.output:
            folder = self.output.staging(self.name)
            judged = self._judged(views)
            with _finding_changes(judged) as found:
                results, files = stage_tables(self.output.files, folder, views, self.algorithms, job.keep, rows)
                changes = found()
            changed = self._stage_changes(self.output, changes, judged)
            files = sorted(files) + changed + stage_summaries(self.output.files, folder, results, views[0].clock, extra)
        elif views:
            keep = min(filter(None, (job.keep, rows)), default=None)
            results = analysed(views, self.algorithms, keep)
        record = self.record(views, health)
        if self.output:
            record["changes"] = 0 if changes is None else len(changes)
            if self._folder and self._folder.record and self._folder.record.get("textbook"):
                rescale(
                    self.output, self._folder, engine_for(self.source.spark), self.before.name if self.before else None
                )
            self._seal(self.output, files, self._pages(results, changes, record), record)
        return Result(record, latest_of(results, self.shown["top"]), results, changes)

    def discard(self) -> None:
        if self.output:
            self.output.discard(self.name)

    def publish(self) -> None:
        if self.output:
            self.output.publish(self.name)
            self.output.sweep()

    def write_csv(self, result: Result) -> None:
        """Write `--csv`, if there is one. It comes last, so that it never has the rows of a run that failed."""
        if self._csv and result.scores:
            write_csv(one_table(result.scores), self._csv)

    def record(self, views: Sequence[View], health: Record) -> Record:
        clock, times = self.samplings[0].clock, sorted({time for view in views for time in view.moments})
        record = {
            "source": self.source.label,
            "files": 0,
            "rows": 0,
            "late_rows": 0,
            "skipped_rows": 0,
            "newest_event": None,
            "backfill_from": None,
            "backfill_to": None,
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

    def _seal(self, output: Output, staged: list[str], pages: dict[str, str], record: Record) -> None:
        """Add the run's own row to what is staged, and plan the dropping of old times and the packing of days."""
        files, root, folder, upkeep = output.files, output.root, self._folder, self._upkeep
        if erased_in(files, root) != self._erased_there:
            raise StateBusyError(f"A vertex has been erased from {root} meanwhile, so this run gave way. Run it again.")
        tables, started = folder.tables if folder else [], int(self._began * 1e6)
        expired = upkeep.expired(files, root, tables)
        if self._retain and upkeep.clock.calendar:
            expired += Upkeep.of(RUN_CLOCK, started, started, self._retain).expired(files, root, [RUNS])
        finished = upkeep.finished(files, root, tables, folder.packed_until if folder else "", staged)
        staged = [*staged, stage_run(files, output.staging(self.name), record, started)]
        starts_table = folder is None or not {*self.settings["analyze"], CHANGES} <= {*folder.tables}
        output.seal(self.name, staged, pages, self._displaced, [*self._removed, *expired], starts_table, finished)

    def _next_latest(self, results: Results, changes: pa.Table | None) -> Record:
        clock, previous = self.samplings[0].clock, self._latest if self._folder and not self._ends_folder else None
        time = previous and previous["time"]
        lacking = time is not None and first_needed(clock, clock.parse(time)) < self._whole_from
        return next_latest(previous, results, changes, clock, self.shown["top"], keeps_changes=lacking)

    def _judged(self, views: Sequence[View]) -> View:
        """A view at the times whose changes this run finds, which are the same under every model.

        A time keeps its published changes if the run lacks some of the events that they were found from.
        """
        times = sorted({time for view in views for time in view.moments})
        if self._folder and self._folder.has_changes:
            times = [time for time in times if first_needed(views[0].clock, time) >= self._whole_from]
        return replace(views[0], moments=tuple(times))

    def _stage_changes(self, output: Output, changes: pa.Table, judged: View) -> list[str]:
        """Stage the changes at the times that were judged, in place of any published ones. Return the files' names."""
        folder, clock, renewed = self._folder, judged.clock, judged.moments
        paths = self._files([CHANGES], renewed)
        stale = folder.existing(paths) if folder and folder.has_changes else []
        there = folder.files.entries(f"{folder.root}/{CHANGES}") if folder else []
        emptied = bool(stale) or all(self._upkeep.is_expired(f"{CHANGES}/{entry.name}") for entry in there)
        blank_at = renewed[-1] if renewed and emptied else None
        staged = stage_changes(output.files, output.staging(self.name), changes, clock, blank_at)
        self._removed += sorted(set(stale) - set(staged))
        return staged

    def _is_own(self, folder: Published) -> bool:
        """Whether this run's state has built all that the folder has. A copy from before its last commit has not."""
        if self.before is None or self.output is None:
            return False
        if folder.state is None:
            return self.before.out == self.output.url
        return folder.state["name"] == self.before.name and folder.state["commit"] <= self.before.number

    def _files(self, tables: Sequence[str], times: Sequence[int]) -> list[str]:
        return [file_name(table, self.samplings[0].clock, time) for time in times for table in reversed(tables)]

    def _pages(self, results: Results, changes: pa.Table | None, record: Record) -> dict[str, str]:
        """`run.json` comes last, so that whoever sees it sees all of its run."""
        pages, health = {}, {name: value for name, value in record.items() if name != "source"}
        if record["backfill_from"] is None:
            del health["backfill_from"], health["backfill_to"]
        health["settings"] = {name: _brief(value) for name, value in self.settings.items() if value is not None}
        digest = self._folder.digest() if self._folder else None
        if results:
            new = Digest.of(results, health, source=self.source.label, simulated=self.job.simulated, changes=changes)
            digest = new.after(digest, ends=self._ends_folder, whole_from=self._whole_from)
            if digest.moments[-1].time > new.moments[-1].time:
                inform(f"{PAGE} still shows {digest.clock.show(digest.front.time)}, as the folder has later times.")
        elif digest:
            digest = replace(digest, health=health)
        if digest:
            digest = _retained(digest, self._upkeep)
            pages = {DIGEST: digest.to_json(), PAGE: render(digest)}
        if self.erased != self._erased_there:
            pages[ERASED] = erased_text(self.erased)
        pages[LATEST_JSON] = json_text(self._next_latest(results, changes))
        folder, before = self._folder, self.before
        settings = self.settings | {"analyze": (folder.analyze if folder else {}) | self.settings["analyze"]}
        state = {"name": before.name, "commit": before.number + 1} if before else folder.state if folder else None
        packed_until = max(self._upkeep.open_day, folder.packed_until if folder else "")
        return pages | {RUN: json_text(run_record(__version__, settings, state, record, packed_until))}


def _finding_changes(view: View) -> AbstractContextManager[Callable[[], pa.Table]]:
    """In process they are found beside the analysis, which leaves a core idle whenever it is in Python."""
    return nullcontext(partial(find_changes, view)) if view.engine.spark else meanwhile(find_changes, view)


def _retained(digest: Digest, upkeep: Upkeep) -> Digest:
    """The digest without the times that the tables no longer have, but for those from its headline on."""
    first = max(
        moment.time for moment in digest.moments if moment.time <= max(digest.front.time, digest.moments[0].time)
    )
    moments = [moment for moment in digest.moments if moment.time >= first or upkeep.keeps(moment.time)]
    return replace(digest, moments=moments, changes=[one for one in digest.changes if upkeep.keeps(one.time)])


def _brief(value: Any) -> Any:
    return ", ".join(map(str, value)) if isinstance(value, list | dict) else value
