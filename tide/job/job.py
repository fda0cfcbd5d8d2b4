"""`Job`: the main job, as `tide run` and `jobs/report.py` do it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from threading import Event
from typing import Any

from tide.api.events import Events
from tide.errors import InputError, TideError
from tide.job.empty_state import EmptyState
from tide.job.flow import run_flow
from tide.job.options import JobOptions, seconds_in
from tide.job.result import Result
from tide.job.sources.source import names_of
from tide.job.stored_state import StoredState
from tide.models.clock import EARLIEST
from tide.models.lengths import Length
from tide.state.manifest import Manifest
from tide.state.opening import clock_of


class Job(JobOptions):
    """Reads events, analyses them under some models, and publishes tables and a report. Fields are as the options
    of `tide run`, with `start` and `end` for `--from` and `--to`, and `options` for `--set`.

    With a `state`, each run reads only what is new and carries on from the one before.

    >>> import tide
    >>> job = tide.Job(every=1, models=tide.Decay(0.5), analyze="expected_degree")
    >>> result = job.run({"src": ["a", "c"], "dst": ["b", "b"], "time": [0, 1]})
    >>> result.scores["decay 0.5"]["expected_degree"].top(1)[["vertex", "mean"]].values.tolist()
    [['b', 1.5]]
    """

    def run(self, source: Any, *, spark: Any = None, batch_id: int | str | None = None, **reading: Any) -> Result:
        """Run on anything that `tide.read` takes, with its options, or on `Events`.

        With a state, `job.run(frame, batch_id=n)` is exactly once: rows that come again under an id that it has seen
        are ignored. Other rows under such an id count, as after a streaming checkpoint is reset.
        """
        self.check(source, batch_id, reading)
        source = self.source(source, spark, reading)
        if self.every is None and self.state is None and not self.ranged and source.kind in ("files", "memory"):
            read = source.read if source.kind == "files" else source.read_once  # files are read again below
            events = Events(read(source.given), source.attributes())
            source = source if source.kind == "files" else replace(source, given=events)  # a pipe is read once
            models: Any = self.models if isinstance(self.models, list | tuple) else [self.models]
            job = replace(self, every=events.batch_length(models or [None]) or events.clock(None))
            return run_flow(EmptyState(job, job.samplings(source), source))
        samplings = self.samplings(source)
        if self.state is None:
            return run_flow(EmptyState(self, samplings, source))
        state = StoredState(self, samplings, source, batch_id)
        return self._fresh(run_flow(state), state.manifest)

    def follow(
        self, source: Any, *, poll: Any = "10s", stop: Event | None = None, spark: Any = None, **reading: Any
    ) -> Iterator[Result]:
        """Run again and again on files, a topic or a table, and yield each run that reports, until `stop` is set."""
        pause, stop = seconds_in(poll, "--poll"), stop or Event()
        if self.state is None or not names_of(source):
            raise InputError("--follow needs --state, and a source that grows: a folder, a glob, a topic or a table.")
        self.check(source, None, reading)
        source, began = self.source(source, spark, reading), time.time()
        job, samplings = self, self.samplings(source)
        while not stop.is_set():
            state = StoredState(job, samplings, source, polling=True)
            result, manifest = run_flow(state), state.manifest
            if result.scores:
                yield result
            if manifest.partitions or (self.fail_if_stale and time.time() - began > seconds_in(self.fail_if_stale, "")):
                self._fresh(result, manifest)
            if self.end is not None and manifest.newest >= manifest.time > EARLIEST:
                return  # the batch that ends at --to is complete
            job = replace(self, mark_read=(), skip_lost_offsets=False)
            stop.wait(pause)

    def _fresh(self, result: Result, manifest: Manifest) -> Result:
        """Fail on a dead feed, once the run has done all else. Counters are as old as the run that last moved them."""
        if self.fail_if_stale is None:
            return result
        if manifest.newest == EARLIEST:
            raise TideError("The feed is stale: it has had no events.")
        clock = clock_of(manifest)
        age = time.time() - (manifest.newest / 1e6 if clock.calendar else manifest.fed)
        if age > seconds_in(self.fail_if_stale, "--fail-if-stale"):
            raise TideError(
                f"The feed is stale: its newest event, at {clock.show(manifest.newest)}, is "
                f"{Length.parse('1s', '').times(age)} old, and --fail-if-stale is {self.fail_if_stale}. "
                f"{self._what_was_done(result)}"
            )
        return result

    def _what_was_done(self, result: Result) -> str:
        record = result.record
        if not record["times_published"]:
            return "The run itself succeeded, and had nothing new to publish."
        span = " to ".join(dict.fromkeys([record["first_time"], record["last_time"]]))
        return f"The run itself succeeded, and published {span} in {self.out}."
