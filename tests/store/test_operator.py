"""An operator who makes every ordinary slip, in any order, never gets a wrong time published."""

import gzip
import itertools
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import tide
from tests.store.feeds import THOROUGH, assert_same_scores, contents, deliver, measure, table
from tests.store.killing import killed_after
from tests.streams import random_events

START, HOUR = pd.Timestamp("2025-01-01", tz="UTC"), pd.Timedelta("1h")
ALGORITHMS = ["degree", "katz", "pagerank"]
ANY = st.integers(0, 99)


class Operator(RuleBasedStateMachine):
    """`true` has each event once, however it was delivered."""

    @initialize(model=st.sampled_from([tide.Decay(0.01), tide.Decay(0.7), tide.Window("2h")]), hours=st.integers(1, 7))
    def start(self, model, hours):
        self.folder = Path(tempfile.mkdtemp())
        self.landing, self.true, self.read, self.names = self.folder / "landing", [], set(), itertools.count()
        places = {"state": self.folder / "work/state", "out": self.folder / "work/out"}
        self.job, self.clock = tide.Job("1h", model, ALGORITHMS[:1], samples=16, **places), START
        for _ in range(hours):
            self.land(60)
        self.run()

    def teardown(self):
        if hasattr(self, "folder"):
            try:
                self.run()
            finally:
                shutil.rmtree(self.folder)

    def happen(self, minutes):
        """The next events. Two are late, and one is the same as another by chance."""
        rows = random_events(len(self.true), events=40, vertices=60)
        offsets = pd.to_timedelta([-600, -60, *range(38)] * pd.Series([1, 1, *[minutes * 60 // 38] * 38]), "s")
        rows = rows.assign(time=self.clock + offsets)
        self.clock += pd.Timedelta(minutes=minutes)
        self.true.append(pd.concat([rows, rows[20:21]]))
        return self.true[-1]

    def file(self, number):
        files = sorted(self.landing.iterdir())
        return files[number % len(files)]

    def name(self, suffix=".csv"):
        return f"{next(self.names):03}{suffix}"

    @rule(minutes=st.sampled_from([30, 60, 150]))
    def land(self, minutes):
        deliver(self.landing, self.name(), self.happen(minutes))

    @rule(number=ANY)
    def copy(self, number):
        original = self.file(number)
        shutil.copy(original, self.landing / self.name("".join(original.suffixes)))

    @rule(number=ANY, keep=st.booleans())
    def compress(self, number, keep):
        if (original := self.file(number)).suffix == ".csv":
            original.with_suffix(".csv.gz").write_bytes(gzip.compress(original.read_bytes()))
            if not keep:
                original.unlink()

    @rule(rows=st.sampled_from([15, 60, 9999]))
    def overlap(self, rows):
        earlier = pd.concat(self.true).sort_values("time")
        earlier = earlier[earlier["time"] < self.clock]
        again = earlier[earlier["time"] >= earlier["time"][-rows:].min()]
        deliver(self.landing, self.name(), pd.concat([again, self.happen(60)]))

    @rule(days=st.sampled_from([9, 304]))
    def mistype(self, days):
        rows = self.happen(60)
        self.true.append(rows[5:6].assign(time=rows["time"][5:6] + pd.Timedelta(days=days)))
        deliver(self.landing, self.name(), pd.concat([rows, self.true[-1]]))

    @rule(count=st.integers(1, 5))
    def delete_old_input(self, count):
        for path in sorted(self.landing.iterdir())[:-1][:count]:
            if path in self.read:
                path.unlink()

    @precondition(lambda self: len(self.job.analyze) < len(ALGORITHMS))
    @rule()
    def add_an_algorithm(self):
        self.job = replace(self.job, analyze=ALGORITHMS[: len(self.job.analyze) + 1])

    @rule()
    def run(self):
        self.job.run(self.landing)
        self.read = set(self.landing.iterdir())
        expected = self.assert_right(START, self.clock + HOUR)
        assert measure(self.job.out, "events").keys() >= measure(expected, "events").keys()

    @rule(steps=st.integers(0, 60))
    def kill(self, steps):
        with killed_after(steps):
            self.job.run(self.landing)

    @rule(back=st.integers(0, 8), length=st.integers(0, 4))
    def backfill(self, back, length):
        end = max(START + HOUR, self.clock.floor("h") - back * HOUR)
        start = max(START + HOUR, end - length * HOUR)
        if end <= max(measure(self.job.out, "events")):
            self.attempt(replace(self.job, state=None, start=start, end=end), start, end)

    @rule()
    def run_without_the_state(self):
        self.attempt(replace(self.job, state=None), START, self.clock + HOUR)

    @rule()
    def start_a_new_state(self):
        job = replace(self.job, state=self.job.state.with_name(self.name("")))
        self.run()
        if self.attempt(job, START, self.clock + HOUR):
            self.job = job

    def attempt(self, job, start, end):
        """A step that may be refused, but then changes nothing."""
        before = contents(self.folder / "work")
        try:
            record = job.run(self.landing).record
        except tide.InputError as refusal:
            assert "this input lacks" in str(refusal) and contents(self.folder / "work") == before
            return False
        self.assert_right(max(start, pd.Timestamp(record["first_time"])), end)
        return True

    def assert_right(self, start, end):
        once = replace(self.job, state=None, out=self.folder / "once", overwrite=True)
        once.run(pd.concat(self.true))
        for name in self.job.analyze:
            found = table(self.job.out, name).query("@start <= time <= @end").reset_index(drop=True)
            expected = table(once.out, name)
            assert_same_scores(found, expected[expected["time"].isin(found["time"])].reset_index(drop=True))
        for name in ("events", "edges"):
            found, expected = measure(self.job.out, name), measure(once.out, name)
            assert found.keys() <= expected.keys()
            assert all(count == expected[time] for time, count in found.items() if start <= time <= end)
        return once.out


TestOperator = Operator.TestCase
TestOperator.settings = settings(max_examples=150 if THOROUGH else 12, stateful_step_count=15)
